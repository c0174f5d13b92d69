# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Running suites and recording their results, on the host and in the build root. In $LOGS:
#   results   a line `PASSED FAILED SKIPPED` for each check or board
#   failures  a line `SUITE: TEST` for each failed test
#   suite     the suite that was started last

# The log lines that fail a run.
ALARMS='WARNING:|BUG:|Oops|Kernel panic|(rust_kernel|met): panicked|nobody cared|detected stall|model violation:'

CURRENT_SUITE=

start_results() {
	touch "$LOGS"/{results,failures,suite}
	LAB_START_SECONDS=$EPOCHSECONDS
}

# record_failure TEST
record_failure() {
	echo "0 1 0" >>"$LOGS/results"
	echo "$CURRENT_SUITE: $1" >>"$LOGS/failures"
}

# Succeeds if a suite other than the current one has failed, and LAB_KEEP_GOING is not set.
should_stop() {
	[[ -z ${LAB_KEEP_GOING-} ]] && grep -qv "^$CURRENT_SUITE: " "$LOGS/failures"
}

# A suite's last board runs beside the next suite, so its failure can arrive at any time.
exit_after_failed_suite() {
	should_stop || return 0
	wait
	exit 1
}

# check TITLE COMMAND...: one test that passes if the command does.
check() {
	local title=$1 log status
	shift
	log=$(mktemp)
	run_logged status "$log" "$@"
	if ((status)); then
		cat "$log"
		echo "test $title ... FAILED"
		record_failure "$title"
	else
		echo "test $title ... ok"
		echo "1 0 0" >>"$LOGS/results"
	fi
	rm "$log"
}

# skip TITLE REASON: a test that cannot be run here.
skip() {
	echo "test $1 ... skipped: $2"
	echo "0 0 1" >>"$LOGS/results"
}

# record_rust_tests TITLE LOG STATUS: records the Rust tests in LOG. A run that has a nonzero
# STATUS or no tests is a failure too.
record_rust_tests() {
	local title=$1 log=$2 status=$3 passed_count skipped_count name failed_names
	read -r passed_count skipped_count < <(awk '/^test result:/ { p += $4 } / \.\.\. skipped: / { s++ }
		END { print p + 0, s + 0 }' "$log")
	echo "$passed_count 0 $skipped_count" >>"$LOGS/results"

	# The harness lists the names under the last `failures:` before each result.
	mapfile -t failed_names < <(awk '/^failures:$/ { names = "" } /^    [^ ]/ { names = names substr($0, 5) "\n" }
		/^test result: FAILED/ { printf "%s", names }' "$log")
	for name in "${failed_names[@]}"; do
		record_failure "$name ($title)"
	done
	if ((${#failed_names[@]} == 0 && (status || passed_count == 0))); then
		echo "the run failed outside its tests:"
		grep -E -m3 -A40 "$ALARMS" "$log" || tail -n 40 "$log"
		record_failure "$title, outside its tests"
	fi
}

# run_suites SUITE...: calls each suite_SUITE, and waits for what they have started.
run_suites() {
	for CURRENT_SUITE; do
		exit_after_failed_suite
		echo "$CURRENT_SUITE" >"$LOGS/suite"
		say "suite $CURRENT_SUITE, after $(((EPOCHSECONDS - LAB_START_SECONDS) / 60)) min"
		"suite_$CURRENT_SUITE"
	done
	wait
	CURRENT_SUITE=
}

# print_summary STATUS: prints the counts and the failed tests, and fails unless all passed.
# STATUS is that of the run, which is nonzero if it stopped early.
print_summary() {
	if (($1)) && [[ ! -s $LOGS/failures ]]; then
		CURRENT_SUITE=$(<"$LOGS/suite") record_failure "a build failed, or the run was interrupted"
	fi
	say "took $((EPOCHSECONDS - LAB_START_SECONDS)) s; the logs are in $LOGS"
	awk '{ p += $1; f += $2; s += $3 }
		END { print p + 0 " passed, " f + 0 " failed" (s ? ", " s " skipped" : "") }' "$LOGS/results"
	sed 's/^/FAILED /' "$LOGS/failures"
	[[ ! -s $LOGS/failures ]]
}
