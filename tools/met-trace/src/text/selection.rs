// SPDX-License-Identifier: GPL-2.0

//! One selection of a version 2 stream: the interval of each line, and the lost data between lines.

use crate::{
    emitter::{Columns, ReadingEmitter, RowTime},
    header::IntervalFields,
};
use anyhow::Result;
use met_model::{RecordSink, Warning};

/// tracefs rounds timestamps to this unit.
pub(super) const TIMESTAMP_RESOLUTION_NS: u64 = 1000;

/// A header with `after=1` follows the line that it describes within this time.
pub(super) const MAX_HEADER_DELAY_NS: u64 = 100_000;

/// A timestamp on the boot clock is at most this far from the line's `end_ns`.
const MAX_BOOT_CLOCK_OFFSET_NS: u64 = 10_000_000;

/// A sample line that has not been emitted yet.
pub(super) struct PendingLine {
    pub time_ns: u64,
    pub value_count: usize,
    /// The fields of the `met_header` or `met_interval` that describes it.
    pub fields: Option<IntervalFields>,
    /// Whether it is known to directly follow the latest emitted line.
    pub is_next: bool,
    /// Whether the event before it may have been lost.
    pub follows_loss: bool,
}

/// The latest line of a selection that has been emitted or found to be missing.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub time_ns: u64,
    pub line_number: Option<u64>,
}

/// The lines that share a `since_ns`, and thereby their columns and period.
pub(super) struct Selection {
    pub columns: Columns,
    pub since_ns: u64,
    /// The sampling period, or 0 if samples were taken on request.
    pub period_ns: u64,
    pub position: Option<Position>,
    /// Whether the recording has this selection's first line.
    pub has_first_line: bool,
}

impl Selection {
    /// Returns the number of periods from the latest line to `time_ns`, rounded, and whether the
    /// distance is that many whole periods to within 5%.
    #[inline]
    pub fn count_periods(&self, time_ns: u64) -> Option<(u64, bool)> {
        let distance_ns = time_ns.checked_sub(self.position?.time_ns)?;
        let tolerance_ns = self.period_ns / 20 + TIMESTAMP_RESOLUTION_NS;
        if self.period_ns > 0 && distance_ns.abs_diff(self.period_ns) <= tolerance_ns {
            return Some((1, true));
        }
        let count = distance_ns
            .saturating_add(self.period_ns / 2)
            .checked_div(self.period_ns)?;
        let error_ns = distance_ns.abs_diff(count.saturating_mul(self.period_ns));
        Some((count, count > 0 && error_ns <= tolerance_ns))
    }

    /// Marks the time between the scope's previous selection and `start_ns`, where the interval of
    /// this selection's first recorded line begins.
    #[cold]
    fn mark_transition(&mut self, start_ns: u64, emitter: &mut ReadingEmitter) -> Result<()> {
        let state = *emitter.get_state(&mut self.columns)?;
        if state
            .module_time_ns
            .is_some_and(|end_ns| end_ns > self.since_ns)
        {
            emitter.diagnostics.warnings.insert(Warning::OutOfOrder);
        }
        let is_contiguous = self.has_first_line && state.module_time_ns == Some(self.since_ns);
        match state.time_ns.filter(|_| !is_contiguous && !state.is_in_gap) {
            Some(time_ns) if self.has_first_line => {
                emitter.mark_silence(&self.columns, time_ns..start_ns)
            }
            Some(time_ns) => emitter.mark_lost_data(&self.columns, time_ns..start_ns),
            None => {}
        }
        Ok(())
    }

    /// Emits `line` with its `values`. Returns whether lost data precedes it, which is never so if
    /// the line numbers give a `missing_count` of 0.
    #[inline]
    pub fn emit_line(
        &mut self,
        line: &PendingLine,
        values: &[Option<u64>],
        missing_count: Option<u64>,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<bool> {
        let interval_ns = match (line.fields, self.count_periods(line.time_ns)) {
            (Some(fields), _) => fields.interval_ns,
            (None, _) if line.follows_loss => None,
            (None, Some((1, true))) => Some(self.period_ns),
            // If no line is missing, a filter has instead removed this line's `met_interval`.
            (None, Some((_, true))) if missing_count > Some(0) => Some(self.period_ns),
            (None, _) => None,
        };
        let start_ns = line
            .time_ns
            .saturating_sub(interval_ns.unwrap_or(self.period_ns));

        let mut follows_lost_data = false;
        if !self.columns.is_registered() {
            self.mark_transition(start_ns, emitter)?;
        } else if let Some(previous) = self.position.filter(|_| !line.is_next) {
            follows_lost_data = missing_count != Some(0)
                && start_ns.saturating_sub(previous.time_ns) > self.period_ns / 2;
            if follows_lost_data {
                emitter.mark_lost_data(&self.columns, previous.time_ns..start_ns);
            } else if line.time_ns < previous.time_ns.saturating_sub(MAX_HEADER_DELAY_NS) {
                emitter.diagnostics.warnings.insert(Warning::OutOfOrder);
            }
        }

        let mut time = RowTime::new(line.time_ns, interval_ns);
        if let Some(fields) = line.fields {
            time.skipped_tick_count = Some(fields.skipped_tick_count);
            emitter.has_boot_clock =
                line.time_ns.abs_diff(fields.end_ns) <= MAX_BOOT_CLOCK_OFFSET_NS;
        }
        emitter.emit_reading(&mut self.columns, time, values, sink)?;
        if let Some(fields) = line.fields {
            let skipped_count = &mut emitter.diagnostics.skipped_tick_count;
            *skipped_count = skipped_count.saturating_add(fields.skipped_tick_count);
            emitter.get_state(&mut self.columns)?.module_time_ns = Some(fields.end_ns);
        }
        let previous_number = self.position.and_then(|previous| previous.line_number);
        self.position = Some(Position {
            time_ns: line.time_ns,
            line_number: previous_number.map(|number| number.saturating_add(1)),
        });
        Ok(follows_lost_data)
    }
}
