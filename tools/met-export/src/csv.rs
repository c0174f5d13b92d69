// SPDX-License-Identifier: GPL-2.0

//! CSV for scripts and spreadsheets.

use crate::{json::list_exported_rows, text::Breakdown};
use anyhow::{anyhow, Result};
use met_analysis::{
    format_names, Comparison, GroupSummary, MetricTracks, Sink, State, StepBatch, Summary,
    TimedReading,
};
use met_model::{to_seconds, CounterRegistry, Quality};
use met_trace::Recording;
use serde::Serialize;
use std::{borrow::Cow, io::Write};

struct CsvWriter<'a>(csv::Writer<&'a mut dyn Write>);

impl<'a> CsvWriter<'a> {
    fn new(out: &'a mut dyn Write, titles: impl Serialize) -> Result<Self> {
        let mut this = Self(
            csv::WriterBuilder::new()
                .has_headers(false)
                .from_writer(out),
        );
        this.write_row(titles)?;
        Ok(this)
    }

    /// Tuples and lists in `cells` are flattened.
    fn write_row(&mut self, cells: impl Serialize) -> Result<()> {
        // The caller detects a closed pipe by the type of the error.
        self.0
            .serialize(cells)
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error.into(),
                other => anyhow!("{other:?}"),
            })
    }

    fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Keeps a spreadsheet from evaluating `text` as a formula.
fn escape_formula(text: &str) -> Cow<'_, str> {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}

/// Writes a row for each counter, or with `has_metrics` for each metric, of `summary` or of its `breakdown`.
/// If any event was multiplexed, the last column is `coverage`. No column marks an incomplete row, so
/// this returns a warning that names those rows, if there are any.
pub fn write_summary(
    out: &mut dyn Write,
    summary: &Summary,
    breakdown: Option<Breakdown>,
    has_metrics: bool,
) -> Result<Option<String>> {
    let group_title = breakdown.map(|breakdown| match breakdown {
        Breakdown::Phase => "phase",
        Breakdown::Task => "task",
        Breakdown::Process => "process",
    });
    let titles = match has_metrics {
        true => &["metric", "mean", "peak", "unit"][..],
        false => &[
            "counter",
            "total",
            "mean_rate",
            "peak_rate",
            "samples",
            "missing",
        ],
    };
    let is_multiplexed = summary
        .registry
        .counters
        .iter()
        .any(|counter| counter.is_multiplexed);
    let get_coverage =
        |quality: Quality| is_multiplexed.then(|| quality.running_ratio.unwrap_or(1.0));
    let mut writer = CsvWriter::new(
        out,
        (
            group_title.as_slice(),
            titles,
            is_multiplexed.then_some("coverage").as_slice(),
        ),
    )?;

    let groups: &[GroupSummary] = breakdown.map_or(std::slice::from_ref(&summary.overall), |it| {
        it.get_groups(summary)
    });
    let mut incomplete_rows = Vec::new();
    for group in groups {
        let mut note_quality = |name: &str, quality: Quality| {
            incomplete_rows.extend(quality.incomplete.map(|_| match breakdown {
                Some(_) => format!("{}:{name}", group.name),
                None => name.into(),
            }));
        };
        let group_name = breakdown.map(|_| escape_formula(&group.name));
        for it in group.counters.iter().filter(|_| !has_metrics) {
            let name = escape_formula(&summary.registry.counters[it.index].name);
            note_quality(&summary.registry.counters[it.index].name, it.quality);
            let values = (
                it.total,
                it.mean_rate,
                it.peak_rate,
                it.sample_count,
                it.missing_count,
            );
            writer.write_row((
                group_name.as_slice(),
                name,
                values,
                get_coverage(it.quality).as_slice(),
            ))?;
        }
        for it in group.metrics.iter().filter(|_| has_metrics) {
            let metric = &summary.metrics[it.index];
            note_quality(&metric.name, it.quality);
            let values = (
                escape_formula(&metric.name),
                it.mean,
                it.peak,
                escape_formula(&metric.unit),
            );
            writer.write_row((
                group_name.as_slice(),
                values,
                get_coverage(it.quality).as_slice(),
            ))?;
        }
    }
    writer.finish()?;
    Ok(format_names(&incomplete_rows)
        .map(|names| format!("These rows are incomplete, and --json marks each of them: {names}.")))
}

