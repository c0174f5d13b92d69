# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Cached build stages. A stage is a directory named after a hash of its inputs.

say() {
	printf '[lab] %s\n' "$*" >&2
}

die() {
	say "$*"
	exit 1
}

require_node() {
	node -e 'process.exit(+(parseInt(process.versions.node) < 26))' || die "the tests need Node.js 26 or later"
}

# hash_of INPUT...: a short hash of words, and of the files and directories among them.
hash_of() {
	local input
	for input; do
		if [[ $input == /* ]]; then
			(cd "$(dirname "$input")" &&
				find "$(basename "$input")" -type f -print0 | sort -z | xargs -0 sha256sum)
		else
			echo "$input"
		fi
	done | sha256sum | cut -c1-12
}

# run_logged VARIABLE LOG COMMAND...: runs it with its output in LOG, and sets VARIABLE to its status.
run_logged() {
	# Not part of a condition, which would switch off errexit inside COMMAND.
	set +e
	(
		set -e
		"${@:3}"
	) >"$2" 2>&1 </dev/null
	printf -v "$1" %d $?
	set -e
}

# step TITLE LOG COMMAND...: runs COMMAND into LOG, with a line of progress every 20 seconds.
step() {
	local title=$1 log=$2 start=$SECONDS ticker status
	shift 2
	say "$title"
	(
		while sleep 20 >/dev/null 2>&1 8>&- 9>&-; do
			say "  $((SECONDS - start)) s: $(tail -n1 "$log" | cut -c1-70)"
		done
	) >/dev/null &
	ticker=$!

	run_logged status "$log" "$@"

	kill "$ticker"
	wait "$ticker" || true
	if ((status)); then
		tail -n 60 "$log" >&2
		die "failed: $title (log: ${log/#$CACHE/$HOST_CACHE})"
	fi
}

# stage NAME KEY TITLE COMMAND...: runs COMMAND in the stage's directory unless it has
# finished there before, and prints the directory. After an interruption COMMAND runs
# again on what it left behind, so it must tolerate that.
stage() {
	local dir=$CACHE/$1-$2 title=$3
	shift 3
	mkdir -p "$dir"
	(
		flock 9
		[[ -e $dir/.done ]] && exit
		cd "$dir" || exit
		step "$title" "$dir.log" "$@"
		touch .done
	) 9>"$dir.lock"
	echo "$dir"
}
