// SPDX-License-Identifier: GPL-2.0

//! The passes over a file that produce its summary.
//!
//! One pass is enough, unless a window or tasks need a scan first, the reader finds better decode
//! options, or the recording has more phases than fit.

use crate::{
    aggregate::{get_phase_capacity, Aggregator, TasksNeeded, MAX_CELL_COUNT},
    phases::PhaseId,
    pipeline::{Pipeline, Sink, State},
    summary::Summary,
    tasks::{TaskChange, TaskId},
    time::intersect,
};
use anyhow::{ensure, Result};
use met_metrics::Request;
use met_model::{to_seconds, RecordFilter};
use met_trace::{Contents, DecodeOptions, Recording};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
    time::Duration,
};

/// What a summary divides core counts by, besides phases.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    /// Threads.
    Task,
    /// The threads of each process together.
    Process,
}

/// What to compute for a recording.
#[derive(Clone, Default)]
pub struct AnalysisOptions {
    /// The metrics and event sizes.
    pub request: Request,
    /// The start of the window, from the start of the recording.
    pub from: Option<Duration>,
    /// The end of the window, from the start of the recording.
    pub to: Option<Duration>,
    /// Whether to compute values for each task or process.
    pub grouping: Option<Grouping>,
}

/// What the summary pass must know beforehand.
#[derive(Clone)]
pub(crate) struct Plan {
    pub(crate) window: Range<u64>,
    pub(crate) follows_tasks: bool,
    /// By CPU: the task that runs before its first record.
    pub(crate) first_tasks: BTreeMap<u32, TaskId>,
    /// By task: the task that stands for its group, or [`Aggregator::OTHERS`]. Empty without a grouping.
    pub(crate) task_groups: Vec<usize>,
    /// The phases that have their own values, if not all fit.
    pub(crate) selected_phases: Option<HashSet<PhaseId>>,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            window: 0..u64::MAX,
            follows_tasks: false,
            first_tasks: BTreeMap::new(),
            task_groups: Vec::new(),
            selected_phases: None,
        }
    }
}

impl Plan {
    pub(crate) fn get_task_group(&self, task: Option<TaskId>) -> usize {
        // A file that is still being written can have more tasks than its scan had.
        let get_group = |task: TaskId| self.task_groups.get(task as usize).copied();
        task.map_or(Aggregator::UNKNOWN_TASK, |task| {
            get_group(task).unwrap_or(Aggregator::OTHERS)
        })
    }
}

/// Finds a recording's span, and how long each task runs on each CPU.
#[derive(Default)]
struct TraceScan {
    follows_tasks: bool,
    /// The window, in ns from the start of the recording.
    offsets: Range<u64>,
    first_tasks: BTreeMap<u32, Option<TaskId>>,
    runtimes_ns: HashMap<(TaskId, u32), u64>,
}

fn shift_range(offsets: &Range<u64>, start_ns: u64) -> Range<u64> {
    start_ns.saturating_add(offsets.start)..start_ns.saturating_add(offsets.end)
}

impl Sink for TraceScan {
    const NEEDS_STEPS: bool = false;

    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: self.follows_tasks,
            tracepoints: false,
        }
    }

    fn handle_task_change(&mut self, change: &TaskChange, state: &State) -> Result<()> {
        self.first_tasks
            .entry(change.cpu)
            .or_insert(change.ended.as_ref().map(|slice| slice.task));
        if let Some(slice) = &change.ended {
            let start_ns = state
                .span
                .as_ref()
                .map_or(slice.time.end, |span| span.start);
            let time = intersect(&slice.time, &shift_range(&self.offsets, start_ns));
            let runtime_ns = self
                .runtimes_ns
                .entry((slice.task, change.cpu))
                .or_default();
            *runtime_ns = runtime_ns.saturating_add(time.end - time.start);
        }
        Ok(())
    }
}

