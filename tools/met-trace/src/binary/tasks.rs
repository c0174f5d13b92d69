// SPDX-License-Identifier: GPL-2.0

//! Decodes switches, wake-ups, markers and task events.

use super::record::RawRecord;
use met_model::{
    abi::record::{kind, task_event},
    Marker, Record, SchedSwitch, SchedWaking, Task, TaskEvent, TaskEventKind, MAX_CPUS,
};

/// The index of the first task's priority in a switch or a wake-up.
pub(super) const FIRST_PRIORITY_INDEX: usize = 2;

/// Decodes a switch, a wake-up, a marker or a task event that `cpu` wrote at `time_ns`.
/// Returns `None` for any other record, and for a task event that it does not know.
#[inline]
pub fn decode_task_record<'a>(
    record: &RawRecord<'a>,
    cpu: u32,
    time_ns: u64,
) -> Option<Record<'a>> {
    let (name, text) = record.split_text();
    let get_number = |index| record.get_number(index) as u32;
    let make_task = |tid_index, pid_index, name| Task {
        tid: get_number(tid_index),
        pid: (pid_index < record.number_count).then(|| get_number(pid_index)),
        name,
    };
    Some(match record.kind {
        kind::SWITCH => Record::SchedSwitch(SchedSwitch {
            time_ns,
            cpu,
            prev: make_task(1, 6, name),
            prev_state: get_number(5) as u8,
            next: make_task(3, 7, text),
            next_priority: get_number(4).cast_signed(),
        }),
        kind::WAKING => Record::SchedWaking(SchedWaking {
            time_ns,
            cpu,
            waker: make_task(1, 6, name),
            wakee: make_task(3, 7, text),
            wakee_priority: get_number(4).cast_signed(),
            target_cpu: Some(get_number(5)).filter(|&cpu| cpu < MAX_CPUS)?,
        }),
        kind::MARKER => Record::Marker(Marker {
            time_ns,
            cpu,
            task: make_task(1, 2, name),
            text,
        }),
        kind::TASK => Record::TaskEvent(TaskEvent {
            time_ns,
            cpu,
            kind: match record.get_number(1) {
                task_event::RUNNING => TaskEventKind::Running,
                task_event::EXEC => TaskEventKind::Exec,
                task_event::FORK => TaskEventKind::Fork,
                _ => return None,
            },
            task: make_task(2, 3, name),
        }),
        _ => return None,
    })
}
