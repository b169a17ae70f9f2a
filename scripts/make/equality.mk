# SPDX-License-Identifier: GPL-2.0
#
#   make test-debug   the guest tests, then tests/debug, on a kernel with KASAN and lockdep
#   make selftests    the kernel's own selftests, with their loads sent through rsloader
#   make drivers      other people's drivers, from the .o and from the .ko
#
# TESTS= picks tests by name; with test-debug, from tests/debug alone.

.PHONY: test-debug debug-kernel debug-suite selftests drivers

test-debug: debug-kernel
	@$(MAKE) --no-print-directory --keep-going KERNEL=debug $(if $(TESTS),,test-guest) debug-suite

debug-kernel:
	@scripts/ensure clang lz4
	@scripts/in-root --admin tests/debug/build-kernel

debug-suite: guest-inputs
	@scripts/kbuild tests/debug/payloads
	@scripts/kbuild tests/debug/payloads/changed
	@set -f; scripts/guest-tests --suite tests/debug $(TESTS)

selftests: guest-inputs cli
	@scripts/ensure linux-perf
	@scripts/in-root tests/selftests/build
	@set -f; scripts/guest-tests --suite tests/selftests $(TESTS)

drivers: guest-inputs
	@scripts/in-root tests/drivers/build
	@set -f; scripts/guest-tests --suite tests/drivers $(TESTS)
