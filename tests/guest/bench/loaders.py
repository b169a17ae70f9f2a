# SPDX-License-Identifier: GPL-2.0
"""The ways to load a file. Each takes a path or bytes, and returns an Outcome."""

import contextlib
import ctypes
import errno
import itertools
import os
import re
import struct
from pathlib import Path

from . import refusals
from .kernel import SYS_FINIT_MODULE, SYS_INIT_MODULE, SYS_IOCTL, Log, leaves_nothing, syscall
from .paths import DEVICE, contents

# <linux/rsloader.h>
IGNORE_MODVERSIONS = 1
IGNORE_VERMAGIC = 2
COMPRESSED_FILE = 4
DRY_RUN = 1 << 16
REQUEST = struct.Struct("iIQQII8Q")
IOC_LOAD = 3 << 30 | REQUEST.size << 16 | 0xB9 << 8 | 0x40

_serial = itertools.count()


def errno_name(number):
    return errno.errorcode.get(number, str(number)) if number else "success"


class Outcome:
    """`errno` is 0 on success. `text` is the ioctl's report, or else the log."""

    def __init__(self, number, log, report=None):
        self.errno = number
        self.log = str(log)
        self.text = self.log if report is None else report

    def __repr__(self):
        return f"{errno_name(self.errno)}:\n{self.text}"

    def ok(self):
        assert self.errno == 0, self
        return self

    def fails(self, number, code=None, *facts):
        """Asserts the error number, and that a fault with `code` states `facts` and a fix."""
        assert self.errno == number, f"expected {errno_name(number)}, got {self}"
        if code is None:
            return self
        # Other tasks write to the log too.
        lines = [line for line in self.text.splitlines() if re.search(r"error\[|fix: ", line)]
        faults = [
            f"{line}\n{fix}"
            for line, fix in itertools.pairwise(lines)
            if f"error[{code}]: " in line and "fix: " in fix
        ]
        assert any(all(str(fact) in fault for fact in facts) for fault in faults), (
            f"expected error[{code}] with a fix and {facts}, got {self}"
        )
        return self


@contextlib.contextmanager
def opened(source):
    """A descriptor for reading `source`."""
    path = source
    if not isinstance(source, Path):
        path = Path(f"/tmp/object-{os.getpid()}-{next(_serial)}")
        path.write_bytes(bytes(source))
    with open(path, "rb") as file:
        if path is not source:
            path.unlink()
        yield file.fileno()


def open_device():
    return os.open(DEVICE, os.O_WRONLY)


def attempt(action, *arguments):
    """The error number of an action that may raise OSError, or 0."""
    try:
        action(*arguments)
    except OSError as error:
        return error.errno
    return 0


def write_all(descriptor, data, chunk=1 << 20):
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view[:chunk]) :]


def by_stream(source, params="", chunk=1 << 20):
    """As `cat` does: the first error of open, write and close counts."""
    data = (f"params: {params}\n".encode() if params else b"") + contents(source)
    log = Log()
    try:
        device = open_device()
    except OSError as error:
        return Outcome(error.errno, log)
    written = attempt(write_all, device, data, chunk)
    closed = attempt(os.close, device)
    if not (written or closed or params):
        refusals.note_loaded(data)
    return Outcome(written or closed, log)


def request(device, descriptor, params="", flags=0, report_size=65536):
    """One RSLOADER_IOC_LOAD. The outcome also has `report_length` and `phase_ns`."""
    text = ctypes.create_string_buffer(params.encode())
    report = ctypes.create_string_buffer(report_size)
    addresses = ctypes.addressof(text), ctypes.addressof(report) if report_size else 0
    argument = bytearray(REQUEST.pack(descriptor, flags, *addresses, report_size, *[0] * 9))
    log = Log()
    # fcntl.ioctl copies a small buffer back only on success, so call it by address.
    pointer = (ctypes.c_char * len(argument)).from_buffer(argument)
    number = syscall(SYS_IOCTL, device, IOC_LOAD, pointer)
    length, *phases = REQUEST.unpack(argument)[5:]
    outcome = Outcome(number, log, report.raw[:length].decode("ascii") if report_size else None)
    outcome.report_length, outcome.phase_ns = length, phases
    return outcome


def by_ioctl(source, params="", flags=0, report_size=65536):
    with opened(source) as descriptor, open(DEVICE, "wb", buffering=0) as device:
        return request(device.fileno(), descriptor, params, flags, report_size)


def dry_run(source, params="", flags=0):
    return by_ioctl(source, params, flags | DRY_RUN)


def by_stock(source, params="", flags=0):
    """finit_module(2), as insmod calls it."""
    with opened(source) as descriptor:
        if os.pread(descriptor, 5, 0) == b"\xfd7zXZ":
            flags |= COMPRESSED_FILE
        log = Log()
        return Outcome(syscall(SYS_FINIT_MODULE, descriptor, params.encode(), flags), log)


def by_init_module(source, params=""):
    data, log = contents(source), Log()
    return Outcome(syscall(SYS_INIT_MODULE, data, len(data), params.encode()), log)


OURS = {"stream": by_stream, "ioctl": by_ioctl}
ALL = {**OURS, "stock": by_stock}


def refused(source, number, code, *facts, params="", stock=True):
    """Asserts that both doors refuse `source` alike and leave nothing behind.

    The stock loader must give the same error, unless `stock` is False because the file
    would harm it, or because it is known to answer otherwise.
    """
    with leaves_nothing():
        by_stream(source, params).fails(number, code, *facts)
        outcome = by_ioctl(source, params).fails(number, code, *facts)
    refusals.keep(contents(source), number, code)
    if stock:
        answer = by_stock(source, params)
        assert answer.errno == number, f"the stock loader answers {answer}"
    return outcome


def _form(loader, suffix):
    return lambda stem, params="": loader(stem.with_suffix(suffix), params).ok()


# Each loads a Kbuild output, given without its suffix. The stock loader checks the test itself.
FORMS = {
    "stock": _form(by_stock, ".ko"),
    "ko": _form(by_stream, ".ko"),
    "o": _form(by_stream, ".o"),
}
