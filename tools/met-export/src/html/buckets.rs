// SPDX-License-Identifier: GPL-2.0

//! A time series in a bounded number of buckets.
//!
//! Nothing is merged until the list is full. After that, neighbours are merged where that adds the
//! least squared error, so a spike or an edge keeps its own buckets.

use std::ops::Range;

/// A bucket that hides detail is at most this many times as long as those of an even division.
const MAX_LENGTH_FACTOR: u64 = 8;

/// The data of one time interval.
pub(super) trait Bucket: Clone {
    /// What [`Self::get_merge_error`] needs besides the two buckets.
    type Weights;

    fn get_time(&self) -> Range<u64>;

    /// Returns the squared error of one bucket that replaces `self` and `next`, or 0 if that loses nothing.
    fn get_merge_error(&self, next: &Self, weights: &Self::Weights) -> f64;

    /// Extends `self` by `next`. `error` is the result of [`Self::get_merge_error`].
    fn merge(&mut self, next: &Self, error: f64);
}

pub(super) struct BucketList<B: Bucket> {
    pub(super) buckets: Vec<B>,
    weights: B::Weights,
    window: Range<u64>,
    capacity: usize,
    max_length_ns: u64,
    /// The largest error of a merged bucket. `None` until the list has been full.
    max_error: Option<f64>,
}

impl<B: Bucket> BucketList<B> {
    /// `capacity` must be at least 8.
    pub(super) fn new(capacity: usize, window: Range<u64>, weights: B::Weights) -> Self {
        let mut list = Self {
            buckets: Vec::new(),
            weights,
            window,
            capacity,
            max_length_ns: 0,
            max_error: None,
        };
        list.set_capacity(capacity);
        list
    }

    pub(super) fn set_capacity(&mut self, capacity: usize) {
        let even_length_ns = (self.window.end - self.window.start) / capacity as u64;
        self.max_length_ns = even_length_ns
            .saturating_add(1)
            .saturating_mul(MAX_LENGTH_FACTOR);
        self.capacity = capacity;
        if self.buckets.len() > capacity {
            self.compact();
        }
    }

    /// Returns the error of merging two buckets, or `None` if they must stay separate. A bucket
    /// that crosses an edge of the window stays separate, so that the window's values are exact.
    #[inline]
    fn get_merge_error(&self, first: &B, second: &B) -> Option<f64> {
        let (start_ns, end_ns) = (first.get_time().start, second.get_time().end);
        let error = first.get_merge_error(second, &self.weights);
        let is_in_window = start_ns >= self.window.start && end_ns <= self.window.end;
        let is_short = end_ns.saturating_sub(start_ns) <= self.max_length_ns;
        (is_in_window && (is_short || error == 0.0)).then_some(error)
    }

    /// Merges `bucket` into the last one if the error allows that, and returns whether it did.
    #[inline]
    fn merge_into_last(&mut self, bucket: &B) -> bool {
        let Some((max_error, last)) = self.max_error.zip(self.buckets.last()) else {
            return false;
        };
        let error = self
            .get_merge_error(last, bucket)
            .filter(|&error| error <= max_error);
        error
            .zip(self.buckets.last_mut())
            .map(|(error, last)| last.merge(bucket, error))
            .is_some()
    }

    #[inline]
    pub(super) fn push(&mut self, bucket: &B) {
        if !self.merge_into_last(bucket) {
            if self.buckets.len() >= self.capacity {
                self.compact();
            }
            self.buckets.push(bucket.clone());
        }
    }

    /// Frees a quarter of the capacity.
    #[cold]
    fn compact(&mut self) {
        while self.buckets.len() > self.capacity / 4 * 3 {
            let pairs = self.buckets.array_windows();
            let mut errors: Vec<_> = pairs
                .filter_map(|[first, second]| self.get_merge_error(first, second))
                .collect();
            // Only readings that are out of order leave no pair to merge.
            if errors.is_empty() {
                self.capacity *= 2;
                return;
            }
            let index = errors.len() / 3;
            let error = *errors.select_nth_unstable_by(index, f64::total_cmp).1;
            self.max_error = Some(error.max(1.25 * self.max_error.unwrap_or(0.0)));
            for bucket in std::mem::take(&mut self.buckets) {
                if !self.merge_into_last(&bucket) {
                    self.buckets.push(bucket);
                }
            }
        }
    }
}

/// Encodes times as the distance from the previous end and the length, which compress well.
pub(super) struct TimeEncoder {
    previous_end_ns: u64,
}

impl TimeEncoder {
    /// The decoded times count from `origin_ns`.
    pub(super) fn new(origin_ns: u64) -> Self {
        Self {
            previous_end_ns: origin_ns,
        }
    }

    pub(super) fn encode(&mut self, time: &Range<u64>) -> (i64, u64) {
        let previous_end_ns = std::mem::replace(&mut self.previous_end_ns, time.end);
        (
            time.start.wrapping_sub(previous_end_ns).cast_signed(),
            time.end - time.start,
        )
    }
}
