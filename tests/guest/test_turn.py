# SPDX-License-Identifier: GPL-2.0
"""RSLOADER_IOC_LOAD_IN_TURN. test_command.py has the order that it serves for."""

import contextlib
import ctypes
import errno
import os
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.files import greet_ko
from bench.kernel import SYS_IOCTL, leaves_nothing, modules, read, syscall, wait_for, write
from bench.loaders import REQUEST, opened
from bench.paths import DEVICE
from bench.registry import Guest, test

IN_TURN = struct.Struct(REQUEST.format + "iI")
IOC_LOAD_IN_TURN = 3 << 30 | IN_TURN.size << 16 | 0xB9 << 8 | 0x43


def load_in_turn(turn, reserved=0):
    with opened(greet_ko) as file, open(DEVICE, "wb", buffering=0) as device:
        argument = ctypes.create_string_buffer(IN_TURN.pack(file, *[0] * 13, turn, reserved))
        return syscall(SYS_IOCTL, device.fileno(), IOC_LOAD_IN_TURN, argument)


@contextlib.contextmanager
def waiting_load():
    """The pipe of a load that waits for its turn, and the future of its error number."""
    reader, writer = os.pipe()
    with open(reader), ThreadPoolExecutor() as pool, open(writer, "wb", buffering=0) as pipe:
        load, threads = pool.submit(load_in_turn, reader), Path("/proc/self/task")
        wait_for(lambda: any("pipe_read" in read(at) for at in threads.glob("*/wchan")), "the load")
        assert "greet" not in modules()
        yield pipe, load


@test
def a_byte_lets_it_go_on():
    with waiting_load() as (pipe, load):
        pipe.write(b"x")
    assert load.result() == 0 and "greet" in modules()


@test
def closing_the_pipe_cancels_it():
    with leaves_nothing():
        with waiting_load() as (_, load):
            pass
        assert load.result() == errno.ECANCELED


@test
def it_takes_the_reading_end_of_a_pipe():
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb"), opened(greet_ko) as file:
        assert [load_in_turn(turn) for turn in (-1, 999, writer, file)] == [errno.EBADF] * 4
        assert load_in_turn(reader, reserved=1) == errno.EINVAL
    assert "greet" not in modules()


@test(guest=Guest("turn"), needs=["CONFIG_MODULE_SIG"])
def a_gate_that_shuts_meanwhile_holds():
    with waiting_load() as (pipe, load):
        write("/sys/module/module/parameters/sig_enforce", 1)
        pipe.write(b"x")
    assert load.result() == errno.EKEYREJECTED
