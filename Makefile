# SPDX-License-Identifier: GPL-2.0
#
#   make         build rsloader.ko, into build/debian/
#   make demo    boot a guest and load two samples with cat
#   make test    run the host and guest tests; TESTS= picks guest tests by name
#   make shell   an interactive guest with rsloader loaded
#   make lint    check format and style
#   make clean   remove what was built; the cached Debian root stays
#
# ARCH=arm64 and SERIES= pick another of Debian's kernels, and KERNEL= any of the cached root.
# KDIR= builds against your own kernel tree, into build/kdir/. docs/testing.md has the rest.

KERNEL := $(or $(KERNEL),$(shell ARCH=$(ARCH) SERIES=$(SERIES) \
	bash -c 'source scripts/common.sh; echo $$KERNEL'))
export KERNEL KDIR
is_debians := $(filter debian%,$(KERNEL))
# The Rust target of programs for the guest, unless that is this machine.
guest_target := $(if $(filter %-arm64,$(KERNEL)),aarch64-unknown-linux-gnu)
BUILD := build/$(if $(KDIR),kdir,$(KERNEL))

.PHONY: module samples shell clean
.NOTPARALLEL:

module:
	@scripts/kbuild .
	@echo "built $(BUILD)/rsloader.ko"

samples:
	@scripts/kbuild samples

shell: module samples
	@scripts/guest

clean:
	rm -rf build target

include $(sort $(wildcard scripts/make/*.mk))
