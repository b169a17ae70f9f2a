# SPDX-License-Identifier: GPL-2.0
"""Running the `rsloader` command, under its own name or one of kmod's."""

import json
import subprocess
import tempfile
from pathlib import Path

from .elf import Elf
from .paths import contents

BIN = Path("/src/build/bin")
COMMAND = BIN / "rsloader"
LINKS = BIN / "kmod"


def run(*words, **options):
    words = [str(word) for word in words]
    return subprocess.run(words, capture_output=True, text=True, errors="replace", **options)


def rsloader(*words, status=0, says=(), **options):
    """All that the command prints. It must end with `status` and say each of `says`."""
    result = run(COMMAND, *words, **options)
    text = result.stdout + result.stderr
    assert result.returncode == status, f"status {result.returncode}:\n{text}"
    for fact in says:
        assert str(fact) in text, f"{fact!r} is not in:\n{text}"
    return text


def report(*words, status=0):
    return json.loads(rsloader(*words, "--json", status=status))


def statuses(*words, status=0):
    return {m["module"]: m["status"] for m in report(*words, status=status)["modules"]}


def folder_of(**files):
    """A new folder that holds NAME.ko for each argument."""
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)
    for name, source in files.items():
        (folder / f"{name}.ko").write_bytes(contents(source))
    return folder


def another_build(source):
    elf, note = Elf(source), ".note.gnu.build-id"
    return elf.set_data(note, elf.data(note)[:-4] + b"\x12\x34\x56\x78")
