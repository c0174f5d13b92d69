// SPDX-License-Identifier: GPL-2.0

//! Recent phases and tasks. A reading arrives after the changes in its interval, so those are kept
//! until no reading or step can reach back to them.

use crate::{tasks::TaskId, time::intersect};
use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

/// When each phase was open. Overlapping slices of one phase form one interval.
#[derive(Default)]
pub(crate) struct PhaseHistory {
    /// By phase: when its interval began, and how many of its slices are open.
    open: BTreeMap<usize, (u64, usize)>,
    /// The closed intervals with their phases, in the order of their ends.
    closed: VecDeque<(Range<u64>, usize)>,
}

impl PhaseHistory {
    pub(crate) fn begin_slice(&mut self, phase: usize, time_ns: u64) {
        self.open.entry(phase).or_insert((time_ns, 0)).1 += 1;
    }

    pub(crate) fn end_slice(&mut self, phase: usize, time_ns: u64) {
        let Some((start_ns, slice_count)) = self.open.get_mut(&phase) else {
            return;
        };
        *slice_count -= 1;
        if *slice_count == 0 {
            // Markers from different CPUs can be slightly out of order.
            let index = self
                .closed
                .iter()
                .rposition(|(time, _)| time.end <= time_ns);
            self.closed
                .insert(index.map_or(0, |it| it + 1), (*start_ns..time_ns, phase));
            self.open.remove(&phase);
        }
    }

    /// Returns each phase that was open during `time`, with its part of `time`. An empty `time`
    /// belongs to the phases that were open just before it.
    #[inline]
    pub(crate) fn list_overlaps(
        &self,
        time: Range<u64>,
    ) -> impl Iterator<Item = (usize, Range<u64>)> {
        let open = self
            .open
            .iter()
            .map(|(&phase, &(start_ns, _))| (phase, start_ns..u64::MAX));
        let min_end_ns = time.start.saturating_add((!time.is_empty()).into());
        let closed = self
            .closed
            .iter()
            .rev()
            .take_while(move |(it, _)| it.end >= min_end_ns);
        let intervals = open.chain(closed.map(|(interval, phase)| (*phase, interval.clone())));
        intervals.filter_map(move |(phase, interval)| {
            (interval.start < time.end && !interval.is_empty())
                .then(|| (phase, intersect(&interval, &time)))
        })
    }

    pub(crate) fn get_closed_count(&self) -> usize {
        self.closed.len()
    }

    pub(crate) fn forget_before(&mut self, time_ns: u64) {
        let count = self.closed.partition_point(|(time, _)| time.end < time_ns);
        self.closed.drain(..count);
    }
}

/// The tasks of one CPU, each with the time that it began. `None` means that the CPU is offline.
pub(crate) struct CpuHistory(VecDeque<(u64, Option<TaskId>)>);

impl CpuHistory {
    pub(crate) fn new(first_task: Option<TaskId>) -> Self {
        Self([(0, first_task)].into())
    }

    pub(crate) fn change_task(&mut self, time_ns: u64, task: Option<TaskId>) {
        self.0.push_back((time_ns, task));
    }

    /// Returns the tasks during `time` from the latest back, each with its part of `time`. An empty
    /// `time` belongs to the task just before it.
    #[inline]
    pub(crate) fn list_overlaps(
        &self,
        time: Range<u64>,
    ) -> impl Iterator<Item = (Option<TaskId>, Range<u64>)> {
        let count = match self.0.back() {
            Some(&(since_ns, _)) if since_ns < time.end => self.0.len(),
            _ => self.0.partition_point(|&(since_ns, _)| since_ns < time.end),
        };
        let mut end_ns = Some(time.end);
        self.0
            .range(..count)
            .rev()
            .map_while(move |&(since_ns, task)| {
                let part = time.start.max(since_ns)..end_ns?;
                end_ns = Some(since_ns).filter(|&it| it > time.start);
                Some((task, part))
            })
    }

    /// Returns how many changes it has dropped.
    pub(crate) fn forget_before(&mut self, time_ns: u64) -> usize {
        let count = self.0.partition_point(|&(since_ns, _)| since_ns < time_ns);
        self.0.drain(..count.saturating_sub(1)).count()
    }
}
