# SPDX-License-Identifier: GPL-2.0
"""Fails each allocation of a load in turn."""

import ctypes
import errno
import itertools
import os
import re
from collections import Counter

import leaks
from payloads import GUEST, KO, OBJECT, derived, load_providers, lockdep_is_on

from bench import kernel
from bench.kernel import SYS_IOCTL, syscall
from bench.loaders import DRY_RUN, IOC_LOAD, REQUEST, attempt, by_stream, errno_name, open_device
from bench.processes import through
from bench.registry import test

PARAMS = b"word=something dyndbg=+p"
NAME = "consumer0"
# Allocators print a backtrace for what they deny, and these notifiers warn when denied.
EXCUSED = re.compile(
    r"^Call Trace:|cut here|^WARNING: (kernel/(jump_label|static_call_inline)|lib/dynamic_debug)\.c"
)
XZ = derived("xz", lambda: through("xz -c $f", KO[NAME]))
ZSTD = derived("zstd", lambda: through("zstd -c $f", KO[NAME]))
GZIP_OBJECT = derived("gzip", lambda: through("gzip -c $f", OBJECT[NAME]))


def prepare():
    debug = "/sys/kernel/debug"
    for kind in "failslab", "fail_page_alloc":
        kernel.write(f"{debug}/{kind}/ignore-gfp-wait", "N")
    kernel.write(f"{debug}/fail_page_alloc/ignore-gfp-highmem", "N")
    kernel.write(f"{debug}/fail_page_alloc/min-order", 0)
    for kind in "failslab", "fail_page_alloc", "fail_usercopy":
        kernel.write(f"{debug}/{kind}/verbose", 0)


def with_failure(nth, action):
    """Returns the action's error number, and whether it got as far as its nth allocation."""
    counter = os.open("/proc/thread-self/fail-nth", os.O_RDWR)
    os.write(counter, str(nth).encode())
    error = action()
    try:
        # Reading it back counts too, so the sweep ends a few steps past the load.
        left = int(os.pread(counter, 16, 0))
    except OSError:
        left = 0
    # The failure may fall on this very write.
    while attempt(os.write, counter, b"0"):
        left = 1
    os.close(counter)
    return error, left == 0


def stream(file):
    data = b"params: " + PARAMS + b"\n" + file.read_bytes()

    def load():
        try:
            device = open_device()
        except OSError as error:
            return error.errno
        written = attempt(os.write, device, data)
        closed = attempt(os.close, device)
        return written or closed

    return load


def ioctl(file, flags=0):
    device, descriptor = open_device(), os.open(file, os.O_RDONLY)
    params, report = ctypes.create_string_buffer(PARAMS), ctypes.create_string_buffer(4096)
    addresses = map(ctypes.addressof, (params, report))
    request = REQUEST.pack(descriptor, flags, *addresses, len(report), *[0] * 9)
    buffers = ctypes.create_string_buffer(request), params, report
    return lambda: syscall(SYS_IOCTL, device, IOC_LOAD, buffers[0])


LOADS = {
    "stream": lambda: stream(KO[NAME]),
    "ioctl": lambda: ioctl(XZ),
    "dry_run_gzip_object": lambda: ioctl(GZIP_OBJECT, DRY_RUN),
    "dry_run_zstd": lambda: ioctl(ZSTD, DRY_RUN),
}


def sweep(load):
    errors = Counter()
    for nth in itertools.count(1):
        error, has_failed = with_failure(nth, load)
        kernel.try_unload(NAME)
        assert not os.path.exists(f"/sys/module/{NAME}") and NAME not in kernel.modules(), nth
        if not has_failed:
            assert error == 0, errno_name(error)
            return errors
        errors[errno_name(error)] += 1


@test(each=LOADS, guest=GUEST._replace(name="faults", cpus=1, setup=prepare), timeout=600)
def each_allocation_may_fail(make_load):
    load_providers()
    load = make_load()
    with leaks.none(), kernel.expected_warning() as log:
        errors = sweep(load)
    print(f"{errors.total()} failures: {dict(errors)}")
    trouble = [line for line in log.lines() if kernel.TROUBLE.search(line)]
    trouble = [line for line in trouble if not EXCUSED.search(line)]
    assert not trouble, around(log.lines(), trouble)
    assert errors[errno_name(errno.ENOMEM)] > 0
    by_stream(KO[NAME]).ok()
    assert lockdep_is_on()


def around(lines, trouble):
    starts = sorted({lines.index(line) for line in trouble})
    return "\n".join(line for start in starts[:6] for line in lines[start : start + 40])
