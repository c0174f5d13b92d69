// SPDX-License-Identifier: GPL-2.0

//! Each CPU's tasks, in bounded memory.
//!
//! If there are too many slices, the short ones of each time cell are merged, which loses their
//! order and the names of those that ran least. A separate table has each task's runtime on all
//! CPUs together, so that a task that migrates keeps all its time.

use super::slices::{EncodedTrack, KeyTable};
use met_analysis::{intersect, Summary, TaskChange, TaskId, TaskTracker, IDLE_TASK};
use serde::Serialize;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    ops::Range,
};

const MAX_SLICE_COUNT: usize = 200_000;

/// The most slices that a merged cell has.
const SLICES_PER_CELL: usize = 6;

/// The most pairs of a task and a cell in the runtime table.
const MAX_RUNTIME_COUNT: usize = 200_000;

/// The runtime table starts with the higher number of cells, and halves it to stay in its bound.
const RUNTIME_CELL_COUNTS: Range<u64> = 8..4096;

/// Stands for the tasks whose names a bound has dropped.
const OTHER_TASKS: TaskId = TaskId::MAX;

#[derive(Clone)]
struct Slice {
    time: Range<u64>,
    task: TaskId,
}

/// Appends the summed time of each task in `slices`, spread evenly over the time that they had.
fn merge_slices(slices: &[Slice], merged: &mut Vec<Slice>) {
    if slices.len() <= SLICES_PER_CELL {
        return merged.extend_from_slice(slices);
    }
    let mut runtimes_ns = BTreeMap::new();
    for slice in slices {
        *runtimes_ns.entry(slice.task).or_insert(0) += slice.time.end - slice.time.start;
    }
    let busy_ns: u64 = runtimes_ns.values().sum();
    let mut runtimes_ns = Vec::from_iter(runtimes_ns);
    runtimes_ns.sort_by_key(|&(task, runtime_ns)| (task == OTHER_TASKS, Reverse(runtime_ns)));
    if runtimes_ns.len() > SLICES_PER_CELL {
        let other_ns = runtimes_ns
            .drain(SLICES_PER_CELL - 1..)
            .map(|(_, runtime_ns)| runtime_ns)
            .sum();
        runtimes_ns.push((OTHER_TASKS, other_ns));
    }

    let mut start_ns = slices[0].time.start;
    let idle_ns =
        (slices[slices.len() - 1].time.end - start_ns - busy_ns) / runtimes_ns.len() as u64;
    for (task, runtime_ns) in runtimes_ns {
        let time = start_ns..start_ns + runtime_ns;
        start_ns = time.end + idle_ns;
        merged.push(Slice { time, task });
    }
}

/// Each task's runtime in equal cells of the window.
struct RuntimeTable {
    window: Range<u64>,
    cell_ns: u64,
    runtimes_ns: HashMap<(TaskId, u64), u64>,
    has_dropped_tasks: bool,
}

impl RuntimeTable {
    fn add_slice(&mut self, Slice { time, task }: &Slice) {
        let (mut start_ns, end_ns) = (time.start - self.window.start, time.end - self.window.start);
        while start_ns < end_ns {
            let length_ns = (self.cell_ns - start_ns % self.cell_ns).min(end_ns - start_ns);
            let runtime_ns = self
                .runtimes_ns
                .entry((*task, start_ns / self.cell_ns))
                .or_default();
            *runtime_ns = runtime_ns.saturating_add(length_ns);
            start_ns += length_ns;
        }
        if self.runtimes_ns.len() > MAX_RUNTIME_COUNT {
            self.compact();
        }
    }

    fn map_keys(&mut self, map_key: impl Fn(TaskId, u64) -> (TaskId, u64)) {
        for ((task, cell), runtime_ns) in std::mem::take(&mut self.runtimes_ns) {
            let sum = self.runtimes_ns.entry(map_key(task, cell)).or_default();
            *sum = sum.saturating_add(runtime_ns);
        }
    }

    /// Lengthens the cells, and if that is not enough, drops the tasks that have run least.
    #[cold]
    fn compact(&mut self) {
        while self.runtimes_ns.len() > MAX_RUNTIME_COUNT / 4 * 3 {
            if (self.window.end - self.window.start) / self.cell_ns > RUNTIME_CELL_COUNTS.start {
                self.cell_ns *= 2;
                self.map_keys(|task, cell| (task, cell / 2));
                continue;
            }
            let mut totals_ns = HashMap::<_, u128>::new();
            for (&(task, _), &runtime_ns) in &self.runtimes_ns {
                *totals_ns.entry(task).or_default() += u128::from(runtime_ns);
            }
            let mut ranking: Vec<_> = totals_ns
                .iter()
                .map(|(&task, &total_ns)| (total_ns, task))
                .collect();
            let index = ranking.len() / 4;
            let threshold = *ranking.select_nth_unstable(index).1;
            self.map_keys(|task, cell| {
                (
                    if (totals_ns[&task], task) > threshold {
                        task
                    } else {
                        OTHER_TASKS
                    },
                    cell,
                )
            });
            self.has_dropped_tasks = true;
        }
    }
}

