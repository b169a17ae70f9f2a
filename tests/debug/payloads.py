# SPDX-License-Identifier: GPL-2.0
"""The modules of tests/debug/payloads, and the ways to load them."""

import re

from bench import kernel
from bench.loaders import by_init_module, by_ioctl, by_stock, by_stream
from bench.paths import BUILD
from bench.processes import through
from bench.registry import Guest, fixture

FOLDER = BUILD / "tests/debug/payloads"
CONSUMERS = [f"consumer{number}" for number in range(4)]
# Each of rsloader's doors, and the system call that it stands for.
STREAM = by_stream, by_init_module
DESCRIPTOR = by_ioctl, by_stock
# kmemleak scans all of memory, so less is faster.
GUEST = Guest("debug", memory="512M")


def derived(name, make, needs=()):
    """A fixture that needs no function of its own."""
    make.__name__ = name
    return fixture(make, needs=needs)


def small(name, file, needs=()):
    """Without debug data, which only costs the guest time."""
    return derived(name, lambda: through("strip -g --keep-file-symbols $f", file), needs)


def _payload(file):
    return small(file.replace("/", "_"), FOLDER / file)


_NAMES = ["provider", "middle", "constructors", "tagged", "changed/provider", *CONSUMERS]
KO = {name: _payload(f"{name}.ko") for name in _NAMES}
OBJECT = {name: _payload(f"{name}.o") for name in _NAMES}


def lockdep_is_on():
    """A forced load switches it off."""
    return bool(re.search(r"debug_locks: +1", kernel.read("/proc/lockdep_stats")))


def load_providers():
    by_stock(KO["provider"]).ok()
    by_stock(KO["middle"]).ok()
