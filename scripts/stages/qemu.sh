# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# QEMU from Debian's source, with the models linked in.

# edit FILE SED_SCRIPT: edits a file of QEMU's, which must change.
edit() {
	local before
	before=$(<"source/$1")
	sed -i -E "$2" "source/$1"
	[[ $before != "$(<"source/$1")" ]] || die "QEMU's $1 has no place for the lab's change"
}

# hook FILE SED_SCRIPT: edits it to use the header of the glue for $target.
hook() {
	edit "$@"
	edit "$1" '0,/^#include "qemu\/osdep.h"/s//&\n#include "lab\/'"$target"'\/hooks.h"/'
}

# These connect the glue in tests/qemu/TARGET, which is at `lab/TARGET` in the source.
hook_aarch64() {
	hook hw/arm/virt.c 's/arm_build_mp_affinity\(idx, clustersz\)/((void)clustersz, MET_LAB_AFFINITY(idx))/'
	hook target/arm/tcg/psci.c 's/^    switch \(param\[0\]\) \{/    if (met_lab_psci(cpu, param)) return;\n&/'
	hook target/arm/tcg/translate-a64.c \
		'/^static bool trans_(ISB|DSB_DMB)\(/{n;s/$/ MET_LAB_COUNT_BARRIER();/}'
	hook target/arm/helper.c 's/^static const pm_event pm_events\[\] = \{/&'"$(
		printf ' MET_LAB_CORE_EVENT(%s),' 0x{01,03,10,17,22,2a,2b,3a,3b,3d,3e,3f}
	)"'/
		s/(pm_events\[event_idx\])\.get_count\(env\)/& + MET_LAB_CORE_COUNT(\1)/
		s/^(#define MAX_EVENT_ID) 0x3c/\1 0x3f/
		/FGT_PMMIR_EL1/{n;s/= 0/= MET_LAB_SLOTS/}'
	echo "arm_ss.add($1)" >>source/hw/arm/meson.build
	echo CONFIG_ARM_VIRT=y >source/configs/devices/aarch64-softmmu/lab.mak
}

hook_ppc64() {
	hook target/ppc/translate.c 's/^static opcode_t opcodes\[\] = \{/MET_LAB_TRANSLATORS\n&\nMET_LAB_OPCODES/'
	hook target/ppc/helper_regs.c 's/^    env->msr = value;/    met_lab_set_msr(env, value);\n&/'
	hook target/ppc/excp_helper.c 's/^    env->nip = vector;/    met_lab_set_msr(env, msr);\n&/
		s/powerpc_excp\(cpu, POWERPC_EXCP_PERFM\)/powerpc_excp(cpu, POWERPC_EXCP_EPERFM)/
		s/^    case POWERPC_EXCP_DOORI: +\/\*/    case POWERPC_EXCP_EPERFM:\n&/'
	printf '%s\n' 'DEF_HELPER_2(mfpmr, tl, env, i32)' 'DEF_HELPER_3(mtpmr, void, env, i32, tl)' \
		>>source/target/ppc/helper.h
	echo "ppc_ss.add($1)" >>source/hw/ppc/meson.build
	echo CONFIG_E500PLAT=y >source/configs/devices/ppc64-softmmu/lab.mak
}

# One tree has both emulators, which share half their objects.
fetch_qemu() {
	local target
	refresh_package_lists
	rm -rf ./*
	apt-get source qemu
	mv qemu-*/ source
	rm qemu_*

	cp -r /src/tests/qemu source/lab
	for target in aarch64 ppc64; do
		"hook_$target" "files('../../lab/$target/glue.c'), declare_dependency(link_args: ['$PWD/libmodels.a'])"
	done
	# Guards that no Linux guest trips. The second slows each read of `current`.
	edit meson.build '/^qemu_common_flags \+= .*hardening_flags/d'
	edit target/arm/helper.c 's/ \.accessfn = sp_el0_access,//'
	mkdir build
	(cd build && ../source/configure --target-list=aarch64-softmmu,ppc64-softmmu \
		--with-devices-{aarch64,ppc64}=lab --without-default-features --without-default-devices \
		--enable-tcg --enable-system --enable-fdt=system --disable-download --disable-install-blobs \
		--disable-debug-info --disable-qom-cast-debug --disable-werror --enable-trace-backends=nop)
}

# link_qemu TARGET TREE: the first time, this compiles QEMU; after that, only the glue.
link_qemu() {
	local program=qemu-system-$1 tree=$2
	cargo_build -p models --release
	cp "$CARGO_TARGET/release/describe-board" .
	(
		flock 8
		cp "$CARGO_TARGET/release/libmodels.a" "$tree/"
		rsync --checksum "/src/tests/qemu/$1/"* "$tree/source/lab/$1/"
		rm -f "$tree/build/$program"
		ninja -C "$tree/build" -j"$(nproc)" "$program"
		cp "$tree/build/$program" .
	) 8>"$tree.build-lock"
}

# qemu aarch64|ppc64: prints the directory of that emulator.
qemu() {
	local tree
	tree=$(stage qemu-tree "$(hash_of "$(declare -f fetch_qemu edit hook hook_{aarch64,ppc64})")" \
		"fetching and configuring Debian's QEMU" fetch_qemu)
	stage "qemu-$1" "$(hash_of "$(basename "$tree")" /src/tests/{models,qemu/"$1"} "$(declare -f link_qemu)")" \
		"building QEMU with the models (about 3 min the first time)" link_qemu "$1" "$tree"
}

uefi_firmware() {
	stage uefi 1 "fetching UEFI firmware" fetch_uefi
}

fetch_uefi() {
	refresh_package_lists
	unpack_packages debian qemu-efi-aarch64
	cp -L debian/usr/share/qemu-efi-aarch64/QEMU_EFI.fd .
	rm -r debian
}
