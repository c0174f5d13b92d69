// SPDX-License-Identifier: GPL-2.0

//! Platform devices, and drivers for them that users cannot unbind.
//!
//! The `kernel` crate has these too, but in another form with each release.

mod device;
mod driver;

pub(crate) use device::Device;
pub(crate) use driver::{device_table, for_each_described, Driver, Id, IdTable, Registration};

use super::bindings;
use kernel::prelude::*;

/// Returns whether the device tree's root node lists `compatible`.
pub(crate) fn of_machine_is_compatible(compatible: &CStr) -> bool {
    // SAFETY: `compatible` is a C string that outlives the call.
    unsafe { bindings::met_of_machine_is_compatible(compatible.as_char_ptr()) }
}
