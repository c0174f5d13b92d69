// SPDX-License-Identifier: GPL-2.0

//! When to tick next, without starving the CPU at a rate that it cannot keep up. Uses only `core`.

/// How many ticks in a row may take over half their period. A few do after any delay.
const PATIENCE: u8 = 4;

/// The longest rest. A tick can be late for reasons that resting does not help with.
const LONGEST_REST_NS: i64 = 1_000_000;

/// Ticks on a fixed grid.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    period: i64,
    slow_ticks: u8,
}

impl Pace {
    pub(crate) fn new(period_ns: u32) -> Self {
        Self {
            period: period_ns.max(1).into(),
            slow_ticks: 0,
        }
    }

    pub(crate) fn period_ns(&self) -> u32 {
        self.period as u32
    }

    /// When the next tick is, if this one had read its counters so soon after it was `due` that
    /// writing them cannot have made it a slow one.
    #[inline]
    pub(crate) fn next_if_prompt(&mut self, due: i64, delay: i64) -> Option<i64> {
        (delay <= self.period >> 4).then(|| self.next(due, due))
    }

    /// After the tick that was `due` has ended `now`: when the next one is.
    #[inline]
    pub(crate) fn next(&mut self, due: i64, now: i64) -> i64 {
        let busy = now.wrapping_sub(due);
        if busy <= self.period >> 1 {
            self.slow_ticks = 0;
            return due.wrapping_add(self.period);
        }
        self.next_after_slow_tick(due, busy)
    }

    #[cold]
    fn next_after_slow_tick(&mut self, due: i64, busy: i64) -> i64 {
        self.slow_ticks = self.slow_ticks.saturating_add(1);
        let earliest = if self.slow_ticks > PATIENCE {
            // Leave the CPU as much time as the tick took.
            busy.saturating_add(busy.min(LONGEST_REST_NS))
        } else {
            // Catch up by at most one tick.
            busy - self.period
        };
        // 32-bit division covers four seconds. After a longer delay the next tick goes on.
        let missed = u32::try_from(earliest.max(0)).unwrap_or(u32::MAX) / self.period_ns();
        due.wrapping_add((i64::from(missed) + 1) * self.period)
    }

    /// Whether that tick ended more than half a period after it was due.
    #[inline]
    pub(crate) fn was_slow(&self) -> bool {
        self.slow_ticks > 0
    }
}
