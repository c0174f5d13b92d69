// SPDX-License-Identifier: GPL-2.0

//! The records that every reader and back end yields. Times are in ns, on the recording's clock.

use crate::{ContextId, CounterRegistry, GroupId, Metadata, Scope};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// One item of a recording.
///
/// Each context's readings are in time order, and so are all records that are not readings. A
/// reading comes after the markers and switches in its interval, by up to a few seconds in text.
pub enum Record<'a> {
    /// The description of the recording. It comes first, if the format has one.
    Metadata(&'a Metadata),
    /// One read of a group.
    Reading(Reading<'a>),
    /// A scope stops counting.
    Gap(Gap<'a>),
    /// The recording lacks readings.
    LostData(LostData),
    /// The system was suspended. This comes before any reading whose interval includes that time.
    Suspend(Range<u64>),
    /// A context switch.
    SchedSwitch(SchedSwitch<'a>),
    /// A wake-up.
    SchedWaking(SchedWaking<'a>),
    /// A change to a task other than a context switch.
    TaskEvent(TaskEvent<'a>),
    /// A write to `trace_marker`. A begin marker can precede the recording's first reading.
    Marker(Marker<'a>),
    /// A `power:cpu_frequency` event.
    CpuFrequency(CpuFrequency),
    /// Any other tracepoint.
    Tracepoint(Tracepoint<'a>),
    /// The recorded command has ended.
    CommandExit(ExitStatus),
}

/// The counts of one group since its context's previous reading.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// The group that was read.
    pub group: GroupId,
    /// When it was read.
    pub end_ns: u64,
    /// The length of the interval that ends at `end_ns`, including any suspend that the clock
    /// counts. `None` if it is unknown: the counts then add to totals but give no rate.
    pub time_enabled_ns: Option<u64>,
    /// The part of that time in which the group was scheduled, if the kernel multiplexed it
    /// within the interval. `None` means all of it.
    pub time_running_ns: Option<u64>,
    /// The time directly before that interval in which multiplexing had no group scheduled.
    pub rotation_ns: u64,
    /// The sampling period, if there is one.
    pub period_ns: Option<u64>,
    /// A count for each counter of the group, or `None` where the counter was not counting.
    pub values: &'a [Option<u64>],
}

impl Reading<'_> {
    /// Returns the start of the interval, or `end_ns` if that is unknown.
    #[inline]
    pub fn start_ns(&self) -> u64 {
        self.end_ns
            .saturating_sub(self.time_enabled_ns.unwrap_or(0))
    }
}

/// Nothing is counted in `scope` from `time_ns` until its next reading that has values.
pub struct Gap<'a> {
    /// When counting stopped.
    pub time_ns: u64,
    /// The PMU or CPU. It may not have a context yet.
    pub scope: &'a Scope,
    /// The module's reason, such as `offline` or `reset`.
    pub reason: &'a str,
}

/// Readings of `context` are missing. This comes before the first reading after them.
pub struct LostData {
    /// The context whose readings are missing.
    pub context: ContextId,
    /// The time that they covered.
    pub time: Range<u64>,
}

/// A thread, as one record describes it.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// The thread ID. The idle task has 0.
    pub tid: u32,
    /// The ID of its process, if the record has that.
    pub pid: Option<u32>,
    /// Its `comm`. Empty if the record lacks it.
    pub name: &'a [u8],
}

/// A CPU switches from one task to another.
pub struct SchedSwitch<'a> {
    /// When it happened.
    pub time_ns: u64,
    /// The CPU.
    pub cpu: u32,
    /// The task that leaves.
    pub prev: Task<'a>,
    /// The kernel's letter for the state of `prev`, or `+` if it was preempted.
    pub prev_state: u8,
    /// The task that starts to run.
    pub next: Task<'a>,
    /// The kernel's priority of `next`.
    pub next_priority: i32,
}

impl SchedSwitch<'_> {
    /// Returns whether `prev` has exited, so that its thread ID can be reused.
    pub fn is_exit(&self) -> bool {
        matches!(self.prev_state, b'X' | b'Z' | b'x')
    }
}

/// One task wakes another.
pub struct SchedWaking<'a> {
    /// When it happened.
    pub time_ns: u64,
    /// The CPU that `waker` runs on.
    pub cpu: u32,
    /// The running task.
    pub waker: Task<'a>,
    /// The task that is woken.
    pub wakee: Task<'a>,
    /// The kernel's priority of `wakee`.
    pub wakee_priority: i32,
    /// The CPU that `wakee` last ran on.
    pub target_cpu: u32,
}

/// What a [`TaskEvent`] says about its task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskEventKind {
    /// The task was running on the CPU when the recording started.
    Running,
    /// The task has just been created.
    Fork,
    /// The CPU's current task has replaced its program, and has this name and thread ID now.
    Exec,
}

/// A change to a task other than a context switch.
pub struct TaskEvent<'a> {
    /// When it happened.
    pub time_ns: u64,
    /// The CPU that it happened on.
    pub cpu: u32,
    /// What happened.
    pub kind: TaskEventKind,
    /// The task, as it is afterwards.
    pub task: Task<'a>,
}

/// A write to `trace_marker`.
pub struct Marker<'a> {
    /// When it was written.
    pub time_ns: u64,
    /// The CPU that it was written on.
    pub cpu: u32,
    /// The writer.
    pub task: Task<'a>,
    /// The text, which [`crate::MarkerEvent::parse`] interprets.
    pub text: &'a [u8],
}

/// A CPU's frequency changes.
pub struct CpuFrequency {
    /// When it changed.
    pub time_ns: u64,
    /// The CPU whose frequency changed.
    pub cpu: u32,
    /// The new frequency.
    pub kilohertz: u32,
}

/// An event that no other record describes.
pub struct Tracepoint<'a> {
    /// When it fired.
    pub time_ns: u64,
    /// The CPU that it fired on.
    pub cpu: u32,
    /// The running task.
    pub task: Task<'a>,
    /// The event's name, such as `cpu_idle`.
    pub name: &'a [u8],
    /// Its fields, as ftrace prints them.
    pub text: &'a [u8],
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ExitStatus {
    /// It exited with this status.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

/// The optional records that a sink uses. A reader saves time by skipping the others.
#[derive(Clone, Copy, Default)]
pub struct RecordFilter {
    /// [`Record::SchedSwitch`] and [`Record::TaskEvent`].
    pub tasks: bool,
    /// [`Record::SchedWaking`], [`Record::CpuFrequency`] and [`Record::Tracepoint`].
    pub tracepoints: bool,
}

/// A consumer of records.
pub trait RecordSink {
    /// Returns the optional records that are needed now. The answer can change after any record.
    fn get_filter(&self) -> RecordFilter;

    /// Consumes `record`. `registry` has every ID that the record refers to.
    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()>;
}
