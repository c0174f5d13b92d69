// SPDX-License-Identifier: GPL-2.0

//! A random machine whose true counts are known, and its recording.
//!
//! All times are in ns of awake time. Only the recording has the boot clock, which counts a suspend.

use crate::builder::{RecordingBuilder, MS};
use fastrand::Rng;
use std::{collections::BTreeMap, ops::Range};

pub const SCOPES: [&str; 4] = ["dsu_0", "dsu_1", "cpu0", "cpu1"];

/// The events of a DSU and of a CPU. Each scope's metric is the second divided by the first.
pub const EVENTS: [[&str; 3]; 2] = [
    ["l3d_cache", "l3d_cache_refill", "bus_access"],
    ["cpu_cycles", "inst_retired", "br_retired"],
];

/// The events of each group under multiplexing.
const MULTIPLEXED_GROUPS: [&[usize]; 3] = [&[0, 1], &[1, 2], &[2, 0]];

/// The module notes a switch this long after it reads the counters.
const SWITCH_DELAY_NS: u64 = 3000;

/// A time in which one scope's events happen at a constant rate, and which one reading can cover.
pub struct Segment {
    pub time: Range<u64>,
    pub counts: [u64; 3],
    /// The events that the recording has for it.
    pub recorded_events: &'static [usize],
    /// Whether the system suspends within it. Its counts then give no rate.
    pub has_suspend: bool,
    /// For a CPU: the index of its task in [`Scenario::tasks`].
    pub task: usize,
}

pub struct Task {
    pub label: String,
    pub process_label: String,
    /// Each with the scope of its CPU.
    pub slices: Vec<(usize, Range<u64>)>,
    name: String,
    tid: u64,
    pid: u64,
}

#[derive(Default)]
pub struct Disturbances {
    /// By scope.
    pub is_multiplexed: [bool; 4],
    /// By scope: when it is offline, or its records are lost.
    pub losses: [Option<Range<u64>>; 4],
    /// When the system suspends, and for how long.
    pub suspend: Option<(u64, u64)>,
    pub has_dropped_marker: bool,
    pub unterminated_phase: Option<String>,
}

pub struct Scenario {
    pub duration_ns: u64,
    pub disturbances: Disturbances,
    /// By scope.
    pub segments: [Vec<Segment>; 4],
    /// The slices of each phase.
    pub phases: BTreeMap<String, Vec<Range<u64>>>,
    pub tasks: Vec<Task>,
    pub builder: RecordingBuilder,
    random: Rng,
}

