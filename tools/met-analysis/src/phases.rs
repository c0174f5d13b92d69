// SPDX-License-Identifier: GPL-2.0

//! Phases: the time between a begin marker and its end marker.

use met_model::{to_printable, Marker, MarkerEvent, OpenSlices, SliceKey};
use std::{collections::HashMap, ops::Range};

/// Phases with further names share the name [`OTHER_PHASES`].
const MAX_NAME_COUNT: usize = 1 << 18;

pub(crate) const OTHER_PHASES: &str = "(other phases)";

/// Identifies a phase name. IDs count up from 0 in the order of first use.
pub type PhaseId = usize;

/// One occurrence of a phase.
#[derive(Clone)]
pub struct PhaseSlice {
    /// Its name.
    pub phase: PhaseId,
    /// What pairs its markers: the writing thread, or an asynchronous track and cookie.
    pub key: SliceKey,
    /// The thread that wrote the begin marker.
    pub tid: u32,
    /// That thread's process, from the record or else from the marker's text.
    pub pid: Option<u32>,
    /// How many slices with the same key were open when it began.
    pub depth: usize,
    /// From the begin marker to the end marker. It is empty while the slice is open.
    pub time: Range<u64>,
    /// Whether the recording ended before its end marker, and so `time` ends with the recording.
    pub is_unterminated: bool,
}

pub(crate) enum PhaseChange {
    Begin(PhaseSlice),
    End(PhaseSlice),
}

/// Pairs markers as Perfetto does.
#[derive(Default)]
pub struct PhaseTracker {
    names: Vec<String>,
    ids: HashMap<Vec<u8>, PhaseId>,
    open_slices: OpenSlices<PhaseSlice>,
    /// The summed length of each phase's slices that have ended.
    pub(crate) durations_ns: Vec<u64>,
    /// How many end markers had no begin marker.
    pub(crate) unmatched_end_count: u64,
    /// Whether a begin marker was ignored because too many slices were open.
    pub(crate) has_exceeded_capacity: bool,
}

impl PhaseTracker {
    /// Returns the name of `phase`.
    pub fn get_name(&self, phase: PhaseId) -> &str {
        &self.names[phase]
    }

    pub(crate) fn handle_marker(
        &mut self,
        marker: &Marker<'_>,
        event: MarkerEvent<'_>,
    ) -> Option<PhaseChange> {
        match event {
            MarkerEvent::Begin { key, pid, name } => {
                let slice = PhaseSlice {
                    phase: self.intern_name(name),
                    depth: self.open_slices.get_depth(&key),
                    tid: marker.task.tid,
                    pid: marker.task.pid.or(pid),
                    time: marker.time_ns..marker.time_ns,
                    is_unterminated: false,
                    key: key.clone(),
                };
                let is_open = self.open_slices.begin(key, slice.clone());
                self.has_exceeded_capacity |= !is_open;
                is_open.then_some(PhaseChange::Begin(slice))
            }
            MarkerEvent::End(key) => {
                let slice = self.open_slices.end(&key);
                self.unmatched_end_count += u64::from(slice.is_none());
                slice.map(|slice| PhaseChange::End(self.close_slice(slice, marker.time_ns)))
            }
            MarkerEvent::Counter { .. } | MarkerEvent::Instant(_) => None,
        }
    }

    /// Ends the open slices at `end_ns`, and returns them with the latest begin first.
    pub(crate) fn finish(&mut self, end_ns: u64) -> Vec<PhaseSlice> {
        let mut slices: Vec<_> = self.open_slices.drain().collect();
        slices.sort_by_key(|it| std::cmp::Reverse((it.time.start, it.depth, it.tid, it.phase)));
        let close = |slice| PhaseSlice {
            is_unterminated: true,
            ..self.close_slice(slice, end_ns)
        };
        slices.into_iter().map(close).collect()
    }

    fn close_slice(&mut self, mut slice: PhaseSlice, end_ns: u64) -> PhaseSlice {
        slice.time.end = end_ns.max(slice.time.start);
        let duration_ns = &mut self.durations_ns[slice.phase];
        *duration_ns = duration_ns.saturating_add(slice.time.end - slice.time.start);
        slice
    }

    fn intern_name(&mut self, name: &[u8]) -> PhaseId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        if self.names.len() >= MAX_NAME_COUNT && name != OTHER_PHASES.as_bytes() {
            return self.intern_name(OTHER_PHASES.as_bytes());
        }
        let text = to_printable(name);
        // Names that differ only in unprintable bytes look the same, and so are one phase.
        if text.as_bytes() != name {
            return self.intern_name(text.as_bytes());
        }
        self.ids.insert(name.into(), self.names.len());
        self.names.push(text);
        self.durations_ns.push(0);
        self.names.len() - 1
    }
}
