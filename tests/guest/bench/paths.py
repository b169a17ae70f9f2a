# SPDX-License-Identifier: GPL-2.0
"""Where things are. The paths are the same in the Debian root and in the guest."""

import errno
import functools
import os
from pathlib import Path

KERNEL = os.environ["KERNEL"]
KERNEL_BUILD = Path("/kernels") / KERNEL
BUILD = Path("/src/build") / KERNEL
RSLOADER = BUILD / "rsloader.ko"
SAMPLES = BUILD / "samples"
PAYLOADS = BUILD / "tests/payloads"
FLAWED = PAYLOADS / "flawed"
FIXTURES = BUILD / "fixtures"
DEVICE = "/dev/rsloader"


@functools.cache
def release():
    return (KERNEL_BUILD / "include/config/kernel.release").read_text().strip()


@functools.cache
def _config():
    return (KERNEL_BUILD / ".config").read_text()


def kernel_has(feature):
    """`feature` is CONFIG_X, !CONFIG_X, linux-X.Y, `debian` for Debian's own, or `signing-key`."""
    if feature.startswith("!"):
        return not kernel_has(feature[1:])
    if feature == "debian":
        return KERNEL.startswith("debian")
    if feature.startswith("linux-"):
        return release().startswith(feature.removeprefix("linux-") + ".")
    if feature == "signing-key":
        return (KERNEL_BUILD / "certs/signing_key.pem").exists()
    assert feature.startswith("CONFIG_"), feature
    return f"\n{feature}=" in _config()


def by_machine(*, x86_64, arm64):
    """The value for the kernel's architecture."""
    return arm64 if kernel_has("CONFIG_ARM64") else x86_64


def installed(name):
    """The file of one of the kernel's own modules, such as `fs/xfs/xfs`."""
    return Path(f"/usr/lib/modules/{release()}/kernel/{name}.ko.xz")


def logged_errno(name):
    """An error as the kernel's log spells it, which goes by its config."""
    return name if kernel_has("CONFIG_SYMBOLIC_ERRNAME") else f"error {getattr(errno, name)}"
