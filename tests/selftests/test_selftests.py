# SPDX-License-Identifier: GPL-2.0
"""The kernel's own selftests give the same verdicts with their loads sent through rsloader."""

import contextlib
import os
import re
from pathlib import Path

from bench import kernel
from bench.paths import BUILD
from bench.processes import shell, try_shell
from bench.registry import Guest, test

SELFTESTS = BUILD / "tests/selftests"
VERDICT = re.compile(r"TEST:|\bok\b|OK!|FAIL|SKIP|ERROR|Test completed")
# A trace buffer of its own, since the livepatch tests change the main one.
WATCH = Path("/sys/kernel/tracing/instances/selftests")

LIVEPATCH = "livepatch callbacks shadow-vars state ftrace sysfs syscall kprobe".split()
# kmod.sh's own plan repeats two of its tests 150 times, which takes hours under emulation.
KMOD = "cd kmod; for test in %s; do DEFAULT_KMOD_FS=minix ./kmod.sh -s $test || exit; done"
COMMANDS = {
    **{f"livepatch.{name}": f"cd livepatch; ./test-{name}.sh" for name in LIVEPATCH},
    "static_keys": "static_keys/test_static_keys.sh",
    "module": "module/find_symbol.sh",
    # These read the last field of /proc/modules, so their module must have no taint.
    "kmod.addresses": "export DEFAULT_KMOD_DRIVER=minix; " + KMOD % "0012 0013",
    "kmod.basic": KMOD % "{0001..0007} 0010 0011",
}


def prepare():
    shell(f"mount --bind {SELFTESTS}/lib/modules /usr/lib/modules")
    WATCH.mkdir()
    for event in "syscalls/sys_enter_init_module", "syscalls/sys_enter_finit_module":
        kernel.write(WATCH / "events" / event / "enable", 1)
    os.environ["KDIR"] = "/kernels/debian"


@contextlib.contextmanager
def through_rsloader():
    shell(f"mount --bind {SELFTESTS}/sbin /usr/sbin")
    try:
        yield
    finally:
        shell("umount /usr/sbin")


def run(command):
    """The status, the lines that give a verdict, and how often the stock loader was called."""
    before = set(kernel.modules())
    shell("/usr/bin/dmesg --clear")
    kernel.write(WATCH / "trace", "")
    result = try_shell(f"cd {SELFTESTS}; {command}")
    assert result.returncode in (0, 4), result.stdout
    kernel.unload(*(name for name in kernel.modules() if name not in before))
    verdicts = [line for line in result.stdout.splitlines() if VERDICT.search(line)]
    stock_loads = kernel.read(WATCH / "trace").count("init_module(")
    return result, verdicts, stock_loads


@test(each=COMMANDS, guest=Guest("selftests", setup=prepare), timeout=1800)
def same_verdicts(command):
    stock, expected, stock_loads = run(command)
    with through_rsloader():
        ours, found, bypasses = run(command)
    print(*found, f"exit status {ours.returncode}", sep="\n")

    assert (ours.returncode, found) == (stock.returncode, expected)
    assert stock_loads > 0 and bypasses == 0
    assert re.search(r"rsloader: \w+: loaded", ours.log)


# The kernel gives 50 modprobes 5 seconds, which under emulation the stock run misses too. So here
# the guest's clock counts instructions.
@test(guest=Guest("counted", cpus=1, qemu="-icount shift=0", setup=prepare), timeout=1800)
def kmod_over_the_limit():
    same_verdicts(KMOD % "0008 0009")
