// SPDX-License-Identifier: GPL-2.0

//! Idle states and suspend, in which the models lose their registers.

use crate::assert_exact;
use guest::{
    met, situations,
    system::{set_online, sleep_ms, suspend},
    Event, Lab,
};
use models::control::Command;

#[test]
fn perf_is_exact_when_a_cluster_powers_down_in_idle() {
    let lab = Lab::new();
    assert_exact(
        &lab,
        lab.pmus.iter().filter(|pmu| pmu.is_dsu()),
        situations::cluster_powers_down_in_idle,
    );
    assert_eq!(lab.log("counts are missing"), [""; 0]);
}

#[test]
fn the_sampler_is_exact_when_a_cluster_powers_down_in_idle() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_1");
    lab.power_down_in_idle();
    met::set("sample_rate", 100);
    let trace = met::record_on(pmu, &[pmu.event()], || {
        for _ in 0..20 {
            pmu.inject_awake(pmu.event(), 1000);
            sleep_ms(25);
        }
    });
    assert!(pmu.ask(Command::PowerLosses) >= 20);
    assert_eq!(
        (trace.samples("dsu_1").sums(), trace.of("met_gap").count()),
        (vec![20_000], 0)
    );
}

#[test]
fn perf_is_exact_across_suspend_to_ram() {
    let lab = Lab::new();
    assert_exact(&lab, &lab.pmus, situations::suspend_to_ram);
    assert_eq!(lab.log("counts are missing"), [""; 0]);
}

#[test]
fn perf_is_exact_across_suspend_to_ram_with_cpu_0_offline() {
    let lab = Lab::new();
    set_online([0], false);
    assert_exact(&lab, &lab.pmus, situations::suspend_to_ram);
}

#[test]
fn perf_and_the_sampler_are_exact_across_suspend_to_ram() {
    assert_exact_across("deep");
}

#[test]
fn perf_and_the_sampler_are_exact_across_suspend_in_idle() {
    assert_exact_across("s2idle");
}

fn assert_exact_across(kind: &str) {
    let lab = Lab::new();
    lab.power_down_in_idle();
    met::set("dsu", "l3d_cache");
    met::set("ddr", "ddr_hif_rd_or_wr_access");
    met::set("sample_rate", 10);
    let counters: Vec<_> = lab
        .pmus
        .iter()
        .map(|pmu| Event::open(pmu, pmu.event()))
        .collect();
    let losses = lab.pmu("dsu_1").ask(Command::PowerLosses);
    let trace = met::record(|| {
        lab.pmus
            .iter()
            .for_each(|pmu| pmu.inject_awake(pmu.event(), 0x100));
        suspend(kind);
        lab.pmus
            .iter()
            .for_each(|pmu| pmu.inject_awake(pmu.event(), 0x20));
    });

    assert!(lab.pmu("dsu_1").ask(Command::PowerLosses) > losses);
    for (pmu, counter) in lab.pmus.iter().zip(counters) {
        assert_eq!(
            (trace.samples(&pmu.spec.name).sums(), counter.count()),
            (vec![0x120], 0x120),
            "{kind}: {pmu:?}"
        );
    }
}
