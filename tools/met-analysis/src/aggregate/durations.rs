// SPDX-License-Identifier: GPL-2.0

//! Charging time to the window, phases and tasks, and marking those that a loss overlaps.
//!
//! A suspend or a loss can be reported after the markers and switches around it. So time is charged
//! only when no reading can reach back to it, just before its history is dropped.

use super::Aggregator;
use crate::{
    pipeline::State,
    tasks::{TaskId, IDLE_TASK},
    time::{intersect, overlaps},
};
use std::ops::Range;

/// History is kept for this much longer, because a text reader can hold back a new stream's lines.
const HISTORY_MARGIN_NS: u64 = 2_000_000_000;

/// The most phase intervals and task changes in the history.
const MAX_HISTORY_LENGTH: usize = 1 << 21;

impl Aggregator {
    pub(super) fn charge_complete_time(&mut self, complete_until_ns: u64, state: &State) {
        self.charge_until(complete_until_ns.saturating_sub(HISTORY_MARGIN_NS), state);
    }

    /// Drops the older half of the history if that is full. `now_ns` is its latest time.
    pub(super) fn limit_history(&mut self, now_ns: u64, state: &State) {
        let get_length =
            |this: &Self| this.phase_history.get_closed_count() + this.task_change_count;
        if get_length(self) > MAX_HISTORY_LENGTH {
            let start_ns = state.span.as_ref().map_or(0, |span| span.start);
            self.charge_until(self.charged_until_ns.max(start_ns).midpoint(now_ns), state);
        }
        if get_length(self) > MAX_HISTORY_LENGTH {
            self.charge_until(now_ns.saturating_add(1), state);
        }
    }

    /// Charges a CPU's first task, which has run for all the time that is charged already.
    pub(super) fn charge_first_task(&mut self, task: Option<TaskId>) {
        if let Some(task) = task.filter(|&task| task != IDLE_TASK) {
            for group in self.phases.values_mut().chain([&mut self.overall]) {
                group.add_task_runtime(task, group.awake_ns);
            }
        }
    }

    /// Charges the time before `end_ns`, and drops its history.
    pub(crate) fn charge_until(&mut self, end_ns: u64, state: &State) {
        let start_ns = state.span.as_ref().map_or(end_ns, |span| span.start);
        let time = intersect(
            &(self.charged_until_ns.max(start_ns)..end_ns),
            &self.plan.window,
        );
        if !time.is_empty() {
            self.overall
                .add_duration(time.end - time.start, state.suspends.get_awake_ns(&time));
            let phases = self.charge_phases(&time, state);
            self.charge_tasks(&time, &phases, state);
        }
        self.charged_until_ns = self.charged_until_ns.max(end_ns);
        self.phase_history.forget_before(end_ns);
        for history in self.cpu_histories.values_mut() {
            self.task_change_count -= history.forget_before(end_ns);
        }
        self.recent_losses.retain(|loss| loss.time.end >= end_ns);
    }

    /// Returns each phase's intervals within `time`.
    fn charge_phases(&mut self, time: &Range<u64>, state: &State) -> Vec<(usize, Range<u64>)> {
        let intervals: Vec<_> = self.phase_history.list_overlaps(time.clone()).collect();
        for (key, part) in &intervals {
            let phase = self.phases.entry(*key).or_default();
            phase.add_duration(part.end - part.start, state.suspends.get_awake_ns(part));
            for loss in self.recent_losses.iter().chain(state.open_gaps.values()) {
                if overlaps(&loss.time, part) {
                    phase.add_loss(&loss.scope, loss.cause);
                }
            }
        }
        intervals
    }

    fn charge_tasks(&mut self, time: &Range<u64>, phases: &[(usize, Range<u64>)], state: &State) {
        for (&cpu, history) in &self.cpu_histories {
            let list_slices = |time: &Range<u64>| {
                let slices = history.list_overlaps(time.clone());
                slices.filter_map(|(task, part)| {
                    Some((task?, state.suspends.get_awake_ns(&part), part))
                })
            };
            for (key, interval) in phases {
                let phase = self.phases.entry(*key).or_default();
                for (task, runtime_ns, _) in list_slices(interval).filter(|it| it.0 != IDLE_TASK) {
                    phase.add_task_runtime(task, runtime_ns);
                }
            }

            let losses = self.recent_losses.iter().chain(state.open_gaps.values());
            let losses: Vec<_> = losses
                .filter(|loss| loss.scope.cpu() == Some(cpu))
                .collect();
            for (task, runtime_ns, part) in list_slices(time) {
                if task != IDLE_TASK {
                    self.overall.add_task_runtime(task, runtime_ns);
                }
                if !self.plan.task_groups.is_empty() {
                    let group = self
                        .tasks
                        .entry(self.plan.get_task_group(Some(task)))
                        .or_default();
                    group.add_duration(runtime_ns, runtime_ns);
                    for loss in losses.iter().filter(|loss| overlaps(&loss.time, &part)) {
                        group.add_loss(&loss.scope, loss.cause);
                    }
                }
            }
        }
    }
}
