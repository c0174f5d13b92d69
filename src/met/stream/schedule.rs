// SPDX-License-Identifier: GPL-2.0

//! Which ticks a stream samples at: the multiples of its period.

use crate::rust::mul_div;

/// How many whole periods `time` is.
fn periods(time: i64, period: i64) -> i64 {
    mul_div(time as u64, 1, period as u64).unwrap_or(0) as i64
}

/// The first multiple of `period` after `time`.
pub(crate) fn next_multiple(time: i64, period: i64) -> i64 {
    (periods(time, period) + 1) * period
}

#[derive(Clone, Copy)]
pub(crate) struct Schedule {
    period: i64,
    /// The tick of the next sample. It is zero until there has been a tick.
    due: i64,
}

impl Schedule {
    /// With a period of zero, no tick is due.
    pub(crate) fn new(period: i64) -> Self {
        let due = if period == 0 { i64::MAX } else { 0 };
        Self { period, due }
    }

    pub(crate) fn period(&self) -> i64 {
        self.period
    }

    /// If a sample is due at `tick`, how many were skipped before it.
    #[inline]
    pub(crate) fn take(&mut self, tick: i64) -> Option<u32> {
        if tick != self.due {
            return (tick > self.due).then(|| self.catch_up(tick))?;
        }
        self.due = tick.wrapping_add(self.period);
        Some(0)
    }

    #[cold]
    fn catch_up(&mut self, tick: i64) -> Option<u32> {
        let next = next_multiple(tick, self.period);
        match core::mem::replace(&mut self.due, next) {
            0 => (tick == next - self.period).then_some(0),
            due => Some(u32::try_from(periods(tick - due, self.period)).unwrap_or(u32::MAX)),
        }
    }
}
