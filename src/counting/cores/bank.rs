// SPDX-License-Identifier: GPL-2.0

//! One CPU's counters.
//!
//! A counter is written only while it is stopped. Where the hardware wraps, one that only
//! counts is never stopped for an overflow: its flag serves as a 33rd bit.
//!
//! Taking a sample can call back in here, to throttle, so all state is in cells.

use super::{
    countdown::{Countdown, MOST_STEPS},
    placement, CoreHardware, CoreRequest,
};
use crate::counting::Set;
use core::cell::Cell;

/// An event that is on this CPU.
pub(crate) trait User {
    fn request(&self) -> &CoreRequest;

    fn add_to_count(&self, count: u64);

    /// The events from one sample to the next, or zero if it takes none.
    fn period(&self) -> u64;

    /// Notes that a new period begins, and returns the length of the last one.
    fn begin_period(&self) -> u64;

    fn countdown(&self) -> Countdown;

    fn set_countdown(&self, countdown: Countdown);
}

/// Who has each counter.
pub(crate) trait Users {
    type User: User;

    fn user(&self, counter: usize) -> Option<&Self::User>;

    fn move_user(&self, from: usize, to: usize);
}

/// See the module's description.
pub(crate) struct CoreBank<H> {
    hardware: H,
    used: Cell<Set>,
    running: Cell<Set>,
    /// The counters that ran before the CPU went to sleep.
    paused: Cell<Set>,
    /// Each counter's value at the last look.
    last: [Cell<u32>; Set::LIMIT],
}

impl<H: CoreHardware> CoreBank<H> {
    pub(crate) fn new(hardware: H) -> Self {
        Self {
            hardware,
            used: Cell::default(),
            running: Cell::default(),
            paused: Cell::default(),
            last: Default::default(),
        }
    }

    /// Begins a batch of changes. A bank without users leaves the hardware alone.
    #[inline]
    pub(crate) fn freeze(&self) {
        if !self.used.get().is_empty() {
            self.hardware.freeze();
        }
    }

    #[inline]
    pub(crate) fn unfreeze(&self) {
        if !self.used.get().is_empty() {
            self.hardware.unfreeze();
        }
    }

    /// Finds a counter for `request` within a batch, moving another user aside if that helps.
    #[inline]
    pub(crate) fn claim(&self, request: &CoreRequest, users: &impl Users) -> Option<usize> {
        let used = self.used.get();
        let accepts = |counter| {
            let user = users.user(counter);
            user.map_or(Set::EMPTY, |user| user.request().counters)
        };
        let place = placement::find(request.counters, used, accepts)?;
        if used.is_empty() {
            self.hardware.freeze();
        } else if let Some(aside) = place.aside {
            self.move_aside(place.counter, aside, users);
        }
        self.used
            .set(used | Set::only(place.aside.unwrap_or(place.counter)));
        Some(place.counter)
    }

    #[cold]
    fn move_aside(&self, from: usize, to: usize, users: &impl Users) {
        if let Some(user) = users.user(from).filter(|_| self.is_running(from)) {
            self.stop(from, user);
            self.start(to, user);
        }
        users.move_user(from, to);
    }

    #[inline]
    pub(crate) fn release(&self, counter: usize, user: &impl User) {
        self.stop(counter, user);
        self.used.set(self.used.get() - Set::only(counter));
    }

    #[inline]
    fn is_running(&self, counter: usize) -> bool {
        self.running.get().contains(counter)
    }

    pub(crate) fn start(&self, counter: usize, user: &impl User) {
        if self.is_running(counter) {
            return;
        }
        let mut value = 0;
        if user.period() != 0 {
            if user.countdown() == Countdown::UNSET {
                user.begin_period();
                user.set_countdown(Countdown::of(user.period()));
            }
            let overflow = if H::WRAPS { 0 } else { MOST_STEPS };
            value = overflow.wrapping_sub(user.countdown().steps(user.request().shift));
        }
        self.last[counter].set(value);
        self.running.set(self.running.get() | Set::only(counter));
        self.hardware.start(counter, user.request(), value);
    }

    /// A sample that is due by now is taken at the first event after the next `start`.
    pub(crate) fn stop(&self, counter: usize, user: &impl User) {
        if self.is_running(counter) {
            self.hardware.stop(counter);
            self.update(counter, user);
            self.hardware.clear_overflow(counter);
            self.running.set(self.running.get() - Set::only(counter));
        }
    }

    /// Brings the user's count up to date.
    pub(crate) fn read(&self, counter: usize, user: &impl User) {
        if self.is_running(counter) {
            self.update(counter, user);
        }
    }

    #[inline(always)]
    fn update(&self, counter: usize, user: &impl User) {
        let is_sampling = user.period() != 0;
        let value = self.hardware.read(counter);
        let last = self.last[counter].replace(value);
        let has_wrapped = || !self.hardware.overflows(Set::only(counter)).is_empty();
        let steps = if H::WRAPS && !is_sampling && has_wrapped() {
            self.steps_across_wrap(counter, last)
        } else {
            value.wrapping_sub(last).into()
        };

        let count = steps.wrapping_shl(user.request().shift.into());
        user.add_to_count(count);
        if is_sampling {
            user.set_countdown(user.countdown().after(count));
        }
    }

    /// Reads again, since the wrap may have come after the first reading.
    #[cold]
    fn steps_across_wrap(&self, counter: usize, last: u32) -> u64 {
        self.hardware.clear_overflow(counter);
        let value = self.hardware.read(counter);
        self.last[counter].set(value);
        (1 << 32) + u64::from(value) - u64::from(last)
    }

    /// Serves the interrupt, and has `sample` called with each period that has ended. Returns
    /// whether a counter had overflowed.
    #[inline]
    pub(crate) fn interrupt<S: Users>(&self, users: &S, sample: impl Fn(&S::User, u64)) -> bool {
        let overflows = self.hardware.overflows(self.running.get());
        if overflows.is_empty() {
            self.quiet_strays();
        }
        for counter in overflows {
            // A sample may have throttled the rest of its group.
            let Some(user) = users.user(counter).filter(|_| self.is_running(counter)) else {
                continue;
            };
            if H::WRAPS && user.period() == 0 {
                self.read(counter, user);
                continue;
            }

            self.stop(counter, user);
            let ended = user.countdown().is_due().then(|| {
                user.set_countdown(user.countdown().renewed(user.period()));
                user.begin_period()
            });
            self.start(counter, user);
            if let Some(period) = ended {
                sample(user, period);
            }
        }
        self.hardware.end_interrupt();
        !overflows.is_empty()
    }

    /// Stops counters that firmware or an earlier owner left running.
    #[cold]
    fn quiet_strays(&self) {
        for counter in self.hardware.counters() - self.running.get() {
            self.hardware.stop(counter);
            self.hardware.clear_overflow(counter);
        }
    }

    /// Takes the last counts before the registers may lose power.
    pub(crate) fn sleep(&self, users: &impl Users) {
        self.freeze();
        self.paused.set(self.paused.get() | self.running.get());
        for counter in self.running.get() {
            if let Some(user) = users.user(counter) {
                self.stop(counter, user);
            }
        }
    }

    /// Goes on after [`Self::sleep`], whatever the registers hold by now.
    pub(crate) fn wake(&self, users: &impl Users) {
        self.hardware.reset();
        for counter in self.paused.take() {
            if let Some(user) = users.user(counter) {
                self.start(counter, user);
            }
        }
        self.unfreeze();
    }
}
