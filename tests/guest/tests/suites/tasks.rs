// SPDX-License-Identifier: GPL-2.0

//! The identity and the time of tasks and phases, and the command's exit status, in recordings.

use guest::{
    recorder::Background,
    system::{on_cpu, pin_to_cpu, set_online, shell, sleep_ms, spin, suspend, write},
    Lab,
};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    ffi::CStr,
    process,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Instant,
};

const MARKER: &str = "/sys/kernel/tracing/trace_marker";

/// At 1 Hz, only the readings at switches and execs can attribute counts correctly.
const SCHED_OPTIONS: &str = "--sched --rate 1 -e instructions";

/// The iterations of [`spin`] in one unit of work, which takes some milliseconds.
const WORK_ITERATIONS: u32 = 4_000_000;

/// Returns the instructions of each task or process in `/tmp/FILE`, summed over CPUs.
fn read_instructions(file: &str, by: &str) -> BTreeMap<String, f64> {
    let csv = shell(&format!(
        "metctl report --by {by} --csv /tmp/{file} 2>/dev/null"
    ));
    let mut totals = BTreeMap::new();
    for row in csv.lines().skip(1) {
        if let [name, counter, total, ..] = row.split(',').collect::<Vec<_>>()[..]
            && counter.ends_with("/inst_retired")
        {
            *totals.entry(name.into()).or_default() += total.parse::<f64>().unwrap_or(0.0);
        }
    }
    totals
}

/// Returns the values whose names start with `prefix`.
fn select_values(values: &BTreeMap<String, f64>, prefix: &str) -> Vec<f64> {
    let matches = values.iter().filter(|(name, _)| name.starts_with(prefix));
    matches.map(|(_, value)| *value).collect()
}

fn read_json(file: &str, options: &str) -> Value {
    let text = shell(&format!(
        "metctl report --json {options} /tmp/{file} 2>/dev/null"
    ));
    serde_json::from_str(&text).expect(&text)
}

/// Returns the seconds of each task or phase in `/tmp/FILE`.
fn read_seconds(file: &str, by: &str) -> BTreeMap<String, f64> {
    let report = read_json(file, &format!("--by {by}"));
    let groups = report[format!("{by}s")].as_array().unwrap().iter();
    let to_entry = |group: &Value| {
        (
            group["name"].as_str().unwrap().into(),
            group["seconds"].as_f64().unwrap(),
        )
    };
    groups.map(to_entry).collect()
}

/// Converts `/tmp/FILE` to ftrace text, and returns the name of that file.
fn convert_to_text(file: &str) -> String {
    shell(&format!(
        "metctl report --text /tmp/{file} >/tmp/{file}.txt"
    ));
    format!("{file}.txt")
}

#[track_caller]
fn assert_within(actual: f64, expected: f64, percent: f64) {
    assert!(
        100.0 * (actual - expected).abs() <= percent * expected,
        "{actual} is not within {percent}% of {expected}"
    );
}

fn set_thread_name(name: &CStr) {
    // SAFETY: The call only reads the string.
    assert_eq!(unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) }, 0);
}

#[inline(never)]
fn run_work(unit_count: u32) {
    spin(unit_count * WORK_ITERATIONS);
}

/// Runs `unit_count` units of work in a child process, whose ID is `pid` if that is given.
fn run_child(pid: Option<i32>, unit_count: u32) -> i32 {
    // The fields of `struct clone_args`: `exit_signal`, `set_tid` and `set_tid_size`.
    let mut arguments = [0u64; 10];
    arguments[4] = libc::SIGCHLD as u64;
    if let Some(pid) = &pid {
        (arguments[8], arguments[9]) = (std::ptr::from_ref(pid) as u64, 1);
    }
    // SAFETY: This is a fork whose child only computes and exits. The arguments outlive the call.
    unsafe {
        let child = libc::syscall(libc::SYS_clone3, &arguments, size_of_val(&arguments)) as i32;
        if child == 0 {
            run_work(unit_count);
            libc::_exit(0);
        }
        assert!(child > 0, "clone3: {}", std::io::Error::last_os_error());
        assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child);
        child
    }
}

