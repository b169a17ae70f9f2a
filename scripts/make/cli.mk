# SPDX-License-Identifier: GPL-2.0
#
#   make cli     build the command for the guest: build/bin/rsloader, and in
#                build/bin/kmod/ the links that make it insmod, modprobe, rmmod and lsmod

KMOD_NAMES := insmod modprobe rmmod lsmod

.PHONY: cli

cli:
	@scripts/cargo build --quiet --release --locked --package rsloader
	@install -DC build/cargo/release/rsloader build/bin/rsloader
	@mkdir -p build/bin/kmod
	@$(foreach name,$(KMOD_NAMES),ln -sf ../rsloader build/bin/kmod/$(name);)
