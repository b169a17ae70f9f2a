# SPDX-License-Identifier: GPL-2.0
"""The ways in which loading fails in the field: the error number, and the facts that help.

Those of signatures are in test_signatures.py, and files that now simply load in test_forms.py.
"""

import errno
import struct

from bench.elf import SHF_WRITE, THIS_MODULE, Elf
from bench.files import greet_ko, importer_ko, importing, provider_ko, scripted_ko, tables_ko
from bench.kernel import parameter, read
from bench.loaders import OURS, by_ioctl, by_stream, refused
from bench.paths import FLAWED, PAYLOADS, SAMPLES, by_machine, kernel_has, logged_errno, release
from bench.processes import through
from bench.registry import fixture, test

BUILD_ID = ".note.gnu.build-id"


@fixture
def stripped_too_hard():
    return through("strip -s $f", greet_ko)


@fixture(needs=["CONFIG_DEBUG_INFO_BTF_MODULES"])
def without_base_types():
    return through("objcopy -R .BTF.base $f", tables_ko)


@fixture
def plain_compiler_output():
    return through("gcc -c -x c $f -o plain.o; cat plain.o", b"int init_module(void) { return 0; }")


def for_release(other):
    elf = Elf(greet_ko)
    return elf.set_info("vermagic", elf.info("vermagic").replace(release(), other))


def with_smaller_struct(elf):
    return elf.set_data(THIS_MODULE, elf.data(THIS_MODULE)[:-64])


@test(needs=["!CONFIG_MODVERSIONS"])
def another_release():
    headers = f"/lib/modules/{release()}/build"
    refused(for_release("7.1.2-other"), errno.ENOEXEC, "wrong-kernel", "7.1.2-other", headers)


@test
def another_vermagic_option():
    elf = Elf(greet_ko)
    elf.set_info("vermagic", elf.info("vermagic").replace("SMP", "preempt_rt"))
    refused(elf, errno.ENOEXEC, "wrong-kernel", "configs differ", "adds preempt_rt", "lacks SMP")


@test
def another_config_and_size():
    size = Elf(greet_ko).section(THIS_MODULE).size
    sizes = f"{size - 64} bytes in the file", f"{size} in the kernel"
    code = errno.ENOEXEC, "module-struct-size"
    refused(with_smaller_struct(Elf(greet_ko)), *code, *sizes, "release matches", "pahole")
    refused(with_smaller_struct(for_release("7.1.2")), *code, *sizes, "release differs")


MOVES = {"exit_8": (1, -8), "exit_40": (1, -40), "exit_64": (1, -64), "init_8": (0, 8)}


@test(each=MOVES)
def another_config_of_the_same_size(move):
    which, distance = move
    elf = Elf(greet_ko)
    relocations = sorted(elf.relocations(THIS_MODULE), key=lambda relocation: relocation.offset)
    proper = relocations[which].offset
    relocations[which].offset += distance
    elf.set_relocations(THIS_MODULE, relocations)
    facts = f"at offset {proper + distance}", f"at {proper}", "configs differ"
    outcome = refused(elf, errno.ENOEXEC, "module-struct-layout", *facts, stock=False)
    assert "greet: Hello" not in outcome.log


@test(needs=["CONFIG_MODVERSIONS"])
def symbol_versions_differ():
    provider = Elf(provider_ko)
    provider.set_data("__kcrctab", bytes(byte ^ 1 for byte in provider.data("__kcrctab")))
    by_stream(provider).ok()
    facts = "than provider has", "provider_first", "provider_second"
    outcome = refused(importer_ko, errno.EINVAL, "symbol-version", *facts)
    assert outcome.text.count("error[") == 1


@test
def dependency_is_not_loaded():
    facts = "depends on provider", "provider_first", "provider_second"
    refused(importer_ko, errno.ENOENT, "unknown-symbol", *facts)


@test
def symbol_is_not_exported():
    by_stream(provider_ko).ok()
    facts = "not exported", "do_one_initcall"
    refused(importing("do_one_initcall"), errno.ENOENT, "not-exported", *facts)
    if kernel_has("CONFIG_KALLSYMS_ALL"):
        refused(importing("provider_hidden"), errno.ENOENT, "not-exported", "provider_hidden")


@test
def symbol_is_misspelt():
    facts = "schedul_timeout (the nearest is schedule_timeout)", "provider_frist"
    refused(importing("schedul_timeout", "provider_frist"), errno.ENOENT, "unknown-symbol", *facts)


@test
def rust_names_are_demangled():
    mangled = "_RNvNtCs1234567_6kernel5print8nonesuch"
    refused(importing(mangled), errno.ENOENT, "unknown-symbol", "kernel::print::nonesuch")


@test
def gpl_only_symbol():
    by_stream(provider_ko).ok()
    elf = importing("provider_gpl").set_info("license", "All mine")
    refused(elf, errno.ENOENT, "gpl-only", "provider_gpl", "GPL-only", '"All mine"')


@test
def proprietary_provider():
    by_stream(Elf(provider_ko).set_info("license", "Proprietary")).ok()
    facts = "provider_second", "proprietary provider", "init_user_ns"
    refused(importing("init_user_ns"), errno.ENOENT, "proprietary-clash", *facts)


@test
def namespace_is_not_imported():
    by_stream(provider_ko).ok()
    elf, line = importing("provider_spaced", "provider_spaced_too"), 'MODULE_IMPORT_NS("PROVIDER");'
    outcome = refused(elf, errno.EINVAL, "namespace", line, "provider_spaced_too")
    assert outcome.text.count(line) == 1


