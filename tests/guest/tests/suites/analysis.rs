// SPDX-License-Identifier: GPL-2.0

//! Metrics, phases, tasks and windows, against the models and against perf.

use guest::{
    figures::Figures,
    system::{list, read, shell, try_shell},
    Driver, Lab,
};
use std::fs;

const MARKER: &str = "/sys/kernel/tracing/trace_marker";

/// Keeps a CPU busy for some tens of milliseconds.
const WORK: &str = "awk 'BEGIN { for (i = 0; i < 30000; i++) sum += i }'";

fn set_rates(lab: &Lab) {
    for (pmu, event, millions) in [
        ("dsu_0", 0x2b, 100),
        ("dsu_0", 0x2a, 10),
        ("dsu_0", 0x19, 50),
        ("dsu_1", 0x2b, 300),
        ("dsu_1", 0x2a, 150),
        ("ddr_0", 101, 10),
        ("ddr_0", 100, 5),
        ("ddr_1", 101, 20),
    ] {
        lab.pmu(pmu).set_rate(event, millions * 1_000_000);
    }
}

#[test]
fn the_overview_needs_no_options_under_either_driver() {
    for driver in [Driver::Met, Driver::Upstream] {
        let lab = match driver {
            Driver::Met => Lab::with_writable_dsus(),
            Driver::Upstream => crate::spelling::with_c_drivers(),
        };
        set_rates(&lab);
        let of = |pmu: &str, metric: &str| format!("{}/{metric}", lab.pmu(pmu).name());
        let overview = Figures::record("sleep 0.1");
        overview.assert_steady(&[
            (&of("dsu_0", "l3_miss_ratio"), 10.0),
            (&of("dsu_1", "l3_miss_ratio"), 50.0),
            ("l3_miss_ratio", 40.0),
            ("ddr_operations", 35.0),
        ]);
        assert!(overview.names("metrics").contains(&"cpu3/ipc"));
        assert!(!overview.names("metrics").contains(&"ddr_bandwidth"));

        Figures::report("--bytes-per-event 64").assert_steady(&[
            (&of("ddr_0", "ddr_bandwidth"), 960.0),
            (&of("ddr_1", "ddr_bandwidth"), 1280.0),
            ("ddr_bandwidth", 2240.0),
            ("ddr_read_bandwidth", 1920.0),
            ("ddr_write_bandwidth", 320.0),
        ]);
    }
}

#[test]
fn metrics_pick_their_events_and_know_them_under_any_name() {
    let lab = Lab::with_writable_dsus();
    set_rates(&lab);
    let bus = Figures::record("-M Bus --bytes-per-event bus_access=32 sleep 0.05");
    assert_eq!(
        bus.names("counters"),
        ["dsu_0/bus_access", "dsu_1/bus_access"]
    );
    bus.assert_steady(&[("bus_traffic", 50.0), ("dsu_0/bus_bandwidth", 1600.0)]);

    let events = "dsu_1/event=0x2a,name=l3d_cache/,dsu_1/l3d_cache,name=all/";
    let renamed = Figures::record(&format!("-e {events} -M dsu_1/l3_miss_ratio sleep 0.05"));
    assert_eq!(renamed.names("counters"), ["dsu_1/l3d_cache", "dsu_1/all"]);
    renamed.assert_steady(&[("l3_miss_ratio", 50.0)]);

    // The recording keeps the file's metrics.
    let own = r#"[{"MetricName": "dirty", "MetricExpr": "ddr@writes@ / l3d_cache_refill", "ScaleUnit": "100%"}]"#;
    fs::write("/tmp/own.json", own).unwrap();
    Figures::record("-M /tmp/own.json sleep 0.05").assert_steady(&[("dirty", 3.125)]);

    let refusal = try_shell("metctl record -M retiring echo ran").unwrap_err();
    assert!(
        refusal.starts_with("metctl: the metric 'retiring' needs "),
        "{refusal}"
    );
}

