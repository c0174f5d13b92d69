// SPDX-License-Identifier: GPL-2.0

//! A board with DSUs that its firmware does not describe.

use crate::{assert_exact, locked_dsu::get_write_access};
use guest::{
    lab::try_insmod,
    met::{self, refused},
    situations,
    system::set_online,
    Lab,
};
use models::control::Command;

fn accesses(lab: &Lab) -> u64 {
    lab.pmus.iter().map(|pmu| pmu.ask(Command::Accesses)).sum()
}

#[test]
fn with_no_pmu_it_loads_touches_nothing_and_says_so() {
    let lab = Lab::new();
    let lines: Vec<_> = lab
        .log("met: ")
        .into_iter()
        .filter(|line| !line.contains("taint"))
        .collect();
    assert_eq!(
        lines,
        ["met: firmware describes no PMU that this module drives"]
    );
    assert_eq!(refused("dsu", "cycles").0, libc::ENODEV);
    set_online([1], false);
    lab.unload();
    assert_eq!(accesses(&lab), 0);
}

#[test]
fn opting_in_warns_and_then_counts() {
    let lab = Lab::idle();
    try_insmod("met", "dsu_cpus=0-1:2,3").unwrap();
    assert!(lab.pmus.iter().all(|pmu| pmu.ask(Command::Writes) == 0));
    assert_eq!(get_write_access(&lab), ["allowed", "allowed"]);
    assert_exact(&lab, &lab.pmus, situations::counter_overflows);
    assert_eq!(lab.log("if the machine dies now").len(), 2);
    let pmu = lab.pmu("dsu_1");
    assert_eq!(
        met::record_on(pmu, &[0x2b], || pmu.inject(0x2b, 6))
            .samples("dsu_1")
            .sums(),
        [6]
    );
}

#[test]
fn a_bad_cpu_list_fails_the_load_before_any_access() {
    let lab = Lab::idle();
    set_online([3], false);
    for (list, cause) in [
        ("0-1:1-2", "CPU 1 is in two lists"),
        ("0-9", "'0-9' is not a list"),
        ("0-1:", "'' is not a list"),
        ("0-1:2-3", "CPU 3 is offline"),
    ] {
        assert_eq!(
            try_insmod("met", &format!("dsu_cpus={list}")),
            Err(libc::EINVAL)
        );
        assert_eq!(lab.log(cause).len(), 1, "{list}");
    }
    assert_eq!(accesses(&lab), 0);
}
