// SPDX-License-Identifier: GPL-2.0

//! From an accumulator to the statistics of its counters, event sums and metrics.

mod event_sums;
mod metrics;

pub use metrics::CoscheduledColumns;

use super::{CounterStats, GroupSummary};
use crate::{
    aggregate::{
        accumulator::{Count, GroupAccumulator, ReadingSum},
        peak::WeightStats,
    },
    binding::{MetricBinder, MetricId},
};
use met_metrics::Metric;
use met_model::{
    to_seconds, Cause, ContextId, Counter, CounterId, CounterRegistry, Quality, Value,
};
use metrics::find_coscheduled_columns;
use std::collections::HashMap;

/// One counter's sum over several groups.
#[derive(Clone, Copy, Default)]
struct CounterSum {
    timed_count: Count,
    untimed_count: Count,
    running_ns: u64,
    untimed_ns: u64,
    sample_count: u64,
    missing_count: u64,
}

impl CounterSum {
    fn add_column(&mut self, readings: &ReadingSum, column: usize) {
        let irregularities = readings
            .irregularities
            .get(column)
            .copied()
            .unwrap_or_default();
        self.timed_count += readings.counts[column];
        self.untimed_count += irregularities.untimed_count;
        self.running_ns = self
            .running_ns
            .saturating_add(readings.running_ns - irregularities.missing_ns);
        self.untimed_ns = self.untimed_ns.saturating_add(readings.untimed_ns);
        self.sample_count += readings.sample_count;
        self.missing_count += irregularities.missing_sample_count;
    }

    fn get_rate(&self) -> Option<f64> {
        (self.running_ns > 0).then(|| self.timed_count.to_f64() * 1e9 / self.running_ns as f64)
    }
}

pub(crate) struct Summarizer<'a> {
    binder: &'a MetricBinder,
    registry: &'a CounterRegistry,
    metrics: &'a [Metric],
    counter_order: Vec<CounterId>,
    /// By counter: its index in `counter_order`.
    counter_ranks: Vec<usize>,
    coscheduled_columns: Vec<CoscheduledColumns>,
    /// By metric ID.
    min_peak_weights: Vec<Option<f64>>,
    /// By metric ID: its index in `metrics`, and the index of its total.
    metric_indices: HashMap<MetricId, usize>,
    total_indices: HashMap<MetricId, usize>,
    /// By counter: whether the recording is too short for a rate.
    is_too_short: Vec<bool>,
    /// The current group's sums and rates by counter, and its times by context. Only the
    /// entries of its contexts are set, so that a task on one CPU is cheap on a large machine.
    sums: Vec<CounterSum>,
    rates: Vec<Option<f64>>,
    enabled_ns: Vec<u64>,
    untimed_ns: Vec<u64>,
}

impl<'a> Summarizer<'a> {
    pub(crate) fn new(
        binder: &'a MetricBinder,
        registry: &'a CounterRegistry,
        metrics: &'a [Metric],
        weights: &[WeightStats],
    ) -> Self {
        let (counter_order, counter_count) = (
            Counter::sort_by_scope(&registry.counters),
            registry.counters.len(),
        );
        let mut counter_ranks = vec![0; counter_count];
        counter_order
            .iter()
            .enumerate()
            .for_each(|(rank, &id)| counter_ranks[id] = rank);
        let mut groups_by_context = vec![Vec::new(); registry.contexts.len()];
        for (id, group) in registry.groups.iter().enumerate() {
            groups_by_context[group.context].push(id);
        }
        let indices: HashMap<_, _> = metrics
            .iter()
            .enumerate()
            .map(|(index, it)| (&it.name, index))
            .collect();
        let map_ids = |get_name: fn(&Metric) -> &String| {
            let bound = binder.metrics.iter();
            bound
                .filter_map(|(id, it)| Some((*id, *indices.get(get_name(&it.metric))?)))
                .collect()
        };
        Self {
            binder,
            registry,
            metrics,
            counter_order,
            counter_ranks,
            coscheduled_columns: metrics
                .iter()
                .map(|it| find_coscheduled_columns(it, registry, &groups_by_context))
                .collect(),
            min_peak_weights: weights.iter().map(WeightStats::get_min_weight).collect(),
            metric_indices: map_ids(|metric| &metric.name),
            total_indices: map_ids(|metric| &metric.base_name),
            is_too_short: vec![false; counter_count],
            sums: vec![CounterSum::default(); counter_count],
            rates: vec![None; counter_count],
            enabled_ns: vec![0; registry.contexts.len()],
            untimed_ns: vec![0; registry.contexts.len()],
        }
    }

