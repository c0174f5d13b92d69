// SPDX-License-Identifier: GPL-2.0

//! PMUs that the lab cannot boot metctl on, and input that perf would not take. The guest suite
//! `spelling` compares the rest with perf.

use super::*;
use std::fs;
use tempfile::TempDir;

/// Creates a sysfs directory of PMUs. Each of `files` has the form `PMU/FILE TEXT`.
pub fn create_pmus(files: &[&str]) -> (TempDir, Vec<Pmu>) {
    let directory = tempfile::tempdir().unwrap();
    for file in files {
        let (path, text) = file.split_once(' ').unwrap();
        let path = directory.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    }
    let pmus = Pmu::list_in(directory.path());
    (directory, pmus)
}

/// Returns a resolver whose perf tables have only `l1d_cache_rd` on `armv8_pmuv3`.
pub fn create_resolver(pmus: &[Pmu]) -> EventResolver<'_> {
    let look_up_event = |name: &str| {
        Vec::from_iter((name == "l1d_cache_rd").then(|| TableEntry {
            pmu: "armv8_pmuv3".into(),
            name: name.into(),
            terms: Term::parse_list("event=0x40,period=1000"),
        }))
    };
    EventResolver {
        look_up_event,
        ..EventResolver::new(pmus)
    }
}

/// Returns a row for each event that `list` selects on the PMUs that have these `files`.
fn resolve_rows(files: &[&str], list: &str) -> Result<Vec<String>> {
    let (_directory, pmus) = create_pmus(files);
    let selections = create_resolver(&pmus).resolve_lists(&[list.into()])?;
    let rows = selections
        .iter()
        .flat_map(|Selection { pmu, selectors, .. }| {
            (selectors.iter()).map(move |selector| {
                format!("{} {selector} {}", pmu.name, selector.canonical_event)
            })
        });
    Ok(rows.collect())
}

const CACHE_PMU_FILES: &[&str] = &[
    "uncore_l3c_0/cpumask 2",
    "uncore_l3c_0/format/event config:0-3,8-11",
    "uncore_l3c_0/format/all config1:5",
    "uncore_l3c_0/events/Hits event=0x21",
    "uncore_l3c_0/events/hits.scale 2",
    "uncore_l3c_0/events/misses event=0x22",
    "uncore_l3c_0/events/by_port event=0x23,all=?",
];

#[test]
fn a_core_pmu_is_detected_by_its_cpus_or_its_type_and_gets_generic_events() {
    let cortex_a9 = [
        "armv7_cortex_a9/cpus 0-3",
        "armv7_cortex_a9/events/inst_retired event=0x08",
        "l2c_310/events/cycles config=1",
    ];
    let e500 = ["cpu/type 4"];
    for (files, core) in [(&cortex_a9[..], "armv7_cortex_a9"), (&e500, "cpu")] {
        assert_eq!(
            resolve_rows(files, "cycles,cpu/instructions/,r1b").unwrap(),
            [
                format!("{core} hardware=0/label=cpu_cycles cpu_cycles"),
                format!("{core} hardware=1/label=inst_retired inst_retired"),
                format!("{core} config=0x1b/label=0x1b config=0x1b"),
            ]
        );
    }
}

/// QEMU's cores have none of these, so perf cannot open them in a guest.
#[test]
fn a_cache_event_encodes_its_cache_operation_and_result() {
    for (name, code) in [
        ("L1-dcache-load-misses", "cache=0x10000"),
        ("l1-d-stores", "cache=0x100"),
        ("LLC-speculative-read-miss", "cache=0x10202"),
        ("iTLB-misses", "cache=0x10004"),
        ("branch-loads", "cache=0x5"),
        ("branch-misses", "hardware=5"),
    ] {
        let rows = resolve_rows(&["cpu/type 4"], name).unwrap();
        assert!(rows[0].starts_with(&format!("cpu {code}/")), "{rows:?}");
    }
}

