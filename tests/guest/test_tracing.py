# SPDX-License-Identifier: GPL-2.0
"""Tracing is as under the stock loader, although rsloader takes a shorter way to it."""

import contextlib
import lzma

from bench import tracing
from bench.files import tables_ko
from bench.kernel import read, setting, state_of, unload, write
from bench.loaders import FORMS, by_stock, by_stream
from bench.paths import PAYLOADS, installed
from bench.processes import shell
from bench.registry import fixture, test
from bench.tracing import TRACING, function_tracer, trace

TABLES = PAYLOADS / "tables"
FTRACE = ["CONFIG_DYNAMIC_FTRACE"]
KPROBES = [*FTRACE, "CONFIG_KPROBE_EVENTS"]
# The kernel calls this for each site in its slow way of enabling a module.
SCAN = "kallsyms_lookup"
# On arm64 it takes every site for a function's, without asking.
SCANS = ["CONFIG_X86_64"]


def traceable(module):
    """The module's functions that ftrace accepts, found without listing the whole kernel's."""
    tracing.append("set_ftrace_filter", f":mod:{module}")
    lines = read(f"{TRACING}/set_ftrace_filter").splitlines()
    write(f"{TRACING}/set_ftrace_filter", "\n")
    return sorted(line.split()[0] for line in lines)


def called():
    return {line.split()[-2] for line in trace() if "<-" in line}


@test(each=FORMS, needs=FTRACE)
def tracer_started_after_the_load(load):
    load(TABLES)
    assert "[tables]" not in read(f"{TRACING}/enabled_functions")
    with function_tracer(":mod:tables"):
        state_of("tables")
        functions = called()
    assert {"state_get", "tables_add", "tables_can_write"} <= functions


@test(needs=FTRACE)
def traceable_functions_are_the_stock_loaders():
    lists = []
    for load in FORMS.values():
        load(TABLES)
        lists.append(traceable("tables"))
        unload("tables")
    assert "tables_add" in lists[0] and lists[0] == lists[1] == lists[2]


@test(needs=FTRACE, timeout=300)
def tracer_running_during_the_load():
    """With no filter, so that it matches the module. It records nothing until its init."""
    with setting(f"{TRACING}/tracing_on", 0), function_tracer():
        for name, load in FORMS.items():
            load(TABLES)
            with setting(f"{TRACING}/tracing_on", 1):
                state_of("tables")
            assert " tables_add <-state_get" in read(f"{TRACING}/trace"), name
            write(f"{TRACING}/trace", "")
            unload("tables")


@test(each=FORMS, needs=FTRACE)
def cached_filter_applies_to_init(load):
    with function_tracer("tables_can*:mod:tables"):
        trace()
        load(TABLES)
        assert called() == {"tables_can_write"}
        state_of("tables")
        assert called() == {"tables_can_write"}


@test(each=FORMS, needs=KPROBES)
def kprobe_straight_after_the_load(load):
    load(TABLES)
    with tracing.kprobe("tables_add"):
        state_of("tables")
        (line,) = trace()
    assert "tables_add+0x" in line


@test(each=FORMS, needs=KPROBES)
def kprobe_that_waits_for_the_module(load):
    with tracing.kprobe("tables:tables_add"):
        load(TABLES)
        state_of("tables")
        (line,) = trace()
    assert "tables_add+0x" in line


BYSTANDERS = {
    "nothing": contextlib.nullcontext,
    "kprobe": lambda: tracing.kprobe("do_sys_openat2"),
    "filtered_tracer": lambda: function_tracer("do_sys_openat2"),
}


@test(each=BYSTANDERS, needs=[*KPROBES, *SCANS])
def unrelated_tracing_keeps_the_short_way(bystander):
    scans = {}
    with bystander(), tracing.watching([SCAN]) as unwatched:
        assert not unwatched
        for load in (by_stream, by_stock):
            before = tracing.arrivals()[SCAN].direct
            load(tables_ko).ok()
            scans[load] = tracing.arrivals()[SCAN].direct - before
            assert "[tables]" not in read(f"{TRACING}/enabled_functions")
            unload("tables")
    # The one that remains records the name of the init function, as that is freed.
    assert scans[by_stream] <= 1 and scans[by_stock] > 10, scans


@fixture(needs=["debian", *SCANS])
def kvm_ko():
    return lzma.decompress(installed("arch/x86/kvm/kvm").read_bytes())


@test(needs=["debian", *SCANS], timeout=300)
def overridden_weak_functions_stay_disabled():
    shell(f"cat {installed('virt/lib/irqbypass')} > /dev/rsloader")
    lists = []
    for load in (by_stream, by_stock):
        load(kvm_ko).ok()
        text = read(f"{TRACING}/available_filter_functions")
        lists.append(text[text.index("[kvm]") : text.rindex("[kvm]")].splitlines())
        unload("kvm")
    assert any("__ftrace_invalid_address__" in line for line in lists[1])
    assert lists[0] == lists[1]
