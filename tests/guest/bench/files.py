# SPDX-License-Identifier: GPL-2.0
"""Files that several tests use, and signing."""

import lzma

from .elf import Elf
from .paths import KERNEL_BUILD, PAYLOADS, SAMPLES, installed
from .processes import through
from .registry import fixture

SIGNER = "rsloader throwaway"
SERIAL = "12:34:AB:CD"
SIGNATURE_MARKER = b"~Module signature appended~\n"


def stripped(source):
    """Without debug data, which is most of a fresh build and slow to edit in a guest."""
    return through("strip -g $f", source)


@fixture
def throwaway_key():
    return through(
        "openssl req -x509 -new -nodes -newkey rsa:2048 -days 36500 -keyout key -out cert "
        f"-subj '/CN={SIGNER}' -set_serial 0x{SERIAL.replace(':', '')} 2>/dev/null; cat key cert",
        b"",
    )


def signed(source, key=throwaway_key):
    return through(f"{KERNEL_BUILD}/scripts/sign-file sha256 {key} {key} $f", source)


def signed_by_kernel_key(source):
    """For a kernel with the feature `signing-key`."""
    return signed(source, KERNEL_BUILD / "certs/signing_key.pem")


@fixture
def greet_ko():
    return stripped(SAMPLES / "greet.ko")


@fixture
def provider_ko():
    return stripped(PAYLOADS / "provider.ko")


@fixture
def importer_ko():
    return stripped(PAYLOADS / "importer.ko")


@fixture
def scripted_ko():
    return stripped(PAYLOADS / "scripted.ko")


@fixture
def tables_ko():
    return stripped(PAYLOADS / "tables.ko")


@fixture(needs=["debian"])
def dummy_ko():
    return lzma.decompress(installed("drivers/net/dummy").read_bytes())


def importing(first, second="provider_second"):
    """The payload `importer`, with other imports."""
    elf = Elf(importer_ko).set_info("depends", "")
    return elf.edit_symbol("provider_second", second).edit_symbol("provider_first", first)
