// SPDX-License-Identifier: GPL-2.0

//! A stream's source: pinned perf events on one PMU, be it this module's or another driver's.

use super::{
    failure::{Failure, Outcome},
    stream::{Continuity, Gap, Reading, Source},
    target::Target,
};
use crate::{
    counting::Loss,
    pmu::{DeltaCounter, Direct, DirectReading, Seen},
    rust::{
        cpu::{CpusLocked, IrqsOff},
        perf::{Attr, Counter, PmuHandle, Stamp, Standing},
    },
};
use kernel::{prelude::*, sync::Arc};

impl From<&Failure> for Gap {
    fn from(failure: &Failure) -> Self {
        match failure.errno {
            ENODEV => Self::NoPmu,
            EBUSY | ENOMEM => Self::NoCounter,
            _ => Self::Refused,
        }
    }
}

pub(super) struct Counters {
    direct: Option<Arc<dyn Direct>>,
    /// Another driver's uncore PMU, and how it stood at the last reading.
    watched: Option<PmuHandle>,
    stamp: Stamp,
    /// Whether all the columns are, on another driver's PMU.
    is_steady: bool,
    attrs: KVec<Attr>,
    columns: KVec<DeltaCounter>,
    seen: Seen,
    /// Why a count may be missing, until a reading has them all.
    cause: Option<Gap>,
}

impl Counters {
    /// No counters yet, but room for `count` of those of `target`.
    pub(super) fn new(target: Option<&Target>, count: usize) -> Result<Self> {
        let direct = target.and_then(|target| target.direct.clone());
        Ok(Self {
            seen: Seen::new(direct.as_ref().map_or(0, |pmu| pmu.losses())),
            direct,
            watched: target.and_then(Target::watched).cloned(),
            stamp: Stamp::default(),
            is_steady: false,
            attrs: KVec::with_capacity(count, GFP_KERNEL)?,
            columns: KVec::with_capacity(count, GFP_KERNEL)?,
            cause: None,
        })
    }

    pub(super) fn push(&mut self, attr: Attr, counter: DeltaCounter) -> Result {
        self.attrs.push(attr, GFP_KERNEL)?;
        Ok(self.columns.push(counter, GFP_KERNEL)?)
    }

    /// Gives up all but the first `count` counters.
    pub(super) fn truncate(&mut self, count: usize) {
        let is_affected = self
            .columns
            .iter()
            .skip(count)
            .any(|it| it.counter.is_some());
        let _change = self
            .watched
            .as_ref()
            .filter(|_| is_affected)
            .map(PmuHandle::change);
        self.attrs.truncate(count);
        self.columns.truncate(count);
    }

    /// Makes a source without counters say why.
    pub(super) fn explain(&mut self, gap: Gap) {
        self.cause = Some(gap);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Whether all its counters are there, on `cpu`.
    pub(super) fn are_on(&self, cpu: u32) -> bool {
        let is_there = |column: &DeltaCounter| {
            column.counter.as_ref().and_then(|counter| counter.cpu()) == Some(cpu)
        };
        !self.is_empty() && self.columns.iter().all(is_there)
    }

    /// Whether its next reading may lack a count.
    pub(super) fn has_gap_ahead(&self) -> bool {
        let has_lost = |pmu: &Arc<dyn Direct>| pmu.losses() != self.seen.losses;
        self.cause.is_some() || self.direct.as_ref().is_some_and(has_lost)
    }

    /// Notes that they are to be read from another CPU, and returns the gap that this makes.
    pub(super) fn moved(&mut self) -> Option<Gap> {
        if self.direct.is_some() {
            return None;
        }
        self.columns.iter_mut().for_each(DeltaCounter::forget);
        self.is_steady = false;
        Some(*self.cause.get_or_insert(Gap::Moved))
    }

    /// Gets a counter for each column, taking over from `old` those that it has.
    ///
    /// A column that gets none stays in place as a missing one, and the first cause is returned.
    /// One that is opened after an `interruption` has a gap for it.
    pub(super) fn open(
        &mut self,
        target: &Target,
        old: Option<&mut Self>,
        interruption: Option<Gap>,
        continuity: &mut Continuity,
        cpus: &CpusLocked,
    ) -> Outcome {
        let (cpu, _change) = (target.online_cpu(cpus), target.change());
        let (mut attrs, mut spare): (&[Attr], &mut [DeltaCounter]) = (&[], &mut []);
        if let Some(old) = old {
            (self.seen, self.cause) = (Seen::new(old.seen.losses), old.cause);
            (attrs, spare) = (&old.attrs, &mut old.columns);
        }
        // Counters that will not be used again must go first, to make room.
        for (attr, column) in attrs.iter().zip(&mut *spare) {
            let is_wanted = target.columns.iter().any(|column| column.attr == *attr);
            column
                .counter
                .take_if(|counter| !is_wanted || cpu.is_none() || counter.cpu() != cpu);
        }

        let (mut outcome, mut cause) = (Ok(()), None);
        for column in &target.columns {
            let earlier = attrs.iter().position(|attr| *attr == column.attr);
            let earlier = earlier.and_then(|index| spare.get_mut(index));
            let has_missed = earlier.is_some() || interruption.is_some();
            let mut counter = earlier.map(core::mem::take).unwrap_or_default();
            if counter.counter.is_none() {
                match cpu.map(|cpu| target.start(column, cpu, cpus)) {
                    None => cause = Some(Gap::OFFLINE),
                    Some(Ok(started)) => counter = started,
                    Some(Err(failure)) => {
                        cause = Some(Gap::from(&failure));
                        outcome = outcome.and(Err(failure));
                    }
                }
                if has_missed {
                    cause = cause
                        .or(interruption)
                        .or(self.cause)
                        .or(Some(Gap::NoCounter));
                    counter.forget();
                } else {
                    continuity.add_counter();
                }
            }
            self.push(column.attr, counter)?;
        }
        self.cause = cause.or(self.cause);
        outcome
    }

    fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.columns.iter().filter_map(|it| it.counter.as_ref())
    }

