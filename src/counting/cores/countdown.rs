// SPDX-License-Identifier: GPL-2.0

//! The way to an event's next sample.

/// What a sampling event keeps in perf's `period_left`.
///
/// Above zero, it is the number of events to the next sample. Zero is how the perf core asks for
/// a new period. Below zero a sample is due, and the bits are the inverse of the overshoot.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Countdown(pub(crate) i64);

/// Half of a counter's range, which leaves the other half for a late interrupt.
pub(super) const MOST_STEPS: u32 = 1 << 31;

impl Countdown {
    pub(super) const UNSET: Self = Self(0);

    /// A whole period.
    pub(super) fn of(period: u64) -> Self {
        Self(i64::try_from(period).unwrap_or(i64::MAX))
    }

    #[inline]
    pub(super) fn is_due(self) -> bool {
        self.0 < 0
    }

    /// The countdown after `count` more events, which is below 2^63.
    #[inline]
    pub(super) fn after(self, count: u64) -> Self {
        let left = self.0.saturating_sub(count as i64);
        Self(left.saturating_sub((self.0 > 0 && left <= 0).into()))
    }

    /// The countdown that follows one that is due. Samples stay a whole number of periods apart.
    #[inline]
    pub(super) fn renewed(self, period: u64) -> Self {
        let mut overshoot = !self.0 as u64;
        if overshoot >= period {
            // A 32-bit kernel cannot divide more, and no interrupt is that late.
            let late = u32::try_from(overshoot).ok();
            let rest = late.and_then(|late| late.checked_rem(period as u32));
            overshoot = rest.unwrap_or(0).into();
        }
        Self::of(period - overshoot)
    }

    /// After how many steps of `1 << shift` events the counter is to interrupt.
    #[inline]
    pub(super) fn steps(self, shift: u8) -> u32 {
        let before_last = (self.0.max(1) as u64 - 1).wrapping_shr(shift.into());
        before_last.min((MOST_STEPS - 1).into()) as u32 + 1
    }
}
