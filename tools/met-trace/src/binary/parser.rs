// SPDX-License-Identifier: GPL-2.0

//! Parses frames, and passes their rows, task records, ftrace lines and suspends on in time order.

use super::{
    frame::{Frame, FrameKind, NextFrame},
    merge::{BlockMerger, MergedRecord},
    record::{parse_blocks, RawRecord},
    streams::{Row, StreamTable},
};
use crate::{comment::CommentLine, line::Line};
use anyhow::{Context, Result};
use met_model::{abi::record::kind, Diagnostics, ExitStatus, Metadata, Warning};
use std::{
    collections::VecDeque,
    io::{BufReader, Read},
    ops::Range,
};

/// The first version that has suspend frames, and execs in a recording with switches.
pub(super) const TASK_IDENTITY_VERSION: u32 = 4;

/// A line or a suspend is due, whatever its timestamp, once it is this many rounds old.
const MAX_QUEUED_ROUNDS: u64 = 4;

/// A consumer of a recording's contents.
pub(super) trait Visitor {
    fn visit_metadata(&mut self, metadata: Metadata) -> Result<()>;

    fn visit_row(&mut self, row: Row<'_>) -> Result<()>;

    /// Takes a switch, a wake-up, a marker or a task event.
    fn visit_task_record(&mut self, record: &RawRecord<'_>, cpu: u32, time_ns: u64) -> Result<()>;

    /// Returns whether it needs the lines of `--trace` that are not about switches, forks or execs.
    fn needs_all_lines(&self) -> bool;

    /// Takes a line of `--trace`. If it `is_duplicate`, a task record has the same event.
    fn visit_line(&mut self, line: &[u8], is_duplicate: bool) -> Result<()>;

    fn visit_suspend(&mut self, time: Range<u64>) -> Result<()>;

    fn visit_exit_status(&mut self, status: ExitStatus) -> Result<()>;
}

/// An item that waits for the records before it.
struct Queued<T> {
    time_ns: u64,
    round: u64,
    item: T,
}

/// Removes the first item of `queue` if it is due by `until_ns` in the round with the number `round`.
#[inline]
fn pop_due<T>(queue: &mut VecDeque<Queued<T>>, until_ns: u64, round: u64) -> Option<T> {
    let is_due = |first: &mut Queued<T>| {
        first.time_ns <= until_ns || first.round + MAX_QUEUED_ROUNDS <= round
    };
    Some(queue.pop_front_if(is_due)?.item)
}

/// The contents of frames other than rounds.
#[derive(Default)]
struct SideQueues {
    /// Each line, and whether it duplicates a task record.
    lines: VecDeque<Queued<(Vec<u8>, bool)>>,
    suspends: VecDeque<Queued<Range<u64>>>,
}

impl SideQueues {
    #[inline]
    fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.suspends.is_empty()
    }

    fn visit_until(&mut self, until_ns: u64, round: u64, visitor: &mut impl Visitor) -> Result<()> {
        loop {
            let suspend_ns = self
                .suspends
                .front()
                .map_or(until_ns, |first| first.time_ns);
            while let Some((line, is_duplicate)) =
                pop_due(&mut self.lines, suspend_ns.min(until_ns), round)
            {
                visitor.visit_line(&line, is_duplicate)?;
            }
            match pop_due(&mut self.suspends, until_ns, round) {
                Some(time) => visitor.visit_suspend(time)?,
                None => return Ok(()),
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Parser {
    pub diagnostics: Diagnostics,
    /// The metadata's `from_ns`.
    from_ns: u64,
    /// The tracepoints that the recording has as task records.
    recorded_events: &'static [&'static [u8]],
    merger: BlockMerger,
    streams: StreamTable,
    queues: SideQueues,
    round_count: u64,
    last_round_ns: u64,
}

impl Parser {
    /// Parses all frames of `input`, up to any that is truncated or corrupt.
    pub fn parse_file(&mut self, input: impl Read, visitor: &mut impl Visitor) -> Result<()> {
        let (mut input, mut is_complete) = (BufReader::new(input), false);
        loop {
            match Frame::read(&mut input)? {
                NextFrame::Valid(frame) => {
                    is_complete = frame.kind == FrameKind::END;
                    self.parse_frame(&frame, visitor)?;
                }
                NextFrame::EndOfFile if is_complete => return Ok(()),
                NextFrame::EndOfFile | NextFrame::Corrupt => break,
            }
        }
        self.diagnostics.warnings.insert(Warning::Truncated);
        self.flush(visitor).context("at the end of the file")
    }

    /// Parses `frame`, and passes on the items that no later frame can precede.
    pub fn parse_frame(&mut self, frame: &Frame, visitor: &mut impl Visitor) -> Result<()> {
        match frame.kind {
            FrameKind::METADATA => {
                let metadata = Metadata::parse(&frame.bytes)?;
                self.from_ns = metadata.from_ns;
                self.recorded_events = match (metadata.sched, metadata.version) {
                    (false, _) => &[],
                    (true, ..TASK_IDENTITY_VERSION) => &[b"sched_switch", b"sched_waking"],
                    (true, _) => &[b"sched_switch", b"sched_waking", b"sched_process_exec"],
                };
                visitor.visit_metadata(metadata)?;
            }
            FrameKind::BLOCKS => {
                for block in parse_blocks(&frame.bytes)? {
                    self.diagnostics.add_block_stats(block.stats);
                    self.merger.add_block(&block, self.round_count)?;
                }
                self.round_count += 1;
                let until_ns = std::mem::replace(&mut self.last_round_ns, frame.time_ns);
                self.visit_until(until_ns, visitor)?;
            }
            FrameKind::TRACEPOINTS => self.queue_lines(&frame.bytes, visitor.needs_all_lines()),
            FrameKind::SUSPEND => self.queues.suspends.push_back(Queued {
                // Records at the instant at which it starts come first.
                time_ns: frame.time_ns.saturating_add(1),
                round: self.round_count,
                item: frame.parse_suspend()?,
            }),
            FrameKind::COMMAND_EXIT => {
                self.flush(visitor)?;
                visitor.visit_exit_status(frame.parse_exit_status()?)?;
            }
            FrameKind::END => self.flush(visitor)?,
            _ => {}
        }
        Ok(())
    }

    /// Passes on everything that has been parsed.
    pub fn flush(&mut self, visitor: &mut impl Visitor) -> Result<()> {
        self.visit_until(u64::MAX, visitor)
    }

    fn queue_lines(&mut self, text: &[u8], needs_all_lines: bool) {
        for bytes in text.split(|&byte| byte == b'\n') {
            if let Some(line) = Line::parse(bytes)
                && let Some(time_ns) = line.timestamp.to_ns()
            {
                let is_task_state = matches!(
                    line.event,
                    b"sched_switch" | b"sched_process_exec" | b"sched_process_fork"
                );
                if is_task_state || needs_all_lines && time_ns >= self.from_ns {
                    let item = (bytes.into(), self.recorded_events.contains(&line.event));
                    let round = self.round_count;
                    self.queues.lines.push_back(Queued {
                        time_ns,
                        round,
                        item,
                    });
                }
            } else if let Ok(Some(CommentLine::Discontinuity {
                lost_event_count: Some(count),
                ..
            })) = CommentLine::parse(bytes)
            {
                let total = &mut self.diagnostics.dropped_event_count;
                *total = total.saturating_add(count.max(1));
            }
        }
    }

    fn visit_until(&mut self, until_ns: u64, visitor: &mut impl Visitor) -> Result<()> {
        let Self {
            merger,
            streams,
            queues,
            diagnostics,
            ..
        } = self;
        let (from_ns, round) = (self.from_ns, self.round_count);
        merger.merge_until(until_ns, round, |merged| {
            let MergedRecord {
                record,
                cpu,
                time_ns,
                ..
            } = merged;
            if !queues.is_empty() {
                queues.visit_until(time_ns, round, visitor)?;
            }
            match record.kind {
                kind::STREAM => merged.streams.push(streams.intern_stream(record.text)?),
                kind::SWITCH | kind::MARKER | kind::TASK => {
                    visitor.visit_task_record(&record, cpu, time_ns)?
                }
                _ if time_ns < from_ns => {}
                kind::SAMPLE | kind::TIMED_SAMPLE => {
                    streams.decode_sample(&merged, |row| visitor.visit_row(row))?
                }
                kind::IRREGULAR => {
                    let row = streams.decode_irregular(&merged)?;
                    let total = &mut diagnostics.skipped_tick_count;
                    *total = total.saturating_add(row.time.skipped_tick_count.unwrap_or(0));
                    visitor.visit_row(row)?;
                }
                kind::WAKING => visitor.visit_task_record(&record, cpu, time_ns)?,
                _ => {}
            }
            Ok(())
        })?;
        queues.visit_until(until_ns, round, visitor)
    }
}
