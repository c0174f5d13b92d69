// SPDX-License-Identifier: GPL-2.0

//! The encoding of the records and blocks of `/dev/met`.

use anyhow::{Context, Result};
use met_model::{
    abi::record::{kind, BlockStats},
    to_printable,
};

/// The index of the first count in a [`kind::SAMPLE`] record.
pub(super) const SAMPLE_COUNTS_INDEX: usize = 3;
/// The index of the first count in a [`kind::TIMED_SAMPLE`] record.
pub(super) const TIMED_COUNTS_INDEX: usize = 4;
/// The index of the first count in a [`kind::IRREGULAR`] record.
pub(super) const IRREGULAR_COUNTS_INDEX: usize = 6;

/// The index in a block's record of the number that follows its [`BlockStats`].
const CONTINUATION_INDEX: usize = 7;

/// One record, with its numbers still encoded.
#[derive(Clone, Copy)]
pub struct RawRecord<'a> {
    /// One of [`kind`], or a kind that a newer writer has added.
    pub kind: u8,
    /// How many numbers it has, not counting the length of its text.
    pub number_count: usize,
    width: usize,
    /// The bits of a 64-bit word that belong to a number of that width.
    mask: u64,
    /// This extends past the record, so that reading a number usually takes one load.
    numbers: &'a [u8],
    /// Its text.
    pub text: &'a [u8],
}

/// The records of one CPU in one round.
pub struct Block<'a> {
    /// The CPU.
    pub cpu: u32,
    /// How many samples and events it has and lacks.
    pub stats: BlockStats,
    /// Whether it takes over the streams and the last time of the CPU's previous block.
    pub is_continuation: bool,
    /// Its encoded records.
    pub bytes: &'a [u8],
}

/// Returns the little-endian word at `offset`, with zeros for any bytes past the end of `bytes`.
#[inline(always)]
fn load_word(bytes: &[u8], offset: usize) -> u64 {
    #[cold]
    fn load_partial_word(bytes: &[u8]) -> u64 {
        bytes
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    match bytes.get(offset..offset + 8).and_then(<[u8]>::first_chunk) {
        Some(&word) => u64::from_le_bytes(word),
        None => load_partial_word(bytes.get(offset..).unwrap_or_default()),
    }
}

impl<'a> RawRecord<'a> {
    /// Removes the first record from `bytes`. Returns `None` if that is truncated or invalid.
    #[inline(always)]
    pub(super) fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let (&[first, count], numbers) = bytes.split_first_chunk()?;
        let width = usize::from(first & 0xf);
        if !(1..=8).contains(&width) || count == 0 {
            return None;
        }
        let mut record = Self {
            kind: first >> 4,
            number_count: count.into(),
            width,
            mask: u64::MAX >> (64 - 8 * width),
            numbers,
            text: b"",
        };
        let mut rest = numbers.get(record.number_count * record.width..)?;
        if record.kind != kind::SAMPLE {
            let length = record.get_number(record.number_count - 1);
            (record.text, rest) = rest.split_at_checked(length.try_into().ok()?)?;
            record.number_count -= 1;
        }
        *bytes = rest;
        Some(record)
    }

    /// Returns the number at `index`, or 0 if the record has fewer numbers.
    #[inline(always)]
    pub fn get_number(&self, index: usize) -> u64 {
        if index >= self.number_count {
            return 0;
        }
        load_word(self.numbers, index * self.width) & self.mask
    }

    /// Returns its text before and after the first NUL.
    pub(super) fn split_text(&self) -> (&'a [u8], &'a [u8]) {
        let mut parts = self.text.splitn(2, |&byte| byte == 0);
        (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        )
    }

    /// Returns whether it has the counts of a stream.
    pub fn has_counts(&self) -> bool {
        matches!(self.kind, kind::SAMPLE | kind::TIMED_SAMPLE)
            || self.kind == kind::IRREGULAR && self.number_count > IRREGULAR_COUNTS_INDEX
    }
}

impl<'a> Block<'a> {
    /// Returns its records up to any invalid one, each with its time in ns. The times of a
    /// continuation are relative to the end of the previous block.
    pub fn iter_records(&self) -> impl Iterator<Item = (u64, RawRecord<'a>)> + use<'a> {
        let (mut rest, mut time_ns) = (self.bytes, 0u64);
        std::iter::from_fn(move || {
            let record = RawRecord::take(&mut rest)?;
            time_ns = time_ns.wrapping_add(record.get_number(0));
            Some((time_ns, record))
        })
    }
}

/// Splits a round into its blocks, and skips any other records between them.
pub fn parse_blocks(mut bytes: &[u8]) -> Result<Vec<Block<'_>>> {
    let mut blocks = Vec::new();
    while !bytes.is_empty() {
        let record = RawRecord::take(&mut bytes).context("a block is truncated or invalid")?;
        if record.kind != kind::BLOCK {
            continue;
        }
        let mut stats = BlockStats::default();
        for (field, index) in stats.fields_mut().into_iter().zip(1..) {
            *field = record.get_number(index);
        }
        blocks.push(Block {
            cpu: record
                .get_number(0)
                .try_into()
                .context("a block's CPU number is too large")?,
            stats,
            is_continuation: record.get_number(CONTINUATION_INDEX) != 0,
            bytes: record.text,
        });
    }
    Ok(blocks)
}

/// Returns the module's message for the last command that failed, if `round` has one.
pub fn find_last_error(round: &[u8]) -> Option<String> {
    let records = parse_blocks(round).ok()?.first()?.iter_records();
    let (_, last) = records
        .filter(|(_, record)| record.kind == kind::ERROR)
        .last()?;
    Some(to_printable(last.text))
}

/// Appends a record to `out`, with the smallest width that holds all `numbers`.
fn encode_record(out: &mut Vec<u8>, record_kind: u8, mut numbers: Vec<u64>, text: &[u8]) {
    if record_kind != kind::SAMPLE {
        numbers.push(text.len() as u64);
    }
    let width = numbers.iter().fold(1, |bits, number| bits | number).ilog2() as usize / 8 + 1;
    let count = u8::try_from(numbers.len()).expect("a record has at most 255 numbers");
    out.extend([(record_kind << 4) | width as u8, count]);
    for number in numbers {
        out.extend(&number.to_le_bytes()[..width]);
    }
    out.extend(text);
}

/// Encodes the blocks of one CPU.
#[derive(Default)]
pub struct BlockEncoder {
    /// The statistics of the current block. The caller maintains them.
    pub stats: BlockStats,
    bytes: Vec<u8>,
    last_time_ns: u64,
    is_continuation: bool,
}

impl BlockEncoder {
    /// Appends a record, with `numbers` after its time. Panics if that makes over 255 numbers.
    pub fn add_record(&mut self, kind: u8, time_ns: u64, numbers: &[u64], text: &[u8]) {
        let delta_ns = time_ns.wrapping_sub(std::mem::replace(&mut self.last_time_ns, time_ns));
        encode_record(&mut self.bytes, kind, [&[delta_ns], numbers].concat(), text);
    }

    /// Appends the block to `round`. Any further block of this encoder is a continuation.
    pub fn write_block(&mut self, cpu: u32, round: &mut Vec<u8>) {
        let mut numbers = vec![cpu.into()];
        numbers.extend(self.stats.fields_mut().map(std::mem::take));
        if std::mem::replace(&mut self.is_continuation, true) {
            numbers.push(1);
        }
        encode_record(
            round,
            kind::BLOCK,
            numbers,
            &std::mem::take(&mut self.bytes),
        );
    }
}
