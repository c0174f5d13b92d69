// SPDX-License-Identifier: GPL-2.0

//! The rates of all counters on one time axis, with one step for each sampling period.
//!
//! A context switch or a flush can split a period into short readings, whose rates show mostly the
//! clock's error. So a counter's readings are summed until they cover over 3/4 of a period.

use crate::pipeline::TimedReading;
use met_model::{ContextId, CounterId, CounterRegistry};
use std::ops::Range;

/// The period that is assumed for readings that have none.
const NOMINAL_PERIOD_NS: u64 = 1_000_000;

/// A batch has about this many rates, within the limits of `STEPS_PER_BATCH`.
const RATES_PER_BATCH: usize = 1 << 19;
const STEPS_PER_BATCH: Range<usize> = 16..512;

/// Returns the time that readings must exceed to give a rate at `period_ns`.
fn get_min_step_ns(period_ns: u64) -> u64 {
    period_ns / 4 * 3
}

/// Returns the time that a whole recording must exceed to give a mean rate.
pub(crate) fn get_min_recording_ns(period_ns: Option<u64>) -> u64 {
    get_min_step_ns(
        period_ns
            .unwrap_or(NOMINAL_PERIOD_NS)
            .min(NOMINAL_PERIOD_NS),
    )
}

/// Consecutive steps, which are processed together for speed.
#[derive(Default)]
pub struct StepBatch {
    /// The time that each step's readings cover. The ends ascend, but neighbours can overlap.
    pub times: Vec<Range<u64>>,
    /// Events per second, by counter and then by step. NaN where nothing was measured.
    rates: Vec<Vec<f64>>,
    /// The time running behind each rate, by counter and step. Empty for a counter that is not multiplexed.
    running_ns: Vec<Vec<u64>>,
    /// The contexts that have had a gap or lost data, each with the time that it started.
    pub(crate) interruptions: Vec<(ContextId, u64)>,
    /// No later step or reading of a counting context starts before this time.
    pub(crate) complete_until_ns: u64,
}

impl StepBatch {
    /// Returns the events per second of `counter` in each step, with NaN where nothing was
    /// measured. Returns `None` if the counter has had no reading yet.
    #[inline]
    pub fn get_rates(&self, counter: CounterId) -> Option<&[f64]> {
        self.rates.get(counter).map(Vec::as_slice)
    }

    /// Returns whether multiplexing scheduled all `counters` for the same time in `step`.
    pub(crate) fn was_coscheduled(&self, counters: &[CounterId], step: usize) -> bool {
        let mut times = counters
            .iter()
            .map(|&id| self.running_ns.get(id)?.get(step));
        let first = times.next().flatten();
        first.is_some_and(|&running_ns| running_ns > 0) && times.all(|time| time == first)
    }
}

/// The sum of consecutive readings of one counter.
#[derive(Clone, Copy, Default)]
struct TimedCount {
    count: f64,
    running_ns: u64,
    start_ns: u64,
    end_ns: u64,
}

impl TimedCount {
    #[inline]
    fn append(&mut self, later: Self) {
        if self.running_ns == 0 {
            self.start_ns = later.start_ns;
        }
        self.count += later.count;
        self.running_ns = self.running_ns.saturating_add(later.running_ns);
        self.end_ns = later.end_ns;
    }
}

#[derive(Clone, Default)]
struct CounterState {
    /// The readings that no step has used yet.
    pending: TimedCount,
    /// Readings that came after `pending` had a whole period, and so belong to the next step.
    deferred: TimedCount,
    /// The readings that gave the latest rate.
    latest: TimedCount,
    period_ns: u64,
    is_multiplexed: bool,
    /// Whether the latest step has no rate for it.
    is_behind: bool,
}

impl CounterState {
    #[inline]
    fn has_rate(&self) -> bool {
        self.pending.running_ns > get_min_step_ns(self.period_ns)
    }

    /// Returns whether the pending readings are closer to `period_ns` without a further `running_ns`.
    #[inline]
    fn is_step_complete(&self, running_ns: u64, period_ns: u64) -> bool {
        self.has_rate()
            && (self.deferred.running_ns > 0
                || self.pending.running_ns.saturating_add(running_ns / 2) >= period_ns)
    }

    /// Returns the rate of the pending readings, and gives it to the earlier steps that they cover.
    #[inline]
    fn take_rate(&mut self, rates: &mut [f64], times: &[Range<u64>]) -> f64 {
        self.latest = std::mem::replace(&mut self.pending, std::mem::take(&mut self.deferred));
        let rate = self.latest.count * 1e9 / self.latest.running_ns as f64;
        if std::mem::take(&mut self.is_behind) {
            let start_ns = self.latest.start_ns.saturating_add(self.period_ns / 2);
            let steps = rates.iter_mut().zip(times).rev();
            let covered = steps.take_while(|(old, time)| old.is_nan() && time.end > start_ns);
            covered.for_each(|(old, _)| *old = rate);
        }
        rate
    }
}

