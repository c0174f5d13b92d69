// SPDX-License-Identifier: GPL-2.0

//! A board with one CPU, whose PMU's interrupt is a shared one that cannot be given an affinity.

use crate::*;
use guest::{
    ring::Sampler,
    system::{interrupt_count, sleep_ms},
};

#[test]
fn the_overflow_interrupt_samples_and_keeps_wraps() {
    // The board without this controller has a kernel without SMP.
    if std::fs::exists("/proc/device-tree/plain-intc").unwrap() {
        try_insmod("plain_intc", "").unwrap();
    }
    let board = Board::new();
    assert_eq!(
        board.log.containing("cannot get its PMU's interrupt"),
        [""; 0]
    );

    let sampler = Sampler::open(raw(EXACT), 100).unwrap();
    occur(420);
    assert_eq!(sampler.periods(), [100; 4]);
    assert_eq!(interrupt_count("met-core"), 4);

    let counts = count_together(Some(0), &[cycles()], || sleep_ms(10_000));
    guest::assert_near(counts[0] as i64, 10_000_000_000, 1);
}