#[test]
fn counts_before_an_exec_stay_with_the_old_name() {
    let _lab = Lab::new();
    let [(idle_bash, idle_sleep), (busy_bash, busy_sleep)] = [0, 4000].map(|iteration_count| {
        let script = format!("i=0; while ((i++ < {iteration_count})); do :; done; exec sleep 0.01");
        shell(&format!(
            "metctl record {SCHED_OPTIONS} -o /tmp/exec bash -c '{script}'"
        ));
        let [binary, text] = ["exec".into(), convert_to_text("exec")].map(|file| {
            let totals = read_instructions(&file, "task");
            let (sleep, _) = totals
                .iter()
                .find(|(name, _)| name.starts_with("sleep-"))
                .unwrap();
            (totals[&sleep.replace("sleep", "bash")], totals[sleep])
        });
        assert_within(text.0, binary.0, 1.0);
        assert_within(text.1, binary.1, 1.0);
        binary
    });
    let loop_instructions = busy_bash - idle_bash;
    assert!(loop_instructions > 20e6, "{busy_bash} and {idle_bash}");
    assert!(
        (busy_sleep - idle_sleep).abs() < loop_instructions / 20.0,
        "{busy_sleep} and {idle_sleep}"
    );
}

#[test]
fn a_process_is_the_sum_of_its_threads() {
    let _lab = Lab::new();
    let recording = Background::start("threads", SCHED_OPTIONS);
    for (cpu, name, unit_count) in [(1, c"one-unit", 1), (2, c"three-units", 3)] {
        on_cpu(cpu, || {
            set_thread_name(name);
            run_work(unit_count);
        });
    }
    recording.finish();
    for file in ["threads".into(), convert_to_text("threads")] {
        let tasks = read_instructions(&file, "task");
        let [one, three] =
            ["one-unit-", "three-units-"].map(|prefix| select_values(&tasks, prefix)[0]);
        assert_within(three, 3.0 * one, 15.0);

        let processes = read_instructions(&file, "process");
        let suffix = format!("-{}", process::id());
        let own: Vec<_> = processes
            .iter()
            .filter(|(name, _)| name.ends_with(&suffix))
            .collect();
        assert!(own.len() == 1 && *own[0].1 >= one + three, "{processes:?}");
        assert_within(processes.values().sum(), tasks.values().sum(), 0.01);
    }
}

#[test]
fn tasks_with_a_reused_pid_stay_apart() {
    let _lab = Lab::new();
    let recording = Background::start("reuse", SCHED_OPTIONS);
    let pid = on_cpu(1, || {
        set_thread_name(c"reused");
        let pid = run_child(None, 1);
        // The kernel frees a PID shortly after its process has been reaped.
        sleep_ms(20);
        run_child(Some(pid), 3)
    });
    recording.finish();
    // The last switch of each task has the state of an exit.
    let text_file = convert_to_text("reuse");
    let exit_count = shell(&format!(
        "grep -c 'prev_pid={pid} .* prev_state=[XZ]' /tmp/{text_file}"
    ));
    assert_eq!(exit_count, "2\n");
    for (file, by) in [
        ("reuse", "task"),
        ("reuse", "process"),
        (&text_file, "task"),
    ] {
        let totals = read_instructions(file, by);
        let [first, second] = select_values(&totals, &format!("reused-{pid}"))[..] else {
            panic!("{totals:?}");
        };
        assert!((2.0..3.1).contains(&(second / first)), "{totals:?}");
    }
}

#[test]
fn a_task_that_runs_from_before_the_recording_has_its_name_and_time() {
    let _lab = Lab::new();
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            pin_to_cpu(3);
            set_thread_name(c"pinned");
            while !is_done.load(Ordering::Relaxed) {
                spin(1000);
            }
        });
        sleep_ms(5);
        let record = "taskset 1 metctl record --sched -e instructions";
        let commands = format!("{record} -o /tmp/whole --duration 0.05; {record} -o /tmp/end --duration 0.3 --last 0.05");
        let result = guest::system::try_shell(&commands);
        is_done.store(true, Ordering::Relaxed);
        result.unwrap();
    });
    for file in [
        "whole".into(),
        convert_to_text("whole"),
        "end".into(),
        convert_to_text("end"),
    ] {
        let expected = read_json(&file, "")["seconds"].as_f64().unwrap();
        let seconds = read_seconds(&file, "task");
        assert_within(
            select_values(&seconds, "pinned-").iter().sum(),
            expected,
            10.0,
        );
    }
}

