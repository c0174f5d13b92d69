// SPDX-License-Identifier: GPL-2.0

//! Gives each task its own thread in Perfetto, and each thread its process.
//!
//! Perfetto identifies a thread by its ID until a `sched_process_free` event. That event is written
//! only when another task takes the ID, because for a main thread it also ends the other threads.

use super::{
    packets::{PacketWriter, TrackUuid},
    schema::{
        ftrace_event, process_descriptor, sched_process_free, thread_descriptor, track_descriptor,
    },
};
use met_analysis::TaskId;
use met_model::{to_printable, Task};
use std::collections::HashMap;

/// Past this many threads or processes, all are forgotten. One that reappears then has two tracks.
const MAX_THREAD_COUNT: usize = 1 << 18;

#[derive(Default)]
struct Thread {
    /// Absent until the task tracker has seen the thread.
    task: Option<TaskId>,
    pid: Option<u32>,
    /// Its name as the recording has it, and as it is shown.
    comm: Vec<u8>,
    name: String,
    /// Its track, once that has been described.
    uuid: Option<TrackUuid>,
    /// The earliest time at which Perfetto's thread with this ID is this one.
    valid_from_ns: u64,
    has_exited: bool,
}

#[derive(Default)]
pub(super) struct Threads {
    by_tid: HashMap<u32, Thread>,
    process_uuids: HashMap<u32, TrackUuid>,
    /// Whether the window has begun. Nothing is written before that.
    pub is_writing: bool,
}

impl Threads {
    /// Returns the name of thread `tid`, which is empty if it is unknown.
    pub fn get_name(&self, tid: u32) -> &str {
        self.by_tid.get(&tid).map_or("", |thread| &thread.name)
    }

    /// Returns whether `id` takes the thread ID `tid` from another task.
    pub fn is_replaced_by(&self, tid: u32, id: TaskId) -> bool {
        self.by_tid
            .get(&tid)
            .is_some_and(|thread| thread.task.is_some_and(|old| old != id))
    }

    pub fn mark_exited(&mut self, tid: u32) {
        self.by_tid
            .entry(tid)
            .and_modify(|thread| thread.has_exited = true);
    }

    /// Records what an event at `time_ns` on `cpu` says about `task`, whose identity can be unknown.
    pub fn update(
        &mut self,
        writer: &mut PacketWriter,
        time_ns: u64,
        cpu: u32,
        task: Task<'_>,
        id: Option<TaskId>,
    ) {
        if task.tid == 0 {
            return;
        }
        if self.by_tid.len() >= MAX_THREAD_COUNT {
            self.by_tid.clear();
        }
        let is_writing = self.is_writing && time_ns <= writer.window.end;
        let thread = self.by_tid.entry(task.tid).or_default();
        if thread.has_exited || thread.task.zip(id).is_some_and(|(old, new)| old != new) {
            let old = std::mem::take(thread);
            if is_writing {
                writer.add_ftrace_event(
                    time_ns,
                    (cpu, 0),
                    ftrace_event::SCHED_PROCESS_FREE,
                    |event| {
                        event.add_string(sched_process_free::COMM, &old.name);
                        event.add_uint(sched_process_free::PID, task.tid);
                    },
                );
                // The order of an ftrace event and a descriptor with equal timestamps is undefined.
                thread.valid_from_ns = time_ns.saturating_add(1);
                self.process_uuids.remove(&task.tid);
            }
        }
        let is_renamed = task.name != thread.comm && !matches!(task.name, b"" | b"<...>");
        if is_renamed {
            (thread.comm, thread.name) = (task.name.into(), to_printable(task.name));
        }
        (thread.task, thread.pid) = (id.or(thread.task), thread.pid.or(task.pid));
        if is_writing && thread.pid.is_some() && (thread.uuid.is_none() || is_renamed) {
            self.describe_thread(writer, time_ns, task.tid, None);
        }
    }

    /// Returns the track of thread `tid`. `pid` is its process if no record has given that.
    pub fn get_thread_track(
        &mut self,
        writer: &mut PacketWriter,
        time_ns: u64,
        tid: u32,
        pid: Option<u32>,
    ) -> TrackUuid {
        let uuid = self.by_tid.get(&tid).and_then(|thread| thread.uuid);
        uuid.unwrap_or_else(|| self.describe_thread(writer, time_ns, tid, pid))
    }

    /// Returns the track of process `pid`. The idle task's 0 has none.
    pub fn get_process_track(
        &mut self,
        writer: &mut PacketWriter,
        time_ns: u64,
        pid: u32,
    ) -> Option<TrackUuid> {
        let uuid = self.process_uuids.get(&pid).copied();
        uuid.or_else(|| (pid != 0).then(|| self.describe_process(writer, time_ns, pid, pid)))
    }

    fn describe_thread(
        &mut self,
        writer: &mut PacketWriter,
        time_ns: u64,
        tid: u32,
        pid: Option<u32>,
    ) -> TrackUuid {
        let thread = self.by_tid.entry(tid).or_default();
        let uuid = *thread.uuid.get_or_insert_with(|| writer.allocate_uuid());
        if tid == 0 {
            writer.add_descriptor(time_ns, uuid, |descriptor| {
                descriptor.add_string(track_descriptor::NAME, "<idle>")
            });
            return uuid;
        }
        let pid = thread.pid.or(pid).filter(|&pid| pid != 0).unwrap_or(tid);
        let time_ns = time_ns.max(thread.valid_from_ns);
        thread.pid = Some(pid);
        if tid == pid || !self.process_uuids.contains_key(&pid) {
            self.describe_process(writer, time_ns, pid, tid);
        }
        writer.add_descriptor(time_ns, uuid, |descriptor| {
            descriptor.add_message(track_descriptor::THREAD, |thread| {
                thread.add_uint(thread_descriptor::PID, pid);
                thread.add_uint(thread_descriptor::TID, tid);
                thread.add_string(thread_descriptor::THREAD_NAME, self.get_name(tid));
            });
        });
        uuid
    }

    /// Names process `pid` after its main thread, or after thread `tid` while that is unknown.
    fn describe_process(
        &mut self,
        writer: &mut PacketWriter,
        time_ns: u64,
        pid: u32,
        tid: u32,
    ) -> TrackUuid {
        if self.process_uuids.len() >= MAX_THREAD_COUNT {
            self.process_uuids.clear();
        }
        let uuid = *self
            .process_uuids
            .entry(pid)
            .or_insert_with(|| writer.allocate_uuid());
        let main_thread = self.by_tid.get(&pid);
        let name = main_thread.map_or_else(|| self.get_name(tid), |thread| &thread.name);
        let time_ns = time_ns.max(main_thread.map_or(0, |thread| thread.valid_from_ns));
        writer.add_descriptor(time_ns, uuid, |descriptor| {
            descriptor.add_message(track_descriptor::PROCESS, |process| {
                process.add_uint(process_descriptor::PID, pid);
                process.add_string(process_descriptor::PROCESS_NAME, name);
            });
        });
        uuid
    }
}
