// SPDX-License-Identifier: GPL-2.0

//! Decodes a stream in version 2 of the text format, where adjacent events number the sample lines.
//!
//! A line that comes one period after the previous one has the same selection and the next number.
//! Any other line is pending until a `met_header` or `met_interval` arrives, whose line number
//! shows which selection the pending lines belong to and how many lines are missing.

use super::selection::{
    PendingLine, Position, Selection, MAX_HEADER_DELAY_NS, TIMESTAMP_RESOLUTION_NS,
};
use crate::{
    emitter::{Columns, ReadingEmitter, RowTime},
    header::{Header, IntervalFields},
};
use anyhow::Result;
use met_model::{RecordSink, Warning};

/// The most values in pending lines. The module repeats its header every second.
const MAX_PENDING_VALUES: usize = 4 << 20;

/// The module's shortest sampling period.
const MIN_PERIOD_NS: u64 = 10_000;

/// This many consecutive lines with nearly equal timestamps show that the clock counts ticks.
const MAX_CLUSTERED_LINES: u32 = 3;

pub(super) struct V2Decoder {
    /// The header for lines whose selection is unknown.
    fallback_header: Header,
    selection: Option<Selection>,
    pending_lines: Vec<PendingLine>,
    /// The values of all pending lines, in order.
    pending_values: Vec<Option<u64>>,
    /// Whether events may have been lost since the previous line.
    follows_loss: bool,
    /// Whether timestamps are in seconds. If not, lines get times on the module's clock.
    has_seconds: bool,
    /// How many consecutive lines had nearly the same timestamp, and no interval to explain that.
    clustered_line_count: u32,
    /// Whether the timestamps look like seconds but count ticks. trace-cmd prints the ticks of
    /// some clocks, such as `uptime`, as if they were nanoseconds.
    pub has_false_seconds: bool,
}

impl V2Decoder {
    pub fn new(fallback_header: Header) -> Self {
        Self {
            fallback_header,
            selection: None,
            pending_lines: Vec::new(),
            pending_values: Vec::new(),
            follows_loss: true,
            has_seconds: true,
            clustered_line_count: 0,
            has_false_seconds: false,
        }
    }

    /// Notes that events may be missing before the next line.
    pub fn mark_discontinuity(&mut self) {
        self.follows_loss = true;
    }

    /// Returns whether `fields` belong to the current selection.
    pub fn is_selected(&self, fields: &IntervalFields) -> bool {
        (self.selection.as_ref()).is_some_and(|selection| selection.since_ns == fields.since_ns)
    }

    /// Returns whether `header` with `fields` shows that the current selection has ended, although
    /// another CPU may have written it.
    pub fn is_ended_by(&self, header: &Header, fields: &IntervalFields) -> bool {
        self.selection.as_ref().is_some_and(|selection| {
            let current = &selection.columns.header;
            selection.since_ns < fields.since_ns
                && current.kind == header.kind
                && current.scope == header.scope
        })
    }

    /// Returns whether `fields` that came `delay_ns` before a line may describe an earlier line,
    /// which an event filter dropped.
    fn may_be_stale(&self, fields: &IntervalFields, delay_ns: u64) -> bool {
        match self
            .selection
            .as_ref()
            .filter(|it| it.since_ns == fields.since_ns)
        {
            // Without a period, every line has its own fields.
            Some(selection) => selection.period_ns > 0 && delay_ns > selection.period_ns / 2,
            None => delay_ns > MIN_PERIOD_NS / 2,
        }
    }

    /// Decodes a sample line. `preceding` has the fields that the CPU wrote directly before it,
    /// which may describe another line, and their timestamp.
    #[inline]
    pub fn decode_line(
        &mut self,
        time_ns: Option<u64>,
        values: &[Option<u64>],
        preceding: Option<(IntervalFields, Option<u64>)>,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        self.has_seconds = time_ns.is_some();
        let mut fields = preceding.map(|(fields, _)| fields);
        if let (Some((preceding, Some(preceding_ns))), Some(time_ns)) = (preceding, time_ns)
            && self.may_be_stale(&preceding, time_ns.abs_diff(preceding_ns))
        {
            self.follows_loss |= self.is_selected(&preceding);
            fields = None;
        }
        let selected_fields = fields.filter(|fields| self.is_selected(fields));
        if let Some(fields) = selected_fields {
            self.resolve_pending(
                time_ns.unwrap_or(fields.end_ns),
                &fields,
                false,
                emitter,
                sink,
            )?;
        } else {
            self.flush_next_line(emitter, sink)?;
        }

        let (mut is_next, mut expected_ns) = (selected_fields.is_some(), 0);
        if let Some(selection) = self.selection.as_ref().filter(|_| !is_next) {
            let previous_ns = selection.position.map(|position| position.time_ns);
            expected_ns = previous_ns.unwrap_or(0).saturating_add(selection.period_ns);
            is_next = self.pending_lines.is_empty()
                && !self.follows_loss
                && selection.columns.is_registered()
                && selection.columns.header.labels.len() == values.len()
                && matches!(
                    selection.count_periods(time_ns.unwrap_or(expected_ns)),
                    Some((0 | 1, _))
                );
            let is_clustered = (previous_ns.filter(|_| preceding.is_none()).zip(time_ns))
                .is_some_and(|(previous_ns, time_ns)| {
                    time_ns.abs_diff(previous_ns) < selection.period_ns / 1000
                });
            self.clustered_line_count = if is_clustered {
                self.clustered_line_count.saturating_add(1)
            } else {
                0
            };
            self.has_false_seconds |= self.clustered_line_count >= MAX_CLUSTERED_LINES;
            fields = fields.filter(|_| !is_next);
        }
        self.pending_lines.push(PendingLine {
            time_ns: time_ns
                .or(fields.map(|fields| fields.end_ns))
                .unwrap_or(expected_ns),
            value_count: values.len(),
            fields,
            is_next,
            follows_loss: std::mem::take(&mut self.follows_loss),
        });
        self.pending_values.extend_from_slice(values);

        if self.pending_values.len() > MAX_PENDING_VALUES {
            self.finish(emitter, sink)?;
        }
        Ok(())
    }

