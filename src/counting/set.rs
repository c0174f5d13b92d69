// SPDX-License-Identifier: GPL-2.0

//! Sets of small numbers.

use core::ops::{BitAnd, BitOr, Sub};

/// A set of counters or slots, which are numbered below [`Set::LIMIT`]. Iterates upwards.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Set(pub(crate) u32);

impl Set {
    pub(crate) const LIMIT: usize = 32;
    pub(crate) const EMPTY: Self = Self(0);
    pub(crate) const ALL: Self = Self(u32::MAX);

    /// It is empty for a number that no set can have.
    pub(crate) const fn only(member: usize) -> Self {
        Self(if member < Self::LIMIT { 1 << member } else { 0 })
    }

    /// The `count` numbers from `first` on.
    pub(crate) const fn span(first: usize, count: usize) -> Self {
        Self((((1u64 << count) - 1) << first) as u32)
    }

    pub(crate) const fn contains(self, member: usize) -> bool {
        self.0 & Self::only(member).0 != 0
    }

    pub(crate) const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) const fn size(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl Iterator for Set {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let member = core::num::NonZero::new(self.0)?.trailing_zeros() as usize;
        self.0 &= self.0 - 1;
        Some(member)
    }
}

impl FromIterator<usize> for Set {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        members
            .into_iter()
            .fold(Self::EMPTY, |set, member| set | Self::only(member))
    }
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
