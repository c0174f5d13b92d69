// SPDX-License-Identifier: GPL-2.0

//! Phases and windows.

use crate::{
    assert_has_row,
    builder::{RecordingBuilder, L3_EVENTS, MS},
    find_named, format_trace, get_json_report, run_report,
    table::Table,
    HEADER,
};
use serde_json::json;

/// Three seconds with miss ratios of 2%, 80% and 2%, of which the outer ones are one phase.
pub fn build_three_phases(miss_count: u64) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS, "");
    for (second, name, miss_count) in [(0, "warm", 20), (1, "stream", miss_count), (2, "warm", 20)]
    {
        let (start, end) = (1000 * second, 1000 * (second + 1));
        builder.add_steady_samples(dsu, start..end, &[1000, miss_count]);
        builder.add_marker(start * MS, 7, &format!("B|7|{name}"));
        builder.add_marker(end * MS, 7, "E|7");
    }
    builder
}

#[test]
fn each_phase_has_its_own_values_and_tasks() {
    let mut builder = build_three_phases(800);
    builder.add_switch(1100 * MS, 1, ("swapper/1", 0), ("copy", 9));
    builder.add_switch(2200 * MS, 1, ("copy", 9), ("swapper/1", 0));
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(&form, "--by phase --metrics");
        assert_eq!(table.titles, ["phase", "metric", "mean", "peak", "unit"]);
        table.assert_row("warm,l3_miss_ratio", &[("mean", 2.0), ("peak", 2.0)]);
        table.assert_row(
            "stream,dsu_0/l3_miss_ratio",
            &[("mean", 80.0), ("peak", 80.0)],
        );
        let expected = [("total", 40_000.0), ("peak_rate", 2e4), ("samples", 2000.0)];
        Table::from_report(&form, "--by phase")
            .assert_row("warm,dsu_0/l3d_cache_refill", &expected);

        let stream = &get_json_report(&form, &[])["phases"][1];
        assert_eq!(
            stream["running"].to_string(),
            r#"[{"seconds":0.9,"task":"copy-9"}]"#
        );
        assert_has_row(
            &run_report(form, &[]).0.unwrap(),
            "stream 1.000 80.00 % copy-9",
        );
    }
}

#[test]
fn phases_nest_overlap_and_share_a_sample_by_time() {
    let mut builder = RecordingBuilder::new();
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS[..1], "");
    builder.add_steady_samples(dsu, 0..100, &[1000]);
    for (time_us, tid, text) in [
        (1_000, 1, "E|1"),
        (10_250, 1, "B|1|outer"),
        (20_000, 1, "B|1|=inner|x"),
        (25_000, 2, "B|1|other"),
        (30_000, 1, "E|1"),
        (31_000, 3, "B|3|outer"),
        (33_000, 4, "an instant"),
        (34_000, 4, "E|3"),
        (35_000, 3, "E|3"),
        (40_500, 1, "E"),
        (50_100, 5, "B|5|brief"),
        (50_200, 5, "E|5|brief"),
    ] {
        builder.add_marker(1000 * time_us, tid, text);
    }
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(form, "--by phase");
        assert_eq!(
            table.get_column("phase"),
            ["outer", "'=inner|x", "other", "brief"]
        );
        assert_eq!(
            table.get_column("total"),
            ["30250", "10000", "75000", "100"]
        );
    }
}

#[test]
fn a_window_counts_from_the_recordings_start() {
    for form in build_three_phases(800).encode_binary_and_text() {
        let table = Table::from_report(&form, "--from 0.9 --to 1.1005");
        table.assert_row("dsu_0/l3d_cache_refill", &[("total", 2000.0 + 80_400.0)]);
        Table::from_report(&form, "--from 2 --metrics")
            .assert_row("l3_miss_ratio", &[("mean", 2.0), ("peak", 2.0)]);
        let table = Table::from_report(&form, "--to 1.5 --by phase");
        assert_eq!(
            table.get_column("total"),
            ["1000000", "20000", "500000", "400000"]
        );
        assert_eq!(
            Table::from_report(&form, "--from 1 --to 1.002 --samples").get_column("count"),
            ["1000", "800", "1000", "800"]
        );
        assert_eq!(
            Table::from_report(&form, "--from 2.998 --to 9 --wide").get_column("time"),
            ["2.999", "3.0"]
        );

        for (options, message) in [
            (&["--from", "7.5"][..], "lasts only 3.000 s"),
            (&["--from", "2", "--to", "1"], "--from must be before --to"),
            (&["--by", "task"], "record with --sched"),
        ] {
            assert!(run_report(&form, options).0.unwrap_err().contains(message));
        }
    }
    let error = run_report(crate::make_plain_trace(), &["--by", "phase"])
        .0
        .unwrap_err();
    assert!(error.contains("there are no phases"), "{error}");
}

