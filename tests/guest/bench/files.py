# SPDX-License-Identifier: GPL-2.0
"""Files that several tests use, and signing."""

import lzma
import re

from .elf import Elf
from .kernel import read, unload
from .loaders import by_stock
from .paths import KERNEL_BUILD, PAYLOADS, SAMPLES, installed
from .processes import through
from .registry import fixture

SIGNER = "rsloader throwaway"
TRUSTED_SIGNER = "trusted by the tests"
SERIAL = "12:34:AB:CD"
SIGNATURE_MARKER = b"~Module signature appended~\n"


def stripped(source):
    """Without debug data, which is most of a fresh build and slow to edit in a guest."""
    return through("strip -g $f", source)


def _new_key(signer):
    return through(
        "openssl req -x509 -new -nodes -newkey rsa:2048 -days 36500 -keyout key -out cert "
        f"-subj '/CN={signer}' -set_serial 0x{SERIAL.replace(':', '')} 2>/dev/null; cat key cert",
        b"",
    )


@fixture
def throwaway_key():
    return _new_key(SIGNER)


@fixture
def trusted_key():
    return _new_key(TRUSTED_SIGNER)


@fixture
def trusted_certificate():
    return through("openssl x509 -in $f -outform DER", trusted_key)


def trust_key():
    """From now on, the guest trusts what `signed_by_trusted_key` makes."""
    (keyring,) = re.findall(r"(?m)^(\w+) .* \.builtin_trusted_keys:", read("/proc/keys"))
    by_stock(PAYLOADS / "trust.ko", f"keyring=0x{keyring} certificate={trusted_certificate}").ok()
    unload("trust")
    assert TRUSTED_SIGNER in read("/proc/keys")


def signed(source, key=throwaway_key):
    return through(f"{KERNEL_BUILD}/scripts/sign-file sha256 {key} {key} $f", source)


def signed_by_trusted_key(source):
    return signed(source, trusted_key)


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
