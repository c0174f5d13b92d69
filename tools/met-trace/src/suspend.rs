// SPDX-License-Identifier: GPL-2.0

//! Infers system suspend in recordings that have no record for it.
//!
//! The module measures intervals on the boot clock, which runs through suspend, while its timer
//! stops. An interval that is longer than its ticks explain therefore includes a suspend, or ends
//! with a late tick. The module counts the ticks that such a delay displaced in the `skipped` field
//! of a later reading, which tells the two apart.

use crate::emitter::RowTime;
use met_model::Reading;
use std::{collections::BTreeMap, ops::Range};

/// An interval that is too long by at most this much is taken for a late tick.
const MAX_TICK_DELAY_NS: u64 = 50_000_000;

/// An interval that is too long by more than this is taken for a suspend without further evidence.
const MAX_STALL_NS: u64 = 500_000_000;

/// How many periods after a long interval are searched for signs of a late tick.
const CONFIRMATION_PERIOD_COUNT: u64 = 3;

/// The most readings of one context that are deferred during that search.
const MAX_DEFERRED_READINGS: usize = 4096;

/// The most suspends that are remembered. Contexts are never this many suspends apart.
const MAX_SUSPEND_COUNT: usize = 1024;

/// Returns by how much the interval of `time` exceeds its ticks, if that could be a suspend.
#[inline]
pub(crate) fn find_excess_ns(time: RowTime, period_ns: Option<u64>) -> Option<u64> {
    let (tick_count, period_ns) = (time.skipped_tick_count?.saturating_add(1), period_ns?);
    let excess_ns = time
        .interval_ns?
        .checked_sub(tick_count.checked_mul(period_ns)?)?;
    (excess_ns > MAX_TICK_DELAY_NS.max(period_ns / 2)).then_some(excess_ns)
}

/// A long interval that is either a suspend or a late tick, and the readings from it on.
pub(crate) struct SuspendCandidate {
    /// The interval of the first reading.
    interval: Range<u64>,
    period_ns: u64,
    /// The part of the interval that no tick explains so far.
    excess_ns: u64,
    /// The time that the later readings cover.
    later_ns: u64,
    /// Whether each later reading covers one period.
    is_regular: bool,
    readings: Vec<(Reading<'static>, Vec<Option<u64>>)>,
}

impl SuspendCandidate {
    pub fn new(reading: &Reading<'_>, excess_ns: u64) -> Self {
        Self {
            interval: reading.start_ns()..reading.end_ns,
            period_ns: reading.period_ns.unwrap_or(0),
            excess_ns,
            later_ns: 0,
            is_regular: true,
            readings: Vec::new(),
        }
    }

    /// Returns whether the excess is too long for a late tick.
    pub fn is_certain(&self) -> bool {
        self.excess_ns > MAX_STALL_NS
    }

    /// Returns the time of the suspend. Its position in the interval is unknown; the middle is
    /// also inside the intervals of other contexts, whose ticks are a little earlier or later.
    pub fn get_time(&self) -> Range<u64> {
        let Range { start, end } = self.interval;
        let margin_ns = (end - start).saturating_sub(self.excess_ns) / 2;
        start + margin_ns..end - margin_ns
    }

    /// Takes the `time` and `period_ns` of the context's next reading into account. Returns whether
    /// the excess is a suspend, or `None` if that needs more readings.
    pub fn classify(&mut self, time: RowTime, period_ns: Option<u64>) -> Option<bool> {
        let is_comparable = period_ns == Some(self.period_ns)
            && find_excess_ns(time, period_ns).is_none()
            && self.readings.len() < MAX_DEFERRED_READINGS;
        let Some(interval_ns) = time.interval_ns.filter(|_| is_comparable) else {
            return Some(false);
        };
        let period_ns = self.period_ns;
        let skipped_ns = time
            .skipped_tick_count
            .unwrap_or(0)
            .saturating_mul(period_ns);
        self.excess_ns = self.excess_ns.saturating_sub(skipped_ns);
        self.later_ns = self.later_ns.saturating_add(interval_ns);
        self.is_regular &= skipped_ns == 0 && interval_ns.abs_diff(period_ns) <= period_ns / 32;
        // A delay of under two periods skips no tick, but shortens the next interval.
        if self.excess_ns <= MAX_TICK_DELAY_NS
            || (self.excess_ns / 2 < period_ns && !self.is_regular)
        {
            return Some(false);
        }
        let period_count = self.later_ns.saturating_add(period_ns / 2) / period_ns.max(1);
        (period_count >= CONFIRMATION_PERIOD_COUNT).then_some(true)
    }

    /// Keeps a copy of `reading` until the candidate has been classified.
    #[cold]
    pub fn defer_reading(&mut self, reading: &Reading<'_>) {
        self.readings.push((
            Reading {
                values: &[],
                ..*reading
            },
            reading.values.into(),
        ));
    }

    /// Returns whether not even the reading with the long interval has been deferred yet.
    pub fn has_no_readings(&self) -> bool {
        self.readings.is_empty()
    }

    /// Returns the deferred readings. The first has no interval if it `includes_suspend`.
    pub fn get_readings(&self, includes_suspend: bool) -> impl Iterator<Item = Reading<'_>> {
        self.readings
            .iter()
            .enumerate()
            .map(move |(index, (reading, values))| Reading {
                time_enabled_ns: reading
                    .time_enabled_ns
                    .filter(|_| index > 0 || !includes_suspend),
                values,
                ..*reading
            })
    }
}

/// The latest suspends of a recording. They do not overlap.
#[derive(Default)]
pub(crate) struct SuspendHistory {
    start_by_end_ns: BTreeMap<u64, u64>,
}

impl SuspendHistory {
    /// Adds `time`. Returns false, and adds nothing, if it is empty or overlaps a known suspend.
    pub fn insert(&mut self, time: Range<u64>) -> bool {
        let is_new = !time.is_empty() && self.get_overlap_ns(&time) == 0;
        if is_new {
            if self.start_by_end_ns.len() == MAX_SUSPEND_COUNT {
                self.start_by_end_ns.pop_first();
            }
            self.start_by_end_ns.insert(time.end, time.start);
        }
        is_new
    }

    /// Returns how much of `time` the system spent in suspend.
    pub fn get_overlap_ns(&self, time: &Range<u64>) -> u64 {
        (self.start_by_end_ns.range(time.start..))
            .take_while(|&(_, &start_ns)| start_ns < time.end)
            .map(|(&end_ns, &start_ns)| {
                end_ns
                    .min(time.end)
                    .saturating_sub(start_ns.max(time.start))
            })
            .sum()
    }
}
