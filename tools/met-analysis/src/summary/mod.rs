// SPDX-License-Identifier: GPL-2.0

//! The results of a pass over a recording.

mod derived;
pub(crate) mod stats;
pub(crate) mod warnings;

pub use derived::DerivedRate;
pub use stats::CoscheduledColumns;

use crate::{
    aggregate::{accumulator::GroupAccumulator, Aggregator},
    binding::EventSum,
    passes::{run_pass, Grouping},
    phases::OTHER_PHASES,
    pipeline::{Loss, Pipeline, Sink, State},
    tasks::{TaskId, OTHER_TASKS},
    time::{intersect, SuspendLog},
};
use anyhow::{ensure, Result};
use met_metrics::{Catalog, Metric};
use met_model::{
    to_seconds, Cause, CounterId, CounterRegistry, Diagnostics, ExitStatus, Metadata, Quality,
    Value,
};
use met_trace::{Contents, DecodeOptions, Recording};
use stats::Summarizer;
use std::{cmp::Reverse, ops::Range};

/// How many tasks a group's `task_runtimes` has at most.
const MAX_LISTED_TASKS: usize = 10;

/// The statistics of a counter, or of an event sum, in one group.
#[derive(Clone)]
pub struct CounterStats {
    /// The counter's ID, or the sum's index in [`Summary::event_sums`].
    pub index: usize,
    /// The count. For a multiplexed counter, it is scaled to the time enabled.
    pub total: u128,
    /// Events per second of time running. `None` if that time is too short or unknown.
    pub mean_rate: Option<f64>,
    /// The highest rate over about one period.
    pub peak_rate: Option<f64>,
    /// How many readings it had.
    pub sample_count: u64,
    /// How many of those had no value.
    pub missing_count: u64,
    /// How long it counted.
    pub running_ns: u64,
    /// The quality of `total` and of both rates.
    pub quality: Quality,
}

/// The statistics of a metric in one group.
#[derive(Clone)]
pub struct MetricStats {
    /// The metric's index in [`Summary::metrics`].
    pub index: usize,
    /// The formula's value for the group's counts.
    pub mean: Option<f64>,
    /// The highest value over about one period. A ratio ignores nearly idle periods.
    pub peak: Option<f64>,
    /// The quality of both.
    pub quality: Quality,
}

/// How long one task ran in a group.
pub struct TaskRuntime {
    /// The task's label.
    pub task: String,
    /// Its CPU time in seconds.
    pub seconds: Value,
}

/// The statistics of the window, or of one phase, task or process.
pub struct GroupSummary {
    /// Empty for the window.
    pub name: String,
    /// Its length in seconds. For a task or a process, this is its CPU time.
    pub seconds: Value,
    /// The counters that have a reading or an estimate in it, sorted by scope.
    pub counters: Vec<CounterStats>,
    /// The sums of those counters, in the order of their first counters.
    pub event_sums: Vec<CounterStats>,
    /// Every metric, in order. A task or a process has only the totals of core metrics.
    pub metrics: Vec<MetricStats>,
    /// The tasks that ran longest in the window or phase, in descending order.
    pub task_runtimes: Vec<TaskRuntime>,
    /// Whether a slice of this phase began before the recording.
    pub began_before_recording: bool,
    /// Whether a slice of this phase has no end marker.
    pub is_unterminated: bool,
}

impl GroupSummary {
    /// Returns whether any of its values is incomplete.
    pub fn is_incomplete(&self) -> bool {
        let counters = self
            .counters
            .iter()
            .chain(&self.event_sums)
            .map(|it| it.quality);
        let mut qualities = counters.chain([self.seconds.quality]);
        qualities.any(|quality| quality.incomplete.is_some())
    }
}

