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
from payloads import CONSUMERS, GUEST, KO, lockdep_is_on

from bench import kernel, tracing
from bench.loaders import (
    attempt,
    by_init_module,
    by_stock,
    by_stream,
    errno_name,
    open_device,
    opened,
    request,
)
from bench.paths import DEVICE, RSLOADER
from bench.processes import Child
from bench.registry import test

TASKS = 8
STRESS = GUEST._replace(name="stress", append="rcupdate.rcu_expedited=1")
# The shared dependencies come up more often, or the consumers would seldom find them.
NAMES = [*CONSUMERS, "provider", "provider", "middle", "middle"]


def by_ioctl(file):
    """Unlike the usual one, it creates no file where the device has just been."""
    with opened(file) as descriptor, open(open_device(), "wb", buffering=0) as device:
        return request(device.fileno(), descriptor)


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
    # Mostly the step that can succeed.
    is_loaded = os.path.exists(f"/sys/module/{name}")
    if choose((is_loaded, is_loaded, is_loaded, not is_loaded)):
        error = kernel.try_unload(name)
        assert error in {0, *UNLOAD_RACES}, errno_name(error)
        return "unload", error

    way = choose(list(LOADERS))
    try:
        outcome = LOADERS[way](KO[name])
    except OSError as error:
        assert error.errno in races & DEVICE_GONE and error.filename == DEVICE
        return way, error.errno
    assert outcome.errno in {0, *races}, outcome
    return way, outcome.errno


def switch_tracer(choose):
    # With a filter, rsloader's own ftrace path runs for the modules that it misses.
    pattern = choose(("provider_*", "consumer_*", "*:mod:middle", "*:mod:consumer0"))
    attempt(tracing.append, "set_ftrace_filter", pattern)
    with tracing.function_tracer("vfs_truncate"):
        time.sleep(choose((0.1, 2)))
    time.sleep(choose((0.1, 8)))
    return "tracer", 0


def cycle_rsloader(choose):
    time.sleep(choose((3, 10)))
    while error := kernel.try_unload("rsloader"):
        assert error == errno.EAGAIN, errno_name(error)
        time.sleep(0.05)
    by_stock(RSLOADER).ok()
    return "rmmod rsloader", 0


def repeat(step, number, deadline):
    choose = random.Random(f"{os.environ.get('SEED')} {number}").choice
    counts = Counter()
    while time.monotonic() < deadline:
        action, error = step(choose)
        counts[f"{action}: {errno_name(error)}"] += 1
        if error:
            # Refusals are so quick that they would leave no CPU for the loads.
            time.sleep(choose((0, 0.5, 1.5)))
    Path(f"/tmp/counts{number}").write_text(json.dumps(counts))


def race(steps, seconds):
    """Runs each step over and over in a process of its own, and then unloads what is left."""
    deadline = time.monotonic() + seconds
    tasks = [Child(partial(repeat, step, n, deadline)) for n, step in enumerate(steps)]
    statuses = [task.wait() for task in tasks]
    assert not any(statuses) and lockdep_is_on()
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
