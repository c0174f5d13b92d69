# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The suites that boot the arm64 boards. scripts/host/tiers.sh says which suites each tier runs.

DEBUG_KERNEL=debug${LAB_KERNEL:+-$LAB_KERNEL}

# make test runs only the part of a suite that comes before `is_full_run || return 0`.
is_full_run() {
	[[ $TIER == test-full ]]
}

build_guest_tests() {
	local built
	built=$(run_cargo test --no-run --target "$GUEST_TRIPLE" -p guest --test suites --message-format=json-render-diagnostics |
		sed -n 's/.*"executable":"\([^"]*\/suites-[^"]*\)".*/\1/p')
	aarch64-linux-gnu-strip -o "$1/suites" "$built"
}

TEST_OPTIONS='--test-threads=1 --color=never --show-output'

# start_job COMMAND...: runs it in the background once fewer jobs run than there are cores.
start_job() {
	while (($(jobs -pr | wc -l) >= $(nproc))); do wait -n; done
	exit_after_failed_suite
	"$@" &
}

# run_board KERNEL BOARD TITLE COMMAND [BOOT_OPTION...]: boots a board whose command runs Rust tests.
run_board() {
	local title="$1 kernel, board $2: $3" log status=0 start=$SECONDS
	log=$(mktemp "$LOGS/$1-$2-XXX.log")
	say "$title"
	boot_checked "$log" "$1" "$2" "${@:4}" >"$log.shown" || status=$?
	flock "$LOGS/results" sed '/^successes:/,/^\(failures:\|test result\)/{/^\(seed\|failures:\|test result\)/!d}' "$log.shown"
	rm "$log.shown"
	record_rust_tests "$title" "$log" "$status"
	say "$title took $((SECONDS - start)) s"
}

# guest KERNEL BOARD 'MODULE...' [BOOT_OPTION...]: starts those modules of tests/guest/tests/suites.
guest() {
	local payload kernel impossible=^none reason=
	kernel=$(kernel "$1")
	if [[ ! -e $kernel/Image ]]; then
		skip "$3" "Debian's archive no longer has Linux $1"
		return
	fi
	grep -qx CONFIG_ARM_PSCI_CPUIDLE=y "$kernel/build/.config" ||
		impossible=_in_idle reason="this kernel has no deep idle"
	[[ $2 != hisilicon || $(<"$kernel/series") == "$(main_series)" ]] ||
		impossible=_with_the_c_drivers reason="this kernel's C drivers lack these PMUs"
	payload=$(payload "$1")
	if [[ ! -e $payload/suites ]]; then
		add_guest_programs "$payload" board metctl
		step "building the guest's tests" "$LOGS/cargo.log" build_guest_tests "$payload"
		{ qemu aarch64 && userland; } >/dev/null
	fi

	# A module's name can be the end of another's, so tests are named in full.
	start_job run_board "$1" "$2" "$3" "
		export STRESS_SECONDS=${LAB_STRESS_SECONDS-} STRESS_SEED=${LAB_STRESS_SEED-}
		tests=\$(suites --list | sed -En 's/^((${3// /|})::.*): test/\1/p' | grep '${LAB_FILTER-}')
		sed -n \"/$impossible/s/.*/test & ... skipped: $reason/p\" <<<\$tests
		suites $TEST_OPTIONS --exact none \$(grep -v '$impossible' <<<\$tests)" "${@:4}"
}

suite_locked() {
	guest stock locked locked_dsu
	guest stock orin orin
	is_full_run || return 0
	guest 5.10 orin orin
}

suite_perf() {
	guest stock main 'counts exact clusters power'
	is_full_run || return 0
	guest stock main perf
}

suite_met() {
	guest stock main 'met selection foreign'
	is_full_run || return 0
	guest stock bench-16 pace
	guest stock main fresh_boot
}

suite_safety() {
	guest stock main 'safety firmware'
	guest stock bare bare
	guest stock bare overlay overlay
	guest stock old old_cpu
}

# Debian's kernels, each with a module that was built from its headers alone.
suite_kernels() {
	local name
	if ! is_full_run; then
		guest 5.10 main 'counts exact clusters power met'
		return
	fi
	for name in ${LAB_KERNEL:-5.10 6.1 6.12 7.3}; do
		guest "$name" main 'counts exact clusters power'
		guest "$name" main 'perf met selection foreign safety'
		guest "$name" bench-16 pace
		guest "$name" main fresh_boot
		guest "$name" bare bare
		guest "$name" bare overlay overlay
		guest "$name" old old_cpu
	done
	[[ -z ${LAB_KERNEL-} ]] || return 0
	# The oldest 6.12 counts references to a PMU's context in another way than the newest.
	for name in 6.12-oldest 6.12-16k 7.2; do
		guest "$name" main 'safety foreign'
	done
	# What else the oldest kernel could do differently.
	guest 5.10 hisilicon 'hisilicon clusters'
	guest 5.10 main 'metctl tasks tracks recordings'
}

suite_recorder() {
	local name
	if ! is_full_run; then
		guest stock main 'recorder record_command'
		return
	fi
	for name in stock 5.10; do
		guest "$name" bench-1 recorder_pace
		guest "$name" main 'recorder record_command habits rotation'
		guest "$name" main isolated isolated
	done
}

suite_spelling() {
	guest stock main spelling
	guest stock hisilicon spelling_hisilicon
	guest stock phone three_cores
}

suite_server() {
	guest stock server server
}

suite_boards() {
	guest stock odd 'odd counts exact clusters'
}

suite_marvell() {
	guest stock marvell 'marvell counts exact'
}

suite_hisilicon() {
	guest stock hisilicon 'hisilicon counts exact clusters'
	is_full_run || return 0
	guest stock hisilicon built_in_rivals rivals
	guest stock faulty faulty
}

suite_socs() {
	guest stock socs 'soc_models socs no_dsu'
}

# The guest gets perf's own metric files, as perf-VENDOR-MODEL-NAME.json.
add_metric_files() {
	local files file
	files=$(linux_source)/source/tools/perf/pmu-events/arch/arm64
	while read -r file; do
		cp "$files/$file" "$1/perf-${file//\//-}"
	done < <(cd "$files" && grep -rl MetricExpr -- *)
}

suite_analysis() {
	add_metric_files "$(payload stock)"
	guest stock main analysis
	guest stock neoverse core_metrics
	guest stock socs soc_metrics
	guest stock hisilicon hisilicon_metrics
}

# The longest first, so that both cores are busy to the end.
suite_debug() {
	guest "$DEBUG_KERNEL" main 'foreign met selection perf'
	guest "$DEBUG_KERNEL" bench-1 allocations real-time leaks
	guest "$DEBUG_KERNEL" main 'counts exact clusters power safety tasks tracks'
	guest "$DEBUG_KERNEL" odd odd
	guest "$DEBUG_KERNEL" bare bare
	guest "$DEBUG_KERNEL" orin orin
}

suite_stress() {
	# Its CPUs run in parallel. Beside another board, they spin on locks whose holders are off the host's cores.
	wait
	BOOT_SECONDS=$((${LAB_STRESS_SECONDS:-0} + 1800)) guest "$DEBUG_KERNEL" main stress real-time leaks
}

# command_suites test|test-full SUITE...
command_suites() {
	TIER=$1
	run_suites "${@:2}"
}
