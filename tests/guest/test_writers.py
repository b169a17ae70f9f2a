# SPDX-License-Identifier: GPL-2.0
"""Whoever writes the stream, and however: see "Writing a stream" in docs/device.md."""

import errno
import fcntl
import os
import signal
import threading

from bench.files import greet_ko
from bench.kernel import Log, leaves_nothing, modules, parameter
from bench.loaders import attempt, by_stream, open_device, opened, write_all
from bench.paths import DEVICE, SAMPLES
from bench.processes import Child, in_child, shell, try_shell
from bench.registry import test

# These close the device themselves, and so can report a refusal.
CLOSING = {
    "cat": "cat $f > $d",
    "cp": "cp $f $d",
    "dd": "dd if=$f of=$d bs=777",
    "tee": "tee $d < $f > /dev/null",
    "xz": "gzip -c $f | gzip -d | xz -0 | xz -d > $d",
    "pipe": "cat $f | cat > $d",
}
EXITING = {
    "busybox_cat": "busybox cat $f > $d",
    "busybox_tee": "busybox tee $d < $f > /dev/null",
}


def run(command, file, interpreter="bash"):
    return try_shell(f"f={file} d={DEVICE}; {command}", interpreter)


@test(each=CLOSING | EXITING)
def loads(command):
    result = run(command, greet_ko)
    assert result.returncode == 0 and "greet: Hello, world!" in result.log, result
    assert "greet" in modules()


@test(each=CLOSING)
def refusal_is_the_exit_status(command):
    with leaves_nothing():
        result = run(command, SAMPLES / "world.ko")
    assert result.returncode != 0 and os.strerror(errno.ENOENT) in result.stdout, result
    assert "rsloader: world: error[unknown-symbol]" in result.log, result


@test(each=EXITING)
def refusal_is_in_the_log(command):
    with leaves_nothing():
        result = run(command, SAMPLES / "world.ko")
    assert "rsloader: world: error[unknown-symbol]" in result.log, result


@test(each={"bash": "bash", "dash": "dash"})
def other_processes_exit_in_the_middle(interpreter):
    command = """{ printf 'params: '; /bin/true; echo count=2; /bin/true; exec cat $f; } > $d"""
    result = run(command, greet_ko, interpreter)
    assert result.returncode == 0 and parameter("greet", "count") == "2", result


@test(each={str(size): size for size in (1, 7, 4095, 4097)})
def chunk_size_does_not_matter(size):
    by_stream(greet_ko, "count=2", chunk=size).ok()
    assert parameter("greet", "count") == "2"


def by_sendfile(device, file):
    while os.sendfile(device, file, None, 1 << 20):
        pass


def by_splice(device, file):
    reader, writer = os.pipe()
    while count := os.splice(file, writer, 5000):
        assert os.splice(reader, device, count) == count


def by_writev(device, file):
    data = os.read(file, 1 << 20)
    assert os.writev(device, [data[:3], b"", data[3:5000], data[5000:]]) == len(data)


def by_two_threads(device, file):
    os.write(device, os.read(file, 100))
    thread = threading.Thread(target=by_sendfile, args=(device, file))
    thread.start()
    thread.join()


@test(each={copy.__name__: copy for copy in (by_sendfile, by_splice, by_writev, by_two_threads)})
def system_call(copy):
    def child():
        device = open_device()
        with opened(greet_ko) as file:
            copy(device, file)
        assert "greet" not in modules()
        os.close(device)
        assert "greet" in modules()

    in_child(child)


def run_another_program(device):
    fcntl.fcntl(device, fcntl.F_SETFD, fcntl.FD_CLOEXEC)
    os.execv("/bin/true", ["true"])


ENDINGS = {
    "sigterm": lambda device: os.kill(os.getpid(), signal.SIGTERM),
    "sigkill": lambda device: os.kill(os.getpid(), signal.SIGKILL),
    "failure": lambda device: os._exit(1),
    "exec": run_another_program,
}


@test(each=ENDINGS)
def whole_upload_is_discarded_after(end):
    def child():
        device = open_device()
        write_all(device, greet_ko.read_bytes())
        end(device)
        return 99

    log = Log()
    with leaves_nothing():
        assert Child(child).wait() not in (99, Child.CRASHED)
    assert "is discarded" in log and "greet: Hello" not in log


@test
def busybox_cat_with_a_missing_file_loads_nothing():
    with leaves_nothing():
        assert run("busybox cat $f missing > $d", greet_ko).returncode != 0


@test
def upload_belongs_to_its_writer():
    data, device = greet_ko.read_bytes(), open_device()
    write_all(device, data[:100])
    assert Child(lambda: attempt(os.write, device, data)).wait() == errno.EBUSY
    in_child(lambda: os.close(device))
    write_all(device, data[100:])
    os.close(device)
    assert "greet" in modules()


@test
def open_files_have_separate_uploads():
    hello, greet = (SAMPLES / "hello.ko").read_bytes(), greet_ko.read_bytes()
    first, second = open_device(), open_device()
    for device, part in ((first, hello[:99]), (second, greet[:99]), (first, hello[99:])):
        write_all(device, part)
    os.close(first)
    write_all(second, greet[99:])
    os.close(second)
    assert {"hello", "greet"} <= set(modules())


@test
def one_redirection_serves_several_commands():
    shell(f"cd {SAMPLES}; {{ cat hello.ko; cat world.ko; }} > {DEVICE}")
    assert {"hello", "world"} <= set(modules())


@test
def what_is_no_module_fails_at_the_write():
    device = open_device()
    assert attempt(os.write, device, b"#!/bin/sh\necho hello\n") == errno.ENOEXEC
    assert attempt(os.write, device, greet_ko.read_bytes()) == errno.ENOEXEC
    assert attempt(os.close, device) == errno.ENOEXEC
    assert "greet" not in modules()


@test
def writing_nothing_does_nothing():
    assert "rsloader" not in by_stream(b"").ok().log
