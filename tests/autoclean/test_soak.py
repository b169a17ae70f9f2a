# SPDX-License-Identifier: GPL-2.0
"""Real work, with demand loading and a sweep every second. Nothing may fail or be lost.

Each job sets itself up once and then does a round whenever it is asked, with nothing mounted or
open in between: that is when a sweep would take its modules. The guest has only its loopback.
"""

import collections
import errno
import itertools
import os
import random
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import kernel
from bench.loaders import attempt
from bench.processes import shell, through, try_shell
from bench.registry import Guest, fixture, test
from bench.sweeps import MAKE_FAT, MAKE_RAID1, demand_loading, loop_devices, scan_for_btrfs, sweep

SECONDS = 600
# Long enough for two sweeps, and often too short, so that uses meet unloads.
LONGEST_PAUSE = 12


@fixture
def fat_disk():
    return through(MAKE_FAT, b"")


@fixture
def raid1_disks():
    return through(MAKE_RAID1, b"")


def journal(name, source):
    """Rounds that each mount `source`, find what all before have written, and add to it."""
    file = Path(f"/tmp/{name}/journal")
    file.parent.mkdir()
    for count in itertools.count():
        shell(f"mount {source} {file.parent}")
        with file.open("a+") as lines:
            lines.seek(0)
            assert lines.read().split() == [str(number) for number in range(count)], name
            print(count, file=lines)
        shell(f"umount {file.parent}")
        yield


def nfs():
    # The kernel oopses if a client comes after its nfsd filesystem was unmounted, so that stays.
    shell("""set -e
        mkdir /tmp/export
        mount -t tmpfs tmpfs /tmp/export
        mount -t tmpfs tmpfs /var/lib/nfs
        touch /var/lib/nfs/etab
        mount -t nfsd nfsd /proc/fs/nfsd
        echo 10 | tee /proc/fs/nfsd/nfsv4{lease,grace}time
        nfsdctl version -3
        nfsdctl listener +tcp:127.0.0.1:2049
        nfsdctl threads 4
        exportfs -o rw,fsid=0,no_root_squash 127.0.0.1:/tmp/export
    """)
    mountd = subprocess.Popen(["rpc.mountd", "--foreground"], stderr=subprocess.DEVNULL)
    try:
        for _ in journal("nfs", "-t nfs4 127.0.0.1:/"):
            assert shell("pgrep -cx nfsd") == "4\n"
            yield
    finally:
        mountd.kill()
        mountd.wait()
        shell("nfsdctl threads 0; umount /proc/fs/nfsd")


def btrfs():
    with loop_devices(raid1_disks, 2) as disks:
        scan_for_btrfs(disks)
        yield from journal("btrfs", f"-t btrfs {disks[0]}")


def fat():
    with loop_devices(fat_disk) as [disk]:
        yield from journal("fat", f"-t vfat {disk}")


def xfs():
    setting = "/proc/sys/fs/xfs/xfssyncd_centisecs"
    shell("truncate -s 300M /tmp/xfs.disk; mkfs.xfs -q /tmp/xfs.disk")
    rounds = journal("xfs", "-t xfs -o loop /tmp/xfs.disk")
    next(rounds)
    kernel.write(setting, 4321)
    for _ in rounds:
        assert kernel.read(setting) == "4321"
        yield


def firewall():
    shell("""set -e
        nft 'add table inet soak; add chain inet soak out { type filter hook output priority 0; }'
        nft add rule inet soak out udp dport 7 counter drop
        iptables-legacy -P FORWARD DROP
        iptables-legacy -A OUTPUT -p udp --dport 9 -j DROP
    """)
    try:
        for count in itertools.count(1):
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                for port in (7, 9):
                    assert attempt(sender.sendto, b"", ("127.0.0.1", port)) == errno.EPERM
            assert f"packets {count} " in shell("nft list table inet soak")
            assert "-P FORWARD DROP" in shell("iptables-legacy -S FORWARD")
            yield
    finally:
        try_shell("nft flush ruleset; iptables-legacy -F")


def routing():
    shell("""set -e
        ip link add soak up type dummy
        ip address add 192.0.2.1/32 dev soak
        ip route replace table local local 192.0.2.1 dev soak congctl htcp
    """)
    while True:
        with socket.create_server(("192.0.2.1", 0)) as server:
            with socket.create_connection(server.getsockname()) as client:
                used = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, 16)
        assert used.rstrip(b"\0") == b"htcp"
        yield


@test(guest=Guest("soak"), needs=["debian", "!CONFIG_ARM64"], timeout=2 * SECONDS)
def nothing_is_lost():
    seed = os.environ.get("SEED") or str(random.randrange(1 << 32))
    print(f"SEED={seed}")
    log, end = kernel.Log(), time.monotonic() + SECONDS
    counts, unloaded = collections.Counter(), collections.Counter()

    def sweeps():
        while True:
            unloaded.update(name for name, state in sweep().items() if state == "unloaded")
            yield

    def repeat(job):
        nonlocal end
        pauses, rounds = random.Random(f"{seed} {job.__name__}"), job()
        try:
            while (began := time.monotonic()) < end:
                next(rounds)
                counts[job.__name__] += 1
                period = 1 if job is sweeps else pauses.uniform(0, LONGEST_PAUSE)
                time.sleep(max(began + period - time.monotonic(), 0))
        finally:
            end = 0
            rounds.close()

    jobs = [sweeps, nfs, btrfs, fat, xfs, firewall, routing]
    with demand_loading(), ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(repeat, jobs))
    print("rounds:", dict(counts), "\nunloads:", dict(unloaded))
    assert all(counts[job.__name__] > 10 for job in jobs) and unloaded["vfat"] > 3
    assert not [line for line in log.lines() if "rsloader" in line and "refused" in line]
