# SPDX-License-Identifier: GPL-2.0
"""Programs, their own device, and `rsloader run`."""

import errno
import os
import random
import signal
import subprocess

from bench import kernel
from bench.command import COMMAND, rsloader
from bench.elf import Elf
from bench.files import stripped
from bench.kernel import Log, leaves_nothing, modules, try_unload, unload, wait_for
from bench.loaders import OURS, by_ioctl, by_stock, by_stream, dry_run, refused
from bench.paths import PAYLOADS, RSLOADER, SAMPLES
from bench.processes import Child, try_shell
from bench.registry import fixture, test
from bench.tenants import Events, call, in_order, program_ko, tenant_ko

NO_EXIT = PAYLOADS / "no_exit.ko"
DEVICES = "/sys/bus/faux/devices"
ENDBR64 = b"\xf3\x0f\x1e\xfa"


@fixture
def ticker_ko():
    return stripped(SAMPLES / "ticker.ko")


def has_thread(name):
    return try_shell(f"grep -qx {name} /proc/[0-9]*/comm").returncode == 0


@test(each=OURS)
def thread_starts_after_init_and_stops_before_exit(load):
    log = Log()
    with leaves_nothing():
        load(program_ko, "device=1").ok()
        wait_for(lambda: "main runs as program" in log, "the thread")
        assert has_thread("program") and os.path.exists(f"{DEVICES}/rsloader.program")
        unload("program")
    released = f"released; the device is now {-errno.ENODEV}"
    in_order(log, "program: init", "main runs", "main ends", "program: exit", released)
    assert not os.path.exists(f"{DEVICES}/rsloader.program")
    wait_for(lambda: not has_thread("program"), "the thread to go")


@test(each={"ko": ".ko", "o": ".o"})
def needs_no_init_or_exit(suffix):
    log = Log()
    by_stream(SAMPLES / f"ticker{suffix}").ok()
    wait_for(lambda: "ticker: tick 1" in log, "a tick")
    unload("ticker")
    assert "ticker: stopped" in log


@test
def holds_rsloader_and_nothing_else_does():
    by_stream(ticker_ko).ok()
    assert try_unload("rsloader") == errno.EWOULDBLOCK and "ticker" in modules()["rsloader"][2]
    unload("ticker", "rsloader")
    by_stock(RSLOADER).ok()


@test(needs=["CONFIG_X86_KERNEL_IBT"])
def main_keeps_its_landing_pad():
    for load, is_kept in (by_stock, False), (by_stream, True):
        load(ticker_ko).ok()
        (address,) = [at for at, _, name in kernel.symbols_of("ticker") if name == "rsloader_main"]
        assert (kernel.peek(address, 4) == ENDBR64) == is_kept
        unload("ticker")


@test
def failed_init_releases_the_device_and_runs_no_main():
    log = Log()
    refused(program_ko, errno.EIO, "init-failed", params="device=1 result=-5", stock=False)
    assert "released" in log and "main runs" not in log and "program: exit" not in log
    assert not os.path.exists(f"{DEVICES}/rsloader.program") and not has_thread("program")


@test
def dry_run_starts_nothing():
    outcome = dry_run(ticker_ko).ok()
    assert "needs rsloader" in outcome.text and not has_thread("ticker")


@test
def main_must_be_a_function_that_stays():
    elf = Elf(tenant_ko)
    variable = Elf(tenant_ko).edit_symbol("__this_module", "rsloader_main")
    for file in variable, elf.edit_symbol("init_module", "rsloader_main"):
        refused(file, errno.ENOEXEC, "bad-symbol", "rsloader_main is not in code", stock=False)


@test(each={"returns": "", "kthread_exit": "by_kthread_exit=1"})
def status_is_an_event(params):
    with Events() as events:
        by_stream(program_ko, f"status=7 run_us=0 {params}").ok()
        wait_for(lambda: not has_thread("program"), "the thread to end")
        unload("program")
        seen = [events.next() for _ in range(3)]
    assert [event["event"] for event in seen] == ["loaded", "ended", "unloaded"]
    assert seen[1]["status"] == "7"


