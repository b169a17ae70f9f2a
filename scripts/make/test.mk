# SPDX-License-Identifier: GPL-2.0
# Another file adds a suite with TEST_TARGETS +=, or a prerequisite to guest-inputs.

.PHONY: test arm64-binutils test-host test-guest test-harness smoke guest-inputs payloads clang-payload other-config-payloads demo lint

# For a build whose warnings are expected.
quietly = output=$$($1 2>&1) || { echo "$$output" >&2; exit 1; }

demo: module samples
	@scripts/guest scripts/inside/demo

# Every suite runs, even after one has failed.
test:
	@$(MAKE) --no-print-directory --keep-going test-host test-guest $(TEST_TARGETS)

arm64-binutils:
	@scripts/ensure --host aarch64-linux-gnu-ld binutils-aarch64-linux-gnu

test-host: arm64-binutils
	cargo test --locked --workspace

test-guest: guest-inputs
	@set -f; scripts/guest-tests $(if $(is_debians),--offline) $(TESTS)

TEST_TARGETS += test-harness

test-harness: module samples payloads
	@tests/harness/run

# A few tests of each kind, in one boot.
SMOKE_TESTS := samples. module.tables_work.ko module.tables_work.o module.weak_imports.o \
	module.debians_dummy tracing.cached_filter field.got init.failed_init arm64.veneers \
	shared.hello series.

smoke: module samples payloads
	@set -f; scripts/guest-tests $(SMOKE_TESTS)

guest-inputs: module samples payloads

payloads:
	@scripts/kbuild tests/payloads
	@$(call quietly,scripts/kbuild tests/payloads/flawed)

# Debian's kernel is built by gcc, so clang needs the options that only gcc has switched off.
CLANG_ARGUMENTS := CC=clang LD=ld.lld KCFLAGS=-Wno-unknown-warning-option \
	NOSTDINC_FLAGS='-nostdinc -include /src/tests/payloads/for_clang.h' \
	CONFIG_CC_IS_GCC= CONFIG_CC_IS_CLANG=y CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= CONFIG_UBSAN= \
	CONFIG_FTRACE_MCOUNT_USE_CC= CONFIG_FTRACE_MCOUNT_USE_OBJTOOL=y CONFIG_HAVE_OBJTOOL_NOP_MCOUNT=

ifdef is_debians
guest-inputs: clang-payload other-config-payloads
endif

other-config-payloads:
	@scripts/kbuild tests/payloads/other_config ./
	@scripts/kbuild tests/payloads/other_config size.ko

clang-payload:
	@scripts/ensure clang lld
	@$(call quietly,OUTPUT=$(BUILD)/clang scripts/kbuild tests/payloads $(CLANG_ARGUMENTS) tables.ko)

lint:
	@scripts/lint
