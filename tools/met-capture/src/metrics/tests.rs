// SPDX-License-Identifier: GPL-2.0

//! `record -M` counts the events of a formula, and a reader then finds their counters.

use super::*;
use crate::{
    events::tests::{create_pmus, create_resolver},
    select::list_event_infos,
};
use met_model::Scope;
use serde_json::{json, Value};
use tempfile::NamedTempFile;

const PMU_FILES: &[&str] = &[
    "armv8_pmuv3/cpus 0-3",
    "armv8_pmuv3/format/event config:0-15",
    "armv8_pmuv3/events/cpu_cycles event=0x11",
    "armv8_pmuv3/events/inst_retired event=0x08",
    "armv8_pmuv3/events/stall_backend_mem event=0x4005",
    "mesh_0/type 12",
    "mesh_0/alias far_mesh",
    "mesh_0/format/type config:0-7",
    "mesh_0/format/eventid config:16-23",
    "mesh_0/format/nodeid config1:0-7",
    "mesh_0/events/cache-miss type=0x5,eventid=0x1",
];

/// The result of `record -M FILE`.
struct Recording {
    /// `PMU EVENT` for each event that is opened.
    events: Vec<String>,
    warnings: Vec<String>,
    /// The totals that a reader can compute from the header alone.
    metric_names: Vec<String>,
}

fn record_metric_file(entries: &Value) -> Result<Recording> {
    let file = NamedTempFile::with_suffix(".json")?;
    std::fs::write(&file, entries.to_string())?;
    let request = Request::new(&[file.path().display().to_string()], &[], Vec::new())?;
    let (_directory, pmus) = create_pmus(PMU_FILES);
    let pmus = PmuSet::new(pmus, &[]);
    let (resolver, mut warnings) = (create_resolver(&pmus.usable), Vec::new());
    let lists = list_metric_events(&[], &request, &pmus, &resolver, &mut warnings)?;
    let infos = list_event_infos(&resolver.resolve_lists(&lists)?);

    let counters = infos.iter().map(|info| {
        let scope = if info.pmu == "mesh_0" {
            Scope::parse("mesh_0")
        } else {
            Scope::Cpu(2)
        };
        Counter::new(scope, &info.pmu, &info.label, &info.event)
    });
    let metadata = read_metadata(&request, &pmus.usable);
    let metrics = Request::default()
        .build_catalog(&metadata)?
        .bind(&Vec::from_iter(counters), &metadata);
    Ok(Recording {
        events: infos
            .iter()
            .map(|info| format!("{} {}", info.pmu, info.event))
            .collect(),
        warnings,
        metric_names: metrics
            .into_iter()
            .filter(|metric| metric.scope.is_none())
            .map(|metric| metric.name)
            .collect(),
    })
}

#[test]
fn a_formula_takes_every_spelling_of_an_event() {
    for (formula, expected_event) in [
        ("instructions:u", "armv8_pmuv3 inst_retired:u"),
        ("CPU_CYCLES:kH", "armv8_pmuv3 cpu_cycles:kH"),
        ("cpu@cycles@k", "armv8_pmuv3 cpu_cycles:k"),
        ("cycles@cpu=2-3@", "armv8_pmuv3 cpu_cycles"),
        ("r4005", "armv8_pmuv3 stall_backend_mem"),
        ("r4005:u", "armv8_pmuv3 stall_backend_mem:u"),
        ("4:0x99", "armv8_pmuv3 config=0x99"),
        ("armv8*@event=0x99,name='A,b'@", "armv8_pmuv3 event=0x99"),
        ("branch-misses", "armv8_pmuv3 branch-misses"),
        (
            r"L1\-dcache\-load\-misses:u",
            "armv8_pmuv3 l1-dcache-load-misses:u",
        ),
        ("l1d_cache_rd", "armv8_pmuv3 l1d_cache_rd"),
        ("from_file:u", "armv8_pmuv3 event=0x77:u"),
        ("mesh@type=5,eventid=1@", "mesh_0 cache-miss"),
        ("m?sh_[01]@r10005@", "mesh_0 cache-miss"),
        ("far_mesh@event=cache-miss@", "mesh_0 cache-miss"),
        ("12:0x10005", "mesh_0 cache-miss"),
        (
            r"mesh@soc.cache_miss\,nodeid\=8@",
            "mesh_0 cache-miss,nodeid=0x8",
        ),
        (r"cache\-miss@nodeid=8@", "mesh_0 cache-miss,nodeid=0x8"),
    ] {
        let entries = json!([
            {"MetricName": "m", "MetricExpr": format!("2*{formula} / duration_time")},
            {"EventName": "FROM_FILE", "EventCode": "0x77"},
        ]);
        let recording =
            record_metric_file(&entries).unwrap_or_else(|error| panic!("{formula}: {error}"));
        assert_eq!(recording.events, [expected_event], "{formula}");
        assert_eq!(recording.metric_names, ["m"], "{formula}");
        assert!(recording.warnings.is_empty(), "{formula}");
    }
}

#[test]
fn a_formula_may_mix_filtered_and_unfiltered_events() {
    let entries = json!([{"MetricName": "in_kernel", "MetricExpr": "cycles:k / cycles"}]);
    let recording = record_metric_file(&entries).unwrap();
    assert_eq!(
        recording.events,
        ["armv8_pmuv3 cpu_cycles", "armv8_pmuv3 cpu_cycles:k"]
    );
    assert_eq!(recording.metric_names, ["in_kernel"]);
}

#[test]
fn the_metrics_of_a_file_that_cannot_be_counted_are_named() {
    let entries = json!([
        {"MetricName": "good", "MetricExpr": "cycles"},
        {"MetricName": "typo", "MetricExpr": "cycels"},
        {"MetricName": "other_pmu", "MetricExpr": "cycles", "Unit": "mseh"},
    ]);
    assert_eq!(
        record_metric_file(&entries).unwrap().warnings,
        [
            "The metric 'typo' was dropped: it needs the event 'cycels'.",
            "The metric 'other_pmu' was dropped: it needs a PMU that matches Unit 'mseh'.",
        ]
    );
}
