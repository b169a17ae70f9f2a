# SPDX-License-Identifier: GPL-2.0
"""Guest tests whose verdicts tests/harness/run checks. The second must fail."""

from bench import kernel
from bench.files import scripted_ko, tables_ko
from bench.loaders import by_stock
from bench.processes import Child
from bench.registry import test


def crash():
    assert Child(lambda: by_stock(scripted_ko, "crash").errno).wait() < 0


@test
def expected():
    with kernel.expected_oops("scripted"):
        crash()
    assert kernel.attribute("scripted", "initstate") == "coming"


@test
def with_a_warning():
    with kernel.expected_oops("scripted"):
        by_stock(tables_ko).ok()
        kernel.set_parameter("tables", "warn", 1)
        crash()
