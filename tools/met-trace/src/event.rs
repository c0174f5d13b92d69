// SPDX-License-Identifier: GPL-2.0

//! Converts ftrace lines that are not samples to records.

use crate::line::{parse_decimal, split_once, Line, MARKER_EVENT};
use anyhow::Result;
use memchr::memmem;
use met_model::{
    CounterRegistry, CpuFrequency, Marker, Record, RecordSink, SchedSwitch, SchedWaking, Task,
    TaskEvent, TaskEventKind, Tracepoint, MAX_CPUS,
};

/// The most bytes that the kernel keeps of a task's name.
const MAX_COMM_LENGTH: usize = 15;

/// The priority of a task with nice 0, which stands in where a line has none.
const DEFAULT_PRIORITY: i32 = 120;

/// Passes `line` to `sink` as a record, if the sink's filter selects it. Lines whose clock does
/// not count seconds are dropped. An event whose fields cannot be parsed is a plain tracepoint.
///
/// An exec or a fork is both a task event and a tracepoint, since only the latter has its fields.
pub(crate) fn emit_event(
    line: &Line<'_>,
    registry: &CounterRegistry,
    sink: &mut impl RecordSink,
) -> Result<()> {
    let Some(time_ns) = line.timestamp.to_ns().filter(|_| line.cpu < MAX_CPUS) else {
        return Ok(());
    };
    let (filter, cpu, text) = (sink.get_filter(), line.cpu, line.text);
    if filter.tasks
        && let Some((kind, task)) = parse_task_event(line)
    {
        let event = TaskEvent {
            time_ns,
            cpu,
            kind,
            task,
        };
        sink.handle_record(Record::TaskEvent(event), registry)?;
    }
    let record = match line.event {
        MARKER_EVENT => parse_current_task(line).map(|task| {
            Record::Marker(Marker {
                time_ns,
                cpu,
                task,
                text,
            })
        }),
        b"sched_switch" if !filter.tasks => return Ok(()),
        b"sched_switch" => parse_switch(line, time_ns).map(Record::SchedSwitch),
        _ if !filter.tracepoints => return Ok(()),
        b"sched_waking" => parse_waking(line, time_ns).map(Record::SchedWaking),
        b"cpu_frequency" => parse_frequency(text, time_ns).map(Record::CpuFrequency),
        _ => None,
    };
    let record = record.or_else(|| {
        let (task, name) = (
            filter.tracepoints.then(|| parse_current_task(line))??,
            line.event,
        );
        Some(Record::Tracepoint(Tracepoint {
            time_ns,
            cpu,
            task,
            name,
            text,
        }))
    });
    record.map_or(Ok(()), |record| sink.handle_record(record, registry))
}

fn parse_leading_number(bytes: &[u8]) -> Option<u32> {
    let length = bytes
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count();
    parse_decimal(&bytes[..length])?.try_into().ok()
}

/// Parses a priority, which is -1 for a deadline task.
fn parse_priority(bytes: &[u8]) -> Option<i32> {
    match bytes.strip_prefix(b"-") {
        Some(digits) => parse_leading_number(digits)?.cast_signed().checked_neg(),
        None => parse_leading_number(bytes).map(u32::cast_signed),
    }
}

/// Splits `text` at the last `separator`. Searching backwards skips a name that contains it.
#[inline]
fn split_last<'a>(text: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let separator = separator.as_bytes();
    let mut indices = memchr::memrchr_iter(*separator.last()?, text);
    indices.find_map(|index| Some((text[..=index].strip_suffix(separator)?, &text[index + 1..])))
}

fn find_number(text: &[u8], key: &str) -> Option<u32> {
    parse_leading_number(split_last(text, key)?.1)
}

/// Returns the task in the columns of `line`. MET's `met-info` lines have none.
fn parse_current_task<'a>(line: &Line<'a>) -> Option<Task<'a>> {
    let (name, ids) = line.split_task();
    let (tid, pid) = match (split_once(ids, b'/'), split_once(ids, b'(')) {
        (Some((pid, tid)), _) => (tid, pid),
        (_, Some((tid, pid))) => (tid, pid.trim_ascii_start()),
        _ => (ids, &b""[..]),
    };
    Some(Task {
        tid: parse_leading_number(tid)?,
        pid: parse_leading_number(pid),
        // tracefs prints this for a task whose name it has not saved.
        name: if name == b"<...>" { b"" } else { name },
    })
}

/// Returns the process ID in the columns of `line`, if those describe the thread `tid`.
fn find_process_id(line: &Line<'_>, tid: u32) -> Option<u32> {
    parse_current_task(line).filter(|task| task.tid == tid)?.pid
}

