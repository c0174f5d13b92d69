// SPDX-License-Identifier: GPL-2.0

//! A PMU driver's view of events.

use super::{super::bindings, PmuState};
use crate::rust::{cpu::nr_cpu_ids, sync::Guard};
use core::mem::offset_of;
use kernel::{prelude::*, types::Opaque};

/// An event of any PMU.
#[repr(transparent)]
pub(crate) struct Event(Opaque<bindings::perf_event>);

impl Event {
    /// # Safety
    ///
    /// `raw` must be alive for `'a`.
    pub(super) unsafe fn from_raw<'a>(raw: *mut bindings::perf_event) -> &'a Self {
        // SAFETY: The caller's promise; `Self` is a transparent wrapper.
        unsafe { &*raw.cast() }
    }

    pub(super) fn raw(&self) -> *mut bindings::perf_event {
        self.0.get()
    }

    /// The part of `hw` that the perf core leaves to a hardware PMU, as room for a `D`.
    pub(super) fn room<D>(&self) -> *mut D {
        const { assert!(size_of::<D>() <= bindings::met_PERF_DRIVER_ROOM) };
        const { assert!(align_of::<D>() <= align_of::<bindings::hw_perf_event>()) };
        // SAFETY: The event is alive.
        unsafe { (&raw mut (*self.raw()).hw).cast() }
    }

    /// Gives the event its data, to be protected by the lock at `lock`.
    ///
    /// # Safety
    ///
    /// The event must be in its `event_init`, and `lock` must be a `RawSpinLock<S>`.
    pub(super) unsafe fn adopt<S: PmuState>(&self, lock: *const c_void, data: S::EventData) {
        // SAFETY: Nothing else uses the event yet.
        unsafe {
            self.room::<S::EventData>().write(data);
            (*self.raw()).pmu_private = lock.cast_mut();
        }
    }

    /// The state of a PMU together with its data for this event, if the event is that PMU's.
    #[inline]
    pub(crate) fn with<'a, S: PmuState>(
        &'a self,
        state: &'a mut Guard<'_, S>,
    ) -> Option<(&'a mut S, &'a mut S::EventData)> {
        // SAFETY: `pmu_private` is set once, before the event is shared. If it names this lock,
        // `adopt` stored an `S::EventData`, which is reached only by borrowing the guard.
        unsafe {
            ((*self.raw()).pmu_private.cast_const() == state.address())
                .then(|| (&mut **state, &mut *self.room()))
        }
    }

    /// The count as of the last [`Self::add_to_count`].
    #[inline]
    pub(crate) fn count(&self) -> u64 {
        // SAFETY: The event is alive.
        unsafe { bindings::met_perf_count(self.raw()) }
    }

    #[inline]
    pub(crate) fn add_to_count(&self, delta: u64) {
        // SAFETY: The event is alive.
        unsafe { bindings::met_perf_count_add(self.raw(), delta) };
    }
}

/// An event that is being opened.
///
/// # Invariants
///
/// The event is in its `event_init`, where the perf core keeps its group from changing.
pub(crate) struct NewEvent<'a>(pub(super) &'a Event);

impl NewEvent<'_> {
    /// `config`, `config1` and `config2`, or `None` if a later word is set.
    pub(crate) fn config(&self) -> Option<[u64; 3]> {
        let mut config = [0; 3];
        // SAFETY: The event is alive, and `config` has room for three words.
        unsafe { bindings::met_perf_config(self.0.raw(), config.as_mut_ptr()) }.then_some(config)
    }

    pub(crate) fn is_sampling(&self) -> bool {
        // SAFETY: The event is alive.
        unsafe { bindings::met_perf_is_sampling(self.0.raw()) }
    }

    /// The CPU to count on, or `None` if the event follows a task.
    pub(crate) fn cpu(&self) -> Option<u32> {
        // SAFETY: The type invariant.
        let (cpu, attached) = unsafe { ((*self.0.raw()).cpu, (*self.0.raw()).attach_state) };
        u32::try_from(cpu)
            .ok()
            .filter(|_| attached & bindings::PERF_ATTACH_TASK == 0)
    }

    /// Moves the event to the CPU that serves the PMU.
    pub(crate) fn set_cpu(&mut self, cpu: u32) -> Result {
        if cpu >= nr_cpu_ids() {
            return Err(EINVAL);
        }
        // SAFETY: The type invariant, and the number is in range.
        unsafe { (*self.0.raw()).cpu = cpu as c_int };
        Ok(())
    }

    /// Lets `read` run on any CPU of the package, which spares readers an IPI.
    pub(crate) fn allow_remote_reads(&mut self) {
        // SAFETY: The type invariant.
        unsafe { (*self.0.raw()).event_caps |= bindings::met_PERF_EV_CAP_READ_ACTIVE_PKG };
    }

    /// The events that are already in its group, without the software events.
    pub(crate) fn hardware_peers(&self) -> impl Iterator<Item = &Event> {
        // SAFETY: The type invariant. The list runs through the leader and its siblings.
        unsafe {
            let leader = (*self.0.raw()).group_leader;
            let first = (leader != self.0.raw()).then_some(leader);
            core::iter::successors(first, move |&event| {
                let link = (*event).sibling_list.next;
                let next = link.byte_sub(offset_of!(bindings::perf_event, sibling_list));
                Some(next.cast()).filter(|&next| next != leader)
            })
            .filter(|&event| (*event).event_caps & bindings::met_PERF_EV_CAP_SOFTWARE == 0)
            .map(|event| Event::from_raw(event))
        }
    }
}
