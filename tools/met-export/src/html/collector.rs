// SPDX-License-Identifier: GPL-2.0

//! The sink that collects all that the HTML report draws, in one pass over the recording.

use super::{
    annotations::{LossTable, MarkerList},
    curve::Curve,
    list_overall_flags,
    phases::PhaseTracks,
    readings::GroupReadings,
    tasks::TaskTracks,
};
use anyhow::Result;
use met_analysis::{
    intersect, Loss, MetricTracks, PhaseSlice, Sink, State, StepBatch, Summary, TaskChange,
    TimedReading,
};
use met_metrics::{duplicates_total, Expr};
use met_model::{CounterRegistry, CpuFrequency, Group, Record, RecordFilter, MAX_CPUS};
use std::{collections::BTreeMap, ops::Range};

/// How many buckets the overall metrics and the event sums share.
const OVERALL_BUCKET_COUNT: usize = 200_000;

/// How many buckets the counters and the metrics of single PMUs and CPUs share. With
/// [`OVERALL_BUCKET_COUNT`], it decides how large a report can be, and how soon it opens.
const DETAIL_BUCKET_COUNT: usize = 600_000;

const FREQUENCY_BUCKET_COUNT: usize = 65_536;

const BUCKETS_PER_SERIES: Range<usize> = 8..65_536;

fn divide_buckets(bucket_count: usize, series_count: usize) -> usize {
    (bucket_count / series_count.max(1)).clamp(BUCKETS_PER_SERIES.start, BUCKETS_PER_SERIES.end)
}

pub(super) struct Frequency {
    /// In MHz.
    pub(super) curve: Curve,
    since_ns: u64,
    megahertz: f64,
}

impl Frequency {
    fn hold_until(&mut self, time_ns: u64, window: &Range<u64>) {
        let time = intersect(&(self.since_ns..time_ns), window);
        if !time.is_empty() {
            self.curve.add_step(&time, self.megahertz, true);
        }
        self.since_ns = self.since_ns.max(time_ns);
    }
}

pub(super) struct Collector<'a> {
    summary: &'a Summary,
    metric_tracks: MetricTracks<'a>,
    /// By group ID.
    pub(super) groups: Vec<GroupReadings>,
    /// By counter ID.
    pub(super) counters: Vec<Curve>,
    /// Each sum of several counters, with its index in the summary and its formula.
    pub(super) event_sums: Vec<(usize, Expr, Curve)>,
    /// Each metric that does not repeat its total, with its index in the summary.
    pub(super) metrics: Vec<(usize, Curve)>,
    pub(super) frequencies: BTreeMap<u32, Frequency>,
    pub(super) phases: PhaseTracks<'a>,
    pub(super) tasks: TaskTracks<'a>,
    pub(super) markers: MarkerList,
    pub(super) losses: LossTable,
}

impl<'a> Collector<'a> {
    pub(super) fn new(summary: &'a Summary) -> Self {
        let (registry, window) = (&summary.registry, &summary.window);
        let sum_indices = summary.overall.event_sums.iter().map(|stats| stats.index);
        let sum_indices: Vec<_> = sum_indices
            .filter(|&index| summary.event_sums[index].counters.len() > 1)
            .collect();
        let metrics = list_overall_flags(summary).enumerate();
        let metrics: Vec<_> = metrics
            .filter(|&(index, _)| !duplicates_total(&summary.metrics, index))
            .collect();

        let overall_count = metrics.iter().filter(|(_, is_overall)| *is_overall).count();
        let column_count: usize = registry
            .groups
            .iter()
            .map(|group| group.counters.len())
            .sum();
        let detail_count = column_count + registry.counters.len() + metrics.len() - overall_count;
        let overall_capacity =
            divide_buckets(OVERALL_BUCKET_COUNT, overall_count + sum_indices.len());
        let detail_capacity = divide_buckets(DETAIL_BUCKET_COUNT, detail_count);
        let make_curve = |is_overall| {
            Curve::new(
                if is_overall {
                    overall_capacity
                } else {
                    detail_capacity
                },
                window,
            )
        };

        let mut mean_rates = vec![0.0; registry.counters.len()];
        for stats in &summary.overall.counters {
            mean_rates[stats.index] = stats.mean_rate.unwrap_or(0.0);
        }
        let make_group = |group: &Group| {
            GroupReadings::new(
                detail_capacity,
                window,
                group.counters.iter().map(|&id| mean_rates[id]),
            )
        };
        let make_sum = |index: usize| {
            let terms = summary.event_sums[index]
                .counters
                .iter()
                .map(|&id| (id, 1.0));
            (index, Expr::Counts(terms.collect()), make_curve(true))
        };
        Self {
            summary,
            metric_tracks: MetricTracks::for_timeline(summary),
            groups: registry.groups.iter().map(make_group).collect(),
            counters: registry
                .counters
                .iter()
                .map(|_| make_curve(false))
                .collect(),
            event_sums: sum_indices.into_iter().map(make_sum).collect(),
            metrics: metrics
                .into_iter()
                .map(|(index, is_overall)| (index, make_curve(is_overall)))
                .collect(),
            frequencies: BTreeMap::new(),
            phases: PhaseTracks::new(summary),
            tasks: TaskTracks::new(summary),
            markers: MarkerList::default(),
            losses: LossTable::default(),
        }
    }

