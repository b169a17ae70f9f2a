# SPDX-License-Identifier: GPL-2.0
"""What surrounds a load under the stock loader: init's context, signals, the log, cgroups."""

import ctypes
import errno
import mmap
import os
import re
import signal
import struct
import time
from pathlib import Path

from test_gates import set_capability
from test_init import assert_waits, held_in_init

from bench import kernel
from bench.elf import Elf
from bench.files import greet_ko, scripted_ko
from bench.kernel import Log, libc, modules, parameter, unload, wait_for
from bench.loaders import (
    ALL,
    OURS,
    attempt,
    by_init_module,
    by_ioctl,
    by_stock,
    by_stream,
    open_device,
    write_all,
)
from bench.paths import DEVICE, PAYLOADS
from bench.processes import Child, in_child, shell, through
from bench.registry import fixture, test

CONTEXT = PAYLOADS / "context.ko"
WRITERS = {"closing": "cat", "exiting": "busybox cat"}
KERN_WARNING = 4
SYS_IO_URING_SETUP, SYS_IO_URING_ENTER = 425, 426
IORING_SETUP_SQPOLL, IORING_OP_WRITE, IOSQE_ASYNC, IORING_ENTER_GETEVENTS = 2, 23, 16, 1


@test(each=WRITERS, needs=["CONFIG_NET_NS"])
def init_has_the_writers_context(cat):
    def child():
        os.unshare(os.CLONE_NEWNET)
        os.setgid(4321)
        Path("here").touch()
        log = Log()
        shell(f"echo params: opens=here | {cat} - {CONTEXT} > {DEVICE}")
        network = os.stat("/proc/self/ns/net").st_ino
        assert f"context: init: open=0 gid=4321 net={network}" in log, log

    in_child(child)


@test
def program_has_the_first_process_root():
    log = Log()
    by_stream(CONTEXT).ok()
    wait_for(lambda: "context: main: " in log, "main")
    assert "context: main: open=0 " in log, log


@test(each={"init": "init_opens", "main": "main_opens"})
def init_under_dlopen_has_a_root(opener):
    log = Log()
    by_stream(PAYLOADS / "program.ko", f"{opener}={CONTEXT}").ok()
    wait_for(lambda: parameter("program", "answer") == "1", "dlopen")
    unload("program")
    assert "context: init: open=0 " in log, log


@test(each=OURS)
def teardown_after_a_failed_init_is_in_stocks_order(load):
    def steps(outcome):
        return re.findall("teardown: .*", outcome.fails(errno.EIO).log)

    expected = steps(by_stock(CONTEXT, "fail"))
    assert len(expected) == 2
    with kernel.leaves_nothing():
        assert steps(load(CONTEXT, "fail")) == expected


def ring(flags=0):
    """An io_uring with one entry, and its parameters."""
    parameters = ctypes.create_string_buffer(struct.pack("8xI", flags), 120)
    descriptor = libc.syscall(SYS_IO_URING_SETUP, 1, parameters)
    assert descriptor >= 0, os.strerror(ctypes.get_errno())
    return descriptor, struct.unpack("30I", parameters)


@test(needs=["CONFIG_IO_URING"])
def the_process_exit_status_counts_not_its_last_threads():
    def writer(end):
        write_all(open_device(), greet_ko.read_bytes())
        ring(IORING_SETUP_SQPOLL)
        end()

    for _ in range(12):
        killed = Child(lambda: writer(lambda: os.kill(os.getpid(), signal.SIGKILL)))
        assert killed.wait() == -signal.SIGKILL and "greet" not in modules()
    for _ in range(4):
        in_child(lambda: writer(lambda: None))
        unload("greet")


