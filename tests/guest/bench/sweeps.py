# SPDX-License-Identifier: GPL-2.0
"""Sweeps, demand loading, and the disks that their tests mount."""

import contextlib
import fcntl
import os
import stat
import struct
import threading

from . import kernel
from .command import COMMAND, report
from .processes import shell

BTRFS_IOC_SCAN_DEV = 0x50009404
# Commands that print a compressed disk. The two halves of the second are a RAID1.
MAKE_FAT = "truncate -s 40M $f; busybox mkdosfs $f >&2; zstd -c $f"
MAKE_RAID1 = "truncate -s 128M a b; mkfs.btrfs -q -d raid1 -m raid1 a b >&2; cat a b | zstd -1c"


def sweep():
    """What one sweep makes of each marked module: why it is busy, or else its state."""
    return {row["module"]: row["reason"] or row["state"] for row in report("autoclean")["modules"]}


def demand_loading(modprobe=COMMAND):
    return kernel.setting("/proc/sys/kernel/modprobe", modprobe)


@contextlib.contextmanager
def misc_device(minor):
    """Opens it as through one of udev's static nodes, so that its module is loaded on demand."""
    path = f"/dev/misc-{threading.get_native_id()}"
    os.mknod(path, stat.S_IFCHR | 0o600, os.makedev(10, minor))
    with open(path, "rb", buffering=0) as device:
        os.unlink(path)
        yield device


@contextlib.contextmanager
def loop_devices(disk, count=1):
    """So many devices, each for its share of a copy of the compressed `disk`."""
    copy = f"/tmp/{disk.name}"
    shell(f"zstd -qdf --sparse {disk} -o {copy}")
    size = os.path.getsize(copy) // count
    with misc_device(237):
        attach = f"losetup --find --show --sizelimit {size} {copy} --offset"
        devices = [shell(f"{attach} {size * index}").strip() for index in range(count)]
    os.unlink(copy)
    try:
        yield devices
    finally:
        shell(f"losetup --detach {' '.join(devices)}")


def scan_for_btrfs(devices):
    """As `btrfs device scan` does."""
    with misc_device(234) as control:
        for device in devices:
            path = bytearray(struct.pack("8x4088s", device.encode()))
            fcntl.ioctl(control, BTRFS_IOC_SCAN_DEV, path)
