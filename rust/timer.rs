// SPDX-License-Identifier: GPL-2.0

//! A pinned hard-interrupt hrtimer that can be armed and disarmed under a raw spinlock.
//!
//! `kernel::time::hrtimer` ties an armed timer to a handle whose drop waits for the callback,
//! which would deadlock under a lock that the callback takes.

use super::{bindings, cpu::IrqsOff};
use core::ops::Deref;
use kernel::{prelude::*, sync::Arc, types::Opaque};

/// Nanoseconds on the monotonic clock.
#[inline]
pub(crate) fn now() -> i64 {
    // SAFETY: No preconditions.
    unsafe { bindings::ktime_get() }
}

/// Nanoseconds since boot, which unlike [`now`] go on during a suspend.
#[inline]
pub(crate) fn since_boot() -> i64 {
    // SAFETY: The offset is one of the timekeeper's.
    unsafe { bindings::ktime_get_with_offset(bindings::TK_OFFS_BOOT) }
}

/// What [`since_boot`] has for a time that [`now`] gave, or will give, with no suspend between.
#[inline]
pub(crate) fn on_boot_clock(time: i64) -> i64 {
    // SAFETY: The offset is one of the timekeeper's.
    unsafe { bindings::ktime_mono_to_any(time, bindings::TK_OFFS_BOOT) }
}

/// As [`since_boot`], for code that may run while the timekeeper is updated or suspended.
#[inline]
pub(crate) fn since_boot_fast() -> i64 {
    // SAFETY: No preconditions.
    unsafe { bindings::ktime_get_boot_fast_ns() as i64 }
}

/// The data that a [`Timer`] works on.
pub(crate) trait Expire: Send + Sync + 'static {
    /// Handles the expiry that was `due`, and returns the time of the next one, if any.
    fn expire(&self, due: i64, irqs: &IrqsOff) -> Option<i64>;
}

/// A timer with its data, which it dereferences to.
#[repr(C)]
pub(crate) struct Timer<T: Expire> {
    raw: Opaque<bindings::met_timer>,
    data: T,
}

// SAFETY: The hrtimer functions do their own locking, and `T` is `Send`.
unsafe impl<T: Expire> Send for Timer<T> {}
// SAFETY: The hrtimer functions do their own locking, and `T` is `Sync`.
unsafe impl<T: Expire> Sync for Timer<T> {}

impl<T: Expire> Timer<T> {
    pub(crate) fn new(data: T) -> Result<Arc<Self>> {
        let raw = Opaque::zeroed();
        let this = Arc::new(Self { raw, data }, GFP_KERNEL)?;
        // SAFETY: `raw` starts a `Self`, which cannot be moved out of its `Arc`.
        unsafe { bindings::met_timer_init(this.raw.get(), Some(Self::callback)) };
        Ok(this)
    }

    /// Arms the timer on this CPU, in place of any earlier setting.
    ///
    /// While its callback runs on another CPU, the timer stays there.
    pub(crate) fn arm(&self, due: i64, _: &IrqsOff) {
        // SAFETY: The timer is initialized and stays where it is, and `drop` cancels it.
        unsafe { bindings::met_timer_arm(self.raw.get(), due) };
    }

    /// Disarms the timer, unless its callback is running.
    pub(crate) fn disarm(&self) {
        // SAFETY: The timer is initialized.
        unsafe { bindings::met_timer_disarm(self.raw.get()) };
    }

    /// # Safety
    ///
    /// `raw` must start a live `Self` that is expiring.
    unsafe extern "C" fn callback(raw: *mut bindings::met_timer, due: i64) -> i64 {
        // SAFETY: The caller's promise. A hard timer expires with interrupts off.
        let (this, irqs) = unsafe { (&*raw.cast::<Self>(), IrqsOff::assume()) };
        this.data.expire(due, &irqs).unwrap_or(-1)
    }
}

impl<T: Expire> Deref for Timer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T: Expire> Drop for Timer<T> {
    fn drop(&mut self) {
        // SAFETY: The timer is initialized or zeroed.
        unsafe { bindings::met_timer_destroy(self.raw.get()) };
    }
}
