# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures: the boots, and the loads in each."""

import random
from dataclasses import dataclass, field, replace

import plan

from bench.paths import BUILD, release

SAMPLE_SIZE = 100
CROWD_SIZE = 1000
STOCK_WAYS = ("init_module", "finit_module")
# Each of our ways, and the stock call that does the same job.
RIVAL = {"cat": "init_module", "ioctl": "finit_module"}
PHASES = ("read", "unpack", "admit", "parse", "resolve", "link", "register", "init")
COMPRESSIONS = ("xz", "gz", "zst")
DKMS = ("acpi_call", "vpoll", "gost28147_generic", "magma_generic")


@dataclass(frozen=True)
class Load:
    """A `case` of "" is not measured: it only provides what others need."""

    case: str
    name: str
    form: str
    way: str
    unload: bool = False


@dataclass
class Boot:
    name: str
    loads: list[Load] = field(default_factory=list)
    cpus: int = 1
    counts_instructions: bool = True


def stock_way(way, form):
    """Stock takes xz from a descriptor. For the others kmod unpacks, and passes a buffer."""
    return {"xz": "finit_module", "gz": "init_module", "zst": "init_module"}.get(form, RIVAL[way])


def ways(form):
    return [*dict.fromkeys(stock_way(way, form) for way in RIVAL), *RIVAL]


def case_name(name, form):
    suffix = {"signed": "ko", "unsigned": "ko, unsigned", "ko": "ko", "o": "o"}
    return f"{name}.{suffix.get(form, f'ko.{form}')}"


def providers(names, corpus):
    needed = plan.in_load_order(names, corpus, set())
    return [Load("", m.name, "unsigned", "ioctl") for m in needed if m.name not in names]


def repeated(name, forms, times, chosen=None):
    """A bare .o is set against the stock loader's time for its .ko."""
    return [
        Load(
            case_name(name, form),
            name,
            "ko" if form == "o" and way in STOCK_WAYS else form,
            way,
            True,
        )
        for form in forms
        for _ in range(times)
        for way in ways(form)
        if chosen is None or way in chosen
    ]


def dkms_loads():
    for name in DKMS:
        if name == "magma_generic":
            yield Load("", "gost28147_generic", "ko", "ioctl")
        yield from (replace(load, case="DKMS drivers as .o") for load in repeated(name, ["o"], 3))


def single_modules(corpus):
    small = repeated("hello", ["o", "ko"], 9) + repeated(
        "dummy", ["unsigned", "signed", *COMPRESSIONS], 9
    )
    yield Boot("small", small + repeated("team", ["signed", *COMPRESSIONS], 3))
    if BUILD.name == "debian":
        yield Boot("dkms", list(dkms_loads()))
    yield Boot("xfs", providers(["xfs"], corpus) + repeated("xfs", ["signed", *COMPRESSIONS], 1))
    yield Boot("amdgpu", providers(["amdgpu"], corpus) + repeated("amdgpu", ["signed", "xz"], 1))


def samples(corpus, seed):
    """One boot for each way, so that all meet the same kernel."""
    drivers = [name for name, module in corpus.items() if "/drivers/" in str(module.path)]
    drivers = [name for name in drivers if name != "amdgpu" and "amdgpu" not in corpus[name].needs]
    chosen = random.Random(seed).sample(drivers, SAMPLE_SIZE)
    sample = [module.name for module in plan.in_load_order(chosen, corpus, set())]
    for form in "unsigned", "signed", "xz":
        for way in ways(form):
            loads = [Load(f"random drivers, {form}", name, form, way) for name in sample]
            yield Boot(f"{form}-{way}", loads)

    taken = set(sample)
    apart = [name for name in drivers if taken.isdisjoint([name, *corpus[name].needs])]
    random.Random(seed).shuffle(apart)
    # Some find no hardware and do not stay, so the guest stops when it has enough.
    crowd = [
        Load("", m.name, "unsigned", "crowd") for m in plan.in_load_order(apart, corpus, set())
    ]
    for way in "finit_module", "ioctl":
        case = f"random drivers, unsigned, {CROWD_SIZE:,} loaded"
        loads = [Load(case, name, "unsigned", way) for name in sample]
        yield Boot(f"crowded-{way}", crowd[: CROWD_SIZE * 5 // 4] + loads)


def wall_times(corpus):
    needs = providers(["amdgpu", "xfs"], corpus)
    by_descriptor = ["finit_module", "ioctl"]
    ours = repeated("amdgpu", ["xz"], 15, ["ioctl"])
    both = [
        *repeated("dummy", ["unsigned", "xz"], 25, by_descriptor),
        *repeated("team", ["unsigned"], 25, by_descriptor),
        *repeated("xfs", ["xz"], 3, by_descriptor),
    ]
    yield Boot("wall-1", needs + ours, 1, False)
    yield Boot(
        "wall-2", needs + ours + both + repeated("amdgpu", ["xz"], 1, ["finit_module"]), 2, False
    )


def boots(seed):
    corpus = plan.read_corpus(release())
    return corpus, [*single_modules(corpus), *samples(corpus, seed), *wall_times(corpus)]
