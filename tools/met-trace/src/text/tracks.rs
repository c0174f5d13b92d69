// SPDX-License-Identifier: GPL-2.0

//! Decodes the rates of `met_tracks`, which are used if a recording has no counts.

use super::legacy::LegacyDecoder;
use crate::{
    emitter::ReadingEmitter,
    header::{Header, SampleKind},
    line::{parse_decimal, parse_hexadecimal, split_once, Line, MARKER_EVENT},
};
use anyhow::{Context, Result};
use met_model::{to_printable, RecordSink, Warning};
use std::collections::BTreeMap;

/// An event of `met_tracks`.
pub(super) struct TrackEvent<'a> {
    /// `SCOPE/LABEL`.
    name: &'a [u8],
    /// Events per second.
    rate: u64,
    time_ns: Option<u64>,
}

impl<'a> TrackEvent<'a> {
    /// Parses `C|0|NAME|RATE`, or the named fields of `trace-cmd report -R`.
    pub fn parse(line: &Line<'a>) -> Option<Self> {
        if line.event != MARKER_EVENT {
            return None;
        }
        let (name, rate) = match line.text.strip_prefix(b"C|0|") {
            Some(text) => split_once(text, b'|')?,
            None => {
                let find_value = |key: &[u8]| {
                    let mut words = line.text.split(|&byte| byte == b' ');
                    words.find_map(|word| word.strip_prefix(key))
                };
                (find_value(b"track_name=")?, find_value(b"counter_value=")?)
            }
        };
        let rate = parse_decimal(rate).or_else(|| parse_hexadecimal(rate.strip_prefix(b"0x")?))?;
        let time_ns = line.timestamp.to_ns();
        name.contains(&b'/').then_some(Self {
            name,
            rate,
            time_ns,
        })
    }
}

#[derive(Default)]
pub(super) struct TrackDecoder {
    /// By name: the index of the trace buffer that the track is read from, and its decoder.
    tracks: BTreeMap<Vec<u8>, (usize, LegacyDecoder)>,
}

impl TrackDecoder {
    /// Decodes an event from the trace buffer with the index `buffer`.
    pub fn decode_event(
        &mut self,
        TrackEvent {
            name,
            rate,
            time_ns,
        }: TrackEvent<'_>,
        buffer: usize,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let (scope, label) = split_once(name, b'/').unwrap_or_default();
        if label == b"gap" {
            return match rate {
                0 => Ok(()),
                _ => emitter.emit_gap(
                    SampleKind::Track,
                    &to_printable(scope),
                    time_ns,
                    "unknown",
                    sink,
                ),
            };
        }
        let time_ns = time_ns.context(
            "the rates of met_tracks need timestamps in seconds: record with the trace clock 'local'",
        )?;
        let (track_buffer, decoder) = self.tracks.entry(name.into()).or_insert_with(|| {
            let header = Header::from_track(to_printable(scope), to_printable(label));
            (buffer, LegacyDecoder::new(header))
        });
        if *track_buffer != buffer {
            return Ok(());
        }
        decoder.decode_line(Some(time_ns), &[Some(rate)], emitter, sink)
    }

    /// Emits the pending lines of all tracks.
    pub fn finish(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        for (_, decoder) in self.tracks.values_mut() {
            decoder.finish(emitter, sink)?;
            emitter.diagnostics.warnings.insert(Warning::RatesOnly);
        }
        Ok(())
    }
}
