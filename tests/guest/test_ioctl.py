# SPDX-License-Identifier: GPL-2.0
"""RSLOADER_IOC_LOAD and its dry run."""

import errno
import os

from bench import kernel
from bench.elf import Elf
from bench.files import greet_ko, importer_ko, provider_ko, scripted_ko, tables_ko
from bench.kernel import SYS_FINIT_MODULE, SYS_IOCTL, attribute, modules, syscall, unload
from bench.loaders import (
    IGNORE_VERMAGIC,
    IOC_LOAD,
    by_ioctl,
    by_stock,
    by_stream,
    dry_run,
    request,
)
from bench.paths import DEVICE, PAYLOADS, SAMPLES
from bench.registry import SMALL, test


def device():
    return open(DEVICE, "wb", buffering=0)


@test
def reports_the_name_and_the_phases():
    outcome = by_ioctl(tables_ko).ok()
    assert outcome.text == "module tables\n"
    read, unpack, *others = outcome.phase_ns
    assert read > 0 and unpack == 0 and all(others), outcome.phase_ns


@test
def short_buffer_gets_the_reports_beginning():
    whole = by_ioctl(SAMPLES / "world.ko").fails(errno.ENOENT, "unknown-symbol")
    short = by_ioctl(SAMPLES / "world.ko", report_size=20).fails(errno.ENOENT)
    assert (short.text, short.report_length) == (whole.text[:20], len(whole.text))


@test
def without_a_buffer_the_log_explains():
    by_ioctl(SAMPLES / "world.ko", report_size=0).fails(errno.ENOENT, "unknown-symbol")


@test
def ignoring_vermagic_forces_and_taints():
    for load in (by_ioctl, by_stock):
        other = Elf(greet_ko).set_info("vermagic", "2.6.32 SMP")
        load(other).fails(errno.ENOEXEC)
        load(other, flags=IGNORE_VERMAGIC).ok()
        assert attribute("greet", "taint") == "FOE"
        unload("greet")


@test
def bad_requests():
    by_ioctl(greet_ko, flags=1 << 9).fails(errno.EINVAL, "bad-request", "0x200")
    with device() as file:
        assert syscall(SYS_IOCTL, file.fileno(), IOC_LOAD + 1, 0) == errno.ENOTTY
        assert syscall(SYS_IOCTL, file.fileno(), IOC_LOAD, 0) == errno.EFAULT


def scratch(flags, data):
    with open("/tmp/scratch", "wb") as file:
        file.write(data)
    return os.open("/tmp/scratch", flags)


DESCRIPTORS = {
    "closed": lambda: 999,
    "folder": lambda: os.open("/tmp", os.O_RDONLY),
    "device": lambda: os.open("/dev/zero", os.O_RDONLY),
    "empty": lambda: scratch(os.O_RDONLY, b""),
    "write_only": lambda: scratch(os.O_WRONLY, greet_ko.read_bytes()),
    "being_written": lambda: scratch(os.O_RDWR, greet_ko.read_bytes()),
}


@test(each=DESCRIPTORS)
def unfit_descriptor_gets_the_stock_error(make):
    descriptor = make()
    expected = syscall(SYS_FINIT_MODULE, descriptor, b"", 0)
    assert expected
    with device() as file, kernel.leaves_nothing():
        request(file.fileno(), descriptor).fails(expected, "unreadable")
    os.closerange(descriptor, descriptor + 1)
    if os.path.exists("/tmp/scratch"):
        os.unlink("/tmp/scratch")


@test
def file_position_does_not_matter():
    with device() as file, open(greet_ko, "rb", buffering=0) as module:
        module.seek(100)
        request(file.fileno(), module.fileno()).ok()
        assert module.tell() == 100


@test(each={"ko": ".ko", "o": ".o"})
def dry_run_runs_nothing_and_leaves_nothing(suffix):
    with kernel.leaves_nothing():
        # Setting this parameter would run the module's code, and warn.
        outcome = dry_run((PAYLOADS / "tables").with_suffix(suffix), "warn=1").ok()
    assert "tables: init" not in outcome.log and "tables: dry run passed" in outcome.log


@test(guest=SMALL)
def dry_run_sets_no_taint():
    """In a guest where no other test taints the kernel."""
    tainting = Elf(greet_ko).set_info("staging", "Y").set_info("license", "Proprietary")
    before = kernel.read("/proc/sys/kernel/tainted")
    dry_run(tainting).ok()
    assert kernel.read("/proc/sys/kernel/tainted") == before
    by_ioctl(tainting).ok()
    assert kernel.read("/proc/sys/kernel/tainted") != before


@test
def dry_run_maps_the_module():
    by_stream(provider_ko).ok()
    with kernel.leaves_nothing():
        assert "needs provider" in dry_run(importer_ko).ok().text.splitlines()
    rows = [line.split() for line in dry_run(tables_ko).ok().text.splitlines()]
    regions = [(int(row[1], 16), int(row[2])) for row in rows if row[0] == "region"]
    sections = {row[3]: (int(row[1], 16), int(row[2])) for row in rows if row[0] == "section"}
    for name in (".text", ".init.text", ".data", "__param"):
        address, size = sections[name]
        assert size == Elf(tables_ko).section(name).size
        assert any(start <= address <= start + length - size for start, length in regions), name


@test
def dry_run_does_not_mind_the_loaded_build():
    by_stream(provider_ko).ok()
    dry_run(provider_ko).ok()
    dry_run(Elf(provider_ko).rename("twin")).fails(errno.ENOEXEC, "duplicate-export", "provider")
    assert modules()["provider"][1] == "0"


@test
def dry_run_gives_a_loads_verdict():
    dry_run(importer_ko).fails(errno.ENOENT, "unknown-symbol", "provider_first")
    dry_run(scripted_ko, "result=-5").ok()
