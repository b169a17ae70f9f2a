# SPDX-License-Identifier: GPL-2.0
"""Demand loading, and unloading what is idle."""

import errno
import fcntl
import os

from bench import kernel
from bench.command import COMMAND, LINKS, report, rsloader, run
from bench.kernel import Log, modules, unload
from bench.loaders import attempt, by_stock, by_stream
from bench.paths import PAYLOADS, SAMPLES
from bench.processes import in_child, shell, through
from bench.registry import fixture, test

HELLO, WORLD, PIN = (SAMPLES / f"{name}.ko" for name in ("hello", "world", "pin"))
KEEP = 1 << 30 | 64 << 16 | 0xB9 << 8 | 0x42


@fixture(needs=["debian"])
def fat_image():
    return through("truncate -s 40M $f; busybox mkdosfs $f >&2", b"")


def sweep():
    return {row["module"]: row["reason"] or row["state"] for row in report("autoclean")["modules"]}


def stays(name, reason):
    for _ in range(3):
        assert reason in sweep()[name]
    assert name in modules()


@test
def two_sweeps_unload_a_module_and_its_dependencies():
    rsloader("load", "--autoclean", WORLD)
    assert sweep() == {"world": "idle", "hello": "idle"}
    assert list(sweep().items()) == [("world", "unloaded"), ("hello", "unloaded")]
    assert not {"hello", "world"} & set(modules()) and sweep() == {}


@test
def use_in_between_gives_another_chance():
    rsloader("load", "--autoclean", PIN)
    for _ in range(3):
        assert sweep() == {"pin": "idle"}
        kernel.read("/dev/pin")
    with open("/dev/pin"):
        stays("pin", "it is in use")
    assert [sweep(), sweep()] == [{"pin": "idle"}, {"pin": "unloaded"}]


@test
def unmarked_modules_stay():
    rsloader("load", HELLO)
    rsloader("load", "--autoclean", WORLD)
    assert [sweep(), sweep(), sweep()] == [{"world": "idle"}, {"world": "unloaded"}, {}]
    unload("hello")

    rsloader("load", "--autoclean", HELLO)
    by_stream(WORLD).ok()
    stays("hello", "a module that stays uses it")
    unload("world")
    assert sweep() == {"hello": "idle"}


@test
def mark_does_not_outlive_its_module():
    rsloader("load", "--autoclean", HELLO)
    sweep()
    unload("hello")
    by_stock(HELLO).ok()
    rsloader("load", "--autoclean", PAYLOADS / "scripted.ko", "result=-5", status=1)
    by_stock(PAYLOADS / "scripted.ko").ok()
    assert sweep() == sweep() == {}


@test
def asking_for_a_module_takes_its_mark_off():
    rsloader("load", "--autoclean", HELLO)
    rsloader("load", "--autoclean", HELLO)
    assert sweep() == {"hello": "idle"}
    rsloader("load", HELLO)
    assert sweep() == sweep() == {} and "hello" in modules()


@test
def bound_driver_stays():
    rsloader("load", "--autoclean", PAYLOADS / "bound.ko")
    assert sweep() == {"bound": "idle"}
    by_stock(PAYLOADS / "socket.ko").ok()
    assert kernel.attribute("bound", "refcnt") == "0"
    stays("bound", "bound to a device")
    unload("socket")
    assert [sweep(), sweep()] == [{"bound": "idle"}, {"bound": "unloaded"}]


AT_WORK = {
    "thread": ("ticker", "rsloader_main"),
    "work": ("owner", "queue_delayed_work_on"),
    "notifier": ("observer", "register_module_notifier"),
}


@test(each=AT_WORK)
def uncounted_work_stays(case):
    name, symbol = case
    rsloader("load", "--autoclean", SAMPLES / f"{name}.ko")
    stays(name, f"at work through {symbol}")


@test(needs=["debian"])
def network_interface_stays():
    rsloader("load", "--autoclean", "dummy", "numdummies=1")
    assert kernel.attribute("dummy", "refcnt") == "0"
    stays("dummy", "register")


@test(each={"command": COMMAND, "link": LINKS / "modprobe"}, needs=["debian"])
def mount_loads_on_demand_and_is_cleaned(modprobe):
    before, log = set(modules()), Log()
    shell(f"modprobe loop; mkdir -p /tmp/fat; cp {fat_image} /tmp/fat.img")
    with kernel.setting("/proc/sys/kernel/modprobe", modprobe):
        shell("mount -t vfat -o loop /tmp/fat.img /tmp/fat; echo text > /tmp/fat/file")
    loaded = set(modules()) - before - {"loop"}
    assert {"vfat", "fat", "nls_cp437"} <= loaded
    assert all(f"rsloader: {name}: loaded" in log for name in loaded)
    stays("vfat", "in use")
    shell("umount /tmp/fat")
    assert sweep() == dict.fromkeys(loaded, "idle")
    assert run(LINKS / "modprobe", "nls_cp437").returncode == 0
    sweep()
    assert set(modules()) - before == {"loop", "nls_cp437"}


@test(needs=["debian"])
def modprobe_by_hand_marks_nothing():
    assert run(LINKS / "modprobe", "-q", "--", "nls_utf8").returncode == 0
    assert sweep() == {}


@test
def marks_need_the_capability():
    def as_nobody():
        with open("/dev/rsloader", "wb") as device:
            os.setuid(65534)
            assert attempt(fcntl.ioctl, device, KEEP, b"hello".ljust(64, b"\0")) == errno.EPERM
        rsloader("autoclean", status=1, says=["it takes root"])

    rsloader("load", "--autoclean", HELLO)
    in_child(as_nobody)
    assert sweep() == {"hello": "idle"}
