// SPDX-License-Identifier: GPL-2.0

//! The frames that `--last` keeps in memory, and the state that it saves from those that it drops.

use anyhow::Result;
use met_model::{abi::record::kind, MarkerEvent, OpenSlices, Record};
use met_trace::binary::{
    decode_task_record, parse_blocks, BlockEncoder, Frame, FrameKind, RawRecord,
};
use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    ops::Range,
};

/// The longest sampling period, and so the most time outside suspend that one reading covers.
const MAX_PERIOD_NS: u64 = 1_000_000_000;

/// A copy of a record from a dropped frame.
struct SavedRecord {
    time_ns: u64,
    cpu: u32,
    kind: u8,
    /// Its numbers after the time.
    numbers: Vec<u64>,
    text: Vec<u8>,
}

impl SavedRecord {
    fn new(time_ns: u64, cpu: u32, record: &RawRecord<'_>) -> Self {
        Self {
            time_ns,
            cpu,
            kind: record.kind,
            numbers: (1..record.number_count)
                .map(|index| record.get_number(index))
                .collect(),
            text: record.text.into(),
        }
    }
}

/// A marker that begins or ends a phase.
struct PendingMarker {
    record: SavedRecord,
    key: met_model::SliceKey,
    is_begin: bool,
}

/// What the dropped frames say about the time after them.
#[derive(Default)]
struct SavedState {
    /// By CPU: the last record that names its running task.
    running_tasks: BTreeMap<u32, SavedRecord>,
    /// The begin markers of the phases that are open.
    open_phases: OpenSlices<SavedRecord>,
    /// Markers that are not paired yet, since the next round can have earlier ones from other CPUs.
    pending_markers: Vec<PendingMarker>,
    /// How many begin markers exceeded the capacity of `open_phases`.
    dropped_marker_count: u64,
    /// The time of the last dropped round.
    round_time_ns: u64,
    /// The suspends that a reading in the kept frames may span.
    suspends: VecDeque<Range<u64>>,
}

impl SavedState {
    fn add_frame(&mut self, frame: &Frame) -> Result<()> {
        match frame.kind {
            FrameKind::BLOCKS => self.add_round(frame)?,
            FrameKind::SUSPEND => self.suspends.push_back(frame.parse_suspend()?),
            _ => {}
        }
        Ok(())
    }

    fn add_round(&mut self, frame: &Frame) -> Result<()> {
        for block in parse_blocks(&frame.bytes)? {
            let mut last_task_record = None;
            for (time_ns, record) in block.iter_records() {
                match record.kind {
                    kind::SWITCH | kind::TASK => last_task_record = Some((time_ns, record)),
                    kind::MARKER => self.add_marker(time_ns, block.cpu, &record),
                    _ => {}
                }
            }
            if let Some((time_ns, record)) = last_task_record {
                self.running_tasks
                    .insert(block.cpu, SavedRecord::new(time_ns, block.cpu, &record));
            }
        }
        let complete_until_ns = mem::replace(&mut self.round_time_ns, frame.time_ns);
        self.pair_markers(complete_until_ns);
        self.drop_old_suspends();
        Ok(())
    }

    fn add_marker(&mut self, time_ns: u64, cpu: u32, record: &RawRecord<'_>) {
        let Some(Record::Marker(marker)) = decode_task_record(record, cpu, time_ns) else {
            return;
        };
        let (key, is_begin) = match MarkerEvent::parse(&marker) {
            MarkerEvent::Begin { key, .. } => (key, true),
            MarkerEvent::End(key) => (key, false),
            _ => return,
        };
        let record = SavedRecord::new(time_ns, cpu, record);
        self.pending_markers.push(PendingMarker {
            record,
            key,
            is_begin,
        });
    }

    /// Applies the pending markers before `until_ns` to `open_phases`, in time order.
    fn pair_markers(&mut self, until_ns: u64) {
        self.pending_markers
            .sort_by_key(|marker| marker.record.time_ns);
        let count = self
            .pending_markers
            .partition_point(|marker| marker.record.time_ns < until_ns);
        for marker in self.pending_markers.drain(..count) {
            if !marker.is_begin {
                self.open_phases.end(&marker.key);
            } else if !self.open_phases.begin(marker.key, marker.record) {
                self.dropped_marker_count += 1;
            }
        }
    }

    /// Drops the suspends after which the system has been awake for longer than any sampling period.
    fn drop_old_suspends(&mut self) {
        let mut earliest_ns = self.round_time_ns.saturating_sub(MAX_PERIOD_NS);
        let last_old_index = self.suspends.iter().rposition(|suspend| {
            let is_old = suspend.end < earliest_ns;
            earliest_ns = earliest_ns.saturating_sub(suspend.end - suspend.start);
            is_old
        });
        self.suspends
            .drain(..last_old_index.map_or(0, |index| index + 1));
    }

    /// Returns frames that restore the state in a reader.
    fn into_frames(mut self) -> Vec<Frame> {
        let mut records: Vec<_> = self.open_phases.drain().collect();
        records.extend(self.pending_markers.into_iter().map(|marker| marker.record));
        records.extend(self.running_tasks.into_values());
        records.sort_by_key(|record| (record.cpu, record.time_ns));

        let mut round = Vec::new();
        for records in records.chunk_by(|record, next| record.cpu == next.cpu) {
            let mut encoder = BlockEncoder::default();
            encoder.stats.dropped = mem::take(&mut self.dropped_marker_count);
            for record in records {
                encoder.add_record(record.kind, record.time_ns, &record.numbers, &record.text);
            }
            encoder.write_block(records[0].cpu, &mut round);
        }
        let mut frames: Vec<_> = self.suspends.iter().map(Frame::from_suspend).collect();
        if !round.is_empty() {
            frames.push(Frame::new(FrameKind::BLOCKS, self.round_time_ns, round));
        }
        frames
    }
}

/// The end of a recording.
pub struct History {
    duration_ns: u64,
    frames: VecDeque<Frame>,
    saved: SavedState,
}

impl History {
    /// Makes a history that covers at least the last `duration_ns`.
    pub fn new(duration_ns: u64) -> Self {
        let (frames, saved) = Default::default();
        Self {
            duration_ns,
            frames,
            saved,
        }
    }

    /// Returns when the kept part starts, if the recording ends at `end_ns`.
    pub fn get_start_ns(&self, end_ns: u64) -> u64 {
        end_ns.saturating_sub(self.duration_ns)
    }

    /// Adds a frame of a recording that ends no earlier than `min_end_ns`.
    pub fn add_frame(&mut self, frame: Frame, min_end_ns: u64) -> Result<()> {
        // A frame can have records later than its own time, but not later than the next round's.
        let start_ns = self.get_start_ns(min_end_ns);
        while self
            .frames
            .get(2)
            .is_some_and(|later| later.time_ns < start_ns)
            && let Some(oldest) = self.frames.pop_front()
        {
            self.saved.add_frame(&oldest)?;
        }
        self.frames.push_back(frame);
        Ok(())
    }

    /// Returns the frames to write: the saved state, and then those that were kept.
    pub fn into_frames(self) -> impl Iterator<Item = Frame> {
        self.saved.into_frames().into_iter().chain(self.frames)
    }
}
