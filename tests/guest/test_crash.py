# SPDX-License-Identifier: GPL-2.0
"""A module that oopses while it is loaded."""

import errno
import signal
import threading
import time
from pathlib import Path

from bench import kernel
from bench.elf import Elf
from bench.files import greet_ko
from bench.kernel import attribute, modules, read, unload, wait_for
from bench.loaders import OURS, by_ioctl, by_stock, by_stream
from bench.paths import BUILD, DEVICE, PAYLOADS
from bench.processes import Child, try_shell
from bench.registry import test

CONTEXT = PAYLOADS / "context.ko"


def is_left_waiting(name):
    tasks = Path("/proc").glob("[0-9]*/comm")
    return name in [read(task) for task in tasks]


def by_command(cat):
    return lambda source, params: try_shell(f"echo params: {params} | {cat} - {source} > {DEVICE}")


def by_ioctl_in(threads):
    def child(source, params):
        for _ in range(threads - 1):
            threading.Thread(target=time.sleep, args=(2,)).start()
        by_ioctl(source, params)

    def load(source, params):
        # The oops ends one thread, and the process takes the status of its last.
        assert Child(lambda: child(source, params)).wait() in (-signal.SIGKILL, -signal.SIGSEGV, 0)

    return load


def copy_of(source, name):
    """A crashed module keeps its name, and every test with an oops costs a boot."""
    Path(name).write_bytes(bytes(Elf(source).rename(name)))
    return Path(name).resolve()


def crash(load, source, params="crash"):
    with kernel.expected_oops(source.stem) as log:
        load(source, params)
        wait_for(lambda: f"rsloader: {source.stem}: error[crashed]" in log, "the verdict")
    assert "D" in modules()[source.stem][-1] and "recursive fault" not in log, log
    for again in OURS.values():
        again(source).fails(errno.EBUSY, "crashed", "earlier load")


@test
def in_init_leaves_rsloader_free():
    ways = [by_command("cat"), by_command("busybox cat"), by_ioctl_in(1), by_ioctl_in(2)]
    for number, load in enumerate(ways):
        crash(load, copy_of(PAYLOADS / "crashing.ko", f"crashing{number}"))
    crash(by_command("busybox cat"), copy_of(PAYLOADS / "crashing.ko", "setter"), "setter=1")
    crash(by_command("cat"), PAYLOADS / "scripted.ko")
    by_stream(PAYLOADS / "scripted_user.ko").fails(errno.EBUSY, "crashed", "imports from")
    by_stream(greet_ko).ok()
    wait_for(lambda: attribute("rsloader", "refcnt") == "0", "the device to be released")
    unload("rsloader")
    by_stock(BUILD / "rsloader.ko").ok()

    crash(by_command("busybox cat"), CONTEXT)
    wait_for(lambda: not is_left_waiting("context"), "the program's thread to end")