@test(needs=["CONFIG_IO_URING"])
def write_by_a_worker_of_io_uring_is_refused():
    def child():
        (uring, fields), device = ring(), open_device()
        tail, array, completions = fields[11], fields[16], fields[25]
        data = ctypes.create_string_buffer(greet_ko.read_bytes())
        rings = mmap.mmap(uring, mmap.PAGESIZE)
        entry = IORING_OP_WRITE, IOSQE_ASYNC, device, ctypes.addressof(data), len(data) - 1
        struct.pack_into("BB2xi8xQI", mmap.mmap(uring, 64, offset=0x10000000), 0, *entry)
        struct.pack_into("I", rings, array, 0)
        struct.pack_into("I", rings, tail, 1)
        assert kernel.syscall(SYS_IO_URING_ENTER, uring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 0
        assert struct.unpack_from("8xi", rings, completions) == (-errno.EINVAL,)
        os.close(device)

    log = Log()
    in_child(child)
    assert "greet" not in modules() and "io_uring" in log


def warnings_of(action):
    """The lines that the kernel logs as warnings meanwhile."""
    with open("/dev/kmsg", "rb", buffering=0) as log:
        os.set_blocking(log.fileno(), False)
        log.seek(0, os.SEEK_END)
        action()
        records = [record.decode() for record in iter(lambda: log.read(8192), None)]
    return "".join(record for record in records if record.startswith(f"{KERN_WARNING},"))


@test(each=ALL)
def what_stock_warns_of_is_a_warning(load):
    staging = Elf(scripted_ko).set_info("staging", "Y")
    for _ in range(2):
        warnings = warnings_of(lambda: load(staging, "result=-5 nonsense=1 -- rest"))
        for words in ("staging", "unknown parameter 'nonsense'", "rest"):
            assert words in warnings, warnings


@test
def caller_without_the_capability_cannot_flood_the_log():
    def child():
        set_capability(False)
        assert {attempt(open_device) for _ in range(500)} == {errno.EPERM}

    log = Log()
    in_child(child)
    assert 0 < sum("error[not-capable]" in line for line in log.lines()) <= 50
    # The tests that follow look for such lines.
    time.sleep(5.1)


@fixture
def zeroes_xz():
    return through("truncate -s 64M $f; xz -0 -T2 --block-size=8M -c $f", greet_ko)


@test(each={"upload": False, "unpacked": True}, needs=["CONFIG_MEMCG"])
def memory_is_charged_to_the_callers_cgroup(is_packed):
    def child():
        kernel.write("groups/small/cgroup.procs", 0)
        if is_packed:
            return by_ioctl(zeroes_xz).errno
        device, zeroes = open_device(), bytes(1 << 20)
        write_all(device, greet_ko.read_bytes())
        return max(attempt(write_all, device, zeroes) for _ in range(64))

    shell("""mkdir groups; mount -t cgroup2 none groups; cd groups
        echo +memory > cgroup.subtree_control; mkdir small; echo 48M > small/memory.max""")
    try:
        assert Child(child).wait() == errno.ENOMEM
    finally:
        shell("rmdir groups/small; umount groups; rmdir groups")


def interrupted_load(load, restart):
    """Signals a load that waits for its name. Returns its error, and what was logged."""

    def second():
        signal.signal(signal.SIGUSR1, lambda *_: None)
        signal.siginterrupt(signal.SIGUSR1, not restart)
        return load(scripted_ko).errno

    with held_in_init(by_stream) as first:
        log, child = Log(), Child(second)
        assert_waits(child)
        os.kill(child.pid, signal.SIGUSR1)
        time.sleep(0.5)
    assert first.wait() == 0
    return child.wait(), str(log)


@test(each={"ioctl": by_ioctl, "stock": by_init_module})
def signal_interrupts_or_restarts_a_waiting_call(load):
    for restart, expected in ((False, errno.EINTR), (True, errno.EEXIST)):
        number, log = interrupted_load(load, restart)
        assert number == expected and not re.search("interrupted|errno=512|ERESTART", log), log
        unload("scripted")


@test
def signal_does_not_cost_a_stream_its_upload():
    assert interrupted_load(by_stream, restart=False)[0] == errno.EEXIST


@test(each=OURS)
def errors_for_restarting_stay_in_the_kernel(load):
    load(scripted_ko, "result=-512").fails(errno.EINTR, "init-failed")