impl Scenario {
    /// A quarter of the seeds give no disturbance.
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        // The long ones outlast the pipeline's batches and its history.
        let tick_count = if seed % 200 == 1 {
            3500
        } else {
            random.u64(12..50)
        };
        let happens = |random: &mut Rng| !seed.is_multiple_of(4) && random.u8(..4) == 0;
        let make_loss = |random: &mut Rng| {
            let first_tick = random.u64(1..tick_count - 6);
            happens(random).then(|| first_tick * MS..(first_tick + random.u64(1..5)) * MS)
        };
        let disturbances = Disturbances {
            is_multiplexed: [(); 4].map(|()| happens(&mut random)),
            losses: [(); 4].map(|()| make_loss(&mut random)),
            suspend: happens(&mut random).then(|| {
                (
                    random.u64(1..tick_count) * MS - 499_500,
                    random.u64(100..3000) * 1_001_000,
                )
            }),
            has_dropped_marker: happens(&mut random) && random.bool(),
            unterminated_phase: happens(&mut random).then(|| "unterminated".into()),
        };
        let mut this = Self {
            duration_ns: tick_count * MS,
            disturbances,
            segments: Default::default(),
            phases: BTreeMap::new(),
            tasks: Vec::new(),
            builder: RecordingBuilder::new(),
            random,
        };
        this.add_task("swapper", (0, 0), None);
        if let Some((start_ns, duration_ns)) = this.disturbances.suspend {
            this.builder.add_suspend(start_ns..start_ns + duration_ns);
        }
        (0..SCOPES.len()).for_each(|scope| this.simulate_scope(scope));
        this.add_phases();
        this
    }

    pub fn to_boot_ns(&self, time_ns: u64) -> u64 {
        let suspend = self
            .disturbances
            .suspend
            .filter(|&(start_ns, _)| time_ns > start_ns);
        time_ns + suspend.map_or(0, |(_, duration_ns)| duration_ns)
    }

    /// A thread other than its process's main one has `process`.
    fn add_task(&mut self, name: &str, (tid, pid): (u64, u64), process: Option<usize>) -> usize {
        let label = match self
            .tasks
            .iter()
            .filter(|it| it.name == name && it.tid == tid)
            .count()
        {
            _ if tid == 0 => "<idle>".into(),
            0 => format!("{name}-{tid}"),
            count => format!("{name}-{tid}#{}", count + 1),
        };
        self.builder.pids.insert(tid, pid);
        self.tasks.push(Task {
            process_label: process.map_or(label.clone(), |it| self.tasks[it].label.clone()),
            label,
            slices: Vec::new(),
            name: name.into(),
            tid,
            pid,
        });
        self.tasks.len() - 1
    }

    /// Ends the slice of the CPU's task by a switch, an exit or an exec, and returns the next task.
    /// `tasks` has a process of two threads, and one whose PID is reused.
    fn change_task(
        &mut self,
        (time_ns, cpu): (u64, u32),
        current: usize,
        tasks: &mut [usize; 4],
    ) -> usize {
        let (name, tid) = (self.tasks[current].name.clone(), self.tasks[current].tid);
        let (ends, time) = (
            current == tasks[3] && self.random.bool(),
            (self.to_boot_ns(time_ns), cpu),
        );
        let others: Vec<_> = tasks
            .iter()
            .copied()
            .filter(|&task| task != current)
            .collect();
        let next = others[self.random.usize(..others.len())];
        if ends {
            let new_name = ["cc", "ld"][self.random.usize(..2)];
            // The bound keeps the labels within those that number the namesakes in order.
            if self.tasks.iter().filter(|task| task.tid == tid).count() < 200 {
                tasks[3] = self.add_task(new_name, (tid, self.tasks[current].pid), None);
                if self.random.bool() {
                    self.builder.add_task_event(time, (new_name, tid), true);
                    return tasks[3];
                }
            }
        }
        let state = if current != tasks[3] && ends {
            b'X'
        } else {
            b'S'
        };
        self.builder.add_switch_in_state(
            time,
            (&name, tid),
            state,
            (&self.tasks[next].name, self.tasks[next].tid),
        );
        next
    }

    fn simulate_scope(&mut self, scope: usize) {
        let (cpu, is_multiplexed) = (
            scope.checked_sub(2).map(|it| it as u32),
            self.disturbances.is_multiplexed[scope],
        );
        let groups: &[&'static [usize]] = if is_multiplexed {
            &MULTIPLEXED_GROUPS
        } else {
            &[&[0, 1, 2]]
        };
        let streams = Vec::from_iter(groups.iter().map(|group| {
            let events: Vec<_> = group
                .iter()
                .map(|&event| EVENTS[scope / 2][event])
                .collect();
            self.builder.add_stream(
                SCOPES[scope],
                &events,
                if is_multiplexed { "turns=3" } else { "" },
            )
        }));
        let (loss, is_offline) = (
            self.disturbances.losses[scope].clone().unwrap_or(0..0),
            self.random.bool(),
        );

        let (mut tasks, mut task, mut slice_start_ns) = ([0; 4], 0, 0);
        if let Some(cpu) = cpu {
            let pid = 100 * u64::from(cpu + 1);
            tasks[1] = self.add_task("main", (pid, pid), None);
            tasks[2] = self.add_task("worker", (pid + 1, pid), Some(tasks[1]));
            tasks[3] = self.add_task("sh", (pid + 2, pid + 2), None);
            task = tasks[1];
            self.builder.add_task_event((0, cpu), ("main", pid), false);
        }

        for tick in 0..self.duration_ns / MS {
            let (tick_time, group) = (
                tick * MS..(tick + 1) * MS,
                (tick / 3) as usize % groups.len(),
            );
            let is_missing = loss.contains(&tick_time.start);
            if is_missing && is_offline {
                if tick_time.start == loss.start {
                    self.builder
                        .add_offline_gap(streams[group], self.to_boot_ns(loss.start));
                    self.tasks[task]
                        .slices
                        .extend(cpu.map(|_| (scope, slice_start_ns..loss.start)));
                    slice_start_ns = loss.end;
                }
                continue;
            }

            // Tasks are frozen around a suspend.
            let has_suspend = self
                .disturbances
                .suspend
                .is_some_and(|(start_ns, _)| tick_time.contains(&start_ns));
            let switch_count = if cpu.is_some() && !has_suspend {
                self.random.usize(..6).saturating_sub(3)
            } else {
                0
            };
            let mut ends: Vec<_> = (0..switch_count)
                .map(|_| tick_time.start + 10_000 * self.random.u64(1..99))
                .collect();
            ends.push(tick_time.end);
            ends.sort_unstable();
            ends.dedup();
            // A nearly idle tick has the highest ratio of all.
            let (is_idle, mut start_ns) = (tick % 10 == 7 && self.random.bool(), tick_time.start);
            for end_ns in ends {
                let whole = if is_idle {
                    2
                } else {
                    (end_ns - start_ns) * self.random.u64(500..1500) / 1000
                };
                let part = if is_idle {
                    2
                } else {
                    whole * self.random.u64(1..900) / 1000
                };
                let counts = [whole, part, self.random.u64(..=whole)];
                if !is_missing {
                    let values: Vec<_> = groups[group].iter().map(|&event| counts[event]).collect();
                    self.builder.add_sample(
                        streams[group],
                        (self.to_boot_ns(start_ns), self.to_boot_ns(end_ns)),
                        &values,
                    );
                }
                self.segments[scope].push(Segment {
                    time: start_ns..end_ns,
                    counts,
                    recorded_events: if is_missing { &[] } else { groups[group] },
                    has_suspend: self.to_boot_ns(end_ns) - self.to_boot_ns(start_ns)
                        > end_ns - start_ns,
                    task,
                });
                if let Some(cpu) = cpu.filter(|_| end_ns < tick_time.end) {
                    self.tasks[task]
                        .slices
                        .push((scope, slice_start_ns..end_ns + SWITCH_DELAY_NS));
                    slice_start_ns = end_ns + SWITCH_DELAY_NS;
                    task = self.change_task((slice_start_ns, cpu), task, &mut tasks);
                }
                start_ns = end_ns;
            }
        }
        self.tasks[task]
            .slices
            .extend(cpu.map(|_| (scope, slice_start_ns..self.duration_ns)));
    }

    /// Adds nested phases on two threads, asynchronous ones, and end markers without a begin.
    fn add_phases(&mut self) {
        let mut markers = Vec::new();
        for tid in [7, 8, 9] {
            let (mut open_slices, mut time_ns) = (Vec::new(), 0);
            loop {
                time_ns += 1000 * self.random.u64(1..self.duration_ns.min(100 * MS) / 5000);
                let is_over = time_ns >= self.duration_ns;
                if !is_over && self.random.bool() {
                    let name = ["parse", "join|x", "sort"][self.random.usize(..3)];
                    let text = if tid == 9 {
                        format!("S|7|{name}|{time_ns}")
                    } else {
                        format!("B|7|{name}")
                    };
                    markers.push((time_ns, tid, text));
                    open_slices.push((name, time_ns));
                } else if let Some((name, start_ns)) = open_slices.pop() {
                    let end_ns = time_ns.min(self.duration_ns);
                    // An asynchronous slice can end on any thread.
                    markers.push(if tid == 9 {
                        (end_ns, 8, format!("F|7|{name}|{start_ns}"))
                    } else {
                        (end_ns, tid, "E|7".into())
                    });
                    self.phases
                        .entry(name.into())
                        .or_default()
                        .push(start_ns..end_ns);
                } else if is_over {
                    break;
                } else {
                    markers.push((time_ns, tid, "E|7".into()));
                }
            }
        }
        if let Some(name) = self.disturbances.unterminated_phase.clone() {
            let start_ns = 1000 * self.random.u64(..self.duration_ns / 1000);
            markers.push((start_ns, 10, format!("B|7|{name}")));
            self.phases
                .entry(name)
                .or_default()
                .push(start_ns..self.duration_ns);
        }
        if self.disturbances.has_dropped_marker {
            markers.remove(self.random.usize(..markers.len()));
            self.builder.dropped_event_count = 1;
        }
        for (time_ns, tid, text) in markers {
            self.builder
                .add_marker(self.to_boot_ns(time_ns), tid, &text);
        }
    }

    /// Returns the whole recording for a third of the seeds, and otherwise a part of it.
    pub fn choose_window(&mut self) -> Range<u64> {
        let start_ns = 1000 * self.random.u64(..self.duration_ns / 2000);
        match self.random.u8(..3) {
            0 => 0..self.duration_ns,
            _ => start_ns..start_ns + 1000 * self.random.u64(1..self.duration_ns / 2000),
        }
    }
}
