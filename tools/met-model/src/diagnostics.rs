// SPDX-License-Identifier: GPL-2.0

//! Problems that a reader found in a recording, and that concern no particular time.

use crate::{abi::record::BlockStats, Cause};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// A kind of problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// The file ends early or is damaged.
    Truncated,
    /// The recording has only the rates of `met_tracks`.
    RatesOnly,
    /// No header names some columns.
    UnnamedColumns,
    /// Samples are named after a header that follows them.
    LateHeader,
    /// No header confirms the selection after lost data.
    UnconfirmedSelection,
    /// Samples are out of order.
    OutOfOrder,
    /// Lost samples cannot be detected at all.
    NoTimeUnit,
    /// Lost samples cannot be detected after the last header.
    UncheckedEnd,
    /// Several trace buffers have the same samples.
    DuplicateBuffers,
    /// Lines that look like samples are part of a marker.
    SampleInMarker,
}

impl Warning {
    fn get_message(self) -> &'static str {
        match self {
            Self::Truncated => {
                "The file is cut short or damaged, as by a kill or a full disk. The data before \
                 that point was read."
            }
            Self::RatesOnly => "The recording has only the rates of met_tracks, so totals are estimates.",
            Self::UnnamedColumns => "No header names the counters that are shown as numbered columns.",
            Self::LateHeader => {
                "The first samples are named after a later header, in a format that does not say \
                 whether the selection was the same."
            }
            Self::UnconfirmedSelection => {
                "No header follows the lost samples, so later samples are named like earlier ones."
            }
            Self::OutOfOrder => {
                "Samples are out of order, as in concatenated files. Samples in both files count twice."
            }
            Self::NoTimeUnit => {
                "The trace clock does not count seconds and the lines have no sequence numbers, so \
                 lost samples cannot be detected."
            }
            Self::UncheckedEnd => {
                "The trace clock does not count seconds, so samples that an event filter dropped \
                 after the last header cannot be detected."
            }
            Self::DuplicateBuffers => "Several buffers hold the same PMU's samples. The fullest was read.",
            Self::SampleInMarker => "Lines that look like samples were read as the text of a marker.",
        }
    }

    fn affects_counts(self) -> bool {
        !matches!(
            self,
            Self::UncheckedEnd | Self::DuplicateBuffers | Self::SampleInMarker
        )
    }
}

/// All problems of one recording.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Diagnostics {
    /// How many events of any kind the trace buffer lost, if it lost some. 0 if the count is unknown.
    pub lost_event_count: Option<u64>,
    /// How many ticks took no sample. Their counts are in later samples.
    pub skipped_tick_count: u64,
    /// How many switches, markers and tracepoints were dropped while samples were kept.
    pub dropped_event_count: u64,
    /// The number of the last line, if that has no newline and was ignored.
    pub unterminated_line: Option<u64>,
    /// The names of sample events that the reader does not know, such as MET's `ms_emi`.
    pub skipped_event_names: BTreeSet<String>,
    /// The other problems.
    pub warnings: BTreeSet<Warning>,
}

impl Diagnostics {
    /// Records that the trace buffer lost `count` events, or an unknown number if it is 0.
    pub fn add_lost_events(&mut self, count: u64) {
        self.lost_event_count = Some(self.lost_event_count.unwrap_or(0).saturating_add(count));
    }

    /// Records the losses that `/dev/met` reports for one block.
    pub fn add_block_stats(&mut self, stats: BlockStats) {
        self.dropped_event_count = self.dropped_event_count.saturating_add(stats.dropped);
        if stats.lost > 0 {
            self.add_lost_events(stats.lost);
        }
    }

    /// Returns why every value of the recording is incomplete, if it is.
    pub fn find_count_loss(&self) -> Option<Cause> {
        let has_loss = self.lost_event_count.is_some()
            || self.unterminated_line.is_some()
            || self.warnings.iter().any(|warning| warning.affects_counts());
        has_loss.then_some(Cause::LostData)
    }

    /// Returns why the values of every phase and task are incomplete, if they are.
    pub fn find_event_loss(&self) -> Option<Cause> {
        let dropped = (self.dropped_event_count > 0).then_some(Cause::LostEvents);
        self.find_count_loss().or(dropped)
    }

    /// Returns a sentence for each problem.
    pub fn format_messages(&self) -> Vec<String> {
        let mut messages = Vec::new();
        if let Some(count) = self.lost_event_count {
            let count = if count == 0 {
                "some".into()
            } else {
                count.to_string()
            };
            messages.push(format!(
                "The trace buffer lost {count} events, so totals may be too low."
            ));
        }
        if let count @ 1.. = self.dropped_event_count {
            messages.push(format!(
                "{count} switches, markers or other events were lost, but no counts. \
                 Phases and tasks are incomplete."
            ));
        }
        if let count @ 1.. = self.skipped_tick_count {
            messages.push(format!(
                "{count} ticks were skipped. Their counts are in the samples that follow."
            ));
        }
        if let Some(line) = self.unterminated_line {
            messages.push(format!(
                "Line {line} has no end and may be cut off, so it was left out."
            ));
        }
        if !self.skipped_event_names.is_empty() {
            let names = Vec::from_iter(self.skipped_event_names.iter().cloned()).join(", ");
            messages.push(format!(
                "metctl cannot read these sample events, and skipped them: {names}."
            ));
        }
        messages.extend(
            self.warnings
                .iter()
                .map(|warning| warning.get_message().into()),
        );
        messages
    }
}
