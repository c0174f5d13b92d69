// SPDX-License-Identifier: GPL-2.0

//! The text of a sample, formatted without `core::fmt`.

use crate::rust::store_word;

/// The most values that a line can have.
pub(crate) const MAX_COLUMNS: usize = 32;

const MAX_PREFIX: usize = 96;

/// A power of two, so that a mask keeps an index inside.
const SIZE: usize = 1024;
const _: () = assert!(MAX_PREFIX + MAX_COLUMNS * 17 < SIZE);

/// A buffer that starts with a fixed prefix.
pub(crate) struct HexLine {
    prefix: usize,
    /// Digits are stored eight at a time, and a comma after them.
    bytes: [u8; SIZE + 9],
}

/// The eight digits of `value`, with the first in the top byte.
#[inline]
fn hex_digits(value: u32) -> u64 {
    let mut nibbles = u64::from(value);
    nibbles = (nibbles | (nibbles << 16)) & 0x0000_ffff_0000_ffff;
    nibbles = (nibbles | (nibbles << 8)) & 0x00ff_00ff_00ff_00ff;
    nibbles = (nibbles | (nibbles << 4)) & 0x0f0f_0f0f_0f0f_0f0f;
    // Adding 6 carries out of a nibble just when it needs a letter.
    let letters = (nibbles.wrapping_add(0x0606_0606_0606_0606) >> 4) & 0x0101_0101_0101_0101;
    (nibbles | 0x3030_3030_3030_3030).wrapping_add(letters.wrapping_mul((b'a' - b'9' - 1).into()))
}

impl HexLine {
    /// It belongs in a box: the stack of a 32-bit kernel has room for eight.
    pub(crate) const EMPTY: Self = Self {
        prefix: 0,
        bytes: [0; SIZE + 9],
    };

    pub(crate) fn set_prefix(&mut self, prefix: &[u8]) {
        self.prefix = prefix.len().min(MAX_PREFIX);
        self.bytes[..self.prefix].copy_from_slice(&prefix[..self.prefix]);
    }

    /// The prefix, then the values in hexadecimal between commas, with `-` for a missing one.
    #[inline(always)]
    pub(crate) fn format(&mut self, values: impl Iterator<Item = Option<u64>> + Clone) -> &[u8] {
        let end = self.put_usual(values.clone());
        let end = end.unwrap_or_else(|| self.put_any(values));
        &self.bytes[..end.saturating_sub(1).max(self.prefix) % SIZE]
    }

    /// Gives up on a value that is missing or long. With no call in it, the loop is much shorter.
    #[inline(never)]
    fn put_usual(&mut self, mut values: impl Iterator<Item = Option<u64>>) -> Option<usize> {
        values.try_fold(self.prefix, |at, value| {
            Some(self.put_unpadded(at, value?.try_into().ok()?))
        })
    }

    #[cold]
    fn put_any(&mut self, values: impl Iterator<Item = Option<u64>>) -> usize {
        values.fold(self.prefix, |at, value| match value {
            None => self.put(at, u64::from(b'-') << 56, 1),
            Some(short @ ..=0xffff_ffff) => self.put_unpadded(at, short as u32),
            Some(long) => {
                let comma = self.put_unpadded(at, (long >> 32) as u32) - 1;
                self.put(comma, hex_digits(long as u32), 8)
            }
        })
    }

    #[inline(always)]
    fn put_unpadded(&mut self, at: usize, value: u32) -> usize {
        let zeros = (value | 1).leading_zeros() / 4;
        self.put(at, hex_digits(value << (4 * zeros)), 8 - zeros as usize)
    }

    /// Stores the first `length` bytes of `text` and a comma, and returns where that ends.
    #[inline(always)]
    fn put(&mut self, at: usize, text: u64, length: usize) -> usize {
        let at = at % SIZE;
        if let Some(word) = self.bytes[at..].first_chunk_mut() {
            store_word(word, text.to_be());
        }
        self.bytes[at + length] = b',';
        at + length + 1
    }
}
