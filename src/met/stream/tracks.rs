// SPDX-License-Identifier: GPL-2.0

//! The sink that writes the `met_tracks` trace system: a rate for each counter.

use super::{GapState, Span, NOMINAL_PERIOD};
use crate::rust::{mul_div, trace};
use core::{
    ffi::CStr,
    ops::{Deref, DerefMut},
};

const NSEC_PER_SEC: u64 = 1_000_000_000;

pub(crate) struct Track<T> {
    name: T,
    /// What has been counted since the last rate, unless some of that is missing.
    count: Option<u64>,
}

impl<T> Track<T> {
    pub(crate) fn new(name: T) -> Self {
        Self {
            name,
            count: Some(0),
        }
    }
}

/// `V` holds a track for each column, and then the one that shows gaps.
pub(crate) struct TracksSink<V> {
    tracks: V,
    /// The time since the last rates, and how long it must be for the next ones.
    interval: u64,
    shortest: u64,
}

impl<T: Deref<Target = CStr>, V: DerefMut<Target = [Track<T>]>> TracksSink<V> {
    pub(super) fn new(tracks: V, period: i64) -> Self {
        Self {
            tracks,
            interval: 0,
            shortest: if period == 0 { NOMINAL_PERIOD } else { period } as u64 >> 1,
        }
    }

    fn show_gap(&self, is_open: bool) {
        if let Some(track) = self.tracks.last() {
            trace::track(track.name.to_bytes(), is_open.into());
        }
    }

    #[inline(never)]
    pub(super) fn sample(&mut self, span: Span, counts: impl Iterator<Item = Option<u64>>) {
        // Just after another sample, a rate would show little but the clock's error.
        let interval = self.interval.saturating_add(span.interval());
        let is_short = span.is_exact && interval < self.shortest;
        self.interval = if is_short { interval } else { 0 };

        for (track, count) in self.tracks.iter_mut().zip(counts) {
            let count = count.zip(track.count).filter(|_| span.is_exact);
            let count = count.map(|(new, kept)| new.wrapping_add(kept));
            track.count = if is_short { count } else { Some(0) };
            let count = count.filter(|_| !is_short);
            if let Some(rate) = count.and_then(|count| mul_div(count, NSEC_PER_SEC, interval)) {
                trace::track(track.name.to_bytes(), rate.try_into().unwrap_or(i64::MAX));
            }
        }
        if span.gap != GapState::Outside {
            self.show_gap(span.gap != GapState::HasEnded);
        }
    }

    pub(super) fn end(&self) {
        self.show_gap(true);
    }
}
