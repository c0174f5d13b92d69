# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The suite that types the manual's examples into a board's shell.

# What is typed to build or to install. The build and install suites have those.
BUILD_COMMANDS='^(make|patch|dtc|fdtoverlay|cargo|sudo|scripts/lab|LAB_[A-Z_]+=[^ ]*) |^make$'

# examples_of PAGE: the commands in its literal blocks. Other text is in blocks of a language.
examples_of() {
	awk '/^```/ { fenced = !fenced; next }
		fenced { print; next }
		/::$/ && !/^\.\. / { literal = 1; next }
		literal && /^    / { print substr($0, 5); next }
		NF { literal = 0 }' "$1" | { grep -Ev "$BUILD_COMMANDS" || true; }
}

# runs_on_a_fresh_boot PAGE COMMANDS
runs_on_a_fresh_boot() {
	local kernel=stock board=main setup='board busy'
	case $1:$2 in
	*/armv7.rst:* | */core-pmus.rst:*)
		kernel=armv7 board=a15
		setup="printf '#!/bin/bash\nfor ((i = 0; i < 999; i++)); do :; done\n' >work; chmod +x work"
		;;
	*/hisilicon.rst:*) board=hisilicon ;;
	*dsu_cpus=*) board=bare ;;
	esac
	[[ $2 == insmod* ]] || setup+='; insmod met.ko'
	# On a terminal, perf report would wait for a key.
	BOOT_SECONDS=300 boot_checked "$(mktemp)" "$kernel" "$board" \
		"set -ex; $setup; trap 'cat /tmp/shown >&2' EXIT; exec >/tmp/shown"$'\n'"$2"
}

suite_manual() {
	local page commands pages=(README.md)
	add_guest_programs "$(payload stock)" board metctl workload
	if is_full_run; then
		pages+=(Documentation/*.rst)
		prepare_core armv7
	fi
	for page in "${pages[@]}"; do
		[[ $page != */install.rst ]] || continue
		# Each insmod starts from a new boot.
		while read -rd '' commands; do
			[[ -n $commands ]] || continue
			start_job check "the examples in $page run" runs_on_a_fresh_boot "$page" "$commands"
		done < <(examples_of "$page" | sed 's/^insmod /\x00&/' && printf '\0')
	done
}
