// SPDX-License-Identifier: GPL-2.0

//! Time ranges in ns, and the part of them in which the system was awake.

use std::ops::Range;

/// Returns the intersection of two ranges. If they are disjoint, it is empty.
#[inline]
pub fn intersect(left: &Range<u64>, right: &Range<u64>) -> Range<u64> {
    let start = left.start.max(right.start);
    start..left.end.min(right.end).max(start)
}

/// Returns whether two ranges overlap. An empty range overlaps a range that it is strictly inside.
pub(crate) fn overlaps(left: &Range<u64>, right: &Range<u64>) -> bool {
    left.start < right.end && right.start < left.end
}

/// The times in which the system was suspended.
#[derive(Clone, Default)]
pub struct SuspendLog {
    /// Disjoint ranges in ascending order, each with the total length of the ranges before it.
    ranges: Vec<(Range<u64>, u64)>,
}

impl SuspendLog {
    pub(crate) fn add(&mut self, time: Range<u64>) {
        let previous_end_ns = self.ranges.last().map_or(0, |(last, _)| last.end);
        let time = time.start.max(previous_end_ns)..time.end;
        if !time.is_empty() {
            self.ranges.push((time, self.sum_until(u64::MAX)));
        }
    }

    /// Returns the ranges in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = &Range<u64>> {
        self.ranges.iter().map(|(range, _)| range)
    }

    /// Returns the parts of `time` in which the system was suspended, in ascending order.
    #[inline]
    pub fn list_overlaps(&self, time: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first = self
            .ranges
            .partition_point(|(range, _)| range.end <= time.start);
        self.ranges[first..]
            .iter()
            .map(move |(range, _)| intersect(range, &time))
            .take_while(|overlap| !overlap.is_empty())
    }

    /// Returns the suspended time before `time_ns`.
    fn sum_until(&self, time_ns: u64) -> u64 {
        let count = self
            .ranges
            .partition_point(|(range, _)| range.start < time_ns);
        let last = self.ranges[..count].last();
        last.map_or(0, |(range, earlier_ns)| {
            earlier_ns + (range.end.min(time_ns) - range.start)
        })
    }

    /// Returns the length of `time`, less any suspend in it.
    #[inline]
    pub fn get_awake_ns(&self, time: &Range<u64>) -> u64 {
        let length_ns = time.end.saturating_sub(time.start);
        match self.ranges.last() {
            Some((last, _)) if last.end > time.start && length_ns > 0 => {
                length_ns - (self.sum_until(time.end) - self.sum_until(time.start))
            }
            _ => length_ns,
        }
    }
}
