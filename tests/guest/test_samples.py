# SPDX-License-Identifier: GPL-2.0
"""The samples, used as their comments say."""

import errno
import os

from bench.kernel import Log, attribute, modules, parameter, read, try_unload, unload
from bench.loaders import FORMS
from bench.paths import DEVICE, SAMPLES
from bench.processes import shell, try_shell
from bench.registry import test


@test
def device_is_for_root_alone():
    status = os.stat(DEVICE)
    assert (status.st_mode, status.st_uid) == (0o20600, 0)


@test
def hello_and_world():
    log = Log()
    shell(f"cd {SAMPLES}; cat hello.o > {DEVICE} && cat world.o > {DEVICE}")
    assert "hello: Hello, kernel!" in log and "hello: Hello, world!" in log
    listing = [line.split() for line in shell("lsmod").splitlines()]
    assert [row[2:] for row in listing if row[0] == "hello"] == [["1", "world"]]
    assert "in use by: world" in try_shell("rmmod hello").stdout
    shell("rmmod world hello")
    assert "world: Goodbye" in log and "hello: Goodbye" in log


@test
def greet():
    log = Log()
    shell(f"echo 'params: count=3 who=\"big world\"' | cat - {SAMPLES}/greet.o > {DEVICE}")
    assert log.lines().count("greet: Hello, big world!") == 3
    assert parameter("greet", "who") == "big world"


@test(each=FORMS)
def pin(load):
    load(SAMPLES / "pin")
    assert read("/dev/pin") == "references: 1"
    with open("/dev/pin"):
        assert attribute("pin", "refcnt") == "1"
        assert try_unload("pin") == errno.EWOULDBLOCK
    unload("pin")
    assert "pin" not in modules() and not os.path.exists("/dev/pin")


@test(each=FORMS, needs=["CONFIG_RUST"])
def rust(load):
    log = Log()
    load(SAMPLES / "squares")
    unload("squares")
    assert "squares: Hello from Rust: [1, 4, 9, 16]" in log
    assert "squares: Goodbye: their sum was 30" in log
