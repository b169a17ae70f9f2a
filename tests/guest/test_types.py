# SPDX-License-Identifier: GPL-2.0
"""A file's types are compared with the kernel's, and a plain .o that agrees is not forced."""

import errno

from bench.command import report, rsloader
from bench.elf import Elf
from bench.kernel import attribute, unload
from bench.loaders import IGNORE_MODVERSIONS, IGNORE_VERMAGIC, by_ioctl, by_stream, dry_run, refused
from bench.paths import BUILD, PAYLOADS, SAMPLES, release
from bench.processes import through
from bench.registry import fixture, test

OTHER = PAYLOADS / "other_config"
MISMATCH = errno.ENOEXEC, "type-mismatch"
DIFFERENCES = {
    "size": ("struct sk_buff is ", "the first difference is the member _nfct", "from __alloc_skb"),
    "member": ("struct seq_file is ", "the member op, at offset ", "from seq_putc"),
    "enumerator": ("enum node_stat_item differs: the enumerator NR_SWAPCACHE is ",),
    "prototype": ("__kmalloc_node_noprof takes 3 parameters here and 4 in this kernel",),
}
FLAGS = {"vermagic": IGNORE_VERMAGIC, "modversions": IGNORE_MODVERSIONS}


@fixture
def without_debug_data():
    return through("strip -g --keep-file-symbols $f", SAMPLES / "hello.o")


@fixture(needs=["debian"])
def zlib():
    return through("objcopy --compress-debug-sections=zlib $f", OTHER / "size.o")


@fixture(needs=["debian"])
def zstd():
    return through("objcopy --compress-debug-sections=zstd $f", OTHER / "size.o")


@fixture
def good_zlib():
    return through("objcopy --compress-debug-sections=zlib $f", SAMPLES / "pin.o")


@fixture
def good_zstd():
    return through("objcopy --compress-debug-sections=zstd $f", SAMPLES / "pin.o")


def cut_short(path):
    elf = Elf(path)
    elf.set_data(".debug_abbrev", elf.data(".debug_abbrev")[:20])
    return elf


@test(each={name: SAMPLES / f"{name}.o" for name in ("hello", "pin", "greet")})
def plain_object_is_an_ordinary_module(path):
    log = by_stream(path).ok().log.lower()
    assert attribute(path.stem, "taint") == "OE"
    assert not [word for word in ("forced", "spectre", "retpoline", "source file") if word in log]


@test(needs=["CONFIG_MODULE_FORCE_LOAD"])
def object_without_debug_data_is_forced():
    assert "forced, since the file has no debug data" in dry_run(without_debug_data).ok().text
    by_stream(without_debug_data).ok()
    assert attribute("hello", "taint") == "FOE"


@test(each={name: name for name in DIFFERENCES}, needs=["debian"])
def another_config(name):
    refused(OTHER / f"{name}.o", *MISMATCH, *DIFFERENCES[name], "rebuild", stock=False)


@test(each=FLAGS, needs=["debian"])
def force_flag_waives_the_check(flag):
    by_ioctl(OTHER / "size.o", flags=flag).ok()
    assert attribute("size", "taint") == "FOE"


@test(needs=["debian"])
def ko_is_checked_but_loads_as_under_stock():
    dry_run(OTHER / "size.ko").fails(*MISMATCH, *DIFFERENCES["size"])
    offline = ("--kernel", f"/lib/modules/{release()}")
    rsloader("check", *offline, OTHER / "size.ko", status=1, says=DIFFERENCES["size"])
    by_stream(OTHER / "size.ko").ok()
    assert attribute("size", "taint") == "OE"


@test(each={"zlib": (zlib, good_zlib), "zstd": (zstd, good_zstd)}, needs=["debian"])
def compressed_debug_data(files):
    refused(files[0], *MISMATCH, *DIFFERENCES["size"], stock=False)
    by_stream(files[1]).ok()
    assert attribute("pin", "taint") == "OE"


@test
def damaged_debug_data():
    facts = ".debug_abbrev"
    refused(cut_short(SAMPLES / "hello.o"), errno.ENOEXEC, "bad-debug-data", facts, stock=False)
    assert "its types are not checked" in dry_run(cut_short(SAMPLES / "hello.ko")).ok().text


@test(needs=["debian"])
def provider_is_a_module():
    by_stream(SAMPLES / "hello.ko").ok()
    facts = "hello_greet takes 2 parameters here and 1 in this kernel"
    refused(OTHER / "caller.o", *MISMATCH, facts, stock=False)
    assert "hello_greet" not in dry_run(SAMPLES / "world.o").ok().text

    unload("hello")
    by_stream(SAMPLES / "hello.o").ok()
    assert "untyped provider function hello_greet" in dry_run(SAMPLES / "world.o").ok().text


@test
def check_shows_what_was_not_compared():
    pin = SAMPLES / "pin.o"
    (online,) = report("check", pin)["files"]
    (offline,) = report("check", "--kernel", f"/lib/modules/{release()}", pin)["files"]
    assert online["types"] == offline["types"] and online["types"]["compared_functions"] >= 3
    untyped = [symbol["name"] for symbol in online["types"]["untyped"]]
    assert "misc_register" not in untyped
    rsloader("check", "-v", pin, says=["imports compared", *untyped])


@test(each={"clang": BUILD / "clang/tests/payloads/tables.o"}, needs=["debian"])
def built_by(path):
    (verdict,) = report("check", path)["files"]
    assert verdict["types"]["compared_functions"] >= 10


@test(needs=["CONFIG_RUST"])
def rust_object_is_an_ordinary_module():
    by_stream(SAMPLES / "squares.o").ok()
    assert attribute("squares", "taint") == "OE"


@test(needs=["CONFIG_DYNAMIC_DEBUG"])
def object_of_several_files_has_its_kbuild_name():
    assert "module tables\n" in dry_run(Elf(PAYLOADS / "tables.o").set_info("name", None)).ok().text


@test(needs=["CONFIG_MITIGATION_RETPOLINE"])
def missing_retpolines_are_reported():
    log = by_stream(PAYLOADS / "flawed/noretpoline.o").ok().log
    assert "spectre v2" in log and "retpolines" in log
    # Its calls through pv_ops become direct ones.
    bare = Elf(PAYLOADS / "tables.o").set_info("retpoline", None)
    assert "retpolines" not in by_stream(bare).ok().log
