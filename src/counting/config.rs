// SPDX-License-Identifier: GPL-2.0

//! The words in which perf names an event, and the fields within them.

use core::fmt;

/// perf's `config`, `config1` and `config2`.
pub(crate) type Config = [u64; 3];

/// A run of bits in a [`Config`]. One definition serves decoding and the `format` directory.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub(crate) name: &'static str,
    word: usize,
    low: u32,
    high: u32,
}

impl Field {
    /// Bits `low` to `high` of word 0, 1 or 2.
    pub(crate) const fn new(name: &'static str, word: usize, low: u32, high: u32) -> Self {
        assert!(word < 3 && low <= high && high < 64 && high - low < 32);
        Self {
            name,
            word,
            low,
            high,
        }
    }

    const fn mask(&self) -> u64 {
        (u64::MAX >> (63 - self.high)) & (u64::MAX << self.low)
    }

    pub(crate) const fn get(&self, config: &Config) -> u32 {
        ((config[self.word] & self.mask()) >> self.low) as u32
    }

    /// Whether `config` has no bit set outside `fields`.
    pub(crate) fn cover(fields: &[Self], mut config: Config) -> bool {
        fields
            .iter()
            .for_each(|field| config[field.word] &= !field.mask());
        config == [0; 3]
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "config{}:{}", ["", "1", "2"][self.word], self.low)?;
        if self.high > self.low {
            write!(f, "-{}", self.high)?;
        }
        Ok(())
    }
}
