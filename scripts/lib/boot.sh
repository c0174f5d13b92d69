# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Booting a board.

# The C drivers that Debian builds in would bind before a test could choose.
BUILT_IN_RIVALS=hisi_l3c_pmu_module_init,hisi_hha_pmu_module_init,hisi_ddrc_pmu_module_init

# payload KERNEL_NAME: prints a directory with the modules for that kernel, for the guest's /lab.
payload() {
	local kernel drivers dir=/tmp/payload-$1
	if [[ ! -d $dir ]]; then
		kernel=$(kernel "$1")
		drivers=$(c_drivers "$kernel")
		mkdir "$dir"
		cp "$drivers"/*.ko "$dir/"
		step "building met.ko for the $1 kernel" "$LOGS/module-$1.log" build_module "$kernel" "$dir/met.ko"
		aarch64-linux-gnu-strip --strip-debug "$dir"/*.ko
	fi
	echo "$dir"
}

# add_guest_programs DIRECTORY NAME...: puts those binaries of the workspace there.
add_guest_programs() {
	local dir=$1 name
	shift
	step "building the guest's $*" "$LOGS/cargo.log" \
		cargo_build --release --target "$GUEST_TRIPLE" "${@/#/--bin=}"
	for name; do
		cp "$CARGO_TARGET/$GUEST_TRIPLE/release/$name" "$dir/"
	done
}

# run_qemu PROGRAM ARG...
run_qemu() {
	local user_options
	read -ra user_options <<<"${LAB_QEMU_OPTIONS-}"
	timeout --foreground --signal=KILL "${BOOT_SECONDS:-0}" "$@" "${user_options[@]}" ||
		echo "lab: QEMU failed or timed out"
}

# dump_device_tree OUTPUT PROGRAM ARG...: writes QEMU's device tree for those arguments and the user's.
dump_device_tree() {
	run_qemu "${@:2}" -M "dumpdtb=$1" </dev/null &>"$1.log"
	[[ -s $1 ]] || die "$(<"$1.log")"
}

# extract_guest_output ARCHIVE: unpacks what the guest left in /out into $GUEST_OUTPUT.
extract_guest_output() {
	[[ -n ${GUEST_OUTPUT-} && -s $1 ]] || return 0
	mkdir -p "$GUEST_OUTPUT"
	tar -x -f "$1" -C "$GUEST_OUTPUT"
}

# boot KERNEL_NAME BOARD COMMAND [OPTION...]: runs a shell command in the guest's /lab, with the
# console on standard input and output. What it leaves in /out arrives in $GUEST_OUTPUT.
#
# Time is counted in instructions, one per nanosecond, and idle time is skipped. Options:
#   real-time  follow the host's clock, and run the CPUs in parallel
#   rivals     let the built-in C drivers bind
#   leaks      keep kmemleak on, which takes a quarter of a debug kernel's time
#   isolated   isolate CPU 2
#   overlay    apply the manual's sample overlay
boot() {
	local kernel_name=$1 board=$2 command=$3 options=" ${*:4} "
	local qemu run cpus cpu_type is_acpi mixed arguments
	local cmdline="console=ttyAMA0 quiet loglevel=5 panic=-1 oops=panic cryptomgr.notests arm64.nopauth lab.board=$board"
	qemu=$(qemu aarch64)
	run=$(mktemp -d)
	read -r cpus cpu_type is_acpi mixed < <("$qemu/describe-board" "$board" machine) ||
		die "see Documentation/lab.rst for the boards"

	arguments=(-M "virt,gic-version=3" -cpu "$cpu_type" -smp "$cpus" -m 2G -nodefaults
		-display none -no-reboot -rtc clock=vm -serial mon:stdio -serial "file:$run/out.tar"
		-device "met-lab,board=$board,mixed-cores=$mixed")
	[[ $options == *" real-time "* ]] || arguments+=(-icount "shift=0,sleep=off")
	[[ $options == *" leaks "* ]] || cmdline+=" kmemleak=off"
	[[ $options != *" isolated "* ]] || cmdline+=" isolcpus=2 nohz_full=2"
	[[ $options == *" rivals "* ]] || cmdline+=" initcall_blacklist=$BUILT_IN_RIVALS"

	mkdir -p "$run"/{overlay,tables/kernel/firmware/acpi}
	if $is_acpi; then
		"$qemu/describe-board" "$board" firmware >"$run/firmware"
		iasl -p "$run/tables/kernel/firmware/acpi/pmus" "$run/firmware" &>"$run/iasl.log" ||
			die "$(<"$run/iasl.log")"
		arguments+=(-bios "$(uefi_firmware)/QEMU_EFI.fd")
	else
		dump_device_tree "$run/virt.dtb" "$qemu/qemu-system-aarch64" "${arguments[@]}"
		cpus=$(fdtget -l "$run/virt.dtb" /cpus | grep -c '^cpu@')
		"$qemu/describe-board" "$board" firmware "$cpus" >"$run/firmware" || die "check -smp in LAB_QEMU_OPTIONS"
		dtc -q -I dtb "$run/virt.dtb" -O dts | cat - "$run/firmware" | dtc -q -@ -o "$run/board.dtb"
		if [[ $options == *" overlay "* ]]; then
			dtc -q -@ -o "$run/dsu.dtbo" /src/Documentation/samples/dsu.dtso
			fdtoverlay -i "$run/board.dtb" -o "$run/board.dtb" "$run/dsu.dtbo"
		fi
		arguments+=(-dtb "$run/board.dtb")
	fi

	cp -r "$(payload "$kernel_name")" "$run/overlay/lab"
	cp /src/tests/guest/init "$run/overlay/"
	echo "$command" >"$run/overlay/command"
	{ pack "$run/tables" && cat "$(userland)/initramfs.cpio" && pack "$run/overlay"; } >"$run/initrd"

	run_qemu "$qemu/qemu-system-aarch64" "${arguments[@]}" \
		-kernel "$(kernel "$kernel_name")/Image" -initrd "$run/initrd" -append "$cmdline"
	extract_guest_output "$run/out.tar"
	rm -r "$run"
}

# boot_checked LOG BOOT_ARG...: boots, shows and logs the console, and fails unless all went well.
boot_checked() {
	local log=$1 boot=boot
	shift
	[[ $1 != armv7* && $1 != e500 ]] || boot=boot_core
	BOOT_SECONDS=${BOOT_SECONDS:-1800} "$boot" "$@" </dev/null 2>&1 | sed -u 's/\r//g' | tee "$log" |
		sed -un '/^lab: begin/,/^lab: status/{/^lab: /!p}'
	grep -qx 'lab: status 0' "$log" && ! grep -qE "$ALARMS" "$log"
}
