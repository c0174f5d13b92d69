// SPDX-License-Identifier: GPL-2.0

//! Decodes a stream that has only timestamps: version 1, MET's logs and `met_tracks`.
//!
//! A late line may cover the whole delay or may follow lost data, so its interval is unknown.

use crate::{
    emitter::{Columns, ReadingEmitter, RowTime},
    header::{Header, SampleKind},
};
use anyhow::{ensure, Result};
use met_model::{RecordSink, Warning};

/// How many lines are used to estimate the period of a stream whose header does not state it.
const INITIAL_LINE_COUNT: usize = 8;

/// How many consecutive equal distances between lines establish a new period.
const PERIOD_CHANGE_COUNT: u32 = 3;

pub(super) struct LegacyDecoder {
    columns: Columns,
    /// The period that the header states, or else the current estimate.
    period_ns: Option<u64>,
    /// The times and values of the first lines, until the period has been estimated from them.
    initial_lines: Option<Vec<(u64, Vec<Option<u64>>)>>,
    /// The time between the latest two lines.
    distance_ns: u64,
    /// How many consecutive distances were within 10% of the one before.
    equal_distance_count: u32,
    /// Whether events may have been lost since the previous line.
    follows_loss: bool,
}

impl LegacyDecoder {
    pub fn new(header: Header) -> Self {
        Self {
            period_ns: header.period_ns,
            initial_lines: (!header.states_period).then(Vec::new),
            columns: Columns::new(header),
            distance_ns: 0,
            equal_distance_count: 0,
            follows_loss: false,
        }
    }

    /// Notes that events may be missing before the next line.
    pub fn mark_discontinuity(&mut self) {
        self.follows_loss = true;
    }

    /// Decodes a sample line. `time_ns` is `None` if the trace clock does not count seconds.
    #[inline]
    pub fn decode_line(
        &mut self,
        time_ns: Option<u64>,
        values: &[Option<u64>],
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let (value_count, label_count) = (values.len(), self.columns.header.labels.len());
        ensure!(
            value_count == label_count,
            "the sample has {value_count} values where those before it, or its header, have {label_count}"
        );
        let previous_ns = emitter.get_state(&mut self.columns)?.time_ns;
        let Some(time_ns) = time_ns else {
            emitter.diagnostics.warnings.insert(Warning::NoTimeUnit);
            let time_ns = previous_ns
                .unwrap_or(0)
                .saturating_add(self.period_ns.unwrap_or(0));
            let time = RowTime::new(time_ns, self.period_ns);
            return emitter.emit_reading(&mut self.columns, time, values, sink);
        };
        match &mut self.initial_lines {
            Some(lines) if lines.len() < INITIAL_LINE_COUNT && !self.follows_loss => {
                lines.push((time_ns, values.into()));
                return Ok(());
            }
            Some(_) => {
                let follows_loss = std::mem::take(&mut self.follows_loss);
                self.finish(emitter, sink)?;
                self.follows_loss = follows_loss;
            }
            None => {}
        }
        self.emit_line(time_ns, values, emitter, sink)
    }

    /// Emits the initial lines, with the median distance between them as the period.
    pub fn finish(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let Some(lines) = self.initial_lines.take() else {
            return Ok(());
        };
        let mut distances: Vec<_> = (lines.array_windows())
            .filter_map(|[(previous_ns, _), (time_ns, _)]| time_ns.checked_sub(*previous_ns))
            .collect();
        distances.sort_unstable();
        self.period_ns = distances
            .get(distances.len().saturating_sub(1) / 2)
            .copied();
        (lines.iter())
            .try_for_each(|(time_ns, values)| self.emit_line(*time_ns, values, emitter, sink))
    }

    fn update_period(&mut self, distance_ns: u64) {
        let is_equal = distance_ns.abs_diff(self.distance_ns) <= distance_ns / 10;
        self.equal_distance_count = if is_equal {
            self.equal_distance_count.saturating_add(1)
        } else {
            1
        };
        self.distance_ns = distance_ns;
        if self.equal_distance_count >= PERIOD_CHANGE_COUNT || self.period_ns.is_none() {
            self.period_ns = Some(distance_ns);
        }
        self.columns.header.period_ns = self.period_ns;
    }

    #[inline]
    fn emit_line(
        &mut self,
        time_ns: u64,
        values: &[Option<u64>],
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let state = *emitter.get_state(&mut self.columns)?;
        let distance_ns = state
            .time_ns
            .and_then(|previous_ns| time_ns.checked_sub(previous_ns));
        let states_period = self.columns.header.states_period;
        if let Some(distance_ns) = distance_ns.filter(|_| !states_period) {
            self.update_period(distance_ns);
        }

        let follows_loss = std::mem::take(&mut self.follows_loss);
        let is_on_time = |&distance_ns: &u64| match self.period_ns {
            Some(period_ns) => distance_ns.saturating_sub(period_ns) <= period_ns / 2,
            None => !follows_loss,
        };
        let interval_ns = match state.time_ns {
            None => self.period_ns.filter(|_| states_period && !follows_loss),
            Some(_) => distance_ns.filter(is_on_time),
        };
        if let Some(previous_ns) = state.time_ns.filter(|_| interval_ns.is_none()) {
            if distance_ns.is_none() {
                emitter.diagnostics.warnings.insert(Warning::OutOfOrder);
            } else if !state.is_in_gap {
                let start_ns = time_ns.saturating_sub(self.period_ns.unwrap_or(0));
                emitter.mark_silence(&self.columns, previous_ns..start_ns);
            }
        }
        if self.columns.header.kind != SampleKind::Track {
            return emitter.emit_reading(
                &mut self.columns,
                RowTime::new(time_ns, interval_ns),
                values,
                sink,
            );
        }

        // A track's value is a rate, which stays correct if the interval is only assumed.
        let interval_ns = interval_ns.or(self.period_ns);
        let count = (values[0].zip(interval_ns))
            .map(|(rate, interval_ns)| (rate as f64 * interval_ns as f64 / 1e9).round() as u64);
        emitter.emit_reading(
            &mut self.columns,
            RowTime::new(time_ns, interval_ns),
            &[count],
            sink,
        )
    }
}
