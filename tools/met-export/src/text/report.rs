// SPDX-License-Identifier: GPL-2.0

//! The text report: warnings, then metrics, then counters.

use super::messages::{format_origin, list_warnings, wrap_sentences};
use crate::{
    number::{describe_cause, format_decimal, format_marked, format_seconds, format_si},
    table::Table,
};
use met_analysis::{CounterStats, GroupSummary, MetricStats, Summary};
use met_metrics::{duplicates_total, is_detail, Metric};
use met_model::{to_seconds, Quality, Value};
use std::{
    collections::{BTreeSet, HashSet},
    io::{self, Write},
};

/// The size of the overview of phases.
const MAX_OVERVIEW_PHASES: usize = 20;
const MAX_OVERVIEW_METRICS: usize = 3;

const MAX_RUNNING_TASKS: usize = 3;

/// What `--by` divides a report by.
#[derive(Clone, Copy, PartialEq)]
pub enum Breakdown {
    /// Phases.
    Phase,
    /// Threads.
    Task,
    /// Processes.
    Process,
}

impl Breakdown {
    /// Returns the groups of `summary` that it selects.
    pub(crate) fn get_groups(self, summary: &Summary) -> &[GroupSummary] {
        match self {
            Self::Phase => &summary.phases,
            Self::Task | Self::Process => &summary.tasks,
        }
    }
}

fn format_duration(seconds: Value) -> String {
    format_marked(Some(seconds.number), seconds.quality, format_seconds)
}

fn format_mean(stats: &MetricStats) -> String {
    format_marked(stats.mean, stats.quality, format_decimal)
}

fn format_total(stats: &CounterStats) -> String {
    format_marked(Some(stats.total), stats.quality, |total| total.to_string())
}

/// Formats the running ratio as perf stat does.
fn format_running_ratio(quality: Quality) -> String {
    quality
        .running_ratio
        .map_or(String::new(), |ratio| format!("({:.0}%)", 100.0 * ratio))
}

fn format_phase_name(phase: &GroupSummary) -> String {
    let suffix = match (phase.began_before_recording, phase.is_unterminated) {
        (false, false) => "",
        (true, false) => " (began earlier)",
        (false, true) => " (did not end)",
        (true, true) => " (began earlier, did not end)",
    };
    format!("{}{suffix}", phase.name)
}

fn format_running_tasks(group: &GroupSummary) -> String {
    let runtimes = group.task_runtimes.iter().take(MAX_RUNNING_TASKS);
    let tasks: Vec<_> = runtimes
        .map(|it| format!("{} {} s", it.task, format_duration(it.seconds)))
        .collect();
    wrap_sentences(&Vec::from_iter(
        (!tasks.is_empty()).then(|| format!("Running: {}", tasks.join(", "))),
    ))
}

struct Report<'a> {
    summary: &'a Summary,
    is_per_cpu: bool,
    /// The metrics that have a total.
    total_names: HashSet<&'a str>,
}