/// One second, whose miss ratio is 10% but for 80% from 300.0 to 600.0 ms. Each marker has a time in
/// microseconds, a thread ID and a text.
fn build_with_markers(markers: &[(u64, u64, &str)]) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS, "");
    for (ticks, miss_count) in [(0..300, 100), (300..600, 800), (600..1000, 100)] {
        builder.add_steady_samples(dsu, ticks, &[1000, miss_count]);
    }
    markers
        .iter()
        .for_each(|&(time_us, tid, text)| builder.add_marker(1000 * time_us, tid, text));
    builder
}

#[test]
fn an_end_marker_closes_only_a_phase_of_its_own_thread() {
    let markers = [
        (200_500, 500, "B|500|solve"),
        (300_000, 501, "E|500"),
        (800_500, 500, "E|500"),
    ];
    for form in build_with_markers(&markers).encode_binary_and_text() {
        let report = get_json_report(&form, &[]);
        let solve = find_named(&report["phases"], "solve");
        assert_eq!(
            (&solve["seconds"], solve.get("incomplete")),
            (&json!(0.6), None)
        );
        assert!(
            report["notes"][0]
                .as_str()
                .unwrap()
                .contains("without a begin marker"),
            "{report}"
        );
        Table::from_report(form, "--by phase --metrics")
            .assert_row("solve,l3_miss_ratio", &[("mean", 45.0), ("peak", 80.0)]);
    }
}

#[test]
fn an_asynchronous_phase_is_matched_by_its_name_and_cookie() {
    let markers = [
        (100_000, 500, "S|500|fetch|8"),
        (200_000, 502, "F|500|fetch|8"),
        (300_000, 500, "S|500|fetch|7"),
        (400_000, 501, "F|500|fetch|9"),
        (450_000, 500, "E|500"),
        (500_000, 501, "F|900|fetch|7"),
        (600_000, 501, "F|500|fetch|7"),
    ];
    for form in build_with_markers(&markers).encode_binary_and_text() {
        let table = Table::from_report(form, "--by phase --from 0.25");
        table.assert_row(
            "fetch,dsu_0/l3d_cache_refill",
            &[("total", 240_000.0), ("mean_rate", 8e5)],
        );
    }
}

#[test]
fn a_phase_that_is_partly_outside_the_recording_is_marked() {
    let mut builder = build_with_markers(&[
        (100_000, 501, "E|500"),
        (200_000, 500, "B|500|step"),
        (250_000, 500, "B|500|lookup"),
        (400_000, 500, "E|500"),
    ]);
    // With --last, a recording has the begin markers that precede its first sample.
    builder.add_marker((500 * MS).wrapping_neg(), 501, "B|500|load");
    for form in builder.encode_binary_and_text() {
        let report = get_json_report(&form, &[]);
        let summarize = |name| {
            let phase = find_named(&report["phases"], name);
            json!([
                phase["seconds"],
                phase["incomplete"],
                phase["began_before_recording"],
                phase["unterminated"]
            ])
        };
        assert_eq!(summarize("load"), json!([0.1, "partial_phase", true, null]));
        assert_eq!(summarize("step"), json!([0.8, "partial_phase", null, true]));
        assert_eq!(summarize("lookup"), json!([0.15, null, null, null]));

        let text = run_report(form, &[]).0.unwrap();
        assert_has_row(&text, "load (began earlier) ?0.100 ?10.00 %");
        assert_has_row(&text, "step (did not end) ?0.800 ?36.25 %");
        assert_has_row(&text, "lookup 0.150 56.67 %");
    }
}

#[test]
fn csv_names_its_incomplete_rows_on_standard_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let markers = [
        (100_000, 7, "B|7|step"),
        (200_000, 7, "B|7|lookup"),
        (300_000, 7, "E|7"),
    ];
    std::fs::write(&file, build_with_markers(&markers).encode()).unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_metctl"));
    let output = command
        .args(["report", "--csv", "--by", "phase"])
        .arg(file.path())
        .output()
        .unwrap();
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(
        warnings.ends_with("each of them: step:dsu_0/l3d_cache, step:dsu_0/l3d_cache_refill.\n"),
        "{warnings}"
    );
}

