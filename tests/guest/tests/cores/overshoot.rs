// SPDX-License-Identifier: GPL-2.0

//! Short periods. They need a kernel that never keeps interrupts off for as long.

use crate::*;
use guest::{
    ring::Sampler,
    system::{read, spin, write},
};

#[test]
fn the_overshoot_is_carried_into_the_next_period() {
    let _board = Board::new();
    assert_every_period_gives_a_sample();
}

/// The emulator runs one CPU at a time, so the other's turn must not hold the interrupt up.
#[test]
#[cfg(target_arch = "powerpc")]
fn no_sample_is_lost_beside_a_busy_cpu() {
    let _board = Board::new();
    std::thread::scope(|scope| {
        scope.spawn(|| guest::system::on_cpu(1, || spin(20_000_000)));
        assert_every_period_gives_a_sample();
    });
}

fn assert_every_period_gives_a_sample() {
    // The other CPU's turns would count as the handler's time, and get the event throttled.
    let share = "/proc/sys/kernel/perf_cpu_time_max_percent";
    let before = read(share);
    write(share, 0);
    // The interrupt takes hundreds of cycles to come.
    let sampler = Sampler::open(cycles().with(Flag::Disabled), 50_000).unwrap();
    sampler.event.enable(true);
    spin(50_000_000);
    sampler.event.enable(false);
    write(share, before);
    let (due, taken) = (
        sampler.event.count() / 50_000,
        sampler.periods().len() as u64,
    );
    assert!(
        due > 2000 && [due, due - 1].contains(&taken),
        "{taken} of {due}"
    );
}
