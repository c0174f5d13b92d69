// SPDX-License-Identifier: GPL-2.0

//! The packets of a trace. Perfetto sorts them by time, and keeps the order of equal timestamps
//! among track events, and among the ftrace events of one CPU.

use super::{
    schema::{
        debug_annotation, ftrace_event, ftrace_event_bundle, trace, trace_packet, track_descriptor,
        track_event,
    },
    wire::Message,
};
use std::{
    io::{self, Write},
    ops::Range,
};

/// The buffer is written once it has this many bytes.
const BUFFER_SIZE_BYTES: usize = 1 << 16;

/// Perfetto accepts 8 extra counter values beside an event's own.
const MAX_VALUES_PER_EVENT: usize = 9;

const SEQUENCE_ID: u32 = 1;

/// Identifies a track. IDs count up from 1.
pub(super) type TrackUuid = u64;

/// A track that belongs to no thread and is no process.
#[derive(Clone, Copy, Default)]
pub(super) struct Track<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub parent: Option<TrackUuid>,
    /// Its position among the children of a parent that orders them.
    pub rank: u32,
    pub kind: TrackKind,
}

#[derive(Clone, Copy, Default)]
pub(super) enum TrackKind {
    #[default]
    Slices,
    Counter,
    /// A parent that orders its children by rank.
    Group,
}

/// Encodes packets into a buffer.
pub(super) struct PacketWriter {
    /// The time that the trace shows. Events are moved into it.
    pub window: Range<u64>,
    trace: Message,
    last_uuid: TrackUuid,
}

impl PacketWriter {
    pub fn new(window: Range<u64>) -> Self {
        let mut writer = Self {
            window,
            trace: Message::default(),
            last_uuid: 0,
        };
        writer.add_packet(|packet| {
            packet.add_uint(
                trace_packet::SEQUENCE_FLAGS,
                trace_packet::SEQ_INCREMENTAL_STATE_CLEARED,
            );
        });
        writer
    }

