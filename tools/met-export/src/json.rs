// SPDX-License-Identifier: GPL-2.0

//! JSON for scripts. `Documentation/metctl-json.rst` lists the keys.

use crate::text::{format_finding, Breakdown};
use anyhow::Result;
use met_analysis::{
    Comparison, ComparisonRow, CounterStats, Finding, GroupSummary, RowKind, Summary,
};
use met_model::{to_seconds, Cause, ExitStatus, Metadata, Quality};
use serde::{Serialize, Serializer};
use std::io::{self, Write};

/// It increases when a key is removed or changes its meaning.
const SCHEMA_VERSION: u32 = 1;

/// The metrics whose instances `derived` repeats, each with its title there.
const DERIVED_TITLES: [(&str, &str); 3] = [
    ("l3_miss_ratio", "L3 miss ratio"),
    ("l3_hit_ratio", "L3 hit ratio"),
    ("ipc", "instructions per cycle"),
];

/// The keys that an exact value lacks.
#[derive(Serialize)]
struct QualityKeys {
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'static str>,
}

impl From<Quality> for QualityKeys {
    fn from(quality: Quality) -> Self {
        Self {
            coverage: quality.running_ratio,
            incomplete: quality.incomplete.map(Cause::name),
        }
    }
}

#[derive(Serialize)]
struct Counter<'a> {
    name: &'a str,
    total: u128,
    samples: u64,
    missing: u64,
    mean_rate: Option<f64>,
    peak_rate: Option<f64>,
    #[serde(flatten)]
    quality: QualityKeys,
}

impl<'a> Counter<'a> {
    fn new(name: &'a str, stats: &CounterStats) -> Self {
        Self {
            name,
            total: stats.total,
            samples: stats.sample_count,
            missing: stats.missing_count,
            mean_rate: stats.mean_rate,
            peak_rate: stats.peak_rate,
            quality: stats.quality.into(),
        }
    }
}

#[derive(Serialize)]
struct Metric<'a> {
    name: &'a str,
    mean: Option<f64>,
    peak: Option<f64>,
    unit: &'a str,
    #[serde(flatten)]
    quality: QualityKeys,
}

#[derive(Serialize)]
struct TaskRuntime<'a> {
    task: &'a str,
    seconds: f64,
    #[serde(flatten)]
    quality: QualityKeys,
}

/// The keys that the window shares with each phase, task and process.
#[derive(Serialize)]
struct Values<'a> {
    seconds: f64,
    counters: Vec<Counter<'a>>,
    events: Vec<Counter<'a>>,
    metrics: Vec<Metric<'a>>,
    running: Vec<TaskRuntime<'a>>,
}

impl<'a> Values<'a> {
    fn new(summary: &'a Summary, group: &'a GroupSummary) -> Self {
        let metrics = group.metrics.iter().map(|stats| Metric {
            name: &summary.metrics[stats.index].name,
            mean: stats.mean,
            peak: stats.peak,
            unit: &summary.metrics[stats.index].unit,
            quality: stats.quality.into(),
        });
        let running = group.task_runtimes.iter().map(|runtime| TaskRuntime {
            task: &runtime.task,
            seconds: runtime.seconds.number,
            quality: runtime.seconds.quality.into(),
        });
        Self {
            seconds: group.seconds.number,
            counters: group
                .counters
                .iter()
                .map(|it| Counter::new(&summary.registry.counters[it.index].name, it))
                .collect(),
            events: group
                .event_sums
                .iter()
                .map(|it| Counter::new(&summary.event_sums[it.index].name, it))
                .collect(),
            metrics: metrics.collect(),
            running: running.collect(),
        }
    }
}

#[derive(Serialize)]
struct Group<'a> {
    name: &'a str,
    #[serde(flatten)]
    quality: QualityKeys,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    began_before_recording: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unterminated: bool,
    #[serde(flatten)]
    values: Values<'a>,
}

/// Serializes one group at a time, so that memory does not grow with their number.
struct Groups<'a>(&'a Summary, &'a [GroupSummary]);

impl Serialize for Groups<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.1.iter().map(|group| Group {
            name: &group.name,
            quality: group.seconds.quality.into(),
            began_before_recording: group.began_before_recording,
            unterminated: group.is_unterminated,
            values: Values::new(self.0, group),
        }))
    }
}

#[derive(Serialize)]
struct Derived<'a> {
    name: String,
    value: f64,
    unit: &'a str,
    #[serde(flatten)]
    quality: QualityKeys,
}

#[derive(Serialize)]
struct Interval<'a> {
    time: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pmu: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

#[derive(Serialize)]
struct Report<'a> {
    schema_version: u32,
    start: f64,
    from: f64,
    incomplete: bool,
    #[serde(flatten)]
    values: Values<'a>,
    derived: Vec<Derived<'a>>,
    phases: Groups<'a>,
    tasks: Groups<'a>,
    processes: Groups<'a>,
    gaps: Vec<Interval<'a>>,
    unlisted_gaps: u64,
    holes: Vec<Interval<'a>>,
    unlisted_holes: u64,
    suspends: Vec<Interval<'a>>,
    lost_events: u64,
    dropped_events: u64,
    skipped_ticks: u64,
    notes: &'a [String],
    exit_status: Option<ExitStatus>,
    recording: Option<&'a Metadata>,
}