#[test]
fn every_listed_metric_can_be_recorded() {
    let _lab = Lab::with_writable_dsus();
    let listing = shell("metctl list");
    let (_, metrics) = listing.split_once("\nMetrics").unwrap();
    let lines = metrics.lines().skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = lines
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(
        names.len() >= 8 && names.contains(&"backend_stall_ratio"),
        "{listing}"
    );
    for name in names {
        let sizes = if name == "bus_bandwidth" {
            "bus_access=16"
        } else {
            "64"
        };
        Figures::record(&format!("-M {name} --bytes-per-event {sizes} true")).item("metrics", name);
    }
}

#[test]
fn phases_and_windows_have_the_truth() {
    let _lab = Lab::with_writable_dsus();
    // No counter tells when within a sample the rate changed, so no marker shares that sample.
    let phase = |name: &str, misses: u64, reads: u64| {
        format!(
            "sleep 0.001; board rate dsu_0 0x2a {misses}000000; sleep 0.001
             echo 'B|1|{name}' >{MARKER}; sleep 0.1
             board inject ddr_1 101 {reads}; sleep 0.1; echo 'E|1' >{MARKER}\n"
        )
    };
    let phases = [
        phase("cached", 2, 100),
        phase("stream", 80, 7000),
        phase("cached", 2, 23),
    ];
    fs::write("/tmp/phases", phases.concat()).unwrap();
    shell("board rate dsu_0 0x2b 100000000");
    let whole = Figures::record("--sched sh /tmp/phases");
    assert_eq!(whole.names("phases"), ["cached", "stream"]);
    for (name, ratio, reads, seconds) in [("cached", 2.0, 123, 0.4), ("stream", 80.0, 7000, 0.2)] {
        let phase = whole.item("phases", name);
        phase.assert("seconds", seconds, 20.0);
        phase.assert_steady(&[("l3_miss_ratio", ratio)]);
        let accesses = phase.item("counters", "dsu_0/l3d_cache");
        accesses.assert("total", 1e8 * phase.number("seconds"), 0.01);
        assert_eq!(
            phase.item("counters", "ddr_1/ddr_ddr_reads").0["total"],
            reads
        );
        assert!(
            phase.0["running"].to_string().contains("board-"),
            "{}",
            phase.0
        );
    }

    let marker = shell("metctl report --text /tmp/met.trace | grep 'write: B|1|stream'");
    let stamp = marker
        .split_whitespace()
        .find_map(|it| it.strip_suffix(':')?.parse::<f64>().ok());
    let from = stamp.unwrap() - whole.number("start") + 0.0255;
    let window = Figures::report(&format!("--from {from} --to {}", from + 0.15));
    window.assert_steady(&[("l3_miss_ratio", 80.0)]);
    window
        .item("counters", "dsu_0/l3d_cache_refill")
        .assert("total", 12e6, 0.01);
    assert_eq!(
        window.item("counters", "ddr_1/ddr_ddr_reads").0["total"],
        7000
    );
}

#[test]
fn a_task_has_what_perf_stat_counts_for_it() {
    let _lab = Lab::with_writable_dsus();
    // It shares its CPU, and changes hands far more often than a sample is due.
    let stat = format!("perf stat -x, -o /tmp/stat -e instructions,cycles {WORK}");
    fs::write(
        "/tmp/work",
        format!("(while :; do sleep 0.001; done) & {stat}; kill $!"),
    )
    .unwrap();
    Figures::record("--sched --rate 20 -M ipc taskset 2 sh /tmp/work");

    let stat = read("/tmp/stat");
    let counts = stat
        .lines()
        .filter_map(|row| row.split(',').next()?.parse::<f64>().ok());
    let [instructions, cycles] = counts.collect::<Vec<_>>()[..] else {
        panic!("{stat}")
    };
    let report = Figures::report("--by task");
    let name = report
        .names("tasks")
        .into_iter()
        .find(|it| it.starts_with("awk-"));
    let task = report.item("tasks", name.unwrap());
    task.item("counters", "cpu1/inst_retired")
        .assert("total", instructions, 1.0);
    task.item("metrics", "ipc")
        .assert("mean", instructions / cycles, 1.0);
}

