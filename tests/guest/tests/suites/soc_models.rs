// SPDX-License-Identifier: GPL-2.0

//! The models of the `socs` board, checked by `perf stat` through the kernel's own drivers.

use guest::{system::shell, Driver, Lab, Pmu};
use models::{socs::CLOCK, Soc};

/// What `perf stat` counts of `events` while the shell does `work`.
///
/// Amlogic's driver keeps counts only from windows of 100 ms that have ended.
fn perf_stat(events: &[String], work: &str) -> Vec<f64> {
    let output = shell(&format!(
        "perf stat -a -x, -e {} -- taskset 1 sh -c '{work}; sleep 0.2'",
        events.join(",")
    ));
    let count = |line: &str| line.split(',').next().unwrap().parse().expect(&output);
    output.lines().map(count).collect()
}

fn board(command: &str, pmu: &Pmu, event: u64, value: u64) -> String {
    format!("board {command} {} {event} {value}", pmu.spec.name)
}

#[test]
fn every_counter_counts_its_own_event() {
    let lab = Lab::with(Driver::Upstream);
    for pmu in &lab.pmus {
        let (all, counters) = (pmu.kind().events(), pmu.kind().counters());
        let inject = |&event: &u64| board("inject", pmu, event, 1000 + event);
        let work = Vec::from_iter(all.iter().map(inject)).join("; ");
        for events in all.chunks(counters) {
            let names = Vec::from_iter(events.iter().map(|&event| pmu.perf_event(event)));
            let truth = |&event: &u64| ((1000 + event) * pmu.weight(event)) as f64;
            assert_eq!(
                perf_stat(&names, &work),
                Vec::from_iter(events.iter().map(truth)),
                "{names:?}"
            );
        }
    }
}

/// The i.MX8M and Amlogic stand still until their interrupts have been served.
#[test]
fn counts_go_on_past_32_bits() {
    let lab = Lab::with(Driver::Upstream);
    let set_rates = |rate: fn(&Pmu) -> u64| {
        let commands = (lab.pmus.iter()).map(|pmu| board("rate", pmu, pmu.event(), rate(pmu)));
        Vec::from_iter(commands).join("; ")
    };
    let (start, stop) = (set_rates(|pmu| pmu.kind().top_rate()), set_rates(|_| 0));
    let names = Vec::from_iter(lab.pmus.iter().map(|pmu| pmu.perf_event(pmu.event())));
    let counts = perf_stat(&names, &format!("{start}; sleep 12; {stop}"));
    for (pmu, count) in lab.pmus.iter().zip(counts) {
        let events = pmu.total(pmu.event());
        let share = count / (events * pmu.weight(pmu.event())) as f64;
        assert!(
            events > 1 << 32 && (0.999..=1.0).contains(&share),
            "{} counted {share} of {events}",
            pmu.spec.name
        );
    }
}

#[test]
fn named_events_give_megabytes() {
    let lab = Lab::with(Driver::Upstream);
    let (dfi, meson) = (lab.pmu(Soc::Dfi.name()), lab.pmu(Soc::Meson.name()));
    let work = [
        (dfi, 3, 1),
        (dfi, 9, 2),
        (dfi, 6, 4),
        (meson, 1, 1),
        (meson, 2, 4),
    ]
    .map(|(pmu, event, mebi)| board("inject", pmu, event, mebi << 20));
    let events = [
        "rockchip_ddr/read-bytes/",
        "rockchip_ddr/write-bytes/",
        "rockchip_ddr/bytes/",
        "meson_ddr_bw/total_rw_bytes/",
        "meson_ddr_bw/chan_1_rw_bytes,gpu=1/",
    ];
    assert_eq!(
        perf_stat(&events.map(String::from), &work.join("; ")),
        [96.0, 128.0, 224.0, 80.0, 64.0]
    );
}

#[test]
fn cycles_follow_the_memory_clock() {
    let lab = Lab::with(Driver::Upstream);
    for pmu in [Soc::Dfi, Soc::Imx8].map(|soc| lab.pmu(soc.name())) {
        pmu.set_rate(CLOCK, 0);
        let cycles = [format!("{}/cycles/", pmu.spec.name)];
        assert_eq!(
            perf_stat(&cycles, &board("inject", pmu, CLOCK, 700)),
            [(700 * pmu.weight(CLOCK)) as f64]
        );
    }
}
