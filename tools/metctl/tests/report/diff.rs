// SPDX-License-Identifier: GPL-2.0

//! `metctl diff`.

use crate::{
    assert_has_row,
    builder::{RecordingBuilder, CORE_EVENTS, L3_EVENTS, MS},
    phases::build_three_phases,
};
use serde_json::json;
use std::{fs, process::Command};

/// Returns the exit status, and standard output followed by standard error.
fn run_diff(a: &[u8], b: &[u8], options: &[&str]) -> (i32, String) {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in [("a", a), ("b", b)] {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let mut metctl = Command::new(env!("CARGO_BIN_EXE_metctl"));
    let command = metctl.current_dir(&directory).args(["diff", "a", "b"]);
    let output = command.args(options).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code().unwrap(), text.unwrap())
}

#[test]
fn the_status_tells_whether_a_condition_holds() {
    // The miss ratio goes from 40% to 60% in one phase, and from 14.7% to 21.3% in all.
    let [a, b] = [400, 600].map(|miss_count| build_three_phases(miss_count).encode());
    for (condition, expected_status) in [
        ("l3_miss_ratio>+45%", 1),
        ("l3_miss_ratio>+46%", 0),
        (" DSU_0/L3_miss_ratio > +10 % ", 1),
        ("total/l3_miss_ratio<-1%", 0),
        ("l3_miss_ratio>+6", 1),
        ("l3_miss_ratio>+7", 0),
        ("l3_miss_ratio>21%", 1),
        ("l3_miss_ratio>22", 0),
        ("stream:l3_miss_ratio>+49%", 1),
        ("warm:l3_miss_ratio>+1%", 0),
        ("*:l3_miss_ratio>+49%", 1),
        ("l3d_cache_refill>0.2M", 1),
        ("l3d_cache>+1%", 0),
        ("stream:seconds>+1%", 0),
        ("l3d_cache>10%", 2),
        ("ipc<-5%", 2),
        ("cold:l3_miss_ratio>+1%", 2),
        ("l3_miss_ratio=3", 2),
    ] {
        let (status, text) = run_diff(&a, &b, &["--fail-if", condition]);
        assert_eq!(status, expected_status, "{condition}: {text}");
    }
    let both = ["--fail-if", "ipc<-5%", "--fail-if", "l3_miss_ratio>+5%"];
    let (status, text) = run_diff(&a, &b, &both);
    assert!(
        status == 1 && text.contains("holds for l3_miss_ratio: 14.67 to 21.33 (+45.5%)"),
        "{text}"
    );

    let gate = ["--fail-if", "l3_miss_ratio>+50%"];
    for invalid in [&b[..b.len() - 12], b"no recording\n"] {
        assert_eq!(run_diff(&a, invalid, &gate).0, 2);
    }
}

#[test]
fn values_are_compared_by_phase() {
    let [a, b] = [400, 600].map(|miss_count| build_three_phases(miss_count).encode());
    let (status, text) = run_diff(&a, &b, &[]);
    let phase = text.split_once("Phase 'stream'").unwrap().1;
    assert_has_row(phase, "l3_miss_ratio 40.00 60.00 % +50.0%");
    assert!(status == 0 && !text.contains("differ"), "{text}");
    assert!(run_diff(&a, &b, &["--csv"])
        .1
        .contains("\nstream,dsu_0/l3d_cache_refill,400000.0,600000.0,50.0,/s,false\n"));
    let json: serde_json::Value =
        serde_json::from_str(&run_diff(&a, &b, &["--json", "--to", "1"]).1).unwrap();
    assert!(
        json["rows"]
            .as_array()
            .unwrap()
            .iter()
            .all(|row| row["change"] == 0.0),
        "{json}"
    );
}

#[test]
fn other_boards_and_events_get_a_warning() {
    let build = |board: &str, events: &[&str]| {
        let mut builder = RecordingBuilder::new();
        builder.metadata["board"] = board.into();
        let stream = builder.add_stream("cpu0", events, "");
        builder.add_steady_samples(stream, 0..5, &[1, 2]);
        builder.encode()
    };
    let a = build("one", &["x=inst_retired", "cpu_cycles"]);
    let b = build("two\x1b", &["x=br_mis_pred", "stall"]);
    let (status, text) = run_diff(&a, &b, &["--fail-if", "x>+1%"]);
    assert_eq!(status, 2, "{text}");
    for note in [
        "The boards differ: 'one' and 'two\u{fffd}'.",
        "Only A has the counters cpu0/cpu_cycles.",
        "Only B has the counters cpu0/stall.",
        "cpu0/x counts inst_retired in A, but br_mis_pred in B.",
    ] {
        assert!(text.contains(note), "{text}");
    }
}

/// A command that runs for `tick_count` ms on `busy_cpu` of two CPUs, and ends with `exit_status`.
fn build_command(busy_cpu: u32, tick_count: u64, exit_status: serde_json::Value) -> Vec<u8> {
    let mut builder = RecordingBuilder::new();
    for cpu in [0, 1] {
        let stream = builder.add_stream(&format!("cpu{cpu}"), &CORE_EVENTS, "");
        builder.add_steady_samples(
            stream,
            0..tick_count,
            if cpu == busy_cpu {
                &[1000, 1500]
            } else {
                &[10, 5]
            },
        );
    }
    builder.set_exit_status(exit_status);
    builder.encode()
}

