# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016
#
# The suite for the module's build.

# Changes to a fresh copy of the source.
enter_copy() {
	local copy
	copy=$(mktemp -d)/${1:-met}
	rsync -a --exclude=.git --exclude-from=/src/.gitignore /src/ "$copy/"
	cd "$copy" || exit
}

# use_make_targets KERNEL CHOICE [MAKE_ARG...]: does what a user does, with a PATH that has no cargo.
use_make_targets() {
	local kernel=$1 choice=$2 tools
	shift 2
	tools=$(mktemp -d)
	cp -s /usr/bin/* "$tools/" 2>/dev/null || true
	rm "$tools/rustfmt"
	enter_copy
	find . | sort >../before

	PATH=$tools:/usr/sbin kernel_make "$kernel" KDIR="$kernel/build" "$@" 2>&1 | tee ../output
	[[ $(grep '^met: ' ../output) == *"$choice"* && $(<../output) != *warning* ]]
	[[ $(modinfo -F alias met.ko) == *'of:N*T*Carm,dsu-pmuC*'*'acpi*:ARMHD500:*'* ]]
	kernel_make "$kernel" KDIR="$kernel/build" "$@" INSTALL_MOD_PATH="$PWD.root" CONFIG_MODULE_SIG_ALL= modules_install
	compgen -G "$PWD.root/lib/modules/*/updates/met.ko*"
	if [[ $choice == *Rust-for-Linux ]]; then
		kernel_make "$kernel" KDIR="$kernel/build" rust-analyzer
		grep -q '"root_module": ".*met_main.rs"' rust-project.json
	fi
	kernel_make "$kernel" KDIR="$kernel/build" clean
	find . | sort | diff ../before -
}

builds_with_the_newest_rust() {
	use_make_targets "$(kernel 6.12)" "own core and alloc" RUSTC=/opt/rust/bin/rustc
}

# answers MESSAGE COMMAND: the build says one line, once COMMAND has spoilt a copy of what it looks
# at in a kernel, ~/linux, and has perhaps set `arguments`. It stops unless that is how it builds.
answers() {
	local kernel output status=0 arguments=
	kernel=$(kernel stock)
	enter_copy
	mkdir ../linux
	(cd "$kernel/build" && cp --parents -t "$OLDPWD/../linux" include/config/auto.conf \
		include/generated/uapi/linux/version.h && cp --parents -t "$OLDPWD/../linux" rust/lib{kernel.rmeta,macros.so}) || true
	pushd ../linux && eval "$2" && popd || exit
	output=$(HOME=$PWD/.. dash -c "make -s configure KDIR=~/linux $arguments" 2>&1) || status=$?
	[[ $output == *"$1"* && $output != *$'\n'* ]] || die "$output"
	if [[ $output == "met: building"* ]]; then ((status == 0)); else ((status)); fi
}

configure() {
	sed -i -E "$1" include/config/auto.conf
}

refuses_a_space() {
	enter_copy 'two words'
	[[ $(make KDIR="$(kernel stock)/build" 2>&1) =~ ^[^$'\n']*"path without spaces.  Stop."$ ]]
}

# A kernel whose PMUs have their contexts somewhere new.
stops_at_an_unknown_perf_core() {
	local kernel
	kernel=$(kernel 6.12)
	enter_copy
	cp -a "$kernel"/{arguments,build,debian} ..
	sed -i "s|$kernel|$PWD/..|" ../build/Makefile
	sed -i 's/cpu_pmu_context;/contexts;/' ../debian/usr/src/*-common/include/linux/perf_event.h
	if kernel_make .. -j1 KDIR="$PWD/../build" &>../output; then die "the build went ahead"; fi
	grep "^met: cannot tell from this kernel's headers when perf has let go of a PMU" ../output
}

check_rust_for_linux() {
	check "make, modules_install, rust-analyzer and clean" use_make_targets "$(kernel stock)" "on its Rust-for-Linux"
	check "a tilde in KDIR" answers "on its Rust-for-Linux" :
	check "a newer kernel" answers "Linux 9.1 with met's own core and alloc, as met knows" \
		'sed -i "s/CODE .*/CODE $((9 << 16 | 1 << 8))/" include/generated/uapi/linux/version.h'
	check "headers without Rust metadata" answers "own core and alloc, as the headers lack" 'rm -r rust'
	check "another rustc" answers "own core and alloc, as another rustc" 'configure "/RUSTC_VERSION_TEXT/s/=/=old/"'
	check "foreign macros" answers "own core and alloc, as the kernel's Rust macros were built for another" \
		'aarch64-linux-gnu-gcc -shared -x c /dev/null -o rust/libmacros.so'
}

suite_build() {
	{ kernel stock && kernel minimal && kernel 6.12; } >/dev/null
	if has_kernel_crate; then
		check_rust_for_linux
	else
		skip "the build on Rust-for-Linux" "Debian's archive no longer has Linux $RUST_SERIES"
	fi
	check "the newest rustc, from headers alone" builds_with_the_newest_rust
	check "clang and clippy, without ACPI, CPU PM or hotplug" lint_module minimal
	check "an unknown perf core" stops_at_an_unknown_perf_core
	check "a space in the path" refuses_a_space
	check "no kernel" answers "no configured kernel" 'rm -r include'
	check "another machine" answers "is not for arm64" 'configure /CONFIG_ARM64=/d'
	check "no tracing" answers "lacks CONFIG_PERF_EVENTS CONFIG_EVENT_TRACING" 'configure "/CONFIG_(EVENT_TRACING|PERF_EVENTS)=/d"'
	check "CFI" answers "with CFI met needs the kernel's own Rust" 'configure s/CONFIG_RUST=/CONFIG_CFI_CLANG=/'
	check "no rustc" answers "absent is missing: install rustc" 'arguments=RUSTC=absent'
	check "an old rustc" answers "rustc 1.78.0 is too old" \
		'printf "#!/bin/sh\necho rustc 1.78.0" >old && chmod +x old && arguments=RUSTC=$PWD/old'
	check "no bindgen" answers "absent is missing: install bindgen" 'arguments=BINDGEN=absent'
	check "no rust-src" answers "install rust-src" 'arguments="MET_RUST=standalone RUST_LIB_SRC=/absent"'
}
