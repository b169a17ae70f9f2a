# SPDX-License-Identifier: GPL-2.0
#
#   make cli     build the command for the guest: build/bin/rsloader, and in
#                build/bin/kmod/ the links that make it insmod, modprobe, rmmod and lsmod
#   make test-command  its tests that need the kernel's files and no guest
#   make bench-command  time it against modprobe and xz; takes SEED and ROUNDS

KMOD_NAMES := insmod modprobe rmmod lsmod

.PHONY: cli test-command bench-command

cli:
	@scripts/cargo build --quiet --release --locked --package rsloader
	@install -DC build/cargo/release/rsloader build/bin/rsloader
	@mkdir -p build/bin/kmod
	@$(foreach name,$(KMOD_NAMES),ln -sf ../rsloader build/bin/kmod/$(name);)

guest-inputs: cli

# After the guest tests, whose refusals it checks again.
TEST_TARGETS += $(if $(filter debian,$(KERNEL)),test-command)

test-command: guest-inputs
	@scripts/in-root KERNEL=debian SEED=$(SEED) python3 -B tests/command

benchmark_command = KERNEL=debian SEED=$(SEED) ROUNDS=$(ROUNDS) PYTHONPATH=/src/tests/guest \
		    python3 -B tests/command/benchmark.py

bench-command: module cli
	@uptime
	@scripts/in-root $(benchmark_command) check
	@TIMEOUT=3600 scripts/guest '$(benchmark_command) load'
	@uptime
