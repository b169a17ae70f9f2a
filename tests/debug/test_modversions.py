# SPDX-License-Identifier: GPL-2.0
"""Symbol CRCs, from the basic table and from the extended one."""

import errno

from payloads import GUEST, KO, OBJECT, derived

from bench import kernel
from bench.elf import Elf
from bench.loaders import IGNORE_MODVERSIONS, by_ioctl, by_stock, by_stream, refused
from bench.processes import through
from bench.registry import test

LONG_NAME = "provider_with_a_name_that_is_longer_than_a_basic_version_entry"
BASIC = "-R __versions"
EXTENDED = "-R __version_ext_crcs -R __version_ext_names"


def without(name, label, sections):
    return derived(f"{name}.{label}", lambda: through(f"objcopy {sections} $f", KO[name]))


def tables(name):
    return {
        "both": KO[name],
        "basic": without(name, "basic", EXTENDED),
        "extended": without(name, "extended", BASIC),
    }


MIDDLE = tables("middle")
CONSUMER = tables("consumer0")
UNVERSIONED = without("middle", "neither", f"{BASIC} {EXTENDED}")


def taint_as_stock(name, file, flags=0):
    """Loads and unloads through both loaders, and returns the taint that they agree on."""
    taints = []
    for load in by_stock, by_ioctl:
        load(file, flags=flags).ok()
        taints.append(kernel.attribute(name, "taint"))
        kernel.unload(name)
    assert taints[0] == taints[1]
    return taints[0]


@test(each=MIDDLE, guest=GUEST)
def matching_crcs_load(file):
    by_stream(KO["provider"]).ok()
    assert "F" not in taint_as_stock("middle", file)


@test(each=MIDDLE, guest=GUEST)
def changed_prototypes_make_one_fault_that_names_them(file):
    by_stock(KO["changed/provider"]).ok()
    outcome = refused(file, errno.EINVAL, "symbol-version", "provider_add", "provider_negate")
    (fault,) = (line for line in outcome.text.splitlines() if line.startswith("error["))
    assert "provider" in fault.replace("provider_", "")
    assert "provider_unchanged" not in fault


@test(guest=GUEST)
def each_provider_gets_a_fault_of_its_own():
    by_stock(KO["changed/provider"]).ok()
    by_stock(KO["middle"], flags=IGNORE_MODVERSIONS).ok()
    file = with_wrong_crc(CONSUMER["extended"], "middle_double")
    outcome = refused(file, errno.EINVAL, "symbol-version", "provider_add", LONG_NAME)
    outcome.fails(errno.EINVAL, "symbol-version", "middle_double")
    assert outcome.text.count("error[") == 2, outcome


def with_wrong_crc(file, symbol):
    """Changes a CRC in the extended table only."""
    elf = Elf(file)
    names = bytes(elf.data("__version_ext_names")).split(b"\0")
    crcs = bytearray(elf.data("__version_ext_crcs"))
    crcs[4 * names.index(symbol.encode())] ^= 1
    elf.set_data("__version_ext_crcs", crcs)
    return elf


@test(guest=GUEST)
def extended_table_overrides_basic():
    by_stock(KO["provider"]).ok()
    file = with_wrong_crc(MIDDLE["both"], "provider_negate")
    refused(file, errno.EINVAL, "symbol-version", "provider_negate")


@test(guest=GUEST)
def long_name_needs_the_extended_table():
    by_stream(KO["provider"]).ok()
    by_stream(KO["middle"]).ok()
    assert "F" not in taint_as_stock("consumer0", CONSUMER["extended"])
    refused(CONSUMER["basic"], errno.EINVAL, "symbol-version", LONG_NAME)


@test(guest=GUEST)
def other_module_layout_is_refused():
    by_stock(KO["provider"]).ok()
    file = with_wrong_crc(MIDDLE["extended"], "module_layout")
    refused(file, errno.ENOEXEC, "wrong-kernel", "module_layout")


@test(guest=GUEST)
def crcs_stand_in_for_the_release():
    by_stock(KO["provider"]).ok()
    elf = Elf(KO["middle"])
    elf.set_info("vermagic", "0.0.0 " + elf.info("vermagic").split(" ", 1)[1])
    assert "F" not in taint_as_stock("middle", elf)


@test(guest=GUEST)
def no_crcs_is_a_forced_load():
    by_stock(KO["provider"]).ok()
    assert "F" in taint_as_stock("middle", UNVERSIONED)


@test(guest=GUEST)
def force_flag_ignores_crcs():
    by_stock(KO["changed/provider"]).ok()
    assert "F" in taint_as_stock("middle", KO["middle"], IGNORE_MODVERSIONS)


@test(each={"stock": by_stock, "rsloader": by_stream}, guest=GUEST)
def modules_import_from_a_bare_object(load):
    by_stream(OBJECT["provider"]).ok()
    load(KO["middle"]).ok()
    by_stream(OBJECT["consumer0"]).ok()
