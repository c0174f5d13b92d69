// SPDX-License-Identifier: GPL-2.0

//! The two sinks that write trace events, and what they call a stream there.

use super::{Gap, HexLine, Occasion, Sink, Span, TextSink, Track, TracksSink};
use crate::{
    rust::{cpu::IrqsOff, trace::SampleEvent},
    text::{decimal, display, join, Name, Text},
};
use core::{
    ffi::CStr,
    fmt,
    ops::{Deref, DerefMut},
};

/// Of the format of the `met` trace system.
const VERSION: u32 = 2;

/// Whose a stream's counts are. `columns` yields each one's label and code.
pub(crate) struct Description<'a, C> {
    pub(crate) event: SampleEvent,
    pub(crate) device: &'a str,
    pub(crate) pmu: &'a str,
    pub(crate) cpu: u32,
    /// What its counters are named after, such as `dsu_0` or `cpu3`.
    pub(crate) owner: &'a str,
    /// Whether its lines start with the PMU's name.
    pub(crate) is_prefixed: bool,
    pub(crate) period: i64,
    pub(crate) columns: C,
}

pub(crate) struct Ftrace<T, V, L> {
    pub(crate) text: TextSink<T, L>,
    tracks: TracksSink<V>,
    /// Whether `met_tracks` has a listener.
    pub(crate) has_tracks: bool,
}

impl<'a, C: Iterator<Item = (&'a str, u64)> + Clone> Description<'a, C> {
    pub(crate) fn track_names(&self) -> impl Iterator<Item = impl fmt::Display + use<'_, 'a, C>> {
        let labels = self.columns.clone().map(|(label, _)| label);
        Iterator::chain(labels, ["gap"])
            .map(move |label| display(move |f| write!(f, "{}/{label}", self.owner)))
    }

    /// The sinks, with `tracks` for the names above, and with texts that `keep` stores.
    pub(crate) fn sinks<T, V, L, E>(
        &self,
        tracks: V,
        mut line: L,
        keep: impl Fn(fmt::Arguments<'_>) -> Result<T, E>,
    ) -> Result<Ftrace<T, V, L>, E>
    where
        T: Deref<Target = CStr>,
        V: DerefMut<Target = [Track<T>]>,
        L: DerefMut<Target = HexLine>,
    {
        let (device, pmu, cpu, owner) = (self.device, self.pmu, self.cpu, self.owner);
        let origin = display(|f| write!(f, "device={device} pmu={pmu} cpu={cpu}"));
        let codes = self.columns.clone();
        let codes = codes.map(|(_, code)| display(move |f| write!(f, "{code:#x}")));
        let header = keep(format_args!(
            "{origin} period_ns={} events={} codes={} version={VERSION} owner={owner} prefixed={}",
            decimal(self.period as u64),
            join(self.columns.clone().map(|(label, _)| label), ","),
            join(codes, ","),
            u8::from(self.is_prefixed),
        ))?;
        let texts = (keep(format_args!("{origin} owner={owner}"))?, header);

        let prefix = Text::<{ size_of::<Name>() }>::new(format_args!("{pmu}: "));
        let prefix = prefix.filter(|_| self.is_prefixed);
        line.set_prefix(prefix.as_ref().map_or(b"", Text::as_bytes));
        let line = (line, self.columns.clone().next().is_some());
        Ok(Ftrace {
            text: TextSink::new(self.event, texts, line, self.period),
            tracks: TracksSink::new(tracks, self.period),
            has_tracks: false,
        })
    }
}

impl<T: Deref<Target = CStr>, V: DerefMut<Target = [Track<T>]>, L: DerefMut<Target = HexLine>> Sink
    for Ftrace<T, V, L>
{
    #[inline(always)]
    fn sample(
        &mut self,
        span: Span,
        skipped: u32,
        counts: impl Iterator<Item = Option<u64>> + Clone,
        _: Occasion,
        _: &IrqsOff,
    ) -> bool {
        self.text.sample(span, skipped, counts.clone());
        if self.has_tracks {
            self.tracks.sample(span, counts);
        }
        true
    }

    fn end_with(&mut self, gap: Gap) {
        self.text.end_with(gap);
        self.tracks.end();
    }
}
