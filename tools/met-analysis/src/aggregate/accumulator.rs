// SPDX-License-Identifier: GPL-2.0

//! What was counted in one window, phase, task or process. Its size does not grow with time.

use super::peak::{find_max, MetricPeak};
use crate::{binding::MetricId, pipeline::TimedReading, rates::StepBatch, tasks::TaskId};
use met_model::{Cause, Context, ContextId, GroupId, Scope};
use std::{
    collections::{BTreeMap, HashMap},
    ops::{AddAssign, Range},
};

/// With more tasks than this in a runtime table, the half that has run least is dropped.
const MAX_RUNTIME_COUNT: usize = 1 << 14;

/// A part of a reading's interval, in ns of awake time from the interval's start.
pub(crate) struct Share {
    pub(crate) part: Range<u64>,
    pub(crate) whole_ns: u64,
}

impl Share {
    /// Returns this share of `duration_ns`. The shares of adjacent parts add up exactly.
    #[inline]
    fn divide_duration(&self, duration_ns: u64) -> u64 {
        if self.part == (0..self.whole_ns) {
            return duration_ns;
        }
        if duration_ns == self.whole_ns {
            return self.part.end - self.part.start;
        }
        let get_until = |time_ns: u64| {
            u128::from(duration_ns) * u128::from(time_ns) / u128::from(self.whole_ns)
        };
        (get_until(self.part.end) - get_until(self.part.start)) as u64
    }

    #[inline]
    fn divide_count(&self, count: u64) -> Count {
        if self.part == (0..self.whole_ns) {
            return Count(u128::from(count) << Count::FRACTION_BITS);
        }
        let ratio = (self.part.end - self.part.start) as f64 / self.whole_ns as f64;
        Count((count as f64 * ratio * Count::ONE) as u128)
    }
}

/// A number of events in fixed point. Whole readings add up exactly, and rounding does not bias
/// the sum of many small shares.
#[derive(Clone, Copy, Default)]
pub(crate) struct Count(u128);

impl Count {
    const FRACTION_BITS: u32 = 32;
    const ONE: f64 = (1_u64 << Self::FRACTION_BITS) as f64;

    pub(crate) fn to_f64(self) -> f64 {
        self.0 as f64 / Self::ONE
    }

    pub(crate) fn round(self) -> u128 {
        ((self.0 >> (Self::FRACTION_BITS - 1)) + 1) >> 1
    }
}

impl AddAssign for Count {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.saturating_add(other.0);
    }
}

/// The readings of one counter that had no value or no interval.
#[derive(Clone, Copy, Default)]
pub(crate) struct Irregularities {
    /// The sum of the counts whose interval is unknown.
    pub(crate) untimed_count: Count,
    pub(crate) missing_sample_count: u64,
    /// The group's time running in the readings that had no value.
    pub(crate) missing_ns: u64,
}

/// The sum of one group's readings.
#[derive(Default)]
pub(crate) struct ReadingSum {
    pub(crate) sample_count: u64,
    pub(crate) enabled_ns: u64,
    pub(crate) running_ns: u64,
    /// The time of the readings that give no rate, which `enabled_ns` lacks.
    pub(crate) untimed_ns: u64,
    /// By column: the sum of the counts whose interval is known.
    pub(crate) counts: Vec<Count>,
    /// By column. Empty until there is an irregular reading.
    pub(crate) irregularities: Vec<Irregularities>,
    /// The serial number of the latest reading, which can arrive in several shares.
    latest_serial: u64,
}

impl ReadingSum {
    #[cold]
    fn get_irregularities(&mut self, column: usize) -> &mut Irregularities {
        self.irregularities
            .resize(self.counts.len(), Irregularities::default());
        &mut self.irregularities[column]
    }
}

#[derive(Default)]
pub(crate) struct GroupAccumulator {
    pub(crate) readings: BTreeMap<GroupId, ReadingSum>,
    /// The highest rate of each counter, in the order of [`Context::counters`].
    pub(crate) counter_peaks: BTreeMap<ContextId, Vec<f64>>,
    /// By index of an event sum.
    pub(crate) event_sum_peaks: BTreeMap<usize, f64>,
    pub(crate) metric_peaks: BTreeMap<MetricId, MetricPeak>,
    pub(crate) losses: BTreeMap<Scope, Cause>,
    pub(crate) duration_ns: u64,
    /// `duration_ns` without suspend.
    pub(crate) awake_ns: u64,
    pub(crate) task_runtimes_ns: HashMap<TaskId, u64>,
    pub(crate) has_dropped_runtimes: bool,
    pub(crate) began_before_recording: bool,
    pub(crate) is_unterminated: bool,
}