/// All that a pass over a recording has found. Times are in ns, on the recording's clock.
pub struct Summary {
    /// The recording's counters.
    pub registry: CounterRegistry,
    /// The counter IDs, sorted by scope.
    pub counter_order: Vec<CounterId>,
    /// Each event's sum over CPUs or PMUs.
    pub event_sums: Vec<EventSum>,
    /// The selected metrics: each total, followed by its instances.
    pub metrics: Vec<Metric>,
    /// By metric: which readings its mean uses under multiplexing.
    pub coscheduled_columns: Vec<CoscheduledColumns>,
    /// By metric: the least divisor of a step that counts for its peak. `None` if no step has a value.
    pub(crate) min_peak_weights: Vec<Option<f64>>,
    /// The recording's header, if it has one.
    pub metadata: Option<Metadata>,
    /// How the recorded command ended, if the recording says so.
    pub exit_status: Option<ExitStatus>,
    /// From the start of the first reading to the end of the last.
    pub span: Range<u64>,
    /// The part of `span` that was asked for.
    pub window: Range<u64>,
    /// When the system was suspended.
    pub suspends: SuspendLog,
    /// The statistics of the window.
    pub overall: GroupSummary,
    /// The statistics of each phase, in the order of their first markers.
    pub phases: Vec<GroupSummary>,
    /// The statistics of each task or process, sorted by name. Empty without a grouping.
    pub tasks: Vec<GroupSummary>,
    /// Rates in the units that a driver or the user gives.
    pub derived_rates: Vec<DerivedRate>,
    /// The first gaps, each with an empty range at the time that the module reported it.
    pub gaps: Vec<Loss>,
    /// How many more gaps there are.
    pub unlisted_gap_count: u64,
    /// The first ranges of lost data, sorted by time.
    pub lost_data: Vec<Loss>,
    /// How many more such ranges there are.
    pub unlisted_lost_data_count: u64,
    /// What the reader found wrong with the recording.
    pub diagnostics: Diagnostics,
    /// A sentence for each problem or limitation, including those of `diagnostics`.
    pub warnings: Vec<String>,
    /// Whether a value of the window is incomplete, or a PMU or CPU had a gap in it.
    pub is_incomplete: bool,
    decode_options: DecodeOptions,
}

fn list_task_runtimes(
    group: &GroupAccumulator,
    quality: Quality,
    state: &State,
) -> Vec<TaskRuntime> {
    let quality = quality.combine(group.has_dropped_runtimes.then_some(Cause::Limit).into());
    let mut runtimes: Vec<_> = group.task_runtimes_ns.iter().collect();
    runtimes.sort_unstable_by_key(|&(task, runtime_ns)| (Reverse(runtime_ns), task));
    let describe = |(&task, &runtime_ns)| TaskRuntime {
        task: state.tasks.format_task_label(task),
        seconds: Value {
            number: to_seconds(runtime_ns),
            quality,
        },
    };
    runtimes
        .into_iter()
        .take(MAX_LISTED_TASKS)
        .map(describe)
        .collect()
}

fn select_metrics(
    aggregator: &mut Aggregator,
    registry: &CounterRegistry,
) -> Result<(Vec<Metric>, Vec<String>)> {
    let binder = &mut aggregator.binder;
    binder.update(registry)?;
    for name in binder
        .request
        .sizes
        .iter()
        .filter_map(|(name, _)| name.as_ref())
    {
        ensure!(
            registry
                .counters
                .iter()
                .any(|counter| Catalog::is_sized_by(counter, name)),
            "--bytes-per-event: the recording has no '{name}'"
        );
    }
    let sized = binder.metrics.iter().map(|(_, it)| it.metric.clone());
    let all: Vec<_> = sized
        .chain(binder.unsized_metrics.iter().cloned())
        .collect();
    let metadata = binder.metadata.clone();
    let dropped =
        binder
            .update(registry)?
            .format_dropped_metrics(&all, &registry.counters, &metadata);
    let mut metrics = binder
        .request
        .select_metrics(all, &registry.counters, &metadata)?;
    binder.unsized_metrics = metrics
        .extract_if(.., |metric| metric.lacks_size())
        .collect();
    Ok((metrics, dropped))
}

