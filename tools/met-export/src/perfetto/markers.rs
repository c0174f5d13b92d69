// SPDX-License-Identifier: GPL-2.0

//! Phases as slices, and the counters that a program writes as markers.

use super::{
    packets::{PacketWriter, Track, TrackKind, TrackUuid},
    threads::Threads,
};
use met_analysis::{PhaseSlice, PhaseTracker};
use met_model::{to_printable, OpenSlices, SliceKey};
use std::collections::{BTreeMap, HashMap};

/// Past this many entries, a table of tracks is cleared. A name that reappears then has two tracks.
const MAX_TRACK_COUNT: usize = 1 << 16;

/// The process track that a track belongs to, and its name.
type TrackKey = (Option<TrackUuid>, Vec<u8>);

/// A slice that has begun in the trace.
struct OpenPhase {
    uuid: TrackUuid,
    /// For an asynchronous phase: the key of its track in `unused_tracks`.
    track_key: Option<TrackKey>,
}

#[derive(Default)]
pub(super) struct MarkerTracks {
    open_phases: OpenSlices<OpenPhase>,
    /// The tracks of asynchronous phases that have no open slice.
    unused_tracks: HashMap<TrackKey, Vec<TrackUuid>>,
    counter_tracks: HashMap<TrackKey, TrackUuid>,
    /// Before the window: the open slices, and each counter's latest value by process ID and name.
    early_phases: OpenSlices<PhaseSlice>,
    early_values: BTreeMap<(u32, Vec<u8>), f64>,
}

fn add_process_track(
    writer: &mut PacketWriter,
    time_ns: u64,
    (parent, name): &TrackKey,
    kind: TrackKind,
) -> TrackUuid {
    writer.add_track(
        time_ns,
        Track {
            name: &to_printable(name),
            parent: *parent,
            kind,
            ..Track::default()
        },
    )
}

impl MarkerTracks {
    /// Writes the open phases and the counters' values at the start of the window.
    pub fn begin_window(
        &mut self,
        writer: &mut PacketWriter,
        threads: &mut Threads,
        phases: &PhaseTracker,
    ) {
        let mut slices: Vec<_> = self.early_phases.drain().collect();
        slices.sort_by_key(|slice| (slice.depth, slice.time.start, slice.tid, slice.phase));
        for slice in slices {
            self.begin_phase(writer, threads, slice, phases);
        }
        for ((pid, name), value) in std::mem::take(&mut self.early_values) {
            self.add_counter_value(writer, threads, 0, (pid, &name), value);
        }
    }

    pub fn begin_phase(
        &mut self,
        writer: &mut PacketWriter,
        threads: &mut Threads,
        slice: PhaseSlice,
        phases: &PhaseTracker,
    ) {
        let time_ns = slice.time.start;
        if !threads.is_writing {
            self.early_phases.begin(slice.key.clone(), slice);
            return;
        }
        if time_ns >= writer.window.end {
            return;
        }
        let phase = match &slice.key {
            SliceKey::Thread(tid) => OpenPhase {
                uuid: threads.get_thread_track(writer, time_ns, *tid, slice.pid),
                track_key: None,
            },
            SliceKey::Async { pid, track, .. } => {
                let key = (
                    threads.get_process_track(writer, time_ns, *pid),
                    track.clone(),
                );
                let unused = self.unused_tracks.get_mut(&key).and_then(Vec::pop);
                OpenPhase {
                    uuid: unused.unwrap_or_else(|| {
                        add_process_track(writer, time_ns, &key, TrackKind::Slices)
                    }),
                    track_key: Some(key),
                }
            }
        };
        let began = if time_ns < writer.window.start {
            "before the trace"
        } else {
            ""
        };
        writer.begin_slice(
            time_ns,
            phase.uuid,
            phases.get_name(slice.phase),
            &[("began", began)],
        );
        self.open_phases.begin(slice.key, phase);
    }

    /// An unterminated `slice` gets no end event, which Perfetto shows as "Did not end".
    pub fn end_phase(&mut self, writer: &mut PacketWriter, is_writing: bool, slice: &PhaseSlice) {
        if !is_writing {
            self.early_phases.end(&slice.key);
            return;
        }
        if slice.time.start >= writer.window.end || slice.is_unterminated {
            return;
        }
        let Some(phase) = self.open_phases.end(&slice.key) else {
            return;
        };
        writer.end_slice(slice.time.end, phase.uuid);
        if let Some(key) = phase.track_key {
            if self.unused_tracks.len() >= MAX_TRACK_COUNT {
                self.unused_tracks.clear();
            }
            self.unused_tracks.entry(key).or_default().push(phase.uuid);
        }
    }

    /// Adds the `value` of a `C|pid|name|value` marker.
    pub fn add_counter_value(
        &mut self,
        writer: &mut PacketWriter,
        threads: &mut Threads,
        time_ns: u64,
        (pid, name): (u32, &[u8]),
        value: f64,
    ) {
        if time_ns > writer.window.end || !value.is_finite() {
            return;
        }
        if !threads.is_writing {
            if self.early_values.len() >= MAX_TRACK_COUNT {
                self.early_values.pop_first();
            }
            self.early_values.insert((pid, name.into()), value);
            return;
        }
        if self.counter_tracks.len() >= MAX_TRACK_COUNT {
            self.counter_tracks.clear();
        }
        let key = (threads.get_process_track(writer, time_ns, pid), name.into());
        let entry = self.counter_tracks.entry(key);
        let uuid = *entry
            .or_insert_with_key(|key| add_process_track(writer, time_ns, key, TrackKind::Counter));
        writer.add_counter_values(time_ns, &mut [(uuid, value)]);
    }
}
