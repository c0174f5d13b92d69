// SPDX-License-Identifier: GPL-2.0

//! Tasks and processes.

use crate::{
    assert_has_row,
    builder::{RecordingBuilder, Thread, CORE_EVENTS, L3_EVENTS, MS},
    find_named, format_trace, get_json_report, run_report,
    table::Table,
};
use serde_json::json;

const IDLE: Thread<'_> = ("swapper", 0);

/// Tasks switch at random times, and each has its own IPC.
#[test]
fn a_tasks_counts_are_exact() {
    let tasks = [("swapper", 0), ("a b", 2), ("a b", 10), ("+c", 11)];
    let (mut builder, mut random, mut expected_totals) = (
        RecordingBuilder::new(),
        fastrand::Rng::with_seed(1),
        [[0; 2]; 4],
    );
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS, "");
    builder.add_steady_samples(dsu, 0..2000, &[5, 1]);
    for cpu in [0, 1] {
        let (stream, mut now, mut task) = (
            builder.add_stream(&format!("cpu{cpu}"), &CORE_EVENTS, ""),
            0,
            cpu + 1,
        );
        while now < 2000 * MS {
            let (tick, switch) = ((now / MS + 1) * MS, now + 10_000 * random.u64(1..300));
            let end = tick.min(switch);
            let cycles = (end - now) / 1000;
            builder.add_sample(stream, (now, end), &[cycles, cycles * task as u64]);
            expected_totals[task][cpu] += cycles * task as u64;
            if switch < tick {
                let next = (task + random.usize(1..4)) % 4;
                // The switch is recorded shortly after the counters are read.
                builder.add_switch(end + 3000, cpu as u32, tasks[task], tasks[next]);
                task = next;
            }
            now = end;
        }
    }
    for form in builder.encode_binary_and_text() {
        let (counters, metrics) = (
            Table::from_report(&form, "--by task"),
            Table::from_report(form, "--by task --metrics"),
        );
        assert_eq!(
            metrics.get_column("task"),
            ["'+c-11", "<idle>", "a b-2", "a b-10"]
        );
        assert!(counters
            .get_column("counter")
            .iter()
            .all(|name| name.starts_with("cpu")));
        for (task, label) in [(1, "a b-2"), (2, "a b-10"), (3, "'+c-11")] {
            for (cpu, total) in expected_totals[task].into_iter().enumerate() {
                counters.assert_row(
                    &format!("{label},cpu{cpu}/inst_retired"),
                    &[("total", total as f64)],
                );
            }
            metrics.assert_row(
                &format!("{label},ipc"),
                &[("mean", task as f64), ("peak", task as f64)],
            );
        }
    }
}

#[test]
fn without_readings_at_switches_tasks_share_a_sample_and_a_warning_says_so() {
    let header = "met_header: device=cpu pmu=armv8_pmuv3 cpu=0 period_ns=2000000 events=inst_retired codes=0x8";
    for switch in [
        "sched_switch: prev_comm=a:1 prev_pid=5 prev_prio=120 prev_state=S ==> next_comm=b next_pid=6 next_prio=120",
        "sched_switch:    a:1:5 [120] S ==> b:6 [120]",
        "sched:sched_switch: a:1:5 [120] S ==> b:6 [120]",
    ] {
        let recording = format_trace(&[header, "mp_cpu: 64", switch, "mp_cpu: c8"]);
        let table = Table::from_report(&recording, "--by task");
        assert_eq!([table.get_column("task"), table.get_column("total")], [["a:1-5", "b-6"], ["200", "100"]]);
        assert!(get_json_report(recording, &["--by", "task"])["notes"].to_string().contains("share a sample"));
    }
}

/// One second on each of `cpu_count` CPUs, with a cycle and two instructions in each microsecond.
fn build_steady_cpus(cpu_count: u32) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    for cpu in 0..cpu_count {
        let stream = builder.add_stream(&format!("cpu{cpu}"), &CORE_EVENTS, "");
        builder.add_steady_samples(stream, 0..1000, &[1000, 2000]);
    }
    builder
}

/// Returns each task's or process's name, CPU time and instructions.
fn list_instructions(recording: &[u8], grouping: &str, key: &str) -> serde_json::Value {
    let report = get_json_report(recording, &["--by", grouping]);
    let groups = report[key]
        .as_array()
        .unwrap()
        .iter()
        .filter(|group| group["name"] != "<idle>");
    groups
        .map(|group| json!([group["name"], group["seconds"], group["events"][1]["total"]]))
        .collect()
}

#[test]
fn a_reused_pid_is_another_task() {
    let mut builder = build_steady_cpus(1);
    builder.add_switch(0, 0, IDLE, ("gcc", 500));
    builder.add_switch_in_state((600 * MS, 0), ("gcc", 500), b'X', IDLE);
    builder.add_switch(700 * MS, 0, IDLE, ("ld", 500));
    builder.add_switch_in_state((800 * MS, 0), ("ld", 500), b'Z', IDLE);
    builder.add_switch(950 * MS, 0, IDLE, ("ld", 500));
    for form in builder.encode_binary_and_text() {
        assert_eq!(
            list_instructions(&form, "task", "tasks"),
            json!([
                ["gcc-500", 0.6, 1_200_000],
                ["ld-500", 0.1, 200_000],
                ["ld-500#2", 0.05, 100_000]
            ])
        );
    }
}

