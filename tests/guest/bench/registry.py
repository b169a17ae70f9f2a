# SPDX-License-Identifier: GPL-2.0
"""Declaring tests, the guests that they run in, and the files that they need."""

import functools
from collections import namedtuple

from .paths import FIXTURES, kernel_has

# `setup` runs in the guest once rsloader is loaded. Each Guest costs a boot.
Guest = namedtuple("Guest", "name append memory cpus setup qemu", defaults=("", "2G", 2, None, ""))
Test = namedtuple("Test", "name file run guest needs timeout")
Fixture = namedtuple("Fixture", "path file make needs")

MAIN = Guest("main", append="module_blacklist=banned,other_banned audit=1 audit_backlog_limit=8192")
SMALL = Guest("small", memory="768M" if kernel_has("CONFIG_KASAN") else "512M")

TESTS = {}
FIXTURE_LIST = []


def test(function=None, *, each=None, guest=MAIN, needs=(), timeout=120):
    """Declares a test, or one for each item of the dictionary `each`, given its value.

    On a kernel that lacks one of `needs` (see `kernel_has`), it is reported as skipped.
    """

    def declare(function):
        file = function.__module__
        stem = f"{file.removeprefix('test_')}.{function.__name__}"
        cases = {stem: function}
        if each is not None:
            assert each, f"{stem} has no cases"
            cases = {f"{stem}.{key}": functools.partial(function, each[key]) for key in each}
        for name, run in cases.items():
            assert name not in TESTS, f"two tests are called {name}"
            TESTS[name] = Test(name, file, run, guest, needs, timeout)
        return function

    return declare(function) if function else declare


def fixture(function=None, *, needs=()):
    """Turns a function that returns bytes into the path of a file that holds them.

    The function runs before the boot, in the Debian root, where tools are not emulated.
    """

    def declare(function):
        path = FIXTURES / f"{function.__module__}.{function.__name__}"
        FIXTURE_LIST.append(Fixture(path, function.__module__, function, needs))
        return path

    return declare(function) if function else declare
