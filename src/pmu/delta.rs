// SPDX-License-Identifier: GPL-2.0

//! A counter that is read again and again, for what it has counted in between.

use crate::{
    counting::View,
    rust::{
        cpu::IrqsOff,
        perf::{Correction, Counter},
    },
};

/// A count that grows by this much more than twice its last step is read once more.
const JUMP: u64 = 1 << 15;

const BRISK: u64 = 1 << 12;

/// Stands for no difference. As an `Option` it would cost each sample several instructions.
const MISSING: u64 = u64::MAX;

/// It is *steady* after a reading that gave a count, until it is told to forget or discard.
pub(crate) struct DeltaCounter {
    pub(crate) counter: Option<Counter>,
    pub(super) view: View,
    last: u64,
    has_last: bool,
    /// The difference of the last two readings.
    delta: u64,
    /// Whether perf has given less than before.
    has_gone_backwards: bool,
    /// The one that holds for the last reading.
    correction: Correction,
}

impl Default for DeltaCounter {
    fn default() -> Self {
        Self {
            counter: None,
            view: View::default(),
            last: 0,
            has_last: false,
            delta: MISSING,
            has_gone_backwards: false,
            correction: Correction::default(),
        }
    }
}

impl DeltaCounter {
    /// One that starts from where `counter` stands, if that is known.
    pub(crate) fn new(counter: Counter, count: Option<u64>) -> Self {
        Self {
            counter: Some(counter),
            last: count.unwrap_or(0),
            has_last: count.is_some(),
            ..Self::default()
        }
    }

    /// One that starts from where `counter` stood before the present change to its PMU.
    pub(crate) fn watched(counter: Counter) -> Self {
        let (count, correction) = counter.before_change();
        Self {
            correction,
            ..Self::new(counter, Some(count))
        }
    }

    /// What it has counted between the last two readings.
    #[inline(always)]
    pub(crate) fn count(&self) -> Option<u64> {
        (self.delta != MISSING).then_some(self.delta)
    }

    #[inline(always)]
    pub(crate) fn steady_count(&self) -> u64 {
        self.delta
    }

    #[inline(always)]
    fn read_now(&self, irqs: &IrqsOff) -> Option<u64> {
        self.counter.as_ref()?.read_local(irqs)
    }

    /// Reads a steady one through perf. Returns whether that gave a count.
    #[inline(always)]
    pub(crate) fn read_steady(&mut self, irqs: &IrqsOff) -> bool {
        let most = self.delta.wrapping_add(JUMP / 2);
        match self.read_now(irqs) {
            Some(now) if now.wrapping_sub(self.last) / 2 < most => {
                self.record_steady(now);
                true
            }
            // Some drivers race with their own interrupts or carries, and are wrong just once.
            _ => self.read_once(irqs),
        }
    }

    #[cold]
    #[inline(never)]
    fn read_once(&mut self, irqs: &IrqsOff) -> bool {
        let now = self.read_now(irqs);
        let is_lower = |now: u64| (now.wrapping_sub(self.last) as i64) < 0;
        self.has_gone_backwards = self.has_last && now.is_some_and(is_lower);
        self.has_last &= !self.has_gone_backwards;
        self.record(now);
        self.count().is_some()
    }

    /// Reads any one through perf.
    pub(crate) fn read(&mut self, irqs: &IrqsOff) {
        match self.has_last {
            true => {
                self.delta = self.count().unwrap_or(0);
                self.read_steady(irqs)
            }
            false => self.read_once(irqs),
        };
    }

    #[inline(always)]
    pub(super) fn record_steady(&mut self, now: u64) {
        self.delta = now.wrapping_sub(core::mem::replace(&mut self.last, now));
    }

    pub(super) fn record(&mut self, now: Option<u64>) {
        self.record_steady(now.unwrap_or(0));
        if !(core::mem::replace(&mut self.has_last, now.is_some()) && now.is_some()) {
            self.delta = MISSING;
        }
    }

    pub(crate) fn has_gone_backwards(&self) -> bool {
        self.has_gone_backwards
    }

    /// Whether it had counted enough to expect a difference between any two readings.
    pub(crate) fn was_brisk(&self) -> bool {
        self.count().is_some_and(|count| count >= BRISK)
    }

    pub(crate) fn stands_still(&self, irqs: &IrqsOff) -> bool {
        self.read_now(irqs).is_none_or(|now| now == self.last)
    }

    /// Applies the correction for the next reading. Returns whether counts have been lost.
    pub(crate) fn correct(&mut self, correction: Correction) -> bool {
        let before = core::mem::replace(&mut self.correction, correction);
        self.last = (self.last).wrapping_add(before.offset.wrapping_sub(correction.offset));
        before.losses != correction.losses
    }

    /// Makes the next difference include the last one.
    pub(crate) fn unread(&mut self) {
        self.has_last &= self.count().is_some();
        self.last = self.last.wrapping_sub(self.delta);
    }

    /// Makes the last difference a missing one.
    pub(crate) fn discard(&mut self) {
        (self.delta, self.has_gone_backwards) = (MISSING, false);
    }

    /// Makes the next difference a missing one.
    pub(crate) fn forget(&mut self) {
        self.has_last = false;
    }
}
