// SPDX-License-Identifier: GPL-2.0

//! The counters of one PMU, shared among its users and extended to 64 bits.
//!
//! Each distinct event has a *slot* with a 64-bit total, and each user remembers where that
//! total stood when it last looked. A running counter is read and never written, so a wrap
//! loses nothing and users cannot disturb each other.
//!
//! Claims and releases reach the hardware only at [`Bank::commit`]. A user who leaves and
//! returns between two commits, as all do whenever perf reschedules, has not missed an event.

use super::{fit::fits, Hardware, Request, Set};

/// Why counts are missing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Loss {
    /// The hardware lost its state without warning.
    Reset,
    /// A counter froze before it was restarted.
    Saturated,
    /// No CPU could reach the hardware.
    Offline,
}

/// One user's part in a slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    /// The slot's total that the user has been given its count up to.
    baseline: u64,
    /// The batch in which it was last released. Batches count from one.
    released_in: u64,
    slot: u8,
    claimed: bool,
}

impl Share {
    fn slot(&self) -> usize {
        self.slot.into()
    }
}

/// A short cut to a user's count, which holds until [`Bank::changes`] moves on.
#[derive(Clone, Copy, Default)]
pub(crate) struct View {
    /// The slot's total at which the user's count was zero.
    origin: u64,
    slot: usize,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    request: Request,
    total: u64,
    /// The counter's value at the last look.
    last: u64,
    /// A reading from here up needs more than a subtraction.
    limit: u64,
    users: u32,
    counter: u8,
    /// Wraps that a reading has shown, and the hardware has yet to report.
    unreported_wraps: u8,
}

impl Slot {
    fn counter(&self) -> usize {
        self.counter.into()
    }

    fn maximum(&self) -> u64 {
        u64::MAX.wrapping_shr(64u32.wrapping_sub(self.request.width.into()))
    }

    fn advance_to(&mut self, value: u64) {
        self.total = self
            .total
            .wrapping_add(value.wrapping_sub(self.last) & self.maximum());
        self.last = value;
    }
}

/// See the module's description.
pub(crate) struct Bank<H> {
    hardware: H,
    /// The slots that have users.
    claimed: Set,
    /// The slots that have a counter.
    running: Set,
    /// The slots whose requests are ganged.
    ganged: Set,
    batch: u64,
    changes: u64,
    /// `Some` while the hardware may be touched, with whether it raises interrupts.
    power: Option<bool>,
    /// Whether the hardware is only read, because writes could trap and nobody has counted yet.
    dormant: bool,
    holding: bool,
    losses: u64,
    last_loss: Loss,
    slots: [Slot; Set::LIMIT],
}

impl<H: Hardware> Bank<H> {
    /// Makes a bank that touches no register before [`Self::power_up`].
    pub(crate) fn new(hardware: H) -> Self {
        Self {
            hardware,
            claimed: Set::EMPTY,
            running: Set::EMPTY,
            ganged: Set::EMPTY,
            batch: 1,
            changes: 0,
            power: None,
            dormant: H::WRITES_CAN_TRAP,
            holding: false,
            losses: 0,
            last_loss: Loss::Offline,
            slots: Default::default(),
        }
    }

    pub(crate) fn hardware(&self) -> &H {
        &self.hardware
    }

    pub(crate) fn is_powered(&self) -> bool {
        self.power.is_some()
    }

    /// Whether the hardware has only been read so far, because a write could trap.
    pub(crate) fn is_dormant(&self) -> bool {
        self.dormant
    }

    /// Whether an earlier user may have left it with an interrupt that cannot be cleared yet.
    pub(crate) fn is_left_running(&self) -> bool {
        self.dormant && self.is_powered() && self.hardware.is_ready()
    }

    /// The request to keep for a new user, who may claim before or after the hardware is known.
    pub(crate) fn reserve(&self, request: Request) -> Request {
        match self.dormant {
            true => request.provisional(),
            false => request,
        }
    }

    /// Follows a failed claim. If that was of a provisional request, this takes charge of the
    /// hardware, replaces the request, and returns true.
    #[cold]
    pub(crate) fn confirm(&mut self, request: &mut Request) -> bool {
        if !request.is_provisional() || !self.is_powered() {
            return false;
        }
        if core::mem::take(&mut self.dormant) {
            self.recover(None);
        }
        *request = self.hardware.revise(request).unwrap_or(*request);
        !request.is_provisional()
    }

    /// Whether any counter runs, so that [`Self::poll`] is needed.
    pub(crate) fn is_counting(&self) -> bool {
        !self.running.is_empty()
    }

    /// How often counts have been lost, and why the last time.
    pub(crate) fn losses(&self) -> (u64, Loss) {
        (self.losses, self.last_loss)
    }

