# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
# What scripts/inside/kernel does otherwise for arm64. Packages of that architecture are only
# unpacked, never configured, so no program of theirs has to run on this machine.

flavour=arm64 image=arch/arm64/boot/Image
make_arguments=(ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)

readonly GUEST=/guests/arm64 STATE=/tmp/apt
readonly CROSS_TOOLS=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm)
readonly GUEST_PACKAGES=(
	bash dash coreutils diffutils findutils grep sed gzip util-linux mount procps
	busybox-static kmod xz-utils zstd python3 libgcc-s1 iproute2 libcap2-bin xfsprogs
)
# What is linked into programs that are built for the guest. Their dependencies are not needed.
readonly GUEST_LIBRARIES=(libstd-rust-dev liblzma-dev libzstd-dev)

# An apt that knows arm64 alone, and thinks that nothing is installed.
foreign_apt() {
	apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State=$STATE \
		-o Dir::State::status=/dev/null -o Dir::Cache=$STATE -o APT::Sandbox::User=root "$@"
}

can_install() {
	if [[ ! -d $STATE ]]; then
		mkdir -p $STATE/{lists,archives}/partial
		foreign_apt update
	fi
	foreign_apt download --print-uris "$@"
}

download() {
	(cd $STATE/archives && foreign_apt download "$@")
}

# Unpacks the packages that have been downloaded into the folder $1.
unpack_into() {
	mkdir -p "$1"
	printf '%s\n' $STATE/archives/*.deb | xargs -P "$(nproc)" -I {} bash -o pipefail -c \
		"dpkg-deb --fsys-tarfile {} | tar -x --keep-directory-symlink -C $1"
	rm $STATE/archives/*.deb
}

install_guest() {
	foreign_apt install -y --download-only "${GUEST_PACKAGES[@]}"
	download "${GUEST_LIBRARIES[@]}"
	unpack_into $GUEST
	ln -sfT {$GUEST,}/usr/lib/rustlib/aarch64-unknown-linux-gnu
	mkdir -p $GUEST/usr/{lib/modules,src}
	# Bytecode is the same on every machine, and slow to make under emulation.
	python3 -m compileall -q -s $GUEST -p / $GUEST/usr/lib/python3*
}

install_kernel() {
	apt-get install -y -qq "${CROSS_TOOLS[@]}" &
	download "$@"
	unpack_into /
	install_guest
	wait $!
}
