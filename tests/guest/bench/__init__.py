# SPDX-License-Identifier: GPL-2.0
"""What a guest test needs. docs/testing.md shows how to write one."""
