// SPDX-License-Identifier: GPL-2.0

//! Writes task records as the lines of the kernel's tracepoints.

use super::{
    record::RawRecord,
    tasks::{decode_task_record, FIRST_PRIORITY_INDEX},
};
use crate::line::LinePrefix;
use met_model::{to_printable, Record, SchedSwitch, Task, TaskEvent, TaskEventKind};
use std::{
    collections::BTreeMap,
    io::{self, Write},
};

/// The most bytes that the kernel keeps of a task's name.
const MAX_COMM_LENGTH: usize = 15;

/// The priority of a task with nice 0, for records that have none.
const DEFAULT_PRIORITY: i32 = 120;

/// A task that is running on a CPU.
struct RunningTask {
    tid: u32,
    pid: u32,
    name: Vec<u8>,
}

#[derive(Default)]
pub(super) struct TaskLineWriter {
    /// By CPU: the running task, if no line has stated its process ID since it started to run.
    /// Only the task in a line's prefix has that.
    unstated_tasks: BTreeMap<u32, RunningTask>,
}

fn format_name(task: Task<'_>) -> String {
    to_printable(&task.name[..task.name.len().min(MAX_COMM_LENGTH)])
}

/// Writes the columns before the event's name, as with the option `record-tgid`.
fn write_prefix(out: &mut impl Write, task: Task<'_>, cpu: u32, time_ns: u64) -> io::Result<()> {
    let name = if task.tid == 0 {
        "<idle>".into()
    } else {
        format_name(task)
    };
    let ids = match task.pid {
        Some(pid) => format!("{:<7} ({pid:7})", task.tid),
        None => task.tid.to_string(),
    };
    write!(
        out,
        "{}",
        LinePrefix {
            task: &name,
            ids,
            cpu,
            time_ns
        }
    )
}

fn write_switch(
    out: &mut impl Write,
    switch: &SchedSwitch<'_>,
    prev_priority: i32,
) -> io::Result<()> {
    let state = match switch.prev_state {
        b'+' => "R+".into(),
        letter => to_printable(&[letter]),
    };
    write_prefix(out, switch.prev, switch.cpu, switch.time_ns)?;
    writeln!(
        out,
        "sched_switch: prev_comm={} prev_pid={} prev_prio={prev_priority} prev_state={state} ==> \
         next_comm={} next_pid={} next_prio={}",
        format_name(switch.prev),
        switch.prev.tid,
        format_name(switch.next),
        switch.next.tid,
        switch.next_priority
    )
}

/// States that `task` is running. ftrace has no such event, so this is a switch to the same task.
fn write_running(out: &mut impl Write, task: Task<'_>, cpu: u32, time_ns: u64) -> io::Result<()> {
    let switch = SchedSwitch {
        time_ns,
        cpu,
        prev: task,
        prev_state: b'R',
        next: task,
        next_priority: DEFAULT_PRIORITY,
    };
    write_switch(out, &switch, DEFAULT_PRIORITY)
}

fn write_task_event(out: &mut impl Write, event: &TaskEvent<'_>) -> io::Result<()> {
    let TaskEvent {
        time_ns, cpu, task, ..
    } = *event;
    let (name, tid) = (format_name(task), task.tid);
    let text = match event.kind {
        TaskEventKind::Running => return write_running(out, task, cpu, time_ns),
        TaskEventKind::Exec => {
            format!("sched_process_exec: filename={name} pid={tid} old_pid={tid}")
        }
        TaskEventKind::Fork => {
            format!("sched_process_fork: comm=<...> pid=0 child_comm={name} child_pid={tid}")
        }
    };
    write_prefix(out, task, cpu, time_ns)?;
    writeln!(out, "{text}")
}

impl TaskLineWriter {
    pub fn write_record(
        &mut self,
        out: &mut impl Write,
        record: &RawRecord<'_>,
        cpu: u32,
        time_ns: u64,
    ) -> io::Result<()> {
        match decode_task_record(record, cpu, time_ns) {
            Some(Record::SchedSwitch(switch)) => {
                match switch.next {
                    Task {
                        tid: tid @ 1..,
                        pid: Some(pid),
                        name,
                    } => self.unstated_tasks.insert(
                        cpu,
                        RunningTask {
                            tid,
                            pid,
                            name: name.into(),
                        },
                    ),
                    _ => self.unstated_tasks.remove(&cpu),
                };
                write_switch(out, &switch, record.get_number(FIRST_PRIORITY_INDEX) as i32)
            }
            Some(Record::SchedWaking(waking)) => {
                write_prefix(out, waking.waker, cpu, time_ns)?;
                writeln!(
                    out,
                    "sched_waking: comm={} pid={} prio={} target_cpu={:03}",
                    format_name(waking.wakee),
                    waking.wakee.tid,
                    waking.wakee_priority,
                    waking.target_cpu
                )
            }
            Some(Record::Marker(marker)) => {
                write_prefix(out, marker.task, cpu, time_ns)?;
                writeln!(out, "tracing_mark_write: {}", to_printable(marker.text))
            }
            Some(Record::TaskEvent(event)) => {
                if event.kind != TaskEventKind::Fork {
                    self.unstated_tasks.remove(&cpu);
                }
                write_task_event(out, &event)
            }
            _ => Ok(()),
        }
    }

    /// States the process IDs of the tasks that are still running at `end_ns`.
    pub fn finish(self, out: &mut impl Write, end_ns: u64) -> io::Result<()> {
        for (cpu, RunningTask { tid, pid, name }) in self.unstated_tasks {
            let (pid, name) = (Some(pid), &name[..]);
            write_running(out, Task { tid, pid, name }, cpu, end_ns)?;
        }
        Ok(())
    }
}
