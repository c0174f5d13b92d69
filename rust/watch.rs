// SPDX-License-Identifier: GPL-2.0

//! Integers that C changes, and notification of their changes.

use super::bindings;
use kernel::{error::to_result, prelude::*};

/// One of the module's watched integers.
///
/// # Invariants
///
/// The pointer is to a static `struct met_watch`.
#[derive(Clone, Copy)]
pub(crate) struct Watched(*mut bindings::met_watch);

// SAFETY: The C side does its own locking.
unsafe impl Send for Watched {}
// SAFETY: The C side does its own locking.
unsafe impl Sync for Watched {}

impl Watched {
    /// The module parameter `poll_period_sec`.
    pub(crate) const POLL_PERIOD_SEC: Self = Self(&raw mut bindings::met_poll_period_sec);
    /// How many events of the `met` trace system some tracer has enabled.
    pub(crate) const MET_LISTENERS: Self = Self(&raw mut bindings::met_listeners);
    /// The same for `met_tracks`.
    pub(crate) const TRACKS_LISTENERS: Self = Self(&raw mut bindings::met_tracks_listeners);

    pub(crate) fn get(self) -> u32 {
        // SAFETY: The type invariant.
        unsafe { bindings::met_watch_get(self.0) }
    }

    /// Calls `changed` with the value now and after every change, until the result is dropped.
    ///
    /// `changed` may sleep. For listeners it runs under the tracing locks.
    pub(crate) fn watch<F>(self, changed: F) -> Result<Watch>
    where
        F: Fn(u32) + Send + Sync + 'static,
    {
        /// # Safety
        ///
        /// `data` must point to a live `F`.
        unsafe extern "C" fn call<F: Fn(u32)>(data: *const c_void, value: c_uint) {
            // SAFETY: The caller's promise.
            unsafe { (*data.cast::<F>())(value) };
        }

        let changed = KBox::new(changed, GFP_KERNEL)?;
        let data = core::ptr::from_ref::<F>(&changed).cast();
        // SAFETY: The result owns `changed`, and detaches it before freeing it.
        to_result(unsafe { bindings::met_watch_attach(self.0, Some(call::<F>), data) })?;
        Ok(Watch {
            watched: self,
            _changed: changed,
        })
    }
}

/// A subscription to a [`Watched`].
pub(crate) struct Watch {
    watched: Watched,
    _changed: KBox<dyn Send + Sync>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: The invariant of `Watched`.
        unsafe { bindings::met_watch_detach(self.watched.0) };
    }
}
