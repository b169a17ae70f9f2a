# SPDX-License-Identifier: GPL-2.0
"""Imports that a module declares with import_kallsyms."""

import errno
import re
from collections import Counter

from test_signatures import under_each_gate

from bench import kernel
from bench.command import rsloader
from bench.elf import Elf
from bench.files import importing, provider_ko, signed_by_trusted_key, stripped
from bench.kernel import Log, attribute, parameter, try_unload
from bench.loaders import OURS, by_stock, by_stream, dry_run, refused
from bench.paths import PAYLOADS, SAMPLES
from bench.registry import fixture, test


@fixture
def census_ko():
    return stripped(SAMPLES / "census.ko")


@fixture
def trusted_census():
    return signed_by_trusted_key(census_ko)


def declaring(name):
    return importing(name, "oops_in_progress").set_info("import_kallsyms", name)


def refused_here(file, number, code, *facts):
    """Only a running kernel knows its unexported symbols, so `refused` must not keep the file."""
    with kernel.leaves_nothing():
        for load in *OURS.values(), dry_run:
            load(file).fails(number, code, *facts)


@test
def sample_calls_and_reads():
    text = rsloader("run", census_ko)
    processes, threads = map(int, re.search(r"(\d+) processes, (\d+) threads", text).groups())
    assert 10 < processes <= threads < 1000
    by_stock(census_ko).fails(errno.ENOENT)


@test(each=OURS, needs=["CONFIG_AUDIT"])
def it_taints_and_is_logged_and_audited(load):
    log = Log()
    with kernel.setting("/proc/sys/kernel/printk_ratelimit", 0):
        load(census_ko).ok()
        for symbol in "nr_processes", "nr_threads":
            record = f'op=rsloader-import-kallsyms name="census" errno=0 symbol="{symbol}"'
            kernel.wait_for(lambda record=record: record in log, record)
    assert re.search("linked through kallsyms: nr_[a-z]+, nr_", str(log))
    assert "F" in attribute("census", "taint")


@test
def symbol_of_a_module_holds_that_module():
    by_stock(provider_ko).ok()
    by_stream(declaring("provider_hidden")).ok()
    assert parameter("importer", "first") == "7" and try_unload("provider") == errno.EWOULDBLOCK


@test
def undeclared_it_stays_an_error():
    file = Elf(census_ko).set_info("import_kallsyms", "nr_threads")
    refused_here(file, errno.ENOENT, "not-exported", "nr_processes")


@test
def export_rules_still_hold():
    by_stock(provider_ko).ok()
    refused_here(declaring("provider_spaced"), errno.EINVAL, "namespace")
    refused_here(declaring("provider_private"), errno.EINVAL, "private-symbol")


@test
def it_needs_a_free_licence():
    file = Elf(census_ko).set_info("license", "Mine")
    refused(file, errno.EPERM, "kallsyms-refused", '"Mine"', stock=False)


@test
def missing_or_freed_symbol():
    refused_here(declaring("no_such_thing"), errno.ENOENT, "unknown-symbol", "no_such_thing")
    refused_here(declaring("start_kernel"), errno.ENOENT, "not-exported", "init memory")


@test(needs=["CONFIG_LIVEPATCH"])
def freed_symbol_of_a_live_patch():
    by_stock(PAYLOADS / "patch.ko").ok()
    try:
        kernel.settle_patch()
        refused_here(declaring("init_module"), errno.ENOENT, "not-exported", "init_module")
        dry_run(declaring("tables_functions")).ok()
    finally:
        kernel.settle_patch(enabled=False)


@test
def ambiguous_name_is_refused_with_its_candidates():
    rows = [line.split() for line in kernel.read("/proc/kallsyms").splitlines()]
    counts = Counter(row[2] for row in rows)
    name = next(r[2] for r in rows if counts[r[2]] == 3 and r[2].isidentifier() and len(r) == 3)
    (start,) = (int(row[0], 16) for row in rows if row[2] == "_stext")
    places = [f"vmlinux{int(r[0], 16) - start:+#x}" for r in rows if r[2] == name and len(r) == 3]
    refused_here(declaring(name), errno.EINVAL, "ambiguous-symbol", "3 symbols", *places)

    by_stock(Elf(provider_ko).edit_symbol("provider_hidden", "nr_threads")).ok()
    refused_here(census_ko, errno.EINVAL, "ambiguous-symbol", "nr_threads: vmlinux+", ", provider")


@test(needs=["CONFIG_X86_KERNEL_IBT"])
def address_of_a_sealed_function_is_refused():
    facts = "address of nr_processes", "__param"
    refused_here(declaring("nr_processes"), errno.ENOEXEC, "sealed-function", *facts)


@test(needs=["CONFIG_X86_KERNEL_IBT"])
def shared_object_may_only_call_a_sealed_function():
    file = (PAYLOADS / "sealed.so").read_bytes()
    assert re.search(r"sealed: \d\d+ processes", by_stream(file).ok().log)
    kernel.unload("sealed")
    file = file.replace(b"nr_threads", b"nr_running")
    refused_here(file, errno.ENOEXEC, "sealed-function", "address of nr_running")


@under_each_gate()
def even_a_trusted_file_is_refused(gate):
    refused(trusted_census, errno.EPERM, "kallsyms-refused", gate.name, stock=False)


@under_each_gate()
def unsigned_file_is_refused(gate):
    refused(census_ko, gate.errno, "unsigned", gate.name)