    /// Writes the buffered packets to `out`.
    pub fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.trace.bytes)?;
        self.trace.bytes.clear();
        Ok(())
    }

    #[inline]
    pub fn flush_if_full(&mut self, out: &mut dyn Write) -> io::Result<()> {
        match self.trace.bytes.len() {
            ..BUFFER_SIZE_BYTES => Ok(()),
            _ => self.flush(out),
        }
    }

    /// Returns the time in the window that is nearest to `time_ns`.
    #[inline]
    pub fn clamp_time(&self, time_ns: u64) -> u64 {
        time_ns.max(self.window.start).min(self.window.end)
    }

    pub fn allocate_uuid(&mut self) -> TrackUuid {
        self.last_uuid += 1;
        self.last_uuid
    }

    #[inline]
    fn add_packet(&mut self, add_fields: impl FnOnce(&mut Message)) {
        self.trace.add_message(trace::PACKET, |packet| {
            packet.add_uint(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, SEQUENCE_ID);
            add_fields(packet);
        });
    }

    /// Adds a packet at `time_ns` whose `field` is the message that `add_fields` fills.
    #[inline]
    fn add_timed_packet(
        &mut self,
        time_ns: u64,
        field: u32,
        add_fields: impl FnOnce(&mut Message),
    ) {
        let time_ns = self.clamp_time(time_ns);
        self.add_packet(|packet| {
            packet.add_uint(trace_packet::TIMESTAMP, time_ns);
            packet.add_message(field, add_fields);
        });
    }

    /// Adds a `TrackDescriptor`. Perfetto looks up its thread or process as of `time_ns`.
    pub fn add_descriptor(
        &mut self,
        time_ns: u64,
        uuid: TrackUuid,
        add_fields: impl FnOnce(&mut Message),
    ) {
        self.add_timed_packet(time_ns, trace_packet::TRACK_DESCRIPTOR, |descriptor| {
            descriptor.add_uint(track_descriptor::UUID, uuid);
            add_fields(descriptor);
        });
    }

    /// Describes a new `track`. `time_ns` must not precede the descriptor of its process.
    pub fn add_track(&mut self, time_ns: u64, track: Track<'_>) -> TrackUuid {
        let uuid = self.allocate_uuid();
        self.add_descriptor(time_ns, uuid, |descriptor| {
            descriptor.add_string(track_descriptor::NAME, track.name);
            descriptor.add_string(track_descriptor::DESCRIPTION, track.description);
            if let Some(parent) = track.parent {
                descriptor.add_uint(track_descriptor::PARENT_UUID, parent);
                descriptor.add_uint(track_descriptor::SIBLING_ORDER_RANK, track.rank);
            }
            match track.kind {
                TrackKind::Slices => {}
                TrackKind::Counter => descriptor.add_message(track_descriptor::COUNTER, |_| {}),
                TrackKind::Group => {
                    descriptor.add_uint(
                        track_descriptor::CHILD_ORDERING,
                        track_descriptor::ORDERING_EXPLICIT,
                    );
                }
            }
        });
        uuid
    }

    #[inline]
    fn add_track_event(
        &mut self,
        time_ns: u64,
        kind: u32,
        track: TrackUuid,
        add_fields: impl FnOnce(&mut Message),
    ) {
        self.add_timed_packet(time_ns, trace_packet::TRACK_EVENT, |event| {
            event.add_uint(track_event::TYPE, kind);
            event.add_uint(track_event::TRACK_UUID, track);
            add_fields(event);
        });
    }

    fn add_named_event(
        &mut self,
        time_ns: u64,
        kind: u32,
        track: TrackUuid,
        name: &str,
        arguments: &[(&str, &str)],
    ) {
        self.add_track_event(time_ns, kind, track, |event| {
            event.add_string(track_event::NAME, name);
            for (name, value) in arguments.iter().filter(|(_, value)| !value.is_empty()) {
                event.add_message(track_event::DEBUG_ANNOTATIONS, |annotation| {
                    annotation.add_string(debug_annotation::NAME, name);
                    annotation.add_string(debug_annotation::STRING_VALUE, value);
                });
            }
        });
    }

    /// Begins a slice. `arguments` are pairs of name and value; an empty value is left out.
    pub fn begin_slice(
        &mut self,
        time_ns: u64,
        track: TrackUuid,
        name: &str,
        arguments: &[(&str, &str)],
    ) {
        self.add_named_event(
            time_ns,
            track_event::TYPE_SLICE_BEGIN,
            track,
            name,
            arguments,
        );
    }

    /// Ends the innermost slice of `track`.
    pub fn end_slice(&mut self, time_ns: u64, track: TrackUuid) {
        self.add_track_event(time_ns, track_event::TYPE_SLICE_END, track, |_| {});
    }

    pub fn add_instant(
        &mut self,
        time_ns: u64,
        track: TrackUuid,
        name: &str,
        arguments: &[(&str, &str)],
    ) {
        self.add_named_event(time_ns, track_event::TYPE_INSTANT, track, name, arguments);
    }

    /// Sets counter tracks to `values` from `time_ns` on. This reorders `values`.
    #[inline]
    pub fn add_counter_values(&mut self, time_ns: u64, values: &mut [(TrackUuid, f64)]) {
        // Perfetto's sorter reads an event's extra values as 0 from the first 0 on.
        if values.iter().any(|&(_, value)| value == 0.0) {
            values.sort_unstable_by_key(|&(_, value)| value == 0.0);
        }
        for chunk in values.chunks(MAX_VALUES_PER_EVENT) {
            let (track, value) = chunk[0];
            self.add_track_event(time_ns, track_event::TYPE_COUNTER, track, |event| {
                event.add_double(track_event::DOUBLE_COUNTER_VALUE, value);
                for &(track, value) in &chunk[1..] {
                    event.add_uint(track_event::EXTRA_DOUBLE_COUNTER_TRACK_UUIDS, track);
                    event.add_double(track_event::EXTRA_DOUBLE_COUNTER_VALUES, value);
                }
            });
        }
    }

    /// Adds an event of thread `tid` on `cpu`. `field` is its kind in `FtraceEvent`.
    #[inline]
    pub fn add_ftrace_event(
        &mut self,
        time_ns: u64,
        (cpu, tid): (u32, u32),
        field: u32,
        add_fields: impl FnOnce(&mut Message),
    ) {
        let time_ns = self.clamp_time(time_ns);
        self.add_packet(|packet| {
            packet.add_message(trace_packet::FTRACE_EVENTS, |bundle| {
                bundle.add_uint(ftrace_event_bundle::CPU, cpu);
                bundle.add_message(ftrace_event_bundle::EVENT, |event| {
                    event.add_uint(ftrace_event::TIMESTAMP, time_ns);
                    event.add_uint(ftrace_event::PID, tid);
                    event.add_message(field, add_fields);
                });
            });
        });
    }
}
