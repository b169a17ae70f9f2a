# SPDX-License-Identifier: GPL-2.0
"""`rsloader reload`: afterwards either all the new builds are loaded, or all the old ones."""

import os
import signal
import subprocess
from pathlib import Path

from bench.command import COMMAND, LINKS, another_build, folder_of, report, rsloader, run
from bench.elf import Elf
from bench.files import greet_ko, importer_ko, provider_ko, scripted_ko, tables_ko
from bench.kernel import Log, modules, parameter, read, set_parameter, unload, wait_for
from bench.loaders import by_stream, contents
from bench.paths import PAYLOADS, SAMPLES
from bench.registry import test

KEPT = "the old build stays loaded"


def results(*words, status=0):
    outcomes = report("reload", *words, status=status)["modules"]
    return [(outcome["module"], outcome["status"]) for outcome in outcomes]


def build_id(name):
    return Path(f"/sys/module/{name}/notes/.note.gnu.build-id").read_bytes()


def instance(name):
    return os.stat(f"/sys/module/{name}").st_ino


def start(*words):
    return subprocess.Popen([COMMAND, "reload", *words], stdout=subprocess.PIPE, text=True)


@test
def keeps_the_old_build_unless_the_new_one_passes():
    broken = Elf(greet_ko).edit_symbol("_printk", "_prinkt")
    folder = folder_of(old=greet_ko, new=another_build(greet_ko), broken=broken)
    rsloader("reload", folder / "old.ko", "who=old")
    rsloader("reload", folder / "broken.ko", status=1, says=["_prinkt", KEPT])
    rsloader("reload", folder / "new.ko", "count=many", status=1, says=[KEPT])
    assert parameter("greet", "who") == "old"
    rsloader("reload", folder / "new.ko", "who=new")
    assert parameter("greet", "who") == "new"


@test
def names_what_holds_the_old_build():
    rsloader("load", SAMPLES / "world.ko")
    rsloader("reload", SAMPLES / "hello.ko", status=1, says=["used by world", "stays loaded"])


@test
def watch_outlives_a_bad_build():
    file = folder_of(greet=greet_ko) / "greet.ko"
    words = [COMMAND, "reload", "--watch", "--json", file]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(words, **pipes) as command:
        try:
            assert '"status":"loaded"' in command.stdout.readline()
            file.write_bytes(greet_ko.read_bytes()[:999])
            assert '"truncated"' in command.stdout.readline()
            file.unlink()
            file.write_bytes(bytes(another_build(greet_ko)))
            assert "the old build was unloaded" in command.stdout.readline()
        finally:
            command.terminate()
    assert report("info", file)["loaded_build"]["same"]


@test
def a_bad_value_is_refused_before_the_old_build_goes():
    by_stream(tables_ko).ok()
    old = instance("tables")
    for word, fact in {
        "number": "number takes a value",
        "list": "list takes a value",
        "list=x": 'list takes an integer from 0 to 65535, not "x"',
        "list=1,,3": 'not ""',
        "list=1,2,3,4": "at most 3 values, not 4",
        "fixed=12345678": "at most 7 bytes, not 8",
        "text=" + "x" * 1100: "at most 1024 bytes, not 1100",
    }.items():
        rsloader("reload", tables_ko, word, status=1, says=[fact, KEPT])
    assert instance("tables") == old
    words = "flag", "list=1,2,3", "fixed=123 567", "text=" + "x" * 1024
    rsloader("reload", tables_ko, *words, says=["cannot keep its parameters, nor put it back"])
    assert [parameter("tables", name) for name in ("flag", "fixed")] == ["Y", "123 567"]


@test
def keeps_the_parameters_of_the_last_load():
    assert run(LINKS / "insmod", greet_ko, "who=big world", "count=2").returncode == 0
    for _ in range(2):
        rsloader("reload", greet_ko)
        assert (parameter("greet", "who"), parameter("greet", "count")) == ("big world", "2")
    rsloader("reload", greet_ko, "count=3")
    assert (parameter("greet", "who"), parameter("greet", "count")) == ("world", "3")
    rsloader("reload", "--reset-params", greet_ko)
    assert parameter("greet", "count") == "1"