impl GroupAccumulator {
    #[inline]
    fn get_sum(&mut self, reading: &TimedReading<'_>) -> &mut ReadingSum {
        self.readings
            .entry(reading.group_id)
            .or_insert_with(|| ReadingSum {
                counts: vec![Count::default(); reading.values.len()],
                ..ReadingSum::default()
            })
    }

    /// Adds a share of the reading with the number `serial`, which counts from 1.
    #[inline]
    pub(crate) fn add_reading(&mut self, reading: &TimedReading<'_>, serial: u64, share: &Share) {
        let sum = self.get_sum(reading);
        let is_new = std::mem::replace(&mut sum.latest_serial, serial) != serial;
        let running_ns = reading.running_ns.map(|it| share.divide_duration(it));
        let mut has_values = false;
        for (column, value) in reading.values.iter().enumerate() {
            has_values |= value.is_some();
            match (*value, running_ns) {
                (Some(count), Some(_)) => sum.counts[column] += share.divide_count(count),
                (Some(count), None) => {
                    sum.get_irregularities(column).untimed_count += share.divide_count(count)
                }
                (None, _) => {
                    let irregularities = sum.get_irregularities(column);
                    irregularities.missing_sample_count += u64::from(is_new);
                    irregularities.missing_ns = irregularities
                        .missing_ns
                        .saturating_add(running_ns.unwrap_or(0));
                }
            }
        }
        sum.sample_count += u64::from(is_new);
        sum.running_ns = sum.running_ns.saturating_add(running_ns.unwrap_or(0));
        // The time of a gap is not scaled into an estimate.
        if has_values {
            let time_ns = if running_ns.is_some() {
                &mut sum.enabled_ns
            } else {
                &mut sum.untimed_ns
            };
            *time_ns = time_ns.saturating_add(share.part.end - share.part.start);
        }
    }

    /// Adds time in which the context of `reading` was enabled, but had no group scheduled.
    pub(crate) fn add_rotation(&mut self, reading: &TimedReading<'_>, duration_ns: u64) {
        let sum = self.get_sum(reading);
        sum.enabled_ns = sum.enabled_ns.saturating_add(duration_ns);
    }

    pub(crate) fn add_counter_peaks(
        &mut self,
        (id, context): (ContextId, &Context),
        steps: &StepBatch,
        run: Range<usize>,
    ) {
        let peaks = self.counter_peaks.entry(id).or_default();
        peaks.resize(context.counters.len(), 0.0);
        for (peak, &counter) in peaks.iter_mut().zip(&context.counters) {
            if let Some(rates) = steps.get_rates(counter) {
                *peak = peak.max(find_max(&rates[run.clone()]));
            }
        }
    }

    pub(crate) fn add_loss(&mut self, scope: &Scope, cause: Cause) {
        if !self.losses.contains_key(scope) {
            self.losses.insert(scope.clone(), cause);
        }
    }

    pub(crate) fn add_duration(&mut self, duration_ns: u64, awake_ns: u64) {
        self.duration_ns = self.duration_ns.saturating_add(duration_ns);
        self.awake_ns = self.awake_ns.saturating_add(awake_ns);
    }

    pub(crate) fn add_task_runtime(&mut self, task: TaskId, runtime_ns: u64) {
        if runtime_ns == 0 {
            return;
        }
        if self.task_runtimes_ns.len() == MAX_RUNTIME_COUNT {
            let mut runtimes: Vec<_> = self.task_runtimes_ns.drain().collect();
            runtimes.sort_unstable_by_key(|&(task, runtime_ns)| (runtime_ns, task));
            self.task_runtimes_ns
                .extend(runtimes.into_iter().skip(MAX_RUNTIME_COUNT / 2));
            self.has_dropped_runtimes = true;
        }
        let sum = self.task_runtimes_ns.entry(task).or_default();
        *sum = sum.saturating_add(runtime_ns);
    }
}
