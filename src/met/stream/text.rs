// SPDX-License-Identifier: GPL-2.0

//! The sink that writes the `met` trace system. `Documentation/trace-format.rst` has its rules.
//!
//! A line of counts has no room to say whose it is or what time it covers. So it covers one
//! period unless an event beside it says otherwise, and such events number the lines.

use super::{Gap, GapState, HexLine, Span};
use crate::rust::trace::{self, Audience, LineFacts, SampleEvent};
use core::{
    ffi::CStr,
    ops::{Deref, DerefMut},
};

/// A header is repeated this often, for the sake of a buffer that wraps.
const HEADER_EVERY_NS: i64 = 1_000_000_000;

pub(crate) struct TextSink<T, L> {
    event: SampleEvent,
    origin: T,
    header: T,
    has_columns: bool,
    period: u64,
    /// A line whose interval is closer than this to the period is a regular one.
    tolerance: u64,
    /// The latest line. Its number is how many there have been.
    facts: LineFacts,
    /// Who recorded that line.
    audience: Audience,
    header_due: i64,
    line: L,
}

impl<T: Deref<Target = CStr>, L: DerefMut<Target = HexLine>> TextSink<T, L> {
    pub(super) fn new(
        event: SampleEvent,
        (origin, header): (T, T),
        (line, has_columns): (L, bool),
        period: i64,
    ) -> Self {
        Self {
            event,
            origin,
            header,
            has_columns,
            period: period as u64,
            tolerance: 0,
            facts: LineFacts::default(),
            audience: Audience::default(),
            header_due: i64::MIN,
            line,
        }
    }

    pub(crate) fn lines(&self) -> u64 {
        self.facts.line
    }

    /// Has the next line's interval written, and so its number, even if it is a regular one.
    pub(crate) fn number_next_line(&mut self) {
        self.tolerance = 0;
    }

    /// Writes a header after the latest line, so that a reader knows that it has seen the end.
    pub(crate) fn conclude(&mut self) {
        if self.lines() > 0 {
            self.write_header(true);
        }
    }

    #[cold]
    fn write_header(&mut self, is_after_line: bool) -> Audience {
        let audience = trace::header(self.header.to_bytes(), &self.facts, is_after_line);
        // Until it is recorded the header is tried again, since tracing may still be off.
        self.header_due = match audience.size() {
            0 => i64::MIN,
            _ => self.facts.end_ns.saturating_add(HEADER_EVERY_NS),
        };
        audience
    }

    #[inline]
    fn is_regular(&self) -> bool {
        let facts = &self.facts;
        facts.interval_ns.abs_diff(self.period) < self.tolerance && facts.skipped == 0
    }

    #[inline(always)]
    fn write_line(&mut self, counts: impl Iterator<Item = Option<u64>> + Clone) -> Audience {
        trace::sample(self.event, self.line.format(counts))
    }

    /// Writes a line with the events that explain it.
    #[inline(never)]
    fn write_explained(&mut self, span: Span, counts: impl Iterator<Item = Option<u64>> + Clone) {
        if self.lines() == 1 {
            self.facts.since_ns = span.start;
        }
        self.tolerance = self.period >> 5;
        let (is_repeat, before) = (span.end >= self.header_due, self.audience);
        if self.has_columns {
            // A tracer may have enabled headers and not intervals.
            let told = (!is_repeat).then(|| trace::interval(&self.facts));
            let told = told.filter(|told| told.size() >= self.audience.size());
            let has_header = told.is_none();
            let told = told.unwrap_or_else(|| self.write_header(false));

            self.audience = self.write_line(counts);
            if (self.audience != before && !has_header) || self.audience.size() > told.size() {
                self.write_header(true);
            }
        } else {
            (self.facts.line, self.audience) = (0, Audience::of_no_event());
            if is_repeat || self.audience != before {
                self.write_header(false);
            }
        }

        // A tracer enables its events one by one, so it may have had the header and not the gap.
        let is_repeat = self.audience != before || (is_repeat && self.header_due != i64::MIN);
        match span.gap {
            GapState::Starts(gap) => self.end_with(gap),
            GapState::GoesOn(gap) if is_repeat => self.end_with(gap),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn sample(
        &mut self,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>> + Clone,
    ) {
        let facts = &mut self.facts;
        (facts.line, facts.end_ns) = (facts.line.wrapping_add(1), span.end);
        (facts.interval_ns, facts.skipped) = (span.interval(), skipped);
        if !self.is_regular() || span.end >= self.header_due || span.gap != GapState::Outside {
            return self.write_explained(span, counts);
        }
        // A tracer that has started, or goes on after a pause, needs to hear where it is.
        let audience = self.write_line(counts);
        if core::mem::replace(&mut self.audience, audience) != audience {
            self.write_header(true);
        }
    }

    pub(super) fn end_with(&mut self, gap: Gap) {
        trace::gap(self.origin.to_bytes(), gap.name());
    }
}