    /// Starts counting `request` for a user, or returns false if it does not fit now.
    pub(crate) fn claim(&mut self, request: &Request, share: &mut Share) -> bool {
        let known = self.claimed | self.running;
        let staying = if self.holding { known } else { self.claimed };
        let same = known
            .into_iter()
            .find(|&slot| self.slots[slot].request == *request);

        let has_room = same.is_some_and(|slot| staying.contains(slot))
            || fits(request, staying.map(|slot| &self.slots[slot].request));
        let Some(slot) = same.or((Set::ALL - known).next()).filter(|_| has_room) else {
            return false;
        };

        let returning = same == Some(share.slot()) && share.released_in == self.batch;
        if !returning {
            if self.running.contains(slot) {
                self.verify();
                self.refresh(slot);
            }
            share.baseline = self.slots[slot].total;
        }
        (share.slot, share.claimed) = (slot as u8, true);
        self.slots[slot].request = *request;
        self.slots[slot].users = self.slots[slot].users.saturating_add(1);
        self.claimed = self.claimed | Set::only(slot);
        self.ganged = match request.ganged {
            true => self.ganged | Set::only(slot),
            false => self.ganged - Set::only(slot),
        };
        self.note_change();
        true
    }

    /// Stops counting for a user, and returns what it has not been given yet.
    pub(crate) fn release(&mut self, share: &mut Share) -> u64 {
        if !share.claimed {
            return 0;
        }
        self.verify();
        let count = self.take(share);
        (share.claimed, share.released_in) = (false, self.batch);
        self.note_change();

        let slot = &mut self.slots[share.slot()];
        slot.users = slot.users.saturating_sub(1);
        if slot.users == 0 {
            self.claimed = self.claimed - Set::only(share.slot());
        }
        count
    }

    /// Applies the claims and releases since the last commit to the hardware.
    #[inline(always)]
    pub(crate) fn commit(&mut self) {
        if !self.holding {
            self.batch = self.batch.wrapping_add(1);
            let idle = self.running - self.claimed;
            if !idle.is_empty() {
                self.stop(idle);
            }
        }
        if !(self.claimed - self.running).is_empty() && self.is_powered() {
            if !self.hardware.is_ready() {
                self.recover(Some(Loss::Reset));
            }
            self.start(self.claimed - self.running);
        }
    }

    /// While held, the batch stays open and idle counters keep running, so that users can be
    /// moved to another CPU without missing anything.
    pub(crate) fn hold(&mut self, holding: bool) {
        self.holding = holding;
    }

    pub(crate) fn is_held(&self) -> bool {
        self.holding
    }

    /// Checks that the hardware has kept its state. Comes before each round of reads.
    #[inline]
    pub(crate) fn verify(&mut self) {
        if self.is_counting() && !self.hardware.is_ready() {
            self.recover(Some(Loss::Reset));
        }
    }

    /// Reads the user's counter, and returns its count since it last took it.
    #[inline(always)]
    pub(crate) fn take(&mut self, share: &mut Share) -> u64 {
        let slot = share.slot();
        if !share.claimed {
            return 0;
        }
        let mut total = self.slots[slot].total;
        if self.running.contains(slot) {
            total = self.refresh(slot);
        }
        total.wrapping_sub(core::mem::replace(&mut share.baseline, total))
    }

    /// How often users have come and gone, or their counters started and stopped.
    pub(crate) fn changes(&self) -> u64 {
        self.changes
    }

    fn note_change(&mut self) {
        self.changes = self.changes.wrapping_add(1);
    }

    /// A view for a user who has `taken` that much so far, if its counter runs.
    pub(crate) fn view(&self, share: &Share, taken: u64) -> Option<View> {
        (share.claimed && self.running.contains(share.slot())).then_some(View {
            origin: share.baseline.wrapping_sub(taken),
            slot: share.slot(),
        })
    }

    /// Reads a user's counter, and returns its whole count, taken or not.
    #[inline(always)]
    pub(crate) fn read_view(&mut self, view: View) -> u64 {
        self.refresh(view.slot).wrapping_sub(view.origin)
    }

    /// Verifies the hardware and reads every counter.
    pub(crate) fn refresh_all(&mut self) {
        self.verify();
        for slot in self.running {
            self.refresh(slot);
        }
    }

    /// Serves the overflow interrupt or timer. Returns whether an overflow was pending.
    pub(crate) fn poll(&mut self) -> bool {
        if !self.is_powered() || self.dormant {
            return false;
        }
        self.verify();
        let overflows = self.hardware.take_overflows();
        for index in self.running {
            let slot = &mut self.slots[index];
            if !overflows.contains(slot.counter()) {
                self.refresh(index);
                continue;
            }

            // The flag stands for all earlier wraps, but not for one from here on.
            slot.unreported_wraps = slot.unreported_wraps.min(1);
            self.refresh(index);
            let slot = &mut self.slots[index];
            match slot.unreported_wraps.checked_sub(1) {
                Some(left) => slot.unreported_wraps = left,
                // No reading showed the wrap, so the counter has done a whole lap between two.
                None => slot.total = slot.total.wrapping_add(slot.maximum()).wrapping_add(1),
            }
        }
        !overflows.is_empty()
    }

