// SPDX-License-Identifier: GPL-2.0

//! Keeping counts true on a driver whose events disturb each other.
//!
//! When one event is opened, started or stopped, some drivers reset or halt the others. Two
//! things make up for that, on any driver:
//!
//! - We open and release events inside a [`Change`], which reads every count before and after,
//!   and gives a *correction* to those that have jumped.
//! - A PMU that is seen to do such things is *fragile* from then on. If others change its events,
//!   or any count goes backwards, the counts are *in doubt* until they have been restarted.

use super::counter::{Counter, Events, PmuHandle, Slot};
use crate::rust::{
    bindings,
    cpu::{with_irqs_off, IrqsOff},
    timer::since_boot,
    work::{Run, Work},
};
use core::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Relaxed, SeqCst},
};
use kernel::{
    prelude::*,
    sync::{Arc, Mutex},
};

/// A new event's count starts here, which shows a driver that sets it rather than adds to it.
pub(super) const BIAS: u64 = 1 << 62;

/// No counter is faster than this.
const MAX_PER_NS: u64 = 1024;

/// A correction drops what was counted during the change, which is a loss if it took longer.
const MAX_DROPPED_NS: u64 = 1_000_000;

/// Counts that advance this much from one reading to the next do not stand still by chance.
const BRISK: u64 = 16;

/// How long counters run before their trial, to have something to lose.
const TRIAL_US: u32 = 200;

/// Hears that [`super::Bus::mend`] may have something to do.
pub(super) struct Alarm(pub(super) Pin<KBox<Mutex<Option<super::bus::Listener>>>>);

impl Run for Alarm {
    fn run(alarm: &Work<Self>) {
        alarm.tell(super::Notice::Counters);
    }
}

impl Alarm {
    pub(super) fn tell(&self, notice: super::Notice) {
        if let Some(listener) = &*self.0.lock() {
            listener(notice);
        }
    }
}

/// What readers of one PMU look at.
pub(super) struct Watch {
    /// Odd during a change, and different after anything that readers must look into.
    sequence: AtomicUsize,
    is_fragile: AtomicBool,
    /// Whether stopping one event halts the others, with no step backwards to show it.
    halts: AtomicBool,
    is_in_doubt: AtomicBool,
    alarm: Arc<Work<Alarm>>,
}

/// What changes to one PMU keep under its mutex.
#[derive(Default)]
pub(super) struct Changes {
    /// How many [`Change`]s there are, and when the first began.
    pub(super) depth: u32,
    began: i64,
    /// Whether an event has been released since all were last started.
    pub(super) needs_restart: bool,
    has_had_trial: bool,
}

/// What has happened to one event.
#[derive(Default)]
pub(super) struct Ledger {
    correction: Correction,
    /// Its count before the present change, unless that opened it.
    before: Option<u64>,
    /// Changes when it is rescheduled, and when other events come and go on its PMU.
    company: u64,
    /// Its slot's generation after the last change, and when a reader last looked.
    generation: u64,
    generation_read: u64,
}

/// How a count stands to what its event has really counted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Correction {
    /// To be added, modulo 2^64.
    pub(crate) offset: u64,
    /// How often counts have been lost.
    pub(crate) losses: u32,
}

/// While this stays the same, so does a counter's [`Standing`].
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Stamp(usize, u64);

pub(crate) enum Standing {
    /// It must not be read just now, which loses nothing.
    Changing,
    InDoubt,
    Sound(Correction),
    /// An event may have come and gone since the last reading, which would have halted it.
    PerhapsHalted(Correction),
}

impl Watch {
    pub(super) fn new(alarm: Arc<Work<Alarm>>) -> Self {
        Self {
            sequence: 0.into(),
            is_fragile: false.into(),
            halts: false.into(),
            is_in_doubt: false.into(),
            alarm,
        }
    }

    fn doubt(&self) {
        self.is_in_doubt.store(true, SeqCst);
        self.sequence.fetch_add(2, SeqCst);
    }

    /// Returns whether others have changed the PMU's events since the last look.
    fn look_at(&self, slot: &Slot, ledger: &mut Ledger, irqs: &IrqsOff) -> bool {
        let company = slot.company(irqs);
        let has_changed = core::mem::replace(&mut ledger.company, company) != company;
        if has_changed && self.is_fragile.load(SeqCst) {
            self.doubt();
        }
        has_changed
    }

    fn raise_alarm(&self) {
        // Not at once, since no task may be woken under a reader's locks.
        self.alarm.schedule(1);
    }

    fn begin(&self, events: &mut Events) {
        self.sequence.fetch_add(1, SeqCst);
        events.changes.began = since_boot();
        for slot in &events.slots {
            slot.with_ledger(|ledger, irqs| self.look_at(slot, ledger, irqs));
            let count = slot.read(events);
            slot.with_ledger(|ledger, _| ledger.before = count);
        }
    }

    fn end(&self, events: &mut Events) {
        let has_lost = self.is_in_doubt.swap(false, SeqCst);
        if core::mem::take(&mut events.changes.needs_restart) || has_lost {
            events.restart();
        }
        for slot in &events.slots {
            let after = slot.read(events).unwrap_or(BIAS);
            let elapsed = since_boot().wrapping_sub(events.changes.began) as u64;
            let has_jumped = slot.with_ledger(|ledger, irqs| {
                let (before, correction) = (ledger.before, &mut ledger.correction);
                let step = after.wrapping_sub(before.unwrap_or(0));
                let has_jumped = match before {
                    Some(_) => step > elapsed.saturating_mul(MAX_PER_NS),
                    None => after < BIAS / 2,
                };
                if has_jumped || before.is_none() {
                    correction.offset = correction.offset.wrapping_sub(step);
                }
                if before.is_some() && (has_lost || (has_jumped && elapsed > MAX_DROPPED_NS)) {
                    correction.losses = correction.losses.wrapping_add(1);
                }
                (ledger.company, ledger.generation) = (slot.company(irqs), slot.generation(irqs));
                ledger.generation_read = ledger.generation;
                has_jumped
            });
            self.is_fragile.fetch_or(has_jumped, SeqCst);
        }
        self.sequence.fetch_add(1, SeqCst);
    }

