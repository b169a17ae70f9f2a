# SPDX-License-Identifier: GPL-2.0
"""Damaged files, from the lists that `make mutate` writes. None may trouble the kernel."""

import os
import re
from collections import Counter

from bench import kernel
from bench.loaders import by_ioctl, dry_run
from bench.paths import BUILD
from bench.registry import Guest, test

FOLDER = BUILD / "mutate"
GUEST = Guest("mutate", cpus=1)
PARAMETERS = "number=3 flag text=some fixed=other list=1,2 early=1 dyndbg=+p"
# The payload's own code says this, once a boot, when it runs a return that its table has lost.
UNLISTED_RETURN = "Unpatched return thunk in use"


def batches(name, size):
    lines = list(enumerate(kernel.read(FOLDER / name).splitlines(), 1))
    return {f"{at + 1}-{at + size}": lines[at : at + size] for at in range(0, len(lines), size)}


def contents(line):
    name, length, *edits = line.split()
    data = bytearray((FOLDER / name).read_bytes()[: int(length)].ljust(int(length), b"\0"))
    for edit in edits:
        offset, byte = map(int, edit.split("="))
        data[offset] = byte
    return data


def try_each(batch, attempt):
    """Stops at the first mutant that troubles the kernel, and says how the others fared."""
    log, verdicts = kernel.Log(), Counter()
    with kernel.leaves_nothing(), kernel.expected_warning():
        for number, line in batch:
            # If the guest dies, this is the last line on its console.
            kernel.write("/dev/kmsg", f"<1>mutant {number}\n")
            outcome = attempt(number, contents(line))
            lines = "\n".join(log.take())
            if UNLISTED_RETURN in lines:
                verdicts["and-warned-by-its-own-code"] += 1
            else:
                assert not kernel.TROUBLE.search(lines), f"mutant {number}: {line}\n{outcome}"
            code = re.search(r"^error\[(.*?)\]", outcome.text, re.MULTILINE)
            assert bool(code) == bool(outcome.errno), f"mutant {number}: {line}\n{outcome}"
            verdicts[code[1] if code else "accepted"] += 1
    print(*(f"{code}:{count}" for code, count in verdicts.most_common()))


@test(each=batches("anything", 1000), guest=GUEST, timeout=600)
def dry(batch):
    try_each(batch, lambda _, data: dry_run(data))


def load_and_unload(number, data):
    outcome = by_ioctl(data, PARAMETERS if number % 4 < 2 else "")
    if not outcome.errno:
        name = re.search(r"^module (.*)", outcome.text, re.MULTILINE)[1]
        # A mutant may have lost its exit function, and then goes only by force.
        if kernel.try_unload(name):
            assert not kernel.syscall(kernel.SYS_DELETE_MODULE, name.encode(), os.O_TRUNC)
    return outcome


@test(each=batches("around-code", 100), guest=GUEST, timeout=600)
def load(batch):
    try_each(batch, load_and_unload)
