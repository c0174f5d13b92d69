// SPDX-License-Identifier: GPL-2.0

//! Sampling, on every core PMU.

use crate::*;
use guest::{
    assert_near,
    ring::{Record, Sampler},
    system::{read, spin, write},
};

#[test]
fn each_period_gives_one_sample_across_context_switches() {
    let _board = Board::new();
    let (sampler, bystander) = (Sampler::open(raw(EXACT), 100).unwrap(), open(raw(EXACT)));
    for round in 0..150 {
        pin_to_cpu(round % 2);
        occur(67);
        spin(20_000);
    }
    assert_eq!((sampler.event.count(), bystander.count()), (10_050, 10_050));
    assert_eq!(sampler.periods(), [100; 100]);

    let code = occur as fn(u64) as usize as u64;
    let is_near = |record: &Record| matches!(record, Record::Sample { address, .. } if address.abs_diff(code) < 256);
    assert!(
        sampler.records().iter().all(is_near),
        "{code:#x}: {:x?}",
        sampler.records()
    );
}

#[test]
fn a_period_can_be_longer_than_the_counter() {
    let _board = Board::new();
    let sampler = Sampler::map(open_on(1, cycles().sampling(5 << 30)));
    guest::system::sleep_ms(17_000);
    assert_eq!(sampler.periods(), [5 << 30; 3]);
}

#[test]
fn a_new_period_begins_at_once() {
    let _board = Board::new();
    let sampler = Sampler::open(raw(EXACT), 1000).unwrap();
    occur(2500);
    sampler.event.set_period(300);
    occur(899);
    assert_eq!(sampler.periods(), [1000, 1000, 300, 300]);
    occur(1);
    assert_eq!((sampler.periods().len(), sampler.event.count()), (5, 3400));
}

#[test]
fn a_frequency_is_held() {
    let _board = Board::new();
    let sampler = Sampler::open(cycles().with(Flag::Frequency), 1000).unwrap();
    spin(100_000_000);
    let settled = sampler.periods().len();
    spin(100_000_000);
    assert_near(sampler.periods().len() - settled, 200, 5);
    assert_near(
        sampler.periods().iter().sum::<u64>(),
        sampler.event.count() as i64,
        1,
    );
}

#[test]
fn the_perf_core_throttles_a_short_period() {
    let _board = Board::new();
    let limit = "/proc/sys/kernel/perf_event_max_sample_rate";
    let before = read(limit);
    write(limit, 2000);
    let sampler = Sampler::open(cycles(), 1).unwrap();
    spin(200_000_000);
    sampler.event.enable(false);
    write(limit, before);

    let records = sampler.records();
    let count = |kind| records.iter().filter(|record| **record == kind).count();
    assert!(
        count(Record::Throttle) > 10 && count(Record::Unthrottle) > 10,
        "{records:?}"
    );
    let allowed = sampler.event.read().enabled / 500_000;
    assert_near(sampler.periods().len(), allowed as i64, 15);
}
