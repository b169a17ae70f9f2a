# SPDX-License-Identifier: GPL-2.0
"""Where things are. The paths are the same in the Debian root and in the guest."""

import errno
import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

KERNEL = os.environ["KERNEL"]
KERNEL_BUILD = Path("/kernels") / KERNEL
SOURCE = Path("/usr/src/linux").resolve()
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


@functools.cache
def known_options():
    """Every option that Kconfig defines, on any machine, in this kernel or the usual one.

    A .config leaves out those whose dependencies are unmet. The list is kept in a file, because
    the search would take minutes in a guest.
    """
    path = FIXTURES / f"options-{release()}"
    if not path.exists():
        grep = ["grep", "-rhoP", "--include=Kconfig*", r"^\s*(menu)?config\s+\K\w+"]
        names = subprocess.check_output([*grep, *{(KERNEL_BUILD / "source").resolve(), SOURCE}])
        FIXTURES.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=FIXTURES, delete=False) as partial:
            partial.write(names)
        os.rename(partial.name, path)
    return set(path.read_text().split())


def kernel_has(feature):
    """`feature` is CONFIG_X, linux-X.Y, or `debian` for Debian's own. A leading ! negates it."""
    if feature.startswith("!"):
        return not kernel_has(feature[1:])
    if feature == "debian":
        return KERNEL.startswith("debian")
    if series := re.fullmatch(r"linux-(\d+\.\d+)", feature):
        return release().startswith(series[1] + ".")
    assert feature.startswith("CONFIG_"), f"there is no feature {feature}"
    if f"\n{feature}=" in _config():
        return True
    assert feature.removeprefix("CONFIG_") in known_options(), f"Linux has no option {feature}"
    return False


def lacking(needs):
    """Those of the features that the kernel does not have. It checks the spelling of all."""
    return [need for need in needs if not kernel_has(need)]


def by_machine(*, x86_64, arm64):
    """The value for the kernel's architecture."""
    return arm64 if kernel_has("CONFIG_ARM64") else x86_64


def contents(source):
    return source.read_bytes() if isinstance(source, Path) else bytes(source)


def installed(name):
    """The file of one of the kernel's own modules, such as `fs/xfs/xfs`."""
    return Path(f"/usr/lib/modules/{release()}/kernel/{name}.ko.xz")


def logged_errno(name):
    """An error as the kernel's log spells it, which goes by its config."""
    return name if kernel_has("CONFIG_SYMBOLIC_ERRNAME") else f"error {getattr(errno, name)}"
