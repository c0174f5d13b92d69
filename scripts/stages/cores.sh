# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Programs and modules for the guests that test core PMUs.

fetch_cross_libraries() {
	refresh_package_lists
	rm -rf ./*
	unpack_packages . "libc6-dev-$1-cross" "libgcc-14-dev-$1-cross"
}

# get_cross_libraries armhf|powerpc: prints the sysroot with that architecture's C library.
get_cross_libraries() {
	stage "libc-$1" 1 "fetching the C library for $1" fetch_cross_libraries "$1"
}

# core_cargo armv7|e500 SUBCOMMAND ARG...: cargo for that guest, with a Rust library that is built
# from source.
core_cargo() {
	local triple=armv7-unknown-linux-gnueabihf clang=arm-linux-gnueabihf debian=armhf libraries flags
	[[ $1 == armv7 ]] || triple=powerpc-unknown-linux-gnu clang=powerpc-linux-gnu debian=powerpc
	libraries=$(get_cross_libraries "$debian")
	flags="-C target-feature=+crt-static -C relocation-model=static -C linker=clang"
	flags+=" $(printf -- '-C link-arg=%s ' "--target=$clang" -fuse-ld=lld "--sysroot=$libraries")"
	RUSTC_BOOTSTRAP=1 RUSTFLAGS=$flags CARGO_TARGET_DIR=$CARGO_TARGET-$1 \
		run_cargo "$2" -Zbuild-std --target "$triple" -p guest --profile test "${@:3}"
}

# build_core_programs armv7|e500 DIRECTORY
build_core_programs() {
	local program name
	core_cargo "$1" build --test cores --bin bare-init --bin core-work \
		--message-format=json-render-diagnostics >"$2.json"
	while read -r program; do
		name=${program##*/}
		llvm-strip --strip-debug -o "$2/${name/#cores-*/cores}" "$program"
	done < <(sed -En 's/.*"executable":"([^"]*\/(cores-[^"]*|bare-init|core-work))".*/\1/p' "$2.json")
}

# build_core_modules KERNEL DIRECTORY HELPER...: met.ko, and those modules of tests/cores.
build_core_modules() {
	local helpers name
	helpers=$(mktemp -d)
	for name in "${@:3}"; do
		cp "/src/tests/cores/$name.c" "$helpers/"
		echo "obj-m += $name.o" >>"$helpers/Kbuild"
	done
	kernel_make "$1" -C "$1/build" M="$helpers" modules
	cp "$helpers"/*.ko "$2/"
	build_module "$1" "$2/met.ko"
}

# core_payload KERNEL_NAME: prints a directory for the guest's /lab.
core_payload() {
	local dir=/tmp/payload-$1 kernel helpers=(user_increments plain_intc)
	if [[ ! -d $dir ]]; then
		[[ $1 != e500 ]] || helpers=(pmc_holder)
		kernel=$(kernel "$1")
		mkdir "$dir"
		step "building met.ko for the $1 kernel" "$LOGS/module-$1.log" \
			build_core_modules "$kernel" "$dir" "${helpers[@]}"
		step "building the tests for the $1 kernel" "$LOGS/cargo-$1.log" build_core_programs "${1%-*}" "$dir"
	fi
	echo "$dir"
}
