// SPDX-License-Identifier: GPL-2.0

//! The tracks of one counter or metric.
//!
//! Perfetto shows a value from its timestamp until the next value. So a value gets the start of the
//! time that it covers, and two more tracks are 1 where it is absent or an estimate.

use super::packets::{PacketWriter, Track, TrackKind, TrackUuid};
use met_analysis::intersect;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Flag {
    Gap,
    Estimated,
}

/// A value track and its flag tracks.
pub(super) struct Series {
    uuid: TrackUuid,
    name: String,
    parent: TrackUuid,
    rank: u32,
    /// By [`Flag`]. A flag's track exists from its first use.
    flag_uuids: [Option<TrackUuid>; 2],
    /// The end of the latest value. Before the first value, the start of the first missing one.
    end_ns: Option<u64>,
    /// The latest value in the window.
    latest_value: Option<f64>,
    /// Whether a value is known to be missing since `end_ns`.
    is_interrupted: bool,
    /// The longest time after the latest value that is timestamp jitter and no gap.
    tolerance_ns: u64,
    estimated_since_ns: Option<u64>,
}

impl Series {
    /// Describes the value track as a child of `parent`. Children are ordered by `index`.
    pub fn new(
        writer: &mut PacketWriter,
        parent: TrackUuid,
        index: usize,
        name: String,
        description: &str,
    ) -> Self {
        let rank = 3 * index as u32;
        let track = Track {
            name: &name,
            description,
            parent: Some(parent),
            rank,
            kind: TrackKind::Counter,
        };
        Self {
            uuid: writer.add_track(0, track),
            name,
            parent,
            rank,
            flag_uuids: [None; 2],
            end_ns: None,
            latest_value: None,
            is_interrupted: false,
            tolerance_ns: 0,
            estimated_since_ns: None,
        }
    }

    /// Notes that there is no value from the latest one, or else from `start_ns`, until the next.
    #[inline]
    pub fn interrupt(&mut self, start_ns: u64) {
        self.end_ns.get_or_insert(start_ns);
        self.is_interrupted = true;
    }

    /// Returns `value` with its track, for the caller to write.
    #[inline]
    pub fn set_value(&mut self, value: f64) -> (TrackUuid, f64) {
        self.latest_value = Some(value);
        (self.uuid, value)
    }

    /// Updates the flag tracks for a value that covers `time`.
    #[inline]
    pub fn advance(
        &mut self,
        writer: &mut PacketWriter,
        time: &Range<u64>,
        tolerance_ns: u64,
        is_estimate: bool,
    ) {
        let hole_ns = time.start.saturating_sub(self.end_ns.unwrap_or(time.start));
        if self.is_interrupted || hole_ns > tolerance_ns {
            self.end_gap(writer, time.start);
        }
        if is_estimate {
            self.estimated_since_ns.get_or_insert(time.start);
        } else if self.estimated_since_ns.is_some() {
            self.end_estimate(writer, time.start);
        }
        (self.end_ns, self.tolerance_ns) = (Some(time.end), tolerance_ns);
    }

    /// Ends the tracks at `end_ns`, the end of the recording's last reading.
    pub fn finish(&mut self, writer: &mut PacketWriter, end_ns: u64) {
        let Some(value_end_ns) = self.end_ns else {
            return;
        };
        // The PMUs of a recording stop one after the other.
        if self.is_interrupted || end_ns.saturating_sub(value_end_ns) / 4 > self.tolerance_ns {
            self.end_gap(writer, end_ns);
        }
        self.end_estimate(writer, end_ns);
        // A trace ends with its last event, so the last value would otherwise have no width.
        if let Some(value) = self.latest_value {
            writer.add_counter_values(end_ns, &mut [(self.uuid, value)]);
        }
    }

    #[cold]
    fn end_gap(&mut self, writer: &mut PacketWriter, end_ns: u64) {
        self.is_interrupted = false;
        if let Some(start_ns) = self.end_ns.filter(|&start_ns| start_ns < end_ns) {
            self.end_estimate(writer, start_ns);
            self.write_flag(writer, Flag::Gap, start_ns..end_ns);
        }
    }

    #[cold]
    fn end_estimate(&mut self, writer: &mut PacketWriter, end_ns: u64) {
        if let Some(start_ns) = self.estimated_since_ns.take() {
            self.write_flag(writer, Flag::Estimated, start_ns..end_ns);
        }
    }

    /// Sets the track of `flag` to 1 for `time`.
    fn write_flag(&mut self, writer: &mut PacketWriter, flag: Flag, time: Range<u64>) {
        if intersect(&time, &writer.window).is_empty() {
            return;
        }
        let (suffix, description) = match flag {
            Flag::Gap => (
                "gap",
                "1 while the track above has no value, and only repeats its last one.",
            ),
            Flag::Estimated => (
                "estimated",
                "1 while the track above is an estimate from multiplexed counts.",
            ),
        };
        let uuid = *self.flag_uuids[flag as usize].get_or_insert_with(|| {
            let (name, rank) = (
                &format!("{} {suffix}", self.name),
                self.rank + 1 + flag as u32,
            );
            writer.add_track(
                0,
                Track {
                    name,
                    description,
                    parent: Some(self.parent),
                    rank,
                    kind: TrackKind::Counter,
                },
            )
        });
        writer.add_counter_values(time.start, &mut [(uuid, 1.0)]);
        if time.end <= writer.window.end {
            writer.add_counter_values(time.end, &mut [(uuid, 0.0)]);
        }
    }
}
