# SPDX-License-Identifier: GPL-2.0
"""The command as insmod, modprobe, rmmod and lsmod, against kmod's own programs."""

import os
import random
import re
import shlex
import socket
import tempfile
from pathlib import Path

from bench.command import COMMAND, LINKS, rsloader, run, statuses
from bench.elf import Elf
from bench.files import greet_ko, scripted_ko
from bench.kernel import Log, modules, parameter, setting, try_unload, unload
from bench.loaders import by_stock, by_stream
from bench.paths import DEVICE, RSLOADER, SAMPLES, installed
from bench.processes import shell
from bench.registry import fixture, test


@fixture
def for_another_kernel():
    return Elf(greet_ko).set_info("vermagic", "1.0 ")


@fixture
def config():
    return b"""
options dummy numdummies=2
alias both nls_cp437
alias both xen_evtchn
alias shunned minix
blacklist minix
softdep nls_ascii pre: xen_evtchn nls_cp850 post: nls_cp852
install nls_utf8 echo $MODPROBE_MODULE got $CMDLINE_OPTS
install nls_cp855 modprobe --ignore-install nls_cp855
install fat /bin/false
alias base off
softdep xen_evtchn post: nls_cp857
install nls_cp86* echo $MODPROBE_MODULE
install nls_cp737 echo $MODPROBE_MODULE
install nls_cp775 echo $MODPROBE_MODULE
softdep nls_koi8_r pre: nls_cp775 nls_cp737
"""


def effect(folder, script):
    """What the lines of a script print and return, and what they leave loaded."""
    before, results = set(modules()), []
    for line in script.split(";"):
        program, *words = shlex.split(line)
        # Into a pipe, kmod's lines would come after those of its install commands.
        by_line = ["stdbuf", "-oL"] if "-vC" in words else []
        result = run(*by_line, f"{folder}/{program}", *words, env={"PATH": f"{folder}:/usr/bin"})
        # Each has words of its own for an install command that fails.
        complaints = re.sub(r"(?m)^.*install command.*$", "install fails", result.stderr)
        # With -v, ours adds an explanation.
        complaints = re.sub(r"(?m)^  .*\n", "", complaints)
        results.append((line, result.returncode, result.stdout, complaints))
    loaded = [name for name in modules() if name not in before]
    values = {path: path.read_text() for path in Path("/sys/module/greet").glob("parameters/*")}
    links = socket.if_nameindex()
    for name in loaded:
        assert try_unload(name) == 0
    return results, loaded, values, len(links)


FILES = {
    "parameters": f"insmod {greet_ko} count=2 'who=big world'; insmod {greet_ko}",
    "bad_value": f"insmod {greet_ko} count=x",
    "no_file": "insmod /nonesuch.ko",
    "unknown_symbol": f"insmod {SAMPLES}/world.ko",
    "wrong_kernel": f"insmod {for_another_kernel}; insmod -f {for_another_kernel}",
    "init_fails": f"insmod {scripted_ko} result=-19",
    "removal": f"insmod {SAMPLES}/hello.ko; insmod {SAMPLES}/world.ko; lsmod; rmmod hello; "
    "rmmod world hello; rmmod hello",
}
NAMES = {
    "alias": "modprobe -v fs-vfat; modprobe vfat; modprobe --first-time vfat",
    "removal": "modprobe vfat; modprobe -rv vfat; modprobe -r vfat",
    "unknown": "modprobe nonesuch; modprobe -q -- nonesuch; modprobe -a nonesuch dummy",
    "builtin": "modprobe fs-virtiofs; modprobe virtiofs",
    "queries": "modprobe -n -v vfat; modprobe -R fs-vfat; modprobe vfat -D",
    "path": f"modprobe -v {installed('fs/fat/vfat')}",
    "init_fails": "modprobe xen-evtchn; modprobe -q xen-evtchn",
    "options": f"modprobe -C {config} dummy; modprobe -r dummy; "
    f"modprobe -C {config} dummy numdummies=3",
    "several_of_one_alias": f"modprobe -C {config} both",
    "blacklist": f"modprobe -C {config} shunned; modprobe -bC {config} minix",
    "soft_dependencies": f"modprobe -C {config} nls_ascii",
    "install": f"modprobe -C {config} nls_utf8 a=1; modprobe -C {config} nls_cp855",
    "install_fails": f"modprobe -C {config} vfat; modprobe -C {config} fat",
    "alias_off": f"modprobe -C {config} base",
    "nothing_follows_a_failure": f"modprobe -C {config} xen_evtchn",
    "install_knows_its_module": f"modprobe -aC {config} nls_cp861 nls_cp860 nls_koi8_r",
    "holders": "modprobe vfat; modprobe -r --remove-holders fat; modprobe --remove-holders vfat; "
    "modprobe --remove-dependencies -r -w 10 fat; modprobe --remove-h -r fat",
    "other_spellings": "modprobe --show -v vfat; modprobe --ignore-remove --use-b nls_ascii; "
    "modprobe --ignore nls_cp850; modprobe -V; modprobe; modprobe -qq -- nls_cp852",
}


