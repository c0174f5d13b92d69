// SPDX-License-Identifier: GPL-2.0

//! A board whose firmware describes its DSUs and traps writes to them. A write fails the test.

use crate::{metctl::top, spelling::counters};
use guest::{
    figures::Figures,
    lab::try_insmod,
    recorder::metctl_record,
    system::{read, shell},
    Lab, Pmu,
};
use models::control::Command;
use std::{collections::BTreeSet, fs};

const WORK: &str = "awk 'BEGIN { for (i = 0; i < 30000; i++) sum += i }'";

/// A formula that only a DSU has the events for, with and without a `Unit`.
const DSU_METRICS: &str = r#"[
    {"MetricName": "with_unit", "Unit": "dsu", "MetricExpr": "bus_access / cycles"},
    {"MetricName": "without_unit", "MetricExpr": "dsu@l3d_cache_wb@ / duration_time"}]"#;

pub fn get_dsus(lab: &Lab) -> [&Pmu; 2] {
    [lab.pmu("dsu_0"), lab.pmu("dsu_1")]
}

pub fn get_write_access(lab: &Lab) -> [String; 2] {
    get_dsus(lab).map(|dsu| read(dsu.path("write_access")))
}

/// Returns the PMUs and CPUs that have a counter for L3 accesses in the last recording.
fn list_l3_scopes() -> Vec<String> {
    let names = counters().into_iter();
    let scopes = names.filter_map(|name| Some(name.strip_suffix("/l3d_cache")?.to_owned()));
    Vec::from_iter(BTreeSet::from_iter(scopes))
}

fn count_hints(messages: &str) -> usize {
    messages.matches("dsu_writable=1").count()
}

#[test]
fn defaults_metrics_and_bare_names_use_the_cores_and_print_one_hint() {
    let lab = Lab::new();
    let dsu_type = lab.pmu("dsu_0").perf_type();
    fs::write("/tmp/dsu.json", DSU_METRICS).unwrap();
    for options in [
        "",
        "--sched --last 1",
        "--stop-when 'l3_miss_ratio>99'",
        "--metric-file /tmp/dsu.json",
        "-M l3_miss_ratio",
        "-M cache,memory",
        "-M overview -e ddr/reads,name=dsu/",
        "-e l3d_cache,L3D_CACHE_REFILL",
        "-e '{l3d_cache,l3d_cache_refill}'",
        "-e 'arm*/l3d_cache/,arm*/l3d_cache_refill/'",
        "-e '*/l3d_cache/,*/l3d_cache_refill/'",
    ] {
        let messages = metctl_record(&format!("{options} {WORK}"));
        assert!(messages.ends_with("status 0\n"), "{options}: {messages}");
        assert_eq!(count_hints(&messages), 1, "{options}: {messages}");
        assert_eq!(
            list_l3_scopes(),
            ["cpu0", "cpu1", "cpu2", "cpu3"],
            "{options}"
        );
        let ratio = Figures::report("").item("metrics", "l3_miss_ratio");
        ratio.assert("mean", 20.0, 0.5);
    }

    for options in [
        "-M bus_traffic",
        "-M bus,ipc",
        "-M /tmp/dsu.json",
        "--metric-file /tmp/dsu.json -M without_unit",
        "-e 'd*/bus_cycles/'",
        &format!("-e {dsu_type}:0x11"),
    ] {
        let messages = metctl_record(&format!("{options} echo ran"));
        assert!(
            messages.starts_with("metctl: these events need a DSU")
                && messages.ends_with("status 1\n"),
            "{options}: {messages}"
        );
        assert_eq!(count_hints(&messages), 1, "{options}: {messages}");
    }

    // metctl resolves `l1d_cache_rd` and `bus_access` by running perf, which must not open them.
    for options in [
        "-e cycles,r11",
        "-M ipc,memory",
        "-e 'd*/reads/'",
        "-e l1d_cache_rd",
    ] {
        let messages = metctl_record(&format!("{options} true"));
        assert!(messages.ends_with("status 0\n"), "{options}: {messages}");
        assert_eq!(count_hints(&messages), 0, "{options}: {messages}");
    }
    assert_eq!(count_hints(&metctl_record("-e bus_access true")), 1);

    assert!(top(25, "stty -F /dev/pts/0 cols 120").contains("l3_miss_ratio"));
    assert_eq!(count_hints(&shell("metctl doctor")), 1);
    let listing = shell("metctl list bus_traffic");
    assert!(listing.contains("(needs a DSU)"), "{listing}");
    assert_eq!(count_hints(&listing), 1, "{listing}");

    assert_eq!(get_dsus(&lab).map(|dsu| dsu.ask(Command::Writes)), [0, 0]);
    assert_eq!(get_write_access(&lab), ["unknown", "unknown"]);
}

#[test]
fn a_dsu_is_used_once_it_has_counted_and_until_the_module_is_unloaded() {
    let lab = Lab::new();
    let dsu = lab.pmu("dsu_1");
    dsu.lock(false);
    dsu.set_rate(0x2b, 120_000_000);
    dsu.set_rate(0x2a, 45_000_000);
    shell("perf stat -e dsu_1/event=0x11/ true");
    assert_eq!(get_write_access(&lab), ["unknown", "allowed"]);

    // The cores stay, because they alone count for the cluster of dsu_0.
    let messages = metctl_record("sleep 0.05");
    assert!(messages.contains("not using dsu_0: "), "{messages}");
    assert_eq!(list_l3_scopes(), ["cpu0", "cpu1", "cpu2", "cpu3", "dsu_1"]);
    Figures::report("").assert_steady(&[("dsu_1/l3_miss_ratio", 37.5)]);

    lab.pmu("dsu_0").lock(false);
    shell("cd /sys/kernel/met; echo cycles > dsu; echo 1 > run; echo 0 > run");
    assert_eq!(count_hints(&metctl_record("sleep 0.01")), 0);
    assert_eq!(list_l3_scopes(), ["dsu_0", "dsu_1"]);

    lab.unload();
    try_insmod("met", "").unwrap();
    assert_eq!(get_write_access(&lab), ["unknown", "unknown"]);
}

#[test]
fn a_dsu_is_used_if_it_is_named_or_declared_writable() {
    for (parameters, options, expected_scopes) in [
        ("dsu_writable=1", "", "dsu_0 dsu_1"),
        ("", "-e dsu/cycles/ -M l3_miss_ratio", "dsu_0 dsu_1"),
        ("", "-M DSU/l3_miss_ratio", "dsu_0 dsu_1"),
        ("", "-M dsu_1/l3_miss_ratio", "dsu_1"),
        ("", "-e arm_dsu_1/l3d_cache/", "dsu_1"),
        ("", "-e 'dsu_[0]/cycles/,l3d_cache' --cpu 3", "cpu3 dsu_0"),
        (
            "",
            "--stop-when 'dsu_0/l3_miss_ratio>50' --cpu 3",
            "cpu3 dsu_0",
        ),
    ] {
        let lab = Lab::idle();
        for dsu in get_dsus(&lab) {
            dsu.lock(!expected_scopes.contains(&dsu.spec.name));
        }
        try_insmod("met", parameters).unwrap();
        let messages = metctl_record(&format!("{options} sleep 0.01"));
        assert!(messages.ends_with("status 0\n"), "{options}: {messages}");
        assert_eq!(list_l3_scopes().join(" "), expected_scopes, "{options}");
    }
}
