# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# make check, make test and make test-full.

# Each list has its cheapest suites first. Those of HOST_SUITES are in check.sh.
HOST_SUITES=(lint host)
TEST_SUITES=(compile locked page perfetto manual perf met marvell hisilicon socs recorder kernels metctl)
FULL_SUITES=(
	compile locked page perfetto safety boards server perf met marvell hisilicon socs recorder metctl
	analysis spelling install build kernels armv7 e500 manual debug stress
)

# Sets LOGS to a new directory for this run's logs, and removes those that are over a week old.
create_log_directory() {
	mkdir -p "$CACHE/logs"
	find "$CACHE/logs" -mindepth 1 -maxdepth 1 -mtime +7 -exec rm -rf {} +
	LOGS=$(mktemp -d "$CACHE/logs/$(date +%Y%m%d-%H%M%S).XXX")
	LAB_RUN_ID=${LOGS##*/}
}

# start_background_builds TIER: builds what the tier's suites need, whenever a core is idle.
start_background_builds() {
	prepare_host
	# Job control gives the builds a process group of their own, which finish_tier stops.
	set -m
	(
		renice -n 19 "$BASHPID"
		LAB_RUN_ID+=/background
		enter_root prebuild "$1"
	) &>"$LOGS/background.log" </dev/null &
	BACKGROUND_GROUP=$!
	set +m
	disown
}

# Ends every run, also one that a failed build or a signal has cut short.
finish_tier() {
	local status=$?
	[[ -z ${BACKGROUND_GROUP-} ]] || kill -- "-$BACKGROUND_GROUP" 2>/dev/null || true
	print_summary "$status" || exit 1
}

# run_tier check|test|test-full [SUITE...]: runs the tier, or else all of each suite that is named.
run_tier() {
	local tier=$1 suite host_suites=() root_suites=()
	shift
	for suite; do
		if [[ " ${HOST_SUITES[*]} " == *" $suite "* ]]; then
			host_suites+=("$suite")
		elif [[ " ${FULL_SUITES[*]} " == *" $suite "* ]]; then
			root_suites+=("$suite")
		else
			die "there is no suite '$suite'; there are: ${HOST_SUITES[*]} ${FULL_SUITES[*]}"
		fi
	done
	if (($#)); then
		tier=test-full
	else
		host_suites=("${HOST_SUITES[@]}")
		[[ $tier != test ]] || root_suites=("${TEST_SUITES[@]}")
		[[ $tier != test-full ]] || root_suites=("${FULL_SUITES[@]}")
	fi

	cd "$CHECKOUT" || exit
	export CARGO_TARGET_DIR=$CHECKOUT/target
	((${#host_suites[@]} == 0)) || install_check_tools
	start_results
	trap finish_tier EXIT
	(($#)) || [[ $tier == check ]] || start_background_builds "$tier"
	run_suites "${host_suites[@]}"
	if ((${#root_suites[@]})) && ! should_stop; then
		[[ ! " ${root_suites[*]} " =~ \ (page|perfetto)\  ]] ||
			step "building metctl for this machine" "$LOGS/cargo-host.log" cargo build --locked --profile test -p metctl
		(enter_root suites "$tier" "${root_suites[@]}")
	fi
}
