# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Kernels. Each stage leaves `build` (a KDIR) and, if it can boot, `Image`.

# kernel_make KERNEL ARG...: make, with the arguments that this kernel was built with.
kernel_make() {
	local arguments
	mapfile -t arguments <"$1/arguments"
	make -j"$(nproc)" "${arguments[@]}" "${@:2}"
}

# compile_kernel TARGET...
compile_kernel() {
	PATH=/src/scripts/precompiled:$PATH kernel_make . -C build "$@"
}

# Debian's headers lack the Rust metadata, so make it from the source and their config.
prepare_stock_kernel() {
	local source=$1 debian=$2
	printf '%s\n' ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- "KERNELRELEASE=$(<"$debian/release")" >arguments
	mkdir -p build
	cp "$debian/build/"{.config,Module.symvers} build/
	kernel_make . -C "$source" O="$PWD/build" olddefconfig modules_prepare
	cp "$debian/"{Image,series} .
}

# configure_kernel SOURCE FRAGMENT...: allnoconfig plus the fragments, all of which must hold.
configure_kernel() {
	local source=$1 unmet
	shift
	cat "$@" >fragment
	kernel_make . -C "$source" O="$PWD/build" KCONFIG_ALLCONFIG="$PWD/fragment" allnoconfig
	unmet=$(grep '^CONFIG_' fragment | grep -vxFf build/.config || true)
	[[ -z $unmet ]] || die "the kernel's configuration lacks: $unmet"
}

# build_debug_kernel SOURCE TOOLCHAIN FRAGMENT...
build_debug_kernel() {
	printf '%s\n' ARCH=arm64 "$2" >arguments
	configure_kernel "$1" "${@:3}"
	compile_kernel Image modules
	cp build/arch/arm64/boot/Image "$1/../series" .
}

prepare_minimal_kernel() {
	printf '%s\n' ARCH=arm64 LLVM=1 KBUILD_MODPOST_WARN=1 >arguments
	configure_kernel "$@"
	kernel_make . -C build modules_prepare
}

prepare_armv7_headers() {
	printf '%s\n' ARCH=arm LLVM=1 KBUILD_MODPOST_WARN=1 >arguments
	configure_kernel "$@"
	kernel_make . -C build modules_prepare
}

# link_source SOURCE: a copy that can be patched, made of hard links.
link_source() {
	rm -rf source
	cp -al "$1" source
}

# The kernel as it is before the patch stays in `unpatched`, where the module brings its own core.
build_armv7_kernel() {
	link_source "$1"
	printf '%s\n' ARCH=arm LLVM=1 >arguments
	configure_kernel source "${@:3}"
	# After an interruption it could be the patched one, and newer than its source.
	rm -f build/kernel/events/core.o
	compile_kernel zImage modules
	rm -rf unpatched
	mkdir unpatched
	cp -a arguments build unpatched/
	echo MET_RUST=standalone >>unpatched/arguments
	sed -i '/KBUILD_OUTPUT/s|/build$|/unpatched/build|' unpatched/build/Makefile
	cp build/arch/arm/boot/zImage unpatched/Image

	patch -d source -p1 <"$2"
	compile_kernel zImage modules
	cp build/arch/arm/boot/zImage Image
}

build_single_core_kernel() {
	link_source "$1"
	patch -d source -p1 <"$2"
	printf '%s\n' ARCH=arm LLVM=1 >arguments
	configure_kernel source <(grep -hvE '^CONFIG_(SMP|NR_CPUS|HOTPLUG_CPU)=' "${@:3}")
	compile_kernel zImage modules
	cp build/arch/arm/boot/zImage Image
}

build_e500_kernel() {
	link_source "$1"
	cat "$2" "$3" | patch -d source -p1
	printf '%s\n' ARCH=powerpc LLVM=1 >arguments
	configure_kernel source "${@:4}"
	compile_kernel vmlinux modules
	cp build/vmlinux Image
}

