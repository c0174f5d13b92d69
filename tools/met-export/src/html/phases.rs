// SPDX-License-Identifier: GPL-2.0

//! The tracks and the table of phases. Each bound keeps the longest.

use super::{
    list_overall_flags,
    slices::{EncodedTrack, KeyTable},
};
use crate::number::get_marks;
use met_analysis::{intersect, GroupSummary, PhaseId, PhaseSlice, PhaseTracker, Summary};
use serde::Serialize;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    ops::Range,
};

const MAX_SLICE_COUNT: usize = 200_000;

/// How many levels of nesting have tracks, and how many tracks one level has for concurrent slices.
const MAX_DEPTH: usize = 6;
const MAX_TRACKS_PER_DEPTH: usize = 8;

/// The size of the table. It has events only if there are no metrics.
const MAX_ROW_COUNT: usize = 1000;
const MAX_EVENT_COLUMNS: usize = 8;
const MAX_TASKS_PER_ROW: usize = 3;

/// A phase, and what its label says of a slice that is only partly in the recording.
type Label = (PhaseId, &'static str);

struct Slice {
    time: Range<u64>,
    depth: usize,
    label: Label,
}

fn get_length_ns(time: &Range<u64>) -> u64 {
    time.end - time.start
}

fn get_suffix(began_before_recording: bool, is_unterminated: bool) -> &'static str {
    match (began_before_recording, is_unterminated) {
        (false, false) => "",
        (true, false) => " (began earlier)",
        (false, true) => " (did not end)",
        (true, true) => " (began earlier, did not end)",
    }
}

/// A number after the marks of its quality.
type MarkedValue = (&'static str, Option<f64>);

/// `PhaseRow` in `tables.js`.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    suffix: &'static str,
    seconds: MarkedValue,
    values: Vec<MarkedValue>,
    task_runtimes: Vec<(&'a str, MarkedValue)>,
    /// In ns from the start of the recording.
    longest_slice: Option<[u64; 2]>,
}

/// `PhaseData` in `tables.js`.
#[derive(Serialize)]
pub(super) struct EncodedPhases<'a> {
    names: Vec<String>,
    /// By name.
    suffixes: Vec<&'static str>,
    tracks: Vec<EncodedTrack>,
    pub(super) omitted_slice_count: usize,
    /// Each column's name and unit.
    columns: Vec<(&'a str, &'a str)>,
    rows: Vec<Row<'a>>,
    pub(super) omitted_row_count: usize,
}

pub(super) struct PhaseTracks<'a> {
    summary: &'a Summary,
    phases_by_name: HashMap<&'a str, &'a GroupSummary>,
    slices: Vec<Slice>,
    omitted_slice_count: usize,
    longest_slices: HashMap<&'a str, Range<u64>>,
}

impl<'a> PhaseTracks<'a> {
    pub(super) fn new(summary: &'a Summary) -> Self {
        Self {
            summary,
            phases_by_name: summary
                .phases
                .iter()
                .map(|phase| (&*phase.name, phase))
                .collect(),
            slices: Vec::new(),
            omitted_slice_count: 0,
            longest_slices: HashMap::new(),
        }
    }

    pub(super) fn add_slice(&mut self, slice: &PhaseSlice, tracker: &PhaseTracker) {
        let time = intersect(&slice.time, &self.summary.window);
        if time.is_empty() {
            return;
        }
        let phase = self
            .phases_by_name
            .get(tracker.get_name(slice.phase))
            .copied();
        if let Some(phase) = phase {
            let longest = self.longest_slices.entry(&phase.name).or_default();
            if get_length_ns(&time) > get_length_ns(longest) {
                *longest = time.clone();
            }
        }
        let began_earlier = slice.time.start < self.summary.span.start
            && phase.is_none_or(|it| it.began_before_recording);
        self.slices.push(Slice {
            time,
            depth: slice.depth,
            label: (
                slice.phase,
                get_suffix(began_earlier, slice.is_unterminated),
            ),
        });
        if self.slices.len() == 2 * MAX_SLICE_COUNT {
            self.keep_longest_slices();
        }
    }

    /// Also sorts them by descending length.
    fn keep_longest_slices(&mut self) {
        self.slices
            .sort_by_key(|slice| Reverse(get_length_ns(&slice.time)));
        self.omitted_slice_count += self.slices.len().saturating_sub(MAX_SLICE_COUNT);
        self.slices.truncate(MAX_SLICE_COUNT);
    }

