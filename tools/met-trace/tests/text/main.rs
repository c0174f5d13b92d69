// SPDX-License-Identifier: GPL-2.0

//! The records that the text readers yield.

mod events;
mod readings;

use anyhow::Result;
use met_model::{CounterRegistry, Record, RecordFilter, RecordSink, Task};
use met_trace::{Contents, DecodeOptions, Recording};

/// Keeps a one-line description of each record.
struct RecordLog {
    filter: RecordFilter,
    lines: Vec<String>,
}

/// Returns `NAME:TID`, followed by `/PID` if the process is known.
fn format_task(task: Task<'_>) -> String {
    let pid = task.pid.map(|pid| format!("/{pid}")).unwrap_or_default();
    format!("{}:{}{pid}", task.name.escape_ascii(), task.tid)
}

impl RecordSink for RecordLog {
    fn get_filter(&self) -> RecordFilter {
        self.filter
    }

    /// Describes `record`, with times in ms.
    fn handle_record(&mut self, record: Record<'_>, _: &CounterRegistry) -> Result<()> {
        let to_ms = |time_ns: u64| time_ns as f64 / 1e6;
        self.lines.push(match record {
            Record::Reading(it) => format!(
                "reading group={} end={} enabled={:?} rotation={}",
                it.group,
                to_ms(it.end_ns),
                it.time_enabled_ns.map(to_ms),
                to_ms(it.rotation_ns)
            ),
            Record::Gap(it) => format!("gap {} {} {}", it.scope, to_ms(it.time_ns), it.reason),
            Record::LostData(it) => {
                format!("lost {}..{}", to_ms(it.time.start), to_ms(it.time.end))
            }
            Record::Suspend(time) => format!("suspend {}..{}", to_ms(time.start), to_ms(time.end)),
            Record::SchedSwitch(it) => format!(
                "switch {} {} {} {}",
                format_task(it.prev),
                char::from(it.prev_state),
                format_task(it.next),
                it.next_priority
            ),
            Record::SchedWaking(it) => format!(
                "waking {} {} {} {}",
                format_task(it.waker),
                format_task(it.wakee),
                it.wakee_priority,
                it.target_cpu
            ),
            Record::TaskEvent(it) => format!("{:?} {}", it.kind, format_task(it.task)),
            Record::Marker(it) => {
                format!("marker {} {}", format_task(it.task), it.text.escape_ascii())
            }
            Record::CpuFrequency(it) => format!("frequency {} {}", it.cpu, it.kilohertz),
            Record::Tracepoint(it) => format!(
                "tracepoint {} {}",
                it.name.escape_ascii(),
                it.text.escape_ascii()
            ),
            Record::CommandExit(status) => format!("exit {status:?}"),
            _ => return Ok(()),
        });
        Ok(())
    }
}

/// Reads `text`, and returns the descriptions of the records that pass `filter`.
fn read_records(text: &str, filter: RecordFilter) -> (Vec<String>, Contents) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let recording = Recording::open(file.path()).unwrap();
    let mut log = RecordLog {
        filter,
        lines: Vec::new(),
    };
    let contents = met_trace::read(&recording, &DecodeOptions::default(), &mut log).unwrap();
    (log.lines, contents)
}