#[test]
fn markers_can_have_a_symbol_offset() {
    let [begin, end] =
        ["B|0|solve", "E|0"].map(|text| format!("tracing_mark_write+0x74/0x1d0: {text}"));
    let recording = format_trace(&[
        HEADER,
        "mp_dsu: 3e8,64",
        &begin,
        "mp_dsu: 7d0,64",
        &end,
        "mp_dsu: 7d0,64",
    ]);
    assert_eq!(
        get_json_report(recording, &[])["phases"][0]["seconds"],
        0.002
    );
}

#[test]
fn a_phase_has_the_task_that_was_switched_in_before_it() {
    let switch = "sched_switch: prev_comm=swapper/0 prev_pid=0 prev_prio=120 prev_state=R ==> next_comm=spin next_pid=6 next_prio=120";
    let [begin, end] = ["B|0|solve", "E|0"].map(|text| format!("tracing_mark_write: {text}"));
    let recording = format_trace(&[
        HEADER,
        switch,
        "mp_dsu: 3e8,64",
        &begin,
        "mp_dsu: 7d0,64",
        &end,
        "mp_dsu: 7d0,64",
    ]);
    assert_eq!(
        get_json_report(recording, &[])["phases"][0]["running"],
        json!([{"task": "spin-6", "seconds": 0.002}])
    );
}

#[test]
fn hundreds_of_phases_can_be_open_at_once() {
    let mut builder = build_with_markers(&[]);
    for index in 0..300 {
        builder.add_marker(
            index * 1000 + 100 * MS,
            1000 + index,
            &format!("B|7|worker {index}"),
        );
        builder.add_marker(index * 1000 + 900 * MS, 1000 + index, "E|7");
    }
    let table = Table::from_report(builder.encode(), "--by phase");
    let totals = table.get_column("total");
    assert_eq!(totals, ["800000", "290000"].repeat(300));
}

#[test]
fn a_phase_keeps_its_peak_among_many_short_phases() {
    let mut builder = RecordingBuilder::new();
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS, "");
    for (ticks, miss_count) in [(0..100, 100), (100..101, 900), (101..1000, 100)] {
        builder.add_steady_samples(dsu, ticks, &[1000, miss_count]);
    }
    builder.add_marker(0, 7, "B|7|outer");
    for index in 0..20_000 {
        builder.add_marker(index * 50_000 + 1, 7, "B|7|inner");
        builder.add_marker(index * 50_000 + 25_001, 7, "E|7");
    }
    builder.add_marker(1000 * MS, 7, "E|7");
    let table = Table::from_report(builder.encode(), "--by phase --metrics");
    table.assert_row("outer,l3_miss_ratio", &[("mean", 10.08), ("peak", 90.0)]);
    // Each of its slices has 2.5 misses, which rounding must not make 2 or 3.
    table.assert_means(&[("inner,l3_miss_ratio", 10.08)]);
}

#[test]
fn a_phase_has_the_values_of_the_window_with_its_times() {
    // It starts inside the first sample after the busy ones.
    let recording = build_with_markers(&[(600_300, 7, "B|7|tail"), (700_700, 7, "E|7")]).encode();
    for (kind, keys) in [
        ("", &["total", "mean_rate", "peak_rate"][..]),
        ("--metrics", &["mean", "peak"]),
    ] {
        let phase = Table::from_report(&recording, &format!("--by phase {kind}"));
        let window = Table::from_report(&recording, &format!("--from 0.6003 --to 0.7007 {kind}"));
        keys.iter()
            .for_each(|key| assert_eq!(phase.get_column(key), window.get_column(key), "{key}"));
    }
    Table::from_report(recording, "--by phase").assert_row(
        "tail,dsu_0/l3d_cache_refill",
        &[("total", 10_040.0), ("peak_rate", 1e5)],
    );
}

#[test]
fn dropped_events_mark_the_phases_but_not_the_totals() {
    let mut builder = build_with_markers(&[(100_000, 7, "B|7|sort"), (900_000, 7, "E|7")]);
    builder.dropped_event_count = 2;
    for form in builder.encode_binary_and_text() {
        let report = get_json_report(form, &[]);
        assert_eq!(report["phases"][0]["incomplete"], "lost_events", "{report}");
        assert_eq!(report["counters"][0].get("incomplete"), None);
    }
}
