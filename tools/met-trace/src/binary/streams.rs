// SPDX-License-Identifier: GPL-2.0

//! The streams of a recording, and the rows of counts in their samples.

use super::{
    merge::MergedRecord,
    record::{parse_blocks, IRREGULAR_COUNTS_INDEX, SAMPLE_COUNTS_INDEX, TIMED_COUNTS_INDEX},
};
use crate::{
    emitter::{Columns, RowTime},
    header::Header,
    names::resolve_label,
};
use anyhow::{ensure, Context, Result};
use met_model::{abi::record::kind, Counter, Metadata, Scope, MAX_COUNTERS};
use std::collections::{BTreeMap, HashMap};

/// The most distinct descriptions. Multiplexing makes about one for each counter.
const MAX_STREAMS: usize = 16 * MAX_COUNTERS;

const NO_DESCRIPTION: &str = "a sample refers to a stream that its block has not described";
const COUNT_MISMATCH: &str = "the number of counts in a sample does not match its stream's events";

/// Why the counts of a row are missing.
#[derive(Clone, Copy)]
pub(super) struct RowGap<'a> {
    pub reason: &'a [u8],
    /// Whether the gap starts with this row.
    pub is_start: bool,
}

/// The counts of one stream at one time.
pub(super) struct Row<'a> {
    pub cpu: u32,
    /// The index of its stream in the recording.
    pub stream: usize,
    pub columns: &'a mut Columns,
    pub time: RowTime,
    pub gap: Option<RowGap<'a>>,
    /// Empty where a stream ends in a gap.
    pub counts: &'a [Option<u64>],
}

#[derive(Default)]
pub(super) struct StreamTable {
    streams: Vec<Columns>,
    index_by_description: HashMap<Vec<u8>, usize>,
    /// The counts of the current row.
    counts: Vec<Option<u64>>,
}

impl StreamTable {
    /// Returns the index of the stream with `description`, which it adds if it is new.
    pub fn intern_stream(&mut self, description: &[u8]) -> Result<usize> {
        if let Some(&index) = self.index_by_description.get(description) {
            return Ok(index);
        }
        let index = self.streams.len();
        ensure!(
            index < MAX_STREAMS,
            "the recording has more than {MAX_STREAMS} streams"
        );
        self.streams
            .push(Columns::new(Header::parse_stream(description)?));
        self.index_by_description.insert(description.into(), index);
        Ok(index)
    }

    /// Passes the rows of a [`kind::SAMPLE`] or [`kind::TIMED_SAMPLE`] to `consume`: one for each
    /// stream that it has counts for.
    #[inline(always)]
    pub fn decode_sample(
        &mut self,
        sample: &MergedRecord<'_>,
        mut consume: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let record = &sample.record;
        let (mut start, running_ns) = match record.kind {
            kind::SAMPLE => (SAMPLE_COUNTS_INDEX, None),
            _ => (TIMED_COUNTS_INDEX, Some(record.get_number(3))),
        };
        let interval_ns = Some(record.get_number(2)).filter(|&interval_ns| interval_ns > 0);
        let time = RowTime {
            end_ns: sample.time_ns,
            interval_ns,
            running_ns: running_ns.filter(|&running_ns| Some(running_ns) < interval_ns),
            skipped_tick_count: Some(0),
        };
        let mut number = record.get_number(1);
        loop {
            let stream = find_stream(sample, number)?;
            let columns = &mut self.streams[stream];
            let end = start + columns.header.labels.len();
            ensure!(end <= record.number_count, COUNT_MISMATCH);
            self.counts.resize(end - start, None);
            for (count, index) in self.counts.iter_mut().zip(start..) {
                *count = Some(record.get_number(index));
            }
            let (cpu, gap, counts) = (sample.cpu, None, &self.counts[..]);
            consume(Row {
                cpu,
                stream,
                columns,
                time,
                gap,
                counts,
            })?;
            if end == record.number_count {
                return Ok(());
            }
            (start, number) = (end, number + 1);
        }
    }

    /// Decodes a [`kind::IRREGULAR`] record.
    pub fn decode_irregular<'a>(&'a mut self, sample: &MergedRecord<'a>) -> Result<Row<'a>> {
        let record = sample.record;
        let [number, interval_ns, skipped_tick_count, missing_mask, starts_gap] =
            std::array::from_fn(|index| record.get_number(index + 1));
        let stream = find_stream(sample, number)?;
        let columns = &mut self.streams[stream];
        let get_count = |(column, index)| {
            let is_missing = missing_mask.checked_shr(column).unwrap_or(0) & 1 != 0;
            (!is_missing).then(|| record.get_number(index))
        };
        self.counts.clear();
        self.counts.extend(
            (0..)
                .zip(IRREGULAR_COUNTS_INDEX..record.number_count)
                .map(get_count),
        );
        ensure!(
            [0, columns.header.labels.len()].contains(&self.counts.len()),
            COUNT_MISMATCH
        );
        let (reason, is_start) = (record.text, starts_gap != 0);
        Ok(Row {
            cpu: sample.cpu,
            stream,
            columns,
            time: RowTime {
                skipped_tick_count: Some(skipped_tick_count),
                ..RowTime::new(sample.time_ns, (interval_ns > 0).then_some(interval_ns))
            },
            gap: (!reason.is_empty()).then_some(RowGap { reason, is_start }),
            counts: &self.counts,
        })
    }
}

/// Returns the index in the recording of the stream with `number` in the block of `sample`.
#[inline]
fn find_stream(sample: &MergedRecord<'_>, number: u64) -> Result<usize> {
    let stream = usize::try_from(number)
        .ok()
        .and_then(|number| sample.streams.get(number));
    stream.copied().context(NO_DESCRIPTION)
}

/// Returns a counter for each event of `metadata` in each scope that `first_round` describes. That
/// includes the events that multiplexing has not scheduled yet.
pub fn list_expected_counters(first_round: &[u8], metadata: &Metadata) -> Result<Vec<Counter>> {
    let mut pmu_by_scope = BTreeMap::new();
    for block in parse_blocks(first_round)? {
        for (_, record) in block
            .iter_records()
            .filter(|(_, record)| record.kind == kind::STREAM)
        {
            let header = Header::parse_stream(record.text)?;
            pmu_by_scope.insert(header.scope.clone(), header.get_pmu_name().to_owned());
        }
    }
    let mut counters = Vec::new();
    for (scope, pmu) in &pmu_by_scope {
        for event in metadata.events.iter().filter(|event| event.pmu == *pmu) {
            let label = resolve_label(&event.label, scope);
            counters.push(Counter::new(Scope::parse(scope), pmu, &label, &event.event));
        }
    }
    Ok(counters)
}
