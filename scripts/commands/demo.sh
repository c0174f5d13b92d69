# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# make demo and make shell.

# run_demo DIRECTORY: leaves its page there.
run_demo() {
	local payload
	payload=$(payload stock)
	add_guest_programs "$payload" board metctl workload
	cp /src/tests/guest/demo "$payload/"
	qemu aarch64 >/dev/null
	userland >/dev/null

	say "booting the emulated board"
	GUEST_OUTPUT=$1 boot_checked /tmp/demo.log stock single demo ||
		die "the demo failed: $(tail -n 40 /tmp/demo.log)"
}

command_demo() {
	run_demo /src/demo
	printf '\nOpen demo/report.html in a browser to see the timeline.\n'
}

command_shell() {
	local payload
	payload=$(payload "${LAB_KERNEL:-stock}")
	add_guest_programs "$payload" board metctl workload
	GUEST_OUTPUT=/src/demo boot "${LAB_KERNEL:-stock}" "${LAB_BOARD:-main}" \
		'board busy; echo "met.ko is in /lab. Type exit to power off."; PS1="board# " exec bash -i' real-time
}
