# SPDX-License-Identifier: GPL-2.0
# docs/validation.md describes these.

FUZZ_SECONDS ?= 1800
FUZZ_TARGETS ?= parse link stream types

.PHONY: fuzz scale

fuzz: samples payloads $(if $(is_debians),clang-payload) arm64-binutils
	@fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)

scale:
	@cargo run --quiet --locked --release --bin scale
