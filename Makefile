# SPDX-License-Identifier: GPL-2.0
#
#   make         build rsloader.ko, into build/debian/
#   make demo    boot a guest and load two samples with cat
#   make test    run the host and guest tests; TESTS= picks guest tests by name
#   make shell   an interactive guest with rsloader loaded
#   make lint    check format and style
#   make clean   remove what was built; the cached Debian root stays
#
# KDIR= builds against your own kernel tree, into build/kdir/. KERNEL= picks another
# kernel of the cached root. docs/testing.md has the rest.

KERNEL ?= debian
export KERNEL KDIR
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
