# SPDX-License-Identifier: GPL-2.0
"""Runs in the guest: carries out one boot's plan, and writes what each load cost."""

import ctypes
import functools
import gc
import json
import os
import sys
import time
import zlib
from pathlib import Path

from cases import CROWD_SIZE, PHASES

from bench.kernel import SYS_FINIT_MODULE, SYS_INIT_MODULE, SYS_IOCTL, modules, syscall, unload
from bench.loaders import (
    COMPRESSED_FILE,
    IOC_LOAD,
    REQUEST,
    attempt,
    by_stock,
    open_device,
    opened,
    write_all,
)
from bench.paths import BUILD, RSLOADER

FOLDER = BUILD / "speed"
PAGES = Path("/sys/module/watermark/parameters/pages")
CAT_CHUNK = 256 << 10  # what GNU cat writes at a time
SETTLE = 0.2  # seconds for deferred work, such as freeing init memory, to end


@functools.cache
def libzstd():
    library = ctypes.CDLL("libzstd.so.1")
    library.ZSTD_getFrameContentSize.restype = ctypes.c_ulonglong
    return library


def unpacked(data, form):
    if form == "gz":
        return zlib.decompress(data, wbits=31)
    if form == "zst":
        size = libzstd().ZSTD_getFrameContentSize(data, ctypes.c_size_t(len(data)))
        image = ctypes.create_string_buffer(size)
        libzstd().ZSTD_decompress(image, ctypes.c_size_t(size), data, ctypes.c_size_t(len(data)))
        return image
    return data


class Call:
    """The ways to load one file, with all that is not the load prepared beforehand."""

    def __init__(self, data, descriptor, form):
        self.data, self.descriptor, self.form = data, descriptor, form
        self.argument = bytearray(REQUEST.pack(descriptor, *[0] * 13))
        self.pointer = (ctypes.c_char * len(self.argument)).from_buffer(self.argument)

    def init_module(self):
        image = unpacked(self.data, self.form)
        return syscall(SYS_INIT_MODULE, image, len(image), b"")

    def finit_module(self):
        return syscall(
            SYS_FINIT_MODULE, self.descriptor, b"", COMPRESSED_FILE * (self.form == "xz")
        )

    def cat(self):
        device = open_device()
        return attempt(write_all, device, self.data, CAT_CHUNK) or attempt(os.close, device)

    def ioctl(self):
        device = open_device()
        errno = syscall(SYS_IOCTL, device, IOC_LOAD, self.pointer)
        os.close(device)
        return errno


def busy_time():
    """Nanoseconds that all tasks have run for, up to the last switch between tasks."""
    time.sleep(SETTLE)
    lines = Path("/proc/schedstat").read_text().splitlines()
    return sum(int(line.split()[7]) for line in lines if line.startswith("cpu"))


def measure(action, counts):
    if not counts:
        start = time.perf_counter_ns()
        return {"errno": action(), "wall": time.perf_counter_ns() - start}
    before = busy_time()
    PAGES.write_text("0")
    start = time.thread_time_ns()
    errno = action()
    call = time.thread_time_ns() - start
    system = busy_time() - before
    peak, resident = map(int, PAGES.read_text().split())
    return {"errno": errno, "call": call, "system": system, "peak": peak, "resident": resident}


def main(name):
    boot = json.loads((FOLDER / f"{name}.plan").read_text())
    counts = boot["counts_instructions"]
    by_stock(RSLOADER).ok()
    if counts:
        by_stock(BUILD / "tests/speed/watermark/watermark.ko").ok()
    libzstd()
    gc.disable()
    idle = min(measure(int, counts).get("system", 0) for _ in range(5))

    results, crowd = [], 0
    for load in boot["loads"]:
        if load["way"] == "crowd" and crowd >= CROWD_SIZE:
            continue
        data = (FOLDER / "files" / f"{load['name']}.{load['form']}").read_bytes()
        with opened(data) as descriptor:
            call = Call(data, descriptor, load["form"])
            if not load["case"]:
                crowd += call.ioctl() == 0
                continue
            result = measure(getattr(call, load["way"]), counts)
        if counts:
            result["system"] -= idle
        phases = dict(zip(PHASES, REQUEST.unpack(call.argument)[6:], strict=True))
        results.append({**load, **result, **phases, "boot": name})
        if load["unload"]:
            assert result["errno"] == 0, results[-1]
            # A .o of several files may have another name than its .ko.
            unload(next(iter(modules())))
    assert not name.startswith("crowded") or len(modules()) >= CROWD_SIZE
    (FOLDER / f"{name}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1])
