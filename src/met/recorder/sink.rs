// SPDX-License-Identifier: GPL-2.0

//! The sink that packs samples into a recorder's buffer.

use super::buffer::{Block, Buffer};
use crate::{
    abi::record::kind,
    met::{
        rotation::Fit,
        stream::{Gap, GapState, Occasion, Sink, Span, MAX_COLUMNS},
        target::Column,
    },
    rust::{
        cpu::{with_irqs_off, IrqsOff},
        timer::since_boot,
    },
    text::{decimal, display, join},
};
use kernel::{prelude::*, str::CString, sync::Arc};

/// The numbers of an irregular sample between its time and its counts.
const DETAILS: usize = 5;

pub(in crate::met) struct PackedSink {
    buffer: Arc<Buffer>,
    /// How many numbers a sample has after its time.
    numbers: u8,
    stream: Introduction,
}

/// Each block describes its own streams, so that it can be read without any other.
struct Introduction {
    text: CString,
    /// The last block that has it, and the stream's index there.
    block: u64,
    index: u64,
}

impl Introduction {
    /// Whether there is room for a sample in a block that describes the stream.
    #[inline(always)]
    fn prepare(&mut self, block: &mut Block, time: i64, is_urgent: bool) -> bool {
        (self.block == block.number || self.write(block, time, is_urgent))
            && block.has_room(0, is_urgent)
    }

    #[cold]
    fn write(&mut self, block: &mut Block, time: i64, is_urgent: bool) -> bool {
        let text = self.text.to_bytes();
        let has_room = block.has_room(text.len(), is_urgent);
        if has_room {
            block.add(kind::STREAM, time, &[], &[text]);
            (self.block, self.index) = (block.number, block.streams);
            block.streams += 1;
        }
        has_room
    }

    #[inline(never)]
    fn add_irregular(
        &self,
        block: &mut Block,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>>,
    ) {
        let (mut numbers, mut end, mut missing) = ([0; DETAILS + MAX_COLUMNS], DETAILS, 0);
        for (number, count) in numbers[DETAILS..].iter_mut().zip(counts) {
            *number = count.unwrap_or(0);
            missing |= u64::from(count.is_none()) << (end - DETAILS);
            end += 1;
        }
        let (reason, starts) = match span.gap {
            GapState::Starts(gap) => (gap.name(), 1),
            GapState::GoesOn(gap) => (gap.name(), 0),
            GapState::Outside | GapState::HasEnded => (c"", 0),
        };
        let details = [self.index, span.interval(), skipped.into(), missing, starts];
        numbers[..DETAILS].copy_from_slice(&details);
        let numbers = numbers.get(..end).unwrap_or_default();
        block.add(kind::IRREGULAR, span.end, numbers, &[reason.to_bytes()]);
        block.stats.gaps += starts;
        block.stats.skipped += u64::from(skipped);
    }
}

impl PackedSink {
    pub(in crate::met) fn new(
        buffer: Arc<Buffer>,
        (pmu, owner): (&str, &str),
        (period, fit): (i64, Fit),
        columns: &[Column],
    ) -> Result<Self> {
        let turns = display(|f| match fit {
            Fit::Turn { turns, .. } => write!(f, " turns={turns}"),
            Fit::Unknown | Fit::All => Ok(()),
        });
        let text = CString::try_from_fmt(format_args!(
            "pmu={pmu} owner={owner} period_ns={} events={} codes={}{turns}",
            decimal(period as u64),
            join(columns.iter().map(|column| &*column.label), ","),
            join(columns.iter().map(|column| &column.attr), ","),
        ))?;
        let (block, index) = (0, 0);
        Ok(Self {
            buffer,
            numbers: columns.len() as u8 + 2,
            stream: Introduction { text, block, index },
        })
    }

    /// Describes the stream ahead of its first sample.
    pub(in crate::met) fn introduce(&mut self) {
        with_irqs_off(|irqs| {
            (self.stream).prepare(&mut self.buffer.0.lock(irqs), since_boot(), false)
        });
    }
}

impl Sink for PackedSink {
    #[inline(always)]
    fn sample(
        &mut self,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>> + Clone,
        occasion: Occasion,
        irqs: &IrqsOff,
    ) -> bool {
        let block = &mut *self.buffer.0.lock(irqs);
        let is_urgent = occasion == Occasion::Flush;
        if !self.stream.prepare(block, span.end, is_urgent) {
            *if is_urgent {
                &mut block.stats.lost
            } else {
                &mut block.stats.deferred
            } += 1;
            return false;
        }

        block.stats.samples += 1;
        if skipped > 0 || span.gap != GapState::Outside {
            self.stream.add_irregular(block, span, skipped, counts);
            return true;
        }
        // Outside a gap, no count is missing.
        let counts = counts.map(|count| count.unwrap_or(0));
        let (index, interval) = (self.stream.index, span.interval());
        let bits = counts.clone().fold(index | interval, |bits, it| bits | it);
        if let Some(mut numbers) = block.begin(kind::SAMPLE, span.end, self.numbers, bits) {
            numbers.push(index);
            numbers.push(interval);
            counts.for_each(|count| numbers.push(count));
        }
        true
    }

    fn end_with(&mut self, gap: Gap) {
        let (end, gap) = (since_boot(), GapState::Starts(gap));
        let span = Span {
            start: end,
            end,
            is_exact: false,
            gap,
        };
        with_irqs_off(|irqs| {
            let block = &mut *self.buffer.0.lock(irqs);
            match self.stream.prepare(block, end, true) {
                true => self
                    .stream
                    .add_irregular(block, span, 0, core::iter::empty()),
                false => block.stats.lost += 1,
            }
        });
    }
}
