# SPDX-License-Identifier: GPL-2.0
"""Marks and sweeps: what goes, what stays, and that a sweep takes only what it has judged."""

import ctypes
import errno
import fcntl
import os
import struct
import subprocess
from pathlib import Path

from bench import kernel
from bench.command import COMMAND, LINKS, rsloader, run
from bench.elf import Elf
from bench.files import greet_ko, stripped
from bench.kernel import modules, try_unload, unload
from bench.loaders import ALL, attempt, by_ioctl, by_stock, by_stream
from bench.paths import DEVICE, PAYLOADS, SAMPLES
from bench.processes import in_child
from bench.registry import fixture, test
from bench.sweeps import sweep

HELLO, WORLD = SAMPLES / "hello.ko", SAMPLES / "world.ko"
AUTOCLEAN = 1 << 17
SWEEP = 3 << 30 | 24 << 16 | 0xB9 << 8 | 0x41
KEEP = 1 << 30 | 64 << 16 | 0xB9 << 8 | 0x42
# KASAN gives every module variables, so that none with exports is unloaded.
LIBRARIES_GO = ["!CONFIG_KASAN"]


@fixture
def namesake():
    return Elf(stripped(PAYLOADS / "lingering.ko")).rename("vfat")


@fixture
def slow_to_go():
    """Passes for the kernel's own vfat."""
    return Elf(namesake).set_info("intree", "Y")


def mark(source, params=""):
    by_ioctl(source, params, AUTOCLEAN).ok()


def stays(name, reason):
    for _ in range(3):
        assert reason in sweep()[name]
    assert name in modules()


def judge(device, busy=b""):
    """The report of RSLOADER_IOC_SWEEP."""
    names, report = ctypes.create_string_buffer(busy), ctypes.create_string_buffer(4096)
    argument = struct.pack("QQII", ctypes.addressof(names), ctypes.addressof(report), 4096, 0)
    fcntl.ioctl(device, SWEEP, argument)
    return report.value.decode().splitlines()


def with_greet_due():
    """The open device of a sweep that has yet to act on its report."""
    mark(greet_ko)
    device = open(DEVICE, "rb", buffering=0)
    assert [judge(device), judge(device)] == [["idle greet"], ["due greet", "claimed 1"]]
    return device


@test(each={form: form for form in ("ko", "o", "so")}, needs=LIBRARIES_GO)
def two_sweeps_unload_a_module_and_its_dependencies(form):
    mark(SAMPLES / f"hello.{form}")
    rsloader("load", "--autoclean", WORLD)
    assert sweep() == {"world": "idle", "hello": "idle"}
    assert list(sweep().items()) == [("world", "unloaded"), ("hello", "unloaded")]
    assert not {"hello", "world"} & set(modules()) and sweep() == {}


@test(needs=["CONFIG_RUST"])
def hello_in_rust_goes():
    mark(PAYLOADS / "rust_hello.ko")
    assert [sweep(), sweep()] == [{"rust_hello": "idle"}, {"rust_hello": "unloaded"}]


@test(needs=LIBRARIES_GO)
def use_in_between_gives_another_chance():
    mark(HELLO)
    for _ in range(3):
        assert sweep() == {"hello": "idle"}
        by_stock(WORLD).ok()
        unload("world")
    assert [sweep(), sweep()] == [{"hello": "idle"}, {"hello": "unloaded"}]


@test(needs=LIBRARIES_GO)
def unmarked_modules_stay():
    rsloader("load", HELLO)
    rsloader("load", "--autoclean", WORLD)
    assert [sweep(), sweep(), sweep()] == [{"world": "idle"}, {"world": "unloaded"}, {}]
    unload("hello")

    mark(HELLO)
    by_stream(WORLD).ok()
    stays("hello", "a module that stays uses it")
    unload("world")
    assert sweep() == {"hello": "idle"}


@test
def mark_does_not_outlive_its_module():
    mark(greet_ko)
    sweep()
    unload("greet")
    by_stock(greet_ko).ok()
    rsloader("load", "--autoclean", PAYLOADS / "scripted.ko", "result=-5", status=1)
    by_stock(PAYLOADS / "scripted.ko").ok()
    assert sweep() == sweep() == {}


@test
def asking_for_a_module_takes_its_mark_off():
    rsloader("load", "--autoclean", greet_ko)
    rsloader("load", "--autoclean", greet_ko)
    assert sweep() == {"greet": "idle"}
    rsloader("load", greet_ko)
    assert sweep() == sweep() == {} and "greet" in modules()


@test(needs=["debian"])
def modprobe_by_hand_marks_nothing():
    assert run(LINKS / "modprobe", "-q", "--", "nls_utf8").returncode == 0
    assert sweep() == {}


