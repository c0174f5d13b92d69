# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Kernels as Debian ships them, and their source. A stage keeps the release that the archive had
# when it first ran.

# The series whose Rust-for-Linux the module knows.
RUST_SERIES=$(sed -n 's/^known_series=//p' /src/scripts/configure)

# find_releases SERIES_PATTERN [FLAVOUR]: prints the archive's releases, from the oldest.
find_releases() {
	case $1 in
	5.10) use_release bullseye ;;
	6.1) use_release bookworm ;;
	esac
	refresh_package_lists >&2
	RELEASES=$(apt-cache search --names-only "^linux-headers-${1/./\\.}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-${2:-arm64}$" |
		sed 's/^linux-headers-//; s/[: ].*//' | sort -uV)
}

# Backports drop a series a few months after the next has come.
choose_main_series() {
	local wanted=${LAB_SERIES:-$RUST_SERIES}
	find_releases '[0-9]+.[0-9]+'
	cut -d. -f1,2 <<<"$RELEASES" >all
	{ grep -m1 -xF "$wanted" all || tail -n1 all; } >series
}

# Prints the series that most suites run on: the known one, or the newest once that has gone.
main_series() {
	cat "$(stage series "$(hash_of "${LAB_SERIES:-$RUST_SERIES}")" "choosing the kernel" choose_main_series)/series"
}

has_kernel_crate() {
	[[ $(main_series) == "$RUST_SERIES" ]]
}

# fetch_debian_kernel SERIES [oldest|16k]: leaves no `Image` if the archive has no such kernel.
fetch_debian_kernel() {
	local release version packages image flavour=arm64 pick="tail"
	[[ ${2-} != 16k ]] || flavour=arm64-16k
	[[ ${2-} != oldest ]] || pick="head"
	rm -rf ./*
	find_releases "$1" "$flavour"
	[[ -n $RELEASES ]] || return 0
	release=$("$pick" -n1 <<<"$RELEASES")
	version=$(apt-cache show "linux-headers-$release:arm64" | sed -n '0,/^Version: /s///p')

	# Kbuild's tools run on this machine. From 7.0 on, the image is in a package of its own.
	mapfile -t packages < <(apt-cache depends "linux-headers-$release:arm64" |
		sed -En 's/.* <?(linux-(headers|kbuild)-[^:>]*).*/\1/p; s/.* (linux-base-[^:]*).*/\1:arm64/p')
	image=$(apt-cache pkgnames | grep -xF -e "linux-binary-unsigned-$release" -e "linux-image-$release-unsigned")
	unpack_packages debian "${packages[@]/%/=$version}" {"linux-headers-$release","$image"}":arm64=$version"
	find debian -name 'vmlinuz*' -type f -exec mv {} Image \;
	rm -rf debian/{,usr/}lib/modules/*/kernel

	ln -s "debian/usr/src/linux-headers-$release" build
	sed -i "s|\([ =]\)/usr/src/|\1$PWD/debian/usr/src/|" build/Makefile
	printf '%s\n' ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- CC=aarch64-linux-gnu-gcc >arguments
	echo "$release" >release
	echo "$version" >version
	echo "$1" >series
}

# debian_kernel SERIES[-oldest|-16k]: prints the directory of that kernel's image and headers.
debian_kernel() {
	local words
	IFS=- read -ra words <<<"$1"
	stage "debian-$1" "$(hash_of "$(declare -f fetch_debian_kernel)")" \
		"fetching Debian's Linux $1" fetch_debian_kernel "${words[@]}"
}

# fetch_source SERIES VERSION
fetch_source() {
	find_releases "$1"
	rm -rf ./*
	unpack_packages debian "linux-source-$1=$2"
	mkdir source
	tar -x -I "xz -T0" -f "debian/usr/src/linux-source-$1.tar.xz" -C source --strip-components=1
	rm -r debian
	echo "$1" >series
	echo "$2" >version
}

# linux_source [SERIES]: prints the directory with the `source` of that kernel of Debian's.
linux_source() {
	local series=${1:-$(main_series)} debian
	debian=$(debian_kernel "$series")
	[[ -e $debian/Image ]] || die "Debian's archive no longer has Linux $series"
	stage "linux-$series" "$(hash_of "$(<"$debian/version")")" \
		"fetching the source of Debian's Linux $series" fetch_source "$series" "$(<"$debian/version")"
}

# fetch_perf_driver_source SERIES: streams the source package, and keeps only the C drivers.
fetch_perf_driver_source() {
	find_releases "$1"
	rm -rf ./*
	apt-get download "linux-source-$1"
	dpkg-deb --fsys-tarfile ./*.deb | tar -xO "./usr/src/linux-source-$1.tar.xz" | xz -dT0 |
		tar -x --strip-components=3 "linux-source-$1/drivers/perf"
	rm ./*.deb
}

# get_perf_driver_source SERIES: prints the directory with that kernel's drivers/perf.
get_perf_driver_source() {
	if [[ $1 == "$(main_series)" ]]; then
		echo "$(linux_source "$1")/source/drivers/perf"
	else
		stage "perf-drivers-$1" "$(hash_of "$(declare -f fetch_perf_driver_source)")" \
			"fetching the C drivers of Debian's Linux $1" fetch_perf_driver_source "$1"
	fi
}