    /// Gives no rate to a counter whose time running in `whole` is at most `min_running_ns`.
    pub(crate) fn forbid_short_rates(&mut self, whole: &GroupAccumulator, min_running_ns: u64) {
        let contexts = self.load_sums(whole);
        self.is_too_short = self
            .sums
            .iter()
            .map(|sum| sum.running_ns <= min_running_ns)
            .collect();
        self.clear_sums(&contexts);
    }

    /// Returns the counter order, and by metric the coscheduled columns and the minimum peak weight.
    pub(crate) fn into_tables(self) -> (Vec<CounterId>, Vec<CoscheduledColumns>, Vec<Option<f64>>) {
        let mut min_peak_weights = vec![None; self.metrics.len()];
        for (&id, &index) in &self.metric_indices {
            min_peak_weights[index] = self.min_peak_weights.get(id).copied().flatten();
        }
        (
            self.counter_order,
            self.coscheduled_columns,
            min_peak_weights,
        )
    }

    /// Returns the contexts that have readings in `group`.
    fn load_sums(&mut self, group: &GroupAccumulator) -> Vec<ContextId> {
        let mut contexts = Vec::new();
        for (&id, readings) in &group.readings {
            let definition = &self.registry.groups[id];
            contexts.push(definition.context);
            self.enabled_ns[definition.context] =
                self.enabled_ns[definition.context].saturating_add(readings.enabled_ns);
            self.untimed_ns[definition.context] =
                self.untimed_ns[definition.context].saturating_add(readings.untimed_ns);
            for (column, &counter) in definition.counters.iter().enumerate() {
                self.sums[counter].add_column(readings, column);
            }
        }
        contexts.sort_unstable();
        contexts.dedup();
        contexts
    }

    fn clear_sums(&mut self, contexts: &[ContextId]) {
        for &context in contexts {
            (self.enabled_ns[context], self.untimed_ns[context]) = (0, 0);
            for &id in &self.registry.contexts[context].counters {
                (self.sums[id], self.rates[id]) = Default::default();
            }
        }
    }

    /// Sets `rates` for `counters`. A task's multiplexed event that never ran on one of its CPUs
    /// gets the rate that the task had on the others.
    fn load_rates(&mut self, counters: &[CounterId], is_task: bool) {
        let mut pooled_sums = HashMap::<_, CounterSum>::new();
        for &id in counters {
            self.rates[id] = self.sums[id].get_rate().filter(|_| !self.is_too_short[id]);
            if is_task && self.registry.counters[id].is_multiplexed {
                let pooled = pooled_sums
                    .entry(self.binder.event_sum_indices[id])
                    .or_default();
                pooled.timed_count += self.sums[id].timed_count;
                pooled.running_ns = pooled.running_ns.saturating_add(self.sums[id].running_ns);
            }
        }
        for &id in counters.iter().filter(|_| !pooled_sums.is_empty()) {
            if self.is_unscheduled(id) {
                self.rates[id] = pooled_sums
                    .get(&self.binder.event_sum_indices[id])
                    .and_then(CounterSum::get_rate);
            }
        }
    }

    fn get_enabled_ns(&self, id: CounterId) -> u64 {
        self.enabled_ns[self.registry.counters[id].context]
    }

    /// Returns the time to which an estimate is scaled, which includes other groups' readings without a rate.
    fn get_scaled_ns(&self, id: CounterId) -> u64 {
        let untimed_ns = self.untimed_ns[self.registry.counters[id].context]
            .saturating_sub(self.sums[id].untimed_ns);
        self.get_enabled_ns(id).saturating_add(untimed_ns)
    }

