# SPDX-License-Identifier: GPL-2.0
"""Running init: its failure, loads that overlap it, and live patches."""

import contextlib
import errno
import itertools
import os
import signal
import time

from bench import kernel
from bench.elf import SHF_ALLOC, Elf
from bench.files import greet_ko, scripted_ko, stripped, tables_ko
from bench.kernel import Log, attribute, modules, parameter, set_parameter, unload, wait_for
from bench.loaders import ALL, OURS, by_init_module, by_stream
from bench.paths import DEVICE, PAYLOADS
from bench.processes import Child, try_shell
from bench.registry import fixture, test

USER = PAYLOADS / "scripted_user.ko"
SHN_LIVEPATCH, SHF_RELA_LIVEPATCH = 0xFF20, 0x100000
# Not finit_module, which makes concurrent loads of one file share a result.
LOADERS = {"ours": by_stream, "stock": by_init_module}
PAIRS = {f"{a}_{b}": (LOADERS[a], LOADERS[b]) for a, b in itertools.product(LOADERS, repeat=2)}


def start(load, source, params=""):
    return Child(lambda: load(source, params).errno)


def assert_waits(child):
    wait_for(child.is_asleep, "the load to wait")
    time.sleep(0.3)
    assert not child.has_ended()


@contextlib.contextmanager
def held_in_init(load, params=""):
    """Keeps `scripted` waiting until the block ends. Yields the process that loads it."""
    log = Log()
    child = start(load, scripted_ko, f"hold {params}")
    wait_for(lambda: "scripted: holding" in log, "init")
    try:
        yield child
    finally:
        set_parameter("scripted", "hold", 0)


@test
def failed_init_fails_cat_and_leaves_nothing():
    with kernel.leaves_nothing():
        result = try_shell(f"echo params: result=-19 | cat - {scripted_ko} > {DEVICE}")
    assert result.returncode == 1 and os.strerror(errno.ENODEV) in result.stdout, result
    assert "error[init-failed]" in result.log and "scripted: exit" not in result.log, result
    by_stream(scripted_ko).ok()


@test(needs=["CONFIG_AUDIT"])
def a_load_is_audited_before_its_init_returns():
    log = Log()
    with kernel.setting("/proc/sys/kernel/printk_ratelimit", 0):
        with held_in_init(by_stream, "result=-19"):
            wait_for(lambda: 'op=rsloader-load name="scripted" errno=0 ' in log, "the record")
        wait_for(lambda: 'op=rsloader-load name="scripted" errno=19 ' in log, "the second record")


@test(each=ALL)
def init_cannot_claim_to_be_loaded_already(load):
    with kernel.expected_warning():
        load(scripted_ko, f"result=-{errno.EEXIST}").fails(errno.EBUSY)


@test(each=ALL)
def positive_result_is_success(load):
    with kernel.expected_warning():
        load(scripted_ko, "result=1").ok()
    assert attribute("scripted", "initstate") == "live"


@test(each=ALL)
def module_is_coming_during_init(load):
    with held_in_init(load) as child:
        assert attribute("scripted", "initstate") == "coming"
        assert int(attribute("scripted", "initsize")) > 0
        assert kernel.try_unload("scripted") == errno.EBUSY
        load(greet_ko).ok()
    assert child.wait() == 0


@test(each=ALL)
def load_waits_for_asynchronous_work(load):
    with held_in_init(load, "async") as child:
        assert_waits(child)
    assert child.wait() == 0


@test(each=ALL)
def async_probe_does_not_wait(load):
    with held_in_init(load, "async async_probe") as child:
        wait_for(child.has_ended, "the load to end")
        assert child.wait() == 0 and parameter("scripted", "hold") == "Y"


@test(each=PAIRS)
def user_waits_for_its_providers_init(pair):
    with held_in_init(pair[0]) as provider:
        user = start(pair[1], USER)
        assert_waits(user)
    assert (provider.wait(), user.wait()) == (0, 0)
    assert modules()["scripted"][1:3] == ["1", "scripted_user,"]


@test(each=PAIRS)
def user_fails_with_its_provider(pair):
    with kernel.leaves_nothing():
        with held_in_init(pair[0], "result=-5") as provider:
            user = start(pair[1], USER)
            assert_waits(user)
        assert (provider.wait(), user.wait()) == (errno.EIO, errno.ENOENT)


@test(each=PAIRS)
def second_load_of_a_name_waits_for_the_first(pair):
    for result, errors in ((-errno.EIO, (errno.EIO, errno.EBUSY)), (0, (0, errno.EEXIST))):
        with held_in_init(pair[0], f"result={result}") as first:
            second = start(pair[1], scripted_ko)
            assert_waits(second)
        answers = first.wait(), second.wait()
        assert answers == errors


@test(each={"name": scripted_ko, "provider": USER})
def waiting_load_can_be_killed(source):
    with held_in_init(by_stream) as first:
        with kernel.leaves_nothing():
            second = start(by_stream, source)
            assert_waits(second)
            os.kill(second.pid, signal.SIGKILL)
            wait_for(second.has_ended, "the killed load to end", seconds=10)
            assert second.wait() == -signal.SIGKILL
    assert first.wait() == 0


@test
def one_of_many_concurrent_loads_wins():
    log = Log()
    loaders = [*OURS.values(), by_init_module] * 3
    answers = sorted(child.wait() for child in [start(load, tables_ko) for load in loaders])
    assert answers == [0] + [errno.EEXIST] * 8
    assert log.lines().count("tables: init") == 1


@test(each={"closing": "cat", "exiting": "busybox cat"})
def init_loads_another_module(cat):
    with open("modprobe", "w") as script:
        script.write(f"#!/bin/sh\n{cat} {greet_ko} > {DEVICE}\n")
    os.chmod("modprobe", 0o755)
    with kernel.setting("/proc/sys/kernel/modprobe", "/tmp/modprobe"):
        result = try_shell(f"echo params: request=greet | {cat} - {scripted_ko} > {DEVICE}")
    assert "scripted: request returned 0" in result.log, result
    assert list(modules())[:2] == ["greet", "scripted"]


@fixture(needs=["CONFIG_LIVEPATCH"])
def patch_with_relocation():
    """As the kernel's klp-build leaves it: the patch names a symbol that is not exported."""
    elf = Elf(stripped(PAYLOADS / "patch.ko"))
    name = ".klp.sym.vmlinux.saved_command_line,0"
    elf.edit_symbol("patch_placeholder", name, section=SHN_LIVEPATCH)
    elf.section(".rela.klp_data").flags |= SHF_ALLOC | SHF_RELA_LIVEPATCH
    return elf.rename_section(".rela.klp_data", ".klp.rela.vmlinux..klp_data")


@test(each=ALL, needs=["CONFIG_LIVEPATCH"])
def live_patch(load):
    original = kernel.read("/proc/cmdline")
    load(patch_with_relocation).ok()
    try:
        kernel.settle_patch()
        assert kernel.read("/proc/cmdline") == f"patched: {original}"
        assert "K" in attribute("patch", "taint")
        load(tables_ko).ok()
        assert kernel.state_of("tables")["sum"] == 2 * 3
        unload("tables")
    finally:
        kernel.settle_patch(enabled=False)
    assert kernel.read("/proc/cmdline") == original
