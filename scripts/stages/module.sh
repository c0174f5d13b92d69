# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The project's own code. It is built in mirrors of the checkout, where a file's time changes
# just when its content does, so that make and cargo can be trusted across checkouts.

# in_mirror NAME COMMAND...: runs COMMAND in that mirror, brought up to date and locked.
in_mirror() {
	local mirror=$CACHE/mirror-$1
	shift
	mkdir -p "$mirror"
	(
		flock 8
		rsync --recursive --links --perms --checksum --delete --exclude=.git \
			--exclude-from=/src/.gitignore /src/ "$mirror/"
		cd "$mirror" || exit
		"$@"
	) 8>"$mirror.lock"
}

make_module() {
	kernel_make "$1" -s KDIR="$1/build" RUSTC=/src/scripts/precompiled/rustc-with-shared-core "${@:3}"
	cp met.ko "$2"
}

# build_module KERNEL OUTPUT [MAKE_ARG...]
build_module() {
	in_mirror "$(basename "$1")${3:+-clippy}" make_module "$@"
}

CARGO_TARGET=$CACHE/cargo-target
export GUEST_TRIPLE=aarch64-unknown-linux-gnu
export CARGO_TARGET_DIR=$CARGO_TARGET
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS='-C target-feature=+crt-static'

# The host's Rust, and not the one that builds kernels.
cargo() {
	PATH=/opt/rust/bin:$PATH command cargo "$@"
}

# run_cargo SUBCOMMAND ARG...
run_cargo() {
	in_mirror cargo cargo "$1" --locked "${@:2}"
}

cargo_build() {
	run_cargo build "$@"
}
