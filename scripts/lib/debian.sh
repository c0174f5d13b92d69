# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Debian's packages, fetched without installing them.

refresh_package_lists() {
	flock /cache/apt.lock apt-get update
}

# add_architecture ARCH: lets this shell fetch its packages, from lists that are kept apart.
add_architecture() {
	mkdir -p "/tmp/apt-$1/partial"
	export APT_CONFIG=/tmp/apt-$1.conf
	cat >"$APT_CONFIG" <<-EOF
		APT::Architectures { "amd64"; "$1"; };
		Dir::State::lists "/tmp/apt-$1";
		Dir::Cache { pkgcache ""; srcpkgcache ""; };
	EOF
}

# use_release CODENAME: lets this shell fetch from an older Debian alone. Its security
# updates are left out, since their files go before their index does.
use_release() {
	mkdir -p "/tmp/apt-$1/partial"
	sed -n "/^deb /s/ trixie / $1 /p" /etc/apt/sources.list >"/tmp/apt-$1.list"
	export APT_CONFIG=/tmp/apt-$1.conf
	cat >"$APT_CONFIG" <<-EOF
		Dir::Etc::sourcelist "/tmp/apt-$1.list";
		Dir::State::lists "/tmp/apt-$1";
		Dir::Cache { pkgcache ""; srcpkgcache ""; };
	EOF
}

# unpack_packages DIR PACKAGE...: unpacks these packages alone into DIR.
unpack_packages() {
	local dir=$1 debs
	shift
	debs=$(mktemp -d -p .)
	(cd "$debs" && apt-get download "$@")
	mkdir -p "$dir"
	find "$debs" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} "$dir"
	rm -r "$debs"
}

# with_dependencies ARCH PACKAGE...: prints the packages with all that they depend on.
with_dependencies() {
	local arch=$1
	shift
	apt-get install --simulate --no-install-recommends -o Dir::State::status=/dev/null \
		-o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
		-o APT::Architecture="$arch" -o APT::Architectures="$arch" "$@" |
		sed -En "s/^Inst ([^ ]+) \(([^ ]+) .*\[(.*)\]\).*/\1:\3=\2/p"
}

fetch_host_tool() {
	local packages
	refresh_package_lists
	rm -rf ./*
	mapfile -t packages < <(with_dependencies amd64 "$@")
	unpack_packages . "${packages[@]}"
}

# host_tool NAME PACKAGE...: prints a tree with packages that few commands need.
host_tool() {
	stage "$1" "$(hash_of "$@")" "fetching ${*:2}" fetch_host_tool "${@:2}"
}
