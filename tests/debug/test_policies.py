# SPDX-License-Identifier: GPL-2.0
"""LoadPin and IMA judge rsloader's loads as they judge the stock loader's."""

import errno
import hashlib
import itertools
import os
from pathlib import Path

from payloads import DESCRIPTOR, GUEST, KO, STREAM, derived

from bench import kernel
from bench.files import signed
from bench.loaders import by_ioctl, by_stream, dry_run
from bench.paths import KERNEL_BUILD
from bench.processes import through
from bench.registry import test

IMA = Path("/sys/kernel/security/ima")
TMPFS_MAGIC = "0x01021994"

# Signed, so that they also load where signatures are enforced.
PLAIN = derived("signed", lambda: signed(KO["tagged"], KERNEL_BUILD / "certs/signing_key.pem"))
XZ = derived("signed.xz", lambda: through("xz --check=crc32 -c $f", PLAIN))
# The stock loader takes only xz here, so these must fare as that file does.
OTHERS = {
    "gzip": derived("signed.gz", lambda: through("gzip -c $f", PLAIN)),
    "zstd": derived("signed.zst", lambda: through("zstd -c $f", PLAIN)),
}
FILES = {"plain": PLAIN, "xz": XZ}

_serial = itertools.count()


def verdict(load, file):
    outcome = load(file)
    if outcome.errno == 0:
        kernel.unload("tagged")
    return outcome


def both(doors, make_file, expected, code=None):
    """Each loader gets a new file, since IMA remembers its verdict on an inode."""
    ours, stock = doors
    answer = verdict(stock, make_file())
    assert answer.errno == expected, f"the stock loader answers {answer}"
    return verdict(ours, make_file()).fails(expected, code)


def copy(file, ima_hash_of=None):
    """A copy on another file system than the one that rsloader.ko came from."""
    path = Path(f"/tmp/copy{next(_serial)}")
    path.write_bytes(file.read_bytes())
    if ima_hash_of:
        sha256_digest = b"\x04\x04" + hashlib.sha256(ima_hash_of.read_bytes()).digest()
        os.setxattr(path, "security.ima", sha256_digest)
    return path


LOADPIN = GUEST._replace(name="loadpin", append="lsm=lockdown,loadpin loadpin.enforce=1")


@test(guest=LOADPIN)
def loadpin_refuses_a_stream():
    outcome = both(STREAM, lambda: PLAIN, errno.EPERM, "policy-refuses-stream")
    assert "rsloader load" in outcome.text and "old-api-denied" in outcome.log


@test(each=FILES, guest=LOADPIN)
def loadpin_takes_a_descriptor_from_the_pinned_root(file):
    both(DESCRIPTOR, lambda: file, 0)


@test(each=FILES, guest=LOADPIN)
def loadpin_refuses_a_descriptor_from_elsewhere(file):
    both(DESCRIPTOR, lambda: copy(file), errno.EPERM, "policy-refuses-file")
    dry_run(copy(file)).fails(errno.EPERM, "policy-refuses-file")


def set_policy():
    rules = (
        "measure func=MODULE_CHECK",
        "measure func=CRITICAL_DATA label=modules",
        f"appraise func=MODULE_CHECK fsmagic={TMPFS_MAGIC}",
    )
    kernel.write(IMA / "policy", "\n".join(rules) + "\n")


APPRAISE = GUEST._replace(name="ima", append="ima_appraise=enforce", setup=set_policy)


def measurements():
    return kernel.read(IMA / "ascii_runtime_measurements").splitlines()


@test(guest=APPRAISE)
def ima_refuses_a_stream():
    both(STREAM, lambda: PLAIN, errno.EACCES, "policy-refuses-stream")


@test(each=FILES, guest=APPRAISE)
def ima_takes_a_descriptor_with_the_right_hash(file):
    both(DESCRIPTOR, lambda: copy(file, ima_hash_of=file), 0)


@test(each=FILES, guest=APPRAISE)
def ima_refuses_a_descriptor_with_no_hash(file):
    both(DESCRIPTOR, lambda: copy(file), errno.EACCES, "policy-refuses-file")
    dry_run(copy(file)).fails(errno.EACCES, "policy-refuses-file")


@test(each=FILES, guest=APPRAISE)
def ima_refuses_a_descriptor_with_a_wrong_hash(file):
    other = KO["middle"]
    both(DESCRIPTOR, lambda: copy(file, other), errno.EACCES, "policy-refuses-file")


@test(each=OTHERS, guest=APPRAISE)
def ima_judges_other_compressions_too(file):
    by_ioctl(copy(file)).fails(errno.EACCES, "policy-refuses-file")
    verdict(by_ioctl, copy(file, ima_hash_of=file)).ok()


@test(each=FILES, guest=APPRAISE)
def ima_measures_a_descriptor_alike(file):
    entries = []
    for load in DESCRIPTOR:
        path = copy(file, ima_hash_of=file)
        verdict(load, path).ok()
        (entry,) = (line.split() for line in measurements() if line.endswith(str(path)))
        entries.append(entry[2:4])
    assert entries[0] == entries[1]


def enforce_signatures():
    set_policy()
    kernel.write("/sys/module/module/parameters/sig_enforce", 1)


@test(guest=GUEST._replace(name="ima_signed", append=APPRAISE.append, setup=enforce_signatures))
def ima_takes_and_measures_a_stream_when_signatures_are_enforced():
    # The stream is compressed, and first, so this entry can only be of the unpacked image.
    verdict(by_stream, XZ).ok()
    entries = measurements()
    assert hashlib.sha256(PLAIN.read_bytes()).hexdigest() in entries[-1]
    # IMA lists no entry twice, so the stock loader's is the same one.
    both(STREAM, lambda: PLAIN, 0)
    assert measurements() == entries
    both(STREAM, lambda: KO["tagged"], errno.EKEYREJECTED, "unsigned")