    fn change_frequency(&mut self, change: &CpuFrequency) {
        let (window, cpu_count) = (&self.summary.window, self.frequencies.len() + 1);
        let frequency = self
            .frequencies
            .entry(change.cpu)
            .or_insert_with(|| Frequency {
                curve: Curve::new(divide_buckets(FREQUENCY_BUCKET_COUNT, cpu_count), window),
                since_ns: change.time_ns,
                megahertz: f64::NAN,
            });
        frequency.hold_until(change.time_ns, window);
        frequency.megahertz = f64::from(change.kilohertz) / 1000.0;
    }

    /// Holds each CPU's last frequency until the end of the window.
    pub(super) fn finish_frequencies(&mut self) {
        let (window, capacity) = (
            &self.summary.window,
            divide_buckets(FREQUENCY_BUCKET_COUNT, self.frequencies.len()),
        );
        for frequency in self.frequencies.values_mut() {
            frequency.hold_until(window.end, window);
            frequency.curve.set_capacity(capacity);
        }
    }
}

impl Sink for Collector<'_> {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: true,
            tracepoints: true,
        }
    }

    #[inline]
    fn handle_reading(
        &mut self,
        reading: &TimedReading<'_>,
        _: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        // A file that is still being written can have gained groups since the summary's pass.
        if let Some(group) = self.groups.get_mut(reading.group_id) {
            group.add_reading(reading, &state.suspends);
        }
        Ok(())
    }

    fn handle_steps(&mut self, steps: &StepBatch, _: &CounterRegistry, _: &State) -> Result<()> {
        self.metric_tracks.begin_batch(steps);
        for (id, curve) in self.counters.iter_mut().enumerate() {
            curve.add_rates(&steps.times, steps.get_rates(id).unwrap_or_default());
        }
        for (index, expr, curve) in &mut self.event_sums {
            let is_core = self.summary.event_sums[*index].is_core;
            curve.add_rates(
                &steps.times,
                &expr.evaluate_steps(steps.times.len(), is_core, &|id| steps.get_rates(id)),
            );
        }
        for (index, curve) in &mut self.metrics {
            for (time, step) in steps
                .times
                .iter()
                .zip(self.metric_tracks.evaluate(*index, steps))
            {
                curve.add_step(time, step.value, step.counts_for_peak);
            }
        }
        Ok(())
    }

    fn handle_loss(&mut self, loss: &Loss) -> Result<()> {
        self.losses.add_loss(loss, self.summary);
        Ok(())
    }

    fn handle_phase_end(&mut self, slice: &PhaseSlice, state: &State) -> Result<()> {
        self.phases.add_slice(slice, &state.phases);
        Ok(())
    }

    fn handle_task_change(&mut self, change: &TaskChange, _: &State) -> Result<()> {
        self.tasks.add_change(change);
        Ok(())
    }

    fn handle_record(&mut self, record: &Record<'_>, _: &CounterRegistry, _: &State) -> Result<()> {
        match record {
            Record::Marker(marker) => self.markers.add_marker(marker, self.summary),
            Record::CpuFrequency(change) if change.cpu < MAX_CPUS => self.change_frequency(change),
            _ => {}
        }
        Ok(())
    }
}
