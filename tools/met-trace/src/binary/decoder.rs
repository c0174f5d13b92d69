// SPDX-License-Identifier: GPL-2.0

//! Converts the contents of frames to the records of the data model.

use super::{
    frame::Frame,
    parser::{Parser, Visitor, TASK_IDENTITY_VERSION},
    record::RawRecord,
    streams::Row,
    tasks::decode_task_record,
};
use crate::{emitter::ReadingEmitter, event::emit_event, line::Line};
use anyhow::Result;
use met_model::{
    abi::record::kind, to_printable, CounterRegistry, Diagnostics, ExitStatus, Metadata, Record,
    RecordSink, Warning,
};
use std::{io::Read, ops::Range};

/// Decodes the frames of one recording.
#[derive(Default)]
pub struct Decoder {
    parser: Parser,
    emitter: ReadingEmitter,
}

impl Decoder {
    /// Decodes `frame`, and passes the records that no later frame can precede to `sink`.
    pub fn decode_frame(&mut self, frame: &Frame, sink: &mut impl RecordSink) -> Result<()> {
        let emitter = &mut self.emitter;
        self.parser
            .parse_frame(frame, &mut SinkVisitor { emitter, sink })
    }

    /// Passes all remaining records to `sink`. The next round can have slightly earlier records
    /// from other CPUs.
    pub fn flush(&mut self, sink: &mut impl RecordSink) -> Result<()> {
        let emitter = &mut self.emitter;
        self.parser.flush(&mut SinkVisitor { emitter, sink })
    }

    /// Returns the counters that have had a reading so far.
    pub fn get_registry(&self) -> &CounterRegistry {
        &self.emitter.registry
    }

    pub(super) fn decode_file(
        mut self,
        input: impl Read,
        sink: &mut impl RecordSink,
    ) -> Result<(CounterRegistry, Diagnostics)> {
        let emitter = &mut self.emitter;
        self.parser
            .parse_file(input, &mut SinkVisitor { emitter, sink })?;
        self.emitter.finish(sink)?;
        let mut diagnostics = self.parser.diagnostics;
        diagnostics
            .warnings
            .extend(self.emitter.diagnostics.warnings);
        Ok((self.emitter.registry, diagnostics))
    }
}

struct SinkVisitor<'a, S> {
    emitter: &'a mut ReadingEmitter,
    sink: &'a mut S,
}

impl<S: RecordSink> Visitor for SinkVisitor<'_, S> {
    fn visit_metadata(&mut self, metadata: Metadata) -> Result<()> {
        self.emitter.infers_suspend = metadata.version < TASK_IDENTITY_VERSION;
        self.emitter.emit_metadata(metadata, self.sink)
    }

    #[inline(always)]
    fn visit_row(&mut self, row: Row<'_>) -> Result<()> {
        let Row {
            columns,
            time,
            counts,
            ..
        } = row;
        // With `--last`, a stream's first row can be inside a gap.
        let gap = row
            .gap
            .filter(|gap| gap.is_start || !columns.is_registered());
        if !counts.is_empty() {
            let state = self.emitter.get_state(columns)?;
            let start_ns = time
                .end_ns
                .saturating_sub(time.interval_ns.unwrap_or(u64::MAX));
            match state.time_ns {
                Some(previous_ns) if time.end_ns < previous_ns => {
                    self.emitter
                        .diagnostics
                        .warnings
                        .insert(Warning::OutOfOrder);
                }
                Some(previous_ns) if start_ns > previous_ns && !state.is_in_gap => {
                    self.emitter.mark_silence(columns, previous_ns..start_ns);
                }
                _ => {}
            }
            self.emitter
                .emit_reading(columns, time, counts, self.sink)?;
        }
        if let Some(gap) = gap {
            let (header, reason) = (&columns.header, to_printable(gap.reason));
            self.emitter.emit_gap(
                header.kind,
                &header.scope,
                Some(time.end_ns),
                &reason,
                self.sink,
            )?;
        }
        Ok(())
    }

    #[inline]
    fn visit_task_record(&mut self, record: &RawRecord<'_>, cpu: u32, time_ns: u64) -> Result<()> {
        let is_needed = match record.kind {
            kind::MARKER => true,
            kind::WAKING => self.sink.get_filter().tracepoints,
            _ => self.sink.get_filter().tasks,
        };
        match is_needed
            .then(|| decode_task_record(record, cpu, time_ns))
            .flatten()
        {
            Some(record) => self.sink.handle_record(record, &self.emitter.registry),
            None => Ok(()),
        }
    }

    fn needs_all_lines(&self) -> bool {
        self.sink.get_filter().tracepoints
    }

    fn visit_line(&mut self, line: &[u8], is_duplicate: bool) -> Result<()> {
        let filter = self.sink.get_filter();
        if !is_duplicate
            && (filter.tasks || filter.tracepoints)
            && let Some(line) = Line::parse(line)
        {
            emit_event(&line, &self.emitter.registry, self.sink)?;
        }
        Ok(())
    }

    fn visit_suspend(&mut self, time: Range<u64>) -> Result<()> {
        self.emitter.emit_suspend(time, self.sink)
    }

    fn visit_exit_status(&mut self, status: ExitStatus) -> Result<()> {
        self.sink
            .handle_record(Record::CommandExit(status), &self.emitter.registry)
    }
}
