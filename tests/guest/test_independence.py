# SPDX-License-Identifier: GPL-2.0
"""rsloader does the load itself, and reaches the kernel's internals only by direct branches.

With indirect branch tracking, a call through a pointer to an unexported function is fatal.
QEMU does not emulate that, so these tests look at how each arrival came.
"""

import errno
import gzip
import struct

from bench import kernel
from bench.elf import Elf
from bench.files import dummy_ko, greet_ko, scripted_ko, signed, tables_ko
from bench.kernel import set_parameter, unload
from bench.loaders import OURS, by_stock, by_stream, dry_run
from bench.paths import DEVICE, PAYLOADS, RSLOADER, SAMPLES, by_machine, installed, kernel_has
from bench.processes import shell, through
from bench.registry import fixture, test
from bench.tracing import SYSTEM_CALLS, arrivals, kprobe, trace, watching

STOCK_LOADER = ["load_module", "do_init_module", "apply_relocate_add"]
TRAMPOLINE = "__SCT__rsloader_"
# Every indirect branch must go through a register: see arrivals.c.
RETPOLINES = ["CONFIG_KPROBES", "CONFIG_MITIGATION_RETPOLINE"]


@fixture
def service_names():
    names = [name for name in Elf(RSLOADER).symbols() if name.startswith(TRAMPOLINE)]
    return " ".join(name.removeprefix(TRAMPOLINE) for name in names).encode()


@fixture
def signed_and_filtered():
    branches = by_machine(x86_64="--x86", arm64="--arm64")
    return through(f"xz {branches} --lzma2 -c $f", signed(greet_ko))


def load_all_sorts():
    for load in OURS.values():
        for source in (tables_ko, PAYLOADS / "tables.o", gzip.compress(tables_ko.read_bytes())):
            load(source, "number=1 dyndbg=+p").ok()
            unload("tables")
        load(signed_and_filtered).ok()
        unload("greet")
        load(scripted_ko, "result=-5").fails(errno.EIO)
        load(tables_ko, "number=x").fails(errno.EINVAL)
        load(SAMPLES / "world.ko").fails(errno.ENOENT)
    dry_run(tables_ko).ok()
    shell(f"busybox cat {greet_ko} > {DEVICE}")
    unload("greet")
    if kernel_has("CONFIG_LIVEPATCH"):
        by_stream(PAYLOADS / "patch.ko").ok()
        by_stream(tables_ko).ok()
        unload("tables")
        kernel.settle_patch(enabled=False)
    if kernel_has("debian"):
        by_stream(installed("drivers/net/dummy")).ok()
        unload("dummy")
        by_stream(dummy_ko.read_bytes().replace(b"Dummy", b"dummy")).fails(errno.EKEYREJECTED)


@test(needs=["CONFIG_KPROBES"])
def stock_loader_never_runs():
    with watching(STOCK_LOADER + SYSTEM_CALLS) as unwatched:
        assert not unwatched
        load_all_sorts()
        counts = arrivals()
        assert all(count.direct + count.indirect == 0 for count in counts.values()), counts
        by_stock(greet_ko).ok()
        counts = arrivals()
        assert all(counts[name].direct for name in STOCK_LOADER), counts


WAYS = {"call": (1, 0), "jump": (1, 0), "indirect-call": (0, 1), "indirect-jump": (0, 1)}


@test(needs=RETPOLINES)
def an_indirect_arrival_would_be_noticed():
    for way, expected in WAYS.items():
        with watching(["arrivals_target"]):
            set_parameter("arrivals", "control", way)
            counts = arrivals()["arrivals_target"]
            assert counts[:2] == expected, (way, counts)


@test(needs=RETPOLINES)
def every_arrival_is_direct():
    """The probes are set before rsloader is loaded, so they see its very first call."""
    names = service_names.read_text().split()
    unload("rsloader")
    with watching(names) as unwatched:
        by_stock(RSLOADER).ok()
        at_start = arrivals()
        load_all_sorts()
        counts = arrivals()
    assert at_start["kallsyms_lookup_name"].direct > 0
    indirect = {name: count for name, count in counts.items() if count.indirect}
    assert not indirect
    reached = [name for name in counts if counts[name].direct]
    assert {"module_sig_check", "module_finalize", "mod_sysfs_teardown"} <= set(reached)
    print(f"{len(reached)} of {len(names)} functions were reached, all directly")
    print(f"not reached: {sorted(set(counts) - set(reached))}; cannot be probed: {unwatched}")


@test(needs=["CONFIG_KPROBE_EVENTS"])
def every_function_that_is_looked_up_has_a_trampoline():
    """So the probes above miss none: only kallsyms can give an unexported function's address."""
    unload("rsloader")
    lookups = "kallsyms_lookup_name name=+0($arg1):string"
    with kprobe(lookups, "kallsyms_on_each_match_symbol name=+0($arg2):string"):
        by_stock(RSLOADER).ok()
        by_stream(tables_ko).ok()
        names = {line.split('"')[1] for line in trace()}
    symbols = kernel.read("/proc/kallsyms")
    functions = set(symbols[: symbols.index(" _etext\n")].split()[2::3])
    trampolines = set(service_names.read_text().split())
    assert "module_finalize" in names & functions
    # It only marks where the kernel's code begins.
    bare = (names & functions) - trampolines - {"_stext"}
    assert not bare


@test(needs=["CONFIG_PROC_KCORE", "CONFIG_HAVE_STATIC_CALL"])
def every_trampoline_is_a_direct_jump():
    """This covers the functions that the loads above do not reach."""
    text = kernel.read("/proc/kallsyms")
    trampolines = [row for row in kernel.symbols_of("rsloader") if row[2].startswith(TRAMPOLINE)]
    assert len(trampolines) == len(service_names.read_text().split()) > 0
    for address, _, name in trampolines:
        opcode, distance = struct.unpack("<Bi", kernel.peek(address, 5))
        start = text.index(f"\n{address + 5 + distance:016x} ")
        there = text[start : start + 400].lower()
        assert opcode == 0xE9 and f" t {name.removeprefix(TRAMPOLINE)}\n" in there, (name, there)
