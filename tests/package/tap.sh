# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
set -uo pipefail

# Runs the function $1 with the other arguments, and ends the script if it fails.
step() {
	local output status
	SECONDS=0
	output=$(
		exec 2>&1
		set -ex
		"$@"
	)
	status=$?
	if ((status)); then
		tail -n 40 <<<"$output" | sed 's/^/# /'
		echo "not ok - $*"
		exit 1
	fi
	echo "ok - $* # $SECONDS s"
}
