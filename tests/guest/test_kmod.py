# SPDX-License-Identifier: GPL-2.0
"""The command as insmod, modprobe, rmmod and lsmod, against kmod's own programs."""

import re
import shlex
import socket
from pathlib import Path

from bench.command import LINKS, run
from bench.elf import Elf
from bench.files import greet_ko, scripted_ko
from bench.kernel import Log, modules, parameter, setting, try_unload
from bench.loaders import by_stream
from bench.paths import SAMPLES, installed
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
"""


def effect(folder, script):
    """What the lines of a script print and return, and what they leave loaded."""
    before, results = set(modules()), []
    for line in script.split(";"):
        program, *words = shlex.split(line)
        result = run(f"{folder}/{program}", *words, env={"PATH": f"{folder}:/usr/bin"})
        # libkmod also logs an install command's failure, with its own source's name.
        complaints = re.sub(r"(?m)^.*Error running install.*\n", "", result.stderr)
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
