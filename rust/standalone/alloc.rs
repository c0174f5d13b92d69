// SPDX-License-Identifier: GPL-2.0

//! Boxes and vectors whose allocations can fail.

use crate::{error::Result, sync::PinInit};
use core::{
    marker::Unsize,
    mem::MaybeUninit,
    ops::{CoerceUnsized, Deref, DerefMut},
    pin::Pin,
    slice,
};
use heap::{boxed::Box, vec::Vec};

pub struct AllocError;

/// There is one kind of allocation, which may sleep.
pub struct Flags(());

pub const GFP_KERNEL: Flags = Flags(());

pub struct KBox<T: ?Sized>(Box<T>);

impl<T: ?Sized + Unsize<U>, U: ?Sized> CoerceUnsized<KBox<U>> for KBox<T> {}

impl<T> KBox<T> {
    pub fn new(value: T, _: Flags) -> Result<Self, AllocError> {
        Box::try_new(value).map(Self).map_err(|_| AllocError)
    }

    pub fn pin_init(init: impl PinInit<T>, flags: Flags) -> Result<Pin<Self>> {
        let this = Self::new(init.make()?, flags)?;
        // SAFETY: The value is on the heap, and only `DerefMut`, which `Pin` hides, could move it.
        Ok(unsafe { Pin::new_unchecked(this) })
    }

    pub fn into_raw(this: Self) -> *mut T {
        Box::into_raw(this.0)
    }

    /// # Safety
    ///
    /// `raw` must be from [`Self::into_raw`], and not be used again.
    pub unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: The caller's promise.
        Self(unsafe { Box::from_raw(raw) })
    }
}

impl<T: ?Sized> Deref for KBox<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for KBox<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

pub struct KVec<T>(Vec<T>);

/// All allocations fall back to virtual memory.
pub type KVVec<T> = KVec<T>;

pub struct PushError<T>(pub T);

pub struct RemoveError;

impl<T> KVec<T> {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn with_capacity(capacity: usize, flags: Flags) -> Result<Self, AllocError> {
        let mut this = Self::new();
        this.reserve(capacity, flags).map(|()| this)
    }

    pub fn from_elem(value: T, count: usize, flags: Flags) -> Result<Self, AllocError>
    where
        T: Clone,
    {
        let mut this = Self::with_capacity(count, flags)?;
        (0..count).try_for_each(|_| this.push(value.clone(), GFP_KERNEL))?;
        Ok(this)
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }

    pub fn spare_capacity_mut(&mut self) -> &mut [MaybeUninit<T>] {
        self.0.spare_capacity_mut()
    }

    /// # Safety
    ///
    /// That many elements after the last must have been written.
    pub unsafe fn inc_len(&mut self, more: usize) {
        // SAFETY: The caller's promise.
        unsafe { self.0.set_len(self.0.len() + more) };
    }

    pub fn reserve(&mut self, more: usize, _: Flags) -> Result<(), AllocError> {
        self.0.try_reserve(more).map_err(|_| AllocError)
    }

    pub fn push(&mut self, value: T, flags: Flags) -> Result<(), AllocError> {
        self.reserve(1, flags)?;
        self.push_within_capacity(value).map_err(|_| AllocError)
    }

    pub fn push_within_capacity(&mut self, value: T) -> Result<(), PushError<T>> {
        let Some(slot) = self.0.spare_capacity_mut().first_mut() else {
            return Err(PushError(value));
        };
        slot.write(value);
        // SAFETY: The element after the last was written above.
        unsafe { self.0.set_len(self.0.len() + 1) };
        Ok(())
    }

    pub fn remove(&mut self, index: usize) -> Result<T, RemoveError> {
        match index < self.len() {
            true => Ok(self.0.remove(index)),
            false => Err(RemoveError),
        }
    }

    pub fn retain(&mut self, keep: impl FnMut(&mut T) -> bool) {
        self.0.retain_mut(keep);
    }

    pub fn truncate(&mut self, length: usize) {
        self.0.truncate(length);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn drain_all(&mut self) -> impl Iterator<Item = T> + '_ {
        self.0.drain(..)
    }
}

impl<T> Default for KVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for KVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for KVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<'a, T> IntoIterator for &'a KVec<T> {
    type Item = &'a T;
    type IntoIter = slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a, T> IntoIterator for &'a mut KVec<T> {
    type Item = &'a mut T;
    type IntoIter = slice::IterMut<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}