    /// Gives each slice, from the longest, the first track of its depth that is free.
    fn assign_tracks(&mut self, labels: &mut KeyTable<Label>) -> Vec<EncodedTrack> {
        self.keep_longest_slices();
        // By depth and index: each slice's end and label, by its start.
        let mut tracks = BTreeMap::<_, BTreeMap<u64, (u64, Label)>>::new();
        for Slice { time, depth, label } in self.slices.drain(..) {
            let is_free = |key: &(usize, usize)| {
                let previous = tracks
                    .get(key)
                    .and_then(|track| track.range(..time.end).next_back());
                previous.is_none_or(|(_, &(end_ns, _))| end_ns <= time.start)
            };
            match (0..MAX_TRACKS_PER_DEPTH)
                .map(|index| (depth, index))
                .find(is_free)
            {
                Some(key) if depth < MAX_DEPTH => {
                    _ = tracks
                        .entry(key)
                        .or_default()
                        .insert(time.start, (time.end, label))
                }
                _ => self.omitted_slice_count += 1,
            }
        }
        let encode_track = |((depth, index), slices): ((usize, usize), BTreeMap<_, _>)| {
            let mut title = String::from("Phases");
            title.extend((depth > 0).then(|| format!(", level {}", depth + 1)));
            title.extend((index > 0).then(|| format!(" ({})", index + 1)));
            let slices = slices
                .into_iter()
                .map(|(start_ns, (end_ns, label))| (start_ns..end_ns, labels.intern_key(label)));
            EncodedTrack::new(title, None, slices, self.summary.span.start)
        };
        tracks.into_iter().map(encode_track).collect()
    }

    fn make_row(
        &self,
        phase: &'a GroupSummary,
        metric_indices: &[usize],
        sum_indices: &[usize],
    ) -> Row<'a> {
        let metrics = metric_indices.iter().map(|&index| &phase.metrics[index]);
        let sums = sum_indices
            .iter()
            .map(|&index| phase.event_sums.iter().find(|it| it.index == index));
        let rates =
            sums.map(|stats| stats.map_or(("", None), |it| (get_marks(it.quality), it.mean_rate)));
        let runtimes = phase.task_runtimes.iter().take(MAX_TASKS_PER_ROW);
        let longest_slice = self.longest_slices.get(&*phase.name);
        Row {
            name: &phase.name,
            suffix: get_suffix(phase.began_before_recording, phase.is_unterminated),
            seconds: (get_marks(phase.seconds.quality), Some(phase.seconds.number)),
            values: metrics
                .map(|it| (get_marks(it.quality), it.mean))
                .chain(rates)
                .collect(),
            task_runtimes: runtimes
                .map(|it| {
                    (
                        &*it.task,
                        (get_marks(it.seconds.quality), Some(it.seconds.number)),
                    )
                })
                .collect(),
            longest_slice: longest_slice
                .map(|it| [it.start, it.end].map(|time_ns| time_ns - self.summary.span.start)),
        }
    }

    pub(super) fn encode(mut self, tracker: &PhaseTracker) -> EncodedPhases<'a> {
        let (summary, mut labels) = (self.summary, KeyTable::new());
        let tracks = self.assign_tracks(&mut labels);

        let metric_indices: Vec<_> = list_overall_flags(summary)
            .enumerate()
            .filter_map(|(index, it)| it.then_some(index))
            .collect();
        let sums = summary
            .overall
            .event_sums
            .iter()
            .filter(|_| metric_indices.is_empty());
        let sum_indices: Vec<_> = sums
            .take(MAX_EVENT_COLUMNS)
            .map(|stats| stats.index)
            .collect();
        let metrics = metric_indices.iter().map(|&index| &summary.metrics[index]);
        let sum_columns = sum_indices
            .iter()
            .map(|&index| (&*summary.event_sums[index].name, "1/s"));

        let mut phases: Vec<_> = summary.phases.iter().enumerate().collect();
        phases
            .sort_by(|(_, left), (_, right)| right.seconds.number.total_cmp(&left.seconds.number));
        phases.truncate(MAX_ROW_COUNT);
        phases.sort_by_key(|&(index, _)| index);
        EncodedPhases {
            names: labels
                .keys
                .iter()
                .map(|&(phase, _)| tracker.get_name(phase).into())
                .collect(),
            suffixes: labels.keys.iter().map(|&(_, suffix)| suffix).collect(),
            tracks,
            omitted_slice_count: self.omitted_slice_count,
            columns: metrics
                .map(|it| (&*it.name, &*it.unit))
                .chain(sum_columns)
                .collect(),
            rows: phases
                .iter()
                .map(|(_, phase)| self.make_row(phase, &metric_indices, &sum_indices))
                .collect(),
            omitted_row_count: summary.phases.len() - phases.len(),
        }
    }
}
