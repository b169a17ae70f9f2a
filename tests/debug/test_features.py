# SPDX-License-Identifier: GPL-2.0
"""The parts of a load that Debian's kernel is built without."""

from payloads import GUEST, KO, OBJECT, small

from bench import kernel
from bench.loaders import by_stock, by_stream
from bench.paths import KERNEL_BUILD
from bench.registry import test

KUNIT_EXAMPLE = KERNEL_BUILD / "lib/kunit/kunit-example-test"
KUNIT = {
    "ko": small("kunit.ko", KUNIT_EXAMPLE.with_suffix(".ko"), needs=["CONFIG_KUNIT"]),
    "object": small("kunit.o", KUNIT_EXAMPLE.with_suffix(".o"), needs=["CONFIG_KUNIT"]),
}


def forms(name):
    return {"ko": KO[name], "object": OBJECT[name]}


@test(each=forms("constructors"), guest=GUEST)
def constructors_run_by_priority_before_init(file):
    for load, source in (by_stock, KO["constructors"]), (by_stream, file):
        load(source).ok()
        order = kernel.parameter("constructors", "order")
        assert order == "abci", load
        kernel.unload("constructors")


def tags():
    return [
        line.split() for line in kernel.read("/proc/allocinfo").splitlines() if "[tagged]" in line
    ]


@test(each=forms("tagged"), guest=GUEST)
def allocation_tags_count_and_go(file):
    by_stock(KO["tagged"]).ok()
    expected = tags()
    kernel.unload("tagged")
    assert [tag[1:3] for tag in expected] == [["3", "tagged.c:10"]]

    by_stream(file).ok()
    found = tags()
    kernel.unload("tagged")
    assert found == expected
    assert not tags()


def kunit_results(load, file):
    load(file).ok()
    suites = "example", "example_init"
    results = [kernel.read(f"/sys/kernel/debug/kunit/{suite}/results") for suite in suites]
    taint = kernel.attribute("kunit_example_test", "taint")
    kernel.unload("kunit_example_test")
    lines = (line.strip() for line in "\n".join(results).splitlines())
    return [line for line in lines if line.startswith(("ok ", "not ok "))], "N" in taint


@test(each=KUNIT, guest=GUEST)
def kunit_suites_run(file):
    expected = kunit_results(by_stock, KUNIT["ko"])
    found = kunit_results(by_stream, file)
    assert found == expected
    assert "ok 1 example_simple_test" in found[0] and "ok 1 example_init_test" in found[0]
