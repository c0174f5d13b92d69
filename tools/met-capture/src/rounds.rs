// SPDX-License-Identifier: GPL-2.0

//! Reads rounds from a back end, and detects the suspends between them.

use crate::backend::{Backend, ClockReading};
use anyhow::Result;
use met_trace::binary::{parse_blocks, Frame, FrameKind};
use std::{cmp::Reverse, ops::Range};

/// A smaller change of the suspended time is an error of measurement.
const MIN_SUSPEND_NS: u64 = 500_000;

/// The records of all CPUs since the previous round.
pub struct Round {
    /// The suspends since the previous round, in time order.
    pub suspends: Vec<Range<u64>>,
    pub blocks: Frame,
}

impl Round {
    /// Returns its frames in the order of a file.
    pub fn to_frames(&self) -> impl Iterator<Item = Frame> {
        let suspends = self.suspends.iter().map(Frame::from_suspend);
        suspends.chain([self.blocks.clone()])
    }
}

pub struct RoundReader {
    buffer: Vec<u8>,
    /// The clock at the end of the previous round.
    previous_clock: ClockReading,
}

impl RoundReader {
    /// Makes a reader for a back end that is about to start.
    pub fn new(backend: &dyn Backend) -> Result<Self> {
        let (buffer, previous_clock) = (Vec::new(), backend.read_clock()?);
        Ok(Self {
            buffer,
            previous_clock,
        })
    }

    pub fn read_round(&mut self, backend: &dyn Backend) -> Result<Round> {
        let start = backend.read_clock()?;
        let mut bytes = backend.read_round(&mut self.buffer)?;
        let end = backend.read_clock()?;
        if end.suspended_ns >= start.suspended_ns + MIN_SUSPEND_NS {
            // This thread may have been frozen after its read, before the records around the suspend.
            bytes.extend(backend.read_round(&mut self.buffer)?);
        }
        let previous = std::mem::replace(&mut self.previous_clock, end);
        let suspends = match end.suspended_ns.saturating_sub(previous.suspended_ns) {
            ..MIN_SUSPEND_NS => Vec::new(),
            duration_ns => locate_suspends(&bytes, previous.boot_ns..end.boot_ns, duration_ns)?,
        };
        let blocks = Frame::new(FrameKind::BLOCKS, start.boot_ns, bytes);
        Ok(Round { suspends, blocks })
    }
}

/// Assigns `duration_ns` of suspend to the longest interval of `time` in which `round` has no record.
/// If that is too short, the system was suspended repeatedly, and the next longest get the rest.
fn locate_suspends(
    round: &[u8],
    time: Range<u64>,
    mut duration_ns: u64,
) -> Result<Vec<Range<u64>>> {
    let mut times_ns = vec![time.start, time.end];
    for block in parse_blocks(round)? {
        let record_times_ns = block.iter_records().map(|(time_ns, _)| time_ns);
        times_ns.extend(record_times_ns.filter(|time_ns| time.contains(time_ns)));
    }
    times_ns.sort_unstable();
    let mut intervals: Vec<_> = times_ns
        .array_windows()
        .map(|&[start, end]| start..end)
        .collect();
    intervals.sort_by_key(|interval| Reverse(interval.end - interval.start));

    let mut suspends = Vec::new();
    for interval in intervals {
        let length_ns = duration_ns.min(interval.end - interval.start);
        if length_ns < MIN_SUSPEND_NS {
            break;
        }
        suspends.push(interval.start..interval.start + length_ns);
        duration_ns -= length_ns;
    }
    suspends.sort_by_key(|suspend| suspend.start);
    Ok(suspends)
}