    /// Makes every count of the last reading a missing one.
    fn discard(&mut self, gap: Gap) -> Gap {
        self.columns.iter_mut().for_each(DeltaCounter::discard);
        self.seen = Seen::new(self.seen.losses);
        *self.cause.insert(gap)
    }

    #[cold]
    fn lose(&mut self, loss: Loss) -> Reading {
        match self.discard(Gap::Lost(loss)) {
            Gap::OFFLINE => Reading::Missing(Gap::OFFLINE),
            gap => Reading::Lost(gap),
        }
    }

    #[inline(always)]
    fn has_new_stamp(&self, irqs: &IrqsOff) -> bool {
        let first = self.columns.first().and_then(|it| it.counter.as_ref());
        first.is_none_or(|it| it.stamp(irqs) != self.stamp)
    }

    /// Reads another driver's counters that may not be steady.
    #[cold]
    #[inline(never)]
    fn read_changed(&mut self, irqs: &IrqsOff) -> Option<Reading> {
        let (mut is_in_doubt, mut may_be_halted) = (false, false);
        let first = self.watched.as_ref().and_then(|_| self.counters().next());
        (self.stamp, self.is_steady) = (first.map(|it| it.stamp(irqs)).unwrap_or_default(), false);
        for column in self.columns.iter_mut().filter(|_| self.watched.is_some()) {
            let correction = match column.counter.as_ref().map(|it| it.standing(irqs)) {
                None => continue,
                Some(Standing::Changing) => return None,
                Some(Standing::InDoubt) => {
                    is_in_doubt = true;
                    continue;
                }
                Some(Standing::Sound(correction)) => correction,
                Some(Standing::PerhapsHalted(correction)) => {
                    may_be_halted |= column.was_brisk();
                    correction
                }
            };
            if column.correct(correction) {
                column.forget();
                self.cause.get_or_insert(Gap::RESET);
            }
        }
        self.columns.iter_mut().for_each(|it| it.read(irqs));
        if may_be_halted && !is_in_doubt && self.columns.iter().all(|it| it.stands_still(irqs)) {
            return Some(self.distrust());
        }
        Some(match is_in_doubt {
            // What has made the gap so far also explains this.
            true => Reading::Missing(self.discard(self.cause.unwrap_or(Gap::RESET))),
            false => self.look_for_missing(),
        })
    }

    fn distrust(&mut self) -> Reading {
        if let (Some(_), Some(counter)) = (&self.watched, self.counters().next()) {
            counter.distrust();
        }
        Reading::Missing(self.discard(Gap::RESET))
    }

    #[cold]
    fn look_for_missing(&mut self) -> Reading {
        self.is_steady = false;
        if self.columns.iter().any(DeltaCounter::has_gone_backwards) {
            return self.distrust();
        } else if !self.is_empty() && self.counts().all(|count| count.is_some()) {
            (self.cause, self.is_steady) = (None, true);
            return Reading::Whole;
        }
        Reading::Missing(*self.cause.get_or_insert(Gap::NoCounter))
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

impl Source for Counters {
    #[inline(always)]
    fn read(&mut self, irqs: &IrqsOff) -> Option<Reading> {
        let has_read_all = match &self.direct {
            Some(pmu) => match pmu.read(&mut self.columns, &mut self.seen, irqs) {
                DirectReading::All => true,
                DirectReading::Some => false,
                DirectReading::Lost(loss) => return Some(self.lose(loss)),
                DirectReading::Moving => return None,
            },
            None => {
                if !self.is_steady || (self.watched.is_some() && self.has_new_stamp(irqs)) {
                    return self.read_changed(irqs);
                }
                let columns = self.columns.iter_mut();
                columns.fold(true, |has_all, it| it.read_steady(irqs) && has_all)
            }
        };
        Some(match has_read_all && self.cause.is_none() {
            true => Reading::Whole,
            false => self.look_for_missing(),
        })
    }

    fn unread(&mut self) {
        self.columns.iter_mut().for_each(DeltaCounter::unread);
    }

    #[inline(always)]
    fn counts(&self) -> impl Iterator<Item = Option<u64>> + Clone {
        self.columns.iter().map(DeltaCounter::count)
    }

    #[inline(always)]
    fn whole_counts(&self) -> impl Iterator<Item = u64> + Clone {
        self.columns.iter().map(DeltaCounter::steady_count)
    }
}
