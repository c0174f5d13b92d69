// SPDX-License-Identifier: GPL-2.0

//! A platform device, and what firmware says about it.

use super::{Id, IdTable};
use crate::rust::{bindings, irq::Line};
use core::{fmt, ptr::NonNull};
use kernel::{error::to_result, prelude::*, str::CString};

/// A platform device.
///
/// # Invariants
///
/// It owns a reference to the device.
#[derive(PartialEq)]
pub(crate) struct Device(NonNull<bindings::platform_device>);

// SAFETY: The driver core does its own locking.
unsafe impl Send for Device {}
// SAFETY: The driver core does its own locking.
unsafe impl Sync for Device {}

impl Device {
    /// # Safety
    ///
    /// `raw` must be a live device.
    pub(super) unsafe fn get(raw: *mut bindings::platform_device) -> Self {
        // SAFETY: The caller's promise.
        unsafe {
            bindings::met_device_get(raw);
            Self(NonNull::new_unchecked(raw))
        }
    }

    /// The pointer is valid while `self` lives.
    pub(in crate::rust) fn raw(&self) -> *mut bindings::platform_device {
        self.0.as_ptr()
    }

    pub(crate) fn name(&self) -> &CStr {
        // SAFETY: The type invariant. A platform device is not renamed.
        unsafe { CStr::from_char_ptr(bindings::met_device_name(self.raw())) }
    }

    /// Logs a line under the device's name.
    pub(crate) fn log_error(&self, message: fmt::Arguments<'_>) {
        let text = CString::try_from_fmt(message);
        let text = text.as_deref().unwrap_or(c"out of memory");
        // SAFETY: The type invariant, and the text is a C string.
        unsafe { bindings::met_device_log_error(self.raw(), text.as_char_ptr()) };
    }

    /// What `table` has for the most specific of the device's IDs.
    pub(super) fn look_up<V>(&self, table: IdTable<V>) -> Option<&'static V> {
        // SAFETY: The type invariant, and the names are C strings.
        let rank = |id: &Id| unsafe {
            match id {
                Id::Of(name) => u32::try_from(bindings::met_device_compatible(
                    self.raw(),
                    name.as_char_ptr(),
                ))
                .ok(),
                Id::Acpi(name) => {
                    bindings::met_device_has_acpi_id(self.raw(), name.as_char_ptr()).then_some(0)
                }
            }
        };
        let matches = table
            .iter()
            .filter_map(|(id, variant)| Some((rank(id)?, variant)));
        Some(matches.min_by_key(|&(rank, _)| rank)?.1)
    }

    pub(crate) fn has_property(&self, name: &CStr) -> bool {
        // SAFETY: The type invariant, and the name is a C string.
        unsafe { bindings::met_device_has_property(self.raw(), name.as_char_ptr()) }
    }

    pub(crate) fn read_u32(&self, name: &CStr) -> Result<u32> {
        let (name, mut value) = (name.as_char_ptr(), 0);
        // SAFETY: The type invariant, the name is a C string, and `value` is writable.
        to_result(unsafe { bindings::met_device_read_u32(self.raw(), name, &mut value) })?;
        Ok(value)
    }

    pub(in crate::rust) fn memory(&self, index: u32) -> Option<bindings::met_resource> {
        let mut resource = bindings::met_resource::default();
        // SAFETY: The type invariant, and `resource` is writable.
        unsafe { bindings::met_device_memory(self.raw(), index, &mut resource) }.then_some(resource)
    }

    /// The physical address of its `index`th memory resource.
    pub(crate) fn address(&self, index: u32) -> Option<u64> {
        self.memory(index).map(|resource| resource.start)
    }

    /// The interrupts that firmware describes for it.
    pub(crate) fn interrupts(&self) -> impl Iterator<Item = Result<Line>> + '_ {
        // SAFETY: The type invariant.
        let get = |index| unsafe { bindings::platform_get_irq_optional(self.raw(), index) };
        (0..)
            .map(get)
            .take_while(|&line| line != ENXIO.to_errno())
            .map(|line| to_result(line).map(|()| Line(line as u32)))
    }

    /// Whether firmware associates `cpu` with it.
    pub(crate) fn serves_cpu(&self, cpu: u32) -> bool {
        // SAFETY: The type invariant.
        unsafe { bindings::met_device_serves_cpu(self.raw(), cpu) }
    }

    /// Its ACPI `_UID`, if it has one that is a number.
    pub(crate) fn acpi_uid(&self) -> Option<u64> {
        let mut uid = 0;
        // SAFETY: The type invariant, and `uid` is writable.
        (unsafe { bindings::met_device_acpi_uid(self.raw(), &mut uid) } == 0).then_some(uid)
    }

    /// Takes the device's lock, so it is not for use in probe.
    pub(crate) fn holder(&self) -> Option<Holder> {
        let (mut name, mut is_module) = ([0; 64], false);
        // SAFETY: The type invariant, and the outputs are writable.
        unsafe {
            bindings::met_device_holder(self.raw(), name.as_mut_ptr(), name.len(), &mut is_module)
        }
        .then_some(Holder { name, is_module })
    }
}

impl Clone for Device {
    fn clone(&self) -> Self {
        // SAFETY: The type invariant.
        unsafe { Self::get(self.raw()) }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { bindings::met_device_put(self.raw()) };
    }
}

/// A driver from outside this module that is bound to a device.
pub(crate) struct Holder {
    name: [u8; 64],
    pub(crate) is_module: bool,
}

impl Holder {
    /// The name of its module or, if it is built in, of the driver.
    pub(crate) fn name(&self) -> &str {
        let name = CStr::from_bytes_until_nul(&self.name).unwrap_or_default();
        name.to_str().unwrap_or_default()
    }
}
