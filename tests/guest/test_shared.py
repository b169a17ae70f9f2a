# SPDX-License-Identifier: GPL-2.0
"""Shared objects are modules like any other, or are refused with the reason."""

import errno
import os
import re
from pathlib import Path

import test_module
import test_tracing
from test_signatures import under_each_gate

from bench import kernel
from bench.elf import Elf
from bench.files import SIGNER, signed, signed_by_trusted_key, stripped
from bench.kernel import attribute, modules, parameter, peek, read, state_of, unload
from bench.loaders import FORMS, OURS, by_stock, by_stream, dry_run, refused
from bench.paths import DEVICE, PAYLOADS, RSLOADER, SAMPLES
from bench.processes import Child, shell, through
from bench.registry import fixture, test

HELLO = SAMPLES / "hello.so"
TABLES = PAYLOADS / "tables"
UNFIT = PAYLOADS / "shared"
ENDBR = bytes.fromhex("f30f1efa")


def load(stem, params=""):
    return by_stream(stem.with_suffix(".so"), params).ok()


def fresh_state():
    return {name: value for name, value in test_module.fresh_state().items() if name != "counter"}


def section(module, name):
    return int(attribute(module, f"sections/{name}"), 16)


@fixture
def small():
    return stripped(HELLO)


@fixture
def packed():
    return through("xz -c $f", small)


@fixture
def untrusted():
    return signed(small)


@fixture
def trusted():
    return signed_by_trusted_key(small)


@fixture
def without_symbols():
    return through("strip $f", HELLO)


@fixture
def by_the_default_script():
    return through("ld -shared -Bsymbolic $f -o out; cat out", SAMPLES / "hello.so.o")


@fixture
def library():
    return through("echo 'int f(void) { return 1; }' | gcc -shared -x c - -o out; cat out", b"")


@test
def hello_and_world():
    log = kernel.Log()
    with kernel.leaves_nothing():
        shell(f"cd {SAMPLES}; cat hello.so > {DEVICE} && insmod world.ko")
        assert modules()["hello"][1:4] == ["1", "world,", "Live"]
        assert attribute("hello", "initsize") == "0"
        assert attribute("hello", "taint") == "OE"
        shell("rmmod world hello")
    assert "hello: Hello, kernel!" in log and "hello: Hello, world!" in log
    assert "hello: Goodbye" in log


@test(each=OURS)
def stripped_packed_or_signed(door):
    for source in (small, packed, untrusted):
        door(source).ok()
        unload("hello")


@test
def tables_work_and_outlive_the_loader():
    """Alternatives, exceptions, SRCU, parameters and the page permissions, RELRO's among them."""
    unload("rsloader")
    try:
        with kernel.leaves_nothing():
            by_stock(RSLOADER).ok()
            load(TABLES, "number=5 text=given list=1,2")
            unload("rsloader")
            assert state_of("tables") == fresh_state()
            values = [parameter("tables", name) for name in ("number", "text", "list")]
            assert values == ["5", "given", "1,2"]
            shell("rmmod tables")
    finally:
        by_stock(RSLOADER).ok()


AS_FOR_ANY_MODULE = {
    function.__name__: function
    for function in (
        test_module.own_key_and_static_call_switch,
        test_module.imported_key_is_patched_at_load_and_later,
        test_module.warning_has_its_line_and_a_backtrace,
        test_module.kallsyms_has_its_symbols_but_not_inits,
        test_tracing.tracer_started_after_the_load,
    )
}


@test(each=AS_FOR_ANY_MODULE, needs=["CONFIG_EVENT_TRACING", "CONFIG_DYNAMIC_FTRACE"])
def as_for_any_module(check):
    check(load)


@test(needs=["CONFIG_EVENT_TRACING"])
def trace_event_fires():
    test_module.trace_event_fires(load)


