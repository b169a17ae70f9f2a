# SPDX-License-Identifier: GPL-2.0
#
#   make test-series   fetch Debian's kernels from 5.10 on, and test the offline check on them;
#                      ONLY= names some, such as 6.1-cloud-amd64

.PHONY: test-series series-sample

ALL_SERIES := 6.12-riscv64 $(foreach series,5.10 6.1 6.12 7.2 7.3, \
	$(foreach flavour,amd64 arm64,$(series)-$(flavour) $(series)-cloud-$(flavour) $(series)-rt-$(flavour))) \
	6.12-arm64-16k 7.2-arm64-16k 7.3-arm64-16k

ifeq ($(KERNEL),debian)
TEST_TARGETS += series-sample
endif

test-series: cli
	@tests/series/run $(or $(ONLY),$(ALL_SERIES))

series-sample: cli
	@tests/series/run 5.10-cloud-amd64 6.1-cloud-arm64 6.12-cloud-amd64
