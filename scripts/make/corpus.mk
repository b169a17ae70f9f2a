# SPDX-License-Identifier: GPL-2.0
#
#   make corpus   load all of Debian's modules through both loaders and compare;
#                 ONLY= names shards or modules, and SAMPLE= adds so many by SEED=

.PHONY: corpus corpus-sample corpus-tools

CORPUS_INIT := $(BUILD)/tests/corpus/init

ifdef is_debians
TEST_TARGETS += corpus-sample
endif

corpus: module corpus-tools
	@scripts/in-root KERNEL=$(KERNEL) tests/corpus/compare.py $(ONLY) \
		$(if $(SAMPLE),--sample $(SAMPLE)) $(if $(SEED),--seed $(SEED))

corpus-sample: module corpus-tools
	@scripts/in-root KERNEL=$(KERNEL) tests/corpus/compare.py --sample 40

corpus-tools: $(CORPUS_INIT)
	@scripts/kbuild tests/corpus/witness

$(CORPUS_INIT): tests/corpus/guest/main.rs tests/corpus/guest/system.rs cli/src/device/request.rs
	@mkdir -p $(@D)
	@scripts/in-root rustc --edition 2021 -O -C panic=abort -C strip=symbols \
		-C target-feature=+crt-static -o $@ $< \
		$(if $(guest_target),--target $(guest_target) -C linker=aarch64-linux-gnu-gcc)
