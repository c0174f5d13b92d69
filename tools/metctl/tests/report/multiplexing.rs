// SPDX-License-Identifier: GPL-2.0

//! Multiplexed events, and `--wide`.

use crate::{
    assert_has_row,
    builder::{RecordingBuilder, CORE_EVENTS, L3_EVENTS, MS},
    get_json_report, run_report,
    table::Table,
};

/// Three events on two counters, with a quarter of a period lost at each rotation.
fn build_three_rotations() -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    let events = [
        ("l3d_cache", 4000),
        ("l3d_cache_refill", 1000),
        ("bus_access", 400),
    ];
    let groups = [[0, 1], [0, 2], [1, 2]];
    let streams = groups
        .map(|group| builder.add_stream("dsu_0", &group.map(|index| events[index].0), "turns=3"));
    for rotation in 0..300 {
        let (stream, counts) = (
            streams[rotation % 3],
            groups[rotation % 3].map(|index| events[index].1),
        );
        let (tick, late) = (10 * rotation as u64, u64::from(rotation > 0));
        let first = counts.map(|count| count - late * count / 4);
        builder.add_sample(stream, (tick * MS + late * MS / 4, (tick + 1) * MS), &first);
        builder.add_steady_samples(stream, tick + 1..tick + 10, &counts);
    }
    builder
}

#[test]
fn multiplexed_events_are_estimated_and_marked() {
    let mut builder = build_three_rotations();
    let ddr = builder.add_stream("ddr_0", &["reads"], "");
    builder.add_steady_samples(ddr, 0..3000, &[3]);
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(&form, "");
        table.assert_row(
            "dsu_0/bus_access",
            &[("total", 1.2e6), ("peak_rate", 4e5), ("coverage", 0.65)],
        );
        table.assert_row("dsu_0/l3d_cache", &[("total", 12e6), ("mean_rate", 4e6)]);
        table.assert_row("ddr_0/reads", &[("total", 9000.0), ("coverage", 1.0)]);
        Table::from_report(&form, "--metrics")
            .assert_row("l3_miss_ratio", &[("mean", 25.0), ("peak", 25.0)]);
        Table::from_report(&form, "--from 1 --to 2")
            .assert_row("dsu_0/l3d_cache", &[("total", 4e6)]);

        let report = get_json_report(&form, &[]);
        assert!(
            report["incomplete"] == false && report["metrics"][0]["coverage"].is_f64(),
            "{report}"
        );
        let text = run_report(form, &[]).0.unwrap();
        assert!(text.contains("3 events were multiplexed"), "{text}");
        assert_has_row(&text, "l3_miss_ratio ~25.00 ~25.00 % (33%)");
        assert_has_row(
            &text,
            "dsu_0/bus_access ~1200000 ~400.0 k ~400.0 k 2000 0 (65%)",
        );
    }
}

#[test]
fn the_wide_table_has_a_row_for_every_tick() {
    let mut builder = build_three_rotations();
    let [ddr, core] = [("ddr_0", ["reads", "writes"]), ("cpu1", CORE_EVENTS)]
        .map(|it| builder.add_stream(it.0, &it.1, ""));
    // One is read late and skips ticks, and the other is idle at first.
    let late = |tick: u64| tick * MS + 20_000;
    for tick in (0..2999).filter(|tick| !(101..104).contains(tick)) {
        let ticks = if tick == 100 { 4 } else { 1 };
        builder.add_sample(ddr, (late(tick), late(tick + ticks)), &[ticks * tick, 0]);
    }
    builder.add_steady_samples(core, 0..5, &[0, 0]);
    builder.add_steady_samples(core, 5..3000, &[10, 20]);
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(form, "--wide --fill");
        assert_eq!(
            table.titles[..4],
            ["time", "ddr_0/reads", "ddr_0/writes", "dsu_0/l3d_cache"]
        );
        // From this row on, each event has run and CPU 1 is busy.
        assert!(table.rows[10..]
            .iter()
            .flatten()
            .all(|cell| cell.parse::<f64>().is_ok()));
        let ratios = table.get_column("dsu_0/l3_miss_ratio").into_iter();
        let ratios = ratios.map(|it| it.parse::<f32>().unwrap());
        assert_eq!(ratios.collect::<Vec<_>>(), [25.0; 3000]);
        assert_eq!(table.get_column("ipc")[4..6], ["", "2.0"]);
        let reads = [
            "99000.0", "100000.0", "100000.0", "100000.0", "100000.0", "104000.0",
        ];
        assert_eq!(table.get_column("ddr_0/reads")[99..105], reads);
    }
}