#[test]
fn all_spellings_of_an_event_have_one_canonical_form() {
    for (list, label) in [
        ("hits", "hits"),
        ("\u{feff} L3C/ HITS , /\r\n", "hits"),
        ("l3c_0/event=33/", "event%3D33"),
        ("l3c/hits,cpu=2/", "hits"),
        ("uncore_l3c/0x201/", "0x201"),
        (
            "g{l3c/r201,name=\"a/{b}, 100%\"/}:W",
            "a%2F%7Bb%7D%2C%20100%25",
        ),
    ] {
        let expected = format!("uncore_l3c_0 config=0x201/label={label} Hits");
        assert_eq!(resolve_rows(CACHE_PMU_FILES, list).unwrap(), [expected]);
    }
    assert_eq!(
        resolve_rows(CACHE_PMU_FILES, "l3c/misses,all,name=x/k").unwrap(),
        ["uncore_l3c_0 config=0x202/config1=0x20/exclude=uh/label=x misses,all=0x1:k"]
    );
}

#[test]
fn a_family_pattern_may_omit_numbers_but_not_change_them() {
    let files = ["hisi_sccl1_l3c3/type 8", "hisi_sccl5_l3c0/type 9"];
    assert_eq!(resolve_rows(&files, "hisi_sccl_l3c/r1/").unwrap().len(), 2);
    assert!(resolve_rows(&files, "hisi_sccl3_l3c/r1/").is_err());
}

#[test]
fn an_invalid_event_is_refused_with_the_cause() {
    let long_name = format!("l3c/hits,name={}/", ":".repeat(43));
    for (list, message) in [
        (", ", "no event was given"),
        ("l3c/hits", "lacks a closing slash"),
        ("l3c/hits,name='a/", "lacks a closing quote"),
        ("{hits,misses", "an unmatched brace"),
        ("{hits,{misses}}", "a group within a group"),
        ("l3c/hits/z", "'z', which is not a modifier"),
        ("l3c_1/hits/", "there is no PMU 'l3c_1'"),
        ("l3c/hits.scale/", "'hits.scale' is not a known event"),
        ("l3c/hits,misses/", "'misses' is a second event"),
        ("l3c/hits,port=1/", "'port' is not a known field"),
        ("l3c/event/", "'event' needs a value"),
        ("l3c/by_port/", "needs a value for 'all'"),
        ("l3c/event=0x100/", "'event=0x100' does not fit its 8 bits"),
        ("l3c/event=-1/", "'event=-1' is not a 64-bit number"),
        (
            "l3c/hits,name=/",
            "name='' is 0 bytes after percent-encoding; it must be 1 to 128",
        ),
        (
            &long_name,
            "is 129 bytes after percent-encoding; it must be 1 to 128",
        ),
        ("cycles", "there is no core PMU"),
        ("page-faults", "no hardware PMU has an event 'page-faults'"),
        ("sched:sched_switch", "For a tracepoint, use --trace"),
        (&"hits,".repeat(4097), "more than 4096 events"),
    ] {
        let error = resolve_rows(CACHE_PMU_FILES, list).unwrap_err().to_string();
        assert!(error.contains(message), "{list}: {error}");
    }
}

#[test]
fn a_modifier_or_term_without_effect_is_refused_by_name() {
    let assert_refused = |list: &str, message: &str| {
        let error = resolve_rows(CACHE_PMU_FILES, list).unwrap_err().to_string();
        assert!(error.contains(message), "{list}: {error}");
    };
    for letter in "pPSDebRX".chars() {
        let message = format!("the modifier '{letter}' is not supported");
        for list in ["hits:", "l3c/hits/", "{hits,misses}:"] {
            assert_refused(&format!("{list}{letter}"), &message);
        }
    }
    for (term, message) in [
        ("period=1000", "the term 'period' is not supported"),
        ("freq=10", "the term 'freq' is not supported"),
        ("percore", "the term 'percore' is not supported"),
        ("metric-id=x", "the term 'metric-id' is not supported"),
        ("cpu=1", "the term 'cpu=1' is for core events"),
        ("name=a,name=b", "the term 'name' is given 2 times"),
    ] {
        assert_refused(&format!("l3c/hits,{term}/"), message);
    }
}

#[test]
fn a_period_in_perfs_tables_is_not_refused() {
    let files = ["armv8_pmuv3/cpus 0", "armv8_pmuv3/format/event config:0-15"];
    assert_eq!(
        resolve_rows(&files, "l1d_cache_rd").unwrap(),
        ["armv8_pmuv3 config=0x40/label=l1d_cache_rd l1d_cache_rd"]
    );
}
