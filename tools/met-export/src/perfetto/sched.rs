// SPDX-License-Identifier: GPL-2.0

//! Context switches, wake-ups and CPU frequencies, as ftrace events.
//!
//! The switches follow the pipeline's task slices, so a CPU also switches to its idle task where
//! nothing is charged to a task: in suspend, while it is offline, and at the end of the window.

use super::{
    packets::PacketWriter,
    schema::{cpu_frequency, ftrace_event, sched_switch, sched_waking},
    threads::Threads,
};
use met_analysis::{intersect, Summary, TaskChange, TaskId, TaskTracker, IDLE_TASK};
use met_model::{CpuFrequency, SchedSwitch, SchedWaking, Task, MAX_CPUS};
use std::collections::BTreeMap;

const DEFAULT_PRIORITY: i32 = 120;
const PREEMPTED: u8 = b'+';
const DEAD: u8 = b'X';

/// Returns the kernel's bits for the state with `letter`. For a trace that does not name its kernel,
/// Perfetto expects those of Linux 4.4.
fn encode_task_state(letter: u8) -> u32 {
    match letter {
        b'S' => 0x1,
        b'D' => 0x2,
        b'T' => 0x4,
        b't' => 0x8,
        b'X' | b'x' => 0x10,
        b'Z' => 0x20,
        b'P' => 0x200,
        b'I' => 0x402,
        PREEMPTED => 0x800,
        _ => 0,
    }
}

/// The task of a CPU.
#[derive(Clone, Copy)]
struct RunningTask {
    id: TaskId,
    tid: u32,
    priority: i32,
}

impl RunningTask {
    const IDLE: Self = Self {
        id: IDLE_TASK,
        tid: 0,
        priority: DEFAULT_PRIORITY,
    };
}

/// Writes the switches of one CPU.
struct CpuWriter<'a> {
    writer: &'a mut PacketWriter,
    threads: &'a mut Threads,
    cpu: u32,
    current: &'a mut RunningTask,
}

impl CpuWriter<'_> {
    /// Makes `next` the current task, and leaves the previous one in the state with `letter`.
    fn switch_task(&mut self, time_ns: u64, letter: u8, next: RunningTask) {
        let prev = std::mem::replace(self.current, next);
        if !self.threads.is_writing || (prev.tid, next.tid) == (0, 0) {
            return;
        }
        let get_name = |tid| {
            if tid == 0 {
                "swapper"
            } else {
                self.threads.get_name(tid)
            }
        };
        self.writer.add_ftrace_event(
            time_ns,
            (self.cpu, prev.tid),
            ftrace_event::SCHED_SWITCH,
            |event| {
                event.add_string(sched_switch::PREV_COMM, get_name(prev.tid));
                event.add_uint(sched_switch::PREV_PID, prev.tid);
                event.add_int(sched_switch::PREV_PRIO, prev.priority);
                event.add_uint(sched_switch::PREV_STATE, encode_task_state(letter));
                event.add_string(sched_switch::NEXT_COMM, get_name(next.tid));
                event.add_uint(sched_switch::NEXT_PID, next.tid);
                event.add_int(sched_switch::NEXT_PRIO, next.priority);
            },
        );
    }

    /// Updates the thread of task `id` from `record`, or else from `tasks`, and returns its ID.
    fn update_thread(
        &mut self,
        time_ns: u64,
        id: TaskId,
        record: Option<Task<'_>>,
        tasks: &TaskTracker,
    ) -> u32 {
        let info = &tasks.get_tasks()[id as usize];
        let tracked_name;
        let name = match record {
            Some(task) => task.name,
            None => {
                tracked_name = info.get_name();
                tracked_name.as_bytes()
            }
        };
        let task = Task {
            tid: info.tid,
            pid: info.pid,
            name,
        };
        self.threads
            .update(self.writer, time_ns, self.cpu, task, Some(id));
        info.tid
    }
}

#[derive(Default)]
pub(super) struct SchedTracks {
    /// By CPU.
    running_tasks: Vec<RunningTask>,
    /// Before the window: each CPU's latest frequency in kHz.
    frequencies: BTreeMap<u32, u32>,
}

fn write_frequency(writer: &mut PacketWriter, time_ns: u64, cpu: u32, kilohertz: u32) {
    writer.add_ftrace_event(time_ns, (cpu, 0), ftrace_event::CPU_FREQUENCY, |event| {
        event.add_uint(cpu_frequency::STATE, kilohertz);
        event.add_uint(cpu_frequency::CPU_ID, cpu);
    });
}

