# SPDX-License-Identifier: GPL-2.0
"""Looking at the guest's kernel: its log, its modules, and what a load leaves behind."""

import contextlib
import ctypes
import itertools
import os
import re
import struct
import time
from collections import Counter
from pathlib import Path

from .paths import by_machine

SYS_IOCTL = by_machine(x86_64=16, arm64=29)
SYS_INIT_MODULE = by_machine(x86_64=175, arm64=105)
SYS_DELETE_MODULE = by_machine(x86_64=176, arm64=106)
SYS_FINIT_MODULE = by_machine(x86_64=313, arm64=273)

libc = ctypes.CDLL(None, use_errno=True)

TROUBLE = re.compile(
    r"WARNING:|BUG:|BUG at|Oops|cut here|Call [Tt]race:|general protection|KASAN|UBSAN|"
    r"kmemleak: \d+ new|INFO: (task|trying|possible|rcu)|self-detected stall|"
    r"rust_kernel: panicked|W\+X mapping at|unpatched return thunk|ftrace failed"
)
# These come and go with processes, or are caches that outlive their users.
VMALLOC_NOISE = re.compile(
    r"kernel_clone|copy_process|dup_task_struct|thread_stack|unpurged|pcpu_|bpf_|n_tty|_rox|"
    r"execmem_cache|kasan|stack_depot|alloc_mod_tags_mem"
)
# The line that numbers an oops, and the lines that may announce one just before it.
OOPS = re.compile(r"(Oops|Internal error): .* \[#\d+\]")
OOPS_HEADING = re.compile(r"BUG: (kernel NULL|unable to handle)|kernel BUG at|cut here")

_expected = Counter()
# The modules that oopsed as a test asked. The kernel never lets them go.
crashed = set()


def syscall(number, *arguments):
    """Returns the error number, or 0."""
    arguments = [ctypes.c_long(a) if isinstance(a, int) else a for a in (number, *arguments)]
    return ctypes.get_errno() if libc.syscall(*arguments) < 0 else 0


def read(path):
    return Path(path).read_text().strip()


def write(path, value):
    Path(path).write_text(str(value))


@contextlib.contextmanager
def setting(path, value):
    """Gives a file in /proc or /sys another value for a while."""
    before = read(path)
    write(path, value)
    try:
        yield
    finally:
        write(path, before + "\n")


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.02)
    return result


class Log:
    """The kernel's log from now on, or from its beginning."""

    def __init__(self, from_start=False):
        self._file = open("/dev/kmsg", "rb", buffering=0)
        os.set_blocking(self._file.fileno(), False)
        if not from_start:
            self._file.seek(0, os.SEEK_END)
        self._lines = []

    def __del__(self):
        self._file.close()

    def lines(self):
        while record := self._file.read(8192):
            text = record.split(b";", 1)[1].split(b"\n", 1)[0]
            self._lines += text.decode("unicode_escape").split("\n")
        return self._lines

    def __contains__(self, text):
        return any(text in line for line in self.lines())

    def __str__(self):
        return "\n".join(self.lines())

    def take(self):
        """The lines since the last call."""
        lines, self._lines = self.lines(), []
        return lines


@contextlib.contextmanager
def expected_warning():
    """A log whose warnings do not fail the test, which must check them itself."""
    log = Log()
    yield log
    _expected.update(log.lines())


@contextlib.contextmanager
def expected_oops(module):
    """A log that must get one oops, in `module`. Any other warning still fails the test.

    The oops kills the process that it happens in, so load from a `Child` or a command.
    `module` may stay loaded, and the guest is replaced after the test.
    """
    log = Log()
    crashed.add(module)
    yield log
    report = wait_for(lambda: _first_oops(log.lines()), f"an oops in {module}")
    assert any(f"[{module}]" in line for line in report), "\n".join(report)
    _expected.update(report)


def _first_oops(lines):
    """The lines of the first oops, once it is complete."""
    start = None
    for at, line in enumerate(lines):
        if start is None and OOPS.search(line):
            start = at
        elif start is not None and "[ end trace" in line:
            before = reversed(lines[:start])
            earlier = itertools.takewhile(lambda line: "[ end trace" not in line, before)
            return [*filter(OOPS_HEADING.search, earlier), *lines[start:at]]
    return None


def trouble_in(lines):
    """The lines that tell of an oops, a warning or a leak that no test asked for."""
    found = Counter(filter(TROUBLE.search, lines)) - _expected
    _expected.clear()
    return list(found)


def modules():
    """The fields of /proc/modules after the name, by name, newest first."""
    return {name: rest for name, *rest in map(str.split, read("/proc/modules").splitlines())}


def attribute(module, name):
    return read(f"/sys/module/{module}/{name}")


def parameter(module, name):
    return attribute(module, f"parameters/{name}")


def set_parameter(module, name, value):
    write(f"/sys/module/{module}/parameters/{name}", value)


def state_of(module):
    """The numbers in a payload's `state` parameter."""
    pairs = (line.split("=") for line in parameter(module, "state").split())
    return {key: int(value) for key, value in pairs}


def try_unload(name):
    return syscall(SYS_DELETE_MODULE, name.encode(), os.O_NONBLOCK)


def unload(*names):
    for name in names:
        error = try_unload(name)
        assert not error, f"cannot unload {name}: {os.strerror(error)}"


def _footprint():
    areas = read("/proc/vmallocinfo").splitlines()
    return {
        *(f"vmalloc {area}" for area in areas if not VMALLOC_NOISE.search(area)),
        *(f"/sys/module/{name}" for name in os.listdir("/sys/module")),
        *(f"module {name} {' '.join(fields[:4])}" for name, fields in modules().items()),
    }


@contextlib.contextmanager
def leaves_nothing():
    """Asserts that no module, reference, sysfs folder or vmalloc area is new afterwards."""
    before = _footprint()
    yield
    # Init memory is freed by a worker, after a grace period.
    deadline = time.monotonic() + 10
    while left := _footprint() - before:
        assert time.monotonic() < deadline, f"left behind: {sorted(left)}"
        time.sleep(0.05)


def symbols_of(module):
    """(address, type, name) of a module's lines in /proc/kallsyms."""
    text, mark = read("/proc/kallsyms"), f"\t[{module}]"
    lines = text[text.rfind("\n", 0, text.index(mark)) + 1 :].splitlines()
    rows = (line.split() for line in lines if line.endswith(mark))
    return [(int(address, 16), kind, name) for address, kind, name, _ in rows]


def peek(address, size):
    """The kernel's memory at `address`, from /proc/kcore."""
    with open("/proc/kcore", "rb", buffering=0) as core:
        table, count = struct.unpack("<32xQ16xH", core.read(58))
        headers = os.pread(core.fileno(), 56 * count, table)
        for offset, start, length in struct.iter_unpack("<8xQQ8xQ16x", headers):
            if start <= address < start + length:
                return os.pread(core.fileno(), size, offset + address - start)
    raise AssertionError(f"{address:#x} is not in /proc/kcore")


def settle_patch(enabled=True):
    """Waits for the payload `patch` to take effect, or switches it off and unloads it."""
    folder = Path("/sys/kernel/livepatch/patch")
    wait_for(lambda: read(folder / "transition") == "0", "the patch to take effect")
    if not enabled:
        write(folder / "enabled", 0)
        wait_for(lambda: try_unload("patch") == 0, "the patch to go")
