# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/lab script: runs a user's script on a board.

# compile_program KERNEL_NAME SOURCE OUTPUT: a static program whose stacks can be followed.
compile_program() {
	local compiler=(aarch64-linux-gnu-gcc)
	[[ $1 != armv7* ]] ||
		compiler=(clang --target=arm-linux-gnueabihf -fuse-ld=lld "--sysroot=$(get_cross_libraries armhf)")
	"${compiler[@]}" -static -pthread -O2 -g -fno-omit-frame-pointer -fno-optimize-sibling-calls -o "$3" "$2" -lm
}

# add_user_files KERNEL_NAME PAYLOAD: copies /tmp/files to PAYLOAD, and compiles its C files.
add_user_files() {
	local kernel build_directory source name
	build_directory=$(mktemp -d)
	cp -r /tmp/files/. "$build_directory/"
	cp -r /tmp/files/. "$2/"
	for source in "$build_directory"/*.c; do
		name=$(basename "$source" .c)
		if [[ $name == *.user ]]; then
			compile_program "$1" "$source" "$2/${name%.user}"
		elif [[ -e $source ]]; then
			echo "obj-m += $name.o" >>"$build_directory/Kbuild"
		fi
	done
	[[ -e $build_directory/Kbuild ]] || return 0
	kernel=$(kernel "$1")
	kernel_make "$kernel" -C "$kernel/build" M="$build_directory" modules
	cp "$build_directory"/*.ko "$2/"
}

# The host has mounted the script at /tmp/script, and the extra files in /tmp/files.
command_script() {
	local kernel_name=${LAB_KERNEL:-stock} board=${LAB_BOARD:-main} payload boot_options status
	local console=$LOGS/console.log
	case $kernel_name in
	e500) die "the e500 guest has no shell, so it cannot run a script" ;;
	armv7*)
		board=${LAB_BOARD:-a15}
		payload=$(core_payload "$kernel_name")
		prepare_core "$kernel_name"
		;;
	*)
		payload=$(payload "$kernel_name")
		add_guest_programs "$payload" board metctl workload
		{ qemu aarch64 && userland; } >/dev/null
		;;
	esac
	step "adding the files" "$LOGS/files.log" add_user_files "$kernel_name" "$payload"
	# bash would take a byte order mark or a carriage return as part of a word.
	sed '1s/^\xef\xbb\xbf//; s/\r$//' /tmp/script >"$payload/.script"

	read -ra boot_options <<<"${LAB_BOOT_OPTIONS-}"
	BOOT_SECONDS=${LAB_TIMEOUT:-600} GUEST_OUTPUT=/src/demo \
		boot_checked "$console" "$kernel_name" "$board" 'bash /lab/.script' "${boot_options[@]}" && return

	status=$(sed -n 's/^lab: status //p' "$console")
	[[ -n $status ]] || tail -n 20 "$console" >&2
	grep -E -m3 "$ALARMS" "$console" >&2 || true
	say "the run failed; its console is in ${console/#$CACHE/$HOST_CACHE}"
	exit $((status ? status : 1))
}