impl TraceScan {
    /// Returns each task's group. If not all groups fit, those that ran longest keep their own values.
    fn assign_task_groups(
        &self,
        grouping: Grouping,
        state: &State,
        contents: &Contents,
    ) -> Result<Vec<usize>> {
        let tasks = state.tasks.get_tasks();
        ensure!(
            !self.runtimes_ns.is_empty(),
            "--by task and --by process need context switches: record with --sched"
        );
        ensure!(
            grouping == Grouping::Task || tasks.iter().any(|task| task.pid.is_some()),
            "--by process needs process IDs, which this recording lacks: use --by task, or record it again"
        );
        let get_group = |task: usize| match (grouping, tasks[task].process) {
            (Grouping::Process, Some(process)) => process as usize,
            _ => task,
        };

        let mut cell_counts = HashMap::<_, usize>::new();
        for group in &contents.registry.groups {
            let scope = &contents.registry.contexts[group.context].scope;
            *cell_counts.entry(scope.cpu()).or_default() += group.counters.len();
        }
        let mut sizes = vec![(0u64, 0); tasks.len()];
        for (&(task, cpu), &runtime_ns) in &self.runtimes_ns {
            let (group_ns, cell_count) = &mut sizes[get_group(task as usize)];
            *group_ns = group_ns.saturating_add(runtime_ns);
            // An accumulator itself is about as large as eight counters.
            *cell_count += 8 + cell_counts.get(&Some(cpu)).unwrap_or(&0);
        }
        let mut order: Vec<_> = (0..tasks.len()).collect();
        order.sort_by_key(|&group| Reverse(sizes[group].0));
        let (mut keys, mut cell_count) = (vec![Aggregator::OTHERS; tasks.len()], 0);
        for group in order {
            cell_count += sizes[group].1;
            if cell_count <= MAX_CELL_COUNT {
                keys[group] = group;
            }
        }
        Ok((0..tasks.len()).map(|task| keys[get_group(task)]).collect())
    }
}

/// Passes `recording` through a pipeline with `sink`.
pub(crate) fn run_pass<S: Sink>(
    recording: &Recording,
    options: &DecodeOptions,
    sink: S,
) -> Result<(Pipeline<S>, Contents)> {
    let mut pipeline = Pipeline::new(sink);
    let contents = met_trace::read(recording, options, &mut pipeline)?;
    pipeline.finish(&contents.registry)?;
    Ok((pipeline, contents))
}

/// Repeats a pass until the reader finds no better `options`.
fn run_with_best_options<S: Sink>(
    recording: &Recording,
    options: &mut DecodeOptions,
    make_sink: impl Fn() -> S,
) -> Result<(Pipeline<S>, Contents)> {
    loop {
        let (pipeline, contents) = run_pass(recording, options, make_sink())?;
        if contents.best_options == *options {
            return Ok((pipeline, contents));
        }
        *options = contents.best_options;
    }
}

fn make_plan(
    recording: &Recording,
    options: &AnalysisOptions,
    decode_options: &mut DecodeOptions,
) -> Result<Plan> {
    let to_ns = |offset: Duration| offset.as_nanos() as u64;
    let offsets = options.from.map_or(0, to_ns)..options.to.map_or(u64::MAX, to_ns);
    ensure!(!offsets.is_empty(), "--from must be before --to");
    let (scan, contents) = run_with_best_options(recording, decode_options, || TraceScan {
        follows_tasks: options.grouping.is_some(),
        offsets: offsets.clone(),
        ..TraceScan::default()
    })?;

    let span = scan.state.span.clone().unwrap_or(0..0);
    let mut window = shift_range(&offsets, span.start);
    ensure!(
        options.from.is_none() || window.start < span.end,
        "--from counts from the recording's start, and the recording lasts only {:.3} s",
        to_seconds(span.end - span.start)
    );
    if offsets.start == 0 {
        window.start = 0;
    }
    let assign_groups = |grouping| {
        scan.sink
            .assign_task_groups(grouping, &scan.state, &contents)
    };
    let first_tasks = scan.sink.first_tasks.iter();
    Ok(Plan {
        window,
        follows_tasks: true,
        task_groups: options.grouping.map_or(Ok(Vec::new()), assign_groups)?,
        first_tasks: first_tasks
            .filter_map(|(&cpu, &task)| Some((cpu, task?)))
            .collect(),
        selected_phases: None,
    })
}

/// Computes the summary of `recording`.
pub fn analyze(recording: &Recording, options: &AnalysisOptions) -> Result<Summary> {
    let mut decode_options = DecodeOptions::default();
    let mut plan = match (options.from, options.to, options.grouping) {
        (None, None, None) => Plan::default(),
        _ => make_plan(recording, options, &mut decode_options)?,
    };
    loop {
        let make_sink = || Aggregator::new(&options.request, plan.clone());
        let (pipeline, contents) =
            match run_with_best_options(recording, &mut decode_options, make_sink) {
                Err(error) if error.is::<TasksNeeded>() => {
                    plan.follows_tasks = true;
                    continue;
                }
                result => result?,
            };
        if plan.selected_phases.is_some() || !pipeline.sink.phases.contains_key(&Aggregator::OTHERS)
        {
            return Summary::new(pipeline, contents, options.grouping);
        }
        let durations_ns = &pipeline.state.phases.durations_ns;
        let mut phases: Vec<_> = (0..durations_ns.len()).collect();
        phases.sort_by_key(|&phase| Reverse(durations_ns[phase]));
        phases.truncate(get_phase_capacity(&contents.registry));
        plan.selected_phases = Some(phases.into_iter().collect());
    }
}