fn list_derived(summary: &Summary) -> Vec<Derived<'_>> {
    let metrics = summary.overall.metrics.iter().filter_map(|stats| {
        let metric = &summary.metrics[stats.index];
        let (_, title) = DERIVED_TITLES
            .iter()
            .find(|(name, _)| *name == metric.base_name)?;
        Some(Derived {
            name: format!("{} {title}", metric.scope.as_ref()?),
            value: stats.mean?,
            unit: &metric.unit,
            quality: stats.quality.into(),
        })
    });
    let rates = summary.derived_rates.iter().map(|rate| Derived {
        name: rate.name.clone(),
        value: rate.value.number,
        unit: &rate.unit,
        quality: rate.value.quality.into(),
    });
    metrics.chain(rates).collect()
}

fn write_json(out: &mut dyn Write, value: &impl Serialize) -> Result<()> {
    // The caller detects a closed pipe by the type of the error.
    serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

/// Writes all of `summary`. `breakdown` says whether its tasks are processes.
pub fn write_report(
    out: &mut dyn Write,
    summary: &Summary,
    breakdown: Option<Breakdown>,
) -> Result<()> {
    let to_interval = |time: &std::ops::Range<u64>| Interval {
        time: to_seconds(time.start),
        seconds: Some(to_seconds(time.end - time.start)),
        pmu: None,
        reason: None,
    };
    let gaps = summary.gaps.iter().map(|gap| Interval {
        seconds: None,
        pmu: Some(gap.scope.to_string()),
        reason: Some(&gap.reason),
        ..to_interval(&gap.time)
    });
    let holes = summary.lost_data.iter().map(|loss| Interval {
        pmu: Some(loss.scope.to_string()),
        ..to_interval(&loss.time)
    });
    let get_groups = |kind| {
        Groups(
            summary,
            if breakdown == Some(kind) {
                &summary.tasks
            } else {
                &[]
            },
        )
    };
    write_json(
        out,
        &Report {
            schema_version: SCHEMA_VERSION,
            start: to_seconds(summary.span.start),
            from: to_seconds(summary.window.start - summary.span.start),
            incomplete: summary.is_incomplete,
            values: Values::new(summary, &summary.overall),
            derived: list_derived(summary),
            phases: Groups(summary, &summary.phases),
            tasks: get_groups(Breakdown::Task),
            processes: get_groups(Breakdown::Process),
            gaps: gaps.collect(),
            unlisted_gaps: summary.unlisted_gap_count,
            holes: holes.collect(),
            unlisted_holes: summary.unlisted_lost_data_count,
            suspends: summary.suspends.iter().map(to_interval).collect(),
            lost_events: summary.diagnostics.lost_event_count.unwrap_or(0),
            dropped_events: summary.diagnostics.dropped_event_count,
            skipped_ticks: summary.diagnostics.skipped_tick_count,
            notes: &summary.warnings,
            exit_status: summary.exit_status,
            recording: summary.metadata.as_ref(),
        },
    )
}

/// A row of a comparison, as JSON and CSV have it.
#[derive(Serialize)]
pub(crate) struct ExportedRow<'a> {
    pub(crate) phase: Option<&'a str>,
    pub(crate) name: &'a str,
    pub(crate) a: Option<f64>,
    pub(crate) b: Option<f64>,
    pub(crate) change: Option<f64>,
    pub(crate) unit: &'a str,
    pub(crate) estimate: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<&'static str>,
}

/// Returns the rows of durations, metrics, summed counts and each counter's rate.
pub(crate) fn list_exported_rows<'a>(
    comparison: &Comparison<'a>,
) -> impl Iterator<Item = ExportedRow<'a>> {
    let rows = comparison.list_sections().flatten();
    let export_row = |row: ComparisonRow<'a>| {
        let quality: Quality = row
            .values
            .iter()
            .flatten()
            .map(|value| value.quality)
            .collect();
        let [a, b] = row.values.map(|value| Some(value?.number));
        ExportedRow {
            phase: row.phase,
            name: row.name,
            a,
            b,
            change: row.get_percent_change().filter(|change| change.is_finite()),
            unit: row.unit,
            estimate: quality.running_ratio.is_some(),
            incomplete: quality.incomplete.map(Cause::name),
        }
    };
    rows.filter(|row| !matches!(row.kind, RowKind::SumRate | RowKind::CounterCount))
        .map(export_row)
}

struct Rows<'a>(&'a Comparison<'a>);

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(list_exported_rows(self.0))
    }
}

#[derive(Serialize)]
struct Diff<'a> {
    schema_version: u32,
    rows: Rows<'a>,
    notes: &'a [String],
    failures: Vec<String>,
    doubts: Vec<String>,
}

/// Writes the rows of `comparison`, with `notes` and `findings`.
pub fn write_comparison(
    out: &mut dyn Write,
    comparison: &Comparison<'_>,
    notes: &[String],
    findings: &[Finding<'_>],
) -> Result<()> {
    let format_findings = |holds| {
        findings
            .iter()
            .filter(|it| matches!(it, Finding::Holds(..)) == holds)
            .map(format_finding)
            .collect()
    };
    write_json(
        out,
        &Diff {
            schema_version: SCHEMA_VERSION,
            rows: Rows(comparison),
            notes,
            failures: format_findings(true),
            doubts: format_findings(false),
        },
    )
}
