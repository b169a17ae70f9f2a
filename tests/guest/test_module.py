# SPDX-License-Identifier: GPL-2.0
"""What comes out is a real module. Each test also runs on the stock loader, as its control."""

import errno
import itertools
import lzma
import os
import socket

from bench import kernel, tracing
from bench.elf import Elf
from bench.files import greet_ko
from bench.kernel import attribute, modules, read, set_parameter, state_of, unload
from bench.loaders import FORMS, OURS, by_stock, by_stream
from bench.paths import (
    BUILD,
    DEVICE,
    PAYLOADS,
    RSLOADER,
    SAMPLES,
    by_machine,
    installed,
    logged_errno,
)
from bench.processes import shell
from bench.registry import test

TABLES = PAYLOADS / "tables"
NETLINK_KOBJECT_UEVENT = 15
PAIRS = {f"{a}_{b}": (FORMS[a], FORMS[b]) for a, b in itertools.product(FORMS, repeat=2)}


def fresh_state():
    return {
        "sum": 5,
        "counter": 7 * os.cpu_count() + 1,
        "alternative_taken": 1,
        "alternative_not_taken": 0,
        "own_key": 0,
        "imported_key": 0,
        "call": 1,
        "srcu": 1,
        "sealed": 42,
        "bss_is_zero": 1,
        "can_write_data": 1,
        "can_write_sealed": 0,
        "can_write_rodata": 0,
        "can_write_text": 0,
    }


@test(each=FORMS)
def tables_work(load):
    """Alternatives, exceptions, per-CPU data, SRCU and the page permissions."""
    with kernel.leaves_nothing():
        log = kernel.Log()
        load(TABLES)
        state = state_of("tables")
        assert state == fresh_state()
        unload("tables")
    assert "tables: init" in log and "tables: exit" in log


@test(each=FORMS, needs=["debian"])
def tables_work_when_built_by_clang_and_lld(load):
    stem = BUILD / "clang/tests/payloads/tables"
    assert b"clang version" in stem.with_suffix(".o").read_bytes()
    load(stem)
    state = state_of("tables")
    assert state == fresh_state()


@test(each=FORMS)
def own_key_and_static_call_switch(load):
    load(TABLES)
    for switched in (1, 0):
        set_parameter("tables", "switched", switched)
        state = state_of("tables")
        assert (state["own_key"], state["call"]) == (switched, 1 + switched)


@test(needs=["debian", "CONFIG_HAVE_STATIC_CALL_INLINE", "CONFIG_KPROBES"])
def static_calls_are_patched_without_interrupting_the_cpus_for_each():
    poke, pokes = "smp_text_poke_batch_finish", {}
    image = lzma.decompress(installed("drivers/misc/mei/mei").read_bytes())
    with tracing.watching([poke]) as unwatched:
        assert not unwatched
        for load in (by_stream, by_stock):
            before = tracing.arrivals()[poke].direct
            load(image).ok()
            pokes[load] = tracing.arrivals()[poke].direct - before
            unload("mei")
    assert pokes[by_stream] <= 3 and pokes[by_stock] > 15, pokes


@test(each=FORMS, needs=["CONFIG_EVENT_TRACING"])
def imported_key_is_patched_at_load_and_later(load):
    with tracing.event("power/suspend_resume"):
        load(TABLES)
        assert state_of("tables")["imported_key"] == 1
    assert state_of("tables")["imported_key"] == 0


@test(each=FORMS, needs=["CONFIG_EVENT_TRACING"])
def trace_event_fires(load):
    load(TABLES)
    assert '{ 1, "odd" }' in read(f"{tracing.TRACING}/events/tables/tables_sum/format")
    with tracing.event("tables/tables_sum"):
        state_of("tables")
    (line,) = tracing.trace()
    assert line.endswith("tables_sum: sum=5 odd")
    unload("tables")
    assert not os.path.exists(f"{tracing.TRACING}/events/tables")


@test(each=FORMS)
def warning_has_its_line_and_a_backtrace(load):
    load(TABLES)
    with kernel.expected_warning() as log:
        set_parameter("tables", "warn", 1)
    (warning,) = [line for line in log.lines() if line.startswith("WARNING:")]
    assert "tables_code.c:" in warning and "tables_warn+" in warning and "[tables]" in warning
    # A frame that the unwinder only guesses has a question mark.
    frames = [line.split("+")[0].strip() for line in log.lines()]
    entry = by_machine(x86_64="do_syscall_64", arm64="do_el0_svc")
    assert "warn_set" in frames and "param_attr_store" in frames and entry in frames


@test(each=FORMS)
def sysfs_describes_it(load):
    load(TABLES)
    size, references, users, state, address, _ = modules()["tables"]
    assert (references, users, state) == ("0", "-", "Live")
    assert attribute("tables", "coresize") == size
    assert attribute("tables", "initsize") == "0"
    assert attribute("tables", "initstate") == "live"
    assert attribute("tables", "version") == "1.2.3"
    assert int(address, 16) <= int(attribute("tables", "sections/.text"), 16)
    assert int(attribute("tables", "sections/.text"), 16) < int(address, 16) + int(size)
    unload("tables")
    assert not os.path.exists("/sys/module/tables")


@test
def sysfs_files_are_the_stock_loaders():
    def files(load):
        load(TABLES)
        found = {
            f"{top}/{name}" for top, _, names in os.walk("/sys/module/tables") for name in names
        }
        values = [attribute("tables", name) for name in ("coresize", "srcversion", "taint")]
        unload("tables")
        return found, values

    ours, stock = files(FORMS["ko"]), files(FORMS["stock"])
    assert ours == stock


