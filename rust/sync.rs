// SPDX-License-Identifier: GPL-2.0

//! A raw spinlock, and a mutex that needs no initialization.

use super::{bindings, cpu::IrqsOff};
use core::{
    cell::UnsafeCell,
    marker::PhantomData,
    ops::{Deref, DerefMut},
};
use kernel::{prelude::*, sync::LockClassKey, types::Opaque};

/// A spinlock that spins on `PREEMPT_RT` too, for callbacks that run with interrupts off.
///
/// Nothing points to the C lock while it is free, so it needs no pinning.
pub(crate) struct RawSpinLock<T> {
    raw: Opaque<bindings::raw_spinlock_t>,
    data: UnsafeCell<T>,
}

// SAFETY: The C lock has no thread affinity while it is free.
unsafe impl<T: Send> Send for RawSpinLock<T> {}
// SAFETY: The lock gives `T` to one CPU at a time.
unsafe impl<T: Send> Sync for RawSpinLock<T> {}

impl<T> RawSpinLock<T> {
    pub(crate) fn new(data: T, name: &'static CStr, class: Pin<&'static LockClassKey>) -> Self {
        let raw = Opaque::zeroed();
        // SAFETY: `raw` is writable, and the name and the class are static.
        unsafe {
            bindings::met_raw_spin_lock_init(raw.get(), name.as_char_ptr(), class.as_ptr().cast())
        };
        Self {
            raw,
            data: UnsafeCell::new(data),
        }
    }

    #[inline]
    pub(crate) fn lock<'a>(&'a self, _: &'a IrqsOff) -> Guard<'a, T> {
        // SAFETY: The lock is initialized.
        unsafe { bindings::met_raw_spin_lock(self.raw.get()) };
        Guard(self, PhantomData)
    }

    /// For code that a tracepoint can run. If this CPU is at one of the module's raw spinlocks
    /// already, perhaps this one, it does not wait.
    #[inline]
    pub(super) fn lock_unless_nested<'a>(&'a self, _: &'a IrqsOff) -> Option<Guard<'a, T>> {
        // SAFETY: The lock is initialized.
        unsafe { bindings::met_raw_spin_lock_unless_nested(self.raw.get()) }
            .then(|| Guard(self, PhantomData))
    }

    /// # Safety
    ///
    /// This CPU must hold the lock through a guard that it has forgotten.
    #[inline]
    pub(super) unsafe fn assume_locked<'a>(&'a self, _: &'a IrqsOff) -> Guard<'a, T> {
        Guard(self, PhantomData)
    }
}

/// Holds a [`RawSpinLock`] until it is dropped.
pub(crate) struct Guard<'a, T>(&'a RawSpinLock<T>, PhantomData<&'a IrqsOff>);

impl<T> Guard<'_, T> {
    /// Identifies the lock.
    pub(super) fn address(&self) -> *const c_void {
        core::ptr::from_ref(self.0).cast()
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: The lock is held.
        unsafe { &*self.0.data.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The lock is held, and this is its only guard.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: The lock is held.
        unsafe { bindings::met_raw_spin_unlock(self.0.raw.get()) };
    }
}

/// A static value behind a mutex. All of them share one mutex, so they do not nest.
pub(crate) struct Global<T>(UnsafeCell<T>);

// SAFETY: The mutex gives `T` to one task at a time.
unsafe impl<T: Send> Sync for Global<T> {}

impl<T> Global<T> {
    pub(crate) const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub(crate) fn with<R>(&self, function: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: No preconditions.
        unsafe { bindings::met_global_lock() };
        // SAFETY: The mutex is held until after the call, which the reference cannot outlive.
        let result = function(unsafe { &mut *self.0.get() });
        // SAFETY: The mutex was taken above.
        unsafe { bindings::met_global_unlock() };
        result
    }
}