    fn change(&self, events: &mut Events, work: impl FnOnce(&mut Events)) {
        self.begin(events);
        work(events);
        self.end(events);
    }

    /// Does what others may do, to see what the driver makes of it before that spoils a sample.
    fn hold_trial(&self, events: &mut Events) {
        let Some((attr, cpu)) = (events.slots.iter()).find_map(|it| Some((it.attr, it.cpu()?)))
        else {
            return;
        };
        events.changes.has_had_trial = true;
        // SAFETY: No preconditions.
        unsafe { bindings::met_sleep_us(TRIAL_US) };
        self.change(events, |events| {
            let _ = events.try_event(&attr, cpu, true);
            self.revive(events);
            events.changes.needs_restart = true;
        });
    }

    /// Restarts counters that stand still. Returns whether they turn out to have been halted.
    fn revive(&self, events: &Events) -> bool {
        if events.progress() > 0 {
            return false;
        }
        let has_fallen = events.slots.iter().any(|slot| {
            let before = slot.with_ledger(|ledger, _| ledger.before);
            slot.read(events) < before
        });
        events.restart();
        let was_halted = events.progress() >= BRISK && events.progress() >= BRISK;
        self.is_fragile.fetch_or(was_halted, SeqCst);
        self.halts.fetch_or(was_halted && !has_fallen, SeqCst);
        was_halted
    }
}

impl Events {
    /// The most that a count advances from one reading to the next.
    fn progress(&self) -> u64 {
        let steps = self.slots.iter().filter_map(|slot| {
            let first = slot.read(self)?;
            slot.read(self)?.checked_sub(first)
        });
        steps.max().unwrap_or(0)
    }
}

impl Slot {
    fn with_ledger<R>(&self, work: impl FnOnce(&mut Ledger, &IrqsOff) -> R) -> R {
        with_irqs_off(|irqs| work(&mut self.ledger.lock(irqs), irqs))
    }
}

/// While there is one, the PMU's counters are not read. They nest.
pub(crate) struct Change(PmuHandle);

impl PmuHandle {
    /// Gets ready for counters to be started or dropped.
    pub(crate) fn change(&self) -> Change {
        self.with_events(|events| {
            if events.changes.depth == 0 {
                self.watch().begin(events);
            }
            events.changes.depth += 1;
        });
        Change(self.clone())
    }

    /// Restarts counters that are in doubt, or that others may have halted.
    pub(super) fn mend(&self) {
        let watch = self.watch();
        self.with_events(|events| {
            let mut slots = events.slots.iter().filter(|slot| slot.is_watched);
            let is_in_doubt = watch.is_in_doubt.load(SeqCst);
            let is_due = slots.any(|slot| {
                is_in_doubt || slot.with_ledger(|it, irqs| it.generation != slot.generation(irqs))
            });
            if is_due && events.changes.depth == 0 {
                watch.change(events, |events| {
                    if !is_in_doubt && watch.revive(events) {
                        watch.doubt();
                    }
                });
            }
        });
    }
}

impl Drop for Change {
    fn drop(&mut self) {
        let watch = self.0.watch();
        self.0.with_events(|events| {
            events.changes.depth = events.changes.depth.saturating_sub(1);
            if events.changes.depth == 0 {
                watch.end(events);
                if !events.changes.has_had_trial {
                    watch.hold_trial(events);
                }
            }
        });
    }
}

/// These are for a counter that was started or shared inside a [`Change`].
impl Counter {
    /// Its count before the present change, and the correction that it had.
    pub(crate) fn before_change(&self) -> (u64, Correction) {
        (self.slot).with_ledger(|ledger, _| (ledger.before.unwrap_or(0), ledger.correction))
    }

    #[inline]
    pub(crate) fn stamp(&self, irqs: &IrqsOff) -> Stamp {
        let watch = self.pmu.watch();
        let (sequence, company) = (watch.sequence.load(SeqCst), self.slot.company(irqs));
        match watch.halts.load(Relaxed) {
            true => Stamp(sequence, company.wrapping_add(self.slot.generation(irqs))),
            false => Stamp(sequence, company),
        }
    }

    pub(crate) fn standing(&self, irqs: &IrqsOff) -> Standing {
        let (watch, ledger) = (self.pmu.watch(), &mut *self.slot.ledger.lock(irqs));
        if watch.sequence.load(SeqCst) % 2 == 1 {
            return Standing::Changing;
        }
        let generation = self.slot.generation(irqs);
        let is_stirred = core::mem::replace(&mut ledger.generation_read, generation) != generation;
        let may_be_halted = is_stirred && watch.halts.load(SeqCst);
        if watch.look_at(&self.slot, ledger, irqs) || may_be_halted {
            watch.raise_alarm();
        }
        match (watch.is_in_doubt.load(SeqCst), may_be_halted) {
            (true, _) => Standing::InDoubt,
            (false, true) => Standing::PerhapsHalted(ledger.correction),
            (false, false) => Standing::Sound(ledger.correction),
        }
    }

    /// Reports that its count has gone backwards, or has been halted.
    pub(crate) fn distrust(&self) {
        let watch = self.pmu.watch();
        watch.is_fragile.store(true, SeqCst);
        watch.doubt();
        watch.raise_alarm();
    }
}
