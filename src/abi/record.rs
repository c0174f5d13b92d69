// SPDX-License-Identifier: GPL-2.0

//! The records of `/dev/met`, as `Documentation/recorder.rst` has them. metctl uses this file too.
//!
//! A record is a byte with its kind above the width of its numbers, a byte with their count, the
//! numbers, and text of the length that the last one gives. Only a sample has no text.

/// The version of the records that `/dev/met` writes until a command selects another.
pub const DEFAULT_VERSION: u32 = 3;

/// The newest version, which adds process IDs and [`kind::TASK`].
pub const NEWEST_VERSION: u32 = 4;

/// The kinds of record, each with its numbers and then its text.
///
/// Inside a block, the first number is the time since the previous record, or since boot.
pub mod kind {
    /// Time, stream, interval, counts. Further counts belong to the streams that follow it.
    pub const SAMPLE: u8 = 1;
    /// Time, stream, interval, skipped, missing, whether a gap starts, counts; the gap's reason.
    pub const IRREGULAR: u8 = 2;
    /// Time; the description of the block's next stream.
    pub const STREAM: u8 = 3;
    /// Time, two thread IDs with priorities, the first task's state, two process IDs; two names.
    pub const SWITCH: u8 = 4;
    /// Time, two thread IDs with priorities, the second task's CPU, two process IDs; two names.
    pub const WAKING: u8 = 5;
    /// Time, thread ID, process ID; the task's name and its text.
    pub const MARKER: u8 = 6;
    /// Time; why a command failed.
    pub const ERROR: u8 = 7;
    /// CPU, its [`super::BlockStats`], whether it continues the CPU's previous block; its records.
    pub const BLOCK: u8 = 8;
    /// Time, one of [`super::task_event`], thread ID, process ID; the task's name.
    pub const TASK: u8 = 9;
    /// Time, stream, time enabled, time running, counts. The module does not write this.
    #[allow(dead_code)]
    pub const TIMED_SAMPLE: u8 = 10;
}

/// What a [`kind::TASK`] record says about its task.
pub mod task_event {
    /// It was running on the CPU when the recording started.
    pub const RUNNING: u64 = 0;
    /// It has replaced its program.
    pub const EXEC: u64 = 1;
    /// It has just been created. The module does not write this.
    #[allow(dead_code)]
    pub const FORK: u64 = 2;
}

/// How many samples and events one block has, and how many it lacks.
#[derive(Clone, Copy, Default)]
pub struct BlockStats {
    /// Samples that were written.
    pub samples: u64,
    /// Ticks without a sample, whose counts are in the next one.
    pub skipped: u64,
    /// How many of those ticks were skipped because the buffer was full.
    pub deferred: u64,
    /// Switches, wake-ups, markers and task events that were dropped because the buffer was full.
    pub dropped: u64,
    /// Samples that were dropped because the buffer was full, and may have ended their stream.
    pub lost: u64,
    /// Gaps that started.
    pub gaps: u64,
}

impl BlockStats {
    /// Returns the fields in the order of a block's record.
    pub fn fields_mut(&mut self) -> [&mut u64; 6] {
        [
            &mut self.samples,
            &mut self.skipped,
            &mut self.deferred,
            &mut self.dropped,
            &mut self.lost,
            &mut self.gaps,
        ]
    }
}

impl core::ops::AddAssign for BlockStats {
    fn add_assign(&mut self, mut other: Self) {
        for (total, addend) in self.fields_mut().into_iter().zip(other.fields_mut()) {
            *total = total.saturating_add(*addend);
        }
    }
}
