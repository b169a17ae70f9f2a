# SPDX-License-Identifier: GPL-2.0
#
#   make corpus   load all of Debian's modules through both loaders and compare;
#                 ONLY= names shards or modules

.PHONY: corpus corpus-sample corpus-tools

CORPUS_INIT := build/debian/tests/corpus/init

ifeq ($(KERNEL),debian)
TEST_TARGETS += corpus-sample
endif

corpus: module corpus-tools
	@scripts/in-root tests/corpus/compare.py $(ONLY)

corpus-sample: module corpus-tools
	@scripts/in-root tests/corpus/compare.py --sample 40

corpus-tools: $(CORPUS_INIT)
	@scripts/kbuild tests/corpus/witness

$(CORPUS_INIT): tests/corpus/guest/main.rs src/kernel/user/corpus.rs
	@mkdir -p $(@D)
	@scripts/in-root rustc --edition 2021 -O -C panic=abort -C strip=symbols \
		-C target-feature=+crt-static -o $@ $<
