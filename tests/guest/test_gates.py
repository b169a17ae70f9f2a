# SPDX-License-Identifier: GPL-2.0
"""Each gate of docs/security.md is seen to refuse and to allow."""

import ctypes
import errno
import os
import struct

from bench import kernel
from bench.elf import Elf
from bench.files import greet_ko, importing, provider_ko
from bench.kernel import (
    SYS_FINIT_MODULE,
    SYS_INIT_MODULE,
    attribute,
    libc,
    modules,
    parameter,
    unload,
)
from bench.loaders import (
    ALL,
    OURS,
    attempt,
    by_init_module,
    by_ioctl,
    by_stream,
    dry_run,
    open_device,
    opened,
    refused,
    request,
    write_all,
)
from bench.paths import by_machine
from bench.processes import Child, in_child
from bench.registry import Guest, test

CAP_SYS_MODULE = 16
NOBODY = 65534
PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 22, 2
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
SYS_REBOOT = by_machine(x86_64=169, arm64=142)


def set_capability(effective):
    header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    sets[0] = sets[0] & ~(1 << CAP_SYS_MODULE) | effective << CAP_SYS_MODULE
    assert libc.capset(header, sets) == 0


def install_filter(call, only_if_first_argument=None):
    """Denies one system call."""
    steps = [(LOAD_WORD, 0, 0, 0), (JUMP_IF_EQUAL, 0, 1, call)]
    if only_if_first_argument is not None:
        steps[1:] = [(JUMP_IF_EQUAL, 0, 3, call), (LOAD_WORD, 0, 0, 16)]
        steps.append((JUMP_IF_EQUAL, 0, 1, only_if_first_argument))
    steps += [(RETURN, 0, 0, DENY), (RETURN, 0, 0, ALLOW)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    assert libc.prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program) == 0


@test
def capability_is_needed_to_open():
    def child():
        set_capability(False)
        by_stream(greet_ko).fails(errno.EPERM, "not-capable", "CAP_SYS_MODULE")
        by_init_module(greet_ko).fails(errno.EPERM)
        set_capability(True)
        by_stream(greet_ko).ok()

    in_child(child)


@test(needs=["CONFIG_USER_NS"])
def capability_in_a_user_namespace_does_not_count():
    def child():
        device = open_device()
        os.unshare(os.CLONE_NEWUSER)
        assert attempt(os.write, device, greet_ko.read_bytes()) == errno.EPERM
        by_stream(greet_ko).fails(errno.EPERM, "not-capable", "initial user namespace")

    in_child(child)
    assert "greet" not in modules()


@test
def handed_descriptor_gives_no_privilege():
    data = greet_ko.read_bytes()
    device = open_device()

    def child():
        with opened(greet_ko) as file:
            os.setuid(NOBODY)
            assert attempt(os.write, device, data) == errno.EPERM
            request(device, file).fails(errno.EPERM, "not-capable")

    in_child(child)
    assert "greet" not in modules()
    write_all(device, data)
    os.close(device)
    assert "greet" in modules()


@test(each={"a_later_write": 100, "the_close": None})
def capability_is_needed_for(split):
    data = greet_ko.read_bytes()

    def child():
        device = open_device()
        write_all(device, data[:split])
        set_capability(False)
        if split:
            assert attempt(os.write, device, data[split:]) == errno.EPERM
            set_capability(True)
        assert attempt(os.close, device) == errno.EPERM

    with kernel.leaves_nothing():
        in_child(child)


@test
def capability_is_needed_by_an_exiting_writer():
    def child():
        write_all(open_device(), greet_ko.read_bytes())
        set_capability(False)

    log = kernel.Log()
    in_child(child)
    assert "greet" not in modules() and "error[not-capable]" in log


@test(each={"always": None, "for_one_argument": 1}, needs=["CONFIG_SECCOMP_FILTER"])
def seccomp_that_denies_init_module_refuses_a_stream(argument):
    def child():
        install_filter(SYS_INIT_MODULE, argument)
        by_stream(greet_ko).fails(errno.EPERM, "seccomp", " init_module")
        if argument is None:
            by_init_module(greet_ko).fails(errno.EPERM)
        by_ioctl(greet_ko).ok()

    in_child(child)


