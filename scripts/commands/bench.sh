# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# make bench and make compare.

# measure BOARD COMMAND [KERNEL]. In its first minutes the kernel does chores that cost as much as half a
# sample for each millisecond, so they are slept through.
measure() {
	boot_checked /tmp/measure.log "${3:-stock}" "$1" "dmesg -n 3; sleep 300; $2" ||
		die "the measurement failed: $(tail -n 40 /tmp/measure.log)"
}

# The standalone build beside that on Rust-for-Linux, on one kernel.
bench_builds() {
	local series name
	has_kernel_crate || { say "there is no kernel with a known Rust-for-Linux to compare on" && return; }
	series=$(main_series)
	for name in "$series" stock; do
		add_guest_programs "$(payload "$name")" bench
		measure bench-1 'bench figures' "$name" | sed -n 's/^figure //p' >"/tmp/figures-$name"
	done
	paste -d: "/tmp/figures-$series" <(cut -d: -f2 /tmp/figures-stock) | print_ratios "Standalone" "Rust-for-Linux" 1.05
}

# print_ratios TITLE PEER GOAL: takes lines of a case, our cost and the peer's, between colons.
print_ratios() {
	awk -F: -v title="$1" -v peer="$2" -v goal="$3" '{
		printf "%-50s%8d  %-16s%8d%7.3f%6.2f  %s\n", title ": " $1, $2, peer, $3, $2 / $3, goal,
			$2 <= goal * $3 ? "met" : "MISSED"
	}'
}

bench_reports() {
	build_host_metctl
	PYTHONPATH=tests/recordings python3 -B tests/bench/report.py "$HOST_METCTL" "$CACHE" /tmp/hour.html
	PYTHONPATH=tests/recordings python3 -B tests/bench/scaling.py "$HOST_METCTL" "$CACHE"
	with_browser tests/bench/page.js /tmp/hour.html
}

command_bench() {
	local payload
	payload=$(payload stock)
	add_guest_programs "$payload" bench metctl
	{ qemu aarch64 && userland && uefi_firmware; } >/dev/null

	echo "Instruction counts under emulation on Linux $(<"$(debian_kernel "$(main_series)")/release"), not times on silicon."
	measure bench-1 'bench heading && bench records && bench top'
	measure bench-1 'RATE=10000 bench records'
	measure bench-1 'RATE=100000 bench records'
	measure bench-1 'bench rotation'
	measure bench-16 'bench records && RATE=10000 bench records && bench top'
	measure bench-1 'bench peers && bench operations && bench others && bench control && bench counters &&
		bench channels'
	measure bench-4 'bench channels'
	measure bench-16 'bench channels'
	measure bench-marvell 'bench reads'
	measure bench-hisilicon 'bench reads'
	bench_builds
	bench_armv7
	bench_reports
}

command_compare() {
	local payload
	payload=$(payload stock)
	add_guest_programs "$payload" compare
	measure main compare
}
