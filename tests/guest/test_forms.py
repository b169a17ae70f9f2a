# SPDX-License-Identifier: GPL-2.0
"""Files in every form that people hold them, alone and several to a stream."""

import errno
import gzip
import lzma

from bench.elf import Elf
from bench.files import greet_ko, provider_ko, signed, tables_ko
from bench.kernel import leaves_nothing, modules, parameter, state_of, unload
from bench.loaders import OURS, by_ioctl, by_stream, refused
from bench.paths import PAYLOADS, SAMPLES, by_machine
from bench.processes import through
from bench.registry import fixture, test

FILTER = by_machine(x86_64="--x86", arm64="--arm64")
RECIPES = {
    "with_debug_data": "",
    "stripped": "strip -g $f",
    "stripped_of_unneeded": "strip --strip-unneeded $f",
    "compressed_debug_data": "objcopy --compress-debug-sections $f",
    "xz_crc32": "strip -g $f; xz -c --check=crc32 --lzma2=dict=1MiB $f",
    "xz_crc64": "strip -g $f; xz -c $f",
    "xz_sha256": "strip -g $f; xz -c --check=sha256 $f",
    "xz_no_check": "strip -g $f; xz -c --check=none $f",
    "xz_blocks": "strip -g $f; xz -c -T2 --block-size=4096 $f",
    "xz_blocks_without_sizes": "strip -g $f; xz -c -T1 --block-size=4096 $f",
    "xz_large_dictionary": "strip -g $f; xz -c -T1 --lzma2=dict=256MiB,mf=hc3 $f",
    "xz_branch_filter": f"strip -g $f; xz -c {FILTER} --lzma2 $f",
    "xz_padded": "strip -g $f; xz -c $f; head -c 8 /dev/zero",
    "xz_two_streams": "strip -g $f; head -c 5000 $f | xz; tail -c +5001 $f | xz",
    "gzip": "strip -g $f; gzip -9 -c $f",
    "gzip_two_members": "strip -g $f; head -c 5000 $f | gzip; tail -c +5001 $f | gzip",
    "zstd": "strip -g $f; zstd -19 -c $f",
    "zstd_from_a_pipe": "strip -g $f; zstd --long=27 < $f",
    "zstd_two_frames": "strip -g $f; split -n 2 $f part; zstd -q -c parta?",
    "zstd_parallel": "strip -g $f; pzstd -q -c $f",
}


def made_by(name, recipe, source=PAYLOADS / "tables.ko"):
    def make():
        return through(recipe, source)

    make.__name__ = name
    return fixture(make)


FILES = {name: made_by(name, recipe) for name, recipe in RECIPES.items()}
FILES["object_xz"] = made_by("object_xz", "strip -g $f; xz -c $f", PAYLOADS / "tables.o")


@fixture
def signed_object():
    return signed(PAYLOADS / "tables.o")


@fixture
def signed_then_zstd():
    return through("zstd -c $f", signed(tables_ko))


@fixture
def signed_twice():
    return signed(signed(tables_ko))


@fixture
def many_sections():
    """More than ELF's header can count, so the count is in section 0."""
    script = """seq 66000 | sed 's/.*/.section .pad&,""\\n.byte 0/' | as -o pad.o
        ld -r -z noexecstack $f pad.o -o out; cat out"""
    return through(script, tables_ko)


FILES |= {"signed_object": signed_object, "signed_then_zstd": signed_then_zstd}
FILES |= {"signed_twice": signed_twice, "many_sections": many_sections}


@test(each=FILES)
def loads(file):
    for load in OURS.values():
        load(file).ok()
        assert state_of("tables")["sealed"] == 42
        unload("tables")


@test
def two_sections_of_one_name():
    by_stream(Elf(tables_ko).rename_section(".exit.text", ".text")).ok()
    assert state_of("tables")["call"] == 1


DECODED = "xz_crc64", "xz_blocks", "gzip", "zstd", "zstd_from_a_pipe"


@test(each={name: FILES[name] for name in DECODED})
def damaged_compression_is_refused(file):
    data = file.read_bytes()
    flipped = bytearray(data)
    flipped[len(data) // 2] ^= 0x10
    for damaged in (data[:-1], data[: len(data) // 2], flipped):
        refused(damaged, errno.EINVAL, "bad-compression", stock=False)


@test(each={"short": -1, "long": 1})
def zstd_frame_that_misstates_its_size_is_refused(error):
    data = bytearray(FILES["zstd"].read_bytes())
    single_segment = 0x20
    assert data[4] & single_segment
    field = slice(5, 5 + (1 << (data[4] >> 6)))
    size = int.from_bytes(data[field], "little") + error
    data[field] = size.to_bytes(field.stop - field.start, "little")
    refused(data, errno.EINVAL, "bad-compression", stock=False)


@test(each={name: FILES[name] for name in ("stripped", *DECODED)})
def trailing_bytes_are_refused(file):
    refused(file.read_bytes() + b"junk!", errno.ENOEXEC, "trailing-bytes", "5 bytes", stock=False)


@test
def objects_load_in_order():
    stream = [
        (SAMPLES / "hello.o").read_bytes(),
        lzma.compress((SAMPLES / "world.ko").read_bytes(), preset=0),
        b"params: number=5\n",
        signed_then_zstd.read_bytes(),
        gzip.compress(provider_ko.read_bytes()),
        greet_ko.read_bytes(),
    ]
    by_stream(b"".join(stream)).ok()
    assert list(modules())[:5] == ["greet", "provider", "tables", "world", "hello"]
    assert parameter("tables", "number") == "5"


@test
def signed_objects_share_a_stream():
    by_stream(signed_object.read_bytes() + greet_ko.read_bytes()).ok()
    assert {"tables", "greet"} <= set(modules())


@test
def one_compressed_file_holds_several_objects():
    by_stream(gzip.compress(provider_ko.read_bytes() + greet_ko.read_bytes())).ok()
    assert {"provider", "greet"} <= set(modules())


@test
def stream_stops_at_the_first_failure():
    files = provider_ko, SAMPLES / "world.ko", greet_ko
    by_stream(b"".join(file.read_bytes() for file in files)).fails(errno.ENOENT, "unknown-symbol")
    assert {"provider", "world", "greet"} & set(modules()) == {"provider"}


@test
def descriptor_holds_one_object():
    with leaves_nothing():
        both = provider_ko.read_bytes() + greet_ko.read_bytes()
        by_ioctl(both).fails(errno.ENOEXEC, "trailing-bytes")
