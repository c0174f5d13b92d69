// SPDX-License-Identifier: GPL-2.0

//! Tasks, and which one runs on each CPU.
//!
//! A task is a thread between two of fork, exec and exit. A thread ID can belong to several tasks
//! in turn, so a task's identity is its [`TaskId`].

use met_model::{to_printable, SchedSwitch, Task, TaskEvent, TaskEventKind};
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

/// Identifies a task. IDs count up in the order of first appearance.
pub type TaskId = u32;

/// The idle task of every CPU.
pub const IDLE_TASK: TaskId = 0;

/// Stands for all tasks after the first [`MAX_TASK_COUNT`].
pub(crate) const OVERFLOW_TASK: TaskId = 1;
pub(crate) const OTHER_TASKS: &str = "(other tasks)";

const MAX_TASK_COUNT: usize = 1 << 21;

/// The kernel's `TASK_COMM_LEN`.
type Comm = [u8; 16];

/// What is known about a task.
#[derive(Clone, Default)]
pub struct TaskInfo {
    /// Its thread ID.
    pub tid: u32,
    /// Its process ID, if the recording has that.
    pub pid: Option<u32>,
    /// The first task that was seen of its process, if `pid` is known.
    pub process: Option<TaskId>,
    /// For the first task of a process: the process's main thread, once that has been seen.
    main_thread: Option<TaskId>,
    name: Comm,
    /// Its name before the latest rename.
    old_name: Option<Comm>,
    /// The previous task with the same thread ID.
    predecessor: Option<TaskId>,
    has_ended: bool,
}

impl TaskInfo {
    /// Returns its latest name.
    pub fn get_name(&self) -> String {
        let name = self.name.split(|&byte| byte == 0).next();
        to_printable(name.filter(|name| !name.is_empty()).unwrap_or(b"<...>"))
    }
}

/// A time in which one task ran on one CPU.
#[derive(Clone)]
pub struct TaskSlice {
    /// The task.
    pub task: TaskId,
    /// It starts at 0 if the task was running before the CPU's first record.
    pub time: Range<u64>,
}

/// A CPU's task changes: by a context switch, by exec, or because the CPU goes offline or online.
pub struct TaskChange {
    /// When it changes.
    pub time_ns: u64,
    /// The CPU.
    pub cpu: u32,
    /// The slice that ends, unless the CPU was offline.
    pub ended: Option<TaskSlice>,
    /// The task that runs from now on, unless the CPU is offline or the recording ends.
    pub next: Option<TaskId>,
}

#[derive(Default)]
struct CpuState {
    task: Option<TaskId>,
    since_ns: u64,
    is_offline: bool,
}

/// Gives tasks their identities, and follows them across CPUs.
pub struct TaskTracker {
    tasks: Vec<TaskInfo>,
    /// The latest task with each thread ID.
    by_tid: HashMap<u32, TaskId>,
    /// The first task of the latest process with each process ID.
    by_pid: HashMap<u32, TaskId>,
    cpus: BTreeMap<u32, CpuState>,
    /// Whether any task has changed its name.
    pub(crate) has_renames: bool,
    /// Whether the recording has task events, and so shows exec.
    pub(crate) has_task_events: bool,
}

impl Default for TaskTracker {
    fn default() -> Self {
        Self {
            tasks: vec![TaskInfo::default(); OVERFLOW_TASK as usize + 1],
            by_tid: HashMap::new(),
            by_pid: HashMap::new(),
            cpus: BTreeMap::new(),
            has_renames: false,
            has_task_events: false,
        }
    }
}

fn to_comm(name: &[u8]) -> Comm {
    let (mut comm, length) = (Comm::default(), name.len().min(size_of::<Comm>()));
    comm[..length].copy_from_slice(&name[..length]);
    comm
}

impl TaskTracker {
    /// Returns what is known about each task, indexed by [`TaskId`].
    pub fn get_tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// Returns the task that has the thread ID `tid` now.
    pub fn find_task(&self, tid: u32) -> Option<TaskId> {
        self.by_tid.get(&tid).copied()
    }

    /// Returns `NAME-TID`, with `#N` for the Nth task that has this name and thread ID.
    pub fn format_task_label(&self, task: TaskId) -> String {
        let info = &self.tasks[task as usize];
        let get_predecessor = |it: &TaskInfo| Some(&self.tasks[it.predecessor? as usize]);
        let predecessors = std::iter::successors(get_predecessor(info), |it| get_predecessor(it));
        // The bound keeps this linear if a recording reuses one thread ID all the time.
        let (mut namesake_count, mut checked_count) = (0, 0);
        for predecessor in predecessors.take(256) {
            namesake_count += usize::from(predecessor.name == info.name);
            checked_count += 1;
        }
        match task {
            IDLE_TASK => "<idle>".into(),
            OVERFLOW_TASK => OTHER_TASKS.into(),
            _ if checked_count == 256 => format!("{}-{}#{}", info.get_name(), info.tid, task + 256),
            _ if namesake_count > 0 => {
                format!("{}-{}#{}", info.get_name(), info.tid, namesake_count + 1)
            }
            _ => format!("{}-{}", info.get_name(), info.tid),
        }
    }

    /// Returns `NAME-PID` for the process whose first task is `process`.
    pub fn format_process_label(&self, process: TaskId) -> String {
        let info = &self.tasks[process as usize];
        match (info.main_thread, info.pid) {
            (None, Some(pid)) => format!("{}-{pid}", info.get_name()),
            (main_thread, _) => self.format_task_label(main_thread.unwrap_or(process)),
        }
    }

