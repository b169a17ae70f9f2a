# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that run on the host.
set -euo pipefail

USUAL_SERIES=7.3
TOP=$(realpath "${BASH_SOURCE[0]%/*}/..")
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/rsloader
ROOT=$CACHE/$USUAL_SERIES

# SERIES and ARCH pick one of Debian's kernels, whose name then says all: debian[-SERIES][-ARCH].
if [[ -z ${KERNEL:-} ]]; then
	KERNEL=debian
	[[ ${SERIES:-$USUAL_SERIES} == "$USUAL_SERIES" ]] || KERNEL+=-$SERIES
	[[ ${ARCH:-x86} =~ ^x86(_64)?$ ]] || KERNEL+=-$ARCH
fi
# USERLAND is the guest's /usr, if the root's own is for another machine.
USERLAND='' OBJCOPY=objcopy
[[ $KERNEL != *-arm64 ]] || USERLAND=/guests/arm64/usr OBJCOPY=aarch64-linux-gnu-objcopy

say() {
	echo "bench: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# Prints the calling script's leading comment.
usage() {
	sed -n '3,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

SUDO=()
((EUID == 0)) || SUDO=(sudo '--preserve-env=http_proxy,https_proxy,no_proxy')

as_root() {
	"${SUDO[@]}" "$@"
}

# Holds the lock file $1 until the script ends. $2 says what its holder is doing.
lock() {
	local descriptor
	mkdir -p "${1%/*}"
	exec {descriptor}>>"$1"
	flock --nonblock "$descriptor" && return
	say "waiting for another $2"
	flock "$descriptor"
}

# Replaces the calling shell, so that a signal meant for the script ends the command.
enter() {
	exec "${SUDO[@]}" unshare --mount --pid "$TOP/scripts/enter" \
		"$ROOT" "$TOP" "${SHARE:-}" "$USERLAND" "$@"
}

# Runs a command in the root, as root, whether or not the set-up is complete.
administer() {
	(enter rw 0 0 0 "$@")
}

enter_as_caller() {
	enter ro "$(id -u)" "$(id -g)" "$(id -G | tr ' ' ,)" "$@"
}

require_kernel() {
	"$TOP/scripts/setup"
	[[ -e $ROOT/kernels/$KERNEL/.config ]] || die "no kernel named $KERNEL in $ROOT/kernels"
}
