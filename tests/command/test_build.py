# SPDX-License-Identifier: GPL-2.0
"""The module's build stops on a kernel that it does not know, and names the reason."""

import tempfile
import unittest
from pathlib import Path

from bench.command import run
from bench.paths import KERNEL_BUILD

CASES = {
    ("PATCHLEVEL=1",): ["supports Linux", "7.3", "is 7.1"],
    ("VERSION=8", "PATCHLEVEL=3"): ["supports Linux", "is 8.3"],
    ("CONFIG_ARM64=y", "PATCHLEVEL=2"): ["supports Linux 7.3 on arm64", "is 7.2"],
    ("CONFIG_ARM64=", "CONFIG_X86_64="): ["CONFIG_X86_64=y"],
    ("CONFIG_KPROBES=", "CONFIG_XZ_DEC=m"): ["with CONFIG_KPROBES=y CONFIG_XZ_DEC=y"],
    ("CONFIG_RUST=",): ["with CONFIG_RUST=y"],
    ("CONFIG_RANDSTRUCT=y",): ["without CONFIG_RANDSTRUCT"],
}


class Build(unittest.TestCase):
    def stops(self, facts, kernel, *settings):
        with tempfile.TemporaryDirectory() as output:
            result = run("make", "-C", kernel, "M=/src", f"MO={output}", *settings)
            self.assertNotEqual(result.returncode, 0)
            for fact in facts:
                self.assertIn(fact, result.stderr)
            self.assertEqual([*Path(output).rglob("*.o"), *Path(output).rglob("*.ko")], [])

    def test_another_series_or_config_is_named(self):
        for settings, facts in CASES.items():
            with self.subTest(settings):
                self.stops(facts, KERNEL_BUILD, *settings)

    def test_headers_alone_are_not_enough(self):
        headers = max(Path("/usr/src").glob("linux-headers-*-amd64"))
        self.stops(["whole source", "only its headers"], headers)