# kernel NAME: prints the directory of that kernel. Documentation/lab.rst lists the names.
kernel() {
	local series linux recipe title inputs=() rust=() configs=/src/scripts/kernels
	series=$(main_series)
	! has_kernel_crate || rust=("$configs/rust.config")
	case $1 in
	[0-9]*)
		debian_kernel "$1"
		return
		;;
	stock)
		if ! has_kernel_crate; then
			debian_kernel "$series"
			return
		fi
		recipe=prepare_stock_kernel
		title="preparing Debian's kernel for Rust modules (about 2 min)"
		;;
	debug)
		recipe=build_debug_kernel
		title="building the debug kernel (about 10 min)"
		inputs=(LLVM=1 "$configs"/{minimal,guest,virt,debug,debug-newest}.config)
		! has_kernel_crate || inputs+=("$configs"/{rust,debug-rust}.config)
		;;
	debug-5.10 | debug-6.1)
		series=${1#debug-}
		recipe=build_debug_kernel
		title="building the debug kernel of Linux $series (about 8 min)"
		inputs=(LLVM=1 "$configs"/{minimal,guest,virt,debug,"$1"}.config)
		[[ $series != 5.10 ]] || inputs[0]=CROSS_COMPILE=aarch64-linux-gnu-
		;;
	minimal)
		recipe=prepare_minimal_kernel
		title="preparing a kernel without ACPI, CPU PM or hotplug (about 1 min)"
		inputs=("$configs/minimal.config")
		;;
	armv7-headers)
		recipe=prepare_armv7_headers
		title="preparing the headers of an ARMv7 kernel"
		inputs=("$configs"/{minimal,guest,virt,armv7}.config)
		;;
	armv7)
		recipe=build_armv7_kernel
		title="building the ARMv7 kernel (about 5 min)"
		inputs=(/src/patches/export-perf-overflow.patch "$configs"/{minimal,guest,virt,armv7,armv7-checkers}.config "${rust[@]}")
		;;
	armv7-single)
		recipe=build_single_core_kernel
		title="building the ARMv7 kernel without SMP (about 3 min)"
		inputs=(/src/patches/export-perf-overflow.patch "$configs"/{minimal,guest,virt,armv7}.config)
		;;
	armv7-unpatched)
		echo "$(kernel armv7)/unpatched"
		return
		;;
	e500)
		recipe=build_e500_kernel
		title="building the e500 kernel (about 3 min)"
		inputs=(/src/patches/{export-perf-overflow,powerpc-clang-wait}.patch "$configs"/{minimal,guest,e500}.config)
		;;
	*) die "no kernel named '$1'; see Documentation/lab.rst" ;;
	esac
	linux=$(linux_source "$series")
	stage "kernel-$1" "$(hash_of "$(<"$linux/version")" "$(rustc -V)" "${inputs[@]}" \
		/src/scripts/precompiled/clang "$(declare -f "$recipe" configure_kernel compile_kernel)")" \
		"$title" "$recipe" "$linux/source" "${inputs[@]:-$(debian_kernel "$series")}"
}

# add_soc_drivers KERNEL PERF_DIRECTORY: those of the `socs` board, if the kernel has what they need.
add_soc_drivers() {
	grep -qx CONFIG_PM_DEVFREQ_EVENT=y "$1/build/.config" || return 0
	cp "$2"/{fsl_imx8_ddr_perf,marvell_cn10k_tad_pmu}.c "$2"/amlogic/*.c .
	cp "$2/../devfreq/event/rockchip-dfi.c" rockchip_dfi.c
	printf '%s\n' 'obj-m += rockchip_dfi.o fsl_imx8_ddr_perf.o marvell_cn10k_tad_pmu.o meson_ddr_pmu_g12.o' \
		'meson_ddr_pmu_g12-y := meson_ddr_pmu_core.o meson_g12_ddr_pmu.o' >>Kbuild
}

# The unmodified upstream drivers as modules, and those in tests/modules. Debian
# builds the Marvell driver not at all and HiSilicon's into the kernel.
build_c_drivers() {
	local kernel=$1 perf source module
	perf=$(get_perf_driver_source "$(<"$kernel/series")")
	rm -f ./*.c
	cp "$perf/arm_dsu_pmu.c" /src/tests/modules/*.c .
	: >Kbuild
	if ! cp "$perf/marvell_cn10k_ddr_pmu.c" .; then
		cp "$(get_perf_driver_source 6.1)/marvell_cn10k_ddr_pmu.c" .
		echo "CFLAGS_marvell_cn10k_ddr_pmu.o := -include /src/tests/modules/marvell_on_5_10.h" >Kbuild
	fi
	# Only the benchmark needs this one.
	[[ $(<"$kernel/series") == "$(main_series)" ]] || rm met_technique.c
	if grep -qx CONFIG_HISI_PMU=y "$kernel/build/.config"; then
		cp "$perf"/hisilicon/hisi_uncore_{pmu.h,{l3c,hha,ddrc}_pmu.c} .
	fi
	for source in *.c; do
		echo "obj-m += ${source%.c}.o"
	done >>Kbuild
	[[ $(<"$kernel/series") != "$(main_series)" ]] || add_soc_drivers "$kernel" "$perf"
	kernel_make "$kernel" -C "$kernel/build" M="$PWD" modules
	# The guest's initcall_blacklist goes by name, and would stop the modules too.
	for module in *.ko; do
		aarch64-linux-gnu-objcopy --redefine-sym=hisi_l3c_pmu_module_init=start_l3c \
			--redefine-sym=hisi_hha_pmu_module_init=start_hha \
			--redefine-sym=hisi_ddrc_pmu_module_init=start_ddrc "$module"
	done
}

# c_drivers KERNEL: prints their directory.
c_drivers() {
	stage c-drivers "$(hash_of "$(basename "$1")" /src/tests/modules "$(declare -f build_c_drivers add_soc_drivers)")" \
		"building the upstream C drivers" build_c_drivers "$1"
}