#[test]
fn a_metric_stops_a_recording_and_gates_another() {
    let lab = Lab::with_writable_dsus();
    set_rates(&lab);
    let options = "--bytes-per-event 64 --duration 5";
    shell(&format!(
        "cd /tmp; metctl record {options} -o before sleep 0.1"
    ));

    // Neither channel gets there alone.
    let work = "sh -c 'sleep 0.3; board rate ddr_0 101 15000000; sleep 1'";
    let stop = "--stop-when 'ddr_bandwidth>2.4G' --after 0.1 --last 0.3";
    let said = shell(&format!("cd /tmp; metctl record {options} {stop} {work}"));
    assert!(said.contains("holds for ddr_bandwidth at"), "{said}");
    Figures::report("--to 0.19").assert_steady(&[("ddr_bandwidth", 2240.0)]);
    Figures::report("--from 0.21").assert_steady(&[("ddr_bandwidth", 2560.0)]);
    let values = shell("metctl report --csv --samples /tmp/met.trace | wc -l");
    let samples = values.trim().parse::<u64>().unwrap() / 2;
    assert!(
        said.contains(&format!(": {samples} samples")),
        "{samples}: {said}"
    );

    let gate = |condition: &str| {
        shell(&format!("cd /tmp; metctl diff before met.trace --fail-if '{condition}' >/dev/null 2>&1; echo $?"))
    };
    let statuses = ["ddr_bandwidth>+5%", "l3_miss_ratio>+1%", "bus_traffic>+1%"].map(gate);
    assert_eq!(statuses.concat(), "1\n0\n2\n");

    let refusal = try_shell("cd /tmp; metctl record --stop-when 'ddr_bandwidth>1' echo ran");
    assert!(refusal
        .unwrap_err()
        .ends_with("give it with --bytes-per-event\n"));
}

#[test]
fn a_metric_that_takes_turns_stops_a_recording_only_when_it_is_high() {
    let lab = Lab::with_writable_dsus();
    set_rates(&lab);
    // Refills are in this turn too, without the accesses.
    let others =
        ["0x2a", "0x60", "0x61", "0x62", "0x63", "0x64"].map(|it| format!("dsu_0/event={it}/"));
    // The load comes and goes with a ratio of at most 10%. A stop meanwhile would miss the peak.
    let work = "rate() { board rate dsu_0 $1 ${2}000000; }
        for i in $(seq 12); do
            rate 43 1000; rate 42 100; sleep 0.013; rate 42 10; rate 43 100; sleep 0.013
        done
        sleep 0.1; rate 42 50; sleep 0.2";
    let said = shell(&format!(
        "cd /tmp; metctl record -M l3_miss_ratio -e '{{{}}}' --after 0.05 \
            --stop-when 'dsu_0/l3_miss_ratio>30' sh -c '{work}'",
        others.join(",")
    ));
    assert!(said.contains("holds for dsu_0/l3_miss_ratio at"), "{said}");
    let report = Figures::report("");
    let metric = report.item("metrics", "dsu_0/l3_miss_ratio");
    metric.assert("peak", 50.0, 2.0);
    assert!(metric.number("coverage") < 0.6, "{}", metric.0);
}

#[test]
fn all_of_perfs_metric_files_for_arm64_load_unchanged() {
    let _lab = Lab::with_writable_dsus();
    let mut files = list("/lab");
    files.retain(|name| name.starts_with("perf-") && name.ends_with(".json"));
    assert!(files.len() > 10, "{files:?}");
    for file in files {
        shell(&format!("metctl list --metric-file /lab/{file} none"));
    }

    let file = "--metric-file /lab/perf-arm-neoverse-n1-metrics.json";
    let report = Figures::record(&format!("{file} -M Cycle_Accounting,ipc {WORK}"));
    let ipc = report.item("metrics", "ipc");
    assert!(
        ipc.0["unit"] == "per cycle" && ipc.number("mean") > 0.0,
        "{}",
        ipc.0
    );
    report.item("metrics", "backend_stalled_cycles");
}
