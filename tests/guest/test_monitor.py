# SPDX-License-Identifier: GPL-2.0
"""Watching loads: the device's events, `rsloader monitor`, and the sample's hook."""

import contextlib
import errno
import json
import os
import subprocess

from bench.command import COMMAND
from bench.elf import Elf
from bench.files import greet_ko, scripted_ko
from bench.kernel import Log, unload
from bench.loaders import ALL, attempt, by_ioctl, by_stock, by_stream, dry_run
from bench.paths import DEVICE, SAMPLES
from bench.processes import in_child, shell
from bench.registry import test
from bench.tenants import Events, in_order


@test(each=ALL)
def each_load_is_one_event(load):
    loader, pid = "stock" if load is by_stock else "rsloader", str(os.getpid())
    with Events() as events:
        assert attempt(os.read, events.descriptor, 100) == errno.EAGAIN
        dry_run(greet_ko).ok()
        dry_run(SAMPLES / "world.ko").fails(errno.ENOENT)
        load(greet_ko).ok()
        unload("greet")
        load(scripted_ko, "result=-5").fails(errno.EIO)
        loaded, unloaded, refused = (events.next(chunk=7) for _ in range(3))
        assert attempt(os.read, events.descriptor, 100) == errno.EAGAIN
    assert loaded == {"event": "loaded", "loader": loader, "pid": pid, "module": "greet"}
    assert unloaded == {"event": "unloaded", "pid": pid, "module": "greet"}
    assert refused.items() >= {"event": "refused", "loader": loader, "module": "scripted"}.items()
    assert loader == "stock" or (refused["errno"] == "5" and "error[init-failed]:" in refused)


@test
def exiting_writer_is_named():
    with Events() as events:
        pid = shell(f"echo $$; exec busybox cat {greet_ko} > {DEVICE}").strip()
        assert events.next().items() >= {"loader": "rsloader", "pid": pid}.items()


@test
def each_read_needs_the_capability():
    def as_nobody():
        with Events() as events:
            os.setuid(65534)
            assert attempt(os.read, events.descriptor, 1) == errno.EPERM

    in_child(as_nobody)


@test
def name_stays_text():
    with Events() as events:
        by_stock(Elf(greet_ko).rename("a\n\nevent x\033")).ok()
        unload("a\n\nevent x\033")
        assert events.next()["module"] == "a\\x0a\\x0aevent x\\x1b"


@test(timeout=300)
def slow_reader_is_told_what_it_lost():
    elf = Elf(greet_ko)
    for symbol in "_printk", "param_ops_uint":
        elf.edit_symbol(symbol, symbol + "x" * 4000)
    with Events() as events:
        for _ in range(150):
            by_ioctl(elf).fails(errno.ENOENT)
        seen = 0
        while (event := events.next())["event"] == "refused":
            seen += 1
        assert event == {"event": "lost", "count": str(150 - seen)} and 100 < seen < 150
        by_ioctl(greet_ko).ok()
        assert events.next()["event"] == "loaded"


@contextlib.contextmanager
def monitor(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "monitor", *words], text=True, **pipes) as process:
        assert "watching" in process.stderr.readline()
        try:
            yield process.stdout
        finally:
            process.terminate()


@test
def command_prints_them_live():
    pid = os.getpid()
    with monitor() as text, monitor("--json") as lines:
        by_stock(greet_ko).ok()
        assert text.readline() == f"greet: loaded by the stock loader for process {pid}\n"
        by_stream(SAMPLES / "world.ko").fails(errno.ENOENT)
        assert text.readline().startswith(f"world: refused by rsloader for process {pid}: No such")
        assert "error[unknown-symbol]" in text.readline() and "fix:" in text.readline()
        unload("greet")
        assert text.readline() == f"greet: unloaded for process {pid}\n"
        events = [json.loads(lines.readline()) for _ in range(3)]
    assert [event["event"] for event in events] == ["loaded", "refused", "unloaded"]
    assert events[1]["errors"][0]["code"] == "unknown-symbol"


@test(each=ALL)
def sample_hook(load):
    by_stream(SAMPLES / "observer.ko").ok()
    log = Log()
    load(greet_ko).ok()
    unload("greet")
    in_order(log, "observer: greet is linked", "Hello", "greet is live", "greet is going")
