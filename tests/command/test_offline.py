# SPDX-License-Identifier: GPL-2.0
"""`check --kernel`, `diff`, `map`, `link` and `info`."""

import errno
import json
import os
import pty
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from bench.command import COMMAND, report, rsloader, run
from bench.elf import Elf
from bench.paths import (
    FLAWED,
    KERNEL_BUILD,
    PAYLOADS,
    SAMPLES,
    by_machine,
    installed,
    kernel_has,
    release,
)
from bench.processes import through

FOLDER = Path("/lib/modules") / release()
KERNEL = "--kernel", FOLDER
GREET = SAMPLES / "greet.ko"
BASE = by_machine(x86_64=0xFFFFFFFFC1230000, arm64=0xFFFF80007A120000)
KERNEL_TEXT = by_machine(x86_64=0xFFFFFFFF81000000, arm64=0xFFFF800080010000)
UTS_RELEASE = "include/generated/utsrelease.h"


def without_debug_data(elf):
    return elf.rename_section(".debug_info", ".other_info")


def report_first(*words, status):
    result = run(COMMAND, *words, "--json")
    assert result.returncode == status, result
    return json.loads(result.stdout)


class Offline(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def file(self, name, data):
        (self.folder / name).write_bytes(bytes(data))
        return self.folder / name

    def headers(self):
        """A copy of the kernel's, to be changed."""
        ignore = shutil.ignore_patterns("config")
        return shutil.copytree(FOLDER / "build", self.folder / "tree", symlinks=True, ignore=ignore)


class Check(Offline):
    def test_every_installed_module_passes_and_needs_what_modpost_said(self):
        verdicts = report("check", *KERNEL, FOLDER)["files"]
        rows = [line.split() for line in (FOLDER / "modules.dep").read_text().splitlines()]
        self.assertEqual(len(verdicts), len(rows))
        for verdict in verdicts[::40]:
            depends = run("modinfo", "-F", "depends", verdict["file"]).stdout
            names = depends.replace("-", "_").replace(",", " ").split()
            self.assertCountEqual(verdict["needs"], names)

    def test_a_module_too_large_for_any_machine_is_refused(self):
        rsloader("check", *KERNEL, FLAWED / "huge.ko", status=1, says=["module-area-full"])

    def test_headers_and_build_trees_serve_too(self):
        for kernel in (FOLDER / "build", KERNEL_BUILD, release()):
            rsloader("check", "--kernel", kernel, GREET, SAMPLES / "squares.o")

    def test_what_a_kernel_lacks_is_named(self):
        rsloader("check", "--kernel", "/etc", GREET, status=3, says=["cannot judge", ".config"])
        rsloader("check", "--kernel", "9.9", GREET, status=3, says=["/lib/modules/9.9"])
        tree = self.headers()
        (tree / "vmlinux").rename(self.folder / "moved")
        rsloader("check", "--kernel", tree, GREET, says=["no BTF was found", "--btf"])
        rsloader("check", "--kernel", tree, SAMPLES / "greet.o", status=3, says=["--btf"])
        rsloader("check", "--kernel", tree, "--btf", self.folder / "moved", SAMPLES / "greet.o")

    def test_a_kernel_that_is_unknown_or_damaged_is_not_judged(self):
        tree, series = self.headers(), release().encode()[:3]
        for name, edit, fact in [
            (".config", lambda it: it.replace(b"CONFIG_64BIT=y", b""), "64-bit"),
            (".config", lambda it: it + b"CONFIG_CPU_BIG_ENDIAN=y\n", "little-endian"),
            (".config", lambda it: it[:2000], "cut short"),
            (UTS_RELEASE, lambda it: it.replace(series, b"5.4"), "knows 5.10"),
            ("Module.symvers", lambda it: it[: it.index(b"vmlinux", 9000)], "is damaged"),
            ("Module.symvers", lambda it: b"", "no export"),
            ("vmlinux", lambda it: it[: len(it) // 2], "is damaged"),
        ]:
            intact = (tree / name).read_bytes()
            (tree / name).write_bytes(edit(intact))
            self.assertIn(fact, report_first("check", "-k", tree, GREET, status=3)["cannot_judge"])
            (tree / name).write_bytes(intact)

    def test_a_newer_series_is_said_to_be(self):
        tree = self.headers()
        (tree / UTS_RELEASE).write_text('#define UTS_RELEASE "9.0"\n')
        vermagic = Elf(GREET).info("vermagic").replace(release(), "9.0")
        file = self.file("greet.ko", Elf(GREET).set_info("vermagic", vermagic))
        rsloader("check", "-k", tree, file, says=["9.0 is newer"])
        says = ["1 of 1 fit for Linux 9.0", f"0 of 1 fit for Linux {release()}", "cannot judge"]
        rsloader("check", "-k", tree, "-k", "/etc", "-k", release(), file, status=1, says=says)

    def test_two_lists_of_exports_can_be_joined(self):
        tree, world = self.headers(), shutil.copy(SAMPLES / "world.ko", self.folder)
        with open(tree / "Module.symvers", "a") as symvers:
            symvers.write("\n\r\n" + (SAMPLES / "Module.symvers").read_text())
        rsloader("check", "-k", tree, world, says=["needs: hello"])

    def test_a_module_is_refused_with_its_provider(self):
        hello = self.file("hello.ko", Elf(SAMPLES / "hello.ko").edit_symbol("_printk", "nonesuch"))
        world = shutil.copy(SAMPLES / "world.ko", self.folder)
        for files in [world, hello], [world]:
            rsloader("check", *KERNEL, *files, status=1, says=["depends on hello", "0 of"])

    def test_modules_that_import_from_each_other_are_refused(self):
        ping = Elf(SAMPLES / "hello.ko").rename("ping").edit_symbol("_printk", "hello_pongs")
        pong = Elf(SAMPLES / "hello.ko").rename("pong").edit_symbol("hello_greet", "own")
        strings = pong.data("__ksymtab_strings").replace(b"hello_greet", b"hello_pongs")
        pong.set_data("__ksymtab_strings", strings).edit_symbol("_printk", "hello_greet")
        files = [self.file(f"{it.info('name')}.ko", without_debug_data(it)) for it in (ping, pong)]
        says = ["ping -> pong -> ping", "pong -> ping -> pong"]
        rsloader("check", *KERNEL, *files, status=1, says=says)
        rsloader("check", *KERNEL, files[0], status=1, says=says[:1])

    def test_the_name_of_a_built_in_is_refused(self):
        file = self.file("tcp_cubic.ko", Elf(GREET).rename("tcp_cubic"))
        rsloader("check", *KERNEL, file, status=1, says=["tcp_cubic is built into"])

    def test_the_name_of_built_in_code_with_parameters_gets_a_note(self):
        file = self.file("vt.ko", Elf(GREET).rename("vt"))
        rsloader("check", *KERNEL, file, says=["built-in code may have /sys/module/vt"])

    def test_a_helper_of_the_compilers_is_explained(self):
        for name, advice in ("__udivti3", "math64.h"), ("__muldf3", "no floating point"):
            file = self.file("greet.ko", Elf(GREET).edit_symbol("_printk", name))
            text = rsloader("check", *KERNEL, file, status=1, says=["libgcc's", advice])
            self.assertRegex(text, r"and (greet_|init_|cleanup_)\w+ needs it")

    def test_mistakes_that_load_get_a_warning(self):
        patch = Elf(GREET).set_info("livepatch", "Y")
        patch.body = patch.body.replace(b"world\0", b"fs.ko\0")
        cases = {".owner": Elf(GREET).edit_symbol("_printk", "misc_register"), '"fs.ko"': patch}
        if kernel_has("CONFIG_X86_64"):
            cases["objtool has not run"] = Elf(GREET).rename_section(".return_sites", ".other")
        for fact, elf in cases.items():
            result = run(COMMAND, "check", *KERNEL, self.file("x.ko", without_debug_data(elf)))
            self.assertRegex(result.stdout, f"warning: .*{fact}")
        sound = GREET, installed("drivers/net/tun"), installed("drivers/input/misc/uinput")
        self.assertNotIn("warning", rsloader("check", *KERNEL, *sound))

    def test_a_certificate_decides_on_signatures(self):
        for name, kind in ("ours", "rsa:2048"), ("other", "ec -pkeyopt ec_paramgen_curve:P-384"):
            new = (
                f"openssl req -x509 -new -nodes -newkey {kind} -subj /CN={name} -keyout {name}.key"
            )
            sign = f"{KERNEL_BUILD}/scripts/sign-file sha256 {name}.key {name} {GREET} {name}.ko"
            made = run("sh", "-c", f"{new} -outform DER -out {name} && {sign}", cwd=self.folder)
            self.assertEqual(made.returncode, 0, made.stderr)
            words = "check", *KERNEL, "--cert", self.folder / name
            self.assertNotIn("whether a sig", rsloader(*words, self.folder / f"{name}.ko"))
        changed = (self.folder / "other.ko").read_bytes().replace(b"Goodbye", b"Goodbyf")
        rsloader(*words, self.file("changed.ko", changed), status=1, says=["bad-signature"])
        rsloader(*words, self.folder / "ours.ko", status=1, says=["untrusted-key", '"ours"'])
        rsloader(*words, GREET, status=1, says=["error[unsigned]"])
        rsloader("check", *KERNEL, "--cert", GREET, GREET, status=1, says=["no X.509"])

    def test_diff_tells_what_breaks_from_what_has_only_changed(self):
        tree = self.headers()
        symvers = (tree / "Module.symvers").read_text()
        for name, line in [
            ("_printk", "_printk_noprof\tvmlinux\tEXPORT_SYMBOL\t"),
            ("param_ops_uint", "param_ops_uint\tvmlinux\tEXPORT_SYMBOL\tPARAMS"),
            ("param_ops_charp", "param_ops_charp\tlib/charp\tEXPORT_SYMBOL_GPL\t"),
        ]:
            symvers = symvers.replace(f"\t{name}\tvmlinux\tEXPORT_SYMBOL\t", f"\t{line}")
        (tree / "Module.symvers").write_text(symvers)
        words = "diff", "--from", FOLDER, "--to", tree
        rsloader(*words, GREET, status=1, says=["nearest new name is _printk_noprof"])
        closed = self.file("closed.ko", Elf(GREET).set_info("license", "Mine"))
        for file, is_closed in (GREET, False), (closed, True):
            changes = report(*words, file, status=1)["files"][0]["changes"]
            expected = {"gone": True, "namespace": True, "gpl-only": is_closed, "moved": False}
            self.assertEqual({it["kind"]: it["breaks"] for it in changes}, expected)
        rsloader("diff", "--from", FOLDER, "--to", KERNEL_BUILD, GREET, says=["no import breaks"])
        rsloader("diff", "--from", FOLDER, "--to", "/etc", GREET, status=3)

    def test_files_provide_for_each_other(self):
        world = shutil.copy(SAMPLES / "world.ko", self.folder)
        rsloader("check", *KERNEL, world, status=1, says=["depends on hello", "hello_greet"])
        rsloader("check", *KERNEL, world, SAMPLES / "hello.o", says=["needs: hello"])
        rsloader("check", *KERNEL, SAMPLES / "world.o", says=["needs: hello"])

    def test_a_new_build_of_an_installed_module_takes_its_place(self):
        fat = Elf(GREET).rename("fat")
        files = self.file("fat.ko", fat), installed("fs/fat/vfat")
        rsloader("check", *KERNEL, *files, status=1, says=["vfat.ko.xz: refused", "fat_scan"])

    def test_signatures_are_explained(self):
        dummy = installed("drivers/net/dummy")
        facts = [run("modinfo", "-F", key, dummy).stdout.strip() for key in ("signer", "sig_key")]
        rsloader("check", *KERNEL, "--sig-enforce", dummy, says=[*facts, "not checked: whether"])
        rsloader("check", *KERNEL, GREET, says=["not signed", "lockdown"])
        rsloader("check", *KERNEL, "--lockdown", GREET, status=1, says=["lockdown", "strip first"])

    @unittest.skipUnless(kernel_has("CONFIG_X86_KERNEL_IBT"), "needs CONFIG_X86_KERNEL_IBT")
    def test_a_cpu_with_ibt_is_assumed(self):
        rsloader("check", *KERNEL, FLAWED / "noendbr.ko", status=1, says=["no-endbr"])

    def test_every_compression_is_read(self):
        for number, tool in enumerate(["xz", "xz -T2 --block-size=50k", "gzip", "zstd --long=27"]):
            self.file(f"{number}.ko", through(f"{tool} -c <$f", GREET))
        rsloader("check", *KERNEL, self.folder, says=["4 of 4"])

    def test_what_is_no_module_is_refused_at_once(self):
        os.mkfifo(self.folder / "fifo")
        os.truncate(self.file("large", b""), 3 << 30)
        paths = self.folder / "fifo", "/dev/zero", self.file("empty", b""), self.folder / "large"
        verdicts = report("check", *KERNEL, *paths, "/nonesuch", status=1)["files"]
        expected = [errno.EINVAL] * 3 + [errno.EFBIG, errno.ENOENT]
        self.assertEqual([verdict["errno"] for verdict in verdicts], expected)
        rsloader("check", *KERNEL, self.folder, status=1, says=["holds no .ko"])


class Link(Offline):
    def symbols(self, source):
        names = run("nm", "--undefined-only", "--just-symbols", source).stdout.split()
        addresses = {name: KERNEL_TEXT + 64 * at for at, name in enumerate(names)}
        lines = "".join(f"{address:x} T {name}\n" for name, address in addresses.items())
        return addresses, self.file("System.map", lines.encode())

    def test_the_image_is_what_ld_makes_at_the_addresses_of_the_map(self):
        source = self.file("vfat.ko", through("xz -dc <$f", installed("fs/fat/vfat")))
        imports, symbols = self.symbols(source)
        options = *KERNEL, "--symbols", symbols, "--base", hex(BASE), source
        rsloader("link", *options, "-o", self.folder / "image")
        items = report("map", *options)["items"]
        starts = {i["name"]: int(i["address"], 16) for i in items if i["kind"] == "section"}
        script = "".join(f"{name} = {address:#x};\n" for name, address in imports.items())
        places = "".join(f"{name} {at:#x} : {{ KEEP(*({name})) }}\n" for name, at in starts.items())
        script = self.file("script", f"{script}SECTIONS {{\n{places}}}".encode())
        # ld would merge equal strings, and so move them.
        elf = Elf(source)
        for section in elf.sections:
            section.flags &= ~0x30
        command = f"ld -T {script} --no-check-sections $f -o out 2>/dev/null; cat out"
        linked, image = Elf(through(command, elf)), (self.folder / "image").read_bytes()
        for name in (".text", ".init.text", ".rodata", ".data"):
            data = linked.data(name)
            self.assertEqual(image[starts[name] - BASE :][: len(data)], data, name)
        (init,) = [item for item in items if item["name"] == "init_module"]
        self.assertEqual(int(init["address"], 16), linked.symbols()["init_module"].value)

    def test_no_image_is_written_with_a_guess_in_it(self):
        words = "link", *KERNEL, GREET, "-o", self.folder / "image", "--base"
        rsloader(*words, hex(BASE), status=1, says=["_printk", "--symbols"])
        rsloader(
            *words, "0x100000000", "--symbols", self.symbols(GREET)[1], status=1, says=["overflow"]
        )
        self.assertFalse((self.folder / "image").exists())
        rsloader("map", *KERNEL, GREET, says=["unknown             import  _printk"])


class Interface(Offline):
    def test_info_finds_what_modinfo_finds(self):
        path = installed("drivers/net/ethernet/intel/e100")
        described = run("modinfo", "-F", "parm", path).stdout.splitlines()
        params = report("info", path)["params"].items()
        self.assertCountEqual(
            [f"{k}:{p['description']} ({p['type']})" for k, p in params], described
        )
        self.assertIn("provider_gpl", report("info", PAYLOADS / "provider.o")["exports"])

    def test_wrong_usage_has_status_2(self):
        for words in ([], ["nonesuch"], ["check"], ["map", "x", "--base", "0x123"]):
            rsloader(*words, status=2)

    def test_text_from_files_stays_text(self):
        elf = Elf(GREET).set_info("author", "a\nloaded: \x1b[2J")
        path = self.file("é\x1b[2J\n.ko", elf)
        for words in (["info"], ["check", *KERNEL], ["map", *KERNEL]):
            self.assertNotIn("\x1b", rsloader(*words, path, says=[r"é\u{1b}[2J\n.ko"]))
        self.assertEqual(report("check", *KERNEL, path)["files"][0]["file"], str(path))

    def test_a_terminal_gets_colour(self):
        ours, theirs = pty.openpty()
        subprocess.run([COMMAND, "info", GREET], stdout=theirs, env={"TERM": "xterm"}, check=True)
        self.assertIn(b"\x1b[", os.read(ours, 4096))
        os.close(ours)
        os.close(theirs)

    def test_a_closed_pipe_ends_it_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        for words in (["map", *KERNEL], ["map", "--json", *KERNEL]):
            result = subprocess.run([COMMAND, *words, GREET], stdout=writer, stderr=subprocess.PIPE)
            self.assertEqual(result.stderr, b"")
        os.close(writer)

    def test_man_pages_and_completions(self):
        rsloader("generate", "man", self.folder)
        self.assertIn("watch", (self.folder / "rsloader-reload.1").read_text())
        script = rsloader("generate", "completions", "bash") + "complete -p rsloader"
        self.assertEqual(run("bash", "-e", input=script).returncode, 0)
