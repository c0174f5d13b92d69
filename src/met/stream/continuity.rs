// SPDX-License-Identifier: GPL-2.0

//! What time each sample covers, and where gaps start and end.
//!
//! ```text
//!               whole                  a count is missing
//!   Unstarted --------> Counting <-------------------------> Interrupted
//!       |                              all are back              ^
//!       `--------------------------------------------------------'
//!                           a count is missing
//! ```

use crate::counting::Loss;
use core::ffi::CStr;

/// Why counts are missing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    Lost(Loss),
    /// Other pinned events have the counters.
    NoCounter,
    /// Another driver moved the events, and did not count meanwhile.
    Moved,
    NoPmu,
    /// The PMU that is there now does not take the selection.
    Refused,
    /// Counters were given up for a new selection, which then failed.
    Reselected,
}

impl Gap {
    pub(crate) const OFFLINE: Self = Self::Lost(Loss::Offline);
    pub(crate) const RESET: Self = Self::Lost(Loss::Reset);

    pub(crate) fn name(self) -> &'static CStr {
        match self {
            Self::Lost(Loss::Reset) => c"reset",
            Self::Lost(Loss::Saturated) => c"saturated",
            Self::Lost(Loss::Offline) => c"offline",
            Self::NoCounter => c"no_counter",
            Self::Moved => c"moved",
            Self::NoPmu => c"no_pmu",
            Self::Refused => c"refused",
            Self::Reselected => c"reselected",
        }
    }
}

/// How complete one reading of a source is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    Whole,
    /// A count is missing, for a reason that lasts.
    Missing(Gap),
    /// Counts were lost once, so this is a new gap even if it follows another.
    Lost(Gap),
}

/// When counters were read, in nanoseconds since boot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    pub(crate) time: i64,
    /// Whether the time holds for all of the counters.
    pub(crate) is_exact: bool,
}

/// How a sample stands to gaps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GapState {
    Outside,
    Starts(Gap),
    GoesOn(Gap),
    HasEnded,
}

/// The time that a sample covers.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: i64,
    pub(crate) end: i64,
    /// Whether every count of the sample covers just this time, and so gives a rate.
    pub(crate) is_exact: bool,
    pub(crate) gap: GapState,
}

impl Span {
    /// Its length, if that is exact, and else zero.
    #[inline]
    pub(crate) fn interval(&self) -> u64 {
        match self.is_exact {
            true => self.end.wrapping_sub(self.start) as u64,
            false => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Continuity {
    /// The counters have been started one by one since then, and not read yet.
    Unstarted(i64),
    Counting(Moment),
    Interrupted(Moment, Gap),
}

impl Continuity {
    fn last(self) -> Moment {
        match self {
            Self::Unstarted(time) => Moment {
                time,
                is_exact: false,
            },
            Self::Counting(last) | Self::Interrupted(last, _) => last,
        }
    }

    /// The state that a reading leaves.
    #[inline]
    pub(crate) fn after(reading: Reading, now: Moment) -> Self {
        match reading {
            Reading::Whole => Self::Counting(now),
            Reading::Missing(gap) | Reading::Lost(gap) => Self::Interrupted(now, gap),
        }
    }

    /// What the next reading covers. A whole first one is no sample: it is where the counts start.
    #[inline]
    pub(crate) fn span(self, reading: Reading, now: Moment) -> Option<Span> {
        let last = self.last();
        let gap = match (self, reading) {
            (Self::Counting(_), Reading::Whole) => Some(GapState::Outside),
            (Self::Unstarted(_), Reading::Whole) => None,
            (Self::Interrupted(..), Reading::Whole) => Some(GapState::HasEnded),
            (Self::Interrupted(_, before), Reading::Missing(gap)) if before == gap => {
                Some(GapState::GoesOn(gap))
            }
            (_, Reading::Missing(gap) | Reading::Lost(gap)) => Some(GapState::Starts(gap)),
        };
        Some(Span {
            start: last.time,
            end: now.time,
            is_exact: last.is_exact && now.is_exact,
            gap: gap?,
        })
    }

    /// Notes that a counter has been started since the last reading.
    pub(crate) fn add_counter(&mut self) {
        if let Self::Counting(last) | Self::Interrupted(last, _) = self {
            last.is_exact = false;
        }
    }

    /// Whether the next sample will be an ordinary one, as far as the past can tell.
    pub(crate) fn is_settled(self) -> bool {
        matches!(self, Self::Counting(last) if last.is_exact)
    }

    /// Starts a gap without a reading. Returns whether it is a new one.
    pub(crate) fn interrupt(&mut self, gap: Gap) -> bool {
        let before = core::mem::replace(self, Self::Interrupted(self.last(), gap));
        !matches!(before, Self::Interrupted(_, before) if before == gap)
    }
}
