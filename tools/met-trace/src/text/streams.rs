// SPDX-License-Identifier: GPL-2.0

//! Assigns each sample line to a stream and a trace buffer.
//!
//! A stream is the lines that one CPU writes for one PMU. A file from trace-cmd can have the same
//! stream in several buffers, of which only one is read.

use super::{legacy::LegacyDecoder, v2::V2Decoder};
use crate::{
    emitter::ReadingEmitter,
    header::{IntervalFields, SampleKind},
    line::Line,
};
use anyhow::{ensure, Result};
use met_model::{RecordSink, Warning, MAX_COUNTERS, MAX_CPUS};
use std::collections::HashMap;

/// The most streams. A PMU has one for each CPU that has read it.
pub(super) const MAX_STREAMS: usize = 4 * MAX_COUNTERS;

const MAX_BUFFERS: usize = 64;

/// What distinguishes the lines of a stream.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct StreamKey {
    pub cpu: u32,
    pub kind: SampleKind,
    /// The PMU's name, if the lines start with it.
    pub pmu: Option<Vec<u8>>,
}

/// The index of the buffer to read, for each stream whose first buffer is not its fullest.
pub(super) type BufferChoices = HashMap<StreamKey, usize>;

pub(super) enum StreamDecoder {
    /// The stream has had no line since its header changed.
    Undetermined,
    V2(Box<V2Decoder>),
    Legacy(Box<LegacyDecoder>),
}

pub(super) struct Stream {
    pub key: StreamKey,
    pub decoder: StreamDecoder,
    /// The index of the buffer that it is read from.
    pub buffer: usize,
    /// How many of its lines each buffer has.
    line_counts: Vec<u64>,
}

/// The module's latest event on one CPU in one buffer.
#[derive(Clone, Copy, Default)]
pub(super) enum PreviousEvent {
    #[default]
    None,
    /// The fields of a header or an interval about the next line, and their timestamp.
    Interval(IntervalFields, Option<u64>),
    /// A sample line of the stream with this index.
    Sample(usize),
}

#[derive(Default)]
struct CpuState {
    /// The indices of its streams, sorted by kind and PMU.
    streams: Vec<usize>,
    /// Indexed by buffer.
    previous_events: Vec<PreviousEvent>,
}

#[derive(Default)]
pub(super) struct StreamTable {
    pub streams: Vec<Stream>,
    buffer_choices: BufferChoices,
    buffer_names: Vec<Vec<u8>>,
    cpus: Vec<CpuState>,
}

impl StreamDecoder {
    /// Emits the pending lines.
    pub fn finish(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<()> {
        match self {
            Self::Undetermined => Ok(()),
            Self::V2(decoder) => decoder.finish(emitter, sink),
            Self::Legacy(decoder) => decoder.finish(emitter, sink),
        }
    }
}

impl StreamTable {
    pub fn new(buffer_choices: BufferChoices) -> Self {
        Self {
            buffer_choices,
            ..Self::default()
        }
    }

    /// Returns whether any stream has had a sample line.
    pub fn has_samples(&self) -> bool {
        self.streams
            .iter()
            .any(|stream| !stream.line_counts.is_empty())
    }

    /// Returns the index of the buffer of `line`, and the previous event of its CPU there.
    #[inline]
    pub fn locate_line(&mut self, line: &Line<'_>) -> Result<(usize, &mut PreviousEvent)> {
        let name = line.get_buffer_name();
        let buffer = self
            .buffer_names
            .iter()
            .position(|known| known.iter().eq(name));
        let buffer = buffer.unwrap_or_else(|| {
            self.buffer_names.push(name.into());
            self.buffer_names.len() - 1
        });
        ensure!(
            buffer < MAX_BUFFERS,
            "the recording has more than {MAX_BUFFERS} buffers"
        );
        ensure!(
            line.cpu < MAX_CPUS,
            "there is no CPU {}; CPU numbers must be below {MAX_CPUS}",
            line.cpu
        );

        let cpu = line.cpu as usize;
        if cpu >= self.cpus.len() {
            self.cpus.resize_with(cpu + 1, CpuState::default);
        }
        let previous_events = &mut self.cpus[cpu].previous_events;
        if buffer >= previous_events.len() {
            previous_events.resize(buffer + 1, PreviousEvent::None);
        }
        Ok((buffer, &mut previous_events[buffer]))
    }