#[derive(Default)]
pub(crate) struct RateEngine {
    counters: Vec<CounterState>,
    /// How many of the registry's groups `counters` reflects.
    group_count: usize,
    /// The end of the current step, in awake time. It lies between two ticks, which keeps a tick in one step.
    step_end_ns: Option<u64>,
    /// The context whose readings show when the ticks are.
    reference_context: Option<ContextId>,
    batch: StepBatch,
}

impl RateEngine {
    /// Adds a reading that ends at `awake_ns` on a clock that stops in suspend, as the module's timer
    /// does. Returns whether the batch is full.
    #[inline]
    pub(crate) fn add_reading(
        &mut self,
        reading: &TimedReading<'_>,
        awake_ns: u64,
        registry: &CounterRegistry,
    ) -> bool {
        if registry.groups.len() > self.group_count {
            self.add_counters(registry);
        }
        let period_ns = reading.period_ns.unwrap_or(NOMINAL_PERIOD_NS).max(1);
        let is_late = self
            .step_end_ns
            .is_some_and(|end_ns| end_ns.saturating_sub(awake_ns) > period_ns);
        if is_late && self.fill_closed_steps(reading, period_ns) {
            return false;
        }
        let has_closed_step = self.advance_step(reading, awake_ns, period_ns);
        if let Some(running_ns) = reading.running_ns {
            for (&id, value) in reading.group.counters.iter().zip(reading.values) {
                let (counter, Some(count)) = (&mut self.counters[id], *value) else {
                    continue;
                };
                let sum = if counter.is_step_complete(running_ns, period_ns) {
                    &mut counter.deferred
                } else {
                    &mut counter.pending
                };
                sum.append(TimedCount {
                    count: count as f64,
                    running_ns,
                    start_ns: reading.time.start,
                    end_ns: reading.time.end,
                });
                counter.period_ns = period_ns;
            }
        }
        has_closed_step && self.is_batch_full()
    }

    /// Gives the rates of `reading` to the closed steps that it covers, and returns whether there are
    /// any. In text, a reading is known only with its stream's next line, which can be much later.
    #[cold]
    fn fill_closed_steps(&mut self, reading: &TimedReading<'_>, period_ns: u64) -> bool {
        let batch = &mut self.batch;
        let find_step = |time_ns: u64| {
            batch
                .times
                .partition_point(|it| it.end <= time_ns.saturating_add(period_ns / 2))
        };
        let steps = find_step(reading.time.start)..find_step(reading.time.end);
        let is_unmeasured = |&id: &CounterId| {
            self.counters[id].pending.running_ns == 0
                && batch.rates[id][steps.clone()]
                    .iter()
                    .all(|rate| rate.is_nan())
        };
        let running_ns = reading.running_ns.unwrap_or(0);
        if steps.is_empty()
            || running_ns <= get_min_step_ns(period_ns)
            || !reading.group.counters.iter().all(is_unmeasured)
        {
            return false;
        }
        for (column, &id) in reading.group.counters.iter().enumerate() {
            batch.rates[id][steps.clone()].fill(reading.get_rate(column).unwrap_or(f64::NAN));
            if let Some(times_ns) = batch.running_ns[id].get_mut(steps.clone()) {
                times_ns.fill(running_ns);
            }
        }
        true
    }

    pub(crate) fn interrupt_context(&mut self, context: ContextId, time_ns: u64) {
        // A sink that needs no steps never clears the batch.
        if !self.counters.is_empty() {
            self.batch.interruptions.push((context, time_ns));
        }
    }

    pub(crate) fn close_step_before(&mut self, awake_ns: u64) {
        if self.step_end_ns.is_some_and(|end_ns| end_ns <= awake_ns) {
            self.close_step();
        }
    }

    /// Closes the last step. Readings that are too short for a rate join the step before them.
    pub(crate) fn finish(&mut self) {
        // The second call closes the step of any deferred readings.
        self.close_step();
        self.close_step();
        for counter in self
            .counters
            .iter_mut()
            .filter(|it| it.pending.running_ns > 0)
        {
            counter.latest.append(counter.pending);
            counter.pending = counter.latest;
            counter.period_ns = counter.period_ns.min(NOMINAL_PERIOD_NS);
        }
        self.close_step();
    }

    /// Returns the closed steps. No counting context has a later reading that starts before `counted_until_ns`.
    pub(crate) fn complete_batch(&mut self, counted_until_ns: u64) -> &StepBatch {
        let pending = self.counters.iter().filter(|it| it.pending.running_ns > 0);
        self.batch.complete_until_ns = pending
            .map(|it| it.pending.start_ns)
            .fold(counted_until_ns, u64::min);
        &self.batch
    }

