// SPDX-License-Identifier: GPL-2.0

//! Distinguishes events from the continuation lines of a marker, which the kernel prints verbatim.
//!
//! Such a line can look like any event, but its timestamp does not fit between its neighbours'.

use crate::{
    comment::METCTL_COMMENT,
    line::{Line, Timestamp, MARKER_EVENT},
};
use anyhow::Result;
use std::ops::Range;

/// The most bytes in a marker.
const MAX_MARKER_BYTES: usize = 4096;

/// The most bytes that are buffered in a recording where markers follow each right closely.
const MAX_PENDING_BYTES: usize = 1 << 20;

/// How far the timestamps of different CPUs can be out of order.
const MAX_REORDER_NS: u64 = 100_000;

/// A classified line of a recording.
pub(super) enum Entry<'a> {
    Event(Line<'a>),
    /// A comment, a notice of lost events, or a continuation line of an event.
    Comment(&'a [u8]),
    /// A continuation line of a marker.
    MarkerText(&'a [u8]),
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Self {
        let line = Line::parse(bytes).filter(|_| !bytes.starts_with(b"#"));
        line.map_or(Self::Comment(bytes), Self::Event)
    }

    #[inline]
    fn is_marker(&self) -> bool {
        matches!(self, Self::Event(line) if matches!(line.event, MARKER_EVENT | b"print"))
    }

    fn get_timestamp(&self) -> Option<Timestamp> {
        match self {
            Self::Event(line) => Some(line.timestamp),
            _ => None,
        }
    }
}

fn is_before(left: Timestamp, right: Timestamp) -> bool {
    match (left, right) {
        (Timestamp::Nanoseconds(left), Timestamp::Nanoseconds(right)) => {
            left < right.saturating_sub(MAX_REORDER_NS)
        }
        (Timestamp::Ticks(left), Timestamp::Ticks(right)) => left < right,
        _ => true,
    }
}

/// Buffers the lines from a marker on, until it is clear where the marker's text ends.
#[derive(Default)]
pub(super) struct MarkerSplitter {
    bytes: Vec<u8>,
    /// Each line's number, and its range in `bytes`.
    lines: Vec<(u64, Range<usize>)>,
    /// The offset of the latest marker in `bytes`.
    marker_offset: usize,
}

impl MarkerSplitter {
    pub fn has_pending_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Passes the line to `handle_entry` with its number, now or later.
    #[inline]
    pub fn add_line(
        &mut self,
        number: u64,
        bytes: &[u8],
        mut handle_entry: impl FnMut(u64, Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let (entry, start) = (Entry::parse(bytes), self.bytes.len());
        if entry.is_marker() {
            if start > MAX_PENDING_BYTES {
                self.flush(&mut handle_entry)?;
            }
            self.marker_offset = self.bytes.len();
        } else if self.lines.is_empty() {
            return handle_entry(number, entry);
        }
        let start = self.bytes.len();
        self.bytes.extend(bytes);
        self.bytes.push(b'\n');
        self.lines.push((number, start..start + bytes.len()));
        match start - self.marker_offset > 2 * MAX_MARKER_BYTES {
            true => self.flush(handle_entry),
            false => Ok(()),
        }
    }

    /// Classifies all buffered lines, and passes them to `handle_entry`.
    pub fn flush(
        &mut self,
        mut handle_entry: impl FnMut(u64, Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let get_text = |range: &Range<usize>| &self.bytes[range.clone()];
        let entries: Vec<_> = (self.lines.iter())
            .map(|(_, range)| Entry::parse(get_text(range)))
            .collect();
        let timestamps: Vec<_> = entries.iter().map(Entry::get_timestamp).collect();

        let mut text_end = 0;
        for (index, (entry, (number, range))) in entries.into_iter().zip(&self.lines).enumerate() {
            if index < text_end {
                handle_entry(*number, Entry::MarkerText(get_text(range)))?;
                continue;
            }
            if let Some(timestamp) = timestamps[index].filter(|_| entry.is_marker()) {
                let first = index + 1;
                text_end = first
                    + self.count_text_lines(timestamp, &self.lines[first..], &timestamps[first..]);
            }
            handle_entry(*number, entry)?;
        }
        self.bytes.clear();
        self.lines.clear();
        Ok(())
    }

    /// Returns how many of the `lines` after a marker with the timestamp `marker` are its text.
    fn count_text_lines(
        &self,
        marker: Timestamp,
        lines: &[(u64, Range<usize>)],
        timestamps: &[Option<Timestamp>],
    ) -> usize {
        let start = lines.first().map_or(0, |(_, range)| range.start);
        let candidate_count =
            lines.partition_point(|(_, range)| range.start - start <= MAX_MARKER_BYTES);
        let candidates = &timestamps[..timestamps.len().min(candidate_count + 1)];
        for (index, (timestamp, (_, range))) in candidates.iter().zip(lines).enumerate() {
            let is_event = match *timestamp {
                Some(timestamp) => {
                    let mut later = candidates[index + 1..].iter().flatten();
                    !is_before(timestamp, marker)
                        && !later
                            .any(|&next| is_before(next, timestamp) && !is_before(next, marker))
                }
                None => ["# tracer:", "cpus=", "CPU:", METCTL_COMMENT]
                    .iter()
                    .any(|notice| self.bytes[range.clone()].starts_with(notice.as_bytes())),
            };
            if is_event {
                return index;
            }
        }
        // Text that is longer than any marker is the start of a concatenated recording.
        if candidate_count < lines.len() {
            0
        } else {
            candidate_count
        }
    }
}
