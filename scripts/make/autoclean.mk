# SPDX-License-Identifier: GPL-2.0
#
#   make census  count the modules of Debian's that autoclean would unload

.PHONY: census mkfs-btrfs

ifdef is_debians
guest-inputs: mkfs-btrfs
endif

mkfs-btrfs:
	@scripts/ensure btrfs-progs

# Its fixture goes by the lists in the source, which may have changed.
census: module cli
	@rm -f $(BUILD)/fixtures/test_census.*
	@scripts/guest-tests --suite tests/autoclean census.
