// SPDX-License-Identifier: GPL-2.0

//! Counter tracks: a counter's rate in each reading, and a metric's value in each step.

use super::{
    packets::{PacketWriter, Track, TrackKind, TrackUuid},
    series::Series,
};
use met_analysis::{intersect, Loss, MetricTracks, StepBatch, Summary, TimedReading};
use met_metrics::{duplicates_total, Metric};
use met_model::{CounterId, Scope};
use std::{collections::BTreeMap, ops::Range};

/// The values of several series for one time.
struct Row {
    time: Range<u64>,
    /// The longest time before it that is timestamp jitter and no gap.
    tolerance_ns: u64,
}

/// The value of one series in a [`Row`].
#[derive(Clone, Copy)]
struct Cell {
    series: usize,
    value: Option<f64>,
    is_estimate: bool,
}

pub(super) struct CounterTracks<'a> {
    summary: &'a Summary,
    metrics: MetricTracks<'a>,
    /// The counters by ID, and then the metrics.
    series: Vec<Series>,
    counters_by_scope: BTreeMap<&'a Scope, Vec<CounterId>>,
    /// For each metric that has a series: its index in the summary, and the counters that it reads.
    metric_inputs: Vec<(usize, Vec<CounterId>)>,
    /// By counter: whether a reading so far has been scaled up from a part of its interval.
    has_scaled_reading: Vec<bool>,
    step_end_ns: u64,
    /// The current row's values in the window.
    values: Vec<(TrackUuid, f64)>,
}

fn format_track_name(metric: &Metric) -> String {
    match (metric.unit.as_str(), metric.is_cumulative) {
        ("", false) => metric.name.clone(),
        (unit, false) => format!("{} ({unit})", metric.name),
        (unit, true) => format!("{} ({unit}/s)", metric.name),
    }
}

impl<'a> CounterTracks<'a> {
    /// Describes the tracks below one root: the totals of metrics, and then a group for each scope.
    pub fn new(writer: &mut PacketWriter, summary: &'a Summary) -> Self {
        let (counters, metrics) = (&summary.registry.counters, &summary.metrics);
        let mut counters_by_scope: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, counter) in counters.iter().enumerate() {
            counters_by_scope
                .entry(&counter.scope)
                .or_default()
                .push(id);
        }
        let group = Track {
            kind: TrackKind::Group,
            ..Track::default()
        };
        let root = writer.add_track(
            0,
            Track {
                name: "met",
                ..group
            },
        );
        let mut parents = BTreeMap::new();
        for (rank, &scope) in (3 * metrics.len() as u32..).zip(counters_by_scope.keys()) {
            let track = Track {
                name: &scope.to_string(),
                parent: Some(root),
                rank,
                ..group
            };
            parents.insert(scope, writer.add_track(0, track));
        }

