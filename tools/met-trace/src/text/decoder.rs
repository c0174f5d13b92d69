// SPDX-License-Identifier: GPL-2.0

//! Dispatches each line of a text recording to the decoder of its format.

use super::{
    header_table::HeaderTable,
    legacy::LegacyDecoder,
    markers::Entry,
    streams::{BufferChoices, PreviousEvent, StreamDecoder, StreamTable},
    tracks::{TrackDecoder, TrackEvent},
    v2::V2Decoder,
};
use crate::{
    comment::{mentions_sample, CommentLine},
    emitter::ReadingEmitter,
    event::emit_event,
    format_excerpt,
    header::{find_field, get_field, infer_scope, Header, IntervalFields, SampleKind},
    line::{parse_hexadecimal, Line, Timestamp},
};
use anyhow::{ensure, Result};
use met_model::{to_printable, Diagnostics, Record, RecordSink, Warning};
use std::collections::HashMap;

/// The most names in [`Diagnostics::skipped_event_names`].
const MAX_SKIPPED_EVENT_NAMES: usize = 16;

/// How to decode a recording. One pass over the recording determines the best options.
#[derive(Clone, Default, PartialEq)]
pub struct DecodeOptions {
    buffer_choices: BufferChoices,
    /// Whether to read the rates of `met_tracks`, because the recording has no counts.
    reads_tracks: bool,
    /// Whether to treat timestamps as ticks although they are printed as seconds.
    has_false_seconds: bool,
}

/// Returns the first header of each stream, or `None` if the recording has version 2.
type HeaderScan<'a> = Box<dyn FnOnce() -> Result<Option<HeaderTable>> + 'a>;

#[derive(Default)]
pub(super) struct TextDecoder<'a> {
    pub emitter: ReadingEmitter,
    table: StreamTable,
    /// The current headers of version 1 and of MET.
    legacy_headers: HeaderTable,
    /// The version 2 streams of each kind and scope that may have a pending line of that scope.
    streams_by_scope: HashMap<(SampleKind, String), Vec<usize>>,
    scan_headers: Option<HeaderScan<'a>>,
    /// The result of `scan_headers`.
    first_headers: Option<HeaderTable>,
    tracks: TrackDecoder,
    options: DecodeOptions,
    has_tracks: bool,
    has_false_seconds: bool,
    /// The values of the current line.
    values: Vec<Option<u64>>,
}

impl<'a> TextDecoder<'a> {
    /// Returns a decoder that calls `scan_headers`, once, if a sample comes before its header.
    pub fn new(
        options: DecodeOptions,
        scan_headers: impl FnOnce() -> Result<Option<HeaderTable>> + 'a,
    ) -> Self {
        Self {
            table: StreamTable::new(options.buffer_choices.clone()),
            options,
            scan_headers: Some(Box::new(scan_headers)),
            ..Self::default()
        }
    }

    #[inline]
    pub fn decode_entry(&mut self, mut entry: Entry<'_>, sink: &mut impl RecordSink) -> Result<()> {
        if let (Entry::Event(line), true) = (&mut entry, self.options.has_false_seconds) {
            line.timestamp = line
                .timestamp
                .to_ns()
                .map_or(line.timestamp, Timestamp::Ticks);
        }
        match entry {
            Entry::Event(line) => match SampleKind::from_event(line.event) {
                Some(kind) => self.decode_sample(kind, &line, sink),
                None => self.decode_event(&line, sink),
            },
            Entry::Comment(text) => self.decode_comment(text.trim_ascii(), sink),
            Entry::MarkerText(text) => {
                if Line::parse(text).is_some() && mentions_sample(text) {
                    self.emitter
                        .diagnostics
                        .warnings
                        .insert(Warning::SampleInMarker);
                }
                Ok(())
            }
        }
    }

    /// Emits all pending lines, and returns the best options for the recording.
    pub fn finish(&mut self, sink: &mut impl RecordSink) -> Result<DecodeOptions> {
        let buffer_choices = self.table.finish(&mut self.emitter, sink)?;
        self.tracks.finish(&mut self.emitter, sink)?;
        self.emitter.finish(sink)?;
        Ok(DecodeOptions {
            buffer_choices,
            reads_tracks: self.has_tracks && !self.table.has_samples(),
            has_false_seconds: self.options.has_false_seconds || self.has_false_seconds,
        })
    }

