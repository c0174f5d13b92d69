// SPDX-License-Identifier: GPL-2.0

//! Merges the records of all CPUs in time order.

use super::record::{Block, RawRecord};
use anyhow::{ensure, Context, Result};
use met_model::MAX_CPUS;
use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
    mem,
};

/// The records of a block are due, whatever their timestamps, once it is this many rounds old.
const MAX_BLOCK_AGE: u64 = 3;

struct QueuedBlock {
    bytes: Vec<u8>,
    is_continuation: bool,
    round: u64,
}

/// The unread blocks of one CPU.
#[derive(Default)]
struct CpuQueue {
    blocks: VecDeque<QueuedBlock>,
    /// The offset of the next record in the first block.
    offset: usize,
    /// The time of the previous record.
    time_ns: u64,
    /// For each stream that the block has described, its index in the recording.
    streams: Vec<usize>,
}

/// A record, in the context of its block.
pub(super) struct MergedRecord<'a> {
    pub record: RawRecord<'a>,
    pub cpu: u32,
    pub time_ns: u64,
    /// The streams that the block has described so far. The consumer appends to it.
    pub streams: &'a mut Vec<usize>,
}

#[derive(Default)]
pub(super) struct BlockMerger {
    /// Indexed by CPU.
    queues: Vec<CpuQueue>,
    /// The CPUs whose queues are not empty.
    pending_cpus: Vec<u32>,
}

impl CpuQueue {
    /// Consumes the records up to `limit_ns`, and returns the time of the next one if there is one.
    /// `round` is the current round: old blocks are consumed whole, so that a corrupt timestamp
    /// cannot stall the merge.
    #[inline]
    fn consume_until(
        &mut self,
        cpu: u32,
        limit_ns: u64,
        round: u64,
        consume: &mut impl FnMut(MergedRecord<'_>) -> Result<()>,
    ) -> Result<Option<u64>> {
        while let Some(block) = self.blocks.front() {
            if self.offset == 0 && !block.is_continuation {
                self.time_ns = 0;
                self.streams.clear();
            }
            let is_overdue = block.round + MAX_BLOCK_AGE <= round;
            let mut rest = &block.bytes[self.offset..];
            while !rest.is_empty() {
                let offset = block.bytes.len() - rest.len();
                let record =
                    RawRecord::take(&mut rest).context("a record is truncated or invalid")?;
                let time_ns = self.time_ns.wrapping_add(record.get_number(0));
                if time_ns > limit_ns && !is_overdue {
                    self.offset = offset;
                    return Ok(Some(time_ns));
                }
                self.time_ns = time_ns;
                let streams = &mut self.streams;
                consume(MergedRecord {
                    record,
                    cpu,
                    time_ns,
                    streams,
                })?;
            }
            self.blocks.pop_front();
            self.offset = 0;
        }
        Ok(None)
    }
}

impl BlockMerger {
    /// Queues `block`, which belongs to the round with the number `round`.
    pub fn add_block(&mut self, block: &Block<'_>, round: u64) -> Result<()> {
        let cpu = block.cpu;
        ensure!(
            cpu < MAX_CPUS,
            "a block is from CPU {cpu}; CPU numbers must be below {MAX_CPUS}"
        );
        if cpu as usize >= self.queues.len() {
            self.queues.resize_with(cpu as usize + 1, CpuQueue::default);
        }
        let blocks = &mut self.queues[cpu as usize].blocks;
        self.pending_cpus.extend(blocks.is_empty().then_some(cpu));
        blocks.push_back(QueuedBlock {
            bytes: block.bytes.into(),
            is_continuation: block.is_continuation,
            round,
        });
        Ok(())
    }

    /// Passes the records up to `until_ns` to `consume`, in time order. `round` is the current round.
    #[inline]
    pub fn merge_until(
        &mut self,
        until_ns: u64,
        round: u64,
        mut consume: impl FnMut(MergedRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut heap: BinaryHeap<_> = self
            .pending_cpus
            .drain(..)
            .map(|cpu| Reverse((0, cpu)))
            .collect();
        let mut current = heap.pop();
        while let Some(Reverse((_, cpu))) = current {
            let limit_ns = heap
                .peek()
                .map_or(until_ns, |&Reverse((time_ns, _))| time_ns);
            let next_ns =
                self.queues[cpu as usize].consume_until(cpu, limit_ns, round, &mut consume)?;
            current = match next_ns {
                // Another CPU is earlier. Swapping with it costs half as much as a push and a pop.
                Some(next_ns) if next_ns <= until_ns => heap
                    .peek_mut()
                    .map(|mut first| mem::replace(&mut *first, Reverse((next_ns, cpu)))),
                _ => {
                    self.pending_cpus.extend(next_ns.and(Some(cpu)));
                    heap.pop()
                }
            };
        }
        Ok(())
    }
}