#[test]
fn time_in_suspend_or_offline_is_charged_to_no_task() {
    let _lab = Lab::new();
    let options = "--sched --rate 100 -e instructions";
    let recording = Background::start("offline", options);
    set_online([3], false);
    sleep_ms(500);
    set_online([3], true);
    recording.finish();
    let recorded_seconds = read_json("offline", "")["seconds"].as_f64().unwrap();
    let task_seconds: f64 = read_seconds("offline", "task").values().sum();
    assert!(
        task_seconds < 4.0 * recorded_seconds - 0.49,
        "{task_seconds} s in {recorded_seconds} s"
    );

    // This clock stops during suspend.
    let start = Instant::now();
    let recording = Background::start("suspend", options);
    on_cpu(0, || {
        set_thread_name(c"suspender");
        suspend("deep");
    });
    recording.finish();
    let awake_seconds = start.elapsed().as_secs_f64();
    for file in ["suspend".into(), convert_to_text("suspend")] {
        let seconds = read_seconds(&file, "task");
        let suspender_seconds = select_values(&seconds, "suspender-")[0];
        assert!(
            suspender_seconds < awake_seconds,
            "{awake_seconds} s awake: {seconds:?}"
        );
        assert!(
            seconds.values().sum::<f64>() < 4.0 * awake_seconds,
            "{awake_seconds} s awake: {seconds:?}"
        );
    }
    let suspends = shell("grep '^# metctl-suspend: ' /tmp/suspend.txt");
    let [start_ns, end_ns] = suspends
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect::<Vec<u64>>()[..]
    else {
        panic!("{suspends}");
    };
    assert!(end_ns - start_ns > 500_000_000, "{suspends}");
}

#[test]
fn last_keeps_the_phases_that_began_before_its_window() {
    let _lab = Lab::new();
    let write_marker = |text: &str| write(MARKER, text);
    let recording = Background::start("phases", "--rate 100 -e ddr/reads/ --last 1");
    write_marker("B|1|outer");
    thread::scope(|scope| {
        for (name, duration_ms) in [("long", 300), ("short", 70)] {
            scope.spawn(move || {
                for _ in 0..2100 / duration_ms {
                    write_marker(&format!("B|1|{name}"));
                    sleep_ms(duration_ms);
                    write_marker("E|1");
                }
            });
        }
    });
    write_marker("E|1");
    recording.finish();
    for file in ["phases".into(), convert_to_text("phases")] {
        let seconds = read_seconds(&file, "phase");
        for name in ["outer", "long", "short"] {
            assert_within(seconds[name], 0.98, 7.0);
        }
    }
}

#[test]
fn diff_gates_the_total_work_and_rejects_a_failed_command() {
    let _lab = Lab::new();
    let make_work = |cpu_mask: u32, iteration_count: u32| {
        format!(
            "taskset {cpu_mask} awk 'BEGIN {{ for (i = 0; i < {iteration_count}; i++) sum += i }}'"
        )
    };
    for (file, command) in [
        ("base", make_work(1, 100_000)),
        ("doubled", make_work(1, 200_000)),
        ("moved", make_work(2, 100_000)),
        ("crashed", "sh -c 'kill -SEGV $$'".into()),
        ("failed", "sh -c 'exit 3'".into()),
        (
            "failed-later",
            "--duration 0.02 sh -c 'sleep 0.3; exit 3'".into(),
        ),
        ("succeeded-later", "--duration 0.02 sleep 0.3".into()),
    ] {
        shell(&format!(
            "cd /tmp; metctl record --rate 100 -e instructions -o {file} {command}; true"
        ));
    }
    let crashed_text = convert_to_text("crashed");
    for (file, condition, expected_status) in [
        ("doubled", "inst_retired>+50%", 1),
        ("moved", "inst_retired>+50%", 0),
        ("crashed", "seconds>+5%", 2),
        (&crashed_text, "seconds>+5%", 2),
        ("failed", "seconds>+5%", 2),
        ("failed-later", "seconds>+500%", 2),
        ("succeeded-later", "seconds>+500%", 0),
    ] {
        let output = shell(&format!(
            "cd /tmp; metctl diff base {file} --fail-if '{condition}'; echo status $?"
        ));
        assert!(
            output.ends_with(&format!("status {expected_status}\n")),
            "{file}: {output}"
        );
    }
}
