// SPDX-License-Identifier: GPL-2.0

//! The readings of one group of counters. They give the totals and means of any range.

use super::buckets::{Bucket, BucketList, TimeEncoder};
use met_analysis::{intersect, SuspendLog, TimedReading};
use met_model::{ContextId, CounterId, Group};
use serde::Serialize;
use std::ops::Range;

/// The readings of one counter that had no value or no interval.
#[derive(Clone, Copy, Default, Serialize)]
struct Irregularities {
    untimed_count: u128,
    untimed_ns: u64,
    missing_count: u64,
    /// The group's time running in the readings that had no value.
    missing_ns: u64,
}

#[derive(Clone, Default)]
struct ReadingBucket {
    time: Range<u64>,
    enabled_ns: u64,
    running_ns: u64,
    /// By column: the sum of the counts whose interval is known.
    counts: Vec<u128>,
    /// By column. Empty if all readings were regular.
    irregularities: Vec<Irregularities>,
    /// False if it has only time in which multiplexing had no group scheduled.
    has_readings: bool,
    error: f64,
}

impl ReadingBucket {
    fn get_length_ns(&self) -> f64 {
        (self.time.end - self.time.start).max(1) as f64
    }

    #[cold]
    fn get_irregularities(&mut self, column: usize) -> &mut Irregularities {
        self.irregularities
            .resize(self.counts.len(), Irregularities::default());
        &mut self.irregularities[column]
    }
}

/// Converts a count, by the processor's own instruction where that can.
#[inline]
fn to_f64(count: u128) -> f64 {
    i64::try_from(count).map_or(i64::MAX as f64, |count| count as f64)
}

impl Bucket for ReadingBucket {
    /// By column: the inverse of the mean count per ns, which makes the columns' errors comparable.
    type Weights = Vec<f64>;

    #[inline]
    fn get_time(&self) -> Range<u64> {
        self.time.clone()
    }

    #[inline]
    fn get_merge_error(&self, next: &Self, weights: &Vec<f64>) -> f64 {
        let (length_ns, next_length_ns) = (self.get_length_ns(), next.get_length_ns());
        let get_difference = |own: f64, other: f64| own * next_length_ns - other * length_ns;
        let mut squares = get_difference(self.running_ns as f64, next.running_ns as f64).powi(2);
        for ((&own, &other), weight) in self.counts.iter().zip(&next.counts).zip(weights) {
            squares += (get_difference(to_f64(own), to_f64(other)) * weight).powi(2);
        }
        let mut error = self.error + next.error + self.time.end.abs_diff(next.time.start) as f64;
        if !(self.irregularities.is_empty() && next.irregularities.is_empty()) {
            error += length_ns.min(next_length_ns);
        }
        error + squares / (length_ns * next_length_ns * (length_ns + next_length_ns))
    }

    #[inline]
    fn merge(&mut self, next: &Self, error: f64) {
        self.time = self.time.start.min(next.time.start)..self.time.end.max(next.time.end);
        self.enabled_ns = self.enabled_ns.saturating_add(next.enabled_ns);
        self.running_ns = self.running_ns.saturating_add(next.running_ns);
        self.counts
            .iter_mut()
            .zip(&next.counts)
            .for_each(|(own, other)| *own += other);
        for (column, other) in next.irregularities.iter().enumerate() {
            let own = self.get_irregularities(column);
            own.untimed_count += other.untimed_count;
            own.untimed_ns = own.untimed_ns.saturating_add(other.untimed_ns);
            own.missing_count += other.missing_count;
            own.missing_ns = own.missing_ns.saturating_add(other.missing_ns);
        }
        self.has_readings |= next.has_readings;
        self.error = error;
    }
}

/// `GroupData` in `readings.js`. Each list has an item for each bucket.
#[derive(Serialize)]
pub(super) struct EncodedGroup<'a> {
    context: ContextId,
    counters: &'a [CounterId],
    times: Vec<(i64, u64)>,
    enabled_ns: Vec<u64>,
    running_ns: Vec<u64>,
    flags: Vec<u8>,
    /// By column, and then by bucket.
    counts: Vec<Vec<u128>>,
    /// Only the buckets that have any, each with its index.
    irregularities: Vec<(usize, Vec<Irregularities>)>,
}

