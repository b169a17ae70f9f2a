# SPDX-License-Identifier: GPL-2.0
"""The `rsloader` command against a running kernel. tests/command has what needs no guest."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from bench.command import COMMAND, another_build, folder_of, report, rsloader, run, statuses
from bench.elf import Elf
from bench.files import SERIAL, SIGNER, greet_ko, importer_ko, provider_ko, scripted_ko, signed
from bench.kernel import (
    Log,
    expected_oops,
    leaves_nothing,
    modules,
    parameter,
    peek,
    read,
    set_parameter,
    symbols_of,
    unload,
    wait_for,
    write,
)
from bench.loaders import by_stream
from bench.paths import PAYLOADS, SAMPLES, installed
from bench.processes import shell
from bench.registry import fixture, test
from bench.tracing import SYSTEM_CALLS, arrivals, watching

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


@fixture
def signed_greet():
    return signed(greet_ko)


@test(each={"ko": ".ko", "o": ".o"})
def loads_a_file_with_the_one_beside_it(suffix):
    log = Log()
    assert statuses("load", SAMPLES / f"world{suffix}") == {"hello": "loaded", "world": "loaded"}
    assert "Hello, world!" in log
    rsloader("unload", "hello", status=1, says=["used by world"])
    rsloader("unload", "-r", "world", says=["hello: unloaded"])
    assert "hello" not in modules()


@test
def takes_no_strangers_file_for_a_dependency():
    folder = folder_of(importer=importer_ko, provider=provider_ko)
    os.chown(folder / "provider.ko", 65534, 65534)
    rsloader("load", folder / "importer.ko", status=1, says=["depends on provider"])
    assert "provider" not in modules()
    rsloader("load", folder / "importer.ko", folder / "provider.ko")
    rsloader("unload", "provider", "importer")


@test(needs=["debian"])
def loads_names_and_aliases_without_the_stock_loader():
    with watching(SYSTEM_CALLS) as unwatched:
        loaded = statuses("load", "fs-vfat", "dummy", "numdummies=2", "fs-virtiofs")
        assert not unwatched and not any(a.direct + a.indirect for a in arrivals().values())
    assert [loaded[name] for name in ("fat", "vfat", "dummy")] == ["loaded"] * 3
    assert os.path.exists("/sys/class/net/dummy1")
    assert statuses("load", "vfat")["vfat"] == "already-loaded"


@test(needs=["debian"])
def a_file_gets_its_installed_dependencies():
    copy = shutil.copy(installed("fs/fat/vfat"), folder_of())
    rsloader("check", copy, status=1, says=["depends on fat", "fat.ko.xz) provides fat_"])
    assert statuses("load", copy) == {"fat": "loaded", "vfat": "loaded"}


@test
def modules_start_in_order_and_are_unpacked_meanwhile():
    folder = folder_of(scripted=scripted_ko, greet=greet_ko, user=PAYLOADS / "scripted_user.ko")
    words = [folder / "scripted.ko", "hold=1", folder / "greet.ko", folder / "user.ko"]
    with subprocess.Popen([COMMAND, "load", *words], stdout=subprocess.DEVNULL) as command:
        try:
            wait_for(lambda: os.path.exists("/sys/module/scripted/parameters/hold"), "scripted")
            threads = Path(f"/proc/{command.pid}/task")
            wait_for(
                lambda: sum("pipe_read" in read(at) for at in threads.glob("*/wchan")) == 2,
                "two loads that wait for their turn",
            )
            assert not {"greet", "scripted_user"} & set(modules())
            command.send_signal(signal.SIGSTOP)
            command.send_signal(signal.SIGCONT)
        finally:
            set_parameter("scripted", "hold", 0)
    assert command.returncode == 0
    assert list(modules())[:3] == ["scripted_user", "greet", "scripted"]


@test(needs=["debian"])
def devices_are_numbered_as_by_modprobe():
    def effect(*words):
        before = set(modules())
        assert run(*words).returncode == 0
        loaded = [name for name in modules() if name not in before]
        links = [name for _, name in sorted(socket.if_nameindex())]
        unload(*loaded)
        return loaded, links

    names = "bonding", "dummy", "vfat", "ifb", "nls_ascii", "eql"
    expected = effect("/usr/sbin/modprobe", "-a", *names)
    assert len(expected[1]) > 3
    for _ in range(3):
        assert effect(COMMAND, "load", *names) == expected


@test
def a_crash_in_init_ends_the_command():
    scripted = Elf(scripted_ko).set_info("depends", "provider")
    folder = folder_of(scripted=scripted, provider=provider_ko, greet=greet_ko)
    with expected_oops("scripted"):
        words = "load", folder / "scripted.ko", "crash=1", folder / "greet.ko"
        provider, crashed, greet = report(*words, status=1)["modules"]
    assert [m["status"] for m in (provider, crashed, greet)] == ["loaded", "crashed", "skipped"]
    assert crashed["errors"][0]["code"] == "crashed"
    assert any("NULL pointer" in line for line in crashed["log"])
    assert "greet" not in modules()
    assert run("pgrep", "-x", "rsloader").returncode == 1


@test
def needs_no_second_thread():
    group = Path(tempfile.mkdtemp())
    shell(f"mount -t cgroup2 none {group}; echo +pids >{group}/cgroup.subtree_control")
    (group / "one").mkdir()
    write(group / "one/pids.max", 1)
    alone = {"preexec_fn": lambda: write(group / "one/cgroup.procs", 0)}
    try:
        rsloader("check", greet_ko, SAMPLES / "hello.ko", says=["2 of 2"], **alone)
        rsloader("load", SAMPLES / "world.o", SAMPLES / "greet.ko", **alone)
        rsloader("reload", SAMPLES / "greet.ko", **alone)
    finally:
        (group / "one").rmdir()
        shell(f"umount {group}")
    assert {"hello", "world", "greet"} <= set(modules())


@test
def parameters_are_checked_before_anything_loads():
    greet = folder_of(greet=greet_ko) / "greet.ko"
    facts = ["parameter cuont: the nearest is count", "count, who"]
    with leaves_nothing():
        rsloader("load", SAMPLES / "hello.ko", greet, "cuont=3", status=1, says=facts)
        rsloader("load", greet, "count=-1", status=1, says=["count takes an integer from 0"])
    rsloader("load", greet, "count=0x2", "who=big count=9")
    assert (parameter("greet", "count"), parameter("greet", "who")) == ("2", "big count=9")


@test
def a_failed_init_is_no_refusal():
    words = [PAYLOADS / "scripted.ko", "result=-2", PAYLOADS / "scripted_user.ko"]
    failed, skipped = report("load", *words, status=1)["modules"]
    assert (failed["status"], failed["errno"]) == ("init-failed", errno.ENOENT)
    assert "scripted: init" in failed["log"]
    assert skipped["status"] == "skipped"


@test
def dependencies_of_a_refused_module_are_unloaded_again():
    broken = Elf(importer_ko).edit_symbol("provider_second", "nonesuch")
    folder = folder_of(importer=broken, provider=provider_ko)
    with leaves_nothing():
        outcome = statuses("load", folder / "importer.ko", status=1)
    assert outcome == {"provider": "unloaded-again", "importer": "refused"}


@test
def tells_whether_the_loaded_build_is_this_file():
    folder = folder_of(same=greet_ko, other=another_build(greet_ko))
    assert report("info", folder / "same.ko")["loaded"] is None
    rsloader("load", folder / "same.ko", "count=2")
    rsloader("load", folder / "same.ko", says=["already loaded", "is this file"])
    rsloader("load", folder / "same.ko", "count=3", status=1, says=["were not applied"])
    rsloader("load", folder / "other.ko", status=1, says=["not this file", "12345678", "reload"])
    info = report("info", folder / "same.ko")
    assert info["loaded_build"]["same"] and info["params"]["count"]["value"] == "2"
    assert report("info", folder / "other.ko")["loaded_build"]["same"] is False
    assert report("info", SAMPLES / "greet.o")["loaded_build"]["same"] is None


@test
def unload_names_the_process_that_holds_a_module():
    by_stream(SAMPLES / "pin.ko").ok()
    with open("/dev/pin"):
        rsloader("unload", "pin", status=1, says=[f"process {os.getpid()} (", "/dev/pin open"])
    rsloader("unload", SAMPLES / "pin.o")
    rsloader("unload", "pin", status=1, says=["not loaded"])


@test(needs=["CONFIG_MODULE_FORCE_UNLOAD"])
def unload_says_that_there_is_no_exit_function():
    by_stream(Elf(SAMPLES / "greet.o").edit_symbol("cleanup_module", "unused")).ok()
    try:
        rsloader("unload", "greet", status=1, says=["no exit function"])
    finally:
        shell("rmmod --force greet")


@test
def list_agrees_with_the_kernel():
    rsloader("load", SAMPLES / "world.ko")
    listed = {module["name"]: module for module in report("list")["modules"]}
    assert list(listed) == list(modules())
    assert listed["hello"]["used_by"] == ["world"]
    assert listed["hello"]["size"] == int(modules()["hello"][0])


@test
def check_asks_the_kernel_and_loads_nothing():
    with leaves_nothing():
        rsloader("check", signed_greet, says=[SIGNER, SERIAL, "not checked"])
        rsloader("check", SAMPLES / "world.o", status=1, says=["/hello.", ") provides hello_greet"])
        (verdict,) = report("check", "--time", greet_ko)["files"]
    assert verdict["time_ns"]["link"] > 0 == verdict["time_ns"]["init"]


@test
def without_root_it_says_what_to_do():
    rsloader("load", SAMPLES / "greet.ko", status=1, says=["takes root"], **NOBODY)
    rsloader("check", SAMPLES / "greet.ko", status=1, says=["--kernel /lib/modules/"], **NOBODY)


@test(needs=["debian"], timeout=300)
def link_makes_what_the_kernel_holds():
    """The offline image's data equals the loaded module's, where it points only at imports."""
    folder = folder_of(importer=importer_ko, provider=provider_ko)
    rsloader("load", folder / "importer.ko")
    # Within reach of the loaded provider, and clear of it.
    base = int(read("/sys/module/importer/sections/__param"), 16) + (64 << 20) & ~0xFFF
    words = [folder / "importer.ko", "--base", hex(base), "-o", folder / "image"]
    items = {item["name"]: item for item in report("link", *words)["items"]}
    start = int(items["__param"]["address"], 16) - base
    ours = (folder / "image").read_bytes()[start:][:40]
    theirs = peek(int(read("/sys/module/importer/sections/__param"), 16), 40)
    # After the pointers to its name and its module come those to its operations and variable.
    assert ours[16:] == theirs[16:]
    assert int.from_bytes(ours[32:], "little") in [at for at, *_ in symbols_of("provider")]
