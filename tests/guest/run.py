# SPDX-License-Identifier: GPL-2.0
"""Runs the guest tests and prints TAP. It runs in the Debian root: see scripts/guest-tests."""

import argparse
import fnmatch
import importlib
import os
import select
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

from bench import refusals
from bench.paths import (
    FIXTURES,
    KERNEL_BUILD,
    PAYLOADS,
    SAMPLES,
    kernel_has,
    known_options,
    lacking,
)
from bench.registry import FIXTURE_LIST, TESTS

HERE = Path(__file__).parent
# What this run and its guests tell each other.
RUN = FIXTURES / f"run-{uuid.uuid4()}"
BOOT_SECONDS = 180
# Debug kernels are several times slower.
SLOWNESS = 5 if kernel_has("CONFIG_KASAN") else 1


class NeverCameUp(Exception):
    """The guest hung or died before anything of ours was loaded."""


class Tap:
    def __init__(self):
        self.counts = Counter()
        print("TAP version 13")

    def result(self, kind, name, remark=""):
        self.counts[kind] += 1
        print(f"{'not ok' if kind == 'fail' else 'ok'} {self.counts.total()} {name}{remark}")

    def finish(self):
        print(f"1..{self.counts.total()}")
        print("# Totals:", *(f"{kind}:{self.counts[kind]}" for kind in ("pass", "fail", "skip")))
        return 1 if self.counts["fail"] else 0


def select_tests(suite, patterns):
    sys.path.insert(0, str(suite))
    for file in sorted(suite.glob("test_*.py")):
        importlib.import_module(file.stem)
    chosen = set() if patterns else set(TESTS)
    for pattern in patterns:
        names = fnmatch.filter(TESTS, f"{pattern}*") + fnmatch.filter(TESTS, f"*.{pattern}*")
        names += [name for name, test in TESTS.items() if pattern in test.needs]
        chosen.update(names or sys.exit(f"no test is called {pattern}"))
    return [test for name, test in TESTS.items() if name in chosen]


def make_fixtures(tests):
    known_options()
    files = {test.file for test in tests}
    inputs = [KERNEL_BUILD / ".config", *HERE.glob("bench/*.py")]
    inputs += [*SAMPLES.glob("*.ko"), *PAYLOADS.rglob("*.ko")]
    newest = max(path.stat().st_mtime for path in inputs)
    for path, file, make, needs in FIXTURE_LIST:
        is_wanted = file in files or not file.startswith("test_")
        changed = max(newest, os.path.getmtime(sys.modules[file].__file__))
        is_fresh = path.exists() and path.stat().st_mtime > changed
        if not lacking(needs) and is_wanted and not is_fresh:
            partial = FIXTURES / "partial"
            partial.write_bytes(bytes(make()))
            partial.rename(path)


def boot(suite, guest, tests, tap):
    """Runs tests in one boot, and removes from `tests` those that have had their turn."""
    (RUN / "plan").write_text("\n".join(tests))
    knobs = {
        "APPEND": f"log_buf_len=4M {guest.append} {os.environ.get('APPEND', '')}",
        "MEMORY": guest.memory,
        "CPUS": str(guest.cpus),
        "QEMU_OPTS": guest.qemu,
        "TIMEOUT": "1d",
    }
    command = f"PYTHONPATH={suite} python3 {HERE}/inside.py {RUN} || ! dmesg | tail -n 90"
    process = subprocess.Popen(
        ["scripts/inside/boot", command],
        env=os.environ | knobs,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    try:
        return follow(process, guest, tests, tap)
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def boot_or_retry(suite, guest, tests, tap):
    """A hang or a crash before rsloader is loaded is not its doing, and gets one more try."""
    for _ in range(2):
        try:
            return boot(suite, guest, tests, tap)
        except NeverCameUp:
            print(f"# the guest {guest.name} hung or died before rsloader was loaded")
    tap.result("fail", f"{guest.name}.boot")
    return False


def follow(process, guest, tests, tap):
    """Turns the guest's output into TAP. Says whether the guest came up."""
    running, is_up, has_begun = f"{guest.name}.boot", False, False
    started, allowed = time.monotonic(), BOOT_SECONDS
    while True:
        left = started + allowed * SLOWNESS - time.monotonic()
        if not select.select([process.stdout], [], [], max(left, 0))[0]:
            console = Path("/run/console").read_text(errors="replace").splitlines()[-60:]
            print(*(f"# {line}" for line in [*console, "timed out"]), sep="\n")
            break
        line = process.stdout.readline().decode(errors="replace")
        if not line:
            if process.wait() == 0 and running is None:
                return is_up
            break
        if line.startswith("@start "):
            running, started, has_begun = line.split()[1], time.monotonic(), True
            allowed = tests.pop(running).timeout if running in tests else BOOT_SECONDS
        elif line in ("@pass\n", "@fail\n"):
            is_up |= line == "@pass\n"
            tap.result(line[1:5], running, f" # {time.monotonic() - started:.1f} s")
            running, started, allowed = None, time.monotonic(), BOOT_SECONDS
        else:
            print("#", line.rstrip())
    if not has_begun:
        raise NeverCameUp
    tap.result("fail", running or f"{guest.name}.shutdown")
    return is_up


def run_tests(suite, tests, tap):
    guests = {}
    for test in tests:
        if absent := lacking(test.needs):
            tap.result("skip", test.name, f" # SKIP needs {', '.join(absent)}")
        else:
            guests.setdefault(test.guest, {})[test.name] = test
    for guest, waiting in guests.items():
        while waiting and boot_or_retry(suite, guest, waiting, tap):
            pass
        for name in waiting:
            tap.result("fail", name, " # its guest did not start")


def check_offline(tap, is_whole_suite):
    """`rsloader check --kernel` must refuse what the kernel refused in this run, and alike."""
    cases = refusals.kept_in(RUN)
    knowable = [case for case in cases if case.can_be_known_offline()]
    differences = [text for case in knowable if (text := case.difference_offline())]
    for text in differences:
        print("#", text)
    if knowable or is_whole_suite:
        verdict = "pass" if knowable and not differences else "fail"
        tap.result(verdict, "offline.agrees", f" # {len(knowable)} of {len(cases)} refusals")


def main():
    parser = argparse.ArgumentParser(prog="guest-tests", description="Runs the guest tests.")
    parser.add_argument("--list", action="store_true", help="print the names and run nothing")
    parser.add_argument("--suite", type=Path, default=HERE, help="another folder of test_*.py")
    parser.add_argument("--offline", action="store_true", help="check each refusal offline too")
    parser.add_argument("patterns", nargs="*", help="the start of a name or of a part, or a need")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    # As an exception, so that the guest is stopped too.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    suite = arguments.suite.resolve()
    tests = select_tests(suite, arguments.patterns)
    if not tests:
        return f"{arguments.suite} has no tests"
    if arguments.list:
        return print(*(test.name for test in tests), sep="\n")
    make_fixtures(tests)

    tap = Tap()
    RUN.mkdir()
    try:
        run_tests(suite, tests, tap)
        if arguments.offline:
            check_offline(tap, is_whole_suite=not arguments.patterns)
    finally:
        shutil.rmtree(RUN)
    return tap.finish()


sys.exit(main())
