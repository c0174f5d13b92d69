// SPDX-License-Identifier: GPL-2.0

//! The sink of a stream in the kernel, which depends on its client.

use super::{
    recorder::PackedSink,
    stream::{Description, Ftrace, Gap, HexLine, Occasion, Sink, Span, Track},
};
use crate::rust::cpu::IrqsOff;
use kernel::{prelude::*, str::CString};

pub(super) enum Output {
    Ftrace(Ftrace<CString, KVec<Track<CString>>, KBox<HexLine>>),
    Packed(PackedSink),
}

/// Apart, so that the line is on the stack only briefly.
#[inline(never)]
fn new_line() -> Result<KBox<HexLine>> {
    Ok(KBox::new(HexLine::EMPTY, GFP_KERNEL)?)
}

impl Output {
    #[inline(never)]
    pub(super) fn ftrace<'a>(
        description: &Description<'a, impl Iterator<Item = (&'a str, u64)> + Clone>,
    ) -> Result<Self> {
        let mut tracks = KVec::new();
        for name in description.track_names() {
            let name = CString::try_from_fmt(format_args!("{name}"))?;
            tracks.push(Track::new(name), GFP_KERNEL)?;
        }
        Ok(Self::Ftrace(description.sinks(
            tracks,
            new_line()?,
            CString::try_from_fmt,
        )?))
    }

    pub(super) fn lines(&self) -> u64 {
        match self {
            Self::Ftrace(sinks) => sinks.text.lines(),
            Self::Packed(_) => 0,
        }
    }

    pub(super) fn set_has_tracks(&mut self, has_tracks: bool) {
        if let Self::Ftrace(sinks) = self {
            sinks.has_tracks = has_tracks;
        }
    }

    /// Says what the stream is, ahead of its first sample.
    pub(super) fn introduce(&mut self) {
        if let Self::Packed(sink) = self {
            sink.introduce();
        }
    }

    /// Notes that the next sample may be written late, which must not look like a hole.
    pub(super) fn expect_delay(&mut self) {
        if let Self::Ftrace(sinks) = self {
            sinks.text.number_next_line();
        }
    }

    /// Says that the latest sample is the last for some reader.
    pub(super) fn conclude(&mut self) {
        if let Self::Ftrace(sinks) = self {
            sinks.text.conclude();
        }
    }
}

impl Sink for Output {
    #[inline(always)]
    fn sample(
        &mut self,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>> + Clone,
        occasion: Occasion,
        irqs: &IrqsOff,
    ) -> bool {
        match self {
            Self::Ftrace(sinks) => sinks.sample(span, skipped, counts, occasion, irqs),
            Self::Packed(sink) => sink.sample(span, skipped, counts, occasion, irqs),
        }
    }

    fn end_with(&mut self, gap: Gap) {
        match self {
            Self::Ftrace(sinks) => sinks.end_with(gap),
            Self::Packed(sink) => sink.end_with(gap),
        }
    }
}
