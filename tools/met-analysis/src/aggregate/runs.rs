// SPDX-License-Identifier: GPL-2.0

//! Peaks: each window, phase and task gets those of the steps that lie wholly inside its time.

use super::{accumulator::GroupAccumulator, peak::find_max, Aggregator};
use crate::{binding::EventSum, rates::StepBatch, time::intersect};
use met_metrics::Expr;
use met_model::{CounterRegistry, Scope};
use std::{collections::BTreeMap, ops::Range};

/// Selects an accumulator of an [`Aggregator`].
#[derive(Clone, Copy)]
enum GroupKey {
    Overall,
    Phase(usize),
    Task(usize),
}

/// Consecutive steps that lie inside one group's time.
type Run = (GroupKey, Range<usize>);

/// Appends the runs of steps in `times` that lie inside `interval`.
fn find_runs(times: &[Range<u64>], interval: &Range<u64>, key: GroupKey, runs: &mut Vec<Run>) {
    let first = times.partition_point(|time| time.end <= interval.start);
    let mut run = first..first;
    for (step, time) in times.iter().enumerate().skip(first) {
        if time.start >= interval.end {
            break;
        } else if time.start >= interval.start && time.end <= interval.end {
            run.end = step + 1;
        } else {
            runs.extend((!run.is_empty()).then_some((key, run)));
            run = step + 1..step + 1;
        }
    }
    runs.extend((!run.is_empty()).then_some((key, run)));
}

fn sum_rates(sum: &EventSum, steps: &StepBatch) -> Vec<f64> {
    let expr = Expr::Counts(sum.counters.iter().map(|&id| (id, 1.0)).collect());
    expr.evaluate_steps(steps.times.len(), sum.is_core, &|id| steps.get_rates(id))
}

impl Aggregator {
    fn get_accumulator(&mut self, key: GroupKey) -> &mut GroupAccumulator {
        match key {
            GroupKey::Overall => &mut self.overall,
            GroupKey::Phase(phase) => self.phases.entry(phase).or_default(),
            GroupKey::Task(group) => self.tasks.entry(group).or_default(),
        }
    }

    /// Returns the runs of the window and the phases, and the runs of tasks by CPU.
    fn list_runs(&self, times: &[Range<u64>]) -> (Vec<Run>, BTreeMap<u32, Vec<Run>>) {
        let (mut runs, mut task_runs) = (Vec::new(), BTreeMap::new());
        let start_ns = times.iter().map(|time| time.start).min().unwrap_or(0);
        let end_ns = times.iter().map(|time| time.end).max().unwrap_or(0);
        let time = intersect(&(start_ns..end_ns), &self.plan.window);
        find_runs(times, &time, GroupKey::Overall, &mut runs);
        for (phase, interval) in self.phase_history.list_overlaps(time.clone()) {
            find_runs(times, &interval, GroupKey::Phase(phase), &mut runs);
        }
        for (&cpu, history) in self
            .cpu_histories
            .iter()
            .filter(|_| !self.plan.task_groups.is_empty())
        {
            for (task, slice) in history
                .list_overlaps(time.clone())
                .filter(|it| it.0.is_some())
            {
                let key = GroupKey::Task(self.plan.get_task_group(task));
                find_runs(times, &slice, key, task_runs.entry(cpu).or_default());
            }
        }
        (runs, task_runs)
    }

    pub(super) fn add_peaks(&mut self, steps: &StepBatch, registry: &CounterRegistry) {
        let (runs, task_runs) = self.list_runs(&steps.times);
        // A task has the counters and metrics of the CPU that it runs on.
        let list_runs = |scope: Option<&Scope>| {
            let own_runs = scope
                .and_then(Scope::cpu)
                .and_then(|cpu| task_runs.get(&cpu));
            runs.iter().chain(own_runs.into_iter().flatten()).cloned()
        };
        for (id, context) in registry.contexts.iter().enumerate() {
            for (key, run) in list_runs(Some(&context.scope)) {
                self.get_accumulator(key)
                    .add_counter_peaks((id, context), steps, run);
            }
        }

        for index in 0..self.binder.event_sums.len() {
            let sum = &self.binder.event_sums[index];
            if sum.counters.len() > 1 {
                let rates = sum_rates(sum, steps);
                for (key, run) in list_runs(None) {
                    let peak = self
                        .get_accumulator(key)
                        .event_sum_peaks
                        .entry(index)
                        .or_default();
                    *peak = peak.max(find_max(&rates[run]));
                }
            }
        }

        let metrics = std::mem::take(&mut self.binder.metrics);
        self.weights
            .resize_with(self.binder.metric_ids.len(), Default::default);
        for (id, metric) in &metrics {
            let (values, weights) = (metric.evaluate(steps), metric.evaluate_weights(steps));
            self.weights[*id].add_steps(&values, weights.as_deref());
            for (key, run) in
                list_runs(metric.metric.scope.as_ref()).filter(|_| !metric.metric.is_cumulative)
            {
                let peak = self
                    .get_accumulator(key)
                    .metric_peaks
                    .entry(*id)
                    .or_default();
                peak.add_steps(&values[run.clone()], weights.as_ref().map(|it| &it[run]));
            }
        }
        self.binder.metrics = metrics;
    }
}
