# SPDX-License-Identifier: GPL-2.0
"""Runs the tests that are named in FOLDER/plan, in the guest, and tells run.py how each went.

It stops after a test that leaves the kernel in doubt; run.py boots anew for the rest.
"""

import importlib
import os
import sys
import time
import traceback
from pathlib import Path

from bench import kernel, refusals
from bench.loaders import by_stock
from bench.paths import RSLOADER
from bench.registry import TESTS

KMEMLEAK = "/sys/kernel/debug/kmemleak"


def explain(error):
    """The traceback from the test on, and the variables that the failing line names."""
    lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    source = lines[-2] if len(lines) > 1 else ""
    lines += [f"{k} = {v!r:.600}\n" for k, v in frame.f_locals.items() if k in source]
    return "".join(lines)


def restore(baseline):
    """Unloads what a test has left loaded. Says whether the guest is as it was."""
    for name in kernel.modules():
        if name not in baseline | kernel.crashed:
            kernel.try_unload(name)
    modules = kernel.modules()
    # A crashed module keeps those that it uses, and they keep theirs. Users are listed first.
    stuck = kernel.crashed & set(modules)
    for name, (_size, _count, users, *_) in modules.items():
        if stuck & set(users.split(",")):
            stuck.add(name)
    return set(modules) == baseline | stuck


def look_for_leaks(kmemleak):
    # An object counts as lost only when two scans agree and it is five seconds old.
    time.sleep(5)
    for _ in range(2):
        kmemleak.write(b"scan")
    leaks = kmemleak.read().decode()
    assert not leaks, leaks


def run(name, function, log, baseline=None):
    print(f"@start {name}")
    refusals.running = name
    failed = False
    try:
        function()
    except Exception as error:
        print(explain(error), end="")
        failed = True
    is_clean = baseline is None or restore(baseline)
    if not is_clean:
        print(f"the modules are now {list(kernel.modules())}")
    lines = log.take()
    if trouble := kernel.trouble_in(lines):
        first = lines.index(trouble[0])
        print(
            "the kernel's log tells of trouble:", *lines[max(first - 5, 0) : first + 90], sep="\n"
        )
    elif failed:
        print("the end of the kernel's log:", *lines[-12:], sep="\n")
    print("@fail" if failed or trouble or not is_clean else "@pass")
    return is_clean and not (trouble or kernel.crashed) and not (failed and baseline is None)


def main():
    sys.stdout.reconfigure(line_buffering=True)
    os.chdir("/tmp")
    refusals.folder = Path(sys.argv[1])
    names = kernel.read(refusals.folder / "plan").split()
    for name in names:
        importlib.import_module("test_" + name.split(".")[0])
    guest = TESTS[names[0]].guest
    log = kernel.Log(from_start=True)

    def start():
        # Tests go on reading the log after they drop their privileges.
        kernel.write("/proc/sys/kernel/dmesg_restrict", 0)
        by_stock(RSLOADER).ok()
        if guest.setup:
            guest.setup()

    # Opened first, because lockdown closes debugfs.
    kmemleak = os.path.exists(KMEMLEAK) and open(KMEMLEAK, "r+b", buffering=0)
    if not run(f"{guest.name}.boot", start, log):
        return
    baseline = set(kernel.modules())
    if all(run(name, TESTS[name].run, log, baseline) for name in names):
        if kmemleak:
            run(f"{guest.name}.kmemleak", lambda: look_for_leaks(kmemleak), log)


main()
