# SPDX-License-Identifier: GPL-2.0
"""Keeps each file that the kernel refused in a test, for run.py to check it offline."""

import hashlib
import json
from collections import namedtuple
from pathlib import Path

from .command import COMMAND, run
from .kernel import modules
from .paths import release

LARGEST = 8 << 20

# These hang on the kernel's keys, its state, its own verifiers or the module's code.
ONLY_THE_KERNEL_KNOWS = {
    *("untrusted-key", "bad-signature", "blacklisted", "modules-disabled", "already-loaded"),
    *("policy-refuses-stream", "out-of-memory", "bad-btf", "bad-parameter", "init-failed"),
    # These hang on the caller, the request or the memory that is free.
    *("seccomp", "bad-request", "module-area-full"),
}

# inside.py sets these: where to keep the files, and the name of the test.
folder = running = None

_sources = {}


class Refusal(namedtuple("Refusal", "test errno code gate files")):
    """`files` are the refused one and then the loaded ones, or none if the first is too large."""

    def can_be_known_offline(self):
        return self.files and self.code not in ONLY_THE_KERNEL_KNOWS

    def difference_offline(self):
        kernel = f"/lib/modules/{release()}"
        result = run(COMMAND, "check", "--json", "--kernel", kernel, *self.gate, *self.files)
        if result.stdout and self._matches(json.loads(result.stdout)["files"][0]):
            return None
        answer = " ".join((result.stdout + result.stderr).split())
        return f"{self.test}: the kernel gave {self.code}, errno {self.errno}; offline: {answer}"

    def _matches(self, verdict):
        if self.code == "duplicate-export" and len(self.files) > 1:
            return "cannot be loaded together" in str(verdict["notes"])
        codes = [error["code"] for error in verdict["errors"]]
        return verdict["errno"] == self.errno and self.code in codes


def note_loaded(data):
    """The newest module came from `data`. A refusal may be about what it exports."""
    _sources[next(iter(modules()))] = data


def _says(path, text):
    return Path(path).exists() and text in Path(path).read_text()


def _gate():
    if _says("/sys/module/module/parameters/sig_enforce", "Y"):
        return ["--sig-enforce"]
    return ["--lockdown"] if _says("/sys/kernel/security/lockdown", "[integrity]") else []


def _store(data):
    path = folder / hashlib.sha256(data).hexdigest()
    if not path.exists():
        path.write_bytes(data)
    return str(path)


def keep(data, number, code):
    loaded = [_sources[name] for name in modules() if name in _sources]
    files = [*map(_store, [data, *loaded])] if len(data) <= LARGEST else []
    with open(folder / "refusals", "a") as listing:
        print(json.dumps(Refusal(running, number, code, _gate(), files)), file=listing)


def kept_in(run_folder):
    listing = run_folder / "refusals"
    lines = listing.read_text().splitlines() if listing.exists() else []
    return [Refusal(*json.loads(line)) for line in lines]