@test
def imports_from_either_form():
    for load_provider, counter in ((load, -1), (FORMS["stock"], 7)):
        load_provider(TABLES)
        load(PAYLOADS / "tables_user")
        kernel.set_parameter("tables", "switched", 1)
        expected = {"sum": 42, "one": 1, "key": 1, "call": 2, "counter": counter}
        assert state_of("tables_user") == expected
        assert kernel.try_unload("tables") == errno.EWOULDBLOCK
        unload("tables_user", "tables")


@test
def weak_imports():
    load(PAYLOADS / "weak")
    assert state_of("weak") == {"absent": -1, "first": -1}
    unload("weak")
    FORMS["stock"](PAYLOADS / "provider")
    load(PAYLOADS / "weak")
    assert state_of("weak") == {"absent": -1, "first": 1}


@test(each={"stock": FORMS["stock"], "so": load})
def reaches_the_kernels_data(load):
    load(PAYLOADS / "access")
    state = state_of("access")
    assert state.pop("feature", 1) == 1 and state.pop("pid") == os.getpid()
    assert state == {"own_module": 1, "clock": 1, "not_copied": 4, "pointer": 42, "tail_call": 4}


@test(needs=["CONFIG_X86_KERNEL_IBT", "CONFIG_PROC_KCORE"])
def no_branch_would_fault_under_ibt():
    """QEMU does not enforce IBT, so this reads the code."""
    load(PAYLOADS / "access")
    symbols = {name: address for address, _, name in kernel.symbols_of("access")}
    assert peek(symbols["access_twice"], 4) == ENDBR
    elf, callees = Elf(PAYLOADS / "access.so"), set()
    for name in {".plt", ".plt.sec", ".plt.got"} & set(os.listdir("/sys/module/access/sections")):
        start, size = section("access", name), elf.section(name).size
        code = peek(start, size)
        assert re.fullmatch(rb"(\xe9....|\xcc)+", code, re.DOTALL), code.hex()
        for jump in re.finditer(rb"\xe9(....)", code, re.DOTALL):
            callees.add(start + jump.end() + int.from_bytes(jump[1], "little", signed=True))
    assert int(shell("grep -m1 ' T strlen$' /proc/kallsyms").split()[0], 16) in callees


@test(needs=["CONFIG_X86_64", "CONFIG_PROC_KCORE"])
def code_is_patched_as_in_the_ko():
    """What the kernel made of each return, retpoline and seal for this CPU."""

    def patched(load_form):
        load_form(PAYLOADS / "access")
        found, present = {}, os.listdir("/sys/module/access/sections")
        for name in {".return_sites", ".retpoline_sites", ".ibt_endbr_seal"} & set(present):
            table = section("access", name)
            site = table + int.from_bytes(peek(table, 4), "little", signed=True)
            code = peek(site, 5)
            end = site + 5 + int.from_bytes(code[1:], "little", signed=True)
            # Which register a call goes through is the compiler's choice.
            found[name] = end if name == ".return_sites" and code[0] == 0xE9 else code[0] == 0xE8
        unload("access")
        return found

    ours = patched(load)
    assert ".return_sites" in ours and ours == patched(FORMS["stock"])


@test
def each_area_is_an_allocation_of_its_own():
    load(TABLES)
    names = ".text", ".rodata", ".got", "__jump_table", ".data"
    with kernel.setting("/proc/sys/kernel/kptr_restrict", 1):
        lines = read("/proc/vmallocinfo").splitlines()
    areas = [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in lines]
    homes = [next(a for a in areas if section("tables", name) in a) for name in names]
    assert homes[1] == homes[2] and len(set(homes)) == 4
    elf = Elf(PAYLOADS / "tables.so")
    assert len({section("tables", name) - elf.section(name).address for name in names}) == 1


