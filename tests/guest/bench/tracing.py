# SPDX-License-Identifier: GPL-2.0
"""tracefs, and the payload that counts arrivals at kernel functions."""

import contextlib
import os
from collections import namedtuple

from .kernel import read, setting, unload, write
from .loaders import attempt, by_stock
from .paths import PAYLOADS, by_machine

TRACING = "/sys/kernel/tracing"
ARRIVALS = "/sys/kernel/debug/arrivals"
_ENTRY = by_machine(x86_64="__x64_sys", arm64="__arm64_sys")
SYSTEM_CALLS = [f"{_ENTRY}_init_module", f"{_ENTRY}_finit_module"]

Arrivals = namedtuple("Arrivals", "direct indirect indirect_caller")


def append(name, line):
    # Python's append mode seeks to the end, which these files refuse.
    descriptor = os.open(f"{TRACING}/{name}", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, f"{line}\n".encode())
    finally:
        os.close(descriptor)


def trace():
    """The lines of the trace, which is then emptied."""
    lines = [line for line in read(f"{TRACING}/trace").splitlines() if not line.startswith("#")]
    write(f"{TRACING}/trace", "")
    return lines


@contextlib.contextmanager
def event(name):
    trace()
    with setting(f"{TRACING}/events/{name}/enable", 1):
        yield


@contextlib.contextmanager
def kprobe(*probes):
    """One event for all of `probes`: each is a function, and what to fetch there."""
    for probe in probes:
        append("kprobe_events", f"p:test/probe {probe}")
    try:
        with event("test/probe"):
            yield
    finally:
        append("kprobe_events", "-:test/probe")


@contextlib.contextmanager
def function_tracer(*filters):
    try:
        for pattern in filters:
            append("set_ftrace_filter", pattern)
        with setting(f"{TRACING}/current_tracer", "function"):
            yield
    finally:
        write(f"{TRACING}/set_ftrace_filter", "\n")


@contextlib.contextmanager
def watching(functions):
    """Counts arrivals at `functions`. Yields those that cannot be probed."""
    by_stock(PAYLOADS / "arrivals.ko").ok()
    try:
        yield [name for name in functions if attempt(write, ARRIVALS, name)]
    finally:
        unload("arrivals")


def arrivals():
    rows = (line.split(maxsplit=3) for line in read(ARRIVALS).splitlines())
    return {row[0]: Arrivals(int(row[1]), int(row[2]), row[3]) for row in rows}
