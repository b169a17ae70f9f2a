#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Rebuilds small drivers of the kernel's own as plain objects, none of which may be refused.

Runs in the root, and prints how many of their imported functions had their types compared.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

COUNT = 100
MAX_SOURCE_BYTES = 6000
KERNEL = Path("/kernels/debian")
SOURCE = KERNEL / "source"
INSTALLED = Path("/lib/modules", (KERNEL / "include/config/kernel.release").read_text().strip())
OUTPUT = Path("/src/build/debian/tests/in-tree")


def stands_alone(source: Path) -> bool:
    """Whether it is a whole module, and small, and needs no flags of its folder's."""
    if not source.exists() or source.stat().st_size > MAX_SOURCE_BYTES:
        return False
    makefile = source.with_name("Makefile")
    special = rf"(?i)flags|\b{re.escape(source.stem)}-(y|objs|\$)"
    return makefile.exists() and not re.search(special, makefile.read_text())


def chosen() -> list[Path]:
    """One from each of as many folders as there are, then a second from each, and so on."""
    ranked, taken = [], {}
    for line in (INSTALLED / "modules.order").read_text().split():
        source = SOURCE / re.sub(r"\.ko.*", ".c", line.removeprefix("kernel/"))
        if line.startswith("kernel/drivers/") and stands_alone(source):
            taken[source.parent] = taken.get(source.parent, 0) + 1
            ranked.append((taken[source.parent], source))
    return [source for _, source in sorted(ranked)[:COUNT]]


def build(sources: list[Path]) -> list[str]:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for source in sources:
        wrapper = OUTPUT / source.name
        if not wrapper.exists():
            wrapper.write_text(f'#include "{source}"\n')
    objects = [f"{source.stem}.o" for source in sources]
    (OUTPUT / "Kbuild").write_text(f"obj-m := {' '.join(objects)}\n")
    make = ["make", "-s", f"-j{os.cpu_count()}", "-C", KERNEL, f"M={OUTPUT}", "./"]
    subprocess.run(make, check=True)
    return objects


def main() -> None:
    objects = build(chosen())
    check = ["/src/build/bin/rsloader", "check", "--json", "--kernel", INSTALLED, *objects]
    result = subprocess.run(check, cwd=OUTPUT, stdout=subprocess.PIPE, check=False)
    verdicts = json.loads(result.stdout)["files"]
    failed = [verdict for verdict in verdicts if verdict["errors"] or "types" not in verdict]
    for verdict in failed:
        print(json.dumps(verdict, indent=2))
    types = [verdict["types"] for verdict in verdicts if verdict not in failed]
    compared = sum(each["compared_functions"] for each in types)
    untyped = sum(symbol["is_function"] for each in types for symbol in each["untyped"])
    print(f"{len(types)} of {len(verdicts)} drivers pass")
    print(f"{compared} of their {compared + untyped} imported functions were compared")
    sys.exit(len(types) != COUNT)


if __name__ == "__main__":
    main()
