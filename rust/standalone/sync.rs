// SPDX-License-Identifier: GPL-2.0

//! Reference counts and mutexes.

use crate::{
    alloc::{AllocError, Flags},
    prelude::*,
    runtime::*,
    types::Opaque,
};
use core::{
    cell::UnsafeCell,
    marker::{PhantomData, Unsize},
    ops::{CoerceUnsized, Deref, DerefMut},
    ptr::NonNull,
};

/// Its value never moves, since nothing here lends it out mutably or gives it back.
pub struct Arc<T: ?Sized>(heap::sync::Arc<T>);

impl<T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<Arc<U>> for Arc<T> {}

impl<T> Arc<T> {
    pub fn new(value: T, _: Flags) -> Result<Self, AllocError> {
        heap::sync::Arc::try_new(value)
            .map(Self)
            .map_err(|_| AllocError)
    }
}

impl<T: ?Sized> Arc<T> {
    pub fn as_ptr(this: &Self) -> *const T {
        heap::sync::Arc::as_ptr(&this.0)
    }

    pub fn ptr_eq(one: &Self, other: &Self) -> bool {
        heap::sync::Arc::ptr_eq(&one.0, &other.0)
    }
}

impl<T: ?Sized> Clone for Arc<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Deref for Arc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Room for a `struct lock_class_key`, whose size `runtime.c` checks.
#[repr(transparent)]
pub struct LockClassKey(Opaque<[u64; 2]>);

// SAFETY: Only lockdep touches it.
unsafe impl Sync for LockClassKey {}

impl LockClassKey {
    #[doc(hidden)]
    pub const fn zeroed() -> Self {
        Self(Opaque::zeroed())
    }

    pub fn as_ptr(&self) -> *mut Self {
        self.0.get().cast()
    }
}

#[macro_export]
macro_rules! static_lock_class {
    () => {{
        static CLASS: $crate::sync::LockClassKey = $crate::sync::LockClassKey::zeroed();
        ::core::pin::Pin::static_ref(&CLASS)
    }};
}

/// Makes a value for [`KBox::pin_init`]. Nothing here has to be made in place.
pub trait PinInit<T> {
    fn make(self) -> Result<T>;
}

impl<T, F: FnOnce() -> Result<T>> PinInit<T> for F {
    fn make(self) -> Result<T> {
        self()
    }
}

/// # Invariants
///
/// `raw` is from `met_runtime_mutex_new`.
pub struct Mutex<T> {
    raw: NonNull<c_void>,
    data: UnsafeCell<T>,
}

// SAFETY: The C mutex has no thread affinity while it is free.
unsafe impl<T: Send> Send for Mutex<T> {}
// SAFETY: The mutex gives `T` to one task at a time.
unsafe impl<T: Send> Sync for Mutex<T> {}

#[macro_export]
macro_rules! new_mutex {
    ($value:expr) => {
        $crate::sync::Mutex::init(
            $value,
            concat!(file!(), ":", line!(), "\0"),
            $crate::static_lock_class!(),
        )
    };
}

impl<T> Mutex<T> {
    #[doc(hidden)]
    pub fn init(
        data: T,
        name: &'static str,
        class: Pin<&'static LockClassKey>,
    ) -> impl PinInit<Self> {
        move || {
            let name = CStr::from_bytes_until_nul(name.as_bytes()).unwrap_or_default();
            // SAFETY: The name and the class are static.
            let raw = unsafe { met_runtime_mutex_new(name.as_char_ptr(), class.as_ptr()) };
            Ok(Self {
                raw: NonNull::new(raw).ok_or(ENOMEM)?,
                data: UnsafeCell::new(data),
            })
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        // SAFETY: The type invariant.
        unsafe { met_runtime_mutex_lock(self.raw.as_ptr()) };
        MutexGuard(self, PhantomData)
    }
}

impl<T> Drop for Mutex<T> {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { met_runtime_free(self.raw.as_ptr()) };
    }
}

/// It stays with the task that locked the mutex.
pub struct MutexGuard<'a, T>(&'a Mutex<T>, PhantomData<*mut T>);

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: The mutex is held.
        unsafe { &*self.0.data.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: The mutex is held, and this is its only guard.
        unsafe { &mut *self.0.data.get() }
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        // SAFETY: This task holds the mutex.
        unsafe { met_runtime_mutex_unlock(self.0.raw.as_ptr()) };
    }
}
