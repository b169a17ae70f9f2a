# SPDX-License-Identifier: GPL-2.0
"""One of a kernel's own modules with each kind of mistake, and what insmod says to them."""

import re
import shutil
import subprocess

from bench.command import run
from bench.elf import SHF_WRITE

SHN_COMMON, R_X86_64_GOTPCREL, R_X86_64_32 = 0xFFF2, 9, 10
# busybox's insmod exits with the error number.
INIT = """#!/busybox sh
for file in /*.ko; do
    /busybox insmod $file 2>/dev/null
    echo "answer $file $?"
    for name in dummy fat cmac; do /busybox rmmod $name 2>/dev/null; done
done
/busybox reboot -f
"""


def _replace(elf, section, old, new):
    assert old in elf.data(section)
    return elf.set_data(section, elf.data(section).replace(old, new.ljust(len(old), b"\0")))


def _flip_version(elf, name):
    table = bytearray(elf.data("__versions"))
    table[table.index(name + b"\0") - 8] ^= 1
    return elf.set_data("__versions", table)


def _relocation(elf, kind):
    first, *others = elf.relocations(".text")
    first.type = kind
    return elf.set_relocations(".text", [first, *others])


def _flags(elf, section, flags):
    elf.section(section).flags |= flags
    return elf


def _patched(elf, offset, data):
    file = bytes(elf)
    return file[:offset] + data + file[offset + len(data) :]


def _cases(kernel):
    def dummy():
        return kernel.elf("dummy")

    release, options = dummy().info("vermagic").split(" ", 1)
    yield "intact", None, dummy()
    yield "other_release", None, dummy().set_info("vermagic", f"4.0 {options}")
    yield "no_vermagic", None, dummy().set_info("vermagic", None)
    yield "exporter", None, kernel.elf("fat")
    yield "other_config", "wrong-kernel", dummy().set_info("vermagic", f"{release} SMP ")
    yield "other_layout", "wrong-kernel", _flip_version(dummy(), b"module_layout")
    yield "other_version", "symbol-version", _flip_version(dummy(), b"register_netdevice")
    yield "unknown", "unknown-symbol", dummy().edit_symbol("register_netdevice", "nonesuch")
    yield "unexported", "not-exported", dummy().edit_symbol("register_netdevice", "do_init_module")
    yield "common", "common-symbol", dummy().edit_symbol("register_netdevice", section=SHN_COMMON)
    yield "proprietary", "gpl-only", dummy().set_info("license", "Mine")
    if b"import_ns=" in kernel.elf("cmac").data(".modinfo"):
        yield "namespace", "namespace", kernel.elf("cmac").set_info("import_ns", None)
    for name, taken in ("duplicate", b"kfree"), ("duplicate_gpl", b"synchronize_rcu"):
        elf = _replace(kernel.elf("fat"), "__ksymtab_strings", b"fat_time_unix2fat", taken)
        yield name, "duplicate-export", elf
    yield "built_in", "registration-failed", dummy().rename("tcp_cubic")
    yield "writable_code", "writable-code", _flags(dummy(), ".text", SHF_WRITE)
    yield "got", "unsupported-relocation", _relocation(dummy(), R_X86_64_GOTPCREL)
    yield "small_model", "relocation-overflow", _relocation(dummy(), R_X86_64_32)
    yield "other_machine", "wrong-machine", _patched(dummy(), 18, b"\xb7")
    yield "executable", "not-relocatable", _patched(dummy(), 16, b"\2")
    yield "bare", "not-relocatable", dummy().rename_section(".gnu.linkonce.this_module", ".other")
    yield "cut_short", "truncated", bytes(dummy())[:-100]
    yield "text", "not-elf", b"<html>\n" * 100
    stripped = dummy()
    stripped.section(".symtab").type = 1
    yield "stripped", "no-symbols", stripped
    large = dummy().rename_section(".bss", ".data..percpu")
    large.section(".data..percpu").size = 20_000
    yield "per_cpu", "module-area-full", large


def write_all(kernel, folder):
    """Writes NAME.ko for each case, and returns the code that each is to get, if any."""
    codes = {}
    for name, code, file in _cases(kernel):
        (folder / f"{name}.ko").write_bytes(bytes(file))
        codes[name] = code
    return codes


def insmod_in_guest(image, folder):
    """The error number of each file in `folder`, in a guest that has nothing else but busybox."""
    shutil.copy(shutil.which("busybox"), folder)
    (folder / "init").write_text(INIT)
    (folder / "init").chmod(0o755)
    pack = "mkdir dev; touch dev/null; find . | cpio --quiet -o -H newc >../initrd; mv ../initrd ."
    subprocess.run(pack, shell=True, cwd=folder, check=True)
    console = run(
        *("qemu-system-x86_64", "-nographic", "-no-reboot", "-nic", "none", "-m", "512"),
        *("-kernel", image, "-initrd", folder / "initrd"),
        *("-append", "console=ttyS0 loglevel=1 panic=-1 cryptomgr.notests"),
        stdin=subprocess.DEVNULL,
        timeout=600,
    ).stdout
    answers = re.findall(r"answer /(\w+)\.ko (\d+)", console)
    assert answers, console
    return {name: int(number) for name, number in answers}
