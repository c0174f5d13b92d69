// SPDX-License-Identifier: GPL-2.0

//! The tests that run on the emulated board. `scripts/commands/test.sh` says which modules run
//! on which board.

mod allocations;
mod analysis;
mod bare;
mod built_in_rivals;
mod clusters;
mod core_metrics;
mod counts;
mod exact;
mod faulty;
mod firmware;
mod foreign;
mod fresh_boot;
mod habits;
mod hisilicon;
mod hisilicon_metrics;
mod histories;
mod install;
mod isolated;
mod locked_dsu;
mod marvell;
mod met;
mod metctl;
mod no_dsu;
mod odd;
mod old_cpu;
mod orin;
mod overlay;
mod pace;
mod perf;
mod power;
mod record_command;
mod recorder;
mod recorder_pace;
mod recordings;
mod rotation;
mod safety;
mod selection;
mod server;
mod soc_metrics;
mod soc_models;
mod socs;
mod spelling;
mod spelling_hisilicon;
mod stress;
mod tasks;
mod three_cores;
mod tracks;

use guest::{
    assert_near,
    situations::Outcome,
    system::{read, sleep_ms, write},
    Lab, Pmu,
};

/// Requires an exact count in `situation` from each of `pmus`.
#[track_caller]
fn assert_exact<'a>(
    lab: &Lab,
    pmus: impl IntoIterator<Item = &'a Pmu>,
    situation: fn(&Lab, &Pmu) -> Outcome,
) {
    let outcomes: Vec<_> = pmus
        .into_iter()
        .map(|pmu| (&pmu.spec.name, situation(lab, pmu)))
        .collect();
    assert!(!outcomes.is_empty(), "this board has no PMU for the test");
    for (name, Outcome { truth, counted }) in outcomes {
        assert!(
            truth > 0 && counted == truth,
            "{name} counted {counted} of {truth}"
        );
    }
}

fn assert_no_leaks() {
    for _ in 0..2 {
        // kmemleak reports only objects that are five seconds old.
        sleep_ms(5500);
        write("/sys/kernel/debug/kmemleak", "scan");
    }
    assert_eq!(read("/sys/kernel/debug/kmemleak"), "");
}
