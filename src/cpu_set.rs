// SPDX-License-Identifier: GPL-2.0

//! Sets of CPUs that can be copied, and read and written as lists.

use crate::{
    abi::parse::parse_ranges,
    rust::cpu::{nr_cpu_ids, MAX_CPUS},
    text::{display, join},
};
use core::fmt;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct CpuSet([u64; MAX_CPUS.div_ceil(64)]);

impl CpuSet {
    pub(crate) const EMPTY: Self = Self([0; MAX_CPUS.div_ceil(64)]);

    /// Parses a list such as `0-3,6`, all of whose CPUs must be possible.
    pub(crate) fn parse(list: &str) -> Option<Self> {
        parse_ranges(list).try_fold(Self::EMPTY, |mut set, range| {
            let (first, last) = range.filter(|&(_, last)| last < nr_cpu_ids())?;
            (first..=last).for_each(|cpu| set.assign(cpu, true));
            Some(set)
        })
    }

    pub(crate) fn contains(&self, cpu: u32) -> bool {
        self.0
            .get(cpu as usize / 64)
            .is_some_and(|word| (word >> (cpu % 64)) & 1 != 0)
    }

    pub(crate) fn assign(&mut self, cpu: u32, member: bool) {
        if let Some(word) = self.0.get_mut(cpu as usize / 64) {
            *word = (*word & !(1 << (cpu % 64))) | (u64::from(member) << (cpu % 64));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        (0..nr_cpu_ids()).filter(|&cpu| self.contains(cpu))
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut set = Self::EMPTY;
        cpus.into_iter().for_each(|cpu| set.assign(cpu, true));
        set
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self
            .iter()
            .filter(|cpu| !self.contains(cpu.wrapping_sub(1)))
            .map(|first| {
                display(
                    move |f| match (first + 1..).take_while(|&cpu| self.contains(cpu)).last() {
                        Some(last) => write!(f, "{first}-{last}"),
                        None => write!(f, "{first}"),
                    },
                )
            });
        join(ranges, ",").fmt(f)
    }
}
