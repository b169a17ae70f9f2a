#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Loads Debian's modules through both loaders and compares the results.

Runs in the Debian root; `make corpus` builds what it needs. Each half of each shard is
kept until one of its inputs changes, so an interrupted run resumes.
"""

import argparse
import gzip
import hashlib
import pickle
import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import facts
import machine
import plan

HERE = Path(__file__).parent
BUILD = Path("build") / machine.KERNEL.name
OUTPUT = BUILD / "tests/corpus"
INIT = OUTPUT / "init"
SYSTEM_CALLS = [HERE / "guest/system.rs", Path("cli/src/device/request.rs")]
STOCK = {"witness": OUTPUT / "witness/witness.ko"}
OURS = STOCK | {"rsloader": BUILD / "rsloader.ko"}
RELEASE = (machine.KERNEL / "include/config/kernel.release").read_text().strip()
FEWEST_COPIES = 200
# `rsloader check` passes every module, so the kernel may refuse one only for its init, or for
# that of a module that it needs.
CHECK_CANNOT_KNOW = re.compile(r"error\[init-failed\]|error\[unknown-symbol\]: the module depends")


def half(
    title: str, modules: list[plan.Module], tools: dict[str, Path], cache: Path
) -> facts.Outcome:
    steps = plan.steps(modules, list(tools))
    key = hashlib.sha256("".join([*map(str, steps), machine.QEMU, machine.COMMAND_LINE]).encode())
    inputs = [HERE / "guest/main.rs", HERE / "witness/witness.c", *SYSTEM_CALLS]
    for path in inputs + [tools[name] for name in tools if name not in STOCK]:
        key.update(path.read_bytes())
    kept = cache / RELEASE / f"{title}.{key.hexdigest()[:16]}"
    if kept.exists():
        return facts.digest(pickle.loads(gzip.decompress(kept.read_bytes())))

    print(f"# {title}: loading {len(modules)} modules", flush=True)
    files = tools | {module.name: module.path for module in modules}
    records = machine.run(INIT, steps, files, OUTPUT / f"{title}.console")
    kept.parent.mkdir(parents=True, exist_ok=True)
    for stale in kept.parent.glob(f"{title}.*"):
        stale.unlink()
    partial = kept.with_suffix(".partial")
    partial.write_bytes(gzip.compress(pickle.dumps(records), compresslevel=1))
    partial.rename(kept)
    return facts.digest(records)


def differences(stock: facts.Outcome, ours: facts.Outcome) -> Iterator[tuple[str, str]]:
    for name in stock.facts | ours.facts:
        expected, found = stock.facts[name], ours.facts[name]
        if expected.get("load") != found.get("load"):
            yield (
                name,
                f"load: stock {expected.get('load')}, rsloader {found.get('load')}",
            )
            yield from ((name, f"  {line}") for line in ours.reports[name].splitlines())
            continue
        if found.get("load", "0") != "0" and not CHECK_CANNOT_KNOW.search(ours.reports[name]):
            yield name, f"`check` passes it, and the kernel says: {ours.reports[name]}"
        for about in expected | found:
            one, other = expected.get(about, "absent"), found.get(about, "absent")
            if one != other:
                lines = zip_longest(one.split("\n"), other.split("\n"))
                first = next(pair for pair in lines if pair[0] != pair[1])
                yield name, f"{about}: stock {first[0]!r}, rsloader {first[1]!r}"
    for name, (_, wrong) in ours.copies.items():
        yield from ((name, line) for line in wrong)


class Totals:
    """Counts each module once, though many shards may load it as a dependency."""

    def __init__(self) -> None:
        self.modules: dict[str, Counter[str]] = {}
        self.copies: dict[str, int] = {}
        self.veneers: dict[str, int] = {}
        self.different: set[str] = set()

    def add(self, outcome: facts.Outcome) -> None:
        self.copies |= {name: size for name, (size, _) in outcome.copies.items() if size}
        self.veneers |= outcome.veneers
        for name, known in outcome.facts.items():
            if verdict := known.get("load"):
                counts = self.modules[name] = Counter(["modules"])
                counts["loaded" if verdict == "0" else f"refused with {verdict}"] = 1
                counts["unloaded"] = known.get("unload") == "0"
                counts["with BTF"] = "btf" in known
                counts["sysfs entries"] = sum(about.startswith("sysfs/") for about in known)
                counts["kallsyms entries"] = len(known.get("kallsyms", "").splitlines())
                counts["ftrace sites"] = len(known.get("ftrace", "").splitlines())

    def lines(self) -> Iterator[str]:
        for what, count in sum(self.modules.values(), Counter()).items():
            yield f"{count:>10,} {what}"
        if self.veneers:
            yield f"{sum(self.veneers.values()):>10,} branches followed through their veneers"
        size = sum(self.copies.values())
        yield f"{len(self.copies):>10,} compared byte for byte, {size:,} bytes"
        yield f"{len(self.different):>10,} differ from stock"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these shards, or these modules")
    parser.add_argument("--sample", type=int, help="so many modules, besides any that are named")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--stock-only", action="store_true", help="just fill the cache")
    parser.add_argument("--cache", type=Path, default=OUTPUT / "cache")
    return parser.parse_args()


def choose(options: argparse.Namespace, corpus: dict[str, plan.Module]) -> dict[str, list[str]]:
    shards = plan.shards(list(corpus))
    if not options.sample and set(options.names) <= set(shards):
        return {name: shards[name] for name in options.names or shards}
    if unknown := set(options.names) - set(corpus):
        sys.exit(f"corpus: {RELEASE} has no module named {', '.join(sorted(unknown))}")
    if options.sample:
        chosen = {*options.names, *plan.sample(corpus, options.sample, options.seed)}
        return plan.shards([name for name in corpus if name in chosen], "sample")
    return {"chosen": options.names}


def main() -> bool:
    options = arguments()
    corpus = plan.read_corpus(RELEASE)
    left_out = set(plan.read_list(HERE / "left-out.txt"))
    shards = choose(options, corpus)
    totals, passed = Totals(), True

    print(f"TAP version 13\n1..{len(shards)}")
    for number, (title, names) in enumerate(shards.items(), 1):
        modules = plan.in_load_order(names, corpus, left_out)
        try:
            stock = half(f"{title}-stock", modules, STOCK, options.cache)
            if options.stock_only:
                totals.add(stock)
                print(f"ok {number} {title} # SKIP only the stock half was asked for")
                continue
            ours = half(f"{title}-rsloader", modules, OURS, options.cache)
            wrong = list(differences(stock, ours))
            totals.add(ours)
        except machine.GuestDied as error:
            wrong = [(title, line) for line in str(error).splitlines()]
        totals.different |= {name for name, _ in wrong}
        lines = [f"# {name}: {line}\n" for name, line in wrong]
        (OUTPUT / f"{title}.differences").write_text("".join(lines))
        print(*lines[:40], sep="", end="")
        if lines[40:]:
            print(f"# {len(lines[40:])} more lines are in {OUTPUT}/{title}.differences")
        print(f"{'not ok' if wrong else 'ok'} {number} {title}", flush=True)
        passed &= not wrong

    print(*(f"# {line}" for line in totals.lines()), sep="\n")
    if shards == plan.shards(list(corpus)) and not options.stock_only:
        print(f"# {len(left_out):>10,} left out")
        if len(totals.copies) < FEWEST_COPIES:
            sys.exit(f"corpus: fewer than {FEWEST_COPIES} modules were placed alike")
    return passed


if __name__ == "__main__":
    sys.exit(not main())