@test(each={"always": None, "for_one_argument": 1}, needs=["CONFIG_SECCOMP_FILTER"])
def seccomp_that_denies_finit_module_refuses_a_descriptor(argument):
    def child():
        install_filter(SYS_FINIT_MODULE, argument)
        by_ioctl(greet_ko).fails(errno.EPERM, "seccomp", "finit_module")
        dry_run(greet_ko).fails(errno.EPERM, "seccomp", "finit_module")
        by_stream(greet_ko).ok()

    in_child(child)


@test(needs=["CONFIG_SECCOMP_FILTER"])
def seccomp_refuses_a_writer_that_exits():
    def child():
        device = open_device()
        install_filter(SYS_INIT_MODULE)
        attempt(os.write, device, greet_ko.read_bytes())

    assert Child(child).wait() == 0
    assert "greet" not in modules()


@test(each=OURS, needs=["CONFIG_SECCOMP_FILTER"])
def seccomp_that_allows_init_module_allows(load):
    def child():
        install_filter(SYS_REBOOT)
        load(greet_ko).ok()

    in_child(child)
    assert "greet" in modules()


@test
def blacklist():
    for name in ("banned", "other_banned"):
        refused(Elf(greet_ko).rename(name), errno.EPERM, "blacklisted", name)
    dry_run(Elf(greet_ko).rename("banned")).fails(errno.EPERM, "blacklisted")
    by_stream(Elf(greet_ko).rename("banned_not")).ok()


@test
def blacklist_is_not_passed_by_a_second_name():
    two_names = Elf(greet_ko).rename("banned").set_info("name", "greet")
    refused(two_names, errno.ENOEXEC, "bad-name", "banned", "greet", stock=False)


@test(each=ALL)
def gpl_only_symbol_is_for_gpl_modules(load):
    load(provider_ko).ok()
    load(importing("provider_gpl").set_info("license", "Proprietary")).fails(errno.ENOENT)
    load(importing("provider_gpl").set_info("license", "Dual MIT/GPL")).ok()
    assert parameter("importer", "first") == "3"


@test(each=ALL)
def proprietary_taint_is_inherited(load):
    load(Elf(provider_ko).set_info("license", "Proprietary")).ok()
    load(importing("provider_first")).ok()
    assert "P" in attribute("importer", "taint")


@test(each=ALL)
def namespace_must_be_imported(load):
    load(provider_ko).ok()
    load(importing("provider_spaced")).fails(errno.EINVAL)
    load(importing("provider_spaced").set_info("import_ns", "PROVIDE")).fails(errno.EINVAL)
    load(importing("provider_spaced").set_info("import_ns", "PROVIDER")).ok()
    assert parameter("importer", "first") == "4"


@test
def private_symbol_is_for_the_named_modules():
    by_stream(provider_ko).ok()
    refused(importing("provider_private"), errno.EINVAL, "private-symbol", "friend,ally*")
    claiming = importing("provider_private").set_info("import_ns", "module:friend,ally*")
    refused(claiming, errno.EPERM, "private-namespace", "module:friend")
    for name in ("friend", "ally_two"):
        by_stream(importing("provider_private").rename(name)).ok()
        assert parameter(name, "first") == "6"


@test
def addresses_obey_kptr_restrict():
    def addresses(restriction):
        with kernel.setting("/proc/sys/kernel/kptr_restrict", restriction):
            rows = map(str.split, dry_run(greet_ko).ok().text.splitlines())
        return {int(row[1], 16) for row in rows if row[0] in ("region", "section")}

    assert addresses(2) == {0}
    assert min(addresses(1)) > 1 << 63


@test(guest=Guest("disabled"))
def modules_disabled():
    by_ioctl(greet_ko).ok()
    unload("greet")
    device = open_device()
    write_all(device, greet_ko.read_bytes())
    kernel.write("/proc/sys/kernel/modules_disabled", 1)
    assert attempt(os.close, device) == errno.EPERM
    refused(greet_ko, errno.EPERM, "modules-disabled", "kernel.modules_disabled")
    dry_run(greet_ko).fails(errno.EPERM, "modules-disabled")