        let mut series = Vec::new();
        for (index, counter) in (metrics.len()..).zip(counters) {
            let name = counter.name.clone();
            series.push(Series::new(
                writer,
                parents[&counter.scope],
                index,
                name,
                "Events per second.",
            ));
        }
        let mut metric_inputs = Vec::new();
        for (index, metric) in metrics
            .iter()
            .enumerate()
            .filter(|&(index, _)| !duplicates_total(metrics, index))
        {
            metric_inputs.push((index, metric.list_counters()));
            let parent = metric.scope.as_ref().and_then(|scope| parents.get(scope));
            let name = format_track_name(metric);
            series.push(Series::new(
                writer,
                *parent.unwrap_or(&root),
                index,
                name,
                &metric.description,
            ));
        }
        Self {
            summary,
            metrics: MetricTracks::for_timeline(summary),
            series,
            counters_by_scope,
            metric_inputs,
            has_scaled_reading: vec![false; counters.len()],
            step_end_ns: 0,
            values: Vec::new(),
        }
    }

    #[inline]
    pub fn add_reading(&mut self, writer: &mut PacketWriter, reading: &TimedReading<'_>) {
        let (ids, time) = (&reading.group.counters, reading.time.clone());
        let counter_count = self.has_scaled_reading.len();
        // A file that is still being written can have counters that the summary lacks.
        let columns = ids
            .iter()
            .copied()
            .enumerate()
            .filter(move |&(_, id)| id < counter_count);
        let awake_ns = self.summary.suspends.get_awake_ns(&time);
        let is_estimate = reading
            .running_ns
            .is_some_and(|running_ns| running_ns < awake_ns);
        if is_estimate {
            columns
                .clone()
                .for_each(|(_, id)| self.has_scaled_reading[id] = true);
        }
        let cells = columns.map(|(column, series)| Cell {
            series,
            value: reading.get_rate(column),
            is_estimate,
        });
        let tolerance_ns = reading.period_ns.unwrap_or(awake_ns) / 2;
        self.add_row(writer, Row { time, tolerance_ns }, cells);
    }

    pub fn add_steps(&mut self, writer: &mut PacketWriter, steps: &StepBatch) {
        self.metrics.begin_batch(steps);
        let mut columns = Vec::new();
        for &(index, ref inputs) in &self.metric_inputs {
            let is_estimate = self.metrics.is_filled(index)
                || inputs.iter().any(|&id| self.has_scaled_reading[id]);
            columns.push((self.metrics.evaluate(index, steps), is_estimate));
        }
        let first_series = self.has_scaled_reading.len();
        for (step, time) in steps.times.iter().enumerate() {
            // Steps overlap if the PMUs are not read at the same time.
            let time = time.start.max(self.step_end_ns).min(time.end)..time.end;
            self.step_end_ns = self.step_end_ns.max(time.end);
            let cells = columns
                .iter()
                .enumerate()
                .map(|(index, (values, is_estimate))| Cell {
                    series: first_series + index,
                    value: Some(values[step].value).filter(|value| !value.is_nan()),
                    is_estimate: *is_estimate,
                });
            let tolerance_ns = self.summary.suspends.get_awake_ns(&time) / 2;
            self.add_row(writer, Row { time, tolerance_ns }, cells);
        }
    }

    /// Makes a gap of the time without readings around `loss`, however short it is.
    pub fn add_loss(&mut self, loss: &Loss) {
        for &id in self
            .counters_by_scope
            .get(&loss.scope)
            .into_iter()
            .flatten()
        {
            self.series[id].interrupt(loss.time.start);
        }
    }

    pub fn finish(&mut self, writer: &mut PacketWriter) {
        for series in &mut self.series {
            series.finish(writer, self.summary.span.end);
        }
    }

    /// Adds the parts of `row` in which the system was awake.
    #[inline]
    fn add_row(
        &mut self,
        writer: &mut PacketWriter,
        mut row: Row,
        cells: impl Iterator<Item = Cell> + Clone,
    ) {
        for suspend in self.summary.suspends.list_overlaps(row.time.clone()) {
            let awake = Row {
                time: row.time.start..suspend.start,
                ..row
            };
            self.add_awake_row(writer, &awake, cells.clone());
            cells
                .clone()
                .for_each(|cell| self.series[cell.series].interrupt(suspend.start));
            row.time.start = suspend.end;
        }
        self.add_awake_row(writer, &row, cells);
    }

    #[inline]
    fn add_awake_row(
        &mut self,
        writer: &mut PacketWriter,
        row: &Row,
        cells: impl Iterator<Item = Cell>,
    ) {
        if row.time.is_empty() {
            return;
        }
        let is_in_window = !intersect(&row.time, &writer.window).is_empty();
        self.values.clear();
        for cell in cells {
            let series = &mut self.series[cell.series];
            let Some(value) = cell.value else {
                series.interrupt(row.time.start);
                continue;
            };
            series.advance(writer, &row.time, row.tolerance_ns, cell.is_estimate);
            if is_in_window {
                self.values.push(series.set_value(value));
            }
        }
        writer.add_counter_values(row.time.start, &mut self.values);
    }
}
