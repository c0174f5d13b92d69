// SPDX-License-Identifier: GPL-2.0

//! The sink that divides readings and steps among a window, its phases and its tasks.

pub(crate) mod accumulator;
mod durations;
mod history;
pub(crate) mod peak;
mod runs;

use crate::{
    binding::MetricBinder,
    passes::Plan,
    phases::PhaseSlice,
    pipeline::{Loss, Sink, State, TimedReading},
    rates::{get_min_recording_ns, StepBatch},
    tasks::{TaskChange, TaskId},
    time::{intersect, overlaps},
};
use accumulator::{GroupAccumulator, Share};
use anyhow::{ensure, Result};
use history::{CpuHistory, PhaseHistory};
use met_metrics::Request;
use met_model::{Cause, CounterRegistry, ExitStatus, Record, RecordFilter};
use peak::WeightStats;
use std::{collections::BTreeMap, fmt, ops::Range};

/// The most gaps, and the most ranges of lost data, that a summary lists.
const MAX_LISTED_LOSSES: usize = 1000;

/// The most phases that have their own values.
const MAX_PHASE_COUNT: usize = 10_000;

/// The most counters of all phases together, or of all tasks together.
pub(crate) const MAX_CELL_COUNT: usize = 1 << 22;

/// The first [`MAX_LISTED_LOSSES`] items of a list, and how many more it has.
#[derive(Default)]
pub(crate) struct LossList {
    pub(crate) listed: Vec<Loss>,
    pub(crate) unlisted_count: u64,
}

impl LossList {
    fn push(&mut self, loss: Loss) {
        match self.listed.len() {
            MAX_LISTED_LOSSES => self.unlisted_count += 1,
            _ => self.listed.push(loss),
        }
    }
}

/// Returns how many phases can have their own values in a recording with `registry`.
pub(crate) fn get_phase_capacity(registry: &CounterRegistry) -> usize {
    (MAX_CELL_COUNT / registry.counters.len().max(1)).min(MAX_PHASE_COUNT)
}

/// Ends a pass that skips switches at its first phase, which needs to know the running tasks.
#[derive(Debug)]
pub(crate) struct TasksNeeded;

impl fmt::Display for TasksNeeded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a phase needs the context switches before it")
    }
}

pub(crate) struct Aggregator {
    pub(crate) plan: Plan,
    pub(crate) binder: MetricBinder,
    pub(crate) overall: GroupAccumulator,
    /// By phase ID. The key [`Self::OTHERS`] has the phases that exceed the capacity.
    pub(crate) phases: BTreeMap<usize, GroupAccumulator>,
    /// By the group that the plan gives a task.
    pub(crate) tasks: BTreeMap<usize, GroupAccumulator>,
    /// By metric ID.
    pub(crate) weights: Vec<WeightStats>,
    pub(crate) gaps: LossList,
    pub(crate) lost_data: LossList,
    pub(crate) has_metadata: bool,
    pub(crate) exit_status: Option<ExitStatus>,
    /// A recording that is no longer than this has no rates.
    pub(crate) min_recording_ns: u64,
    /// Whether a reading has reached back further than the history.
    pub(crate) has_exceeded_history: bool,
    max_period_ns: u64,
    reading_serial: u64,
    phase_history: PhaseHistory,
    cpu_histories: BTreeMap<u32, CpuHistory>,
    task_change_count: usize,
    /// The losses that can overlap time after `charged_until_ns`.
    recent_losses: Vec<Loss>,
    /// Durations, runtimes and losses are accounted for up to this time, where the history starts.
    charged_until_ns: u64,
}

impl Aggregator {
    /// The key of the phases, or of the tasks, that have no values of their own.
    pub(crate) const OTHERS: usize = usize::MAX;
    /// The key of whatever ran on a CPU that has no record of a task.
    pub(crate) const UNKNOWN_TASK: usize = usize::MAX - 1;

