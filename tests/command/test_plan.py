# SPDX-License-Identifier: GPL-2.0
"""`load --dry-run` against `modprobe --show-depends`. Nothing here loads anything."""

import os
import random
import re
import unittest
from pathlib import Path

from bench.command import rsloader, run
from bench.paths import SAMPLES, kernel_has, release

FOLDER = Path("/lib/modules") / release()
DRY_RUN = "load", "--dry-run", "--kernel", FOLDER


def sample(count):
    """Half names and half aliases, among them every module that has soft dependencies."""
    pick = random.Random(os.environ.get("SEED") or "0")
    names = re.findall(r"(?m)([^/]+)\.ko\S*:", (FOLDER / "modules.dep").read_text())
    soft = sorted(set(re.findall(r"softdep (\S+)", (FOLDER / "modules.softdep").read_text())))
    aliases = re.findall(r"(?m)^alias ([^ \[]+) \S+$", (FOLDER / "modules.alias").read_text())
    aliases = [re.sub(r"[*?]", "0", alias) for alias in pick.sample(aliases, count // 2)]
    return soft + pick.sample(names, count // 2 - len(soft)) + aliases


def by_modprobe(*words):
    """Its lines in our words. It repeats a module that is needed twice, and loads it once."""
    result = run("modprobe", "--show-depends", "--set-version", release(), "--all", *words)
    assert result.returncode == 0, result
    lines = (re.sub("^insmod /", "load /usr/", line).strip() for line in result.stdout.splitlines())
    return list(dict.fromkeys(lines))


class Plan(unittest.TestCase):
    def test_500_names_and_aliases_come_in_modprobes_order(self):
        for word in sample(500):
            with self.subTest(word):
                if expected := by_modprobe(word):
                    self.assertEqual(rsloader(*DRY_RUN, word).splitlines(), expected)
                else:
                    rsloader(*DRY_RUN, word, status=1, says=["blacklists"])

    def test_so_do_many_at_once(self):
        words = sample(200)
        self.assertEqual(rsloader(*DRY_RUN, *words).splitlines(), by_modprobe(*words))

    @unittest.skipUnless(kernel_has("CONFIG_SND_INTEL8X0M"), "needs CONFIG_SND_INTEL8X0M")
    def test_parameters_follow_those_of_the_configuration(self):
        text = rsloader(*DRY_RUN, "snd-intel8x0m", "index=3", "id=a b", "dummy")
        self.assertRegex(text, r'snd-intel8x0m.ko.xz index=-2 index=3 id="a b"\n.*dummy.ko.xz\n')

    def test_a_file_comes_after_the_one_beside_it(self):
        lines = rsloader(*DRY_RUN, SAMPLES / "world.ko").splitlines()
        self.assertEqual(lines, [f"load {SAMPLES}/{name}.ko" for name in ("hello", "world")])

    def test_what_cannot_work_is_refused(self):
        rsloader(*DRY_RUN, "dummy", "nonesuch", status=1, says=["nonesuch not found"])
        rsloader(*DRY_RUN, "./nonesuch.ko", status=1, says=["No such file"])
        rsloader(*DRY_RUN, "dummy", "numdumies=1", status=1, says=["nearest is numdummies"])
        rsloader(*DRY_RUN, "virtiofs", "a=1", status=1, says=["built into the kernel"])
        both = SAMPLES / "greet.ko", SAMPLES / "greet.o"
        rsloader(*DRY_RUN, *both, status=1, says=["are both greet"])
