// SPDX-License-Identifier: GPL-2.0

//! Which events can count at the same time.

use super::{Request, Set};

/// Whether `new` can count beside `others`, which differ from it and from each other.
#[inline]
pub(super) fn fits<'a>(new: &Request, others: impl Iterator<Item = &'a Request>) -> bool {
    let mut spare = new.counters;
    others
        .filter(|other| other.counters == new.counters)
        .all(|rival| rival.filter == new.filter && spare.next().is_some())
        && !spare.is_empty()
}

/// Events that are to count together, tried out on a PMU that has nothing else to do.
#[derive(Default)]
pub(crate) struct Group {
    requests: [Request; Set::LIMIT],
    size: usize,
}

impl Group {
    /// Adds `request`, or returns false if the group could then never run.
    pub(crate) fn admit(&mut self, request: Request) -> bool {
        let (members, spare) = self.requests.split_at_mut(self.size);
        if members.contains(&request) {
            return true;
        }
        match spare.first_mut() {
            Some(place) if fits(&request, members.iter()) => *place = request,
            _ => return false,
        }
        self.size += 1;
        true
    }
}