    pub(crate) fn new(request: &Request, plan: Plan) -> Self {
        let to_history = |(&cpu, &task)| (cpu, CpuHistory::new(Some(task)));
        Self {
            cpu_histories: plan.first_tasks.iter().map(to_history).collect(),
            plan,
            binder: MetricBinder::new(request),
            overall: GroupAccumulator::default(),
            phases: BTreeMap::new(),
            tasks: BTreeMap::new(),
            weights: Vec::new(),
            gaps: LossList::default(),
            lost_data: LossList::default(),
            has_metadata: false,
            exit_status: None,
            min_recording_ns: u64::MAX,
            has_exceeded_history: false,
            max_period_ns: 0,
            reading_serial: 0,
            phase_history: PhaseHistory::default(),
            task_change_count: 0,
            recent_losses: Vec::new(),
            charged_until_ns: 0,
        }
    }

    pub(crate) fn follows_tasks(&self) -> bool {
        self.plan.follows_tasks || self.binder.metadata.sched
    }

    /// Returns the values so far, and starts again from zero.
    pub(crate) fn take_overall(&mut self, state: &State) -> GroupAccumulator {
        for loss in state.open_gaps.values() {
            self.overall.add_loss(&loss.scope, loss.cause);
        }
        self.recent_losses.clear();
        std::mem::take(&mut self.overall)
    }

    fn get_phase_key(&self, slice: &PhaseSlice) -> usize {
        Some(slice.phase)
            .filter(|it| self.phases.contains_key(it))
            .unwrap_or(Self::OTHERS)
    }

    /// Calls `add` for each accumulator that has a part of `time`, with that part. With
    /// `has_one_task`, all of `time` belongs to the last task that ran on `cpu` in it.
    #[inline]
    fn divide_time(
        &mut self,
        time: &Range<u64>,
        (cpu, has_one_task): (Option<u32>, bool),
        mut add: impl FnMut(&mut GroupAccumulator, Range<u64>),
    ) {
        let part = intersect(time, &self.plan.window);
        if part.is_empty() && !(time.is_empty() && self.plan.window.contains(&time.end)) {
            return;
        }
        add(&mut self.overall, part.clone());
        if self.phases.is_empty() && self.plan.task_groups.is_empty() {
            return;
        }
        self.has_exceeded_history |= part.start < self.charged_until_ns;
        for (phase, part) in self.phase_history.list_overlaps(part.clone()) {
            add(self.phases.entry(phase).or_default(), part);
        }
        let Some(cpu) = cpu.filter(|_| !self.plan.task_groups.is_empty()) else {
            return;
        };
        let mut add_to_task = |task, part| {
            add(
                self.tasks
                    .entry(self.plan.get_task_group(task))
                    .or_default(),
                part,
            )
        };
        match self.cpu_histories.get(&cpu) {
            None => add_to_task(None, part),
            Some(history) if has_one_task => {
                add_to_task(
                    history
                        .list_overlaps(time.clone())
                        .find_map(|(task, _)| task),
                    part,
                );
            }
            Some(history) => history
                .list_overlaps(part)
                .for_each(|(task, part)| add_to_task(task, part)),
        }
    }
}