    /// Decodes a `header` with its `fields`. It `follows_line` if the CPU's previous event was a
    /// sample line of this stream.
    pub fn decode_header(
        &mut self,
        time_ns: Option<u64>,
        header: Header,
        fields: IntervalFields,
        follows_line: bool,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let (is_after_line, period_ns) = (header.is_after_line, header.period_ns.unwrap_or(0));
        let position = self
            .selection
            .as_ref()
            .and_then(|selection| selection.position);
        let has_next_number = self.is_selected(&fields)
            && position.and_then(|position| position.line_number)
                == fields.line_number.checked_sub(1);
        if let Some(line) = self.pending_lines.last_mut().filter(|_| is_after_line) {
            let delay_ns = time_ns.map_or(0, |time_ns| time_ns.abs_diff(line.time_ns));
            let max_delay_ns =
                (period_ns / 4).clamp(2 * TIMESTAMP_RESOLUTION_NS, MAX_HEADER_DELAY_NS);
            if (follows_line && delay_ns <= max_delay_ns) || (line.is_next && has_next_number) {
                line.is_next &= has_next_number;
                line.fields = Some(fields);
                if !self.has_seconds {
                    line.time_ns = fields.end_ns;
                }
            }
        }

        let time_ns = time_ns.unwrap_or(fields.end_ns);
        if !self.is_selected(&fields) {
            self.start_selection(time_ns, header, &fields, emitter, sink)?;
        }
        self.resolve_pending(time_ns, &fields, is_after_line, emitter, sink)
    }

    /// Ends the current selection and starts that of `header`. Only the lines that certainly
    /// belong to the new selection stay pending.
    fn start_selection(
        &mut self,
        time_ns: u64,
        header: Header,
        fields: &IntervalFields,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let period_ns = header.period_ns.unwrap_or(0);
        let written_count = fields.get_written_count(header.is_after_line);
        // The trace clock may have stopped during a suspend, and so has the line number.
        let selection_age_ns = (fields.end_ns.saturating_sub(fields.since_ns))
            .min(fields.line_number.saturating_mul(period_ns));
        // A short first line is recognised by ending where the second line's interval begins.
        let is_first_line = |age_ns: u64| {
            let second_ns = fields
                .interval_ns
                .filter(|_| fields.line_number == 2 && written_count == 1);
            second_ns
                .is_some_and(|it| age_ns.abs_diff(it) < selection_age_ns.saturating_sub(it) / 4)
        };
        let is_in_new_selection = |(index, line): (usize, &PendingLine)| {
            let is_recent = time_ns.checked_sub(line.time_ns).is_some_and(|age_ns| {
                age_ns.saturating_add(period_ns / 2) < selection_age_ns || is_first_line(age_ns)
            });
            line.fields.is_some_and(|it| it.since_ns == fields.since_ns)
                || ((self.pending_lines.len() - index) as u64 <= written_count
                    && is_recent
                    && self.has_seconds
                    && !line.is_next)
        };
        let first_index = self
            .pending_lines
            .iter()
            .enumerate()
            .position(is_in_new_selection);
        let older_count = first_index.unwrap_or(self.pending_lines.len());
        let older_count = older_count.saturating_sub(self.has_next_line().into());
        self.flush_next_line(emitter, sink)?;
        self.selection = None;
        self.flush_lines(older_count, None, emitter, sink)?;

        self.selection = Some(Selection {
            columns: Columns::new(header),
            since_ns: fields.since_ns,
            period_ns,
            position: None,
            has_first_line: written_count == self.pending_lines.len() as u64,
        });
        Ok(())
    }

