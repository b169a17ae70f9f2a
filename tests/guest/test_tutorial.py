# SPDX-License-Identifier: GPL-2.0
"""Runs docs/tutorial.md in one shell. In what it shows as output, `...` stands for anything."""

import re
from pathlib import Path

from bench.kernel import modules
from bench.processes import try_shell
from bench.registry import test

MARK = "--- end of step ---"


def steps():
    """Each command, with a pattern for its output."""
    text = Path("/src/docs/tutorial.md").read_text()
    for kind, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", text):
        if kind == "sh":
            yield block, ""
            continue
        assert kind == "console"
        for command, output in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
            yield command, ".*".join(map(re.escape, re.split(r"\.\.\.\n?", output)))


# It compiles in the guest, and only the x86-64 one has a compiler.
@test(needs=["debian", "CONFIG_X86_64"], timeout=900)
def its_commands_print_what_it_shows():
    commands, patterns = zip(*steps(), strict=True)
    script = "".join(f"{command}\necho '{MARK}'\n" for command in commands)
    outputs = try_shell(script).stdout.split(f"{MARK}\n")[:-1]
    for command, pattern, output in zip(commands, patterns, outputs, strict=True):
        assert re.fullmatch(pattern, output, re.DOTALL), f"$ {command}\n{output}"
    assert len(commands) > 10 and "hello" not in modules()
