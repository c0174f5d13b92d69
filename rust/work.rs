// SPDX-License-Identifier: GPL-2.0

//! Delayed work that holds no reference to its data, and so can be stopped at module exit.

use super::bindings;
use core::ops::Deref;
use kernel::{prelude::*, sync::Arc, types::Opaque};

/// The data that a [`Work`] works on.
pub(crate) trait Run: Send + Sync + Sized + 'static {
    /// Does the work, in process context and never during system suspend.
    fn run(work: &Work<Self>);
}

/// A work item with its data, which it dereferences to.
#[repr(C)]
pub(crate) struct Work<T: Run> {
    raw: Opaque<bindings::delayed_work>,
    data: T,
}

// SAFETY: The workqueue functions do their own locking, and `T` is `Send`.
unsafe impl<T: Run> Send for Work<T> {}
// SAFETY: The workqueue functions do their own locking, and `T` is `Sync`.
unsafe impl<T: Run> Sync for Work<T> {}

impl<T: Run> Work<T> {
    pub(crate) fn new(data: T) -> Result<Arc<Self>> {
        let raw = Opaque::zeroed();
        let this = Arc::new(Self { raw, data }, GFP_KERNEL)?;
        // SAFETY: `raw` starts a `Self`, which cannot be moved out of its `Arc`.
        unsafe { bindings::met_work_init(this.raw.get(), Some(Self::callback)) };
        Ok(this)
    }

    /// Makes the work run within `ms` milliseconds, or as it was already scheduled to.
    /// Zero means at once.
    pub(crate) fn schedule(&self, ms: u32) {
        // SAFETY: The work is initialized and stays where it is, and `drop` cancels it.
        unsafe { bindings::met_work_schedule(self.raw.get(), ms) };
    }

    /// Takes back a run that has not begun, and waits for one that has, which cannot schedule another.
    pub(crate) fn stop(&self) {
        // SAFETY: The work is initialized or zeroed.
        unsafe { bindings::met_work_stop(self.raw.get()) };
    }

    /// # Safety
    ///
    /// `work` must start a live `Self`.
    unsafe extern "C" fn callback(work: *mut bindings::work_struct) {
        // SAFETY: The caller's promise.
        T::run(unsafe { &*work.cast() });
    }
}

impl<T: Run> Deref for Work<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T: Run> Drop for Work<T> {
    fn drop(&mut self) {
        self.stop();
    }
}
