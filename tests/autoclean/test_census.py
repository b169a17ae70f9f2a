# SPDX-License-Identifier: GPL-2.0
"""Which of Debian's modules autoclean unloads, and what their init and exit do."""

import fnmatch
import json
import lzma
import re
from pathlib import Path

from bench.command import rsloader
from bench.elf import Elf
from bench.kernel import modules
from bench.paths import release
from bench.processes import through
from bench.registry import fixture, test
from bench.sweeps import demand_loading, sweep

LISTS = Path("/src/src/load/mark/lists.rs")
# With these a module could act on the machine, and import nothing.
PRIVILEGED = r"\t(in[bwls]*|out[bwls]*|wrmsr\w*|msr|hvc|smc|vm\w*call)\s|%[cd][rb][0-9]"


def listed(name):
    return re.findall(r'"(.+?)"', re.search(rf"{name}:.*?;", LISTS.read_text(), re.DOTALL)[0])


def describe(elf):
    symbols = elf.symbols()
    return {
        "imports": [name for name, symbol in symbols.items() if name and symbol.section == 0],
        "exports": [n.removeprefix("__ksymtab_") for n in symbols if n.startswith("__ksymtab_")],
        "runs_by_itself": "init_module" in symbols or "cleanup_module" in symbols,
    }


@fixture(needs=["debian"])
def candidates():
    """All that could qualify by their imports or their name. The guest has the last word."""
    files = Path(f"/usr/lib/modules/{release()}/kernel").rglob("*.ko.xz")
    unpacked = ((file, Elf(lzma.decompress(file.read_bytes()))) for file in files)
    every = {elf.info("name"): describe(elf) | {"file": str(file)} for file, elf in unpacked}
    harmless = re.compile("|".join(map(fnmatch.translate, listed("HARMLESS_IMPORTS"))))
    found, allowed = {}, set()
    while more := {
        name: module
        for name, module in every.items()
        if name not in found and all(harmless.match(i) or i in allowed for i in module["imports"])
    }:
        found |= more
        allowed.update(*(module["exports"] for module in more.values()))
    for module in found.values():
        code = through("objdump -d $f", lzma.decompress(Path(module["file"]).read_bytes()))
        module["is_privileged"] = bool(re.search(PRIVILEGED, code.decode()))
    found |= {name: every[name] for name in listed("STATELESS_MODULES")}
    code_pages = sum("__register_nls" in module["imports"] for module in every.values())
    return json.dumps([len(every), code_pages, found]).encode()


@test(needs=["debian"], timeout=900)
def what_goes_has_nothing_to_lose():
    total, code_pages, described = json.loads(candidates.read_text())
    # Some code pages ask for another in their init, which kmod would load without a mark.
    with demand_loading():
        rsloader("load", "--autoclean", *(module["file"] for module in described.values()))
    assert set(described) <= set(modules())
    # A code page that another has loaded is idle only after that has gone.
    *_, staying = (sweep() for _ in range(5))
    kinds = {"listed": [], "code pages": [], "without init or exit": [], "other": []}
    for name in sorted(set(described) - set(modules())):
        module = described[name]
        assert not module.get("is_privileged"), name
        if name in listed("STATELESS_MODULES"):
            kinds["listed"].append(name)
        elif not module["runs_by_itself"]:
            kinds["without init or exit"].append(name)
        else:
            kinds["code pages" if "/fs/nls/" in module["file"] else "other"].append(name)
    print(f"{sum(map(len, kinds.values()))} of {total} modules are unloaded")
    for kind, names in kinds.items():
        print(f"{len(names)} {kind}: {' '.join(names)}")
    for name in sorted(set(described) & set(staying)):
        print(f"{name} stays: {staying[name]}")
    assert kinds["listed"] == listed("STATELESS_MODULES")
    assert len(kinds["code pages"]) == code_pages
    assert not kinds["other"], "read the init and exit of these"
