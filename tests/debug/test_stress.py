# SPDX-License-Identifier: GPL-2.0
"""Eight tasks load and unload through both loaders while the function tracer comes and goes."""

import errno
import json
import os
import random
import time
from collections import Counter
from functools import partial
from pathlib import Path

import leaks
from payloads import CONSUMERS, GUEST, KO, OBJECT

from bench import kernel, tracing
from bench.loaders import attempt, by_init_module, by_ioctl, by_stock, by_stream, errno_name
from bench.paths import DEVICE, RSLOADER
from bench.processes import Child
from bench.registry import test

TASKS = 8
STRESS = GUEST._replace(name="stress", cpus=4, memory="1G")
# The shared dependencies come up more often, or the consumers would seldom find them.
NAMES = [*CONSUMERS, "provider", "provider", "middle", "middle"]
LOADERS = {
    "stream": by_stream,
    "ioctl": by_ioctl,
    "finit_module": by_stock,
    "init_module": by_init_module,
}
# What a task may be told when another has just loaded or unloaded something.
RACES = {errno.EEXIST, errno.EBUSY, errno.ENOENT}
UNLOAD_RACES = {errno.EAGAIN, errno.EBUSY, errno.ENOENT}
DEVICE_GONE = {errno.ENOENT, errno.ENODEV}


def load_or_unload(choose, races):
    name = choose(NAMES)
    if choose((True, False)):
        error = kernel.try_unload(name)
        assert error in {0, *UNLOAD_RACES}, errno_name(error)
        return "unload", error

    way = choose(list(LOADERS))
    file = choose((KO, OBJECT))[name] if way in ("stream", "ioctl") else KO[name]
    try:
        outcome = LOADERS[way](file)
    except OSError as error:
        assert error.errno in races & DEVICE_GONE and error.filename == DEVICE
        return way, error.errno
    assert outcome.errno in {0, *races}, outcome
    return way, outcome.errno


def switch_tracer(choose):
    # With a filter, rsloader's own ftrace path runs for the modules that it misses.
    pattern = choose(("provider_*", "consumer_*", "*:mod:middle", "*module*"))
    attempt(tracing.append, "set_ftrace_filter", pattern)
    with tracing.function_tracer("vfs_truncate"):
        time.sleep(choose((0.1, 2)))
    time.sleep(choose((0.1, 2)))
    return "tracer", 0


def cycle_rsloader(choose):
    time.sleep(choose((0.5, 3)))
    while error := kernel.try_unload("rsloader"):
        assert error == errno.EAGAIN, errno_name(error)
        time.sleep(0.01)
    by_stock(RSLOADER).ok()
    return "rmmod rsloader", 0


def repeat(step, number, deadline):
    choose = random.Random(f"{os.environ.get('SEED')} {number}").choice
    counts = Counter()
    while time.monotonic() < deadline:
        action, error = step(choose)
        counts[f"{action}: {errno_name(error)}"] += 1
    Path(f"/tmp/counts{number}").write_text(json.dumps(counts))


def race(steps, seconds):
    """Runs each step over and over in a process of its own, and then unloads what is left."""
    deadline = time.monotonic() + seconds
    tasks = [Child(partial(repeat, step, n, deadline)) for n, step in enumerate(steps)]
    statuses = [task.wait() for task in tasks]
    assert not any(statuses)
    kernel.unload(*(name for name in kernel.modules() if name in NAMES))

    counts = Counter()
    for number in range(len(steps)):
        counts.update(json.loads(kernel.read(f"/tmp/counts{number}")))
    print(*(f"{count:6} {what}" for what, count in sorted(counts.items())), sep="\n")
    for action in *LOADERS, "unload", "tracer":
        assert counts[f"{action}: success"], action
    return counts


@test(guest=STRESS, timeout=400)
def five_minutes():
    with leaks.none():
        race([partial(load_or_unload, races=RACES)] * TASKS + [switch_tracer], 300)


@test(guest=STRESS, timeout=200)
def racing_with_rmmod_rsloader():
    workers = [partial(load_or_unload, races=RACES | DEVICE_GONE)] * TASKS
    # Measured without rsloader, whose own memory moves.
    kernel.unload("rsloader")
    with leaks.none():
        by_stock(RSLOADER).ok()
        counts = race([*workers, switch_tracer, cycle_rsloader], 120)
        kernel.unload("rsloader")
    by_stock(RSLOADER).ok()
    assert counts["rmmod rsloader: success"] > 1