const HIDES_DETAIL: u8 = 1;
const HAS_NO_READINGS: u8 = 2;

pub(super) struct GroupReadings {
    list: BucketList<ReadingBucket>,
    window: Range<u64>,
    /// Is reused for each reading, to save an allocation.
    scratch: ReadingBucket,
}

impl GroupReadings {
    /// Keeps at most `capacity` buckets. `mean_rates` has each column's events per second.
    pub(super) fn new(
        capacity: usize,
        window: &Range<u64>,
        mean_rates: impl Iterator<Item = f64>,
    ) -> Self {
        let weights: Vec<_> = mean_rates.map(|rate| 1e9 / rate.max(1.0)).collect();
        Self {
            scratch: ReadingBucket {
                counts: vec![0; weights.len()],
                ..ReadingBucket::default()
            },
            list: BucketList::new(capacity, window.clone(), weights),
            window: window.clone(),
        }
    }

    #[inline]
    fn overlaps_window(&self, time: &Range<u64>) -> bool {
        match time.is_empty() {
            true => (self.window.start..=self.window.end).contains(&time.end),
            false => !intersect(time, &self.window).is_empty(),
        }
    }

    #[inline]
    pub(super) fn add_reading(&mut self, reading: &TimedReading<'_>, suspends: &SuspendLog) {
        if !reading.rotation.is_empty() && self.overlaps_window(&reading.rotation) {
            self.list.push(&ReadingBucket {
                time: reading.rotation.clone(),
                enabled_ns: suspends.get_awake_ns(&reading.rotation),
                counts: vec![0; self.scratch.counts.len()],
                ..ReadingBucket::default()
            });
        }
        if !self.overlaps_window(&reading.time) {
            return;
        }
        let bucket = &mut self.scratch;
        let is_enabled = reading.running_ns.is_some() && reading.values.iter().any(Option::is_some);
        bucket.time = reading.time.clone();
        bucket.enabled_ns = if is_enabled {
            suspends.get_awake_ns(&reading.time)
        } else {
            0
        };
        bucket.running_ns = reading.running_ns.unwrap_or(0);
        bucket.has_readings = true;
        bucket.irregularities.clear();
        for (column, &value) in reading.values.iter().enumerate().take(bucket.counts.len()) {
            bucket.counts[column] = 0;
            match (value, reading.running_ns) {
                (Some(count), Some(_)) => bucket.counts[column] = count.into(),
                (Some(count), None) => {
                    let irregularities = bucket.get_irregularities(column);
                    irregularities.untimed_count = count.into();
                    irregularities.untimed_ns = suspends.get_awake_ns(&reading.time);
                }
                (None, running_ns) => {
                    let irregularities = bucket.get_irregularities(column);
                    (irregularities.missing_count, irregularities.missing_ns) =
                        (1, running_ns.unwrap_or(0));
                }
            }
        }
        self.list.push(bucket);
    }

    pub(super) fn encode(self, group: &Group, origin_ns: u64) -> EncodedGroup<'_> {
        let (buckets, mut encoder) = (self.list.buckets, TimeEncoder::new(origin_ns));
        let get_flags = |it: &ReadingBucket| {
            (u8::from(it.error > 0.0) * HIDES_DETAIL)
                | (u8::from(!it.has_readings) * HAS_NO_READINGS)
        };
        let list_counts = |column: usize| buckets.iter().map(|it| it.counts[column]).collect();
        EncodedGroup {
            context: group.context,
            counters: &group.counters,
            times: buckets.iter().map(|it| encoder.encode(&it.time)).collect(),
            enabled_ns: buckets.iter().map(|it| it.enabled_ns).collect(),
            running_ns: buckets.iter().map(|it| it.running_ns).collect(),
            flags: buckets.iter().map(get_flags).collect(),
            counts: (0..group.counters.len()).map(list_counts).collect(),
            irregularities: buckets
                .into_iter()
                .map(|it| it.irregularities)
                .enumerate()
                .filter(|(_, it)| !it.is_empty())
                .collect(),
        }
    }
}
