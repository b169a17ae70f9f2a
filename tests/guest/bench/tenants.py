# SPDX-License-Identifier: GPL-2.0
"""The payloads of tenant.h, and the device's events."""

import os
import select
import time

from .files import stripped
from .kernel import parameter, set_parameter
from .paths import DEVICE, PAYLOADS
from .registry import fixture


@fixture
def program_ko():
    return stripped(PAYLOADS / "program.ko")


@fixture
def tenant_ko():
    return stripped(PAYLOADS / "tenant.ko")


@fixture
def plugin_ko():
    return stripped(PAYLOADS / "plugin.ko")


def call(text, module="tenant"):
    set_parameter(module, "call", text)
    return int(parameter(module, "answer"))


def in_order(log, *texts):
    """Asserts that the log has each of the texts, in this order."""
    lines = iter(log.lines())
    assert all(any(text in line for line in lines) for text in texts), f"{texts} in:\n{log}"


class Events:
    """What a read of the device gives from now on, as dictionaries."""

    def __enter__(self):
        self.descriptor, self._text = os.open(DEVICE, os.O_RDONLY | os.O_NONBLOCK), ""
        return self

    def __exit__(self, *_):
        os.close(self.descriptor)

    def next(self, chunk=65536, seconds=30):
        deadline = time.monotonic() + seconds
        while "\n\n" not in self._text:
            assert select.select([self.descriptor], [], [], deadline - time.monotonic())[0]
            self._text += os.read(self.descriptor, chunk).decode("ascii")
        event, self._text = self._text.split("\n\n", 1)
        return dict(line.split(" ", 1) for line in event.splitlines())
