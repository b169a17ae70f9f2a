# SPDX-License-Identifier: GPL-2.0
"""usage: verdicts.py FOLDER SERIES-FLAVOUR...

The offline check and `diff` on other kernels than rsloader.ko's, which are unpacked in FOLDER.
"""

import json
import lzma
import re
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

import mistakes

from bench.command import COMMAND, report, rsloader, run
from bench.elf import Elf
from bench.paths import KERNEL_BUILD


class Kernel:
    def __init__(self, root):
        self.root = root
        (self.modules,) = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")]
        (self.headers,) = root.glob("usr/src/linux-headers-*")
        self.images = [*root.glob("boot/vmlinu*"), *self.modules.glob("vmlinuz")]

    def path(self, name):
        (path,) = self.modules.rglob(f"{name}.ko*")
        return path

    def elf(self, name):
        data = self.path(name).read_bytes()
        return Elf(lzma.decompress(data) if data.startswith(b"\xfd7z") else data)


def its_own_modules_pass(kernel, _):
    result = run(COMMAND, "check", "--json", "--kernel", kernel.root, kernel.modules)
    verdicts = json.loads(result.stdout).get("files", [])
    refused = [(verdict["module"], verdict["errors"]) for verdict in verdicts if verdict["errno"]]
    assert result.returncode == 0, f"{result.stderr}{len(refused)} are refused: {refused[:3]}"
    assert "no BTF" not in result.stdout
    assert len(verdicts) == len((kernel.modules / "modules.order").read_text().splitlines())
    return f"{len(verdicts)} modules"


def each_of_its_folders_names_it(kernel, _):
    for folder in kernel.modules, kernel.headers:
        text = rsloader("check", "-k", folder, kernel.path("vfat"), says=["needs: fat"])
        assert "no BTF" not in text and kernel.modules.name in text, text


def headers_alone_give_a_verdict(kernel, scratch):
    ignore = shutil.ignore_patterns("vmlinux", "config")
    headers = shutil.copytree(kernel.headers, scratch / "headers", symlinks=True, ignore=ignore)
    rsloader("check", "-k", headers, kernel.modules / "kernel/fs", says=["no BTF was found"])
    (scratch / "x.ko").write_bytes(bytes(kernel.elf("dummy").set_info("license", "Mine")))
    rsloader("check", "-k", headers, scratch / "x.ko", status=1, says=["gpl-only"])

    words = "check", "-k", headers, kernel.path("dummy"), "--btf"
    assert "no BTF" not in rsloader(*words, kernel.images[0])
    (scratch / "cut").write_bytes(kernel.images[0].read_bytes()[:1_000_000])
    rsloader(*words, scratch / "cut", status=3, says=["cannot judge", "damaged"])


def mistakes_get_the_verdict_of_insmod(kernel, scratch):
    cases = mistakes.write_all(kernel, scratch)
    answers = mistakes.insmod_in_guest(kernel.images[0], scratch)
    differences = []
    for name, code in cases.items():
        result = run(COMMAND, "check", "--json", "-k", kernel.root, scratch / f"{name}.ko")
        (verdict,) = json.loads(result.stdout)["files"]
        ours = verdict["errno"], [error["code"] for error in verdict["errors"]][:1]
        if ours != (answers.get(name), [code] if code else []):
            differences.append(f"{name}: insmod gives {answers.get(name)}, and check {ours}")
    assert not differences, "\n".join(differences)
    return f"{len(cases)} files"


def diff_names_each_import_that_is_gone(kernel, _):
    def exports(tree):
        return set(re.findall(r"^\w+\t(\w+)", (tree / "Module.symvers").read_text(), re.M))

    gone = exports(kernel.headers) - exports(KERNEL_BUILD)
    files = [kernel.path(name) for name in ("tun", "fat", "loop")]
    findings = report("diff", "--from", kernel.root, "--to", KERNEL_BUILD, *files, status=1)
    kinds = set()
    for name, finding in zip(("tun", "fat", "loop"), findings["files"], strict=True):
        imports = {name for name, it in kernel.elf(name).symbols().items() if it.section == 0}
        changes = finding["changes"]
        assert {it["symbol"] for it in changes if it["kind"] == "gone"} == imports & gone
        assert {it["symbol"] for it in changes} <= imports
        kinds |= {it["kind"] for it in changes}
    assert kinds >= {"gone", "prototype", "type"}, kinds
    same = report("diff", "--from", kernel.root, "--to", kernel.headers, *files)
    assert [finding["changes"] for finding in same["files"]] == [[]] * 3


def tests_for(name):
    yield from (its_own_modules_pass, each_of_its_folders_names_it, headers_alone_give_a_verdict)
    if re.fullmatch(r"[56]\.\d+-cloud-amd64", name):
        yield from (mistakes_get_the_verdict_of_insmod, diff_names_each_import_that_is_gone)


def main(folder, *names):
    failures = 0
    for name in names:
        for test in tests_for(name):
            try:
                with tempfile.TemporaryDirectory() as scratch:
                    remark = test(Kernel(Path(folder) / name), Path(scratch))
                print(f"ok - {name}: {test.__name__}{f' # {remark}' if remark else ''}", flush=True)
            except Exception:
                failures += 1
                print(f"not ok - {name}: {test.__name__}\n{traceback.format_exc()}", flush=True)
    return failures > 0


sys.exit(main(*sys.argv[1:]))
