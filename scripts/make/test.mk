# SPDX-License-Identifier: GPL-2.0
# Another file adds a suite with TEST_TARGETS +=, or a prerequisite to guest-inputs.

.PHONY: test test-host test-guest guest-inputs payloads demo lint

demo: module samples
	@scripts/guest scripts/inside/demo

# Every suite runs, even after one has failed.
test:
	@$(MAKE) --no-print-directory --keep-going test-host test-guest $(TEST_TARGETS)

test-host:
	cargo test --locked --workspace

test-guest: guest-inputs
	@set -f; scripts/guest-tests $(TESTS)

guest-inputs: module samples payloads

payloads:
	@scripts/kbuild tests/payloads
	@output=$$(scripts/kbuild tests/payloads/flawed 2>&1) || { echo "$$output" >&2; exit 1; }

lint:
	@scripts/lint
