// SPDX-License-Identifier: GPL-2.0

//! A stream: counts from a [`Source`], timed by its [`Continuity`], written to a [`Sink`].
//!
//! This module uses only `core`, a clock and the trace events, so it also runs on the host.

mod continuity;
mod ftrace;
mod hex_line;
mod schedule;
mod text;
mod tracks;

pub(crate) use continuity::{Continuity, Gap, GapState, Moment, Reading, Span};
pub(crate) use ftrace::{Description, Ftrace};
pub(crate) use hex_line::{HexLine, MAX_COLUMNS};
pub(crate) use schedule::{next_multiple, Schedule};
pub(crate) use text::TextSink;
pub(crate) use tracks::{Track, TracksSink};

use crate::rust::{
    cpu::IrqsOff,
    timer::{self, since_boot},
};

/// What stands in for the period of a stream that has none, to judge what is a short time.
const NOMINAL_PERIOD: i64 = 1_000_000;

/// How often a reading is repeated because it took too long.
const REREADS: usize = 3;

/// After this many ticks in a row have been prompt, the next is expected to be.
const PROMPT_TICKS: u8 = 16;

/// A row of counters.
pub(crate) trait Source {
    /// Reads them, unless they cannot be reached just now, which loses nothing.
    fn read(&mut self, irqs: &IrqsOff) -> Option<Reading>;

    /// Takes the last reading back, so that the next has its counts too.
    fn unread(&mut self);

    /// What each has counted between the last two readings.
    fn counts(&self) -> impl Iterator<Item = Option<u64>> + Clone;

    /// The same after a whole reading, where none need be checked.
    fn whole_counts(&self) -> impl Iterator<Item = u64> + Clone {
        self.counts().flatten()
    }
}

/// Why a sample is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Occasion {
    Tick,
    /// One task leaves the CPU to another, or replaces its program.
    Switch,
    /// It may be the stream's last.
    Flush,
}

/// Where samples go.
pub(crate) trait Sink {
    /// Takes a sample, before which `skipped` were due and not taken. Returns whether there was
    /// room for it. If not, the next one has its counts too.
    fn sample(
        &mut self,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>> + Clone,
        occasion: Occasion,
        irqs: &IrqsOff,
    ) -> bool;

    /// Takes a gap that no sample follows.
    fn end_with(&mut self, gap: Gap);
}

/// What a stream hands on to the one that takes over its counters.
#[derive(Clone, Copy)]
pub(crate) struct History {
    pub(crate) continuity: Continuity,
    schedule: Schedule,
    /// How long a reading takes when nothing holds the CPU up.
    read_ns: i64,
}

impl History {
    /// That of counters that are about to be started.
    pub(crate) fn new() -> Self {
        Self {
            continuity: Continuity::Unstarted(since_boot()),
            schedule: Schedule::new(0),
            read_ns: 0,
        }
    }
}

pub(crate) struct Stream<S, K> {
    pub(crate) source: S,
    pub(crate) sink: K,
    pub(crate) history: History,
    /// By how much a reading may take longer than usual, and still have an exact time.
    slack_ns: i64,
    /// How many ticks in a row have been prompt: all their readings ended well within that.
    prompt_ticks: u8,
    /// A reading that has yet to be written, and its time unless the tick was expected to be prompt.
    pending: Option<Reading>,
    moment: Moment,
    /// Samples that were due and not taken, since the last one and in all.
    skipped: u32,
    pub(crate) missed: u64,
    pub(crate) gaps: u64,
}

impl<S: Source, K: Sink> Stream<S, K> {
    pub(crate) fn new(source: S, sink: K, mut history: History, period: i64) -> Self {
        if history.schedule.period() != period {
            history.schedule = Schedule::new(period);
        }
        Self {
            source,
            sink,
            history,
            slack_ns: match period {
                1..NOMINAL_PERIOD => period >> 6,
                _ => NOMINAL_PERIOD >> 6,
            },
            prompt_ticks: 0,
            pending: None,
            moment: Moment::default(),
            skipped: 0,
            missed: 0,
            gaps: 0,
        }
    }

    /// Takes a sample now. It must run on the stream's CPU.
    pub(crate) fn sample_now(&mut self, occasion: Occasion, irqs: &IrqsOff) {
        self.read_timed(since_boot(), irqs);
        self.write(occasion, irqs);
    }

    pub(crate) fn flush(&mut self, irqs: &IrqsOff) {
        self.sample_now(Occasion::Flush, irqs);
    }

    /// Reports that the stream ends although it is still wanted.
    pub(crate) fn end_with(&mut self, gap: Gap) {
        if self.history.continuity.interrupt(gap) {
            self.gaps += 1;
            self.sink.end_with(gap);
        }
    }

    #[inline]
    fn is_due(&mut self, tick: i64) -> bool {
        let skipped = self.history.schedule.take(tick);
        if let Some(skipped @ 1..) = skipped {
            self.skip(skipped);
        }
        skipped.is_some()
    }

    #[cold]
    fn skip(&mut self, samples: u32) {
        self.skipped = self.skipped.saturating_add(samples);
        self.missed = self.missed.wrapping_add(samples.into());
    }

