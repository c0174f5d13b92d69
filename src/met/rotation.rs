// SPDX-License-Identifier: GPL-2.0

//! Turns, for a recording with more events than its PMU has counters.
//!
//! Drivers differ too much in what fits together for anything but trying to tell. So each turn
//! starts groups, in a circle, until one finds no room.

use super::{counters::Counters, failure::Outcome, stream::MAX_COLUMNS, target::Target};
use crate::rust::cpu::CpusLocked;
use kernel::prelude::*;

/// How a stream's columns stand to all that are wanted of its target.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    /// They have not been tried yet.
    Unknown,
    All,
    /// This group begins the next turn, and about that many make a round.
    Turn {
        next: usize,
        turns: usize,
    },
}

pub(super) struct Turn {
    /// With just the columns of this turn.
    pub(super) target: Target,
    /// Theirs, unless they could not be had.
    pub(super) counters: Counters,
    pub(super) fit: Fit,
}

impl Turn {
    /// Starts the turn that follows one with the fit `before`.
    pub(super) fn take(whole: &Target, before: Fit, cpus: &CpusLocked) -> Result<KBox<Self>> {
        let this = Self {
            target: whole.emptied(),
            counters: Counters::new(Some(whole), MAX_COLUMNS.min(whole.columns.len()))?,
            fit: before,
        };
        let mut this = KBox::new(this, GFP_KERNEL)?;
        let Some(cpu) = whole.online_cpu(cpus) else {
            for column in whole.columns.iter().take(MAX_COLUMNS) {
                this.target.columns.push(column.clone(), GFP_KERNEL)?;
            }
            return Ok(this);
        };

        let first = match before {
            Fit::Turn { next, .. } => next,
            Fit::Unknown | Fit::All => 0,
        };
        let groups = || whole.groups().enumerate();
        for (index, group) in Iterator::chain(groups().skip(first), groups().take(first)) {
            let kept = this.target.columns.len();
            for column in group {
                if this.target.columns.iter().all(|it| it.attr != column.attr) {
                    this.target.columns.push(column.clone(), GFP_KERNEL)?;
                }
            }
            match this.start_from(kept, cpu, cpus) {
                Ok(()) => continue,
                Err(failure) if failure.errno == ENOMEM => return Err(ENOMEM),
                Err(_) => this.counters.truncate(kept),
            }
            // A group that fails by itself still has its turn, which is a gap.
            if kept > 0 {
                this.target.columns.truncate(kept);
            }
            let (next, taken) = (index + usize::from(kept == 0), this.target.columns.len());
            this.fit = match whole.columns.len().div_ceil(taken.max(1)) {
                1 => Fit::All,
                turns => Fit::Turn { next, turns },
            };
            return Ok(this);
        }
        this.fit = Fit::All;
        Ok(this)
    }

    fn start_from(&mut self, first: usize, cpu: u32, cpus: &CpusLocked) -> Outcome {
        if self.target.columns.len() > MAX_COLUMNS {
            return Err(E2BIG.into());
        }
        for column in self.target.columns.iter().skip(first) {
            let counter = self.target.start(column, cpu, cpus)?;
            self.counters.push(column.attr, counter)?;
        }
        Ok(())
    }
}
