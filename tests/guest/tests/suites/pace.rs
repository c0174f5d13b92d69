// SPDX-License-Identifier: GPL-2.0

//! High sample rates, on a board with one CPU.

use crate::assert_near;
use guest::{
    met::{codes, record, set, stat},
    system::{sleep_ms, write},
    Lab, Tracer,
};
use std::time::{Duration, Instant};

fn select_everything(lab: &Lab) {
    set("dsu", codes(&lab.pmu("dsu_0").kind().events()[..6]));
    set("ddr", "1,2,3,4,5,6,7,8,reads,writes");
    write(Tracer::top().path("buffer_size_kb"), 65536);
}

/// Sums what a loop gets done in some of the board's time.
fn progress(ms: u64) -> u64 {
    let start = Instant::now();
    (0..)
        .take_while(|_| start.elapsed() < Duration::from_millis(ms))
        .count() as u64
}

#[test]
fn six_counters_at_100_khz_miss_no_tick() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    select_everything(&lab);
    set("ddr", "");
    set("sample_rate", 100_000);
    let mut missed = 0;
    let trace = record(|| {
        let before = stat("dsu", "missed");
        pmu.set_rate(0x2b, 1_000_000_000);
        progress(100);
        sleep_ms(100);
        pmu.set_rate(0x2b, 0);
        missed = stat("dsu", "missed") - before;
    });
    assert_eq!(
        (missed, trace.samples("dsu_0").sums()[0]),
        (0, pmu.total(0x2b))
    );
    assert_near(trace.of("mp_dsu").count(), 20_000, 5);
    assert!(trace
        .of("mp_dsu")
        .0
        .iter()
        .all(|record| record.pmu().is_none()));
}

#[test]
fn a_rate_that_cannot_be_kept_misses_ticks_and_leaves_the_cpu_usable() {
    let lab = Lab::new();
    let (pmu, unhindered) = (lab.pmu("ddr_15"), progress(50));
    select_everything(&lab);
    set("sample_rate", 100_000);
    let (mut hindered, mut elapsed) = (0, Duration::ZERO);
    let trace = record(|| {
        let start = Instant::now();
        pmu.set_rate(1, 1_000_000_000);
        hindered = progress(50);
        pmu.set_rate(1, 0);
        elapsed = start.elapsed();
    });

    assert!(hindered * 3 > unhindered, "{hindered} of {unhindered}");
    assert_eq!(trace.of("mp_ddr").samples("ddr_15").sums()[0], pmu.total(1));
    assert!(
        stat("dsu", "missed") > 1000
            && stat("dsu", "samples") + stat("dsu", "missed") >= elapsed.as_micros() as u64 / 10
    );
}

#[test]
fn memory_does_not_grow_with_time() {
    let lab = Lab::new();
    select_everything(&lab);
    let slab_kb = || {
        let table = guest::system::read("/proc/meminfo");
        table
            .lines()
            .find_map(|row| {
                row.strip_prefix("SUnreclaim:")?
                    .trim()
                    .strip_suffix(" kB")?
                    .parse::<i64>()
                    .ok()
            })
            .unwrap()
    };
    set("run", 1);
    sleep_ms(2000);
    let before = slab_kb();
    sleep_ms(10_000);
    // 170,000 samples, at even a byte each, would show.
    assert!(slab_kb() - before < 100 && stat("ddr", "samples") > 160_000);
}
