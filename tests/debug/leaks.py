# SPDX-License-Identifier: GPL-2.0
"""Finds memory that is still pointed to, which kmemleak therefore cannot see."""

import contextlib
import re

from bench import kernel

# Call sites that allocate for a module, and those through which all Rust code allocates.
SITES = re.compile(r"^ *\d+ +(\d+) ((?:rust/|kernel/module/|kernel/params\.c).*)", re.MULTILINE)


def live_allocations():
    return {site: int(count) for count, site in SITES.findall(kernel.read("/proc/allocinfo"))}


@contextlib.contextmanager
def none():
    """Asserts that the loaders hold no more allocations, areas or names than before."""
    before = live_allocations()
    assert before

    def growth():
        more = {site: n - before.get(site, 0) for site, n in live_allocations().items()}
        return {site: n for site, n in more.items() if n > 0}

    with kernel.leaves_nothing():
        yield
    try:
        # Some are freed after a grace period.
        kernel.wait_for(lambda: not growth(), "memory to be freed")
    except AssertionError:
        raise AssertionError(f"still allocated: {growth()}") from None