@test(each={name: name for name in ("nls_utf8", "nls_cp932", "exfat", "msdos")}, needs=["debian"])
def stateless_module_of_debians_goes(name):
    rsloader("load", "--autoclean", name)
    assert [sweep()[name], sweep()[name]] == ["idle", "unloaded"]


DOUBTFUL = {
    "program": (SAMPLES / "ticker.ko", "", "ticker", "it is a program"),
    "work": (SAMPLES / "owner.ko", "", "owner", "it imports"),
    "device": (SAMPLES / "pin.ko", "", "pin", "it imports"),
    "notifier": (SAMPLES / "observer.ko", "", "observer", "register_module_notifier"),
    "imported_variable": (PAYLOADS / "setter.ko", "", "setter", "it imports panic_timeout"),
    "exported_variable": (PAYLOADS / "provider.ko", "", "provider", "it has writable data"),
    "given_parameter": (greet_ko, "count=2", "greet", "it was loaded with parameters"),
    "writable_parameter.ko": (PAYLOADS / "tunable.ko", "", "tunable", "can be changed"),
    "writable_parameter.o": (PAYLOADS / "tunable.o", "", "tunable", "can be changed"),
    "namesake": (namesake, "", "vfat", "it imports msleep"),
}


@test(each=DOUBTFUL)
def what_may_lose_something_stays(case):
    file, params, name, reason = case
    mark(file, params)
    assert kernel.attribute(name, "refcnt") == "0"
    stays(name, reason)


@test
def import_is_no_more_harmless_than_its_provider():
    mark(PAYLOADS / "provider.ko")
    mark(PAYLOADS / "importer.ko")
    stays("importer", "it imports provider_")
    by_stock(HELLO).ok()
    mark(WORLD)
    stays("world", "it imports hello_greet")


@test
def bound_driver_stays():
    mark(PAYLOADS / "bound.ko")
    by_stock(PAYLOADS / "socket.ko").ok()
    stays("bound", "it imports")
    assert Path("/sys/bus/platform/drivers/bound/bound").exists()


@test
def caller_can_say_that_a_module_is_at_work():
    with with_greet_due() as device:
        assert judge(device, b"other greet") == ["busy greet the caller says that it is at work"]


@test(each=ALL)
def sweep_cannot_take_a_reloaded_module(load):
    with with_greet_due():
        in_child(lambda: unload("greet"))
        load(greet_ko).ok()
        assert try_unload("greet") == errno.EWOULDBLOCK
    unload("greet")


@test
def sweep_cannot_take_an_unmarked_module():
    with with_greet_due() as device, open(DEVICE, "rb") as other:
        fcntl.ioctl(other, KEEP, b"greet".ljust(64, b"\0"))
        assert try_unload("greet") == errno.EWOULDBLOCK
        assert judge(device) == []
        unload("greet")


@test(needs=["CONFIG_MODULE_FORCE_UNLOAD"])
def held_module_can_be_unloaded_by_force():
    with with_greet_due(), open(DEVICE, "wb"):
        assert kernel.syscall(kernel.SYS_DELETE_MODULE, b"greet", os.O_TRUNC) == 0
        by_stock(greet_ko).ok()
    assert kernel.attribute("greet", "refcnt") == "0"


@test
def claim_ends_with_the_sweeps_own_unload():
    with with_greet_due():
        unload("greet")
        by_ioctl(greet_ko).ok()
        unload("greet")


@test
def sweep_takes_nothing_that_a_load_may_need():
    with with_greet_due() as device, open(DEVICE, "wb"):
        assert try_unload("greet") == errno.EWOULDBLOCK
        assert "open for writing" in judge(device)[0]
        stays("greet", "open for writing")
    assert [sweep(), sweep()] == [{"greet": "idle"}, {"greet": "unloaded"}]


@test
def load_waits_for_a_sweeps_unload():
    mark(slow_to_go)
    sweep()
    with subprocess.Popen([COMMAND, "autoclean"], stdout=subprocess.PIPE) as sweeper:
        kernel.wait_for(lambda: "Unloading" in modules()["vfat"], "the exit function")
        by_ioctl(slow_to_go).ok()
        assert sweeper.stdout.read() == b"vfat: unloaded\n"
    assert kernel.attribute("vfat", "refcnt") == "0"


@test
def marks_need_the_capability():
    def as_nobody():
        with open(DEVICE, "wb") as device:
            os.setuid(65534)
            assert attempt(fcntl.ioctl, device, KEEP, b"greet".ljust(64, b"\0")) == errno.EPERM
            assert attempt(judge, device) == errno.EPERM
        rsloader("autoclean", status=1, says=["it takes root"])

    mark(greet_ko)
    in_child(as_nobody)
    assert sweep() == {"greet": "idle"}
