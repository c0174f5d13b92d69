// SPDX-License-Identifier: GPL-2.0

//! Room for C's objects.

use core::{cell::UnsafeCell, marker::PhantomPinned, mem::MaybeUninit};

#[repr(transparent)]
pub struct Opaque<T>(UnsafeCell<MaybeUninit<T>>, PhantomPinned);

impl<T> Opaque<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(MaybeUninit::new(value)), PhantomPinned)
    }

    pub const fn zeroed() -> Self {
        Self(UnsafeCell::new(MaybeUninit::zeroed()), PhantomPinned)
    }

    pub const fn get(&self) -> *mut T {
        self.0.get().cast()
    }
}
