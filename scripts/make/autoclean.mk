# SPDX-License-Identifier: GPL-2.0
#
#   make census  count the modules of Debian's that autoclean would unload
#   make soak    ten minutes of real work, with demand loading and a sweep every second

.PHONY: census soak mkfs-btrfs

ifdef is_debians
guest-inputs: mkfs-btrfs
endif

mkfs-btrfs:
	@scripts/ensure btrfs-progs

# Its fixture goes by the lists in the source, which may have changed.
census: module cli
	@rm -f $(BUILD)/fixtures/test_census.*
	@scripts/guest-tests --suite tests/autoclean census.

soak: module cli mkfs-btrfs
	@scripts/ensure nfs-kernel-server nftables iptables
	@scripts/guest-tests --suite tests/autoclean soak.
