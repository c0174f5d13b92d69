// SPDX-License-Identifier: GPL-2.0

//! The JSON that the report's scripts read. Times are in ns from the start of the recording.

use super::{
    annotations::Annotation, collector::Collector, curve::EncodedBucket, list_overall_flags,
    phases::EncodedPhases, readings::EncodedGroup, tasks::EncodedTasks,
};
use crate::text::format_origin;
use anyhow::Result;
use met_analysis::{intersect, Summary};
use met_metrics::Metric;
use met_model::{ContextId, CounterId, GroupId};
use met_trace::Recording;
use serde::Serialize;
use std::{collections::BTreeMap, path::Path};

/// `CounterData` in `model.js`.
#[derive(Serialize)]
struct CounterData<'a> {
    name: &'a str,
    context: ContextId,
    is_multiplexed: bool,
    /// Whether it ran so briefly in the whole recording that it has no rate.
    is_too_short: bool,
    running_ratio: Option<f64>,
    curve: Vec<EncodedBucket>,
}

/// `EventSumData` in `model.js`.
#[derive(Serialize)]
struct EventSumData<'a> {
    name: &'a str,
    is_core: bool,
    counters: &'a [CounterId],
    running_ratio: Option<f64>,
    curve: Vec<EncodedBucket>,
}

/// `MetricData` in `model.js`.
#[derive(Serialize)]
struct MetricData<'a> {
    #[serde(flatten)]
    metric: &'a Metric,
    scope: Option<String>,
    is_overall: bool,
    has_peak: bool,
    coscheduled_columns: BTreeMap<CounterId, &'a [(GroupId, usize)]>,
    running_ratio: Option<f64>,
    curve: Vec<EncodedBucket>,
}

/// `ReportData` in `model.js`.
#[derive(Serialize)]
pub(super) struct ReportData<'a> {
    title: String,
    origin: Option<String>,
    warnings: Vec<String>,
    window: [u64; 2],
    duration_ns: u64,
    /// Whether the reader's diagnostics make every count incomplete.
    has_count_loss: bool,
    /// By context ID.
    scopes: Vec<String>,
    groups: Vec<EncodedGroup<'a>>,
    counters: Vec<CounterData<'a>>,
    counter_order: &'a [CounterId],
    event_sums: Vec<EventSumData<'a>>,
    metrics: Vec<MetricData<'a>>,
    frequencies: Vec<(u32, Vec<EncodedBucket>)>,
    phases: EncodedPhases<'a>,
    tasks: EncodedTasks,
    markers: Vec<Annotation>,
    losses: Vec<(String, Vec<Annotation>)>,
    suspends: Vec<Annotation>,
}

fn warn_of_omissions(
    phases: &EncodedPhases<'_>,
    marker_count: usize,
) -> impl Iterator<Item = String> {
    let omissions = [
        (
            phases.omitted_slice_count,
            "The timeline omits the shortest or deepest slices of phases",
        ),
        (
            phases.omitted_row_count,
            "The table omits the shortest phases",
        ),
        (
            marker_count,
            "The timeline omits markers that closely follow others",
        ),
    ];
    let omissions = omissions.into_iter().filter(|&(count, _)| count > 0);
    omissions.map(|(count, text)| {
        format!("{text}: {count} in all. A report with --from and --to can have more.")
    })
}

/// Replays `recording`, which `summary` summarizes.
pub(super) fn collect_data<'a>(
    recording: &Recording,
    summary: &'a Summary,
) -> Result<ReportData<'a>> {
    let pipeline = summary.replay(recording, Collector::new(summary))?;
    let (mut collector, state) = (pipeline.sink, pipeline.state);
    collector.finish_frequencies();
    let (registry, overall, origin_ns) = (&summary.registry, &summary.overall, summary.span.start);

    let counter_stats: BTreeMap<_, _> = overall
        .counters
        .iter()
        .map(|stats| (stats.index, stats))
        .collect();
    let counters = registry
        .counters
        .iter()
        .zip(collector.counters)
        .enumerate()
        .map(|(id, (counter, curve))| CounterData {
            name: &counter.name,
            context: counter.context,
            is_multiplexed: counter.is_multiplexed,
            is_too_short: counter_stats
                .get(&id)
                .is_some_and(|it| it.mean_rate.is_none() && it.running_ns > 0),
            running_ratio: counter_stats
                .get(&id)
                .and_then(|it| it.quality.running_ratio),
            curve: curve.encode(origin_ns),
        });
    let sum_qualities: BTreeMap<_, _> = overall
        .event_sums
        .iter()
        .map(|stats| (stats.index, stats.quality))
        .collect();
    let event_sums = collector
        .event_sums
        .into_iter()
        .map(|(index, _, curve)| EventSumData {
            name: &summary.event_sums[index].name,
            is_core: summary.event_sums[index].is_core,
            counters: &summary.event_sums[index].counters,
            running_ratio: sum_qualities[&index].running_ratio,
            curve: curve.encode(origin_ns),
        });
    let overall_flags: Vec<_> = list_overall_flags(summary).collect();
    let metrics = collector
        .metrics
        .into_iter()
        .map(|(index, curve)| MetricData {
            metric: &summary.metrics[index],
            scope: summary.metrics[index]
                .scope
                .as_ref()
                .map(ToString::to_string),
            is_overall: overall_flags[index],
            has_peak: overall.metrics[index].peak.is_some(),
            coscheduled_columns: summary.coscheduled_columns[index]
                .iter()
                .map(|(&id, columns)| (id, &columns[..]))
                .collect(),
            running_ratio: overall.metrics[index].quality.running_ratio,
            curve: curve.encode(origin_ns),
        });
    let groups = collector.groups.into_iter().zip(&registry.groups);
    let suspends = summary
        .suspends
        .iter()
        .filter(|time| !intersect(time, &summary.span).is_empty());

    let phases = collector.phases.encode(&state.phases);
    let mut warnings = summary.warnings.clone();
    warnings.extend(warn_of_omissions(&phases, collector.markers.omitted_count));
    Ok(ReportData {
        title: Path::new(&recording.name)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        origin: summary.metadata.as_ref().map(format_origin),
        warnings,
        window: [summary.window.start, summary.window.end].map(|time_ns| time_ns - origin_ns),
        duration_ns: summary.span.end - origin_ns,
        has_count_loss: summary.diagnostics.find_count_loss().is_some(),
        scopes: registry
            .contexts
            .iter()
            .map(|context| context.scope.to_string())
            .collect(),
        groups: groups
            .map(|(readings, group)| readings.encode(group, origin_ns))
            .collect(),
        counters: counters.collect(),
        counter_order: &summary.counter_order,
        event_sums: event_sums.collect(),
        metrics: metrics.collect(),
        frequencies: collector
            .frequencies
            .into_iter()
            .map(|(cpu, it)| (cpu, it.curve.encode(origin_ns)))
            .collect(),
        phases,
        tasks: collector.tasks.encode(&state.tasks),
        markers: collector.markers.markers,
        losses: collector.losses.encode(),
        suspends: suspends
            .map(|time| Annotation::new(time, "suspend".into(), summary))
            .collect(),
    })
}
