# SPDX-License-Identifier: GPL-2.0
"""The kernel's small reserve for the per-CPU data of modules."""

import errno

from bench import kernel
from bench.command import rsloader
from bench.elf import Elf
from bench.files import stripped
from bench.loaders import by_init_module, by_ioctl, by_stream, dry_run
from bench.paths import PAYLOADS
from bench.processes import Child
from bench.registry import fixture, test

SECTION = ".data..percpu"


@fixture
def per_cpu_ko():
    return stripped(PAYLOADS / "per_cpu.ko")


@fixture
def namesake_too_large():
    elf = Elf(per_cpu_ko)
    return elf.set_data(SECTION, elf.data(SECTION) + bytes(100_000))


@fixture
def another_as_large():
    return Elf(per_cpu_ko).rename("per_cpv")


def at_once(loaders):
    children = [Child(lambda load=load: load(per_cpu_ko).errno) for load in loaders]
    return sorted(child.wait() for child in children)


@test
def concurrent_loads_find_it_loaded():
    for _ in range(4):
        assert at_once([by_ioctl, by_init_module, by_stream] * 2) == [0] + [errno.EEXIST] * 5
        kernel.unload("per_cpu")


@test
def dry_runs_take_none_of_it():
    assert at_once([dry_run] * 3 + [by_ioctl] + [dry_run] * 3) == [0] * 7


@test
def a_loaded_module_can_be_checked_and_reloaded():
    by_ioctl(per_cpu_ko).ok()
    dry_run(per_cpu_ko).ok()
    rsloader("reload", PAYLOADS / "per_cpu.ko")
    assert "per_cpu" in kernel.modules()


@test
def what_does_not_fit_is_refused_and_frees_its_name():
    by_ioctl(per_cpu_ko).ok()
    with kernel.leaves_nothing():
        dry_run(namesake_too_large).fails(errno.ENOMEM, "module-area-full", "per-CPU")
        for load in dry_run, by_ioctl:
            load(another_as_large).fails(errno.ENOMEM, "module-area-full", "per-CPU")
    kernel.unload("per_cpu")
    by_ioctl(another_as_large).ok()