    /// Takes charge of the hardware, whatever state it is in, unless the bank is dormant.
    pub(crate) fn power_up(&mut self, interrupts: bool) {
        self.power = Some(interrupts);
        if self.dormant {
            return self.hardware.survey();
        }
        self.recover(None);
        self.commit();
    }

    /// Takes the last counts and leaves the hardware alone until [`Self::power_up`].
    pub(crate) fn power_down(&mut self) {
        if self.is_powered() {
            self.refresh_all();
            self.lose(Loss::Offline);
            if !self.dormant {
                self.hardware.shut_down();
            }
            (self.power, self.running) = (None, Set::EMPTY);
            self.note_change();
        }
    }

    /// Goes on after a sleep that [`Self::refresh_all`] came just before. If the hardware
    /// lost power in between, it had nothing to count.
    pub(crate) fn resume(&mut self) {
        if self.is_counting() && !self.hardware.is_ready() {
            self.recover(None);
        }
    }

    /// Reads a slot's counter, and returns its total.
    #[inline(always)]
    fn refresh(&mut self, index: usize) -> u64 {
        let slot = &mut self.slots[index];
        let value = self.hardware.read(slot.counter());
        if let Some(value) = value.filter(|value| (slot.last..slot.limit).contains(value)) {
            slot.total = slot.total.wrapping_add(value.wrapping_sub(slot.last));
            slot.last = value;
            slot.total
        } else {
            self.refresh_unusual(index, value)
        }
    }

    /// The counter went backwards, or is filling up.
    #[cold]
    fn refresh_unusual(&mut self, index: usize, value: Option<u64>) -> u64 {
        let Some(value) = value.filter(|_| self.hardware.is_ready()) else {
            self.recover(Some(Loss::Reset));
            return self.slots[index].total;
        };
        let slot = &mut self.slots[index];
        if slot.request.ganged {
            self.start_gang(Set::EMPTY);
        } else {
            let value = value & slot.maximum();
            slot.unreported_wraps = slot
                .unreported_wraps
                .saturating_add((value < slot.last).into());
            slot.advance_to(value);
        }
        self.slots[index].total
    }

    /// Resets the hardware and starts the counters that ran again, keeping their totals.
    #[cold]
    fn recover(&mut self, loss: Option<Loss>) {
        if let Some(loss) = loss {
            self.lose(loss);
        }
        self.hardware.reset(self.power == Some(true));
        let slots = core::mem::take(&mut self.running);
        self.start(slots);
    }

    fn lose(&mut self, loss: Loss) {
        if self.is_counting() {
            (self.losses, self.last_loss) = (self.losses.wrapping_add(1), loss);
        }
    }

    #[inline(always)]
    fn start(&mut self, slots: Set) {
        let gang = slots & self.ganged;
        for slot in slots - gang {
            self.start_one(slot);
        }
        if !gang.is_empty() {
            self.start_gang(gang);
        }
    }

    #[inline(always)]
    fn start_one(&mut self, index: usize) {
        let busy = self
            .running
            .map(|slot| self.slots[slot].counter())
            .collect();
        let slot = &mut self.slots[index];
        let Some(counter) = (slot.request.counters - busy).next() else {
            return;
        };
        slot.counter = counter as u8;
        slot.last = self.hardware.start(counter, &slot.request) & slot.maximum();
        // Polls are at most half a lap apart, so a gang restarted at a quarter never fills.
        slot.limit = slot.maximum() >> if slot.request.ganged { 2 } else { 0 };
        slot.unreported_wraps = 0;
        self.running = self.running | Set::only(index);
        self.note_change();
    }

    /// Restarts the gang with `new` members. Its old ones miss what happens meanwhile.
    fn start_gang(&mut self, new: Set) {
        let members = self.running & self.ganged;
        if !members.is_empty() {
            self.hardware.halt_gang();
        }
        for index in members {
            let slot = &mut self.slots[index];
            let last = slot.last;
            let value = self.hardware.read(slot.counter());
            let value = value
                .filter(|&value| value >= last)
                .map(|value| value.min(slot.maximum()));
            slot.advance_to(value.unwrap_or(last));
            slot.last = 0;
            if value.is_none() {
                self.lose(Loss::Reset);
            } else if value == Some(slot.maximum()) {
                self.lose(Loss::Saturated);
            }
        }
        for slot in new {
            self.start_one(slot);
        }
        self.hardware.restart_gang();
    }

    fn stop(&mut self, slots: Set) {
        self.running = self.running - slots;
        if !(slots & self.ganged).is_empty() && (self.running & self.ganged).is_empty() {
            self.hardware.halt_gang();
        }
        for slot in slots {
            self.hardware.stop(self.slots[slot].counter());
        }
    }
}