#[test]
fn the_wide_table_is_empty_where_data_was_lost() {
    let mut builder = RecordingBuilder::new();
    let [first, second] = ["ddr_0", "ddr_1"].map(|pmu| builder.add_stream(pmu, &["reads"], ""));
    builder.add_steady_samples(first, 0..6, &[1]);
    builder.add_steady_samples(second, 0..2, &[2]);
    builder.add_steady_samples(second, 4..6, &[3]);
    let table = Table::from_report(builder.encode(), "--wide");
    assert_eq!(
        table.get_column("ddr_1/reads"),
        ["2000.0", "2000.0", "", "", "3000.0", "3000.0"]
    );
}

#[test]
fn a_metrics_peak_never_mixes_two_groups() {
    let mut builder = RecordingBuilder::new();
    let without = builder.add_stream("dsu_0", &["l3d_cache_refill", "bus_access"], "turns=2");
    let both = builder.add_stream("dsu_0", &L3_EVENTS, "turns=2");
    // A busy group's last half period and an idle group's first sample, make one step.
    builder.add_steady_samples(without, 0..5, &[1000, 1]);
    builder.add_sample(without, (5 * MS, 5 * MS + MS / 2), &[500, 1]);
    builder.add_steady_samples(both, 6..10, &[40, 10]);
    for form in builder.encode_binary_and_text() {
        Table::from_report(form, "--metrics --from 0.005")
            .assert_row("l3_miss_ratio", &[("mean", 25.0), ("peak", 25.0)]);
    }
}

/// The ratio is 25% and then 50%, while the load is a hundred times higher for one of the two groups.
fn build_uneven_load(owner: &str, [divisor, dividend]: [&str; 2]) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    let both = builder.add_stream(owner, &[divisor, dividend], "turns=2");
    let without = builder.add_stream(owner, &[dividend, "bus_access"], "turns=2");
    for (half, name, count) in [(0, "low", 10), (1, "high", 20)] {
        builder.add_marker(1000 * half * MS, 7, &format!("B|7|{name}"));
        for tick in (1000 * half..1000 * (half + 1)).step_by(10) {
            builder.add_steady_samples(both, tick..tick + 5, &[40, count]);
            builder.add_steady_samples(without, tick + 5..tick + 10, &[100 * count, 1]);
        }
        builder.add_marker(1000 * (half + 1) * MS, 7, "E|7");
    }
    builder
}

#[test]
fn a_ratios_mean_uses_the_time_when_its_events_ran_together() {
    for form in build_uneven_load("dsu_0", L3_EVENTS).encode_binary_and_text() {
        Table::from_report(&form, "--metrics").assert_row(
            "l3_miss_ratio",
            &[("mean", 37.5), ("peak", 50.0), ("coverage", 0.5)],
        );
        Table::from_report(&form, "--metrics --from 1").assert_means(&[("l3_miss_ratio", 50.0)]);
        Table::from_report(&form, "--metrics --by phase")
            .assert_means(&[("low,l3_miss_ratio", 25.0), ("high,l3_miss_ratio", 50.0)]);
        let disjoint = get_json_report(&form, &["--from", "0.005", "--to", "0.01"]);
        assert!(disjoint["metrics"][0]["mean"].is_null(), "{disjoint}");
    }
}

#[test]
fn a_tasks_ratio_uses_the_time_when_its_events_ran_together() {
    let mut builder = build_uneven_load("cpu0", CORE_EVENTS);
    builder.add_switch(1000 * MS, 0, ("one", 7), ("other", 8));
    for form in builder.encode_binary_and_text() {
        Table::from_report(&form, "--metrics --by task")
            .assert_means(&[("one-7,ipc", 0.25), ("other-8,ipc", 0.5)]);
    }
}

#[test]
fn a_sums_mean_uses_all_running_time() {
    for form in build_uneven_load("ddr_0", ["reads", "writes"]).encode_binary_and_text() {
        Table::from_report(&form, "--metrics --bytes-per-event 1000").assert_means(&[
            ("ddr_read_bandwidth", 40.0),
            ("ddr_write_bandwidth", 757.5),
            ("ddr_bandwidth", 797.5),
        ]);
    }
}

