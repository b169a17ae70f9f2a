# SPDX-License-Identifier: GPL-2.0
"""`check`, `map`, `link` and `info`, on shared objects."""

import shutil
import struct
import tempfile
import unittest
from pathlib import Path

from bench.command import report, rsloader, run
from bench.elf import Elf
from bench.paths import PAYLOADS, SAMPLES, by_machine, release

KERNEL = "--kernel", Path("/lib/modules") / release()
HELLO = SAMPLES / "hello.so"
TABLES = PAYLOADS / "tables.so"
BASE = 0xFFFFFFFFC1230000


def listed(*options):
    return [line.split() for line in run("nm", *options).stdout.splitlines()]


class Shared(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_check_passes_it_and_finds_it_as_a_provider(self):
        shutil.copy(HELLO, self.folder)
        world = shutil.copy(SAMPLES / "world.ko", self.folder)
        rsloader("check", *KERNEL, world, says=["needs: hello"])
        rsloader("check", *KERNEL, "hello.so", cwd=self.folder, says=["hello.so"])
        rsloader("check", *KERNEL, PAYLOADS / "tables_user.so", TABLES, says=["needs: tables"])

    def test_check_gives_the_reason(self):
        path = PAYLOADS / "shared/percpu.so"
        rsloader("check", *KERNEL, path, status=1, says=["needs-relocatable", "per-CPU"])

    def test_map_has_the_linkers_addresses(self):
        items = report("map", *KERNEL, "--base", hex(BASE), TABLES)["items"]
        ours = {i["name"]: int(i["address"], 16) for i in items if i["kind"] == "global"}
        rows = listed("--defined-only", "--extern-only", TABLES)
        self.assertIn("tables_add", ours)
        self.assertEqual(ours, {name: BASE + int(at, 16) for at, kind, name in rows if kind != "A"})

    def test_link_applies_what_readelf_lists(self):
        names = [row[-1] for row in listed("--undefined-only", TABLES)]
        addresses = {name: 0xFFFFFFFF81000000 + 64 * at for at, name in enumerate(names)}
        symbols, output = self.folder / "System.map", self.folder / "image"
        symbols.write_text("".join(f"{at:x} T {name}\n" for name, at in addresses.items()))
        rsloader("link", *KERNEL, "--symbols", symbols, "--base", hex(BASE), TABLES, "-o", output)
        image, kinds = output.read_bytes(), set()
        jumps = Elf(TABLES).section("__jump_table")
        jump_table = range(jumps.address, jumps.address + jumps.size)
        for row in map(str.split, run("readelf", "-rW", TABLES).stdout.splitlines()):
            kind = row[2].split("_", by_machine(x86_64=3, arm64=2))[-1] if row[2:] else None
            # On arm64 these addresses go on to become distances.
            if kind and row[2].startswith("R_") and int(row[0], 16) in jump_table:
                continue
            if kind == "RELATIVE":
                expected = BASE + int(row[3], 16)
            elif kind in ("64", "ABS64", "GLOB_DAT", "JUMP_SLOT") and row[4] != "__this_module":
                expected = addresses[row[4]] + int(row[6], 16)
            else:
                continue
            kinds.add(kind)
            self.assertEqual(struct.unpack_from("<Q", image, int(row[0], 16))[0], expected, row)
        self.assertEqual(len(kinds), 4)
        rodata = Elf(TABLES).section(".rodata")
        self.assertEqual(image[rodata.address :][: rodata.size], Elf(TABLES).data(".rodata"))

    def test_info_finds_what_it_finds_in_the_ko(self):
        ours, of_ko = report("info", TABLES), report("info", TABLES.with_suffix(".ko"))
        self.assertIn("number", ours["params"])
        self.assertEqual((ours["module"], ours["params"]), ("tables", of_ko["params"]))
        self.assertEqual(ours["exports"], [e for e in of_ko["exports"] if e != "tables_counter"])
        self.assertIn(ours["build_id"], run("readelf", "-n", TABLES).stdout)
