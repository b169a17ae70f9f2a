# SPDX-License-Identifier: GPL-2.0
"""Damaged files, from the lists that `make mutate` writes. None may trouble the kernel."""

import functools
import os
import re
from collections import Counter

from bench import kernel
from bench.loaders import DRY_RUN, IGNORE_VERMAGIC, by_stock, request
from bench.paths import BUILD, DEVICE, SAMPLES
from bench.registry import Guest, test

FOLDER = BUILD / "mutate"
PARAMETERS = "number=3 flag text=some fixed=other list=1,2 early=1 dyndbg=+p"
# The payload's own code says this, once a boot, when it runs a return that its table has lost.
UNLISTED_RETURN = "Unpatched return thunk in use"


def stop_lockdep():
    """Any forced load does that, so some mutant soon would. It slows every allocation."""
    by_stock(SAMPLES / "hello.ko", flags=IGNORE_VERMAGIC).ok()
    kernel.unload("hello")


GUEST = Guest("mutate", cpus=1, setup=stop_lockdep)


def batches(name, size):
    lines = list(enumerate(kernel.read(FOLDER / name).splitlines(), 1))
    return {f"{at + 1}-{at + size}": lines[at : at + size] for at in range(0, len(lines), size)}


@functools.cache
def original(name):
    return (FOLDER / name).read_bytes()


def write_mutant(descriptor, line):
    name, length, *edits = line.split()
    data = bytearray(original(name)[: int(length)].ljust(int(length), b"\0"))
    for edit in edits:
        offset, byte = map(int, edit.split("="))
        data[offset] = byte
    os.pwrite(descriptor, data, 0)
    os.ftruncate(descriptor, len(data))


def try_each(batch, attempt):
    """Stops at the first mutant that troubles the kernel, and says how the others fared."""
    log, verdicts = kernel.Log(), Counter()
    with (
        kernel.leaves_nothing(),
        kernel.expected_warning(),
        open(DEVICE, "wb") as device,
        open(os.memfd_create("mutant"), "rb") as file,
    ):
        submit = functools.partial(request, device.fileno(), file.fileno())
        for number, line in batch:
            # If the guest dies, this is the last line on its console.
            kernel.write("/dev/kmsg", f"<0>mutant {number}\n")
            write_mutant(file.fileno(), line)
            outcome = attempt(number, submit)
            lines = "\n".join(log.take())
            if UNLISTED_RETURN in lines:
                verdicts["and-warned-by-its-own-code"] += 1
            else:
                assert not kernel.TROUBLE.search(lines), f"mutant {number}: {line}\n{outcome}"
            code = re.search(r"^error\[(.*?)\]", outcome.text, re.MULTILINE)
            assert bool(code) == bool(outcome.errno), f"mutant {number}: {line}\n{outcome}"
            verdicts[code[1] if code else "accepted"] += 1
    print(*(f"{code}:{count}" for code, count in verdicts.most_common()))


def load_and_unload(number, submit):
    outcome = submit(PARAMETERS if number % 4 < 2 else "")
    if not outcome.errno:
        name = re.search(r"^module (.*)", outcome.text, re.MULTILINE)[1]
        # A mutant may have lost its exit function, and then goes only by force.
        if kernel.try_unload(name):
            assert not kernel.syscall(kernel.SYS_DELETE_MODULE, name.encode(), os.O_TRUNC)
    return outcome


@test(each=batches("around-code.txt", 100), guest=GUEST, timeout=600)
def load(batch):
    try_each(batch, load_and_unload)


@test(each=batches("anything.txt", 1000), guest=GUEST, timeout=600)
def dry(batch):
    try_each(batch, lambda _, submit: submit(flags=DRY_RUN))
