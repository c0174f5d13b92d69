# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# make debian and make deb, and the suites for metctl and for installing.

# The browser and Perfetto tests use the build of the host tests, which saves compiling metctl again.
HOST_METCTL=/src/target/debug/metctl

# Replaces that with a release build.
build_host_metctl() {
	HOST_METCTL=$CARGO_TARGET/release/metctl
	step "building metctl for this machine" "$LOGS/cargo.log" cargo_build --release -p metctl
}

command_debian() {
	local payload
	payload=$(payload stock)
	cp "$payload/met.ko" /src/
	say "met.ko is for Linux $(modinfo -F vermagic /src/met.ko | cut -d' ' -f1)"
}

# start_package DIRECTORY: fills it with what both packages have, and prints the version.
start_package() {
	local root=$1
	mkdir -p "$root"/{DEBIAN,usr/bin}
	add_guest_programs "$root/usr/bin" metctl
	build_host_metctl
	install -Dm644 packaging/no-autoload.conf "$root/usr/lib/modprobe.d/met.conf"
	install -Dm644 packaging/prefer-met.conf "$root/usr/share/doc/met/examples/met.conf"
	install -m644 LICENSE "$root/usr/share/doc/met/copyright"
	cp -r README.md CHANGELOG.md Documentation "$root/usr/share/doc/met/"

	mkdir -p "$root"/usr/share/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
	"$HOST_METCTL" manual "$root/usr/share/man/man1"
	gzip -9n "$root"/usr/share/man/man1/*
	"$HOST_METCTL" completions bash >"$root/usr/share/bash-completion/completions/metctl"
	"$HOST_METCTL" completions zsh >"$root/usr/share/zsh/vendor-completions/_metctl"
	"$HOST_METCTL" completions fish >"$root/usr/share/fish/vendor_completions.d/metctl.fish"
	"$HOST_METCTL" --version | cut -d' ' -f2
}

# finish_package ROOT TEMPLATES OUTPUT VERSION [RELEASE]
finish_package() {
	cp "packaging/$2"/* "$1/DEBIAN/"
	sed -i "s/@VERSION@/$4/g; s/@RELEASE@/${5-}/g; s/@LINUX@/${5:+${5%-arm64}}/" "$1"/DEBIAN/*
	dpkg-deb --root-owner-group --build "$1" "$3" >&2
}

# build_prebuilt_deb DIRECTORY
build_prebuilt_deb() {
	local payload root release version
	payload=$(payload stock)
	release=$(modinfo -F vermagic "$payload/met.ko" | cut -d' ' -f1)
	root=$(mktemp -d)/root
	version=$(start_package "$root")
	install -Dm644 "$payload/met.ko" "$root/usr/lib/modules/$release/updates/met.ko"
	finish_package "$root" prebuilt "$1" "$version" "$release"
}

# build_dkms_deb DIRECTORY
build_dkms_deb() {
	local root version source
	root=$(mktemp -d)/root
	version=$(start_package "$root")
	source=$root/usr/src/met-$version
	mkdir -p "$source"
	rsync -rpR --exclude-from=.gitignore Kbuild Makefile met_main.rs rust src scripts/{configure,probe} "$source/"
	sed "s/@VERSION@/$version/" packaging/dkms.conf >"$source/dkms.conf"
	finish_package "$root" dkms "$1" "$version"
}

command_deb() {
	build_dkms_deb /src
	build_prebuilt_deb /src
}

# In a throwaway copy of the build root, with one kernel that is there and one that comes later.
dkms_follows_the_kernel() {
	local first second
	first=$(kernel 6.12)
	second=$(kernel "$(main_series)")
	build_dkms_deb /tmp
	PATH=$PATH:$(host_tool mount mount)/usr/bin unshare --map-root-user --mount /src/tests/dkms /tmp/met-dkms_*.deb "$first" "$second"
}

# A repository of the checkout as it is, since it may have changes or no history.
make_repository() {
	rsync -a --exclude=.git --exclude-from=.gitignore /src/ /tmp/repository/
	git -C /tmp/repository init -q
	git -C /tmp/repository add .
	git -C /tmp/repository -c user.name=lab -c user.email=lab@invalid commit -qm snapshot
}

builds_from_a_clone() {
	git clone -q file:///tmp/repository /tmp/clone
	kernel_make "$1" -C /tmp/clone KDIR="$1/build"
	[[ $(modinfo -F name /tmp/clone/met.ko) == met ]]
}

installs_with_cargo() {
	in_mirror cargo cargo install --locked --root /tmp/cargo-root --git file:///tmp/repository metctl
	/tmp/cargo-root/bin/metctl report --csv tests/browser/page.trace | grep -q '^dsu_0/l3d_cache,2400,'
}

suite_install() {
	local payload debian release kernel git
	payload=$(payload stock)
	kernel=$(kernel stock)
	debian=$(debian_kernel "$(main_series)")
	release=$(<"$debian/release")
	build_prebuilt_deb "$payload"
	install -Dt "$payload/stock-modules/$release/kernel" "$(c_drivers "$kernel")/arm_dsu_pmu.ko"
	guest stock main install

	if unshare --map-root-user --mount true; then
		check "dkms builds for two kernels" dkms_follows_the_kernel
	else
		skip "dkms builds for two kernels" "this machine denies user namespaces"
	fi

	git=$(host_tool git git)
	PATH=$PATH:$git/usr/bin GIT_EXEC_PATH=$git/usr/lib/git-core GIT_TEMPLATE_DIR='' make_repository
	PATH=$PATH:$git/usr/bin GIT_EXEC_PATH=$git/usr/lib/git-core check "the module builds from a clone" \
		builds_from_a_clone "$kernel"
	check "cargo install --git gives metctl" installs_with_cargo
}

suite_metctl() {
	local boards=()
	if is_full_run; then
		guest stock main histories
		GUEST_OUTPUT=/tmp/recordings guest stock main recordings
		boards+=($!)
	fi
	GUEST_OUTPUT=/tmp/recordings guest stock main 'metctl tasks'
	wait $! "${boards[@]}"
	check "report --perfetto opens in Perfetto" opens_in_perfetto "$(perfetto)" /tmp/recordings/metctl.pftrace
	is_full_run || return 0
	check "markers are slices in Perfetto" has_the_markers_slice "$(perfetto)" /tmp/recordings/markers.pftrace
}