impl Sink for Aggregator {
    /// Most lines of a text trace can be switches, so they are parsed only if they have a use.
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: self.follows_tasks(),
            tracepoints: false,
        }
    }

    #[inline]
    fn handle_reading(
        &mut self,
        reading: &TimedReading<'_>,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        self.min_recording_ns = self
            .min_recording_ns
            .min(get_min_recording_ns(reading.period_ns));
        self.max_period_ns = self.max_period_ns.max(reading.period_ns.unwrap_or(0));
        self.reading_serial += 1;
        let (serial, suspends) = (self.reading_serial, &state.suspends);
        let cpu = registry.contexts[reading.group.context].scope.cpu();

        let whole_ns = suspends.get_awake_ns(&reading.time);
        // With `sched`, core counters are read just before each switch.
        self.divide_time(
            &reading.time,
            (cpu, self.binder.metadata.sched),
            |accumulator, part| {
                let get_offset_ns = |time_ns| suspends.get_awake_ns(&(reading.time.start..time_ns));
                let is_last_part = part.end == reading.time.end;
                // A reading with no awake time cannot be divided, so its last part gets all of it.
                if whole_ns > 0 || is_last_part {
                    let part = get_offset_ns(part.start)..get_offset_ns(part.end);
                    accumulator.add_reading(reading, serial, &Share { part, whole_ns });
                }
            },
        );
        if !reading.rotation.is_empty() {
            self.divide_time(&reading.rotation, (cpu, false), |accumulator, part| {
                accumulator.add_rotation(reading, suspends.get_awake_ns(&part));
            });
        }
        Ok(())
    }

    fn handle_steps(
        &mut self,
        steps: &StepBatch,
        registry: &CounterRegistry,
        state: &State,
    ) -> Result<()> {
        self.binder.update(registry)?;
        self.add_peaks(steps, registry);
        self.charge_complete_time(steps.complete_until_ns, state);
        Ok(())
    }

    fn handle_loss(&mut self, loss: &Loss) -> Result<()> {
        let window = &self.plan.window;
        if overlaps(&loss.time, window) || window.contains(&loss.time.start) {
            self.overall.add_loss(&loss.scope, loss.cause);
            if loss.cause == Cause::LostData {
                self.has_exceeded_history |= loss.time.start < self.charged_until_ns;
                self.lost_data.push(loss.clone());
            }
            self.recent_losses.push(loss.clone());
        }
        Ok(())
    }

    fn handle_phase_begin(
        &mut self,
        slice: &PhaseSlice,
        registry: &CounterRegistry,
        _: &State,
    ) -> Result<()> {
        ensure!(self.follows_tasks(), TasksNeeded);
        let has_own_values = match &self.plan.selected_phases {
            Some(selected) => selected.contains(&slice.phase),
            None => {
                !self.phases.contains_key(&Self::OTHERS)
                    && self.phases.len() < get_phase_capacity(registry)
            }
        };
        let key = if has_own_values {
            slice.phase
        } else {
            self.get_phase_key(slice)
        };
        self.phases.entry(key).or_default();
        self.phase_history.begin_slice(key, slice.time.start);
        Ok(())
    }

    fn handle_phase_end(&mut self, slice: &PhaseSlice, state: &State) -> Result<()> {
        let key = self.get_phase_key(slice);
        self.phase_history.end_slice(key, slice.time.end);
        if overlaps(&slice.time, &self.plan.window) {
            // In a text trace, the first sample can come up to a period after tracing starts.
            let start_ns = state.span.as_ref().map_or(0, |span| span.start);
            let phase = self.phases.entry(key).or_default();
            phase.began_before_recording |= slice.time.start.saturating_add(self.max_period_ns)
                < start_ns
                && self.plan.window.start <= start_ns
                && slice.time.end > start_ns;
            phase.is_unterminated |= slice.is_unterminated;
        }
        self.limit_history(slice.time.end, state);
        Ok(())
    }

    fn handle_task_change(&mut self, change: &TaskChange, state: &State) -> Result<()> {
        if !self.cpu_histories.contains_key(&change.cpu) {
            let first_task: Option<TaskId> = change.ended.as_ref().map(|slice| slice.task);
            self.charge_first_task(first_task);
            self.cpu_histories
                .insert(change.cpu, CpuHistory::new(first_task));
        }
        if let Some(history) = self.cpu_histories.get_mut(&change.cpu) {
            history.change_task(change.time_ns, change.next);
        }
        self.task_change_count += 1;
        self.limit_history(change.time_ns, state);
        Ok(())
    }

    fn handle_record(&mut self, record: &Record<'_>, _: &CounterRegistry, _: &State) -> Result<()> {
        match record {
            Record::Metadata(metadata) if !self.has_metadata => {
                self.has_metadata = true;
                self.binder.set_metadata(metadata);
            }
            // A gap that began before the window can last into it.
            Record::Gap(gap) if gap.time_ns <= self.plan.window.end => self.gaps.push(Loss {
                scope: gap.scope.clone(),
                time: gap.time_ns..gap.time_ns,
                cause: Cause::Gap,
                reason: gap.reason.into(),
            }),
            Record::CommandExit(status) => self.exit_status = Some(*status),
            _ => {}
        }
        Ok(())
    }
}
