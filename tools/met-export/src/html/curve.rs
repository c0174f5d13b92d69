// SPDX-License-Identifier: GPL-2.0

//! A rate, a metric or a frequency in each step. It gives the plots and the peaks.

use super::buckets::{Bucket, BucketList, TimeEncoder};
use met_analysis::intersect;
use serde::Serialize;
use std::ops::Range;

#[derive(Clone)]
struct StepBucket {
    time: Range<u64>,
    /// The sum of the steps' lengths, which weights `mean`.
    measured_ns: f64,
    mean: f64,
    error: f64,
    min: f32,
    max: f32,
    /// The highest value that counts for a peak: negative infinity if no step's value does, and NaN
    /// if no step is wholly in the window.
    peak: f32,
    is_merged: bool,
}

impl Bucket for StepBucket {
    type Weights = ();

    #[inline]
    fn get_time(&self) -> Range<u64> {
        self.time.clone()
    }

    #[inline]
    fn get_merge_error(&self, next: &Self, (): &()) -> f64 {
        let weight = self.measured_ns * next.measured_ns / (self.measured_ns + next.measured_ns);
        let mut error = self.error + next.error + weight * (self.mean - next.mean).powi(2);
        // A shorter distance is the rounding of timestamps.
        let distance_ns = next.time.start.saturating_sub(self.time.end);
        if distance_ns > (next.time.end - next.time.start) / 2 {
            error += distance_ns as f64 * self.mean.abs().max(next.mean.abs()).max(1e-9).powi(2);
        }
        error
    }

    #[inline]
    fn merge(&mut self, next: &Self, error: f64) {
        self.time = self.time.start.min(next.time.start)..self.time.end.max(next.time.end);
        self.measured_ns += next.measured_ns;
        self.mean += (next.mean - self.mean) * next.measured_ns / self.measured_ns;
        (self.min, self.max) = (self.min.min(next.min), self.max.max(next.max));
        (self.peak, self.error, self.is_merged) = (self.peak.max(next.peak), error, true);
    }
}

/// A bucket as `curve.js` reads it. Both forms start with the encoded time and the mean.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum EncodedBucket {
    /// One step, which counts for the peak.
    Step(i64, u64, f32),
    /// Also has the minimum, the maximum, the peak and the flags.
    Full(i64, u64, f32, f32, f32, f32, u8),
}

const IS_MERGED: u8 = 1;
const IS_CLIPPED: u8 = 2;

pub(super) struct Curve {
    list: BucketList<StepBucket>,
    window: Range<u64>,
}

impl Curve {
    /// Keeps at most `capacity` buckets, and drops what is outside `window`.
    pub(super) fn new(capacity: usize, window: &Range<u64>) -> Self {
        Self {
            list: BucketList::new(capacity, window.clone(), ()),
            window: window.clone(),
        }
    }

    pub(super) fn set_capacity(&mut self, capacity: usize) {
        self.list.set_capacity(capacity);
    }

    /// Adds a step, unless `value` is NaN. Steps can overlap, and `time` can be empty.
    #[inline]
    pub(super) fn add_step(&mut self, time: &Range<u64>, value: f64, counts_for_peak: bool) {
        let clipped = intersect(time, &self.window);
        if value.is_nan() || time.start >= self.window.end || time.end <= self.window.start {
            return;
        }
        let mean = value.clamp(f32::MIN.into(), f32::MAX.into());
        self.list.push(&StepBucket {
            measured_ns: (clipped.end - clipped.start).max(1) as f64,
            mean,
            error: 0.0,
            min: mean as f32,
            max: mean as f32,
            peak: match (clipped == *time, counts_for_peak) {
                (false, _) => f32::NAN,
                (true, false) => f32::NEG_INFINITY,
                (true, true) => mean as f32,
            },
            is_merged: false,
            time: clipped,
        });
    }

    /// Adds the steps of a batch, all of which count for the peak.
    pub(super) fn add_rates(&mut self, times: &[Range<u64>], rates: &[f64]) {
        for (time, &rate) in times.iter().zip(rates) {
            self.add_step(time, rate, true);
        }
    }

    pub(super) fn encode(self, origin_ns: u64) -> Vec<EncodedBucket> {
        let mut encoder = TimeEncoder::new(origin_ns);
        let encode_bucket = |bucket: StepBucket| {
            let ((distance_ns, length_ns), mean) =
                (encoder.encode(&bucket.time), bucket.mean as f32);
            let flags = (u8::from(bucket.is_merged) * IS_MERGED)
                | (u8::from(bucket.peak.is_nan()) * IS_CLIPPED);
            match flags == 0 && bucket.peak == mean {
                true => EncodedBucket::Step(distance_ns, length_ns, mean),
                false => EncodedBucket::Full(
                    distance_ns,
                    length_ns,
                    mean,
                    bucket.min,
                    bucket.max,
                    bucket.peak,
                    flags,
                ),
            }
        };
        self.list.buckets.into_iter().map(encode_bucket).collect()
    }
}
