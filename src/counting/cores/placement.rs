// SPDX-License-Identifier: GPL-2.0

//! Which counter an event gets, so that whatever can fit does.

use crate::counting::Set;

/// A counter for a new event.
pub(super) struct Place {
    pub(super) counter: usize,
    /// Where the event that has the counter now must go.
    pub(super) aside: Option<usize>,
}

/// The counters that only some events can use are the low ones, or a cycle counter at the top
/// that is best for its event.
fn best(counters: Set) -> Option<usize> {
    counters.0.checked_ilog2().map(|counter| counter as usize)
}

/// Finds one of `wanted`, given the counters that the holder of each `used` one `accepts`.
///
/// One move is enough. Only an event that accepts all counters can leave `wanted`, and that one
/// can take any counter that is free.
#[inline]
pub(super) fn find(wanted: Set, used: Set, accepts: impl Fn(usize) -> Set) -> Option<Place> {
    let free = best(wanted - used).map(|counter| Place {
        counter,
        aside: None,
    });
    free.or_else(|| {
        wanted.into_iter().find_map(|counter| {
            let aside = Some(best(accepts(counter) - used)?);
            Some(Place { counter, aside })
        })
    })
}

/// Events that are to count together, tried out on a PMU that has nothing else to do.
#[derive(Default)]
pub(crate) struct Trial {
    used: Set,
    accepted: [Set; Set::LIMIT],
}

impl Trial {
    /// Adds an event for any of `counters`, or returns false if the group could then never run.
    pub(crate) fn admit(&mut self, counters: Set) -> bool {
        let Some(place) = find(counters, self.used, |counter| self.accepted[counter]) else {
            return false;
        };
        let filled = place.aside.unwrap_or(place.counter);
        self.accepted[filled] = self.accepted[place.counter];
        self.accepted[place.counter] = counters;
        self.used = self.used | Set::only(filled);
        true
    }
}
