# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The builds that run in the background of a test run, at the lowest priority. A suite that needs
# one waits for its lock, or repeats it and shows the error if it has failed.

prebuild_modules() {
	payload stock
	kernel armv7-headers
	payload 5.10
}

prebuild_programs() {
	userland
	add_guest_programs /tmp board metctl workload
	build_guest_tests /tmp
	get_browser
	perfetto
	uefi_firmware
}

# command_prebuild test|test-full. Much of each chain uses one core, so three run in parallel.
command_prebuild() {
	local name
	prebuild_modules &
	prebuild_programs &
	qemu aarch64
	wait
	[[ $1 == test-full ]] || return 0
	for name in armv7 armv7-single e500 "$DEBUG_KERNEL"; do kernel "$name"; done
	qemu ppc64
}
