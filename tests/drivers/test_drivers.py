# SPDX-License-Identifier: GPL-2.0
"""Other people's drivers do the same from a bare .o as from the .ko under the stock loader."""

import fcntl
import os
import re
import select
import socket
import struct
import uuid
from collections import namedtuple
from pathlib import Path

from bench import kernel, tracing
from bench.kernel import read, write
from bench.loaders import by_stock, by_stream
from bench.paths import BUILD
from bench.processes import shell
from bench.registry import test

DRIVERS = BUILD / "tests/drivers"
# Either loader's own remarks.
LOADER_LINE = re.compile(r"^rsloader: |^audit: |kauditd|taint")

# `use` exercises the driver and must return `expected`. `files` are loaded in order.
Case = namedtuple("Case", "files use expected needs params", defaults=("", ""))


def acpi_call(log):
    write("/proc/acpi/call", r"\_SB.PCI0._HID")
    return read("/proc/acpi/call").split("\0")[0]


def vpoll(log):
    add_events = ord("^") << 8 | 1
    with open("/dev/vpoll", "rb") as device:
        before = select.select([device], [], [], 0)[0]
        fcntl.ioctl(device, add_events, select.POLLIN)
        return len(before), len(select.select([device], [], [], 0)[0])


def magma(log):
    """The example of RFC 8891."""
    key = "ffeeddccbbaa99887766554433221100f0f1f2f3f4f5f6f7f8f9fafbfcfdfeff"
    write("/proc/sys/crypto/af_alg_restrict", 0)
    with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as algorithm:
        algorithm.bind(("skcipher", "ecb(magma)"))
        algorithm.setsockopt(socket.SOL_ALG, socket.ALG_SET_KEY, bytes.fromhex(key))
        with algorithm.accept()[0] as cipher:
            cipher.sendmsg_afalg([bytes.fromhex("fedcba9876543210")], op=socket.ALG_OP_ENCRYPT)
            return cipher.recv(8).hex()


def attribute(path):
    def use(log):
        write(path, 42)
        return read(path)

    return use


def self_test(log):
    return "test passed" in log


def configfs(log):
    shell("mount -t configfs none /sys/kernel/config")
    child = Path("/sys/kernel/config/02-simple-children/child")
    child.mkdir()
    stored = attribute(child / "storeme")(log)
    child.rmdir()
    shell("umount /sys/kernel/config")
    return stored


def kprobe(log):
    os.umask(os.umask(0))
    return sum("<__x64_sys_umask>" in line for line in log.lines())


def livepatch(log):
    patch = Path("/sys/kernel/livepatch/livepatch_sample")
    kernel.wait_for(lambda: read(patch / "transition") == "0", "the patch")
    patched = read("/proc/cmdline")
    write(patch / "enabled", 0)
    kernel.wait_for(lambda: not patch.exists(), "the patch to go")
    return patched


def trace_events(log):
    with tracing.event("sample-trace/foo_bar"):
        lines = kernel.wait_for(tracing.trace, "an event")
    return "foo_bar: foo hello" in lines[0]


def mtty(log):
    name = str(uuid.UUID(int=1))
    kind = Path("/sys/devices/virtual/mtty/mtty/mdev_supported_types/mtty-2")
    write(kind / "create", name)
    left = read(kind / "available_instances")
    write(kind / "devices" / name / "remove", 1)
    return left, read(kind / "available_instances")


def rust_misc_device(log):
    get_value, set_value = 0x80047C81, 0x40047C82
    with open("/dev/rust-misc-device", "rb") as device:
        fcntl.ioctl(device, set_value, struct.pack("i", 42))
        return struct.unpack("i", fcntl.ioctl(device, get_value, bytes(4)))[0]


def rust_print(log):
    return "Arc<dyn Display> says 42" in log


CASES = {
    "acpi_call": Case("acpi_call", acpi_call, "0x80ad041"),
    "vpoll": Case("vpoll", vpoll, (0, 1)),
    "gost": Case("gost28147_generic magma_generic", magma, "4ee901e5c2d8ca3d", "algif_skcipher"),
    "kobject": Case("kobject-example", attribute("/sys/kernel/kobject_example/bar"), "42"),
    "kset": Case("kset-example", attribute("/sys/kernel/kset_example/baz/foo"), "42"),
    "kfifo_bytes": Case("bytestream-example", self_test, True),
    "kfifo_records": Case("record-example", self_test, True),
    "kfifo_dma": Case("dma-example", self_test, True),
    "configfs": Case("configfs_sample", configfs, "42", "configfs"),
    "kprobe": Case("kprobe_example", kprobe, 4, params="symbol=__x64_sys_umask"),
    "livepatch": Case("livepatch-sample", livepatch, "this has been live patched"),
    "trace_events": Case("trace-events-sample", trace_events, True),
    "mtty": Case("mtty", mtty, ("11", "12"), "mdev vfio"),
    "rust_misc_device": Case("rust_misc_device", rust_misc_device, 42),
    "rust_print": Case("rust_print", rust_print, True),
}


def behaviour(case, load, suffix):
    """Loads, uses and unloads the driver. Returns what it logged, less addresses."""
    before = set(kernel.modules())
    log = kernel.Log()
    for file in case.files.split():
        load(DRIVERS / (file + suffix), case.params).ok()
    result = case.use(log)
    assert result == case.expected, suffix
    kernel.unload(*(name for name in kernel.modules() if name not in before))
    lines = (line for line in log.lines() if not LOADER_LINE.search(line))
    return [re.sub(r"[0-9a-f]{8,16}|\(_*ptrval_*\)|flags = \w+", "", line) for line in lines]


@test(each=CASES)
def object_behaves_like_module(case):
    if case.needs:
        shell(f"modprobe -a {case.needs}")
    expected = behaviour(case, by_stock, ".ko")
    found = behaviour(case, by_stream, ".o")
    assert found == expected