@test
def takes_no_record_for_that_of_another_load():
    rsloader("load", greet_ko, "count=2")
    unload("greet")
    by_stream(greet_ko).ok()
    rsloader("reload", greet_ko, says=["no record"])
    assert parameter("greet", "count") == "1"
    assert len(os.listdir("/run/rsloader")) == 2
    rsloader("unload", "greet")
    assert not os.listdir("/run/rsloader")


@test
def puts_the_old_build_back_though_its_file_is_overwritten():
    file = folder_of(scripted=scripted_ko) / "scripted.ko"
    rsloader("load", file, "async=1")
    old = build_id("scripted")
    file.write_bytes(contents(another_build(scripted_ko)))
    for _ in range(2):
        outcome = results(file, "result=-5", status=1)
        assert outcome == [("scripted", "init-failed"), ("scripted", "restored")]
        assert (build_id("scripted"), parameter("scripted", "async")) == (old, "Y")


@test(needs=["debian"])
def puts_an_installed_module_back():
    rsloader("load", "dummy", "numdummies=2")
    failing = folder_of(dummy=Elf(scripted_ko).rename("dummy")) / "dummy.ko"
    assert results(failing, "result=-5", status=1)[-1] == ("dummy", "restored")
    assert os.path.exists("/sys/class/net/dummy1")


@test(each={"ko": ".ko", "o": ".o"})
def replaces_a_stack_in_order(suffix):
    hello, world = (SAMPLES / f"{name}{suffix}" for name in ("hello", "world"))
    rsloader("load", world)
    old = instance("hello"), instance("world")
    assert results(world, hello) == [("hello", "loaded"), ("world", "loaded")]
    assert not {instance("hello"), instance("world")} & set(old)


@test
def a_stack_may_have_a_new_interface_but_no_misspelt_one():
    def renamed(source):
        return contents(source).replace(b"provider_second", b"provider_sequel")

    rsloader("load", folder_of(importer=importer_ko, provider=provider_ko) / "importer.ko")
    old = instance("provider")
    new = folder_of(importer=renamed(importer_ko), provider=renamed(provider_ko))
    rsloader("reload", new / "importer.ko", provider_ko, status=1, says=["provider_sequel", KEPT])
    assert instance("provider") == old
    rsloader("reload", new / "importer.ko", new / "provider.ko")
    assert "__ksymtab_provider_sequel" in read("/proc/kallsyms")


@test
def a_stack_goes_back_as_a_whole():
    user = PAYLOADS / "scripted_user.ko"
    rsloader("load", greet_ko, "count=2", scripted_ko, user)
    assert results(greet_ko, "count=3", user, scripted_ko, "result=-5", status=1) == [
        *(("greet", "unloaded-again"), ("scripted", "init-failed"), ("scripted_user", "skipped")),
        *(("greet", "restored"), ("scripted", "restored"), ("scripted_user", "restored")),
    ]
    assert parameter("greet", "count") == "2"


@test
def neither_a_rebuild_nor_a_signal_comes_between_check_and_load():
    rsloader("load", scripted_ko, greet_ko)
    file, log = folder_of(greet=another_build(greet_ko)) / "greet.ko", Log()
    with start(scripted_ko, "hold=1", file) as command:
        wait_for(lambda: "scripted: holding" in log, "the first init")
        try:
            assert "greet" not in modules()
            file.write_bytes(b"half a build")
            command.send_signal(signal.SIGINT)
        finally:
            set_parameter("scripted", "hold", 0)
        assert command.wait() == 0, command.stdout.read()
    assert build_id("greet").endswith(b"\x12\x34\x56\x78")


@test
def a_file_that_is_being_written_is_refused():
    file = folder_of(greet=greet_ko) / "greet.ko"
    rsloader("load", file)
    with open(file, "r+b"):
        rsloader("reload", file, status=1, says=["open for writing", KEPT])
