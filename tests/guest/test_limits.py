# SPDX-License-Identifier: GPL-2.0
"""Input past a limit is refused, in a guest with little memory, and nothing is killed for it."""

import contextlib
import errno
import lzma
import os
import signal
import struct
import tempfile
import zlib

from bench import kernel
from bench.elf import Elf
from bench.files import greet_ko, scripted_ko
from bench.loaders import (
    OURS,
    attempt,
    by_stream,
    open_device,
    opened,
    refused,
    request,
    write_all,
)
from bench.paths import DEVICE, kernel_has
from bench.processes import Child, through, try_shell
from bench.registry import SMALL, fixture, test

MIB = 1 << 20


def bomb(compressor):
    """An object and 3 GiB of zeroes: 48 members, since that is quick to make."""
    return through(
        f"{compressor} < $f; head -c 64M /dev/zero | {compressor} > zeroes;"
        "for i in {1..48}; do cat zeroes; done",
        greet_ko,
    )


def xz_number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + xz_number(value >> 7)


def with_crc(data):
    return data + struct.pack("<I", zlib.crc32(data))


@fixture
def xz_bomb():
    """One stream of 48 equal blocks, each 64 MiB of zeroes."""
    stream = lzma.compress(bytes(64 * MIB), check=lzma.CHECK_CRC32, preset=0)
    index_size = 4 * struct.unpack("<I", stream[-8:-4])[0] + 4
    header, block, index = stream[:12], stream[12 : -12 - index_size], stream[-12 - index_size :]
    size = xz_number(64 * MIB)
    index = b"\0" + xz_number(48) + index[2 : index.index(size) + len(size)] * 48
    index = with_crc(index + bytes(-len(index) % 4))
    footer = struct.pack("<I", len(index) // 4 - 1) + header[6:8]
    return header + block * 48 + index + with_crc(footer)[-4:] + footer + b"YZ"


@fixture
def gzip_bomb():
    return bomb("gzip")


@fixture
def zstd_bomb():
    return bomb("zstd")


@fixture
def zstd_with_a_huge_window():
    return through("zstd --long=30 < $f", greet_ko)


@fixture
def xz_with_a_huge_dictionary():
    return through("xz -T1 --lzma2=dict=1GiB,mf=hc3 < $f", greet_ko)


def memory(field):
    return int(kernel.read("/proc/meminfo").split(f"{field}:")[1].split()[0]) * 1024


@contextlib.contextmanager
def unharmed():
    """Afterwards the memory is back, nothing was killed for it, and the next load works."""
    log, available = kernel.Log(), memory("MemAvailable")
    with kernel.leaves_nothing():
        yield
    # KASAN holds back a share of what is freed.
    slack = 32 * MIB + kernel_has("CONFIG_KASAN") * memory("MemTotal") // 16
    kernel.wait_for(lambda: memory("MemAvailable") > available - slack, "the memory to return")
    assert "oom-kill" not in log and "allocation failure" not in log
    by_stream(greet_ko).ok()


@test(each={"gzip": gzip_bomb, "zstd": zstd_bomb}, guest=SMALL)
def bomb_is_stopped(file):
    with unharmed():
        outcome = refused(file, errno.ENOMEM, "out-of-memory", stock=False)
    assert "more than the limit" in outcome.text or "the machine can spare" in outcome.text


@test(guest=SMALL)
def xz_bomb_is_refused_by_its_index():
    with unharmed():
        refused(xz_bomb, errno.EFBIG, "too-large", "limit of 2147483647", stock=False)


@test(each={"zstd": zstd_with_a_huge_window, "xz": xz_with_a_huge_dictionary}, guest=SMALL)
def small_file_needs_little_memory(file):
    for load in OURS.values():
        load(file).ok()
        kernel.unload("greet")


@test(guest=SMALL)
def endless_stream_is_stopped():
    with unharmed():
        result = try_shell(f"cat {greet_ko} /dev/zero > {DEVICE}")
    assert result.returncode == 1 and "error[out-of-memory]" in result.log, result


@test(each={"bomb": f"cat {zstd_bomb}", "stream": f"cat {greet_ko} /dev/zero"}, guest=SMALL)
def busy_machine_is_not_exhausted_by_a(command):
    with unharmed(), tempfile.TemporaryFile() as ballast:
        os.posix_fallocate(ballast.fileno(), 0, memory("MemAvailable") - 64 * MIB)
        result = try_shell(f"{command} > {DEVICE}")
    assert result.returncode == 1 and "error[out-of-memory]: " in result.log, result
    assert "memory ran out" not in result.log


@test(guest=SMALL)
def unfinished_uploads_share_a_cap():
    piece = greet_ko.read_bytes().ljust(4 * MIB, b"\0")
    devices = []
    with unharmed():
        while True:
            devices.append(open_device())
            if error := attempt(write_all, devices[-1], piece):
                break
        for device in devices:
            attempt(os.close, device)
    assert error == errno.ENOMEM
    assert 1 / 4 < (len(devices) - 1) * len(piece) / memory("MemTotal") <= 1 / 2


@test(guest=SMALL)
def file_over_two_gibibytes():
    with open("sparse", "wb") as file:
        file.write(greet_ko.read_bytes())
        file.truncate(3 << 30)
    with unharmed(), open("sparse", "rb") as file, open(DEVICE, "wb") as device:
        request(device.fileno(), file.fileno()).fails(errno.EFBIG, "too-large", "2147483647")
        assert kernel.syscall(kernel.SYS_FINIT_MODULE, file.fileno(), b"", 0) == errno.EFBIG
    os.unlink("sparse")


@test(guest=SMALL)
def module_larger_than_memory():
    elf = Elf(scripted_ko)
    elf.section(".bss").size = 900 * MIB
    with unharmed():
        refused(elf, errno.ENOMEM, "module-area-full", stock=False)


@test(guest=SMALL)
def parameters_have_a_limit():
    with unharmed():
        params = "who=" + "x" * MIB
        refused(
            greet_ko, errno.EINVAL, "bad-request", "limit of 1048576", params=params, stock=False
        )


@test
def unpacking_obeys_a_fatal_signal():
    def load():
        with opened(gzip_bomb) as file:
            request(open_device(), file)

    log, free = kernel.Log(), memory("MemFree")
    with unharmed():
        child = Child(load)
        kernel.wait_for(lambda: memory("MemFree") < free - 64 * MIB, "the unpacking to begin")
        os.kill(child.pid, signal.SIGKILL)
        assert child.wait() == -signal.SIGKILL
    assert "error[interrupted]" in log
