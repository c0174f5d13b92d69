// SPDX-License-Identifier: GPL-2.0

//! An index of the headers of version 1 and of MET, each of which can describe many streams.

use super::streams::MAX_STREAMS;
use crate::header::{Header, SampleKind};
use anyhow::{ensure, Result};
use std::collections::HashMap;

/// Headers by the name of their PMU, each with its sequence number.
type HeadersByPmu = HashMap<Option<String>, (u64, Header)>;

/// At most one header for each kind of sample, CPU and PMU.
#[derive(Default)]
pub(super) struct HeaderTable {
    headers: HashMap<(SampleKind, Option<u32>), HeadersByPmu>,
    header_count: usize,
    next_sequence_number: u64,
}

impl HeaderTable {
    /// Returns the header with the same kind, CPU and PMU as `header`.
    pub fn get_counterpart(&self, header: &Header) -> Option<&Header> {
        Some(
            &self
                .headers
                .get(&(header.kind, header.cpu))?
                .get(&header.pmu)?
                .1,
        )
    }

    /// Adds `header`, in place of its counterpart if it has one.
    pub fn insert(&mut self, header: Header) -> Result<()> {
        let headers = self.headers.entry((header.kind, header.cpu)).or_default();
        let replaced = headers.insert(header.pmu.clone(), (self.next_sequence_number, header));
        self.next_sequence_number += 1;
        self.header_count += usize::from(replaced.is_none());
        ensure!(
            self.header_count <= MAX_STREAMS,
            "the recording has more than {MAX_STREAMS} pairs of a PMU and a CPU"
        );
        Ok(())
    }

    /// Returns the headers that describe the samples of `kind` and `pmu` on `cpu`, oldest first.
    pub fn find_headers(&self, kind: SampleKind, pmu: Option<&str>, cpu: u32) -> Vec<&Header> {
        let mut entries = Vec::new();
        for headers in [Some(cpu), None]
            .iter()
            .filter_map(|&cpu| self.headers.get(&(kind, cpu)))
        {
            match pmu {
                Some(pmu) => entries.extend(
                    [Some(pmu.into()), None]
                        .iter()
                        .filter_map(|it| headers.get(it)),
                ),
                None => entries.extend(headers.values()),
            }
        }
        entries.sort_unstable_by_key(|(sequence_number, _)| sequence_number);
        entries.into_iter().map(|(_, header)| header).collect()
    }
}
