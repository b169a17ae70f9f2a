# SPDX-License-Identifier: GPL-2.0
"""Safe code in the module cannot hand src/kernel/ a link that was not checked for it."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

from bench.command import run
from bench.paths import KERNEL_BUILD

PRELUDE = """
use crate::kernel::module::{Admitted, Linked, Unformed};
use crate::link::{self, Environment, Report};
type Other<'a, E> = link::Linked<'a, E>;
"""
# Each is a line, with the error that it must give. The first shows that the rest could compile.
ATTEMPTS = {
    "fn a<'k>(l: &Linked<'k, 'k>, r: &mut Report) { let _ = Unformed::new(l, None, r); }": None,
    "fn b<E>(l: &Other<'_, E>, r: &mut Report) { let _ = Unformed::new(l, None, r); }": "E0308",
    "fn c<'k>(l: &mut Linked<'k, 'k>) { l.info.entry.init = Some(1); }": "E0616",
    "fn d<'k>(l: &mut Linked<'k, 'k>) { l.info().entry.init = Some(1); }": "E0594",
    "fn e<'k>(l: &mut Linked<'k, 'k>) { l.environment().image(); }": "E0596",
    "fn f<'k>(l: &Linked<'k, 'k>) { l.environment().memory.take(); }": "E0616",
    "fn g<'a>(a: &mut Admitted<'a>, other: &'a [u8]) { a.bytes = other; }": "E0616",
}


class Boundary(unittest.TestCase):
    def test_no_way_round_the_link_compiles(self):
        copy = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in "src", "include":
            shutil.copytree(f"/src/{folder}", copy / folder)
        shutil.copy("/src/Kbuild", copy)
        (copy / "src/attempts.rs").write_text("\n".join(ATTEMPTS) + PRELUDE)
        with open(copy / "src/rsloader.rs", "a") as root:
            root.write("mod attempts;\n")
        arguments = KERNEL_BUILD / "make-arguments"
        arguments = arguments.read_text().split() if arguments.exists() else []
        result = run("make", "-C", KERNEL_BUILD, f"M={copy}", *arguments, "src/rsloader.o")
        found = re.findall(r"error\[(\w+)\].*\n *--> \S*attempts\.rs:(\d+)", result.stderr)
        expected = [(code, str(line)) for line, code in enumerate(ATTEMPTS.values(), 1) if code]
        self.assertCountEqual(found, expected, result.stderr)
