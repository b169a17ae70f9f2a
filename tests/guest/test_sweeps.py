# SPDX-License-Identifier: GPL-2.0
"""Sweeping Debian's modules: the stateless go, and those stay that work with no reference."""

import ctypes
import fcntl
import socket
import struct
from pathlib import Path

from bench import kernel
from bench.command import COMMAND, LINKS, rsloader, run
from bench.kernel import Log, modules
from bench.processes import shell, through, try_shell
from bench.registry import fixture, test
from bench.sweeps import MAKE_FAT, MAKE_RAID1, demand_loading, loop_devices, scan_for_btrfs, sweep

NETLINK_GENERIC, REQUEST_AND_ACK, NLA_F_NESTED = 16, 5, 1 << 15
GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NFSD_CMD_THREADS_SET, NFSD_CMD_LISTENER_SET = 16, 3, 2, 6
I2C_SLAVE, I2C_SMBUS, I2C_SMBUS_BYTE_DATA = 0x703, 0x720, 2


@fixture(needs=["debian"])
def fat_disk():
    return through(MAKE_FAT, b"")


@fixture(needs=["debian"])
def raid1_disks():
    return through(MAKE_RAID1, b"")


def survives(name):
    """Sweeps often enough to unload the marked module `name`, which nothing holds."""
    assert kernel.attribute(name, "refcnt") == "0"
    for _ in range(3):
        assert sweep()[name] not in ("idle", "unloaded")


@test(each={"command": COMMAND, "link": LINKS / "modprobe"}, needs=["debian"])
def fat_and_its_code_pages_go(modprobe):
    shell("modprobe loop; mkdir -p /tmp/fat")
    before, log = set(modules()), Log()
    with demand_loading(modprobe), loop_devices(fat_disk) as [disk]:
        shell(f"mount -t vfat {disk} /tmp/fat; echo text > /tmp/fat/file")
        loaded = set(modules()) - before
        assert {"vfat", "fat", "nls_cp437"} <= loaded
        assert all(f"rsloader: {name}: loaded" in log for name in loaded)
        assert sweep()["vfat"] == sweep()["vfat"] == "it is in use"
        shell("umount /tmp/fat")
        assert sweep() == dict.fromkeys(loaded, "idle")
        assert run(LINKS / "modprobe", "nls_cp437").returncode == 0
        sweep()
        assert set(modules()) - before == {"nls_cp437"}
        assert shell(f"mount -t vfat {disk} /tmp/fat; cat /tmp/fat/*; umount /tmp/fat") == "text\n"


def attribute(kind, value):
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def ask_netlink(family, command, attributes):
    """The first answer, without its header."""
    body = struct.pack("BBxx", command, 1) + attributes
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as link:
        link.send(struct.pack("IHH8x", 16 + len(body), family, REQUEST_AND_ACK) + body)
        return link.recv(8192)[16:]


def tell_nfsd(command, attributes):
    """As nfsdctl does, which arm64's guest lacks."""
    answer = ask_netlink(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, attribute(2, b"nfsd\0"))
    name, family = struct.unpack_from("8x8s4xH", answer)
    assert name.startswith(b"nfsd"), answer
    assert struct.unpack_from("i", ask_netlink(family, command, attributes)) == (0,)


@test(needs=["debian"])
def nfsd_keeps_its_threads():
    loopback = struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", 2049, 127, 0, 0, 1)
    listener = attribute(1, loopback) + attribute(2, b"tcp\0")
    with demand_loading():
        # Version 3 would need rpcbind.
        shell("mkdir -p /tmp/n; mount -t nfsd nfsd /tmp/n; echo -3 >/tmp/n/versions; umount /tmp/n")
        tell_nfsd(NFSD_CMD_LISTENER_SET, attribute(1 | NLA_F_NESTED, listener))
        tell_nfsd(NFSD_CMD_THREADS_SET, attribute(1, struct.pack("I", 4)))
        survives("nfsd")
        assert shell("pgrep -cx nfsd") == "4\n"
        tell_nfsd(NFSD_CMD_THREADS_SET, attribute(1, struct.pack("I", 0)))


@test(needs=["debian"])
def btrfs_keeps_its_scanned_devices():
    with demand_loading(), loop_devices(raid1_disks, 2) as disks:
        scan_for_btrfs(disks)
        survives("btrfs")
        # mount(8) reads only the one disk, so the other is known from the scan alone.
        shell(f"mkdir -p /tmp/raid; mount -t btrfs {disks[0]} /tmp/raid && umount /tmp/raid")


@test(needs=["debian"])
def route_keeps_its_congestion_control():
    route = "192.0.2.0/24 dev lo"
    with demand_loading():
        shell(f"ip route add {route} congctl htcp")
    survives("tcp_htcp")
    assert "congctl htcp" in shell(f"ip route show {route}; ip route delete {route}")


@test(needs=["debian"])
def xfs_keeps_its_sysctls():
    setting = Path("/proc/sys/fs/xfs/xfssyncd_centisecs")
    with demand_loading():
        try_shell("mkdir -p /tmp/xfs; mount -t xfs /dev/null /tmp/xfs")
    kernel.write(setting, 4321)
    survives("xfs")
    assert kernel.read(setting) == "4321"


def smbus_byte(value=None):
    """Writes or reads the first register of i2c-stub's chip."""
    buses = Path("/sys/class/i2c-dev").iterdir()
    [bus] = (bus.name for bus in buses if "stub" in kernel.read(bus / "name"))
    data = (ctypes.c_ubyte * 34)(value or 0)
    request = struct.pack("BBIP", value is None, 0, I2C_SMBUS_BYTE_DATA, ctypes.addressof(data))
    with open(f"/dev/{bus}", "rb") as device:
        fcntl.ioctl(device, I2C_SLAVE, 0x50)
        fcntl.ioctl(device, I2C_SMBUS, request)
    return data[0]


@test(needs=["debian", "CONFIG_I2C_STUB"])
def i2c_stub_keeps_its_data():
    rsloader("load", "--autoclean", "i2c-dev")
    rsloader("load", "--autoclean", "i2c-stub", "chip_addr=0x50")
    smbus_byte(0x5A)
    survives("i2c_stub")
    assert smbus_byte() == 0x5A


@test(needs=["debian"])
def network_interface_stays():
    with demand_loading():
        shell("ip link add kept type dummy")
    survives("dummy")
    shell("ip link delete kept")
