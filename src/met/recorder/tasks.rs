// SPDX-License-Identifier: GPL-2.0

//! Records context switches, wake-ups, execs and markers beside the samples.

use super::{buffer::Buffer, Options};
use crate::{
    abi::record::{kind, task_event},
    met::cpu_timer::CpuTimer,
    rust::{
        cpu::{CpusLocked, IrqsOff},
        tasks::{Observation, Observer, Subscriptions, Task},
    },
};
use kernel::{prelude::*, sync::Arc};

/// The first version of the format that has process IDs and task records.
const TASK_IDENTITY_VERSION: u32 = 4;

pub(super) struct TaskRecorder {
    /// The recorder's timer and buffer for each CPU.
    by_cpu: KVec<(Arc<CpuTimer>, Arc<Buffer>)>,
    has_process_ids: bool,
    has_task_records: bool,
}

impl TaskRecorder {
    /// Starts to record the events that `options` selects, until the result is dropped.
    pub(super) fn attach(
        by_cpu: KVec<(Arc<CpuTimer>, Arc<Buffer>)>,
        options: Options,
    ) -> Result<Observation<Self>> {
        let has_process_ids = options.version >= TASK_IDENTITY_VERSION;
        let this = Self {
            by_cpu,
            has_process_ids,
            has_task_records: has_process_ids && options.has_sched,
        };
        let subscriptions = Subscriptions {
            scheduler: options.has_sched,
            execs: this.has_task_records,
            markers: options.has_markers,
        };
        Observation::new(this, subscriptions)
    }

    /// Records the current task of each online CPU, which no switch may ever name.
    pub(super) fn record_running_tasks(&self, cpus: &CpusLocked) {
        for cpu in cpus.online().filter(|_| self.has_task_records) {
            cpus.call_on(cpu, |irqs| {
                self.add_task_record(task_event::RUNNING, &Task::current(irqs), irqs)
            });
        }
    }

    fn add_record(&self, kind: u8, numbers: &[u64], texts: &[&[u8]], irqs: &IrqsOff) {
        if let Some((_, buffer)) = self.by_cpu.get(irqs.cpu() as usize) {
            buffer.0.lock(irqs).add_event(kind, numbers, texts);
        }
    }

    fn add_task_record(&self, event: u64, task: &Task, irqs: &IrqsOff) {
        let numbers = [event, task.pid().into(), task.tgid().into()];
        self.add_record(kind::TASK, &numbers, &[task.name()], irqs);
    }

    /// Adds a switch or a wake-up. `detail` is the first task's state, or the second one's CPU.
    fn add_task_pair(&self, kind: u8, [first, second]: &[Task; 2], detail: u32, irqs: &IrqsOff) {
        let numbers = [
            first.pid(),
            first.priority() as u32,
            second.pid(),
            second.priority() as u32,
            detail,
            first.tgid(),
            second.tgid(),
        ];
        let count = if self.has_process_ids { 7 } else { 5 };
        let names = [first.name(), second.name()];
        self.add_record(kind, &numbers.map(u64::from)[..count], &names, irqs);
    }

    /// Reads this CPU's core counters, so that the counts so far belong to the current task.
    fn sample_cores(&self, irqs: &IrqsOff) {
        if let Some((timer, _)) = self.by_cpu.get(irqs.cpu() as usize) {
            timer.sample_cores(irqs);
        }
    }
}

impl Observer for TaskRecorder {
    fn switching(&self, tasks: &[Task; 2], state: u8, irqs: &IrqsOff) {
        self.sample_cores(irqs);
        self.add_task_pair(kind::SWITCH, tasks, state.into(), irqs);
    }

    fn waking(&self, tasks: &[Task; 2], cpu: u32, irqs: &IrqsOff) {
        self.add_task_pair(kind::WAKING, tasks, cpu, irqs);
    }

    fn executing(&self, task: &Task, irqs: &IrqsOff) {
        self.sample_cores(irqs);
        self.add_task_record(task_event::EXEC, task, irqs);
    }

    fn marking(&self, task: &Task, text: &[u8], irqs: &IrqsOff) {
        let numbers = [task.pid(), task.tgid()].map(u64::from);
        let count = if self.has_process_ids { 2 } else { 1 };
        let texts = [task.name(), text.strip_suffix(b"\n").unwrap_or(text)];
        self.add_record(kind::MARKER, &numbers[..count], &texts, irqs);
    }
}
