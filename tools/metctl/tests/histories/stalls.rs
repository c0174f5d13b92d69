// SPDX-License-Identifier: GPL-2.0

//! Repeated stalls of a CPU between its read of a counter and its read of the clock.

use crate::{
    met::stream::{Gap, History, Occasion, Reading, Sink, Source, Span, Stream},
    rust::{cpu::IrqsOff, timer::since_boot, KERNEL},
};
use std::{collections::VecDeque, iter, mem};

const PERIOD_NS: i64 = 10_000;

/// Counts nanoseconds.
#[derive(Default)]
struct Counter {
    previous_ns: i64,
    latest_ns: i64,
    /// The stall in ns during each of the next reads.
    delays: VecDeque<i64>,
}

impl Source for Counter {
    fn read(&mut self, _: &IrqsOff) -> Option<Reading> {
        self.previous_ns = mem::replace(&mut self.latest_ns, since_boot());
        let delay = self.delays.pop_front().unwrap_or(0);
        KERNEL.with_borrow_mut(|kernel| kernel.advance_clock(400 + delay));
        Some(Reading::Whole)
    }

    fn unread(&mut self) {
        self.latest_ns = self.previous_ns;
    }

    fn counts(&self) -> impl Iterator<Item = Option<u64>> + Clone {
        iter::once(Some((self.latest_ns - self.previous_ns) as u64))
    }
}

/// For each sample with an exact interval: that interval minus the time that was counted, in ns.
struct IntervalErrors(Vec<Option<i64>>);

impl Sink for IntervalErrors {
    fn sample(
        &mut self,
        span: Span,
        _: u32,
        mut counts: impl Iterator<Item = Option<u64>> + Clone,
        _: Occasion,
        _: &IrqsOff,
    ) -> bool {
        let error = span.end - span.start - counts.next().flatten().unwrap() as i64;
        self.0.push(span.is_exact.then_some(error));
        true
    }

    fn end_with(&mut self, _: Gap) {}
}

/// Returns the interval errors of the three samples after one without a stall, given their `delays`.
fn measure_errors(delays: &[i64]) -> Vec<Option<i64>> {
    let mut stream = Stream::new(
        Counter::default(),
        IntervalErrors(vec![]),
        History::new(),
        PERIOD_NS,
    );
    for sample in 0..4 {
        KERNEL.with_borrow_mut(|kernel| kernel.advance_clock(PERIOD_NS));
        stream.flush(&IrqsOff);
        if sample == 0 {
            stream.source.delays.extend(delays);
        }
    }
    stream.sink.0
}

#[test]
fn equal_stalls_give_no_wrong_interval() {
    for delays in [&[550][..], &[550, 550], &[550, 550, 550], &[900, 550, 550]] {
        assert_eq!(measure_errors(delays), [Some(0); 3], "{delays:?}");
    }
    assert_eq!(measure_errors(&[550, 900, 550, 550]), [None, None, Some(0)]);
}

#[test]
fn consistently_slow_reads_keep_their_intervals() {
    assert_eq!(measure_errors(&[550; 20])[1..], [Some(0); 2]);
}