impl SchedTracks {
    /// Writes each CPU's task and frequency at the start of the window.
    pub fn begin_window(&mut self, writer: &mut PacketWriter, threads: &mut Threads) {
        for (cpu, current) in (0..).zip(&mut self.running_tasks) {
            let next = std::mem::replace(current, RunningTask::IDLE);
            CpuWriter {
                writer,
                threads,
                cpu,
                current,
            }
            .switch_task(0, PREEMPTED, next);
        }
        for (cpu, kilohertz) in std::mem::take(&mut self.frequencies) {
            write_frequency(writer, 0, cpu, kilohertz);
        }
    }

    /// Writes `change`. `switch` is its cause, if that is a context switch.
    pub fn add_change(
        &mut self,
        (writer, threads): (&mut PacketWriter, &mut Threads),
        summary: &Summary,
        tasks: &TaskTracker,
        change: &TaskChange,
        switch: Option<&SchedSwitch<'_>>,
    ) {
        let (cpu, time_ns, window) = (change.cpu, change.time_ns, writer.window.clone());
        if self.running_tasks.len() <= cpu as usize {
            self.running_tasks
                .resize(cpu as usize + 1, RunningTask::IDLE);
        }
        let mut out = CpuWriter {
            writer,
            threads,
            cpu,
            current: &mut self.running_tasks[cpu as usize],
        };
        if let Some(slice) = change
            .ended
            .as_ref()
            .filter(|slice| slice.time.start < window.end)
        {
            let start_ns = match slice.time.start {
                0 => summary.span.start.min(time_ns),
                start_ns => start_ns,
            };
            // It differs for a CPU's first slice, and after lost switches.
            let is_current = out.current.id == slice.task;
            let update_ns = if is_current { time_ns } else { start_ns };
            let tid = out.update_thread(update_ns, slice.task, switch.map(|it| it.prev), tasks);
            if !is_current && start_ns < time_ns {
                out.switch_task(
                    start_ns,
                    PREEMPTED,
                    RunningTask {
                        id: slice.task,
                        tid,
                        ..RunningTask::IDLE
                    },
                );
            }
            let task = *out.current;
            for suspend in summary
                .suspends
                .list_overlaps(intersect(&(start_ns..time_ns), &window))
            {
                out.switch_task(suspend.start, b'D', RunningTask::IDLE);
                out.switch_task(suspend.end, PREEMPTED, task);
            }
        }

        let letter = switch
            .filter(|_| time_ns <= window.end)
            .map_or(PREEMPTED, |it| it.prev_state);
        let mut next = RunningTask::IDLE;
        if let Some(id) = change.next.filter(|_| time_ns < window.end) {
            // After exec, the old thread must leave the CPU before the new one takes its ID.
            let tid = tasks.get_tasks()[id as usize].tid;
            if out.current.tid == tid && out.threads.is_replaced_by(tid, id) {
                out.switch_task(time_ns, DEAD, RunningTask::IDLE);
            }
            out.update_thread(time_ns, id, switch.map(|it| it.next), tasks);
            next = RunningTask {
                id,
                tid,
                priority: switch.map_or(DEFAULT_PRIORITY, |it| it.next_priority),
            };
        }
        out.switch_task(time_ns, letter, next);
        if let Some(switch) = switch.filter(|it| it.is_exit() && it.prev.tid != it.next.tid) {
            out.threads.mark_exited(switch.prev.tid);
        }
    }

    /// Writes a wake-up in the window.
    pub fn add_waking(writer: &mut PacketWriter, threads: &mut Threads, waking: &SchedWaking<'_>) {
        let (time_ns, cpu, wakee) = (waking.time_ns, waking.cpu, waking.wakee);
        threads.update(writer, time_ns, cpu, wakee, None);
        writer.add_ftrace_event(
            time_ns,
            (cpu, waking.waker.tid),
            ftrace_event::SCHED_WAKING,
            |event| {
                event.add_string(sched_waking::COMM, threads.get_name(wakee.tid));
                event.add_uint(sched_waking::PID, wakee.tid);
                event.add_int(sched_waking::PRIO, waking.wakee_priority);
                event.add_uint(sched_waking::TARGET_CPU, waking.target_cpu);
            },
        );
    }

    pub fn add_frequency(
        &mut self,
        writer: &mut PacketWriter,
        is_writing: bool,
        frequency: &CpuFrequency,
    ) {
        let CpuFrequency {
            time_ns,
            cpu,
            kilohertz,
        } = *frequency;
        if cpu >= MAX_CPUS || time_ns > writer.window.end {
            return;
        }
        if is_writing {
            write_frequency(writer, time_ns, cpu, kilohertz);
        } else {
            self.frequencies.insert(cpu, kilohertz);
        }
    }
}
