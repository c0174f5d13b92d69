// SPDX-License-Identifier: GPL-2.0

//! Writes a recording as the text of the `met` trace system, in version 2 of that format.

use super::{parser::Visitor, record::RawRecord, streams::Row, task_text::TaskLineWriter};
use crate::{
    comment::{write_trailer, INFO_COMMENT, METCTL_COMMENT, SCALE_COMMENT},
    header::{Header, IntervalFields},
    line::LinePrefix,
    names::encode_label,
};
use anyhow::{ensure, Result};
use met_model::{to_printable, Diagnostics, ExitStatus, Metadata};
use std::{collections::HashMap, io::Write, ops::Range};

/// How often a selection's header is repeated.
const HEADER_INTERVAL_NS: u64 = 1_000_000_000;

/// An interval is stated if it differs from the period by at least the period divided by this.
const INTERVAL_TOLERANCE_DIVISOR: u64 = 32;

/// The consecutive lines of one stream on one CPU.
struct Selection {
    stream: usize,
    cpu: u32,
    /// The fields of `met_header` that do not change.
    header_text: String,
    next_header_ns: u64,
    /// The fields of the latest line.
    fields: IntervalFields,
}

pub(super) struct TextWriter<W> {
    out: W,
    selection_by_scope: HashMap<String, Selection>,
    tasks: TaskLineWriter,
    last_time_ns: u64,
    exit_status: Option<ExitStatus>,
}

/// Returns the prefix of a line that no task wrote.
fn make_prefix(cpu: u32, time_ns: u64) -> LinePrefix<'static, u32> {
    let (task, ids) = ("<...>", 0);
    LinePrefix {
        task,
        ids,
        cpu,
        time_ns,
    }
}

fn format_origin(header: &Header, cpu: u32) -> String {
    format!(
        "device={} pmu={} cpu={cpu}",
        header.device,
        header.get_pmu_name()
    )
}

fn format_header(header: &Header, cpu: u32) -> String {
    let labels: Vec<_> = header
        .labels
        .iter()
        .map(|label| encode_label(label).to_string())
        .collect();
    let turns_field = match header.is_multiplexed() {
        true => format!(" turns={}", header.group_count),
        false => String::new(),
    };
    format!(
        "{} period_ns={} events={} codes={} version=2 owner={} prefixed=1{turns_field}",
        format_origin(header, cpu),
        header.period_ns.unwrap_or(0),
        labels.join(","),
        header.codes.join(","),
        header.scope
    )
}

impl<W: Write> TextWriter<W> {
    pub fn new(out: W) -> Self {
        Self {
            out,
            selection_by_scope: HashMap::new(),
            tasks: TaskLineWriter::default(),
            last_time_ns: 0,
            exit_status: None,
        }
    }

    /// Ends the text with the exit status and the `diagnostics` of the binary file.
    pub fn finish(mut self, diagnostics: &Diagnostics) -> Result<()> {
        self.tasks.finish(&mut self.out, self.last_time_ns)?;
        write_trailer(self.out, diagnostics, self.exit_status)
    }

    /// Ends the selection of `scope`, if it has one, and returns the time of its last line.
    fn write_final_header(&mut self, scope: &str) -> Result<Option<u64>> {
        let Some(Selection {
            cpu,
            header_text,
            fields,
            ..
        }) = self.selection_by_scope.remove(scope)
        else {
            return Ok(None);
        };
        let prefix = make_prefix(cpu, fields.end_ns);
        writeln!(
            self.out,
            "{prefix}met_header: {header_text} {fields} after=1"
        )?;
        Ok(Some(fields.end_ns))
    }

    /// Starts a new selection, unless `row` directly follows the latest line of its scope.
    fn update_selection(&mut self, row: &Row<'_>) -> Result<()> {
        let (header, time) = (&row.columns.header, row.time);
        let start_ns = time
            .interval_ns
            .map(|interval_ns| time.end_ns.saturating_sub(interval_ns));
        let is_continued = self
            .selection_by_scope
            .get(&header.scope)
            .is_some_and(|selection| {
                (selection.stream, selection.cpu) == (row.stream, row.cpu)
                    && start_ns.is_none_or(|start_ns| start_ns == selection.fields.end_ns)
            });
        if !is_continued {
            let since_ns = start_ns
                .or(self.write_final_header(&header.scope)?)
                .unwrap_or(time.end_ns);
            let selection = Selection {
                stream: row.stream,
                cpu: row.cpu,
                header_text: format_header(header, row.cpu),
                next_header_ns: 0,
                fields: IntervalFields {
                    since_ns,
                    ..IntervalFields::default()
                },
            };
            self.selection_by_scope
                .insert(header.scope.clone(), selection);
        }
        Ok(())
    }