    #[inline]
    fn decode_sample(
        &mut self,
        kind: SampleKind,
        line: &Line<'_>,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let (pmu, words) = memchr::memchr(b':', line.text).map_or((None, line.text), |index| {
            (Some(&line.text[..index]), &line.text[index + 1..])
        });
        self.values.clear();
        for word in words.split(|&byte| byte == b',').map(<[u8]>::trim_ascii) {
            let value = parse_hexadecimal(word);
            ensure!(
                value.is_some() || word == b"-",
                "'{}' is not a hexadecimal count",
                format_excerpt(word)
            );
            self.values.push(value);
        }

        let Some((index, previous)) = self.table.add_sample(line, kind, pmu)? else {
            return Ok(());
        };
        if let StreamDecoder::Undetermined = self.table.streams[index].decoder {
            self.table.streams[index].decoder = self.choose_decoder(kind, pmu, line.cpu)?;
        }

        let (time_ns, emitter) = (line.timestamp.to_ns(), &mut self.emitter);
        match &mut self.table.streams[index].decoder {
            StreamDecoder::V2(decoder) => {
                let preceding = match previous {
                    PreviousEvent::Interval(fields, time_ns) => Some((fields, time_ns)),
                    _ => None,
                };
                decoder.decode_line(time_ns, &self.values, preceding, emitter, sink)?;
                self.has_false_seconds |= decoder.has_false_seconds;
                Ok(())
            }
            StreamDecoder::Legacy(decoder) => {
                decoder.decode_line(time_ns, &self.values, emitter, sink)
            }
            StreamDecoder::Undetermined => Ok(()),
        }
    }

    /// Returns the decoder for a stream whose current line no version 2 header precedes.
    #[cold]
    fn choose_decoder(
        &mut self,
        kind: SampleKind,
        pmu: Option<&[u8]>,
        cpu: u32,
    ) -> Result<StreamDecoder> {
        let pmu = pmu.map(to_printable);
        let (pmu, value_count) = (pmu.as_deref(), self.values.len());
        let mut header = self.legacy_headers.find_headers(kind, pmu, cpu).pop();
        let fallback = Header::new(kind, pmu, cpu);
        if header.is_none() {
            if let Some(scan_headers) = self.scan_headers.take() {
                self.first_headers = scan_headers()?;
            }
            let Some(first_headers) = &self.first_headers else {
                return Ok(StreamDecoder::V2(V2Decoder::new(fallback).into()));
            };
            // A later header with another number of columns describes a later selection.
            header = first_headers.find_headers(kind, pmu, cpu).first().copied();
            header = header.filter(|header| header.labels.len() == value_count);
            // MET has one selection in a log and writes its header last, so that needs no warning.
            if header.is_some_and(|header| header.states_period) {
                self.emitter
                    .diagnostics
                    .warnings
                    .insert(Warning::LateHeader);
            }
        }
        let mut header = header
            .cloned()
            .unwrap_or_else(|| fallback.with_numbered_columns(value_count));
        header.scope = infer_scope(kind, pmu.or(header.pmu.as_deref()), cpu);
        Ok(StreamDecoder::Legacy(LegacyDecoder::new(header).into()))
    }

    fn decode_event(&mut self, line: &Line<'_>, sink: &mut impl RecordSink) -> Result<()> {
        match line.event {
            b"met_interval" => {
                let fields = IntervalFields::parse(&to_printable(line.text), "met_interval")?;
                *self.table.locate_line(line)?.1 =
                    PreviousEvent::Interval(fields, line.timestamp.to_ns());
                return Ok(());
            }
            b"met_gap" => return self.decode_gap(line, sink),
            // MET names its sample events `mp_*` and `ms_*`.
            [b'm', b'p' | b's', b'_', ..] if !line.event.ends_with(b"_header") => {
                self.add_skipped_event(line.event)
            }
            _ => {}
        }
        if let Some(event) = TrackEvent::parse(line) {
            self.has_tracks = true;
            if self.options.reads_tracks {
                let (buffer, _) = self.table.locate_line(line)?;
                return self
                    .tracks
                    .decode_event(event, buffer, &mut self.emitter, sink);
            }
        }
        let headers = Header::parse(line)?;
        if headers.is_empty() {
            return emit_event(line, &self.emitter.registry, sink);
        }
        headers
            .into_iter()
            .try_for_each(|header| match header.interval {
                Some(fields) => self.decode_v2_header(line, header, fields, sink),
                None => self.decode_legacy_header(header, sink),
            })
    }

    fn add_skipped_event(&mut self, name: &[u8]) {
        let names = &mut self.emitter.diagnostics.skipped_event_names;
        if names.len() < MAX_SKIPPED_EVENT_NAMES {
            names.insert(format_excerpt(name));
        }
    }

    fn decode_gap(&mut self, line: &Line<'_>, sink: &mut impl RecordSink) -> Result<()> {
        let text = to_printable(line.text);
        let get_text = |key| get_field(&text, key, "met_gap");
        let (kind, pmu) = (
            SampleKind::from_device(get_text("device")?),
            get_text("pmu")?,
        );
        let cpu = get_text("cpu")?.parse().unwrap_or(line.cpu);
        let scope = find_field(&text, "owner")
            .map_or_else(|| infer_scope(kind, Some(pmu), cpu), Into::into);

        let (buffer, _) = self.table.locate_line(line)?;
        let mut prefixes = [Some(pmu.as_bytes()), None].into_iter();
        let stream = prefixes.find_map(|pmu| self.table.find_stream(cpu, kind, pmu).ok());
        if stream.is_some_and(|index| self.table.streams[index].buffer != buffer) {
            return Ok(());
        }
        // The scope's pending line precedes the gap, and would end it if it were emitted later.
        self.flush_scope(kind, &scope, |_| true, sink)?;
        self.emitter.emit_gap(
            kind,
            &scope,
            line.timestamp.to_ns(),
            get_text("reason")?,
            sink,
        )
    }

    fn decode_comment(&mut self, line: &[u8], sink: &mut impl RecordSink) -> Result<()> {
        match CommentLine::parse(line)? {
            Some(CommentLine::Metadata(metadata)) => self.emitter.emit_metadata(*metadata, sink)?,
            Some(CommentLine::Scale { name, scale }) => self.emitter.set_scale(name, scale),
            Some(CommentLine::Diagnostics(diagnostics)) => self.merge_diagnostics(diagnostics),
            Some(CommentLine::CommandExit(status)) => {
                sink.handle_record(Record::CommandExit(status), &self.emitter.registry)?;
            }
            Some(CommentLine::Suspend(time)) => self.emitter.emit_suspend(time, sink)?,
            Some(CommentLine::Discontinuity {
                cpu,
                lost_event_count,
            }) => {
                if let Some(count) = lost_event_count {
                    self.emitter.diagnostics.add_lost_events(count);
                }
                self.table.mark_discontinuity(cpu);
            }
            None => {}
        }
        Ok(())
    }

    /// Adds the diagnostics of the `original` file that the text was converted from. Its skipped
    /// ticks are not added, since the text's intervals state them too.
    fn merge_diagnostics(&mut self, original: Diagnostics) {
        for name in &original.skipped_event_names {
            self.add_skipped_event(name.as_bytes());
        }
        let diagnostics = &mut self.emitter.diagnostics;
        if let Some(count) = original.lost_event_count {
            diagnostics.add_lost_events(count);
        }
        diagnostics.dropped_event_count = diagnostics
            .dropped_event_count
            .saturating_add(original.dropped_event_count);
        diagnostics.unterminated_line =
            diagnostics.unterminated_line.or(original.unterminated_line);
        diagnostics.warnings.extend(original.warnings);
    }

    /// Emits the line that directly follows the emitted ones, in each version 2 stream of `kind`
    /// and `scope` whose decoder `is_included`.
    fn flush_scope(
        &mut self,
        kind: SampleKind,
        scope: &str,
        is_included: impl Fn(&V2Decoder) -> bool,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        for &index in self
            .streams_by_scope
            .get(&(kind, scope.into()))
            .into_iter()
            .flatten()
        {
            if let StreamDecoder::V2(decoder) = &mut self.table.streams[index].decoder
                && is_included(decoder)
            {
                decoder.flush_next_line(&mut self.emitter, sink)?;
            }
        }
        Ok(())
    }

    fn decode_v2_header(
        &mut self,
        line: &Line<'_>,
        header: Header,
        fields: IntervalFields,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        let time_ns = line.timestamp.to_ns();
        let (buffer, previous) = self.table.locate_line(line)?;
        let current = match header.is_after_line || header.labels.is_empty() {
            true => PreviousEvent::None,
            false => PreviousEvent::Interval(fields, time_ns),
        };
        let previous = std::mem::replace(previous, current);
        if header.labels.is_empty() {
            return Ok(());
        }

        let pmu = header.pmu.as_deref().filter(|_| header.is_prefixed);
        let index = self
            .table
            .find_or_add_stream((line.cpu, header.kind, pmu.map(str::as_bytes)), buffer)?;
        let stream = &mut self.table.streams[index];
        if stream.buffer != buffer {
            return Ok(());
        }
        // The decoder is out of the table while the scope's other streams are flushed.
        let mut decoder = match std::mem::replace(&mut stream.decoder, StreamDecoder::Undetermined)
        {
            StreamDecoder::V2(decoder) => decoder,
            mut other => {
                other.finish(&mut self.emitter, sink)?;
                V2Decoder::new(Header::new(header.kind, pmu, line.cpu)).into()
            }
        };
        if !decoder.is_selected(&fields) {
            self.flush_scope(
                header.kind,
                &header.scope,
                |it| it.is_ended_by(&header, &fields),
                sink,
            )?;
            let indices = self
                .streams_by_scope
                .entry((header.kind, header.scope.clone()))
                .or_default();
            if !indices.contains(&index) {
                indices.push(index);
            }
        }
        let follows_line = matches!(previous, PreviousEvent::Sample(stream) if stream == index);
        decoder.decode_header(
            time_ns,
            header,
            fields,
            follows_line,
            &mut self.emitter,
            sink,
        )?;
        self.table.streams[index].decoder = StreamDecoder::V2(decoder);
        Ok(())
    }

    fn decode_legacy_header(&mut self, header: Header, sink: &mut impl RecordSink) -> Result<()> {
        if self.legacy_headers.get_counterpart(&header) == Some(&header) {
            return Ok(());
        }
        for index in self.table.list_streams(header.cpu) {
            let stream = &mut self.table.streams[index];
            let pmu = stream.key.pmu.as_deref().map(to_printable);
            if header.describes(stream.key.kind, pmu.as_deref(), stream.key.cpu) {
                std::mem::replace(&mut stream.decoder, StreamDecoder::Undetermined)
                    .finish(&mut self.emitter, sink)?;
            }
        }
        self.legacy_headers.insert(header)
    }
}