/// `TaskData` in `tasks.js`.
#[derive(Serialize)]
pub(super) struct EncodedTasks {
    names: Vec<String>,
    /// The index of the name that stands for the tasks that a bound has dropped.
    others_index: usize,
    tracks: Vec<EncodedTrack>,
    resolution_ns: u64,
    /// Each has a name's index, a cell and the runtime in it. Empty if the tracks have every slice.
    runtimes: Vec<(usize, u64, u64)>,
    cell_ns: u64,
    is_incomplete: bool,
    has_dropped_tasks: bool,
}

pub(super) struct TaskTracks<'a> {
    summary: &'a Summary,
    slices_by_cpu: BTreeMap<u32, Vec<Slice>>,
    slice_count: usize,
    /// The length of the cells in which slices are merged, or 0 while none are.
    resolution_ns: u64,
    runtimes: RuntimeTable,
}

impl<'a> TaskTracks<'a> {
    pub(super) fn new(summary: &'a Summary) -> Self {
        let window = summary.window.clone();
        Self {
            summary,
            slices_by_cpu: BTreeMap::new(),
            slice_count: 0,
            resolution_ns: 0,
            runtimes: RuntimeTable {
                cell_ns: (window.end - window.start) / RUNTIME_CELL_COUNTS.end + 1,
                window,
                runtimes_ns: HashMap::new(),
                has_dropped_tasks: false,
            },
        }
    }

    /// Adds the slice that `change` ends, without the time in suspend.
    pub(super) fn add_change(&mut self, change: &TaskChange) {
        self.slices_by_cpu.entry(change.cpu).or_default();
        let Some(slice) = change
            .ended
            .as_ref()
            .filter(|slice| slice.task != IDLE_TASK)
        else {
            return;
        };
        let (mut time, suspends) = (
            intersect(&slice.time, &self.summary.window),
            &self.summary.suspends,
        );
        if suspends.get_awake_ns(&time) < time.end - time.start {
            for suspend in suspends.iter() {
                let suspend = intersect(suspend, &time);
                if !suspend.is_empty() {
                    self.add_slice(change.cpu, time.start..suspend.start, slice.task);
                    time.start = suspend.end;
                }
            }
        }
        self.add_slice(change.cpu, time, slice.task);
    }

    fn add_slice(&mut self, cpu: u32, time: Range<u64>, task: TaskId) {
        if time.is_empty() {
            return;
        }
        let slice = Slice { time, task };
        if self.resolution_ns > 0 {
            self.runtimes.add_slice(&slice);
        }
        self.slices_by_cpu.entry(cpu).or_default().push(slice);
        self.slice_count += 1;
        if self.slice_count > MAX_SLICE_COUNT {
            self.compact();
        }
    }

    /// Leaves about half of [`MAX_SLICE_COUNT`] slices at most.
    #[cold]
    fn compact(&mut self) {
        if self.resolution_ns == 0 {
            self.slices_by_cpu
                .values()
                .flatten()
                .for_each(|slice| self.runtimes.add_slice(slice));
        }
        let window = &self.summary.window;
        let cell_count =
            (MAX_SLICE_COUNT / 2 / (SLICES_PER_CELL + 1) / self.slices_by_cpu.len()).max(1);
        let resolution_ns = ((window.end - window.start) / cell_count as u64).saturating_add(1);
        let get_cell = |slice: &Slice| (slice.time.start - window.start) / resolution_ns;
        let can_merge = |first: &Slice, second: &Slice| {
            get_cell(first) == get_cell(second)
                && second.time.end - second.time.start < resolution_ns
        };
        for slices in self.slices_by_cpu.values_mut() {
            let mut merged = Vec::new();
            slices
                .chunk_by(can_merge)
                .for_each(|cell| merge_slices(cell, &mut merged));
            *slices = merged;
        }
        self.resolution_ns = resolution_ns;
        self.slice_count = self.slices_by_cpu.values().map(Vec::len).sum();
    }

    pub(super) fn encode(self, tracker: &TaskTracker) -> EncodedTasks {
        let mut tasks = KeyTable::new();
        let others_index = tasks.intern_key(OTHER_TASKS);
        let encode_track = |(cpu, slices): (u32, Vec<Slice>)| {
            let slices = slices
                .into_iter()
                .map(|slice| (slice.time, tasks.intern_key(slice.task)));
            EncodedTrack::new(
                format!("CPU {cpu}"),
                Some(cpu),
                slices,
                self.summary.span.start,
            )
        };
        let tracks = self.slices_by_cpu.into_iter().map(encode_track).collect();
        let runtimes = BTreeMap::from_iter(self.runtimes.runtimes_ns).into_iter();
        let runtimes = runtimes
            .map(|((task, cell), runtime_ns)| (tasks.intern_key(task), cell, runtime_ns))
            .collect();
        let format_name = |&task: &TaskId| match task {
            OTHER_TASKS => "(other tasks)".into(),
            _ => tracker.format_task_label(task),
        };
        EncodedTasks {
            names: tasks.keys.iter().map(format_name).collect(),
            others_index,
            tracks,
            resolution_ns: self.resolution_ns,
            runtimes,
            cell_ns: self.runtimes.cell_ns,
            is_incomplete: self.summary.diagnostics.find_event_loss().is_some(),
            has_dropped_tasks: self.runtimes.has_dropped_tasks,
        }
    }
}