@test(timeout=300)
def loads_race_for_the_module_area():
    def cycle(source, name):
        def run():
            for _ in range(15):
                by_stream(source).ok()
                unload(name)

        return Child(run)

    sources = {"hello": small, "access": PAYLOADS / "access.so", "greet": SAMPLES / "greet.ko"}
    with kernel.leaves_nothing():
        children = [cycle(source, name) for name, source in sources.items()]
        assert [child.wait() for child in children] == [0] * len(children)


@test
def failed_or_dry_load_leaves_nothing():
    with kernel.leaves_nothing():
        assert "section 0x" in dry_run(TABLES.with_suffix(".so")).ok().text
        by_stream(PAYLOADS / "scripted.so", "result=-19").fails(errno.ENODEV, "init-failed")
        by_stream(TABLES.with_suffix(".so"), "number=x").fails(errno.EINVAL, "bad-parameter")


REFUSALS = {
    "library": (library, "user-library", "docs/shared-objects.md"),
    "tls": (UNFIT / "tls.so", "no-runtime", "each_thread_has_one"),
    "ifunc": (UNFIT / "ifunc.so", "no-runtime", "chosen is an ifunc"),
    "text_relocation": (UNFIT / "textrel.so", "text-relocation", "jiffies"),
    "per_cpu": (UNFIT / "percpu.so", "needs-relocatable", "per-CPU"),
    "default_script": (by_the_default_script, "missing-table", "shared.lds"),
    "no_symbols": (without_symbols, "no-symbols", "strip -g"),
}


@test(each=REFUSALS)
def unfit(case):
    source, *report = case
    refused(source, errno.ENOEXEC, *report)


@test
def debians_own_library():
    (path,) = Path("/usr/lib").glob("*/libz.so.1")
    refused(path, errno.ENOEXEC, "user-library", "libc.so.6")


@test(needs=["CONFIG_MITIGATION_RETHUNK"])
def mitigation_is_never_left_out():
    file = Elf(small).rename_section(".return_sites", ".other")
    refused(file, errno.ENOEXEC, "missing-table", "__x86_return_thunk", ".return_sites")


@test(needs=["CONFIG_PARAVIRT_XXL"])
def paravirtual_call():
    refused(UNFIT / "irqflags.so", errno.ENOEXEC, "bad-table", "through a pointer")


@test(needs=["CONFIG_MEM_ALLOC_PROFILING_ENABLED_BY_DEFAULT"])
def allocation_tags():
    refused(UNFIT / "tags.so", errno.ENOEXEC, "needs-relocatable", "allocation tags")


def with_bytes(source, old, new):
    data = source.read_bytes()
    assert old in data and len(old) == len(new)
    return data.replace(old, new)


@test
def version_and_import_rules_hold():
    other = with_bytes(small, b"vermagic=7", b"vermagic=6")
    refused(other, errno.ENOEXEC, "wrong-kernel", "built for release 6")
    user = PAYLOADS / "tables_user.so"
    refused(user, errno.ENOENT, "unknown-symbol", "tables_add", stock=False)
    load(TABLES)
    closed = with_bytes(user, b"license=GPL", b"license=Own")
    refused(closed, errno.ENOENT, "gpl-only", "tables_key", stock=False)
    outside = with_bytes(user, b"import_ns=TABLES", b"import_ns=OTHERS")
    refused(outside, errno.EINVAL, "namespace", "TABLES", stock=False)
    again = with_bytes(TABLES.with_suffix(".so"), b"name=tables", b"name=second")
    refused(again, errno.ENOEXEC, "duplicate-export", "tables_add")


@under_each_gate()
def signature_is_required(gate):
    refused(small, gate.errno, "unsigned", gate.name)
    refused(untrusted, gate.errno, "untrusted-key", SIGNER)


@under_each_gate()
def trusted_signature_is_enough(gate):
    by_stream(trusted).ok()
    assert "E" not in attribute("hello", "taint")
    unload("hello")
    forged = with_bytes(trusted, b"Goodbye", b"Badbye!")
    refused(forged, errno.EKEYREJECTED, "bad-signature")