#[test]
fn counts_before_exec_belong_to_the_previous_program() {
    let mut builder = build_steady_cpus(1);
    builder.add_switch(0, 0, IDLE, ("sh", 500));
    builder.add_task_event((900 * MS, 0), ("true", 500), true);
    builder.add_switch_in_state((910 * MS, 0), ("true", 500), b'X', IDLE);
    for form in builder.encode_binary_and_text() {
        assert_eq!(
            list_instructions(&form, "task", "tasks"),
            json!([["sh-500", 0.9, 1_800_000], ["true-500", 0.01, 20_000]])
        );
    }
}

#[test]
fn a_task_that_is_never_switched_has_its_name_and_its_cpu() {
    let mut builder = build_steady_cpus(2);
    builder.add_task_event((0, 0), IDLE, false);
    builder.add_task_event((0, 1), ("spin", 42), false);
    for form in builder.encode_binary_and_text() {
        assert_eq!(
            list_instructions(&form, "task", "tasks"),
            json!([["spin-42", 1.0, 2_000_000]])
        );
    }
}

#[test]
fn a_process_sums_its_threads() {
    let mut builder = build_steady_cpus(2);
    builder
        .pids
        .extend([(40, 40), (41, 40), (42, 40), (50, 50)]);
    builder.add_switch(0, 0, IDLE, ("worker", 41));
    builder.add_switch(0, 1, IDLE, ("worker", 42));
    builder.add_switch(250 * MS, 0, ("worker", 41), ("server", 40));
    builder.add_switch(300 * MS, 0, ("server", 40), ("worker", 50));
    for form in builder.encode_binary_and_text() {
        assert_eq!(
            list_instructions(&form, "process", "processes"),
            json!([["server-40", 1.3, 2_600_000], ["worker-50", 0.7, 1_400_000]])
        );
        Table::from_report(&form, "--by process --metrics").assert_means(&[("server-40,ipc", 2.0)]);
        assert_has_row(
            &run_report(form, &["--by", "process"]).0.unwrap(),
            "server-40 1.300 2.00 1300000 2600000",
        );
    }
}

#[test]
fn processes_need_process_ids() {
    let mut builder = build_steady_cpus(1);
    builder.add_switch(0, 0, IDLE, ("worker", 41));
    let error = run_report(builder.encode(), &["--by", "process"])
        .0
        .unwrap_err();
    assert!(error.contains("process IDs"), "{error}");
}

#[test]
fn a_multiplexed_task_is_scaled_over_all_its_cpus() {
    // Cycles are counted while the task runs on CPU 0, but not while it runs on CPU 1.
    let mut builder = RecordingBuilder::new();
    for (cpu, ticks) in [(0, 10..20), (1, 60..90)] {
        let streams = [CORE_EVENTS, L3_EVENTS]
            .map(|events| builder.add_stream(&format!("cpu{cpu}"), &events, "turns=2"));
        for tick in 0..200 {
            let counts = [1000 * u64::from(ticks.contains(&tick)); 2];
            builder.add_steady_samples(streams[tick as usize / 50 % 2], tick..tick + 1, &counts);
        }
        builder.add_switch(ticks.start * MS, cpu, IDLE, ("main", 11));
        builder.add_switch(ticks.end * MS, cpu, ("main", 11), IDLE);
    }
    for form in builder.encode_binary_and_text() {
        let report = get_json_report(form, &["--by", "task"]);
        let cycles = &find_named(&report["tasks"], "main-11")["events"][0];
        assert_eq!(
            (&cycles["total"], &cycles["coverage"]),
            (&json!(40_000), &json!(0.25))
        );
    }
}

#[test]
fn suspend_and_offline_time_are_not_cpu_time() {
    let mut builder = RecordingBuilder::new();
    let [first, second] = ["cpu0", "cpu1"].map(|scope| builder.add_stream(scope, &CORE_EVENTS, ""));
    builder.add_switch(0, 0, IDLE, ("sleeper", 7));
    builder.add_switch(0, 1, IDLE, ("stopper", 8));
    builder.add_steady_samples(first, 0..100, &[1000, 2000]);
    builder.add_steady_samples(second, 0..40, &[1000, 2000]);
    builder.add_offline_gap(second, 40 * MS);
    builder.add_offline_gap(first, 100 * MS);
    builder.add_suspend(100 * MS..5100 * MS);
    let resumed = builder.add_stream("cpu0", &CORE_EVENTS, "");
    builder.add_steady_samples(resumed, 5100..5200, &[1000, 2000]);
    for form in builder.encode_binary_and_text() {
        assert_eq!(
            list_instructions(&form, "task", "tasks"),
            json!([["sleeper-7", 0.2, 400_000], ["stopper-8", 0.04, 80_000]])
        );
        let report = get_json_report(form, &[]);
        assert_eq!(report["suspends"], json!([{"time": 7.1, "seconds": 5.0}]));
        assert_eq!(report["counters"][0]["mean_rate"], 1e6);
    }
}
