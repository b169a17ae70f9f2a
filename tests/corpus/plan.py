# SPDX-License-Identifier: GPL-2.0
"""Which modules a guest loads, in what order and in what form."""

import lzma
import random
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

SHARD_SIZE = 425
SIGNATURE_MARK = b"~Module signature appended~\n"
LARGEST_COPY = 1 << 20  # compressed; the witness's buffer holds any module below this
# Its init would run a self-test of many minutes.
PARAMETERS = {"test_bpf": "test_suite=test_tail_calls"}


@dataclass(frozen=True)
class Module:
    name: str
    path: Path
    needs: tuple[str, ...]

    def one_in(self, count: int, purpose: str) -> bool:
        return zlib.crc32(f"{self.name} {purpose}".encode()) % 1009 % count == 0

    @property
    def form(self) -> str:
        """Unpacking costs an emulated guest more than the rest of a large load."""
        return "xz" if self.one_in(8, "xz") else "signed"

    @property
    def route(self) -> str:
        return "stream" if self.one_in(2, "stream") else "ioctl"

    @property
    def copied(self) -> bool:
        return self.one_in(6, "copy") and self.path.stat().st_size < LARGEST_COPY


@dataclass(frozen=True)
class Step:
    action: str
    loader: str
    name: str
    form: str

    def __str__(self) -> str:
        request = f"/{self.name}.{self.form} {PARAMETERS.get(self.name, '')}"
        return f"{self.action} {self.loader} {self.name} {request.strip()}\n"


def name_of(path: str) -> str:
    return Path(path).name.split(".")[0].replace("-", "_")


def read_corpus(release: str) -> dict[str, Module]:
    """Every module of the release, sorted by path, so that neighbours share dependencies."""
    folder = Path("/usr/lib/modules") / release
    corpus = {}
    for line in sorted((folder / "modules.dep").read_text().splitlines()):
        path, _, needs = line.partition(":")
        name = name_of(path)
        corpus[name] = Module(name, folder / path, tuple(map(name_of, needs.split())))
    return corpus


def read_list(path: Path) -> dict[str, str]:
    """Lines of a key and, after white space, the reason why it is listed."""
    lines = [line for line in path.read_text().splitlines() if line and line[0] != "#"]
    return dict(line.split(maxsplit=1) for line in lines)


def in_load_order(names: list[str], corpus: dict[str, Module], left_out: set[str]) -> list[Module]:
    order: dict[str, Module] = {}

    def visit(name: str) -> None:
        if name not in order and name not in left_out:
            for need in corpus[name].needs:
                visit(need)
            order[name] = corpus[name]

    for name in names:
        visit(name)
    return list(order.values())


def shards(names: list[str], title: str = "shard") -> dict[str, list[str]]:
    starts = range(0, len(names), SHARD_SIZE)
    return {f"{title}{n}": names[at : at + SHARD_SIZE] for n, at in enumerate(starts)}


def sample(corpus: dict[str, Module], count: int, seed: int) -> list[str]:
    return random.Random(seed).sample(list(corpus), count)


def unsigned(image: bytes) -> bytes:
    image = image.removesuffix(SIGNATURE_MARK)
    (length,) = struct.unpack(">8xI", image[-12:])
    return image[: -12 - length]


def steps(modules: list[Module], tools: list[str]) -> list[Step]:
    """With rsloader among the tools, it does the loading."""
    ours = "rsloader" in tools
    plan = [Step("tool", "stock", name, "tool") for name in tools]
    for module in modules:
        loader = module.route if ours else "stock"
        if ours and module.copied:
            plan.append(Step("copy", "stock", module.name, "unsigned"))
            plan.append(Step("copy", loader, module.name, "unsigned"))
        plan.append(Step("load", loader, module.name, module.form))
    if ours:
        plan.append(Step("drop", "stock", "rsloader", "tool"))
    return plan


def stage(plan: list[Step], files: dict[str, Path], root: Path) -> None:
    """Writes the plan, and each file in the form that it asks for, to the guest's root."""
    for name, form in {(step.name, step.form) for step in plan}:
        image = files[name].read_bytes()
        if form in ("signed", "unsigned"):
            image = lzma.decompress(image)
        if form == "unsigned":
            image = unsigned(image)
        (root / f"{name}.{form}").write_bytes(image)
    (root / "plan").write_text("".join(map(str, plan)))