#[test]
fn commands_are_compared_by_their_totals_over_all_cpus() {
    let [base, doubled, moved] = [(0, 100), (0, 200), (1, 100)]
        .map(|(cpu, ticks)| build_command(cpu, ticks, json!({"code": 0})));
    for (other, condition, expected_status) in [
        (&doubled, "inst_retired>+10%", 1),
        (&doubled, "inst_retired>+100.1%", 0),
        (&doubled, "inst_retired/s>+10%", 0),
        (&doubled, "cpu0/inst_retired>+10%", 1),
        (&doubled, "seconds>+99%", 1),
        (&moved, "inst_retired>+1%", 0),
        (&moved, "ipc<-1%", 0),
        (&moved, "cpu1/inst_retired>+10%", 1),
        (&moved, "*/ipc<-10%", 1),
    ] {
        let (status, text) = run_diff(&base, other, &["--fail-if", condition]);
        assert_eq!(status, expected_status, "{condition}: {text}");
    }
    assert_has_row(
        &run_diff(&base, &doubled, &[]).1,
        "cpu/inst_retired 150.5 k 301.0 k +100.0%",
    );
}

#[test]
fn a_change_is_checked_on_each_memory_channel_but_not_on_each_cluster() {
    let build = |counts: [u64; 2]| {
        let mut builder = RecordingBuilder::new();
        for (index, count) in counts.into_iter().enumerate() {
            let dsu = builder.add_stream(&format!("dsu_{index}"), &L3_EVENTS, "");
            builder.add_steady_samples(dsu, 0..10, &[1000, count]);
            let ddr = builder.add_stream(&format!("ddr_{index}"), &["reads", "writes"], "");
            builder.add_steady_samples(ddr, 0..10, &[count, 1]);
        }
        builder.encode()
    };
    for (condition, expected_status) in [
        ("ddr_operations>+10%", 1),
        ("total/ddr_operations>+10%", 0),
        ("l3_miss_ratio>+10%", 0),
        ("*/l3_miss_ratio>+10%", 1),
    ] {
        let (status, text) = run_diff(
            &build([100, 700]),
            &build([700, 100]),
            &["--fail-if", condition],
        );
        assert_eq!(status, expected_status, "{condition}: {text}");
    }
}

#[test]
fn a_failed_command_is_inconclusive() {
    let base = build_command(0, 100, json!({"code": 0}));
    for (exit_status, message) in [
        (json!({"code": 3}), "exited with status 3"),
        (json!({"signal": 11}), "was killed by signal 11"),
    ] {
        let failed = build_command(0, 10, exit_status);
        for (a, b) in [(&base, &failed), (&failed, &base)] {
            let (status, text) = run_diff(a, b, &["--fail-if", "inst_retired>+10%"]);
            assert!(status == 2 && text.contains(message), "{text}");
        }
    }
}

#[test]
fn lost_data_is_inconclusive_only_for_the_conditions_that_read_it() {
    let build = |dropped_event_count, lost_ticks: std::ops::Range<u64>| {
        let mut builder = RecordingBuilder::new();
        let (dsu, core) = (
            builder.add_stream("dsu_0", &L3_EVENTS, ""),
            builder.add_stream("cpu0", &CORE_EVENTS, ""),
        );
        builder.add_steady_samples(core, 0..1000, &[1000, 1500]);
        builder.add_steady_samples(dsu, 0..lost_ticks.start, &[1000, 100]);
        builder.add_steady_samples(dsu, lost_ticks.end..1000, &[1000, 100]);
        builder.add_marker(0, 7, "B|7|sort");
        builder.add_marker(100 * MS, 7, "E|7");
        builder.dropped_event_count = dropped_event_count;
        builder.encode()
    };
    let (complete, lacks_marker, lacks_samples) =
        (build(0, 0..0), build(1, 0..0), build(0, 500..600));
    for (other, condition, expected_status) in [
        (&lacks_marker, "sort:seconds>+5%", 2),
        (&lacks_marker, "ipc<-5%", 0),
        (&lacks_samples, "l3_miss_ratio>+5%", 2),
        (&lacks_samples, "sort:l3_miss_ratio>+5%", 0),
        (&lacks_samples, "ipc<-5%", 0),
    ] {
        let (status, text) = run_diff(&complete, other, &["--fail-if", condition]);
        assert_eq!(status, expected_status, "{condition}: {text}");
    }
}

#[test]
fn a_threshold_can_have_a_unit() {
    let mut builder = RecordingBuilder::new();
    let ddr = builder.add_stream("ddr_0", &["reads", "writes"], "");
    builder.add_steady_samples(ddr, 0..10, &[5000, 5000]);
    let recording = builder.encode();
    // The bandwidth is 640 MB/s.
    for (threshold, expected_status) in [
        ("639", 1),
        ("641", 0),
        ("0.6G", 1),
        ("2G", 0),
        ("500kB/s", 1),
        ("639 MB/s", 1),
        ("0.65GB/s", 0),
        ("500k", 2),
        ("5%", 2),
        ("5 miles", 2),
    ] {
        let condition = format!("ddr_bandwidth>{threshold}");
        let (status, text) = run_diff(
            &recording,
            &recording,
            &["--bytes-per-event", "64", "--fail-if", &condition],
        );
        assert_eq!(status, expected_status, "{condition}: {text}");
        assert!(
            threshold != "500k" || text.contains("500 kB/s or 500000 MB/s"),
            "{text}"
        );
    }
}