/// Parses the kernel's `NAME_KEY=NAME TID_KEY=TID`, or the `NAME:TID` of trace-cmd and perf.
/// Returns the task and the text from its thread ID on.
fn parse_task<'a>(text: &'a [u8], name_key: &str, tid_key: &str) -> Option<(Task<'a>, &'a [u8])> {
    let (name, rest) = match text.strip_prefix(name_key.as_bytes()) {
        Some(text) => split_last(text, tid_key)?,
        None => split_last(text, ":")?,
    };
    let (tid, pid) = (parse_leading_number(rest)?, None);
    Some((Task { tid, pid, name }, rest))
}

/// Returns the priority in `text`, which has either `prio=PRIORITY` or `[PRIORITY]`.
fn find_priority(text: &[u8]) -> i32 {
    let field = split_last(text, "prio=").or_else(|| split_once(text, b'['));
    field
        .and_then(|(_, value)| parse_priority(value))
        .unwrap_or(DEFAULT_PRIORITY)
}

/// Returns the letter of the task state that ends `text`, or `+` for a preempted task.
fn parse_state(text: &[u8]) -> u8 {
    let state = text
        .rsplit(|byte| matches!(byte, b' ' | b'='))
        .next()
        .unwrap_or_default();
    // `trace-cmd report -R` prints the kernel's bit mask.
    match (parse_decimal(state), state) {
        (Some(0), _) => b'R',
        (Some(mask), _) => *b"SDTtXZPI"
            .get(mask.trailing_zeros() as usize)
            .unwrap_or(&b'+'),
        (None, [b'R', b'+']) => b'+',
        (None, [letter, ..]) if letter.is_ascii_alphabetic() => *letter,
        (None, _) => b'R',
    }
}

fn parse_switch<'a>(line: &Line<'a>, time_ns: u64) -> Option<SchedSwitch<'a>> {
    let text = line.text;
    let (prev_text, next_text) = match split_last(text, " ==> next_comm=") {
        Some((prev_text, _)) => (prev_text, &text[prev_text.len() + " ==> ".len()..]),
        None => match memmem::find(text, b" ==> ") {
            Some(index) => (&text[..index], &text[index + " ==> ".len()..]),
            None => text.split_at(split_last(text, " next_comm=")?.0.len()),
        },
    };
    let (mut prev, prev_fields) = parse_task(prev_text.trim_ascii(), "prev_comm=", " prev_pid=")?;
    let (next, next_fields) = parse_task(next_text.trim_ascii(), "next_comm=", " next_pid=")?;
    prev.pid = find_process_id(line, prev.tid);
    Some(SchedSwitch {
        time_ns,
        cpu: line.cpu,
        prev,
        prev_state: parse_state(prev_fields),
        next,
        next_priority: find_priority(next_fields),
    })
}

fn parse_waking<'a>(line: &Line<'a>, time_ns: u64) -> Option<SchedWaking<'a>> {
    let (text, target_cpu) =
        split_last(line.text, " target_cpu=").or_else(|| split_last(line.text, " CPU:"))?;
    let (wakee, fields) = parse_task(text, "comm=", " pid=")?;
    Some(SchedWaking {
        time_ns,
        cpu: line.cpu,
        waker: parse_current_task(line)?,
        wakee,
        wakee_priority: find_priority(fields),
        target_cpu: parse_leading_number(target_cpu).filter(|&cpu| cpu < MAX_CPUS)?,
    })
}

fn parse_task_event<'a>(line: &Line<'a>) -> Option<(TaskEventKind, Task<'a>)> {
    match line.event {
        b"sched_process_exec" => Some((TaskEventKind::Exec, parse_exec(line)?)),
        b"sched_process_fork" => Some((TaskEventKind::Fork, parse_fork(line.text)?)),
        _ => None,
    }
}

/// Parses `filename=PATH pid=TID old_pid=TID`.
///
/// The name is derived from the path as the kernel does it. The task column cannot be used, since
/// tracefs fills it with the last name that the thread ID had.
fn parse_exec<'a>(line: &Line<'a>) -> Option<Task<'a>> {
    let (path, ids) = split_last(line.text.strip_prefix(b"filename=")?, " pid=")?;
    let name = split_last(path, "/").map_or(path, |(_, name)| name);
    let tid = parse_leading_number(ids)?;
    Some(Task {
        tid,
        // The thread that calls exec becomes the leader of its process.
        pid: Some(tid),
        name: &name[..name.len().min(MAX_COMM_LENGTH)],
    })
}

/// Parses `comm=NAME pid=TID child_comm=NAME child_pid=TID`, and returns the child.
fn parse_fork(text: &[u8]) -> Option<Task<'_>> {
    let (text, tid) = split_last(text, " child_pid=")?;
    Some(Task {
        tid: parse_leading_number(tid)?,
        pid: None,
        name: split_last(text, " child_comm=")?.1,
    })
}

fn parse_frequency(text: &[u8], time_ns: u64) -> Option<CpuFrequency> {
    Some(CpuFrequency {
        time_ns,
        cpu: find_number(text, "cpu_id=").filter(|&cpu| cpu < MAX_CPUS)?,
        kilohertz: find_number(text, "state=")?,
    })
}
