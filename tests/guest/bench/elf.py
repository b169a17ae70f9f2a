# SPDX-License-Identifier: GPL-2.0
"""Editing a relocatable ELF64 file. What grows moves to the end, before the section table."""

import struct
from types import SimpleNamespace

from .paths import contents

SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
THIS_MODULE = ".gnu.linkonce.this_module"


class Record(SimpleNamespace):
    FORMAT, FIELDS = None, None

    @classmethod
    def table(cls, data):
        return [
            cls(**dict(zip(cls.FIELDS, row, strict=True))) for row in cls.FORMAT.iter_unpack(data)
        ]

    def __bytes__(self):
        return self.FORMAT.pack(*(getattr(self, field) for field in self.FIELDS))


class Section(Record):
    FORMAT = struct.Struct("<IIQQQQIIQQ")
    FIELDS = "name type flags address offset size link info align entry_size".split()


class Symbol(Record):
    FORMAT = struct.Struct("<IBBHQQ")
    FIELDS = "name info other section value size".split()


class Relocation(Record):
    FORMAT = struct.Struct("<QIIq")
    FIELDS = "offset type symbol addend".split()


class Elf:
    """`bytes(elf)` is the edited file. The editing methods return the object, to be chained."""

    def __init__(self, source):
        data = contents(source)
        (table,) = struct.unpack_from("<Q", data, 40)
        count, names = struct.unpack_from("<HH", data, 60)
        self.body = bytearray(data[:table])
        self.sections = Section.table(data[table : table + count * Section.FORMAT.size])
        self._names = self.sections[names]
        assert all(s.offset <= table for s in self.sections), "the section table is not last"

    def __bytes__(self):
        body = self.body + bytes(-len(self.body) % 8)
        struct.pack_into("<Q", body, 40, len(body))
        return bytes(body) + b"".join(map(bytes, self.sections))

    def _string(self, table, offset):
        start = table.offset + offset
        return self.body[start : self.body.index(0, start)].decode()

    def _add_string(self, table, text):
        offset = table.size
        self._store(table, self._load(table) + text.encode() + b"\0")
        return offset

    def _load(self, section):
        return bytes(self.body[section.offset : section.offset + section.size])

    def _store(self, section, data):
        if len(data) > section.size:
            self.body += bytes(-len(self.body) % 64)
            section.offset = len(self.body)
        section.size = len(data)
        self.body[section.offset : section.offset + len(data)] = data
        return self

    def section(self, name):
        return next(s for s in self.sections if self._string(self._names, s.name) == name)

    def data(self, name):
        return self._load(self.section(name))

    def set_data(self, name, data):
        return self._store(self.section(name), data)

    def rename_section(self, old, new):
        self.section(old).name = self._add_string(self._names, new)
        return self

    def symbols(self):
        """The symbols by name."""
        strings = self.section(".strtab")
        return {self._string(strings, s.name): s for s in Symbol.table(self.data(".symtab"))}

    def edit_symbol(self, name, new_name=None, **fields):
        strings, table = self.section(".strtab"), Symbol.table(self.data(".symtab"))
        symbol = next(s for s in table if self._string(strings, s.name) == name)
        vars(symbol).update(fields)
        if new_name is not None:
            symbol.name = self._add_string(strings, new_name)
        return self.set_data(".symtab", b"".join(map(bytes, table)))

    def relocations(self, section):
        return Relocation.table(self.data(".rela" + section))

    def set_relocations(self, section, relocations):
        return self.set_data(".rela" + section, b"".join(map(bytes, relocations)))

    def info(self, key):
        prefix = key.encode() + b"="
        entries = self.data(".modinfo").split(b"\0")
        return next(e for e in entries if e.startswith(prefix)).removeprefix(prefix).decode()

    def set_info(self, key, value):
        """Replaces every `key` of .modinfo with one, or with none."""
        prefix = key.encode() + b"="
        entries = [e for e in self.data(".modinfo").split(b"\0") if e and not e.startswith(prefix)]
        if value is not None:
            entries.append(prefix + value.encode())
        return self.set_data(".modinfo", b"\0".join(entries) + b"\0")

    def rename(self, name):
        """Gives a .ko another name."""
        old, module = self.info("name").encode(), bytearray(self.data(THIS_MODULE))
        start = module.index(old)
        field = name.encode().ljust(len(old), b"\0")
        module[start : start + len(field)] = field
        return self.set_data(THIS_MODULE, module).set_info("name", name)