@test(timeout=300)
def unload_races_with_the_threads_end():
    def race(name):
        file, dice = bytes(Elf(program_ko).rename(name)), random.Random(name)
        for _ in range(25):
            by_ioctl(file, f"device=1 run_us={dice.choice([0, 0, 300, 3000, 30000])}").ok()
            unload(name)

    log, names = Log(), ["racer1", "racer2", "racer3"]
    with leaves_nothing():
        children = [Child(lambda name=name: race(name)) for name in names]
        assert [child.wait() for child in children] == [0] * len(names)
    for text in "program: exit", "program: released", "ended with status":
        assert sum(text in line for line in log.lines()) == 75, text


@test(timeout=600)
def there_is_a_limit():
    names = [f"t{number}" for number in range(256)]
    elf = Elf(tenant_ko)
    for name in names:
        by_ioctl(elf.rename(name)).ok()
    by_stream(ticker_ko).fails(errno.EBUSY, "too-many-tenants", "limit of 256")
    assert not has_thread("ticker")
    # Unloading mostly waits, so it goes faster side by side.
    children = [Child(lambda at=at: unload(*names[at::8])) for at in range(8)]
    assert not any(child.wait() for child in children)
    by_stream(ticker_ko).ok()


@test
def device_takes_the_place_of_an_exit_function():
    log = Log()
    with leaves_nothing():
        by_stream(SAMPLES / "owner.ko").ok()
        wait_for(lambda: "rsloader.owner: beat 2" in log, "the work to run twice")
        unload("owner")


@test(needs=["CONFIG_MODULE_FORCE_UNLOAD"])
def without_either_it_stays_as_under_stock():
    assert "so it stays loaded" in by_stream(NO_EXIT).ok().log
    assert try_unload("no_exit") == errno.EWOULDBLOCK
    assert not kernel.syscall(kernel.SYS_DELETE_MODULE, b"no_exit", os.O_TRUNC)


@test
def another_loaders_module_gets_no_service():
    by_stock(tenant_ko).ok()
    assert (call("device"), call("open rsloader")) == (-errno.EOPNOTSUPP, 0)


@test
def run_shows_the_log_and_returns_the_status():
    text = rsloader("run", SAMPLES / "ticker.o", "ticks=2")
    assert [line for line in text.splitlines() if "tick " in line] == [
        "ticker: tick 1",
        "ticker: tick 2",
    ]
    rsloader("run", program_ko, "run_us=0", "status=42", status=42, says=["program: exit"])
    rsloader("run", program_ko, "run_us=0", "status=-5", status=1, says=["ended with status -5"])
    assert not {"ticker", "program"} & set(modules())


@test
def shared_object_runs_and_opens_another():
    words = "device=1", "run_us=0", "status=9", f"main_opens={SAMPLES}/hello.so"
    says = "hello: Hello, kernel!", "main runs as program", "released"
    rsloader("run", PAYLOADS / "program.so", *words, status=9, says=says)


@test(each={"ctrl_c": signal.SIGINT, "term": signal.SIGTERM})
def run_stops_on_a_signal(number):
    words = [COMMAND, "run", program_ko, "status=3"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as run:
        assert any("main runs" in line for line in run.stdout)
        run.send_signal(number)
        assert "main ends" in run.stdout.read() and run.wait() == 3
    assert "program" not in modules()


@test
def run_unloads_when_its_reader_has_gone():
    try_shell(f"{COMMAND} run {ticker_ko} | head -n 1")
    assert "ticker" not in modules()


@test
def run_refuses():
    rsloader("run", SAMPLES / "hello.ko", status=1, says=["does not define rsloader_main"])
    rsloader("run", ticker_ko, "tiks=1", status=1, says=["tiks", "ticks"])
    rsloader("run", program_ko, "result=-5", status=1, says=["init-failed"])
    rsloader("run", "/no/such.o", status=1, says=["No such file"])
    by_stream(ticker_ko).ok()
    rsloader("run", ticker_ko, status=1, says=["loaded already"])
    assert "hello" not in modules() and "ticker" in modules()