    /// Returns whether multiplexing never scheduled the counter while its context was enabled.
    fn is_unscheduled(&self, id: CounterId) -> bool {
        self.registry.counters[id].is_multiplexed
            && self.sums[id].running_ns == 0
            && self.get_scaled_ns(id) > 0
    }

    /// Returns the quality of a counter's value that rests on `running_ns`, without the group's own.
    fn get_quality(&self, group: &GroupAccumulator, id: CounterId, running_ns: u64) -> Quality {
        let (counter, enabled_ns) = (&self.registry.counters[id], self.get_scaled_ns(id));
        let missing = (self.sums[id].missing_count > 0).then_some(Cause::Gap);
        let not_counted =
            (self.is_unscheduled(id) && self.rates[id].is_none()).then_some(Cause::NotCounted);
        Quality {
            running_ratio: (counter.is_multiplexed && running_ns < enabled_ns)
                .then(|| running_ns as f64 / enabled_ns as f64),
            incomplete: missing
                .or(group.losses.get(&counter.scope).copied())
                .or(not_counted),
        }
    }

    fn summarize_counter(
        &self,
        group: &GroupAccumulator,
        id: CounterId,
        quality: Quality,
    ) -> Option<CounterStats> {
        let (sum, mean_rate) = (self.sums[id], self.rates[id]);
        if sum.sample_count == 0 && mean_rate.is_none() {
            return None;
        }
        let quality = quality.combine(self.get_quality(group, id, sum.running_ns));
        let timed_count = match (quality.running_ratio, sum.get_rate().or(mean_rate)) {
            (Some(_), Some(rate)) => (rate * to_seconds(self.get_scaled_ns(id))).round() as u128,
            _ => sum.timed_count.round(),
        };
        let context = self.registry.counters[id].context;
        let column = self.registry.contexts[context]
            .counters
            .partition_point(|&it| it < id);
        let peak = group
            .counter_peaks
            .get(&context)
            .and_then(|peaks| peaks.get(column));
        Some(CounterStats {
            index: id,
            total: timed_count.saturating_add(sum.untimed_count.round()),
            mean_rate,
            peak_rate: mean_rate.map(|mean| mean.max(peak.copied().unwrap_or(0.0))),
            sample_count: sum.sample_count,
            missing_count: sum.missing_count,
            running_ns: sum.running_ns,
            quality,
        })
    }

    /// Returns the statistics of `group`, without a name or task runtimes. `quality` applies to all values.
    pub(crate) fn summarize(
        &mut self,
        group: &GroupAccumulator,
        quality: Quality,
        is_task: bool,
    ) -> GroupSummary {
        let contexts = self.load_sums(group);
        let mut ids: Vec<_> = contexts
            .iter()
            .flat_map(|&it| self.registry.contexts[it].counters.iter().copied())
            .collect();
        ids.sort_unstable_by_key(|&id| self.counter_ranks[id]);
        self.load_rates(&ids, is_task);

        // A task runs on one CPU at a time, but the window and phases span all contexts at once.
        let enabled_ns = contexts.iter().map(|&context| self.enabled_ns[context]);
        let enabled_ns = enabled_ns.fold(
            0,
            if is_task {
                u64::saturating_add
            } else {
                u64::max
            },
        );
        let seconds = to_seconds(enabled_ns);
        let counters: Vec<_> = ids
            .iter()
            .filter_map(|&id| self.summarize_counter(group, id, quality))
            .collect();
        let summary = GroupSummary {
            name: String::new(),
            seconds: Value {
                number: to_seconds(if group.duration_ns > 0 {
                    group.duration_ns
                } else {
                    enabled_ns
                }),
                quality,
            },
            event_sums: self.summarize_event_sums(group, &counters, seconds),
            metrics: self.summarize_metrics(group, quality, seconds, is_task),
            counters,
            task_runtimes: Vec::new(),
            began_before_recording: group.began_before_recording,
            is_unterminated: group.is_unterminated,
        };
        self.clear_sums(&contexts);
        summary
    }
}
