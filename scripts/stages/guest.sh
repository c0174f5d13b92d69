# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The guest's user space: Debian's programs and the libraries they need, as an initramfs.

GUEST_PACKAGES=(bash busybox-static diffutils dpkg kmod "linux-perf/trixie-backports" trace-cmd)
GUEST_PROGRAMS=(bash diff dpkg dpkg-deb dpkg-split kmod perf tar trace-cmd)

# pack DIRECTORY: writes it as a cpio archive.
pack() {
	(cd "$1" && find . -mindepth 1 | sort | cpio --quiet -o -H newc -R 0:0)
}

# copy_with_libraries FROM TO PATH: copies a program of the tree FROM, and what it links to.
copy_with_libraries() {
	local library found
	[[ ! -e $2/$3 ]] || return 0
	install -D "$1/$3" "$2/$3"
	for library in $(readelf -d "$1/$3" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
		found=$(cd "$1" && find usr/lib/*-linux-* -name "$library" -print -quit)
		copy_with_libraries "$1" "$2" "$found"
	done
}

# build_userland ARCH
build_userland() {
	local packages program
	refresh_package_lists
	rm -rf ./*
	mapfile -t packages < <(with_dependencies "$1" "${GUEST_PACKAGES[@]}")
	unpack_packages debian "${packages[@]}"

	mkdir -p tree/{dev,etc,proc,sys,tmp,usr/{bin,lib}}
	ln -s usr/bin usr/lib tree/
	for program in "${GUEST_PROGRAMS[@]}"; do
		copy_with_libraries debian tree "usr/bin/$program"
	done
	cp debian/usr/lib/ld-linux* tree/usr/lib/
	install -Dm644 -t tree/usr/share/dpkg debian/usr/share/dpkg/*table
	cp debian/usr/bin/busybox tree/usr/bin/
	for program in depmod insmod lsmod modinfo modprobe rmmod; do
		ln -s kmod "tree/usr/bin/$program"
	done
	pack tree >initramfs.cpio
	rm -r debian tree
}

# userland [ARCH]
userland() {
	local arch=${1:-arm64}
	if [[ $arch != arm64 ]]; then
		add_architecture "$arch"
		# The stable release's perf is enough for a core PMU.
		local GUEST_PACKAGES=("${GUEST_PACKAGES[@]%/*}")
	fi
	stage "userland-$arch" "$(hash_of "${GUEST_PACKAGES[@]}" "${GUEST_PROGRAMS[@]}" \
		"$(declare -f build_userland copy_with_libraries)")" \
		"fetching the guest's programs" build_userland "$arch"
}
