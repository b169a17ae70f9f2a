# SPDX-License-Identifier: GPL-2.0
#
#   make cli     build the command for the guest: build/bin/rsloader, and in
#                build/bin/kmod/ the links that make it insmod, modprobe, rmmod and lsmod
#   make test-command  its tests that need the kernel's files and no guest
#   make bench-command  time it against modprobe and xz; takes SEED and ROUNDS

KMOD_NAMES := insmod modprobe rmmod lsmod

.PHONY: cli iptables test-command bench-command

# Builds it for the Rust target $2, or else for the root, into the folder $1.
define build_command
@scripts/cargo build --quiet --release --locked --package rsloader $(if $2,--target $2)
@install -DC build/cargo/$2/release/rsloader $1/rsloader
@mkdir -p $1/kmod
@$(foreach name,$(KMOD_NAMES),ln -sf ../rsloader $1/kmod/$(name);)
endef

# An arm64 guest sees build/bin-arm64 as build/bin.
cli:
	$(call build_command,build/bin)
	$(if $(guest_target),$(call build_command,build/bin-arm64,$(guest_target)))

guest-inputs: cli iptables

# A program that runs kernel.modprobe itself.
iptables:
	@scripts/ensure iptables

TEST_TARGETS += $(if $(is_debians),test-command)

test-command: guest-inputs
	@scripts/in-root KERNEL=$(KERNEL) SEED=$(SEED) python3 -B tests/command

benchmark_command = KERNEL=$(KERNEL) SEED=$(SEED) ROUNDS=$(ROUNDS) PYTHONPATH=/src/tests/guest \
		    python3 -B tests/command/benchmark.py

bench-command: module cli
	@uptime
	@scripts/in-root $(benchmark_command) check
	@TIMEOUT=3600 scripts/guest '$(benchmark_command) load'
	@uptime