@test(each=OURS)
def independent_faults_come_together(load):
    by_stream(provider_ko).ok()
    outcome = load(importing("provider_gpl", "nonesuch").set_info("license", "Proprietary"))
    outcome.fails(errno.ENOENT, "gpl-only", "provider_gpl")
    outcome.fails(errno.ENOENT, "unknown-symbol", "nonesuch")


@test
def got_relocation():
    facts = by_machine(x86_64="GOTPCREL", arm64="ADR_GOT_PAGE"), "jiffies", "(in ", "-fPIC"
    refused(FLAWED / "got.ko", errno.ENOEXEC, "unsupported-relocation", *facts)


@test
def relocation_overflow():
    kind = by_machine(x86_64="R_X86_64_32", arm64="R_AARCH64_ADR_PREL_LO21")
    facts = f"{kind} against", ".init.text+0x", "-mcmodel"
    refused(FLAWED / "small.ko", errno.ENOEXEC, "relocation-overflow", *facts)


@test(needs=["CONFIG_DEBUG_INFO_BTF_MODULES"])
def type_data_of_another_build():
    refused(without_base_types, errno.EINVAL, "bad-btf", "another kernel build", "rebuild")


@test(needs=["CONFIG_X86_KERNEL_IBT"])
def no_endbr():
    if " ibt " in read("/proc/cpuinfo"):
        refused(FLAWED / "noendbr.ko", errno.ENOEXEC, "no-endbr", "init", stock=False)
    else:
        assert "flawed: init" in by_stream(FLAWED / "noendbr.ko").ok().log


@test
def no_symbols():
    refused(stripped_too_hard, errno.ENOEXEC, "no-symbols", "strip -g")


@test
def common_symbol():
    refused(FLAWED / "common.ko", errno.ENOEXEC, "common-symbol", "flawed_slots", "-fno-common")


@test
def duplicate_exports():
    by_stream(provider_ko).ok()
    facts = "provider already exports", "provider_first", "provider_gpl", "provider_spaced_too"
    refused(Elf(provider_ko).rename("twin"), errno.ENOEXEC, "duplicate-export", *facts)


@test
def duplicate_of_the_kernels_export():
    elf = Elf(SAMPLES / "hello.ko")
    names = elf.data("__ksymtab_strings").replace(b"hello_greet", b"kstrtoull\0\0")
    elf.set_data("__ksymtab_strings", names)
    refused(elf, errno.ENOEXEC, "duplicate-export", "the kernel already exports kstrtoull")


@test
def too_big_for_the_module_area():
    size = by_machine(x86_64="needs 1258", arm64="needs 2147")
    # Without KASLR the area is larger, and the stock loader takes all memory that there is.
    stock = kernel_has("CONFIG_RANDOMIZE_BASE")
    refused(FLAWED / "huge.ko", errno.ENOMEM, "module-area-full", size, "module area", stock=stock)


@test
def init_fails():
    facts = "was linked", f"init returned -2 ({logged_errno('ENOENT')})"
    refused(scripted_ko, errno.ENOENT, "init-failed", *facts, params="result=-2")


@test
def another_build_is_loaded():
    elf = Elf(greet_ko)
    note = elf.data(BUILD_ID)
    by_stream(elf).ok()
    code = errno.EEXIST, "already-loaded"
    refused(elf, *code, "same build", note[16:].hex(), "reload", params="count=2")
    elf.set_data(BUILD_ID, note[:-4] + b"\x12\x34\x56\x78")
    refused(elf, *code, "different build", note[16:].hex(), "12345678")
    assert parameter("greet", "count") == "1"


@test(each=OURS)
def misspelt_parameter(load):
    (note,) = [line for line in load(greet_ko, "cuont=3").ok().text.splitlines() if "note:" in line]
    assert "cuont" in note and "nearest is count" in note and "who" in note


@test
def object_that_kbuild_did_not_finish():
    refused(plain_compiler_output, errno.ENOEXEC, "not-kbuild", "licence", "make -C", stock=False)
    if kernel_has("CONFIG_UNWINDER_ORC") and kernel_has("CONFIG_X86_KERNEL_IBT"):
        part = PAYLOADS / "tables_main.o"
        refused(part, errno.ENOEXEC, "not-kbuild", "one part", "obj-m", stock=False)


@test
def not_a_module_at_all():
    refused(b"hello, this is only text\n" * 4, errno.ENOEXEC, "not-elf", 'with "hello, t')
    with open("/usr/bin/true", "rb") as program:
        refused(program.read(), errno.ENOEXEC, "not-relocatable", "executable")


@test
def another_architecture():
    data = bytearray(greet_ko.read_bytes())
    number, name = by_machine(x86_64=(183, "arm64"), arm64=(62, "x86-64"))
    struct.pack_into("<H", data, 18, number)
    refused(data, errno.ENOEXEC, "wrong-machine", f"{number} ({name})")


@test
def cut_short():
    data = greet_ko.read_bytes()
    for length in (4, 63, len(data) // 2, len(data) - 1):
        refused(data[:length], errno.ENOEXEC, "truncated", length)


@test
def writable_code():
    elf = Elf(tables_ko)
    elf.section(".text").flags |= SHF_WRITE
    refused(elf, errno.ENOEXEC, "writable-code", ".text")


@test
def text_from_the_file_stays_text():
    by_stream(provider_ko).ok()
    elf = importing("provider_gpl").set_info("license", "a\nerror[forged]: \x1b[2J%s")
    for load in (by_stream, by_ioctl):
        outcome = load(elf).fails(errno.ENOENT, "gpl-only", r"a\x0aerror[forged]: \x1b[2J%s")
        assert "\x1b" not in outcome.log
    refused(Elf(greet_ko).rename("../x"), errno.ENOEXEC, "bad-name", "../x", stock=False)
