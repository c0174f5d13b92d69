// SPDX-License-Identifier: GPL-2.0

//! The statistics of metrics.

use super::{CounterSum, Summarizer};
use crate::{
    aggregate::accumulator::GroupAccumulator, steps::list_multiplexed_sets, summary::MetricStats,
};
use met_metrics::Metric;
use met_model::{to_seconds, CounterId, CounterRegistry, GroupId, Quality};
use std::collections::HashMap;

/// For each multiplexed counter of a ratio: its column in each group that has all of the ratio's
/// counters of that context. The ratio's mean uses only those columns, because the load can differ
/// in other intervals. A counter that is absent here uses all its readings.
pub type CoscheduledColumns = HashMap<CounterId, Vec<(GroupId, usize)>>;

pub(super) fn find_coscheduled_columns(
    metric: &Metric,
    registry: &CounterRegistry,
    groups_by_context: &[Vec<GroupId>],
) -> CoscheduledColumns {
    let mut columns = CoscheduledColumns::new();
    // A sum, such as a bandwidth, is best estimated from all readings.
    if metric.expr.is_linear() {
        return columns;
    }
    for set in list_multiplexed_sets(metric, &registry.counters) {
        for &group in &groups_by_context[registry.counters[set[0]].context] {
            let find_column = |id| {
                registry.groups[group]
                    .counters
                    .iter()
                    .position(|it| it == id)
            };
            for (&id, column) in set.iter().zip(
                set.iter()
                    .map(find_column)
                    .collect::<Option<Vec<_>>>()
                    .unwrap_or_default(),
            ) {
                columns.entry(id).or_default().push((group, column));
            }
        }
    }
    columns
}

impl Summarizer<'_> {
    /// Returns the mean of the metric at `index` over `seconds`, and its quality.
    fn evaluate_mean(
        &self,
        group: &GroupAccumulator,
        index: usize,
        seconds: f64,
    ) -> (Option<f64>, Quality) {
        let (metric, quality) = (
            &self.metrics[index],
            std::cell::Cell::new(Quality::default()),
        );
        let get_count = |id: CounterId| {
            let (counter, enabled_ns) = (&self.registry.counters[id], self.get_enabled_ns(id));
            let (mut rate, mut running_ns) = (self.rates[id], self.sums[id].running_ns);
            if counter.is_multiplexed
                && enabled_ns > 0
                && let Some(columns) = self.coscheduled_columns[index].get(&id)
            {
                let mut sum = CounterSum::default();
                for (readings, column) in columns
                    .iter()
                    .filter_map(|(it, column)| Some((group.readings.get(it)?, *column)))
                {
                    sum.add_column(readings, column);
                }
                (rate, running_ns) = (
                    sum.get_rate().filter(|_| !self.is_too_short[id]),
                    sum.running_ns,
                );
            }
            quality.set(
                quality
                    .get()
                    .combine(self.get_quality(group, id, running_ns)),
            );
            // Gaps and multiplexing must not dilute a ratio, so each rate is taken for the same time.
            let seconds = if counter.scope.cpu().is_some() {
                to_seconds(enabled_ns)
            } else {
                seconds
            };
            rate.map_or(f64::NAN, |rate| rate * seconds)
        };
        let mean = metric.expr.evaluate(seconds, metric.is_core, &get_count);
        (Some(mean).filter(|mean| mean.is_finite()), quality.get())
    }

    pub(super) fn summarize_metrics(
        &self,
        group: &GroupAccumulator,
        quality: Quality,
        seconds: f64,
        is_task: bool,
    ) -> Vec<MetricStats> {
        // A task's peak is the highest on any CPU.
        let indices = if is_task {
            &self.total_indices
        } else {
            &self.metric_indices
        };
        let mut peaks = HashMap::new();
        for (id, candidates) in &group.metric_peaks {
            let peak =
                self.min_peak_weights[*id].and_then(|min_weight| candidates.get_peak(min_weight));
            if let Some((&index, peak)) = indices.get(id).zip(peak) {
                peaks
                    .entry(index)
                    .and_modify(|it: &mut f64| *it = it.max(peak))
                    .or_insert(peak);
            }
        }
        let summarize = |(index, _)| {
            let (mean, input_quality) = self.evaluate_mean(group, index, seconds);
            MetricStats {
                index,
                mean,
                peak: mean
                    .zip(peaks.get(&index))
                    .map(|(mean, peak)| peak.max(mean)),
                quality: quality.combine(input_quality),
            }
        };
        let metrics = self.metrics.iter().enumerate();
        metrics
            .filter(|(_, it)| !is_task || (it.is_core && it.scope.is_none()))
            .map(summarize)
            .collect()
    }
}