    pub(crate) fn clear_batch(&mut self) {
        self.batch.times.clear();
        self.batch.rates.iter_mut().for_each(Vec::clear);
        self.batch.running_ns.iter_mut().for_each(Vec::clear);
        self.batch.interruptions.clear();
    }

    /// A batch can grow to twice its size while a late reading could still fill in its steps.
    fn is_batch_full(&self) -> bool {
        let capacity = (RATES_PER_BATCH / self.counters.len().max(1))
            .clamp(STEPS_PER_BATCH.start, STEPS_PER_BATCH.end);
        let is_late = |it: &CounterState| it.is_behind && !it.is_multiplexed;
        match self.batch.times.len() / capacity {
            0 => false,
            1 => !self.counters.iter().any(is_late),
            _ => true,
        }
    }

    #[cold]
    fn add_counters(&mut self, registry: &CounterRegistry) {
        let (counter_count, step_count) = (registry.counters.len(), self.batch.times.len());
        let new_counter = CounterState {
            is_behind: true,
            ..CounterState::default()
        };
        self.counters.resize(counter_count, new_counter);
        self.batch
            .rates
            .resize(counter_count, vec![f64::NAN; step_count]);
        self.batch.running_ns.resize(counter_count, Vec::new());
        for &id in registry.groups[self.group_count..]
            .iter()
            .flat_map(|it| &it.counters)
        {
            self.counters[id].is_multiplexed = registry.counters[id].is_multiplexed;
        }
        self.group_count = registry.groups.len();
    }

    /// Closes the current step if `reading` belongs to a later one, and returns whether it did.
    #[inline]
    fn advance_step(&mut self, reading: &TimedReading<'_>, time_ns: u64, period_ns: u64) -> bool {
        let running_ns = reading.running_ns.unwrap_or(0);
        let midpoint_ns = time_ns.saturating_add(period_ns / 2);
        let mut end_ns = *self.step_end_ns.get_or_insert(midpoint_ns);
        let first_counter = reading.group.counters.first().map(|&id| &self.counters[id]);
        let is_second_in_step = running_ns > get_min_step_ns(period_ns)
            && first_counter.is_some_and(CounterState::has_rate);
        // Until a reading has shown when the ticks are, only the length of the readings ends a step.
        let closes_step = match self.reference_context {
            Some(_) => time_ns >= end_ns || is_second_in_step,
            None => {
                is_second_in_step
                    || first_counter.is_some_and(|it| it.is_step_complete(running_ns, period_ns))
            }
        };
        if closes_step {
            self.close_step();
            end_ns = match time_ns.checked_sub(end_ns) {
                Some(excess_ns) => time_ns.saturating_add(period_ns - excess_ns % period_ns),
                None => midpoint_ns,
            };
        }
        // In text, a reading can come long after those of other contexts.
        let is_current = end_ns.saturating_sub(time_ns) <= period_ns;
        let is_tick = running_ns.abs_diff(period_ns) <= period_ns / 32;
        let context = reading.group.context;
        let is_reference =
            is_current && is_tick && *self.reference_context.get_or_insert(context) == context;
        if is_reference || self.reference_context.is_none() {
            end_ns = midpoint_ns;
        }
        self.step_end_ns = Some(end_ns);
        closes_step
    }

    fn close_step(&mut self) {
        let batch = &mut self.batch;
        let (mut start_ns, mut end_ns, mut period_ns) = (u64::MAX, 0, 0);
        for counter in self.counters.iter().filter(|it| it.has_rate()) {
            start_ns = start_ns.min(counter.pending.start_ns);
            end_ns = end_ns.max(counter.pending.end_ns);
            period_ns = counter.period_ns;
        }
        if start_ns > end_ns {
            return;
        }
        // A reading that covers earlier steps fills those in, and does not lengthen this step.
        if let Some(previous) = batch.times.last() {
            start_ns = start_ns
                .max(previous.end.saturating_sub(period_ns))
                .min(end_ns);
        }

        let columns = batch.rates.iter_mut().zip(&mut batch.running_ns);
        for (counter, (rates, running_ns)) in self.counters.iter_mut().zip(columns) {
            let has_rate = counter.has_rate();
            if counter.is_multiplexed {
                running_ns.resize(batch.times.len(), 0);
                running_ns.push(if has_rate {
                    counter.pending.running_ns
                } else {
                    0
                });
            }
            let rate = if has_rate {
                counter.take_rate(rates, &batch.times)
            } else {
                counter.is_behind = true;
                // Readings from before a pause must not join those after it.
                if end_ns.saturating_sub(counter.pending.end_ns)
                    > counter.period_ns.saturating_mul(2)
                {
                    counter.pending = TimedCount::default();
                }
                f64::NAN
            };
            rates.push(rate);
        }
        batch.times.push(start_ns..end_ns);
    }
}
