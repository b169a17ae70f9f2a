# SPDX-License-Identifier: GPL-2.0
#
#   make bench   both loaders side by side; SEED= picks the sample, BOOTS= a pattern of boots

.PHONY: bench
bench: module samples
	@scripts/kbuild tests/speed/watermark
	@tests/speed/run $(or $(SEED),1) '$(BOOTS)'
