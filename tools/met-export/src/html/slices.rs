// SPDX-License-Identifier: GPL-2.0

//! Tracks of named slices, in the form that `slices.js` reads for both tasks and phases.

use super::buckets::TimeEncoder;
use serde::Serialize;
use std::{collections::HashMap, hash::Hash, ops::Range};

/// `TrackData` in `slices.js`.
#[derive(Serialize)]
pub(super) struct EncodedTrack {
    title: String,
    /// The CPU of a track of tasks.
    cpu: Option<u32>,
    /// Each slice's encoded time, and the index of its name.
    slices: Vec<(i64, u64, usize)>,
}

impl EncodedTrack {
    /// `slices` has each slice's time and the index of its name, in ascending order of time.
    pub(super) fn new(
        title: String,
        cpu: Option<u32>,
        slices: impl Iterator<Item = (Range<u64>, usize)>,
        origin_ns: u64,
    ) -> Self {
        let mut encoder = TimeEncoder::new(origin_ns);
        let encode_slice = |(time, name_index)| {
            let (distance_ns, length_ns) = encoder.encode(&time);
            (distance_ns, length_ns, name_index)
        };
        let slices = slices.map(encode_slice).collect();
        Self { title, cpu, slices }
    }
}

/// Numbers keys in the order of their first use.
pub(super) struct KeyTable<K> {
    pub(super) keys: Vec<K>,
    indices: HashMap<K, usize>,
}

impl<K: Copy + Eq + Hash> KeyTable<K> {
    pub(super) fn new() -> Self {
        Self {
            keys: Vec::new(),
            indices: HashMap::new(),
        }
    }

    pub(super) fn intern_key(&mut self, key: K) -> usize {
        *self.indices.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })
    }
}