def acts_as_kmod(script):
    theirs = effect("/usr/sbin", script)
    log = Log()
    ours = effect(LINKS, script)
    assert ours == theirs, f"\n{ours}\n{theirs}"
    assert all(f"rsloader: {name}: loaded" in log for name in ours[1])


@test(each=FILES)
def files(script):
    acts_as_kmod(script)


@test(each=NAMES, needs=["debian"])
def names(script):
    acts_as_kmod(script)


@test
def explains_when_asked():
    result = run(LINKS / "insmod", "-v", SAMPLES / "world.ko")
    assert "depends on hello" in result.stderr


@test(needs=["debian"])
def serves_as_the_kernels_modprobe():
    with setting("/proc/sys/kernel/modprobe", LINKS / "modprobe"):
        log = by_stream(scripted_ko, "request=fs-vfat").ok().log
    assert "request returned 0" in log and "rsloader: vfat: loaded" in log
    assert parameter("scripted", "request") == "fs-vfat"


def generated(pick):
    """A modprobe.d, and commands to try with it. xen_evtchn's init fails."""
    real = ["fat", "vfat", "msdos", "nls_ascii", "nls_cp437", "nls_cp850", "xen_evtchn"]
    aliases = ["one", "two-words", "fs-vfat"]

    def some(most, among=real + aliases + ["nonesuch", "virtiofs"]):
        return " ".join(pick.sample(among, pick.randint(1, most)))

    def subject():
        return pick.choice([*real, "nls_cp*", "one"])

    def install():
        name = subject()
        again = f"modprobe --ignore-install {name}" if name in real else "true"
        ending = pick.choice(["true", "exit 3", again])
        return f"install {name} echo $MODPROBE_MODULE has $CMDLINE_OPTS && {ending}"

    kinds = [
        lambda: f"alias {pick.choice([*aliases, 'tw*', 'msdos'])} {some(1, [*real, 'off'])}",
        lambda: f"options {some(1, real + aliases)} async_probe={pick.randint(0, 1)}",
        lambda: f"blacklist {some(1, real)}",
        lambda: f"softdep {subject()} pre: {some(2)} post: {some(2)}",
        lambda: f"softdep {subject()} {pick.choice(['pre:', 'post:'])} {some(3)}",
        install,
    ]
    lines = [kind() for kind in pick.choices(kinds, [4, 2, 1, 1, 2, 2], k=pick.randint(4, 12))]
    flags = ["", "", "-b", "-i", "--first-time", "--"]
    words = [f"{some(1)} async_probe=y", f"-a {some(3)}"]
    return "\n".join(lines) + "\n", [f"{w} {pick.choice(flags)}" for w in words]


