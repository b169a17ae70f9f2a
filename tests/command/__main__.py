# SPDX-License-Identifier: GPL-2.0
"""Runs the command's tests that need the kernel's files and no guest, in the Debian root."""

import sys
import unittest

sys.path.append("/src/tests/guest")
result = unittest.main(
    module=None, argv=["", "discover", "-v", "-s", sys.path[0]], exit=False
).result
failed, skipped = len(result.failures + result.errors), len(result.skipped)
print(f"# Totals: pass:{max(result.testsRun - failed - skipped, 0)} fail:{failed} skip:{skipped}")
sys.exit(not result.wasSuccessful())