    /// Returns the indices of the streams of `cpu`, or of all streams if that is `None`.
    pub fn list_streams(&self, cpu: Option<u32>) -> Vec<usize> {
        match cpu {
            Some(cpu) => self
                .cpus
                .get(cpu as usize)
                .map(|it| it.streams.clone())
                .unwrap_or_default(),
            None => (0..self.streams.len()).collect(),
        }
    }

    /// Returns the index of a stream, or else its insertion point in the list of `cpu`.
    #[inline]
    pub fn find_stream(
        &self,
        cpu: u32,
        kind: SampleKind,
        pmu: Option<&[u8]>,
    ) -> Result<usize, usize> {
        let indices = &self.cpus.get(cpu as usize).ok_or(0usize)?.streams;
        let position = indices.binary_search_by_key(&(kind, pmu), |&index| {
            let key = &self.streams[index].key;
            (key.kind, key.pmu.as_deref())
        });
        position.map(|position| indices[position])
    }

    /// Returns the index of the stream of a line that [`Self::locate_line`] has found in `buffer`.
    #[inline]
    pub fn find_or_add_stream(
        &mut self,
        (cpu, kind, pmu): (u32, SampleKind, Option<&[u8]>),
        buffer: usize,
    ) -> Result<usize> {
        let position = match self.find_stream(cpu, kind, pmu) {
            Ok(index) => return Ok(index),
            Err(position) => position,
        };
        let (index, pmu) = (self.streams.len(), pmu.map(Vec::from));
        ensure!(
            index < MAX_STREAMS,
            "the recording has more than {MAX_STREAMS} pairs of a PMU and a CPU"
        );
        let key = StreamKey { cpu, kind, pmu };
        self.cpus[cpu as usize].streams.insert(position, index);
        self.streams.push(Stream {
            buffer: self.buffer_choices.get(&key).copied().unwrap_or(buffer),
            key,
            decoder: StreamDecoder::Undetermined,
            line_counts: Vec::new(),
        });
        Ok(index)
    }

    /// Counts a sample `line`. If its stream is read from its buffer, returns the stream's index
    /// and the CPU's previous event.
    #[inline]
    pub fn add_sample(
        &mut self,
        line: &Line<'_>,
        kind: SampleKind,
        pmu: Option<&[u8]>,
    ) -> Result<Option<(usize, PreviousEvent)>> {
        let (buffer, &mut previous) = self.locate_line(line)?;
        let index = self.find_or_add_stream((line.cpu, kind, pmu), buffer)?;
        self.cpus[line.cpu as usize].previous_events[buffer] = PreviousEvent::Sample(index);
        let stream = &mut self.streams[index];
        if buffer >= stream.line_counts.len() {
            stream.line_counts.resize(buffer + 1, 0);
        }
        stream.line_counts[buffer] += 1;
        Ok((buffer == stream.buffer).then_some((index, previous)))
    }

    /// Notes that events may be missing before the next line of `cpu`, or of all CPUs.
    pub fn mark_discontinuity(&mut self, cpu: Option<u64>) {
        for index in self.list_streams(cpu.map(|cpu| cpu.try_into().unwrap_or(MAX_CPUS))) {
            let stream = &mut self.streams[index];
            self.cpus[stream.key.cpu as usize].previous_events.clear();
            match &mut stream.decoder {
                StreamDecoder::Undetermined => {}
                StreamDecoder::V2(decoder) => decoder.mark_discontinuity(),
                StreamDecoder::Legacy(decoder) => decoder.mark_discontinuity(),
            }
        }
    }

    /// Emits the pending lines of all streams, and returns the fullest buffers.
    pub fn finish(
        &mut self,
        emitter: &mut ReadingEmitter,
        sink: &mut impl RecordSink,
    ) -> Result<BufferChoices> {
        let mut choices = self.buffer_choices.clone();
        for stream in &mut self.streams {
            stream.decoder.finish(emitter, sink)?;
            let count_lines = |buffer: usize| stream.line_counts.get(buffer).copied().unwrap_or(0);
            let fullest = (0..stream.line_counts.len()).max_by_key(|&buffer| count_lines(buffer));
            if let Some(fullest) =
                fullest.filter(|&it| count_lines(it) > count_lines(stream.buffer))
            {
                choices.insert(stream.key.clone(), fullest);
            }
            if stream
                .line_counts
                .iter()
                .filter(|&&count| count > 0)
                .count()
                > 1
            {
                emitter
                    .diagnostics
                    .warnings
                    .insert(Warning::DuplicateBuffers);
            }
        }
        Ok(choices)
    }
}