    /// Returns the identity of `task`, and updates its name and process.
    pub(crate) fn identify_task(&mut self, task: Task<'_>) -> TaskId {
        if task.tid == 0 {
            return IDLE_TASK;
        }
        let latest = self.find_task(task.tid);
        let is_same_task = |&id: &TaskId| {
            let info = &self.tasks[id as usize];
            !info.has_ended && info.pid.zip(task.pid).is_none_or(|(old, new)| old == new)
        };
        let id = match latest.filter(is_same_task) {
            Some(id) => id,
            None if self.tasks.len() == MAX_TASK_COUNT => return OVERFLOW_TASK,
            None => {
                let id = self.tasks.len() as TaskId;
                self.by_tid.insert(task.tid, id);
                self.tasks.push(TaskInfo {
                    tid: task.tid,
                    predecessor: latest,
                    ..TaskInfo::default()
                });
                id
            }
        };

        let (info, name) = (&mut self.tasks[id as usize], to_comm(task.name));
        if name != info.name && !matches!(task.name, b"" | b"<...>") {
            let old_name = std::mem::replace(&mut info.name, name);
            info.old_name = Some(old_name).filter(|&it| it != Comm::default());
            self.has_renames |= info.old_name.is_some();
        }
        if let (None, Some(pid)) = (info.pid, task.pid) {
            self.join_process(id, pid);
        }
        id
    }

    fn join_process(&mut self, task: TaskId, pid: u32) {
        let is_main_thread = self.tasks[task as usize].tid == pid;
        let process = self.by_pid.entry(pid).or_insert(task);
        // A second main thread means that exec or PID reuse has replaced the process.
        if is_main_thread && self.tasks[*process as usize].main_thread.is_some() {
            *process = task;
        }
        if is_main_thread {
            self.tasks[*process as usize].main_thread = Some(task);
        }
        let info = &mut self.tasks[task as usize];
        (info.pid, info.process) = (Some(pid), Some(*process));
    }

    fn end_task(&mut self, task: Option<TaskId>) {
        if let Some(task) = task {
            self.tasks[task as usize].has_ended = true;
        }
    }

    /// Makes `next` the task of `cpu`. `prev` is the task that has run until now.
    fn change_task(
        &mut self,
        (cpu, time_ns): (u32, u64),
        prev: Option<TaskId>,
        next: Option<TaskId>,
    ) -> TaskChange {
        let state = self.cpus.entry(cpu).or_default();
        let time = state.since_ns..time_ns.max(state.since_ns);
        let is_online = !state.is_offline;
        (state.task, state.since_ns) = (next, time.end);
        TaskChange {
            time_ns: time.end,
            cpu,
            ended: prev
                .filter(|_| is_online)
                .map(|task| TaskSlice { task, time }),
            next: next.filter(|_| is_online),
        }
    }

    fn get_current_task(&self, cpu: u32) -> Option<TaskId> {
        self.cpus.get(&cpu)?.task
    }

    pub(crate) fn handle_switch(&mut self, switch: &SchedSwitch<'_>) -> TaskChange {
        let prev = self.identify_task(switch.prev);
        self.end_task(switch.is_exit().then_some(prev));
        let next = self.identify_task(switch.next);
        self.change_task((switch.cpu, switch.time_ns), Some(prev), Some(next))
    }

    pub(crate) fn handle_task_event(&mut self, event: &TaskEvent<'_>) -> Option<TaskChange> {
        let (current, latest) = (
            self.get_current_task(event.cpu),
            self.find_task(event.task.tid),
        );
        self.has_task_events = true;
        let prev = match event.kind {
            TaskEventKind::Running if current.is_some() => return None,
            TaskEventKind::Running => Some(self.identify_task(event.task)),
            TaskEventKind::Fork => {
                self.end_task(latest);
                self.identify_task(event.task);
                return None;
            }
            TaskEventKind::Exec => {
                let prev = current.or(latest);
                // The kernel renames a task before sched_process_exec, and a switch can show that.
                if let Some(info) = prev.map(|id| &mut self.tasks[id as usize])
                    && info.name == to_comm(event.task.name)
                {
                    info.name = info.old_name.take().unwrap_or(info.name);
                }
                // A thread that is not the main one takes over the main thread's ID.
                self.end_task(prev);
                self.end_task(latest);
                prev
            }
        };
        let next = self.identify_task(event.task);
        Some(self.change_task((event.cpu, event.time_ns), prev, Some(next)))
    }

    /// Stops or resumes charging the time of `cpu` to tasks.
    pub(crate) fn set_offline(
        &mut self,
        cpu: u32,
        time_ns: u64,
        is_offline: bool,
    ) -> Option<TaskChange> {
        let task = self.get_current_task(cpu);
        let change = self.change_task((cpu, time_ns), task, task);
        self.cpus.entry(cpu).or_default().is_offline = is_offline;
        let next = task.filter(|_| !is_offline);
        task.map(|_| TaskChange { next, ..change })
    }

    /// Ends the slices that are still running at `end_ns`.
    pub(crate) fn finish(&mut self, end_ns: u64) -> Vec<TaskChange> {
        let cpus = self
            .cpus
            .iter()
            .filter_map(|(&cpu, state)| Some((cpu, state.task?)));
        let running: Vec<_> = cpus.collect();
        let end_slice = |(cpu, task)| self.change_task((cpu, end_ns), Some(task), None);
        running.into_iter().map(end_slice).collect()
    }
}
