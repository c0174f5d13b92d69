// SPDX-License-Identifier: GPL-2.0

//! The module's character device, `/dev/met`.

use super::bindings;
use kernel::{error::to_result, prelude::*};

/// An open file. Its drop is the last close.
pub(crate) trait File: Send + Sync + Sized + 'static {
    /// What all files start from.
    type Device: Send + Sync;

    fn open(device: &Self::Device) -> Result<Self>;

    fn read(&self, to: &mut UserWriter, may_block: bool) -> Result;

    fn write(&self, from: UserReader) -> Result;
}

/// The rest of the buffer of a `read`.
pub(crate) struct UserWriter {
    address: usize,
    room: usize,
}

impl UserWriter {
    /// Copies as many of `bytes` as there is room for, and returns how many those are.
    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        let length = bytes.len().min(self.room);
        // SAFETY: `bytes` has that many, and the kernel checks the user's address.
        if !unsafe { bindings::met_copy_to_user(self.address, bytes.as_ptr(), length) } {
            return Err(EFAULT);
        }
        (self.address, self.room) = (self.address.wrapping_add(length), self.room - length);
        Ok(length)
    }
}

/// The buffer of a `write`.
pub(crate) struct UserReader {
    address: usize,
    length: usize,
}

impl UserReader {
    /// Its bytes, or the first `limit` of them.
    pub(crate) fn read(self, limit: usize) -> Result<KVVec<u8>> {
        let mut bytes = super::zeroed(self.length.min(limit))?;
        // SAFETY: `bytes` has that many, and the kernel checks the user's address.
        unsafe { bindings::met_copy_from_user(bytes.as_mut_ptr(), self.address, bytes.len()) }
            .then_some(bytes)
            .ok_or(EFAULT)
    }
}

/// Sleeps for `ms` milliseconds, or fails as a system call should when a signal comes.
pub(crate) fn sleep_interruptible(ms: u32) -> Result {
    // SAFETY: No preconditions.
    to_result(unsafe { bindings::met_sleep_interruptible(ms) })
}

/// Keeps the device there. An open file keeps the module loaded, but cannot keep its `init` from
/// failing, so this must be the last thing that can fail there.
pub(crate) struct Registration<F: File> {
    _device: KBox<F::Device>,
}

impl<F: File> Registration<F> {
    pub(crate) fn new(device: F::Device) -> Result<Self> {
        let device = KBox::new(device, GFP_KERNEL)?;
        let operations = bindings::met_file_operations {
            open: Some(Self::open),
            read: Some(Self::read),
            write: Some(Self::write),
            release: Some(Self::release),
        };
        let data = core::ptr::from_ref::<F::Device>(&device).cast();
        // SAFETY: The operations are copied, and the result deregisters before it frees `data`.
        to_result(unsafe { bindings::met_misc_register(&operations, data) })?;
        Ok(Self { _device: device })
    }

    /// # Safety
    ///
    /// `device` must point to a live `F::Device`, and `file` must be writable.
    unsafe extern "C" fn open(device: *const c_void, file: *mut *mut c_void) -> c_int {
        kernel::error::from_result(|| {
            // SAFETY: The caller's promise.
            let opened = F::open(unsafe { &*device.cast() })?;
            let opened = KBox::into_raw(KBox::new(opened, GFP_KERNEL)?);
            // SAFETY: The caller's promise.
            unsafe { file.write(opened.cast()) };
            Ok(0)
        })
    }

    /// # Safety
    ///
    /// `file` must be from `open`, and not released.
    unsafe extern "C" fn read(file: *mut c_void, to: usize, size: usize, may_block: bool) -> c_int {
        let (address, room) = (to, size);
        let mut writer = UserWriter { address, room };
        // SAFETY: The caller's promise.
        match unsafe { &*file.cast::<F>() }.read(&mut writer, may_block) {
            Err(error) if writer.room == size => error.to_errno(),
            _ => (size - writer.room) as c_int,
        }
    }

    /// # Safety
    ///
    /// As for `read`.
    unsafe extern "C" fn write(file: *mut c_void, address: usize, length: usize) -> c_int {
        // SAFETY: The caller's promise.
        let result = unsafe { &*file.cast::<F>() }.write(UserReader { address, length });
        result.map_or_else(Error::to_errno, |()| length as c_int)
    }

    /// # Safety
    ///
    /// `file` must be from `open`, and not be used again.
    unsafe extern "C" fn release(file: *mut c_void) {
        // SAFETY: The caller's promise.
        drop(unsafe { KBox::from_raw(file.cast::<F>()) });
    }
}

impl<F: File> Drop for Registration<F> {
    fn drop(&mut self) {
        // SAFETY: `new` has registered it.
        unsafe { bindings::met_misc_deregister() };
    }
}
