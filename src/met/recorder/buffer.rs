// SPDX-License-Identifier: GPL-2.0

//! One CPU's records, until the reader swaps an empty block for them.

use crate::{
    abi::record::{kind, BlockStats},
    rust::{cpu::with_irqs_off, store_word, sync::RawSpinLock, timer::since_boot_fast, zeroed},
};
use core::mem::{swap, take};
use kernel::{prelude::*, static_lock_class};

/// The block's own record has the CPU, the statistics and the length, at the full width.
const HEAD_NUMBERS: u8 = 8;
const HEAD: usize = 2 + 8 * HEAD_NUMBERS as usize;

/// More than any record has without its text.
const MAX_NUMBERS: usize = 512;

/// What only a stream's last samples may use.
const RESERVE: usize = 64 << 10;

pub(in crate::met) struct Buffer(pub(super) RawSpinLock<Block>);

pub(super) struct Block {
    bytes: KVVec<u8>,
    length: usize,
    /// That of the last record.
    time: i64,
    /// Tells this block from those before it.
    pub(super) number: u64,
    /// How many it describes.
    pub(super) streams: u64,
    pub(super) stats: BlockStats,
}

/// Appends numbers of one width.
pub(super) struct Numbers<'a> {
    rest: &'a mut [u8],
    width: usize,
}

impl Numbers<'_> {
    #[inline(always)]
    pub(super) fn push(&mut self, number: u64) {
        if let Some(word) = self.rest.first_chunk_mut() {
            store_word(word, number.to_le());
            self.rest = &mut take(&mut self.rest)[self.width.min(8)..];
        }
    }
}

/// Starts a record of `count` numbers, whose bits are among `bits`. Returns its length too.
#[inline(always)]
fn begin(room: &mut [u8], kind: u8, count: u8, bits: u64) -> Option<(Numbers<'_>, usize)> {
    let width = (bits | 1).ilog2() as usize / 8 + 1;
    let ([first, second], rest) = room.split_first_chunk_mut()?;
    (*first, *second) = ((kind << 4) | width as u8, count);
    Some((Numbers { rest, width }, 2 + usize::from(count) * width))
}

impl Block {
    /// Whether a record with that much text fits.
    #[inline]
    pub(super) fn has_room(&self, text: usize, is_urgent: bool) -> bool {
        let spared = if is_urgent { 0 } else { RESERVE };
        self.bytes.len().saturating_sub(self.length) >= text + MAX_NUMBERS + spared
    }

    /// Starts a record that there is room for. The caller pushes `count` numbers after the time,
    /// whose bits are among `bits`.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        kind: u8,
        time: i64,
        count: u8,
        bits: u64,
    ) -> Option<Numbers<'_>> {
        let step = time.wrapping_sub(core::mem::replace(&mut self.time, time)) as u64;
        let room = self.bytes.get_mut(self.length..)?;
        let (mut numbers, length) = begin(room, kind, count.wrapping_add(1), bits | step)?;
        self.length += length;
        numbers.push(step);
        Some(numbers)
    }

    /// Adds a record that there is room for, with a NUL between its texts.
    pub(super) fn add(&mut self, kind: u8, time: i64, numbers: &[u64], texts: &[&[u8]]) {
        let length = texts.iter().map(|text| text.len() + 1).sum::<usize>();
        let length = length.saturating_sub(1);
        let bits = numbers.iter().fold(length as u64, |bits, it| bits | it);
        if let Some(mut record) = self.begin(kind, time, numbers.len() as u8 + 1, bits) {
            numbers.iter().for_each(|&number| record.push(number));
            record.push(length as u64);
        }
        let mut at = self.length;
        for text in texts {
            let room = self.bytes.get_mut(at..=at + text.len());
            if let Some((end, room)) = room.and_then(<[u8]>::split_last_mut) {
                room.copy_from_slice(text);
                *end = 0;
            }
            at += text.len() + 1;
        }
        self.length += length;
    }

    /// Adds a record of something that happens now, unless there is no room.
    pub(super) fn add_event(&mut self, kind: u8, numbers: &[u64], texts: &[&[u8]]) {
        let length = texts.iter().map(|text| text.len()).sum();
        match self.has_room(length, false) {
            true => self.add(kind, since_boot_fast(), numbers, texts),
            false => self.stats.dropped += 1,
        }
    }
}

impl Buffer {
    pub(super) fn new(size: usize) -> Result<Self> {
        let block = Block {
            bytes: zeroed(size)?,
            length: HEAD,
            time: 0,
            number: 1,
            streams: 0,
            stats: BlockStats::default(),
        };
        let class = static_lock_class!();
        Ok(Self(RawSpinLock::new(block, c"met_buffer", class)))
    }

    /// Swaps the block for `spare`, and returns the length of what that then holds.
    pub(super) fn take(&self, cpu: u32, spare: &mut KVVec<u8>) -> usize {
        let taken = with_irqs_off(|irqs| {
            let block = &mut *self.0.lock(irqs);
            (block.length > HEAD).then(|| {
                swap(&mut block.bytes, spare);
                (block.time, block.streams, block.number) = (0, 0, block.number + 1);
                (
                    core::mem::replace(&mut block.length, HEAD),
                    take(&mut block.stats),
                )
            })
        });
        let Some((length, mut stats)) = taken else {
            return 0;
        };
        if let Some((mut head, _)) = begin(spare, kind::BLOCK, HEAD_NUMBERS, u64::MAX) {
            head.push(cpu.into());
            stats
                .fields_mut()
                .into_iter()
                .for_each(|number| head.push(*number));
            head.push((length - HEAD) as u64);
        }
        length
    }
}