@test(each=FORMS)
def kallsyms_has_its_symbols_but_not_inits(load):
    load(TABLES)
    symbols = {name: address for address, _, name in kernel.symbols_of("tables")}
    assert {"tables_add", "tables_warn", "state_get", "cleanup_module"} <= set(symbols)
    assert "tables_init" not in symbols
    assert 0 <= symbols["tables_add"] - int(attribute("tables", "sections/.text"), 16) < 1 << 16


@test(needs=["CONFIG_DEBUG_INFO_BTF_MODULES"])
def type_data_is_the_stock_loaders():
    def type_data(load):
        load(TABLES)
        with open("/sys/kernel/btf/tables", "rb") as file:
            data = file.read()
        unload("tables")
        return data

    ours = type_data(FORMS["ko"])
    assert b"tables_add" in ours and ours == type_data(FORMS["stock"])


@test(each=PAIRS)
def imports_across_loaders(pair):
    load_provider, load_user = pair
    load_provider(TABLES)
    load_user(PAYLOADS / "tables_user")
    assert state_of("tables_user") == {"sum": 42, "one": 1, "key": 0, "call": 1, "counter": 7}
    set_parameter("tables", "switched", 1)
    assert state_of("tables_user") == {"sum": 42, "one": 1, "key": 1, "call": 2, "counter": 7}
    assert modules()["tables"][1:3] == ["1", "tables_user,"]
    assert os.listdir("/sys/module/tables/holders") == ["tables_user"]
    assert kernel.try_unload("tables") == errno.EWOULDBLOCK
    unload("tables_user", "tables")


@test(each=FORMS)
def weak_imports(load):
    load(PAYLOADS / "weak")
    assert state_of("weak") == {"absent": -1, "first": -1}
    unload("weak")
    load(PAYLOADS / "provider")
    load(PAYLOADS / "weak")
    assert state_of("weak") == {"absent": -1, "first": 1}


@test(each=FORMS, needs=["CONFIG_EVENT_TRACING", "CONFIG_NET"])
def load_is_announced(load):
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_KOBJECT_UEVENT) as uevents:
        uevents.bind((0, 1))
        uevents.settimeout(10)
        with tracing.event("module/module_load"):
            load(SAMPLES / "greet")
        assert uevents.recv(4096).startswith(b"add@/module/greet\0")
    (line,) = tracing.trace()
    assert "module_load: greet" in line


@test(each=OURS, needs=["CONFIG_AUDIT"])
def loads_and_refusals_are_logged_and_audited(load):
    log = kernel.Log()
    with kernel.setting("/proc/sys/kernel/printk_ratelimit", 0):
        load(greet_ko).ok()
        load(greet_ko).fails(errno.EEXIST)
        for number in (0, errno.EEXIST):
            record = f'op=rsloader-load name="greet" errno={number} '
            kernel.wait_for(lambda record=record: record in log, record)
    assert "rsloader: greet: loaded" in log
    assert f"rsloader: greet: refused with {logged_errno('EEXIST')}" in log


TAINTS = {
    "proprietary": ("license", "Mine"),
    "staging": ("staging", "Y"),
    "in_tree": ("intree", "Y"),
}
TAINTS |= {"test": ("test", "Y"), "no_vermagic": ("vermagic", None)}


@test(each=TAINTS)
def taint_is_the_stock_loaders(edit):
    taints = []
    for load in (by_stream, by_stock):
        load(Elf(greet_ko).set_info(*edit)).ok()
        taints.append(attribute("greet", "taint"))
        unload("greet")
    assert taints[0] == taints[1] != "OE"


@test(each=OURS)
def payload_outlives_the_loader(load):
    load(TABLES.with_suffix(".o")).ok()
    load(SAMPLES / "pin.ko").ok()
    unload("rsloader")
    try:
        assert not os.path.exists(DEVICE)
        assert state_of("tables") == fresh_state()
        set_parameter("tables", "switched", 1)
        set_parameter("tables", "text", "changed")
        assert state_of("tables")["call"] == 2
        assert read("/dev/pin") == "references: 1"
        assert attribute("tables", "version") == "1.2.3"
        unload("tables", "pin")
    finally:
        by_stock(RSLOADER).ok()


@test
def open_device_pins_the_loader():
    with open(DEVICE, "wb"):
        assert kernel.try_unload("rsloader") == errno.EWOULDBLOCK


def load_untainted(name, command):
    before = read("/proc/sys/kernel/tainted")
    shell(command)
    assert attribute(name, "taint") == ""
    assert read("/proc/sys/kernel/tainted") == before


@test(needs=["debian"], timeout=300)
def debians_xfs_holds_files():
    shell(f"cat {installed('drivers/block/loop')} > {DEVICE}")
    load_untainted("xfs", f"xz -dc {installed('fs/xfs/xfs')} > xfs.ko && cat xfs.ko > {DEVICE}")
    shell(
        """set -e
        truncate -s 300M disk; mkfs.xfs -q disk; mkdir mounted
        mount -o loop disk mounted; cp xfs.ko mounted; umount mounted
        mount -o loop disk mounted; cmp xfs.ko mounted/xfs.ko; ! rmmod xfs || exit; umount mounted
        rmmod xfs; rm -r disk mounted xfs.ko"""
    )
    assert "xfs" not in modules()


@test(needs=["debian"])
def debians_dummy_has_an_interface():
    load_untainted("dummy", f"xz -dc {installed('drivers/net/dummy')} > {DEVICE}")
    shell("ip link add test0 type dummy && ip link set test0 up")
    assert read("/sys/class/net/test0/carrier") == "1"
    shell("rmmod dummy")
    assert not os.path.exists("/sys/class/net/test0")
