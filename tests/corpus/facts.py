# SPDX-License-Identifier: GPL-2.0
"""Turns a guest's records into facts that do not depend on where a module was placed."""

import errno
import re
import struct
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import batched

import veneers
from machine import Record

REGIONS = (
    *("text", "data", "rodata", "ro_after_init"),
    *("init_text", "init_data", "init_rodata", "percpu"),
)
READ_ONLY = "text", "rodata", "ro_after_init", "init_text", "init_rodata"
HEADER = struct.Struct(f"<{2 * len(REGIONS)}Q4QQ")
KERNEL_SPACE = 0xFFFF000000000000
COMPLAINT = re.compile(r"WARNING:|BUG:|Oops|UBSAN:|general protection")

Facts = dict[str, dict[str, str]]  # by module, then by what the fact is about


class Sighting:
    """What the witness saw of one module."""

    def __init__(self, seen: bytes) -> None:
        *spans, size = HEADER.unpack_from(seen)
        *regions, text, init_text = batched(spans, 2, strict=True)
        self.regions = dict(zip(REGIONS, regions, strict=True))
        self.veneers = {"text": text, "init_text": init_text}
        self.module = seen[HEADER.size : HEADER.size + size]
        self.memory = seen[HEADER.size + size :]

    def place(self, address: int) -> str:
        # An address just past a region counts as its end, unless another begins there.
        for slack in 0, 1:
            for name, (base, size) in self.regions.items():
                if base and 0 <= address - base < size + slack:
                    return f"{name}+{address - base:#x}"
        return "elsewhere" if address >= KERNEL_SPACE else f"{address:#x}"

    def contents(self) -> dict[str, bytes]:
        contents, at = {}, 0
        for name, (_, size) in self.regions.items():
            contents[name] = self.memory[at : at + size]
            at += size
        return {name: contents[name] for name in READ_ONLY}


@dataclass
class Outcome:
    facts: Facts = field(default_factory=lambda: defaultdict(dict))
    # What rsloader said of each module.
    reports: dict[str, str] = field(default_factory=lambda: defaultdict(str))
    # For each module that both loaders placed alike: bytes compared, and how they differ.
    copies: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    # For each of those, the branches that go through a veneer.
    veneers: dict[str, int] = field(default_factory=dict)


def errno_name(number: bytes) -> str:
    return errno.errorcode.get(int(number), number.decode())


def sysfs_facts(name: str, listing: bytes, sighting: Sighting) -> dict[str, str]:
    facts = {}
    for line in listing.decode().splitlines():
        path, mode, contents = line.removeprefix(f"/sys/module/{name}/").split("\t")
        if path.startswith("sections/"):
            contents = sighting.place(int(contents.removesuffix("\\n"), 16))
        facts[f"sysfs/{path}"] = f"{mode} {contents}"
    return facts


def symbol_facts(listing: bytes, sightings: dict[str, Sighting]) -> dict[str, str]:
    symbols = defaultdict(list)
    for line in listing.decode().splitlines():
        entry, owner = line.split("\t")
        if sighting := sightings.get(owner[1:-1]):
            symbols[owner[1:-1]].append(sighting.place(int(entry[:16], 16)) + entry[16:])
    return {name: "\n".join(lines) for name, lines in symbols.items()}


def ftrace_facts(entries: bytes, live: dict[str, Sighting]) -> dict[str, str]:
    texts = sorted((*sighting.regions["text"], name) for name, sighting in live.items())
    sites = defaultdict(list)
    for address, flags in struct.iter_unpack("<QQ", entries):
        base, size, name = texts[bisect_right(texts, (address, 1 << 64, "")) - 1]
        if 0 <= address - base < size:
            sites[name].append(f"text+{address - base:#x} flags {flags:#x}")
        else:
            sites["*"].append(f"a site outside the corpus's text, flags {flags:#x}")
    return {name: "\n".join(lines) for name, lines in sites.items()}


def compare_copies(stock: Sighting, ours: Sighting) -> tuple[int, list[str], int]:
    """The bytes compared, how they differ, and the branches that go through a veneer."""
    differences, detours = [], 0
    expected, found = stock.contents(), ours.contents()
    for name, room in stock.veneers.items():
        base, _ = stock.regions[name]
        expected[name], wanted = veneers.follow(expected[name], base, *room)
        found[name], reached = veneers.follow(found[name], base, *room)
        detours += len(wanted)
        differences += [
            f"{name}+{at:#x} leads to: stock {wanted.get(at)}, rsloader {reached.get(at)}"
            for at in wanted | reached
            if wanted.get(at) != reached.get(at)
        ]
    for name in READ_ONLY:
        if expected[name] != found[name]:
            pairs = enumerate(zip(expected[name], found[name], strict=True))
            wrong = [at for at, (one, other) in pairs if one != other]
            first = slice(wrong[0], wrong[0] + 12)
            differences.append(
                f"{len(wrong)} bytes of {name}, from {wrong[0]:#x} to {wrong[-1]:#x}: "
                f"stock {expected[name][first].hex()}, rsloader {found[name][first].hex()}"
            )
    return sum(map(len, expected.values())), differences, detours


def digest(records: list[Record]) -> Outcome:
    outcome = Outcome()
    facts = outcome.facts
    sightings: dict[str, Sighting] = {}
    copies: dict[str, list[Sighting]] = defaultdict(list)
    copy_errnos: dict[str, list[str]] = defaultdict(list)

    def spread(about: str, by_module: dict[str, str]) -> None:
        for name, fact in by_module.items():
            facts[name][about] = fact

    for kind, name, data in records:
        match kind:
            case "load" | "unload":
                facts[name][kind] = errno_name(data)
            case "btf" | "tainted":
                facts[name][kind] = data.decode()
            case "copy":
                copy_errnos[name].append(errno_name(data))
            case "copy-seen" if data:
                copies[name].append(Sighting(data))
            case "load-seen" if data:
                sighting = sightings[name] = Sighting(data)
                for index, (word,) in enumerate(struct.iter_unpack("<Q", sighting.module)):
                    if word:
                        facts[name][f"struct module+{8 * index:#x}"] = sighting.place(word)
            case "report":
                outcome.reports[name] += data.decode()
            case "log":
                text = data.decode().partition(";")[2].splitlines()[0]
                if COMPLAINT.search(text):
                    text = re.sub(r"CPU\S* ?\d*|PID: \d+|\S+/\d+$|[0-9a-f]{16}", "", text)
                    facts[name][f"log/{text}"] = "logged"
                elif text.startswith("rsloader: "):
                    outcome.reports[name] += text + "\n"
            case "sysfs":
                facts[name] |= sysfs_facts(name, data, sightings[name])
            case "modules":
                lines = re.sub(r" 0x\w+", "", data.decode()).splitlines()
                spread("/proc/modules", dict(line.split(" ", 1) for line in lines))
            case "kallsyms":
                spread(kind, symbol_facts(data, sightings))
            case "ftrace":
                live = {n: s for n, s in sightings.items() if facts[n]["load"] == "0"}
                spread(kind, ftrace_facts(data, live))

    for name, (stock, ours) in copy_errnos.items():
        if stock != ours:
            outcome.copies[name] = 0, [f"unsigned: stock {stock}, rsloader {ours}"]
        elif copies[name] and copies[name][0].regions == copies[name][1].regions:
            size, differences, detours = compare_copies(*copies[name])
            outcome.copies[name] = size, differences
            if detours:
                outcome.veneers[name] = detours
    return outcome
