// SPDX-License-Identifier: GPL-2.0

//! From the streams that a device has and those that it should have, to steps. Uses only `core`.

/// What a stream samples.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub(crate) pmu_type: u32,
    /// The CPU that reads the PMU, if its driver offers one.
    pub(crate) cpu: Option<u32>,
    /// A core PMU's counts belong to one CPU. Any other PMU's are the same from wherever.
    pub(crate) is_core: bool,
}

impl Place {
    /// That of a stream which only says why its device has no other.
    pub(crate) const NOWHERE: Self = Self {
        pmu_type: u32::MAX,
        cpu: None,
        is_core: false,
    };
}

/// A stream that there is, or that is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    place: Place,
    is_current: bool,
    is_planned: bool,
}

impl Entry {
    /// One that `is_current` has the right selection and all of its counters.
    pub(crate) fn existing(place: Place, is_current: bool) -> Self {
        Self {
            place,
            is_current,
            is_planned: false,
        }
    }

    pub(crate) fn wanted(place: Place) -> Self {
        Self::existing(place, true)
    }
}

/// What to do about an existing stream, a wanted one or both, by their indices.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Step {
    Keep {
        old: usize,
        new: usize,
    },
    /// The new stream takes over the old one's counters, and goes on where that ends.
    Replace {
        old: usize,
        new: usize,
    },
    Start {
        new: usize,
    },
    End {
        old: usize,
    },
}

/// Passes on one step for each entry. Those of the wanted ones come in their order.
pub(crate) fn plan(existing: &mut [Entry], wanted: &[Entry], mut take: impl FnMut(Step)) {
    for (new, Entry { place, .. }) in wanted.iter().enumerate() {
        // A stream follows its PMU to another CPU only if its own is no longer wanted.
        let follows = |old: &Place| {
            old.pmu_type == place.pmu_type
                && !place.is_core
                && wanted.iter().all(|other| other.place != *old)
        };
        let find = |test: &dyn Fn(&Place) -> bool| {
            let mut entries = existing.iter();
            entries.position(|old| !old.is_planned && test(&old.place))
        };
        let old = find(&|old| old == place).or_else(|| find(&follows));
        take(
            match old.and_then(|old| Some((old, existing.get_mut(old)?))) {
                None => Step::Start { new },
                Some((old, entry)) => {
                    entry.is_planned = true;
                    match entry.is_current && entry.place == *place {
                        true => Step::Keep { old, new },
                        false => Step::Replace { old, new },
                    }
                }
            },
        );
    }
    for (old, _) in existing
        .iter()
        .enumerate()
        .filter(|(_, old)| !old.is_planned)
    {
        take(Step::End { old });
    }
}
