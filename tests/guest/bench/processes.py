# SPDX-License-Identifier: GPL-2.0
"""Running commands and functions in other processes."""

import os
import subprocess
import tempfile
import traceback
from pathlib import Path

from .kernel import Log
from .paths import by_machine, contents

# Makes ld, strip and the rest those for the kernel's architecture.
TOOLS = by_machine(
    x86_64="",
    arm64='PATH=/usr/aarch64-linux-gnu/bin:$PATH; gcc() { aarch64-linux-gnu-gcc "$@"; };',
)


def try_shell(command, interpreter="bash"):
    """The finished process, with its `stdout` (errors included) and the kernel's `log`."""
    log = Log()
    result = subprocess.run(
        [interpreter, "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    result.log = str(log)
    return result


def shell(command, interpreter="bash"):
    """The output of a command that must succeed."""
    result = try_shell(command, interpreter)
    assert result.returncode == 0, f"{command}: status {result.returncode}\n{result.stdout}"
    return result.stdout


def through(command, source):
    """What a command makes of `source`, the file $f: what it prints, or else that file."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "object"
        file.write_bytes(contents(source))
        printed = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", f"{TOOLS} f={file}; {command}"],
            cwd=folder,
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
        return printed or file.read_bytes()


class Child:
    """A forked process that runs a function and exits with its result, a small number."""

    CRASHED = 255

    def __init__(self, function):
        self.pid = os.fork()
        if self.pid == 0:
            status = self.CRASHED
            try:
                status = function() or 0
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)

    def wait(self):
        """The function's result, or minus the signal that ended it."""
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def is_asleep(self):
        """Whether it waits inside a system call."""
        return Path(f"/proc/{self.pid}/stat").read_text().rsplit(") ", 1)[1][0] in "SD"

    def has_ended(self):
        return bool(os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))


def in_child(function):
    """Runs a function whose changes to its process must not last. Its assertions count."""
    status = Child(function).wait()
    assert status == 0, f"the child ended with {status}"