#[test]
fn events_that_never_ran_together_still_give_a_mean() {
    let mut builder = RecordingBuilder::new();
    let streams = L3_EVENTS.map(|event| builder.add_stream("dsu_0", &[event], "turns=2"));
    for tick in (0..100).step_by(10) {
        builder.add_steady_samples(streams[0], tick..tick + 5, &[40]);
        builder.add_steady_samples(streams[1], tick + 5..tick + 10, &[10]);
    }
    for form in builder.encode_binary_and_text() {
        Table::from_report(form, "--metrics").assert_means(&[("l3_miss_ratio", 25.0)]);
    }
}

#[test]
fn the_wide_table_has_a_metric_only_while_all_its_events_run() {
    let mut builder = RecordingBuilder::new();
    let both = builder.add_stream("dsu_0", &L3_EVENTS, "turns=2");
    let without = builder.add_stream("dsu_0", &["l3d_cache_refill", "bus_access"], "turns=2");
    for round in 0..300 {
        builder.add_steady_samples(both, 10 * round..10 * round + 5, &[40, 10]);
        builder.add_steady_samples(without, 10 * round + 5..10 * round + 10, &[1000, 1]);
    }
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(&form, "--wide");
        assert_eq!(
            table.get_column("l3_miss_ratio"),
            [["25.0"; 5], [""; 5]].concat().repeat(300)
        );
        assert_eq!(
            table.get_column("dsu_0/l3d_cache"),
            [["40000.0"; 5], [""; 5]].concat().repeat(300)
        );
        assert_eq!(
            Table::from_report(form, "--wide --fill").get_column("l3_miss_ratio"),
            ["25.0"; 3000]
        );
    }
}

#[test]
fn suspend_and_offline_time_are_not_scaled_into_an_estimate() {
    let mut builder = RecordingBuilder::new();
    for start_tick in [0, 400, 5500] {
        let streams = L3_EVENTS.map(|event| builder.add_stream("dsu_0", &[event], "turns=2"));
        for tick in (start_tick..start_tick + 100).step_by(10) {
            builder.add_steady_samples(streams[0], tick..tick + 5, &[40]);
            builder.add_steady_samples(streams[1], tick + 5..tick + 10, &[10]);
        }
        builder.add_offline_gap(streams[1], (start_tick + 100) * MS);
    }
    builder.add_suspend(500 * MS..5500 * MS);
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(form, "");
        table.assert_row("dsu_0/l3d_cache", &[("total", 12_000.0), ("coverage", 0.5)]);
        table.assert_row(
            "dsu_0/l3d_cache_refill",
            &[("total", 3000.0), ("coverage", 0.5)],
        );
    }
}

#[test]
fn a_counter_that_runs_in_suspend_has_no_false_peak() {
    let mut builder = RecordingBuilder::new();
    let ddr = builder.add_stream("ddr_0", &["reads"], "");
    builder.add_steady_samples(ddr, 0..100, &[7]);
    builder.add_suspend(100 * MS + 300_000..5100 * MS + 300_000);
    builder.add_sample(ddr, (100 * MS, 5101 * MS), &[7 * 5001]);
    builder.add_steady_samples(ddr, 5101..5200, &[7]);
    for form in builder.encode_binary_and_text() {
        let expected = [
            ("total", 7.0 * 5200.0),
            ("mean_rate", 7000.0),
            ("peak_rate", 7000.0),
        ];
        Table::from_report(form, "").assert_row("ddr_0/reads", &expected);
    }
}

#[test]
fn a_ratios_peak_ignores_nearly_idle_samples() {
    let mut builder = RecordingBuilder::new();
    let dsu = builder.add_stream("dsu_0", &L3_EVENTS, "");
    for (ticks, counts) in [
        (0..3, [2, 2]),
        (3..100, [10_000, 1000]),
        (100..101, [9000, 2700]),
        (101..900, [1, 1]),
    ] {
        builder.add_steady_samples(dsu, ticks, &counts);
    }
    for form in builder.encode_binary_and_text() {
        Table::from_report(&form, "--metrics").assert_row("l3_miss_ratio", &[("peak", 30.0)]);
        Table::from_report(&form, "--metrics --from 0.2")
            .assert_row("l3_miss_ratio", &[("mean", 100.0), ("peak", 100.0)]);
    }
}