impl Report<'_> {
    /// An instance is shown with `--per-cpu`, or if its PMUs have no total.
    fn is_shown(&self, index: usize) -> bool {
        let metric: &Metric = &self.summary.metrics[index];
        let lacks_total = !self.total_names.contains(&*metric.base_name);
        metric.scope.is_none()
            || (self.is_per_cpu && !duplicates_total(&self.summary.metrics, index))
            || lacks_total
    }

    fn make_metric_table(&self, group: &GroupSummary) -> Table {
        let mut table = Table::new("<>><<", ["Metrics", "mean", "peak"]);
        let mut shown: Vec<_> = group
            .metrics
            .iter()
            .filter(|it| self.is_shown(it.index))
            .collect();
        shown.sort_by_key(|it| self.summary.metrics[it.index].scope.is_some());
        for stats in shown {
            let metric = &self.summary.metrics[stats.index];
            table.push_row([
                metric.name.clone(),
                format_mean(stats),
                format_marked(stats.peak, stats.quality, format_decimal),
                metric.unit.clone(),
                format_running_ratio(stats.quality),
            ]);
        }
        table
    }

    /// The sum of a single counter has that counter's name.
    fn get_sum_name(&self, stats: &CounterStats) -> &str {
        let sum = &self.summary.event_sums[stats.index];
        match sum.counters[..] {
            [id] => &self.summary.registry.counters[id].name,
            _ => &sum.name,
        }
    }

    fn make_counter_table(&self, title: &str, group: &GroupSummary) -> Table {
        let mut table = Table::new(
            "<>>>>><",
            [title, "total", "mean/s", "peak/s", "samples", "missing"],
        );
        let sums: Vec<_> = group
            .event_sums
            .iter()
            .map(|it| (self.get_sum_name(it), it))
            .collect();
        let sum_names: HashSet<_> = sums.iter().map(|(name, _)| *name).collect();
        let counters = group.counters.iter().filter(|_| self.is_per_cpu);
        let counters = counters.map(|it| (&*self.summary.registry.counters[it.index].name, it));
        for (name, stats) in sums
            .iter()
            .copied()
            .chain(counters.filter(|(name, _)| !sum_names.contains(name)))
        {
            table.push_row([
                name.into(),
                format_total(stats),
                format_marked(stats.mean_rate, stats.quality, format_si),
                format_marked(stats.peak_rate, stats.quality, format_si),
                stats.sample_count.to_string(),
                stats.missing_count.to_string(),
                format_running_ratio(stats.quality),
            ]);
        }
        table
    }

    /// One row for each of the longest phases, with the main metrics.
    fn format_phase_overview(&self) -> String {
        let (metrics, all_phases) = (&self.summary.metrics, &self.summary.phases);
        let totals = (0..metrics.len())
            .filter(|&index| metrics[index].scope.is_none() && !is_detail(metrics, index));
        let columns: Vec<_> = totals.take(MAX_OVERVIEW_METRICS).collect();
        let has_tasks = all_phases
            .iter()
            .any(|phase| !phase.task_runtimes.is_empty());
        let titles = ["Phases", "seconds"]
            .into_iter()
            .chain(columns.iter().map(|&index| &*metrics[index].name));
        let alignments = format!("<>{}<", ">".repeat(columns.len()));
        let mut table = Table::new(
            &alignments,
            titles.chain(has_tasks.then_some("mostly running")),
        );

        let mut phases: Vec<_> = all_phases.iter().enumerate().collect();
        phases
            .sort_by(|(_, left), (_, right)| right.seconds.number.total_cmp(&left.seconds.number));
        phases.truncate(MAX_OVERVIEW_PHASES);
        phases.sort_by_key(|&(index, _)| index);
        for (_, phase) in phases {
            let format_cell = |&index: &usize| {
                format!(
                    "{} {}",
                    format_mean(&phase.metrics[index]),
                    metrics[index].unit
                )
            };
            let values = columns
                .iter()
                .map(|index| format_cell(index).trim_end().into());
            let task = phase.task_runtimes.first().map(|it| it.task.clone());
            table.push_row(
                [format_phase_name(phase), format_duration(phase.seconds)]
                    .into_iter()
                    .chain(values)
                    .chain(task),
            );
        }
        match all_phases.len().saturating_sub(MAX_OVERVIEW_PHASES) {
            0 => table.to_string(),
            count => format!("{table}--by phase has {count} shorter phases too.\n"),
        }
    }

    /// One row for each task or process, by descending CPU time, with its counts summed over CPUs.
    fn make_task_table(&self, title: &str) -> Table {
        let summary = self.summary;
        let core_sums = summary
            .overall
            .event_sums
            .iter()
            .filter(|it| summary.event_sums[it.index].is_core);
        let columns: Vec<_> = core_sums.map(|stats| stats.index).collect();
        let labels = columns.iter().map(|&index| {
            summary.registry.counters[summary.event_sums[index].counters[0]]
                .label
                .clone()
        });
        let metrics = summary
            .tasks
            .iter()
            .take(1)
            .flat_map(|task| &task.metrics)
            .map(|it| &summary.metrics[it.index]);
        let metrics =
            metrics.map(|metric| format!("{} {}", metric.name, metric.unit).trim_end().into());
        let mut table = Table::new(
            "<>",
            [title.into(), "seconds".into()]
                .into_iter()
                .chain(metrics)
                .chain(labels),
        );

        let mut tasks: Vec<_> = summary.tasks.iter().collect();
        tasks.sort_by(|left, right| right.seconds.number.total_cmp(&left.seconds.number));
        for task in tasks {
            let find_sum =
                |&index: &usize| task.event_sums.iter().find(|stats| stats.index == index);
            let totals = columns
                .iter()
                .map(|index| find_sum(index).map_or(crate::number::NO_VALUE.into(), format_total));
            let cells = [task.name.clone(), format_duration(task.seconds)].into_iter();
            table.push_row(
                cells
                    .chain(task.metrics.iter().map(format_mean))
                    .chain(totals),
            );
        }
        table
    }

    fn format_overall(&self) -> Vec<String> {
        let (summary, overall) = (self.summary, &self.summary.overall);
        let from = to_seconds(summary.window.start - summary.span.start);
        let title = match summary.window == summary.span {
            true => format!("Counters over {:.3} s", overall.seconds.number),
            false => format!(
                "Counters from {from:.3} to {:.3} s",
                from + overall.seconds.number
            ),
        };
        let mut metrics = self.make_metric_table(overall);
        for rate in summary
            .derived_rates
            .iter()
            .filter(|rate| !rate.is_redundant)
        {
            let mean = format_marked(Some(rate.value.number), rate.value.quality, format_decimal);
            metrics.push_row([rate.name.clone(), mean, String::new(), rate.unit.clone()]);
        }
        vec![
            metrics.to_string(),
            self.make_counter_table(&title, overall).to_string(),
            format_running_tasks(overall),
            self.format_phase_overview(),
        ]
    }

    fn format_phase(&self, phase: &GroupSummary) -> [String; 2] {
        let suffix = &format_phase_name(phase)[phase.name.len()..];
        let title = format!(
            "Phase '{}', {:.3} s{suffix}\n",
            phase.name, phase.seconds.number
        );
        [
            format!(
                "{title}{}{}",
                format_running_tasks(phase),
                self.make_metric_table(phase)
            ),
            self.make_counter_table("Counters", phase).to_string(),
        ]
    }
}