struct SampleWriter<'a>(CsvWriter<'a>, &'a Summary);

impl Sink for SampleWriter<'_> {
    const NEEDS_STEPS: bool = false;

    fn handle_reading(
        &mut self,
        reading: &TimedReading<'_>,
        registry: &CounterRegistry,
        _: &State,
    ) -> Result<()> {
        let columns = reading
            .group
            .counters
            .iter()
            .zip(reading.values)
            .enumerate();
        for (column, (&id, count)) in columns.filter(|_| self.1.includes_end(reading.time.end)) {
            let name = escape_formula(&registry.counters[id].name);
            self.0.write_row((
                to_seconds(reading.time.end),
                name,
                count,
                reading.get_rate(column),
            ))?;
        }
        Ok(())
    }
}

/// Writes a row for each value of each reading.
pub fn write_samples(out: &mut dyn Write, recording: &Recording, summary: &Summary) -> Result<()> {
    let writer = CsvWriter::new(out, ["time", "counter", "count", "rate"])?;
    summary
        .replay(recording, SampleWriter(writer, summary))?
        .sink
        .0
        .finish()
}

struct WideWriter<'a> {
    writer: CsvWriter<'a>,
    summary: &'a Summary,
    tracks: MetricTracks<'a>,
}

impl Sink for WideWriter<'_> {
    fn handle_steps(&mut self, steps: &StepBatch, _: &CounterRegistry, _: &State) -> Result<()> {
        self.tracks.begin_batch(steps);
        let metrics: Vec<_> = (0..self.summary.metrics.len())
            .map(|index| self.tracks.evaluate(index, steps))
            .collect();
        let get_rates = |&id| {
            self.tracks
                .get_filler()
                .map_or(steps.get_rates(id), |filler| filler.get_rates(id))
        };
        let rates: Vec<_> = self.summary.counter_order.iter().map(get_rates).collect();
        let mut cells = Vec::new();
        for (step, time) in steps
            .times
            .iter()
            .enumerate()
            .filter(|(_, time)| self.summary.includes_end(time.end))
        {
            let rates = rates
                .iter()
                .map(|rates| rates.map_or(f64::NAN, |it| it[step]));
            let values = rates.chain(metrics.iter().map(|values| values[step].value));
            cells.clear();
            cells.extend(values.map(|value| value.is_finite().then_some(value)));
            self.writer
                .write_row((to_seconds(time.end - self.summary.span.start), &cells))?;
        }
        Ok(())
    }
}

/// Writes a row for each step, with a column for each rate and metric. With `is_filled`, a value
/// that a step did not measure is the previous one; otherwise its cell is empty.
pub fn write_wide(
    out: &mut dyn Write,
    recording: &Recording,
    summary: &Summary,
    is_filled: bool,
) -> Result<()> {
    let counters = summary
        .counter_order
        .iter()
        .map(|&id| &summary.registry.counters[id].name);
    let names = counters.chain(summary.metrics.iter().map(|metric| &metric.name));
    let sink = WideWriter {
        writer: CsvWriter::new(
            out,
            (
                "time",
                Vec::from_iter(names.map(|name| escape_formula(name))),
            ),
        )?,
        summary,
        tracks: if is_filled {
            MetricTracks::filled(summary)
        } else {
            MetricTracks::measured(summary)
        },
    };
    summary.replay(recording, sink)?.sink.writer.finish()
}

/// Writes a row for each compared value.
pub fn write_comparison(out: &mut dyn Write, comparison: &Comparison<'_>) -> Result<()> {
    let mut writer = CsvWriter::new(
        out,
        ["phase", "name", "a", "b", "change", "unit", "estimate"],
    )?;
    for row in list_exported_rows(comparison) {
        let names = (row.phase.map(escape_formula), escape_formula(row.name));
        writer.write_row((
            names,
            row.a,
            row.b,
            row.change,
            escape_formula(row.unit),
            row.estimate,
        ))?;
    }
    writer.finish()
}
