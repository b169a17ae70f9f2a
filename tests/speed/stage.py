# SPDX-License-Identifier: GPL-2.0
"""Runs in the Debian root: writes the files and the plan of each boot, and lists the boots."""

import dataclasses
import gzip
import json
import lzma
import re
import subprocess
import sys

import cases
import plan

from bench.paths import BUILD, SAMPLES
from bench.processes import through

FOLDER = BUILD / "speed"


def contents(name, form, corpus):
    if form in ("o", "ko"):
        path = (BUILD / "tests/drivers" if name in cases.DKMS else SAMPLES) / f"{name}.{form}"
        # A .o is checked by its debug data. The stock loader is spared reading that.
        return path.read_bytes() if form == "o" else through("strip --strip-debug $f", path)
    packed = corpus[name].path.read_bytes()
    if form == "xz":
        return packed
    image = lzma.decompress(packed)
    if form == "zst":
        # From a file, as Kbuild does it, the frame states its size.
        zstd = ["zstd", "--stdout", f"--stream-size={len(image)}"]
        return subprocess.run(zstd, input=image, capture_output=True, check=True).stdout
    return {"signed": bytes, "unsigned": plan.unsigned, "gz": gzip.compress}[form](image)


def main(seed, pattern):
    corpus, boots = cases.boots(int(seed))
    (FOLDER / "files").mkdir(parents=True, exist_ok=True)
    for boot in boots:
        if not re.search(pattern, boot.name):
            continue
        for load in boot.loads:
            path = FOLDER / "files" / f"{load.name}.{load.form}"
            if load.form in ("o", "ko") or not path.exists():
                path.write_bytes(contents(load.name, load.form, corpus))
        (FOLDER / f"{boot.name}.plan").write_text(json.dumps(dataclasses.asdict(boot)))
        print(boot.name, boot.cpus, "1" if boot.counts_instructions else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
