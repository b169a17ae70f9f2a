# SPDX-License-Identifier: GPL-2.0
#
#   make test-versions  the tests of symbol versions, on a small kernel that has them
#   make test-debug   the guest tests, then tests/debug, on a kernel with KASAN and lockdep
#   make selftests    the kernel's own selftests, with their loads sent through rsloader
#   make drivers      other people's drivers, from the .o and from the .ko
#   make drivers-in-tree  100 of the kernel's own, rebuilt as .o and checked by their types
#
# TESTS= picks tests by name; with test-debug, from tests/debug alone.

.PHONY: test-versions small-kernel versions-suite test-debug debug-kernel debug-payloads debug-suite
.PHONY: selftests drivers drivers-in-tree

test-versions: small-kernel
	@$(MAKE) --no-print-directory KERNEL=small versions-suite

small-kernel:
	@scripts/ensure lz4
	@scripts/in-root --admin tests/debug/build-kernel small

versions-suite: module samples payloads debug-payloads
	@scripts/guest-tests CONFIG_MODVERSIONS
	@scripts/guest-tests --suite tests/debug modversions.

test-debug: debug-kernel
	@$(MAKE) --no-print-directory --keep-going KERNEL=debug $(if $(TESTS),,test-guest) debug-suite

debug-kernel:
	@scripts/ensure clang lz4
	@scripts/in-root --admin tests/debug/build-kernel debug

debug-payloads:
	@scripts/kbuild tests/debug/payloads
	@scripts/kbuild tests/debug/payloads/changed

debug-suite: guest-inputs debug-payloads
	@set -f; scripts/guest-tests --suite tests/debug $(TESTS)

selftests: guest-inputs cli
	@scripts/ensure linux-perf
	@scripts/in-root tests/selftests/build
	@set -f; scripts/guest-tests --suite tests/selftests $(TESTS)

drivers: guest-inputs
	@scripts/in-root tests/drivers/build
	@set -f; scripts/guest-tests --suite tests/drivers $(TESTS)

drivers-in-tree: cli
	@scripts/in-root tests/drivers/in_tree.py
