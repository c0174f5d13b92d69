// SPDX-License-Identifier: GPL-2.0

//! Keeping a PMU, and the module, for as long as perf has a use for them.
//!
//! The PMU's own events hold the module. Software events that joined their groups do not, but
//! stay in the PMU's context after the group has gone. While only such *guests* are left, the
//! module is pinned for them, so that `rmmod` fails and does not have to wait.

use crate::rust::{
    bindings,
    cpu::{nr_cpu_ids, with_cpus_locked},
    sleep_ms,
    work::{Run, Work},
};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::SeqCst};
use kernel::{prelude::*, sync::Arc};

/// How often to look whether the guests have gone. Only some kernels tell.
const POLL_MS: u32 = 5;

/// # Invariants
///
/// While the module is pinned or the PMU has events, `pmu` is registered.
#[derive(Default)]
pub(super) struct Counts {
    pmu: AtomicPtr<bindings::pmu>,
    own_events: AtomicUsize,
    is_closed: AtomicBool,
    is_pinned: AtomicBool,
}

pub(super) type Usage = Work<Counts>;

impl Usage {
    pub(super) fn create() -> Result<Arc<Self>> {
        Self::new(Counts::default())
    }

    /// Counts an event that is being opened, unless the PMU is about to go.
    ///
    /// # Safety
    ///
    /// `pmu` must be the same each time, and stay registered until [`Self::close`] has returned.
    pub(super) unsafe fn add_event(&self, pmu: *mut bindings::pmu) -> Result {
        self.pmu.store(pmu, SeqCst);
        self.own_events.fetch_add(1, SeqCst);
        if self.is_closed.load(SeqCst) {
            self.own_events.fetch_sub(1, SeqCst);
            return Err(ENODEV);
        }
        Ok(())
    }

    /// Counts an event that is closed on `cpu`, which is where its guests are too.
    pub(super) fn remove_event(&self, cpu: u32) {
        if self.own_events.fetch_sub(1, SeqCst) == 1 && self.has_events_on(cpu) {
            self.pin_for_guests();
        }
    }

    fn has_events_on(&self, cpu: u32) -> bool {
        // SAFETY: The type invariant, since this follows an event or a pin.
        unsafe { bindings::met_perf_has_events(self.pmu.load(SeqCst), cpu) }
    }

    fn has_only_guests(&self) -> bool {
        self.own_events.load(SeqCst) == 0 && (0..nr_cpu_ids()).any(|cpu| self.has_events_on(cpu))
    }

    #[cold]
    fn pin_for_guests(&self) {
        // SAFETY: No preconditions.
        if self.has_only_guests() && unsafe { bindings::met_module_get() } {
            if self.is_pinned.swap(true, SeqCst) {
                // SAFETY: This gives back the reference from above.
                unsafe { bindings::met_module_put() };
            }
            self.schedule(POLL_MS);
        }
    }

    fn unpin(&self) {
        if self.is_pinned.swap(false, SeqCst) {
            // SAFETY: The flag stood for a reference. If that was the last, the module's exit
            // still waits in `close` for the work, and in unregistering for other callers.
            unsafe { bindings::met_module_put() };
        }
    }

    #[inline]
    pub(super) fn is_pinned(&self) -> bool {
        self.is_pinned.load(SeqCst)
    }

    /// Unpins the module if the guests have gone. Events must not be between two CPUs.
    #[cold]
    pub(super) fn review(&self) {
        if self.is_pinned() && !self.has_only_guests() {
            self.unpin();
        }
    }

    /// Refuses new events, and waits until perf has let go of the PMU.
    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
        let is_referenced = |pmu: *mut bindings::pmu| {
            // SAFETY: The promise of `add_event`. A PMU that has had no event has no guest.
            !pmu.is_null() && unsafe { bindings::met_perf_is_referenced(pmu) }
        };
        while self.own_events.load(SeqCst) > 0 || is_referenced(self.pmu.load(SeqCst)) {
            sleep_ms(POLL_MS);
        }
        self.stop();
        self.unpin();
    }
}

impl Run for Counts {
    fn run(usage: &Usage) {
        with_cpus_locked(|_| usage.review());
        // The last own event may have closed in between, and found the module still pinned.
        usage.pin_for_guests();
    }
}
