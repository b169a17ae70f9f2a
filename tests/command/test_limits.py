# SPDX-License-Identifier: GPL-2.0
"""The command when memory or disk runs out, or its output is its input."""

import os
import resource
import shutil
import signal
import tempfile
import unittest
from pathlib import Path

from bench.command import COMMAND, rsloader, run
from bench.paths import PAYLOADS, SAMPLES, by_machine, installed, release

KERNEL = "--kernel", Path("/lib/modules") / release()
BASE = by_machine(x86_64="0xffffffffc1230000", arm64="0xffff80007a120000")
KERNEL_TEXT = by_machine(x86_64=0xFFFFFFFF81000000, arm64=0xFFFF800080010000)


def limited(kind, size):
    def apply():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(kind, (size, size))

    return {"preexec_fn": apply}


class Memory(unittest.TestCase):
    def test_a_small_address_space_gives_a_result_or_says_so(self):
        words = COMMAND, "check", *KERNEL, installed("fs/xfs/xfs"), SAMPLES / "greet.ko"
        statuses = set()
        for mebibytes in (20, 24, 28, 32, 40, 48, 64, 96, 128, 256):
            result = run(*words, **limited(resource.RLIMIT_AS, mebibytes << 20))
            statuses.add(result.returncode)
            if result.returncode:
                self.assertRegex(result.stdout + result.stderr, "out.of.memory", mebibytes)
        self.assertEqual(statuses, {0, 1})


class Output(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.source = Path(shutil.copy(PAYLOADS / "scripted.ko", self.folder))
        names = run("nm", "--undefined-only", "--just-symbols", self.source).stdout.split()
        self.symbols = self.folder / "System.map"
        lines = (f"{KERNEL_TEXT + 64 * at:x} T {name}\n" for at, name in enumerate(names))
        self.symbols.write_text("".join(lines))
        self.link = "link", *KERNEL, self.source, "--symbols", self.symbols, "--base", BASE, "-o"

    def test_a_failed_link_leaves_the_old_blob(self):
        blob = self.folder / "blob"
        rsloader(*self.link, blob)
        good, files = blob.read_bytes(), set(self.folder.iterdir())
        small = limited(resource.RLIMIT_FSIZE, 4096)
        rsloader(*self.link, blob, status=1, says=["File too large"], **small)
        self.assertEqual((blob.read_bytes(), set(self.folder.iterdir())), (good, files))

    def test_no_input_is_overwritten(self):
        os.link(self.source, self.folder / "hard")
        os.symlink(self.source, self.folder / "soft")
        for output in (self.source, self.symbols, self.folder / "hard", self.folder / "soft"):
            before = output.read_bytes()
            rsloader(*self.link, output, status=1, says=["is an input"])
            self.assertEqual(output.read_bytes(), before)

    def test_a_link_and_a_device_stay_what_they_are(self):
        (self.folder / "blob").touch(0o600)
        (self.folder / "soft").symlink_to("blob")
        rsloader(*self.link, self.folder / "soft")
        blob = (self.folder / "blob").stat()
        self.assertEqual((blob.st_size > 0, blob.st_mode & 0o777), (True, 0o600))
        self.assertGreater(len(rsloader(*self.link, "/dev/fd/1")), 4096)
