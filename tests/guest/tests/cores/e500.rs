// SPDX-License-Identifier: GPL-2.0

//! What is particular to the e500, on the lab's model of it.

use crate::*;
use guest::{attr::CACHE, model::DEVICES, ring::Sampler, system::list};
use models::e500::Occurrence;

/// Makes `event` happen `1 << doublings` times at once, each lasting `cycles`.
#[inline(always)]
pub fn occur(event: u32, doublings: u32, cycles: u32) {
    let word = Occurrence {
        event,
        doublings,
        cycles,
    }
    .encode();
    #[cfg(target_arch = "powerpc")]
    // SAFETY: The lab's register only adds to counters.
    unsafe {
        std::arch::asm!("mtpmr {}, {}", const models::e500::OCCUR, in(reg) word);
    }
    #[cfg(not(target_arch = "powerpc"))]
    panic!("only an e500 can make {word:#x} occur");
}

fn threshold(event: u64, threshold: u64, doublings: u64) -> Attr {
    raw(event | (threshold << 32) | (doublings << 40))
}

#[test]
fn bursts_are_counted_exactly_across_overflows() {
    let _board = Board::new();
    let event = open(raw(27));
    for _ in 0..37 {
        occur(27, 30, 1);
        occur(27, 0, 1);
    }
    assert_eq!(event.count(), 37 * ((1 << 30) + 1));

    let sampler = Sampler::open(raw(28), 100).unwrap();
    (0..100).for_each(|_| occur(28, 6, 1));
    assert_eq!((sampler.event.count(), sampler.periods().len()), (6400, 64));
}

#[test]
fn generic_events_count_their_codes() {
    let _board = Board::new();
    let (writes, tlb_misses) = (
        attr(CACHE, [1 << 8, 0, 0]),
        attr(CACHE, [3 | (1 << 16), 0, 0]),
    );
    let events = [
        attr(HARDWARE, [3, 0, 0]),
        attr(HARDWARE, [5, 0, 0]),
        writes,
        tlb_misses,
    ];
    let work = || {
        [41, 15, 28, 66]
            .into_iter()
            .zip(0..)
            .for_each(|(code, doublings)| occur(code, doublings, 1))
    };
    assert_eq!(count_together(None, &events, work), [1, 2, 4, 8]);
    assert_eq!(refusal(raw(256)), Some(libc::ENOENT));
}

#[test]
fn threshold_events_get_the_two_counters_that_have_thresholds() {
    let _board = Board::new();
    assert_eq!(
        list(format!("{DEVICES}/cpu/format")),
        ["event", "threshmul", "threshold"]
    );
    assert_eq!(refusal(threshold(27, 1, 0)), Some(libc::ENOENT));
    assert_eq!(group(None, &[raw(76); 3]).err(), Some(libc::EINVAL));
    let events = [raw(27), threshold(76, 10, 0), raw(27), threshold(76, 10, 2)];
    let work = || {
        [5, 11, 40, 41]
            .into_iter()
            .for_each(|cycles| occur(76, 0, cycles))
    };
    assert_eq!(count_together(None, &events, work), [0, 3, 0, 1]);
}

#[test]
fn ordinary_events_move_aside_and_miss_nothing() {
    let _board = Board::new();
    // Counters are given from the top, so the last two are on those that have thresholds.
    let pinned = |code| open_on(0, raw(code).with(Flag::Pinned));
    let mut ordinary: Vec<_> = [27; 4].map(pinned).into();
    occur(27, 3, 1);
    ordinary.drain(..2);
    let restricted = [76, 77].map(|code| open_on(0, raw(code)));
    [27, 76, 77]
        .into_iter()
        .for_each(|code| occur(code, 2, 100));

    assert!(ordinary.iter().all(|event| event.count() == 12));
    assert_eq!(restricted.map(|event| event.count()), [4, 4]);
}

#[test]
fn the_counters_are_reserved_from_the_first_event_to_the_last() {
    let _board = Board::new();
    let mut events = vec![open(cycles()), open(instructions())];
    while !events.is_empty() {
        assert_eq!(try_insmod("pmc_holder", ""), Err(libc::EBUSY));
        events.pop();
    }
    try_insmod("pmc_holder", "").unwrap();
    assert_eq!(refusal(cycles()), Some(libc::EBUSY));
    try_rmmod("pmc_holder").unwrap();
    assert_eq!(count_together(None, &[raw(27)], || occur(27, 1, 1)), [2]);
}
