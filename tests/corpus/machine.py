# SPDX-License-Identifier: GPL-2.0
"""Boots a corpus guest and collects its records.

The guest has an initramfs and nothing else. With no shared folder it needs no module
to boot, so every module of the corpus can go through the loader under test.
"""

import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import plan

PATIENCE = 300  # seconds of silence after which the guest counts as hung
KERNEL = Path("/kernels") / os.environ["KERNEL"]
if KERNEL.name.endswith("-arm64"):
    # A Cortex-A53 with the ADRP erratum, and by this seed far from the modules: both take veneers.
    QEMU = "qemu-system-aarch64 -machine virt -cpu cortex-a53,midr=0x410fd033 -seed 1"
    # speakup hangs on the 8250 ports that the kernel otherwise assumes.
    IMAGE, OPTIONS = KERNEL / "arch/arm64/boot/Image", "console=ttyAMA0 8250.nr_uarts=0 kpti=0"
else:
    QEMU = "qemu-system-x86_64 -cpu max,la57=off"
    IMAGE, OPTIONS = KERNEL / "arch/x86/boot/bzImage", "console=ttyS0 nokaslr"
COMMAND_LINE = (
    f"{OPTIONS} loglevel=1 log_buf_len=8M oops=panic panic=-1 no_timer_check "
    "cryptomgr.notests mitigations=off nosoftlockup rcupdate.rcu_expedited=1 "
    "rcupdate.rcu_cpu_stall_suppress=1 sysctl.kernel.hung_task_timeout_secs=0"
)
END = b"end * 0\n"

Record = tuple[str, str, bytes]


class GuestDied(Exception):
    pass


def records(output: bytes) -> Iterator[Record]:
    at = 0
    while (end := output.find(b"\n", at)) >= 0:
        kind, name, length = output[at:end].decode().split()
        at = end + 1 + int(length)
        yield kind, name, output[end + 1 : at]


def pack(root: Path, archive: Path) -> None:
    with archive.open("wb") as out:
        names = "\n".join(sorted(os.listdir(root))).encode()
        cpio = ["cpio", "--quiet", "--create", "--format=newc", "--block-size=2048"]
        subprocess.run(cpio, input=names, stdout=out, cwd=root, check=True)


def boot(initramfs: Path, console: Path) -> bytes:
    command = [
        *(*QEMU.split(), "-accel", "tcg", "-m", "3G"),
        *(
            "-nodefaults",
            "-no-reboot",
            "-display",
            "none",
            "-serial",
            f"file:{console}",
        ),
        *("-kernel", str(IMAGE), "-initrd", str(initramfs), "-append", COMMAND_LINE),
        *("-device", "virtio-serial-pci,ioeventfd=off"),
        *("-chardev", "file,id=host,path=/dev/stdout"),
        *("-device", "virtserialport,chardev=host,nr=1"),
    ]
    output = bytearray()
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as qemu:
        assert qemu.stdout
        try:
            while not output.endswith(END):
                if not select.select([qemu.stdout], [], [], PATIENCE)[0]:
                    break
                if not (chunk := qemu.stdout.read(1 << 16)):
                    break
                output += chunk
        finally:
            qemu.kill()
    return bytes(output)


def run(
    init: Path,
    steps: list[plan.Step],
    files: dict[str, Path],
    console: Path,
) -> list[Record]:
    with tempfile.TemporaryDirectory() as scratch:
        root, initramfs = Path(scratch, "root"), Path(scratch, "initramfs")
        for folder in "dev", "proc", "sys":
            (root / folder).mkdir(parents=True)
        shutil.copy(init, root / "init")
        plan.stage(steps, files, root)
        pack(root, initramfs)
        output = boot(initramfs, console)

    sent = list(records(output))
    for kind, name, errno in sent:
        if kind == "tool" and errno != b"0":
            log = b"".join(text for *about, text in sent if about == ["log", name])
            raise GuestDied(f"{name} failed with errno {int(errno)}:\n{log[-3000:].decode()}")
    if not output.endswith(END):
        begun = [f"{step.decode()} of {name}" for kind, name, step in sent if kind == "begin"]
        last = begun[-1] if begun else "boot"
        raise GuestDied(f"the guest crashed or hung in the {last}; see {console}")
    return sent
