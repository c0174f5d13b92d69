// SPDX-License-Identifier: GPL-2.0

//! A stream's continuity and schedule, and the plan for a device's streams.

use crate::{
    counting::Loss,
    met::{
        plan::{plan, Entry, Place, Step},
        stream::{
            continuity::{Continuity, Gap, GapState, Moment, Reading},
            schedule::Schedule,
        },
    },
};
use fastrand::Rng;

#[test]
fn spans_tile_the_time_and_each_gap_starts_and_ends_once() {
    let mut random = Rng::with_seed(1);
    let gaps = [Gap::NoCounter, Gap::OFFLINE, Gap::Lost(Loss::Reset)];
    for _ in 0..2000 {
        let (mut continuity, mut time) = (Continuity::Unstarted(0), 0);
        let (mut open, mut was_exact) = (None, false);
        for index in 0..30 {
            let gap = gaps[random.usize(..3)];
            match random.u8(..12) {
                0 => {
                    continuity.add_counter();
                    was_exact = false;
                }
                1 if index > 0 => {
                    assert_eq!(continuity.interrupt(gap), open.replace(gap) != Some(gap))
                }
                _ => {}
            }
            let reading = [Reading::Missing(gap), Reading::Lost(gap), Reading::Whole]
                [random.usize(..6).min(2)];
            let (start, is_exact) = (time, random.u8(..8) > 0);
            time += random.i64(1..1000);

            let span = continuity.span(reading, Moment { time, is_exact });
            continuity = Continuity::after(reading, Moment { time, is_exact });
            assert_eq!(span.is_none(), index == 0 && reading == Reading::Whole);
            if let Some(span) = span {
                let length = if was_exact && is_exact {
                    time - start
                } else {
                    0
                };
                assert_eq!(
                    (span.start, span.end, span.interval()),
                    (start, time, length as u64)
                );
                assert!(match span.gap {
                    GapState::Outside => open.is_none() && reading == Reading::Whole,
                    GapState::HasEnded => open.is_some() && reading == Reading::Whole,
                    GapState::GoesOn(it) => open == Some(it) && reading == Reading::Missing(it),
                    GapState::Starts(it) => {
                        reading == Reading::Lost(it)
                            || (open != Some(it) && reading == Reading::Missing(it))
                    }
                });
            }
            (open, was_exact) = ((reading != Reading::Whole).then_some(gap), is_exact);
            assert_eq!(continuity.is_settled(), open.is_none() && is_exact);
        }
    }
}

#[test]
fn each_multiple_of_the_period_is_sampled_or_counted_as_skipped() {
    let mut random = Rng::with_seed(2);
    for _ in 0..2000 {
        let tick = random.i64(10_000..10_000_000);
        let period = tick * random.i64(1..6);
        let (mut schedule, first) = (Schedule::new(period), random.i64(1..1000) * tick);
        let (mut now, mut before) = (first, first - 1);
        for _ in 0..50 {
            let multiples = now / period - before / period;
            assert_eq!(schedule.take(now), (multiples as u32).checked_sub(1));
            before = now;
            now += tick
                * if random.u8(..5) == 0 {
                    random.i64(2..20)
                } else {
                    1
                };
        }
    }
    assert_eq!(Schedule::new(0).take(1000), None);
}

fn places(random: &mut Rng) -> Vec<Place> {
    let mut places = Vec::new();
    for _ in 0..random.usize(..8) {
        let (pmu_type, cpu) = (
            random.u32(..4),
            Some(random.u32(..4)).filter(|&cpu| cpu < 3),
        );
        let place = Place {
            pmu_type,
            cpu,
            is_core: pmu_type == 0,
        };
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

#[test]
fn a_plan_gives_just_the_wanted_streams_and_disturbs_no_others() {
    let mut random = Rng::with_seed(3);
    for _ in 0..20_000 {
        let (had, wanted) = (places(&mut random), places(&mut random));
        let is_current: Vec<_> = had.iter().map(|_| random.bool()).collect();
        let existing = had.iter().zip(&is_current);
        let mut existing: Vec<_> = existing.map(|(&at, &is)| Entry::existing(at, is)).collect();
        let entries: Vec<_> = wanted.iter().copied().map(Entry::wanted).collect();

        let (mut olds, mut news, mut started, mut ended) = (vec![], vec![], vec![], vec![]);
        plan(&mut existing, &entries, |step| match step {
            Step::Keep { old, new } | Step::Replace { old, new } => {
                let (from, to) = (had[old], wanted[new]);
                assert_eq!(
                    matches!(step, Step::Keep { .. }),
                    from == to && is_current[old]
                );
                let may_move = !to.is_core && !wanted.contains(&from) && !had.contains(&to);
                assert!(from == to || (from.pmu_type == to.pmu_type && may_move));
                olds.push(old);
                news.push(new);
            }
            Step::Start { new } => {
                news.push(new);
                started.push(wanted[new]);
            }
            Step::End { old } => {
                olds.push(old);
                ended.push(had[old]);
            }
        });

        olds.sort_unstable();
        assert!(olds.into_iter().eq(0..had.len()) && news.into_iter().eq(0..wanted.len()));
        // No counters are given up that a new stream could have taken over.
        for (new, old) in started
            .iter()
            .flat_map(|new| ended.iter().map(move |old| (new, old)))
        {
            assert!(new != old && (new.pmu_type != old.pmu_type || new.is_core));
        }
    }
}