/// Explains the mark `?` if any of `groups` has it.
fn explain_incomplete_values<'a>(groups: impl Iterator<Item = &'a GroupSummary>) -> Option<String> {
    let mut causes = BTreeSet::new();
    for group in groups {
        let qualities = group
            .event_sums
            .iter()
            .map(|it| it.quality)
            .chain(group.metrics.iter().map(|it| it.quality));
        causes.extend(
            qualities
                .chain([group.seconds.quality])
                .filter_map(|quality| quality.incomplete),
        );
    }
    let causes: Vec<_> = causes.into_iter().map(describe_cause).collect();
    (!causes.is_empty()).then(|| {
        format!(
            "Values marked ? are incomplete, because {}.",
            causes.join(", or ")
        )
    })
}

/// Writes `summary`, or its `breakdown`. `is_per_cpu` adds the rows of each CPU and PMU to the sums.
pub fn write_report(
    out: &mut dyn Write,
    summary: &Summary,
    breakdown: Option<Breakdown>,
    is_per_cpu: bool,
) -> io::Result<()> {
    let totals = summary
        .metrics
        .iter()
        .filter(|metric| metric.scope.is_none());
    let report = Report {
        summary,
        is_per_cpu,
        total_names: totals.map(|metric| &*metric.name).collect(),
    };
    let mut warnings = list_warnings(summary);
    warnings.extend(match breakdown {
        None => explain_incomplete_values([&summary.overall].into_iter().chain(&summary.phases)),
        Some(breakdown) => explain_incomplete_values(breakdown.get_groups(summary).iter()),
    });
    let origin = Vec::from_iter(summary.metadata.as_ref().map(format_origin));
    let mut sections = vec![wrap_sentences(&origin), wrap_sentences(&warnings)];
    match breakdown {
        None => sections.extend(report.format_overall()),
        Some(Breakdown::Phase) => sections.extend(
            summary
                .phases
                .iter()
                .flat_map(|phase| report.format_phase(phase)),
        ),
        Some(Breakdown::Task) => sections.push(report.make_task_table("Tasks").to_string()),
        Some(Breakdown::Process) => sections.push(report.make_task_table("Processes").to_string()),
    }
    sections.retain(|section| !section.is_empty());
    out.write_all(sections.join("\n").as_bytes())
}
