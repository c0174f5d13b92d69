# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The boards with core PMUs, their suites and their part of make bench.

# boot_core KERNEL_NAME BOARD COMMAND [rivals]: as boot, but for the ARMv7 and e500 kernels.
# An e500 board is named after its CPU, and its command is a list of words.
boot_core() {
	local kernel_name=$1 board=$2 run qemu arguments base=/dev/null cpus=2 shared=off
	local cmdline="quiet loglevel=5 panic=-1 oops=panic"
	[[ ${4-} == rivals ]] || cmdline+=" initcall_blacklist=armv7_pmu_driver_init,init_e500_pmu"
	[[ ! $board =~ ^(bench|single|plain)$ ]] || cpus=1
	[[ ! $board =~ ^(mixed|single|plain)$ ]] || shared=on
	# Its interrupt controller is a module with no device, which the PMU would wait for.
	[[ $board != plain ]] || cmdline+=" fw_devlink=off"
	run=$(mktemp -d)
	mkdir "$run/overlay"
	cp -r "$(core_payload "$kernel_name")" "$run/overlay/lab"
	echo "$3" >"$run/overlay/command"
	arguments=(-smp "$cpus" -m 512M -nodefaults -display none -no-reboot -serial mon:stdio -icount "shift=0,sleep=off")

	if [[ $kernel_name == e500 ]]; then
		qemu=$(qemu ppc64)/qemu-system-ppc64
		arguments+=(-M ppce500 -cpu "$board")
		cp "$run/overlay/lab/bare-init" "$run/overlay/init"
		cmdline+=" console=ttyS0"
	else
		qemu=$(qemu aarch64)/qemu-system-aarch64
		arguments+=(-M "virt,highmem=off" -cpu cortex-a15 -device "met-lab,board=bare,mixed-cores=$shared")
		arguments+=(-serial "file:$run/out.tar")
		dump_device_tree "$run/virt.dtb" "$qemu" "${arguments[@]}"
		{
			dtc -q -I dtb "$run/virt.dtb" -O dts
			cpp -P -undef -x assembler-with-cpp "-DBOARD_$board" /src/tests/cores/armv7.dtsi
		} | dtc -q -o "$run/board.dtb"
		arguments+=(-dtb "$run/board.dtb")
		base=$(userland armhf)/initramfs.cpio
		cp /src/tests/guest/init "$run/overlay/"
		cmdline+=" console=ttyAMA0"
	fi

	{ cat "$base" && pack "$run/overlay"; } >"$run/initrd"
	run_qemu "$qemu" "${arguments[@]}" -kernel "$(kernel "$kernel_name")/Image" -initrd "$run/initrd" \
		-append "$cmdline"
	extract_guest_output "$run/out.tar"
	rm -r "$run"
}

# prepare_core KERNEL_NAME: builds what its boards need, before they run side by side.
prepare_core() {
	core_payload "$1" >/dev/null
	if [[ $1 == e500 ]]; then qemu ppc64; else qemu aarch64 && (userland armhf); fi >/dev/null
}

# core KERNEL BOARD 'MODULE...' [rivals]: starts those modules of tests/guest/tests/cores.
core() {
	local modules
	read -ra modules <<<"$3"
	prepare_core "$1"
	start_job run_board "$1" "$2" "$3" "/lab/cores $TEST_OPTIONS ${LAB_FILTER:-${modules[*]/%/::}}" "${@:4}"
}

# figures COMMAND: runs it with each driver on the ARMv7 kernel that has no lockdep. For each line
# "figure NAME: VALUE" that it writes, prints NAME, this module's value and the C driver's, between colons.
figures() {
	local log=/tmp/figures-$RANDOM
	prepare_core armv7-single
	boot_checked "$log.met" armv7-single bench "insmod met.ko && $1" >/dev/null || die "$(tail -n 40 "$log.met")"
	boot_checked "$log.c" armv7-single bench "$1" rivals >/dev/null || die "$(tail -n 40 "$log.c")"
	paste -d: <(sed -n 's/^figure //p' "$log.met") <(sed -n 's/^figure .*://p' "$log.c")
}

perf_stat_agrees_with_the_c_driver() {
	figures "perf stat -x, -e instructions,instructions:u core-work 2>&1 |
		awk -F, '{ sub(/:/, \" \"); print \"figure \" \$3 \": \" \$1 }'" | tee /dev/stderr |
		awk -F: '$3 > 1e8 && ($2 - $3) ^ 2 < ($3 / 100) ^ 2 { agree++ } END { exit agree != 2 }'
}

bench_armv7() {
	figures "core-work costs" | print_ratios ARMv7 "C driver" 1
}

# A 32-bit kernel panics on a 64-bit division, which these formatters do. The standalone build
# would not link.
formats_no_wide_decimal() {
	llvm-nm --demangle --undefined-only "$(core_payload "$1")/met.ko" >/tmp/undefined
	grep -qw perf_pmu_register /tmp/undefined
	! grep -E '<[ui](64|128) as core::fmt::(Display|Debug)>|div(di3|mod)$|moddi3' /tmp/undefined | grep -v uidivmod
}

# A 32-bit kernel has 8 KiB of stack, and warns of a larger frame in C but not in Rust.
has_small_frames() {
	llvm-objdump --disassemble --demangle --no-show-raw-insn "$(core_payload "$1")/met.ko" | awk '
		/>:$/ { name = $0; size = 0 }
		/\tstwu [01], -[0-9]+\(1\)|\tsub\tsp, sp, #/ {
			size += $2 == "stwu" ? -$4 : substr($5, 2)
			seen++
			if (size > 1280) { print size, name; large++ }
		}
		END { exit large || !seen }'
}

check_core_code() {
	prepare_core "$1"
	check "clippy on the module for $1" lint_module "$1"
	check "clippy on the tests for $1" core_cargo "$1" clippy --test cores --bin core-work -- -D warnings
	check "no 64-bit division on $1" formats_no_wide_decimal "$1"
	check "no large stack frame on $1" has_small_frames "$1"
}

suite_armv7() {
	core armv7 a15 'counting sampling armv7'
	core armv7 mixed mixed_cores
	core armv7 a9 version_1
	core armv7 a15 rival rivals
	core armv7 plain one_cpu
	core armv7-single single one_cpu
	core armv7-single bench 'known_cycles overshoot'
	core armv7-unpatched a15 'counting unpatched'
	check "perf stat agrees with the C driver" perf_stat_agrees_with_the_c_driver
	check_core_code armv7
}

suite_e500() {
	core e500 e500mc 'counting sampling overshoot e500'
	core e500 e500mc rival rivals
	check_core_code e500
}
