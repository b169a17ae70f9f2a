# SPDX-License-Identifier: GPL-2.0
# docs/validation.md describes this.

DRY_RUNS ?= 20000
LOADS ?= 2000

.PHONY: mutate

mutate: debug-kernel
	@$(MAKE) --no-print-directory KERNEL=debug module samples payloads
	@KERNEL=debug scripts/kbuild tests/mutate/payload
	@set -f; KERNEL=debug tests/mutate/run $(DRY_RUNS) $(LOADS) $(TESTS)
