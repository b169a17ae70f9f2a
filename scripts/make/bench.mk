# SPDX-License-Identifier: GPL-2.0
#
#   make bench   both loaders side by side; SEED= picks the sample, BOOTS= a pattern of boots

.PHONY: bench
bench: module samples
	@scripts/kbuild tests/speed/watermark
	@$(if $(filter debian,$(KERNEL)),scripts/in-root tests/drivers/build)
	@tests/speed/run $(or $(SEED),1) '$(BOOTS)'
