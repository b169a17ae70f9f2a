# SPDX-License-Identifier: GPL-2.0
"""Times the command against kmod and xz: `check` in the Debian root, `load` in a guest."""

import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

from bench.command import COMMAND, rsloader
from bench.kernel import modules, try_unload
from bench.loaders import by_stock
from bench.paths import RSLOADER, release

FOLDER = Path("/lib/modules") / release()
ROUNDS = int(os.environ.get("ROUNDS") or 5)
COUNT = 150
# Drivers for hardware that can be plugged in, so their init succeeds without it.
PLUGGABLE = (
    r"kernel/(?:drivers/(?:hid|iio|input|media|usb|net/(?:usb|wireless|ethernet))|sound/usb)/"
)


def timed(words):
    before, start = os.times(), time.monotonic()
    subprocess.run(words, stdout=subprocess.DEVNULL, check=True)
    after = os.times()
    return time.monotonic() - start, sum(after[2:4]) - sum(before[2:4])


def compare(commands, between=lambda: None):
    """Runs the commands in turn, and compares the best times of the last with each other's."""
    times = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, words in commands.items():
            times[name].append(timed(words))
            between()
    *_, ours = (min(runs)[0] for runs in times.values())
    for name, runs in times.items():
        walls, cpu = sorted(wall for wall, _ in runs), min(cpu for _, cpu in runs)
        spread = f"median {walls[len(walls) // 2]:.2f}, worst {walls[-1]:.2f}"
        print(
            f"{name:18} {walls[0]:6.2f} s ({spread}), CPU {cpu:.2f} s, {walls[0] / ours:.2f}x ours"
        )


def check():
    cpus = len(os.sched_getaffinity(0))
    unpack = f"find {FOLDER}/ -name '*.ko.xz' | xargs -P {cpus} -n 100 xz -T1 --test"
    ours = [COMMAND, "check", "--kernel", FOLDER, FOLDER]
    compare({f"xz on {cpus} CPUs": ["sh", "-c", unpack], "rsloader check": ours})


def draw():
    """Drivers that, with their dependencies, are COUNT modules that load and unload."""
    paths = re.findall(
        rf"(?m)^{PLUGGABLE}\S*?([^/]+)\.ko\.xz:", (FOLDER / "modules.dep").read_text()
    )
    random.Random(os.environ.get("SEED") or "0").shuffle(paths)
    baseline, names = set(modules()), []
    for name in paths:
        before = set(modules())
        failed = subprocess.run(["modprobe", "-q", name]).returncode
        if failed or len(modules()) - len(baseline) > COUNT or "[permanent]" in str(modules()):
            unload_all_but(before)
        else:
            names.append(name)
        if len(modules()) - len(baseline) == COUNT:
            return names


def unload_all_but(baseline):
    for name in modules():
        if name not in baseline:
            try_unload(name)
    assert set(modules()) == baseline, set(modules()) - baseline


def load():
    by_stock(RSLOADER).ok()
    baseline = set(modules())
    names = draw()
    expected = set(modules())

    def between():
        assert set(modules()) == expected, set(modules()) ^ expected
        unload_all_but(baseline)

    between()
    rsloader("load", *names)
    between()
    print(f"{len(names)} drivers, {COUNT} modules, {os.cpu_count()} CPUs")
    ours = [COMMAND, "load", *names]
    compare({"modprobe -a": ["modprobe", "-a", *names], "rsloader load": ours}, between)


{"check": check, "load": load}[sys.argv[1]]()