    /// Reads the source between `before` and a look at the clock, which it returns.
    #[inline(always)]
    fn read_timed(&mut self, before: i64, irqs: &IrqsOff) -> i64 {
        self.pending = self.source.read(irqs);
        let time = since_boot();
        let (duration, usual) = (time.wrapping_sub(before), self.history.read_ns);
        if self.pending.is_none() || !self.is_about(duration, usual) {
            return self.read_again(time, duration, irqs);
        }
        let is_exact = true;
        (self.history.read_ns, self.moment) = (usual.min(duration), Moment { time, is_exact });
        time
    }

    #[inline]
    fn is_about(&self, duration: i64, usual: i64) -> bool {
        duration.wrapping_sub(usual) <= (usual >> 2).max(self.slack_ns)
    }

    /// A CPU that a hypervisor or firmware held up may have read the counters long before the
    /// clock. If all the repeats are equally slow, they were not held up. Two can be so by chance.
    #[cold]
    fn read_again(&mut self, mut time: i64, mut duration: i64, irqs: &IrqsOff) -> i64 {
        let (mut reading, mut is_exact, mut are_alike) = (self.pending, false, true);
        for repeat in 1..=REREADS {
            let Some(earlier) = reading.filter(|_| !is_exact) else {
                break;
            };
            self.source.unread();
            reading = self.source.read(irqs).map(|later| match earlier {
                Reading::Lost(_) => earlier,
                _ => later,
            });
            let (before, longer) = (core::mem::replace(&mut time, since_boot()), duration);
            duration = time.wrapping_sub(before);
            is_exact = self.is_about(duration, self.history.read_ns);
            are_alike &= repeat == 1 || duration.abs_diff(longer) <= self.slack_ns as u64;
            if !is_exact && are_alike && repeat == REREADS {
                (self.history.read_ns, is_exact) = (duration, true);
            }
        }
        (self.pending, self.moment) = (reading, Moment { time, is_exact });
        if reading.is_none() {
            self.skip(1);
        }
        time
    }

    /// Gives its reading a time, in a tick whose readings ended at `time`, `delay` after it was due.
    #[inline(always)]
    fn settle(&mut self, time: i64, delay: i64, irqs: &IrqsOff) {
        if self.prompt_ticks < PROMPT_TICKS {
            let is_prompt = delay <= self.slack_ns / 2;
            self.prompt_ticks = if is_prompt { self.prompt_ticks + 1 } else { 0 };
        } else if delay <= self.slack_ns {
            let is_exact = true;
            self.moment = Moment { time, is_exact };
        } else {
            self.prompt_ticks = 0;
            self.read_again(since_boot(), delay, irqs);
        }
    }

    #[inline(always)]
    fn write(&mut self, occasion: Occasion, irqs: &IrqsOff) {
        // The same call twice, so that the usual sample has no code for gaps.
        match (self.pending.take(), self.history.continuity) {
            (Some(Reading::Whole), Continuity::Counting(_)) => {
                self.write_reading(Reading::Whole, self.moment, occasion, irqs)
            }
            (Some(reading), _) => self.write_unusual(reading, self.moment, occasion, irqs),
            (None, _) => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn write_unusual(&mut self, reading: Reading, now: Moment, occasion: Occasion, irqs: &IrqsOff) {
        self.write_reading(reading, now, occasion, irqs);
    }

    #[inline(always)]
    fn write_reading(&mut self, reading: Reading, now: Moment, occasion: Occasion, irqs: &IrqsOff) {
        if let Some(span) = self.history.continuity.span(reading, now) {
            let (source, sink, skipped) = (&self.source, &mut self.sink, self.skipped);
            let has_room = match reading {
                Reading::Whole => sink.sample(
                    span,
                    skipped,
                    source.whole_counts().map(Some),
                    occasion,
                    irqs,
                ),
                _ => sink.sample(span, skipped, source.counts(), occasion, irqs),
            };
            if !has_room {
                self.source.unread();
                return self.skip((occasion == Occasion::Tick).into());
            }
            self.skipped = 0;
            if let GapState::Starts(_) = span.gap {
                self.gaps = self.gaps.wrapping_add(1);
            }
        }
        self.history.continuity = Continuity::after(reading, now);
    }
}

/// Samples the streams of this CPU that are due at `tick`. They are all read before any is written,
/// which takes longer. Returns how long after the tick they had been read.
///
/// In a prompt tick, one look at the clock does for all: they were read between the tick and that.
#[inline(always)]
pub(crate) fn sample<T, S: Source, K: Sink>(
    items: &mut [T],
    stream_of: impl Fn(&mut T) -> &mut Stream<S, K>,
    tick: i64,
    irqs: &IrqsOff,
) -> i64 {
    let mut clock = None;
    for stream in items.iter_mut().map(&stream_of) {
        if !stream.is_due(tick) {
            continue;
        } else if stream.prompt_ticks < PROMPT_TICKS {
            clock = Some(stream.read_timed(clock.unwrap_or_else(since_boot), irqs));
        } else {
            (stream.pending, clock) = (stream.source.read(irqs), None);
            if stream.pending.is_none() {
                stream.skip(1);
            }
        }
    }
    let time = clock.unwrap_or_else(since_boot);
    let delay = time.wrapping_sub(timer::on_boot_clock(tick));
    for stream in items.iter_mut().map(&stream_of) {
        if stream.pending.is_some() {
            stream.settle(time, delay, irqs);
            stream.write(Occasion::Tick, irqs);
        }
    }
    delay
}
