# SPDX-License-Identifier: GPL-2.0

.PHONY: mkfs-btrfs

ifdef is_debians
guest-inputs: mkfs-btrfs
endif

mkfs-btrfs:
	@scripts/ensure btrfs-progs
