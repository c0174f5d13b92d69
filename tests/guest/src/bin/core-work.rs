// SPDX-License-Identifier: GPL-2.0

//! Workloads and measurements for a core PMU, whichever driver has it.

use guest::{attr::HARDWARE, perf::attr, ring::Sampler, system::spin, Event};
use std::time::Instant;

#[inline(never)]
#[unsafe(no_mangle)]
fn three_quarters(rounds: u32) {
    spin(3 * rounds);
}

#[inline(never)]
#[unsafe(no_mangle)]
fn one_quarter(rounds: u32) {
    spin(rounds);
}

/// The least time of a few runs, in instructions.
fn cost(mut work: impl FnMut()) -> f64 {
    let mut once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_nanos()
    };
    (0..5).map(&mut once).min().unwrap() as f64
}

/// Between this thread, which has `events`, and one that has none.
fn context_switch(events: u64) -> f64 {
    const SWITCHES: u32 = 2000;
    let is_done = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
                std::thread::yield_now();
            }
        });
        // Cycles, instructions, and then the other generic events.
        let open = |event| Event::open_raw(attr(HARDWARE, [event, 0, 0]), 0, -1, None).unwrap();
        let _events: Vec<_> = (0..events).map(open).collect();
        let total = cost(|| (0..SWITCHES).for_each(|_| std::thread::yield_now()));
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        total / f64::from(SWITCHES)
    })
}

/// Of the cycle counter. QEMU is late with the interrupt of an event counter.
fn overflow() -> f64 {
    let work = || spin(20_000_000);
    let without = cost(work);
    let sampler = Sampler::open(attr(HARDWARE, [0; 3]), 100_000).unwrap();
    let with = cost(work);
    (with - without) / (sampler.periods().len() as f64 / 5.0)
}

fn costs() {
    let without = context_switch(0);
    println!(
        "figure Switch out and in, 1 event: {:.0}",
        context_switch(1) - without
    );
    println!(
        "figure Switch out and in, 5 events: {:.0}",
        context_switch(5) - without
    );
    println!("figure Overflow and sample, cycles: {:.0}", overflow());
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("costs") => costs(),
        _ => {
            for _ in 0..10 {
                three_quarters(std::hint::black_box(1_250_000));
                one_quarter(std::hint::black_box(1_250_000));
            }
        }
    }
}
