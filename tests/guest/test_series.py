# SPDX-License-Identifier: GPL-2.0
"""What the loader of one kernel series alone does. The stock loader is the control."""

from bench.kernel import parameter, state_of, unload, write
from bench.loaders import FORMS
from bench.paths import PAYLOADS, SAMPLES
from bench.registry import Guest, test

OLDER = PAYLOADS / "older"
ONE_CPU_AT_FIRST = Guest("one_cpu", append="maxcpus=1")


@test(each=FORMS, needs=["linux-7.2"])
def arguments_last_as_long_as_the_module(load):
    load(OLDER, "kept=" + "a" * 20)
    # These would take the memory, if it were free.
    for _ in range(8):
        load(SAMPLES / "greet", "who=" + "b" * 21)
        unload("greet")
    assert parameter("older", "kept") == "a" * 20


@test(guest=ONE_CPU_AT_FIRST, needs=["linux-7.2"])
def lock_prefixes_are_off_until_a_second_cpu_comes():
    for load in FORMS.values():
        load(OLDER)
        assert state_of("older") == {"count": 1, "locks": 0}
        unload("older")
    FORMS["ko"](OLDER)
    write("/sys/devices/system/cpu/cpu1/online", 1)
    assert state_of("older") == {"count": 1, "locks": 1}
