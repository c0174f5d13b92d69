// SPDX-License-Identifier: GPL-2.0

//! The cores' metrics, where each event is a known share of the cycles or the instructions.

use guest::{
    figures::Figures,
    system::{read, shell},
    Lab,
};

const WORK: &str = "awk 'BEGIN { for (i = 0; i < 100000; i++) sum += i }'";

const GROUPS: [(&str, &[(&str, f64)]); 4] = [
    ("cache", &[("l3_miss_ratio", 20.0)]),
    (
        "mpki",
        &[
            ("l1d_mpki", 40.0),
            ("l1i_mpki", 3.0),
            ("l2_mpki", 20.0),
            ("l3_mpki", 5.0),
            ("branch_mpki", 6.0),
        ],
    ),
    (
        "stalls",
        &[("frontend_stall_ratio", 7.0), ("backend_stall_ratio", 25.0)],
    ),
    (
        "TopdownL1",
        &[
            ("frontend_bound", 10.0),
            ("bad_speculation", 12.0),
            ("retiring", 48.0),
            ("backend_bound", 30.0),
        ],
    ),
];

/// Records while both CPUs are busy: an idle sample has too few misses for a steady ratio.
fn record_busy(options: &str) -> Figures {
    shell(&format!(
        "for mask in 1 2; do taskset $mask sh -c 'while :; do :; done' & busy=\"$busy $!\"; done
         sleep 0.02; metctl record -o /tmp/met.trace {options} sleep 0.1; kill $busy"
    ));
    Figures::report("")
}

#[test]
fn each_group_is_true_in_total_and_for_each_cpu() {
    let _lab = Lab::new();
    for (group, truths) in GROUPS {
        let report = record_busy(&format!("-M {group}"));
        for (name, truth) in truths {
            for cpu in ["", "cpu0/", "cpu1/"] {
                report.assert_steady(&[(&format!("{cpu}{name}"), *truth)]);
            }
        }
    }
}

#[test]
fn all_groups_at_once_take_turns_and_stay_true() {
    let _lab = Lab::new();
    let groups = GROUPS.map(|(group, _)| group).join(",");
    let report = record_busy(&format!("-M {groups}"));
    for (name, truth) in GROUPS.iter().flat_map(|(_, truths)| *truths) {
        let metric = report.item("metrics", name);
        metric.assert("mean", *truth, 2.0);
        metric.assert("peak", *truth, 5.0);
        assert!(metric.number("coverage") < 1.0, "{}", metric.0);
    }
}

#[test]
fn a_load_that_comes_and_goes_does_not_skew_the_means_of_turns() {
    let _lab = Lab::new();
    let groups = GROUPS.map(|(group, _)| group).join(",");
    let report = Figures::record(&format!(
        "-M {groups} sh -c \"for pause in 11 23 7 17; do {WORK}; sleep 0.0\\$pause; done\""
    ));
    for (name, truth) in GROUPS.iter().flat_map(|(_, truths)| *truths) {
        report.item("metrics", name).assert("mean", *truth, 1.0);
    }
}

#[test]
fn without_a_dsu_the_overview_has_the_cores_miss_ratio() {
    let _lab = Lab::new();
    record_busy("").assert_steady(&[("l3_miss_ratio", 20.0)]);

    let doctor = shell("metctl doctor");
    let (_, advice) = doctor.split_once("metctl record").expect(&doctor);
    let events = advice.lines().next().unwrap();
    record_busy(events).assert_steady(&[("l3_miss_ratio", 20.0)]);
}

#[test]
fn perfs_metrics_for_this_core_agree_with_perf() {
    let _lab = Lab::new();
    let file = "--metric-file /lab/perf-arm-neoverse-n2-v2-metrics.json";
    for name in ["l1d_cache_mpki", "frontend_bound", "retiring"] {
        shell(&format!("perf stat -a -x';' -o /tmp/stat -M {name} {WORK}"));
        let stat = read("/tmp/stat");
        let row = stat.lines().find(|row| row.ends_with(name)).expect(&stat);
        let by_perf = row.rsplit(';').nth(1).unwrap().parse().expect(row);
        let report = Figures::record(&format!("{file} -M {name} {WORK}"));
        report.item("metrics", name).assert("mean", by_perf, 1.0);
    }
}