    /// Emits the pending lines, now that `fields` of their selection give a line number. The line
    /// with that number `is_written` already, or else comes next.
    fn resolve_pending(
        &mut self,
        time_ns: u64,
        fields: &IntervalFields,
        is_written: bool,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let has_next_line = self.has_next_line();
        let Some(selection) = &mut self.selection else {
            return Ok(());
        };
        let (period_ns, written_count) =
            (selection.period_ns, fields.get_written_count(is_written));
        // The time at which the last written line ends.
        let end_ns = match is_written {
            true => time_ns,
            false => time_ns.saturating_sub(fields.interval_ns.unwrap_or(period_ns)),
        };

        let mut expected_ns = end_ns;
        for line in self.pending_lines.iter_mut().rev() {
            line.fields = line.fields.filter(|it| it.since_ns == fields.since_ns);
            if !self.has_seconds && !line.is_next {
                line.time_ns = line.fields.map_or(expected_ns, |it| it.end_ns);
                let interval_ns = line.fields.and_then(|it| it.interval_ns);
                expected_ns = line
                    .time_ns
                    .saturating_sub(interval_ns.unwrap_or(period_ns));
            }
        }

        let pending_count = self.pending_lines.len();
        let previous_number = selection.position.and_then(|position| position.line_number);
        let seen_count = previous_number.map(|number| number.saturating_add(pending_count as u64));
        let missing_count = seen_count.map(|seen_count| written_count.saturating_sub(seen_count));
        if seen_count > Some(written_count) {
            emitter.diagnostics.warnings.insert(Warning::OutOfOrder);
        }
        let had_readings = selection.columns.is_registered() || has_next_line;
        if !had_readings {
            selection.has_first_line &= missing_count.unwrap_or(0) == 0;
        }
        let has_lost_data = self.flush_lines(pending_count, missing_count, emitter, sink)?;

        let Some(selection) = &mut self.selection else {
            return Ok(());
        };
        let mut latest_ns = selection
            .position
            .map_or(end_ns, |position| position.time_ns);
        if !selection.columns.is_registered() {
            latest_ns = end_ns;
        } else if missing_count == Some(0) || (missing_count.is_none() && pending_count == 0) {
            if is_written {
                emitter.get_state(&mut selection.columns)?.module_time_ns = Some(fields.end_ns);
            }
        } else if end_ns.saturating_sub(latest_ns) > period_ns / 2
            || (had_readings && missing_count > Some(0) && !has_lost_data)
        {
            emitter.mark_lost_data(&selection.columns, latest_ns..end_ns);
            latest_ns = latest_ns.max(end_ns);
            emitter.get_state(&mut selection.columns)?.time_ns = Some(latest_ns);
        }
        selection.position = Some(Position {
            time_ns: latest_ns,
            line_number: Some(written_count),
        });
        Ok(())
    }

    #[inline]
    fn has_next_line(&self) -> bool {
        self.pending_lines.first().is_some_and(|line| line.is_next)
    }

    /// Emits a line that was pending only because a header with `after=1` might follow it.
    #[inline]
    pub fn flush_next_line(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        self.flush_lines(self.has_next_line().into(), None, emitter, sink)
            .map(drop)
    }

    /// Emits the first `line_count` pending lines, among which `missing_count` lines are missing if
    /// that is known. Returns whether lost data precedes any of them.
    #[inline]
    fn flush_lines(
        &mut self,
        line_count: usize,
        missing_count: Option<u64>,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<bool> {
        let (mut has_lost_data, mut offset) = (false, 0);
        let mut fallback: Option<Columns> = None;
        for line in &self.pending_lines[..line_count] {
            let values = &self.pending_values[offset..][..line.value_count];
            offset += line.value_count;
            let has_same_width =
                |columns: &Columns| columns.header.labels.len() == line.value_count;
            if let Some(selection) = self
                .selection
                .as_mut()
                .filter(|it| has_same_width(&it.columns))
            {
                has_lost_data |= selection.emit_line(line, values, missing_count, emitter, sink)?;
            } else {
                let columns = fallback.take().filter(has_same_width).unwrap_or_else(|| {
                    Columns::new(self.fallback_header.with_numbered_columns(line.value_count))
                });
                emitter.emit_reading(
                    fallback.insert(columns),
                    RowTime::new(line.time_ns, None),
                    values,
                    sink,
                )?;
            }
        }
        self.pending_lines.drain(..line_count);
        self.pending_values.drain(..offset);
        Ok(has_lost_data)
    }

    /// Emits all pending lines without waiting for a header.
    pub fn finish(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        if let Some(selection) = &self.selection {
            if self.pending_lines.iter().any(|line| !line.is_next) {
                emitter
                    .diagnostics
                    .warnings
                    .insert(Warning::UnconfirmedSelection);
            } else if !self.has_seconds
                && self.pending_lines.iter().any(|line| line.fields.is_none())
            {
                emitter.diagnostics.warnings.insert(Warning::UncheckedEnd);
            }
            for line in &mut self.pending_lines {
                line.fields = line.fields.filter(|it| it.since_ns == selection.since_ns);
            }
        }
        self.flush_lines(self.pending_lines.len(), None, emitter, sink)
            .map(drop)
    }
}
