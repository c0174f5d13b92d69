// SPDX-License-Identifier: GPL-2.0

//! How a PMU appears in sysfs, and what registering any PMU takes.

use super::Attributes;
use crate::rust::{bindings, platform::Device};
use core::ptr;
use kernel::{error::to_result, prelude::*, str::CString};

/// A PMU's name, parent and files.
pub(crate) struct Identity {
    pub(super) name: CString,
    parent: Option<Device>,
    attributes: Attributes,
}

/// A structure that starts with a `struct pmu`, and says where its events can count.
pub(super) trait Filter {
    fn serves(&self, cpu: u32) -> bool;
}

impl Identity {
    pub(crate) fn new(
        name: &str,
        parent: Option<Device>,
        mut attributes: Attributes,
    ) -> Result<Self> {
        attributes.finish()?;
        Ok(Self {
            name: CString::try_from_fmt(format_args!("{name}"))?,
            parent,
            attributes,
        })
    }

    /// # Safety
    ///
    /// `pmu` must have its callbacks, and start a `T`. That and `self` must stay where they are
    /// until it is unregistered.
    pub(super) unsafe fn register<T: Filter>(&self, pmu: *mut bindings::pmu) -> Result {
        /// # Safety
        ///
        /// `pmu` must start a live `T`.
        unsafe extern "C" fn excludes_cpu<T: Filter>(pmu: *mut bindings::pmu, cpu: c_int) -> bool {
            // SAFETY: The caller's promise.
            !unsafe { &*pmu.cast::<T>() }.serves(cpu as u32)
        }

        /// # Safety
        ///
        /// The event's PMU must start a live `T`, and interrupts must be off.
        unsafe extern "C" fn accepts_event<T: Filter>(event: *mut bindings::perf_event) -> c_int {
            // SAFETY: The caller's promise.
            unsafe { (*(*event).pmu.cast::<T>()).serves(bindings::met_this_cpu()) }.into()
        }

        let parent = self.parent.as_ref().map_or(ptr::null_mut(), Device::raw);
        // SAFETY: The caller's promise.
        to_result(unsafe {
            (*pmu).name = self.name.as_char_ptr();
            (*pmu).attr_groups = self.attributes.table();
            let (excludes, accepts) = (excludes_cpu::<T>, accepts_event::<T>);
            bindings::met_perf_pmu_register(pmu, parent, Some(excludes), Some(accepts))
        })
    }
}
