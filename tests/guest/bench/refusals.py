# SPDX-License-Identifier: GPL-2.0
"""Keeps each file that the kernel refused in a test, for tests/command to check it offline."""

import hashlib
import json
from pathlib import Path

from .kernel import modules
from .paths import FIXTURES

FOLDER = FIXTURES / "refusals"
LARGEST = 8 << 20

_sources = {}


def note_loaded(data):
    """The newest module came from `data`. A refusal may be about what it exports."""
    _sources[next(iter(modules()))] = data


def _says(path, text):
    return Path(path).exists() and text in Path(path).read_text()


def keep(data, number, code):
    if len(data) > LARGEST:
        return
    case = {
        "errno": number,
        "code": code,
        "sig_enforce": _says("/sys/module/module/parameters/sig_enforce", "Y"),
        "lockdown": _says("/sys/kernel/security/lockdown", "[integrity]"),
    }
    files = [data, *(_sources[name] for name in modules() if name in _sources)]
    folder = FOLDER / hashlib.sha256(b"".join([repr(case).encode(), *files])).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    for number, contents in enumerate(files):
        (folder / str(number)).write_bytes(contents)
    (folder / "case.json").write_text(json.dumps(case))
