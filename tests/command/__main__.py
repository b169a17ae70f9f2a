# SPDX-License-Identifier: GPL-2.0
"""Runs the command's tests that need the kernel's files and no guest, in the Debian root.

It prints TAP. Its arguments are those of `unittest discover`, such as `-k PATTERN`.
"""

import sys
import unittest

sys.path.append("/src/tests/guest")


class Tap(unittest.TextTestResult):
    def startTest(self, test):
        super().startTest(test)
        self.before = len(self.failures + self.errors), len(self.skipped)

    def stopTest(self, test):
        failed, skipped = self.before
        verdict = "not ok" if len(self.failures + self.errors) > failed else "ok"
        remark = "".join(f" # SKIP {reason}" for _, reason in self.skipped[skipped:])
        print(f"{verdict} {self.testsRun} {test.id()}{remark}", flush=True)
        super().stopTest(test)


unittest.main(
    module=None,
    argv=["", "discover", "-s", sys.path[0], *sys.argv[1:]],
    testRunner=unittest.TextTestRunner(resultclass=Tap, verbosity=0),
)
