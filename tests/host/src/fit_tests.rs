// SPDX-License-Identifier: GPL-2.0

//! Group validation against a search of every placement.

use crate::counting::{Group, Request, Set};
use fastrand::Rng;

/// Whether each event can have one of the counters that it `wanted` for itself, outside `taken`.
pub(crate) fn can_place(wanted: &[Set], taken: Set) -> bool {
    wanted.split_first().is_none_or(|(&first, rest)| {
        (first - taken).any(|counter| can_place(rest, taken | Set::only(counter)))
    })
}

#[test]
fn a_group_is_admitted_just_if_some_placement_has_no_conflict() {
    let mut random = Rng::with_seed(3);
    let classes = [Set::span(0, 3), Set::span(3, 2), Set::only(31)];
    let mut verdicts = [0; 2];
    for _ in 0..5000 {
        let (mut group, mut members) = (Group::default(), Vec::<Request>::new());
        for _ in 0..8 {
            let counters = classes[random.usize(..3)];
            let request = Request {
                filter: random.u32(..8) / 7,
                ..Request::new(random.u32(..4), counters, 32)
            };
            let mut tried = members.clone();
            tried.extend(Some(request).filter(|request| !members.contains(request)));

            let agrees =
                |other: &Request| other.counters != counters || other.filter == request.filter;
            let wanted: Vec<_> = tried.iter().map(|request| request.counters).collect();
            let fits = can_place(&wanted, Set::EMPTY) && members.iter().all(agrees);
            assert_eq!(group.admit(request), fits);
            verdicts[usize::from(fits)] += 1;
            if fits {
                members = tried;
            }
        }
    }
    assert!(verdicts.iter().all(|&count| count > 5000));
}