    fn write_counts(&mut self, row: &Row<'_>) -> Result<()> {
        let (header, time) = (&row.columns.header, row.time);
        ensure!(
            time.running_ns.is_none(),
            "{} has a time running below its time enabled, which ftrace text cannot express",
            header.scope
        );
        self.update_selection(row)?;
        let (out, prefix) = (&mut self.out, make_prefix(row.cpu, time.end_ns));
        if let Some(selection) = self.selection_by_scope.get_mut(&header.scope) {
            let fields = IntervalFields {
                since_ns: selection.fields.since_ns,
                line_number: selection.fields.line_number + 1,
                end_ns: time.end_ns,
                interval_ns: time.interval_ns,
                skipped_tick_count: time.skipped_tick_count.unwrap_or(0),
            };
            selection.fields = fields;
            let period_ns = header.period_ns.unwrap_or(0);
            let deviation_ns = time.interval_ns.unwrap_or(0).abs_diff(period_ns);
            if time.end_ns >= selection.next_header_ns {
                selection.next_header_ns = time.end_ns.saturating_add(HEADER_INTERVAL_NS);
                writeln!(
                    out,
                    "{prefix}met_header: {} {fields} after=0",
                    selection.header_text
                )?;
            } else if fields.skipped_tick_count > 0
                || deviation_ns >= period_ns / INTERVAL_TOLERANCE_DIVISOR
            {
                writeln!(out, "{prefix}met_interval: {fields}")?;
            }
        }
        write!(out, "{prefix}mp_pmu: {}:", header.get_pmu_name())?;
        for (column, count) in row.counts.iter().enumerate() {
            let separator = if column == 0 { ' ' } else { ',' };
            match count {
                Some(count) => write!(out, "{separator}{count:x}")?,
                None => write!(out, "{separator}-")?,
            }
        }
        Ok(writeln!(out)?)
    }
}

impl<W: Write> Visitor for TextWriter<W> {
    fn visit_metadata(&mut self, mut metadata: Metadata) -> Result<()> {
        // A search of the text for a marker should not find the command that wrote it.
        metadata.command.clear();
        writeln!(self.out, "# tracer: nop")?;
        writeln!(
            self.out,
            "{INFO_COMMENT}{}",
            serde_json::to_string(&metadata)?
        )?;
        for event in &metadata.events {
            if let Some((factor, unit)) = &event.scale {
                let name = to_printable(format!("{}/{}", event.pmu, event.label).as_bytes());
                let (name, unit) = (encode_label(&name), to_printable(unit.as_bytes()));
                writeln!(self.out, "{SCALE_COMMENT}{name} {factor:e} {unit}")?;
            }
        }
        Ok(())
    }

    fn visit_row(&mut self, row: Row<'_>) -> Result<()> {
        let header = &row.columns.header;
        self.last_time_ns = row.time.end_ns;
        match row.counts {
            [] => _ = self.write_final_header(&header.scope)?,
            _ => self.write_counts(&row)?,
        }
        if let Some(gap) = row.gap.filter(|gap| gap.is_start) {
            writeln!(
                self.out,
                "{}met_gap: {} owner={} reason={}",
                make_prefix(row.cpu, row.time.end_ns),
                format_origin(header, row.cpu),
                header.scope,
                to_printable(gap.reason)
            )?;
        }
        Ok(())
    }

    fn visit_task_record(&mut self, record: &RawRecord<'_>, cpu: u32, time_ns: u64) -> Result<()> {
        self.last_time_ns = time_ns;
        Ok(self
            .tasks
            .write_record(&mut self.out, record, cpu, time_ns)?)
    }

    fn needs_all_lines(&self) -> bool {
        true
    }

    fn visit_line(&mut self, line: &[u8], is_duplicate: bool) -> Result<()> {
        // A duplicate becomes a comment, so that a reader of the text has the event only once.
        if is_duplicate {
            self.out.write_all(b"#")?;
        }
        self.out.write_all(line)?;
        Ok(writeln!(self.out)?)
    }

    fn visit_suspend(&mut self, time: Range<u64>) -> Result<()> {
        Ok(writeln!(
            self.out,
            "{METCTL_COMMENT}suspend: {} {}",
            time.start, time.end
        )?)
    }

    fn visit_exit_status(&mut self, status: ExitStatus) -> Result<()> {
        self.exit_status = Some(status);
        Ok(())
    }
}
