// SPDX-License-Identifier: GPL-2.0

//! Instant markers, gaps and lost data, in bounded memory.

use met_analysis::{Loss, Summary};
use met_model::{to_printable, Cause, Marker, MarkerEvent, Scope};
use serde::Serialize;
use std::{collections::BTreeMap, ops::Range};

const MAX_MARKER_COUNT: usize = 4000;
const MAX_MARKER_LENGTH: usize = 200;

/// How many losses all scopes keep together, and how many one scope keeps at least.
const MAX_LOSS_COUNT: usize = 20_000;
const MIN_LOSSES_PER_SCOPE: usize = 16;

/// `Annotation` in `model.js`. Times are in ns from the start of the recording.
#[derive(Serialize)]
pub(super) struct Annotation {
    from: i64,
    to: i64,
    text: String,
}

impl Annotation {
    pub(super) fn new(time: &Range<u64>, text: String, summary: &Summary) -> Self {
        let [from, to] =
            [time.start, time.end].map(|it| it.wrapping_sub(summary.span.start).cast_signed());
        Self { from, to, text }
    }
}

/// The markers that are not phases. If there are too many, each time cell keeps its first.
#[derive(Default)]
pub(super) struct MarkerList {
    pub(super) markers: Vec<Annotation>,
    pub(super) omitted_count: usize,
}

impl MarkerList {
    pub(super) fn add_marker(&mut self, marker: &Marker<'_>, summary: &Summary) {
        let (window, time_ns) = (&summary.window, marker.time_ns);
        let text = match MarkerEvent::parse(marker) {
            _ if !window.contains(&time_ns) => return,
            MarkerEvent::Instant(text) => to_printable(text),
            MarkerEvent::Counter { name, value, .. } => format!("{} = {value}", to_printable(name)),
            MarkerEvent::Begin { .. } | MarkerEvent::End(_) => return,
        };
        let text = text.chars().take(MAX_MARKER_LENGTH).collect();
        self.markers
            .push(Annotation::new(&(time_ns..time_ns), text, summary));
        if self.markers.len() > MAX_MARKER_COUNT {
            let cell_ns = (window.end - window.start) / (MAX_MARKER_COUNT as u64 / 2) + 1;
            self.markers.sort_by_key(|marker| marker.from);
            self.markers
                .dedup_by_key(|marker| marker.from.cast_unsigned() / cell_ns);
            self.omitted_count += MAX_MARKER_COUNT + 1 - self.markers.len();
        }
    }
}

/// Each scope's gaps and lost data. If there are too many, the closest are joined, so that a range
/// with a loss always has its mark.
#[derive(Default)]
pub(super) struct LossTable {
    losses: BTreeMap<Scope, Vec<Annotation>>,
}

/// Joins at least half of `losses` to their predecessors.
fn join_closest_losses(losses: &mut Vec<Annotation>) {
    losses.sort_by_key(|loss| loss.from);
    let mut distances: Vec<_> = losses
        .array_windows()
        .map(|[first, second]| second.from.saturating_sub(first.to))
        .collect();
    let index = distances.len() / 2;
    let max_distance = *distances.select_nth_unstable(index).1;
    losses.dedup_by(|next, previous| {
        let is_close = next.from.saturating_sub(previous.to) <= max_distance;
        if is_close {
            (previous.to, previous.text) = (previous.to.max(next.to), "several losses".into());
        }
        is_close
    });
}

impl LossTable {
    pub(super) fn add_loss(&mut self, loss: &Loss, summary: &Summary) {
        let (window, span) = (&summary.window, &summary.span);
        let is_before = loss.time.end < window.start && window.start > span.start;
        if is_before || (loss.time.start > window.end && window.end < span.end) {
            return;
        }
        let capacity =
            (MAX_LOSS_COUNT / summary.registry.contexts.len().max(1)).max(MIN_LOSSES_PER_SCOPE);
        let text = if loss.cause == Cause::Gap {
            &loss.reason
        } else {
            "lost data"
        };
        let losses = self.losses.entry(loss.scope.clone()).or_default();
        losses.push(Annotation::new(&loss.time, text.into(), summary));
        if losses.len() > capacity {
            join_closest_losses(losses);
        }
    }

    /// Returns each scope's name with its losses.
    pub(super) fn encode(self) -> Vec<(String, Vec<Annotation>)> {
        self.losses
            .into_iter()
            .map(|(scope, losses)| (scope.to_string(), losses))
            .collect()
    }
}
