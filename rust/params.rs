// SPDX-License-Identifier: GPL-2.0

//! Module parameters that are fixed at load.

use super::bindings;
use kernel::prelude::*;

/// The value of `dsu_writable`.
pub(crate) fn dsu_writable() -> bool {
    // SAFETY: The parameter is read-only in sysfs, and is set before the module's init runs.
    unsafe { bindings::met_dsu_writable }
}

/// The text of `dsu_cpus`, if it was given.
pub(crate) fn dsu_cpus() -> Option<&'static CStr> {
    // SAFETY: The parameter is read-only. It is set before init, to a string that is freed
    // after exit.
    unsafe {
        let text = bindings::met_dsu_cpus;
        (!text.is_null()).then(|| CStr::from_char_ptr(text))
    }
}