impl Summary {
    pub(crate) fn new(
        pipeline: Pipeline<Aggregator>,
        contents: Contents,
        grouping: Option<Grouping>,
    ) -> Result<Self> {
        let (mut aggregator, state) = (pipeline.sink, pipeline.state);
        let (registry, diagnostics) = (contents.registry, contents.diagnostics);
        let span = state.span.clone().unwrap_or(0..0);
        aggregator.charge_until(span.end, &state);
        let (metrics, dropped_metrics) = select_metrics(&mut aggregator, &registry)?;
        let window = intersect(&aggregator.plan.window, &span);

        let count_quality = Quality::from(diagnostics.find_count_loss());
        let has_exceeded_limit =
            aggregator.has_exceeded_history || state.phases.has_exceeded_capacity;
        let event_quality = Quality::from(
            diagnostics
                .find_event_loss()
                .or(has_exceeded_limit.then_some(Cause::Limit)),
        );
        let mut summarizer =
            Summarizer::new(&aggregator.binder, &registry, &metrics, &aggregator.weights);
        if window == span {
            summarizer.forbid_short_rates(&aggregator.overall, aggregator.min_recording_ns);
        }

        let mut overall = summarizer.summarize(&aggregator.overall, count_quality, false);
        // Most trace clocks stop during a suspend, but a counter's time running does not.
        let running_ns = overall.counters.iter().map(|counter| counter.running_ns);
        overall.seconds.number = to_seconds(running_ns.fold(window.end - window.start, u64::max));
        if aggregator.follows_tasks() {
            overall.task_runtimes = list_task_runtimes(&aggregator.overall, event_quality, &state);
        }

        let mut phases = Vec::new();
        for (key, phase) in std::mem::take(&mut aggregator.phases) {
            let is_partial = phase.began_before_recording || phase.is_unterminated;
            let quality = event_quality.combine(is_partial.then_some(Cause::PartialPhase).into());
            if phase.duration_ns > 0 {
                phases.push(GroupSummary {
                    name: if key == Aggregator::OTHERS {
                        OTHER_PHASES
                    } else {
                        state.phases.get_name(key)
                    }
                    .into(),
                    task_runtimes: list_task_runtimes(&phase, quality, &state),
                    ..summarizer.summarize(&phase, quality, false)
                });
            }
        }

        let mut tasks = Vec::new();
        for (key, task) in std::mem::take(&mut aggregator.tasks) {
            tasks.push(GroupSummary {
                name: match (key, grouping) {
                    (Aggregator::OTHERS, _) => OTHER_TASKS.into(),
                    (Aggregator::UNKNOWN_TASK, _) => "(unknown)".into(),
                    (_, Some(Grouping::Process)) => state.tasks.format_process_label(key as TaskId),
                    _ => state.tasks.format_task_label(key as TaskId),
                },
                ..summarizer.summarize(&task, event_quality, true)
            });
        }
        tasks.retain(|task| task.seconds.number > 0.0);
        tasks.sort_by(|left, right| alphanumeric_sort::compare_str(&left.name, &right.name));

        let (counter_order, coscheduled_columns, min_peak_weights) = summarizer.into_tables();
        aggregator
            .lost_data
            .listed
            .sort_by_key(|loss| loss.time.start);
        let mut summary = Self {
            is_incomplete: overall.is_incomplete() || !aggregator.overall.losses.is_empty(),
            counter_order,
            event_sums: aggregator.binder.event_sums.clone(),
            coscheduled_columns,
            min_peak_weights,
            metadata: aggregator
                .has_metadata
                .then(|| aggregator.binder.metadata.clone()),
            exit_status: aggregator.exit_status,
            span,
            window,
            suspends: state.suspends.clone(),
            overall,
            phases,
            tasks,
            derived_rates: Vec::new(),
            gaps: std::mem::take(&mut aggregator.gaps.listed),
            unlisted_gap_count: aggregator.gaps.unlisted_count,
            lost_data: std::mem::take(&mut aggregator.lost_data.listed),
            unlisted_lost_data_count: aggregator.lost_data.unlisted_count,
            warnings: diagnostics.format_messages(),
            diagnostics,
            decode_options: contents.best_options,
            metrics,
            registry,
        };
        summary.derived_rates =
            derived::list_derived_rates(&summary, aggregator.binder.update(&summary.registry)?);
        let warnings = warnings::list_warnings(&summary, &aggregator, &state);
        summary
            .warnings
            .extend(dropped_metrics.into_iter().chain(warnings));
        Ok(summary)
    }

    /// Returns whether a reading or step that ends at `end_ns` belongs to the window.
    pub fn includes_end(&self, end_ns: u64) -> bool {
        end_ns <= self.window.end
            && (end_ns > self.window.start || self.window.start == self.span.start)
    }

    /// Passes all of `recording`, which this summarizes, through a pipeline with `sink`.
    ///
    /// Counter, group and phase IDs are the same as in the summary's pass. A file that is still
    /// being written can have more of them.
    pub fn replay<S: Sink>(&self, recording: &Recording, sink: S) -> Result<Pipeline<S>> {
        Ok(run_pass(recording, &self.decode_options, sink)?.0)
    }
}
