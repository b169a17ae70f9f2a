# SPDX-License-Identifier: GPL-2.0
"""What only arm64 has: veneers, the ADRP erratum, and tables of its own."""

import errno
import struct

from bench.elf import Elf
from bench.files import tables_ko
from bench.kernel import attribute, state_of
from bench.loaders import FORMS, refused
from bench.paths import PAYLOADS
from bench.registry import Guest, test

ARM64 = ["CONFIG_ARM64"]
ERRATUM = ["CONFIG_ARM64_ERRATUM_843419"]
# QEMU's own revision says that the erratum is fixed. Without KASLR, the kernel is within reach.
CORTEX_A53 = Guest("cortex_a53", append="nokaslr", qemu="-cpu cortex-a53,midr=0x410fd033")
ALTERNATIVE = struct.Struct("<8xHBB")
SITES = "__patchable_function_entries"


@test(each=FORMS, needs=ARM64)
def veneers_lead_to_the_kernel(load):
    """KASLR puts modules anywhere within 2 GiB, so one boot in sixteen needs none."""
    load(PAYLOADS / "reach")
    with open("/proc/kallsyms") as symbols:
        strlen = next(int(line[:16], 16) for line in symbols if line.endswith(" strlen\n"))
    state = state_of("reach")
    veneer = state.pop("veneer")
    assert state == {"near_adrp": 1, "far_adrp": 1, "length": 4}
    distance = abs(strlen - int(attribute("reach", "sections/.text"), 16)) >> 20
    assert veneer == (distance >= 128) or distance in (127, 128)


@test(each=FORMS, guest=CORTEX_A53, needs=ERRATUM)
def no_adrp_ends_a_page_on_a_cpu_with_the_erratum(load):
    load(PAYLOADS / "reach")
    state = state_of("reach")
    assert state == {"near_adr": 1, "far_b": 1, "length": 4, "veneer": 0}


def alternative(**changes):
    """Changes each alternative that has a replacement."""
    elf = Elf(tables_ko)
    table = bytearray(elf.data(".altinstructions"))
    for at in range(0, len(table), ALTERNATIVE.size):
        fields = ALTERNATIVE.unpack_from(table, at)
        entry = dict(zip(("capability", "length", "other_length"), fields, strict=True))
        if entry["other_length"]:
            ALTERNATIVE.pack_into(table, at, *(entry | changes).values())
    return elf.set_data(".altinstructions", table)


def moved(section, distance):
    elf = Elf(tables_ko)
    relocations = elf.relocations(section)
    relocations[0].addend += distance
    return elf.set_relocations(section, relocations)


FLAWS = {
    "capability": (lambda: alternative(capability=0x7FFF), "does not exist"),
    "lengths": (lambda: alternative(other_length=0), "not as long as its site"),
    "callback": (lambda: alternative(capability=0x8001, other_length=0), "the callback"),
    "trace_site": (lambda: moved(SITES, 8), "does not have the NOPs"),
    "trace_site_alignment": (lambda: moved(SITES, 4), "is not aligned"),
    "jump_label": (lambda: moved("__jump_table", 2), "is not whole instructions"),
}


@test(each=FLAWS, needs=ARM64)
def table_that_would_crash_the_kernel_is_refused(flaw):
    make, fact = flaw
    refused(make(), errno.ENOEXEC, "bad-table", fact, stock=False)