@test(needs=["debian"], timeout=1200)
def generated_configurations():
    """The same modules, order, options, messages and status. Takes SEED, as FIRST or FIRST-LAST."""
    first, _, last = (os.environ.get("SEED") or "0").partition("-")
    with tempfile.NamedTemporaryFile(suffix=".conf") as file:
        for seed in range(int(first), int(last or int(first) + 11) + 1):
            text, commands = generated(random.Random(seed))
            Path(file.name).write_text(text)
            try:
                acts_as_kmod(";".join(f"modprobe -vC {file.name} {words}" for words in commands))
            except AssertionError as error:
                raise AssertionError(f"seed {seed}:\n{text}{error}") from None


@test(needs=["debian"])
def load_follows_modprobe_d_too():
    shell(f"mkdir -p /run/modprobe.d; cp {config} /run/modprobe.d/test.conf")
    try:
        rsloader("load", "base", status=1, says=["stands for off, which is no module"])
        failed = statuses("load", "xen_evtchn", status=1)
        assert failed == {"xen_evtchn": "init-failed", "nls_cp857": "skipped"}
        assert statuses("load", "xen_evtchn", "nls_cp857", status=1)["nls_cp857"] == "loaded"
        assert rsloader("load", "nls_cp861").startswith("nls_cp861\n")
    finally:
        os.unlink("/run/modprobe.d/test.conf")


@test(needs=["debian"])
def serves_programs_that_read_the_kernels_setting():
    rsloader("dummy", status=2)
    with setting("/proc/sys/kernel/modprobe", COMMAND):
        log = Log()
        for words in (["nls_ascii"], ["nls_cp850", "-q"], ["--", "nls_cp852"], ["-a", "fs-vfat"]):
            rsloader(*words)
        rsloader("list", says=["nls_ascii", "nls_cp850", "nls_cp852", "vfat"])
        assert "rsloader: nls_cp850: loaded" in log
        # By its bare name, as a person calls it, a slip of the hand loads nothing.
        assert run("rsloader", "dummy", executable=COMMAND).returncode == 2


@test(needs=["debian", "CONFIG_X86_64"])
def serves_iptables():
    with setting("/proc/sys/kernel/modprobe", COMMAND):
        log = Log()
        shell("XTABLES_LOCKFILE=/tmp/lock iptables-legacy -P FORWARD DROP")
    assert "rsloader: ip_tables: loaded" in log
    assert "-P FORWARD DROP" in run("iptables-legacy", "-S").stdout


@test(needs=["debian"])
def without_the_module_kmod_loads_and_the_log_says_so():
    unload("rsloader")
    try:
        with setting("/proc/sys/kernel/modprobe", COMMAND):
            log = by_stock(scripted_ko, "request=fs-vfat").ok().log
        assert "request returned 0" in log and "vfat" in modules()
        assert "rsloader.ko is not loaded, so kmod loads vfat" in log
        assert run(LINKS / "modprobe", "vfat").stderr == ""
        # What `cat` leaves there is no device.
        Path(DEVICE).touch()
        result = run(LINKS / "modprobe", "nls_ascii")
        assert "so kmod loads nls_ascii" in result.stderr and "nls_ascii" in modules()
        rsloader("load", "dummy", status=1, says=["load rsloader.ko first"])
    finally:
        Path(DEVICE).unlink(missing_ok=True)
        by_stock(RSLOADER).ok()


@test(needs=["debian"])
def kmod_gets_nothing_that_the_device_refuses():
    mode = os.stat(DEVICE).st_mode
    os.chmod(DEVICE, 0)
    try:
        without_override = "capsh", "--drop=cap_dac_override", "--", "-c"
        result = run(*without_override, f"{LINKS}/modprobe dummy")
    finally:
        os.chmod(DEVICE, mode)
    assert "Permission denied" in result.stderr and "dummy" not in modules()
