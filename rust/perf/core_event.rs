// SPDX-License-Identifier: GPL-2.0

//! A core PMU driver's view of events.

use super::{Event, NewEvent};
use crate::rust::bindings;
use core::{marker::PhantomData, ptr};
use kernel::prelude::*;

/// An event of a core PMU with its data, as seen from its CPU with interrupts off.
#[repr(transparent)]
pub(crate) struct CoreEvent<D>(Event, PhantomData<D>);

/// What is kept in the part of `hw` that the perf core leaves to a hardware PMU.
struct Room<D> {
    data: D,
    index: usize,
}

impl<D> CoreEvent<D> {
    /// # Safety
    ///
    /// `raw` must be alive for `'a`, and have been adopted with a `D`. Unless this is its CPU
    /// with interrupts off, only [`Self::data`] may be called.
    pub(super) unsafe fn from_raw<'a>(raw: *mut bindings::perf_event) -> &'a Self {
        // SAFETY: The caller's promise; `Self` is a transparent wrapper.
        unsafe { &*raw.cast() }
    }

    /// # Safety
    ///
    /// `raw` must be in its `event_init`.
    pub(super) unsafe fn adopt(raw: *mut bindings::perf_event, data: D) {
        // SAFETY: Nothing else uses the event yet.
        unsafe {
            Event::from_raw(raw)
                .room::<Room<D>>()
                .write(Room { data, index: 0 });
            (*raw).pmu_private = ptr::null_mut();
        }
    }

    #[inline]
    pub(crate) fn data(&self) -> &D {
        // SAFETY: `adopt` wrote it, and nothing has since.
        unsafe { &(*self.0.room::<Room<D>>()).data }
    }

    #[inline]
    pub(super) fn index(&self) -> usize {
        // SAFETY: Only this CPU uses the field.
        unsafe { (*self.0.room::<Room<D>>()).index }
    }

    #[inline]
    pub(super) fn set_index(&self, index: usize) {
        // SAFETY: Only this CPU uses the field.
        unsafe { (*self.0.room::<Room<D>>()).index = index };
    }

    #[inline]
    pub(crate) fn add_to_count(&self, delta: u64) {
        self.0.add_to_count(delta);
    }

    /// The period that the perf core wants now, or zero for an event that only counts.
    #[inline]
    pub(crate) fn sample_period(&self) -> u64 {
        // SAFETY: While an event is added, only its CPU uses its periods.
        unsafe { bindings::met_perf_sample_period(self.0.raw()) }
    }

    #[inline]
    pub(crate) fn replace_last_period(&self, period: u64) -> u64 {
        // SAFETY: As in `sample_period`.
        unsafe { bindings::met_perf_replace_last_period(self.0.raw(), period) }
    }

    #[inline]
    pub(crate) fn period_left(&self) -> i64 {
        // SAFETY: As in `sample_period`.
        unsafe { bindings::met_perf_period_left(self.0.raw()) }
    }

    #[inline]
    pub(crate) fn set_period_left(&self, left: i64) {
        // SAFETY: As in `sample_period`.
        unsafe { bindings::met_perf_set_period_left(self.0.raw(), left) };
    }

    /// Samples the code that was interrupted. The perf core may stop the event's group in turn.
    #[inline]
    pub(crate) fn sample(&self, period: u64) {
        // SAFETY: This is the event's CPU, with interrupts off.
        unsafe { bindings::met_perf_sample(self.0.raw(), period) };
    }
}

/// How an event's `config` is to be read.
pub(crate) enum Naming {
    /// In the PMU's own format.
    Raw,
    /// As an `enum perf_hw_id`.
    Hardware,
    /// As a cache, an operation and a result.
    Cache,
}

impl NewEvent<'_> {
    fn attr(&self) -> &bindings::perf_event_attr {
        // SAFETY: Nothing changes the attributes during `event_init`.
        unsafe { &(*self.0.raw()).attr }
    }

    /// `None` if the event is not for a core PMU at all.
    pub(crate) fn naming(&self) -> Option<Naming> {
        // SAFETY: The perf core has set the PMU that it is trying.
        let own = unsafe { (*(*self.0.raw()).pmu).type_ } as c_uint;
        match self.attr().type_ {
            bindings::PERF_TYPE_HARDWARE => Some(Naming::Hardware),
            bindings::PERF_TYPE_HW_CACHE => Some(Naming::Cache),
            other => (other == own || other == bindings::PERF_TYPE_RAW).then_some(Naming::Raw),
        }
    }

    /// The only CPU that it is to count on, for a task or for all.
    pub(crate) fn only_cpu(&self) -> Option<u32> {
        // SAFETY: The type invariant.
        u32::try_from(unsafe { (*self.0.raw()).cpu }).ok()
    }

    /// Whether it leaves out user, kernel and hypervisor mode.
    pub(crate) fn excluded_modes(&self) -> [bool; 3] {
        let attr = self.attr();
        [
            attr.exclude_user(),
            attr.exclude_kernel(),
            attr.exclude_hv(),
        ]
        .map(|bit| bit != 0)
    }

    pub(crate) fn excludes_idle(&self) -> bool {
        self.attr().exclude_idle() != 0
    }

    pub(crate) fn wants_branches(&self) -> bool {
        self.attr().sample_type & u64::from(bindings::PERF_SAMPLE_BRANCH_STACK) != 0
    }
}
