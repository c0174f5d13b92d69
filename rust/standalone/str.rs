// SPDX-License-Identifier: GPL-2.0

//! C strings.

use crate::{alloc::AllocError, prelude::*};
use core::{fmt, ops::Deref};

pub trait CStrExt {
    /// # Safety
    ///
    /// `text` must be a C string that stays as it is for `'a`.
    unsafe fn from_char_ptr<'a>(text: *const c_char) -> &'a Self;

    fn as_char_ptr(&self) -> *const c_char;

    fn to_cstring(&self) -> Result<CString, AllocError>;
}

// These are what the kernel's lints ask all other code to call.
#[allow(clippy::disallowed_methods)]
impl CStrExt for CStr {
    unsafe fn from_char_ptr<'a>(text: *const c_char) -> &'a Self {
        // SAFETY: The caller's promise.
        unsafe { Self::from_ptr(text.cast()) }
    }

    fn as_char_ptr(&self) -> *const c_char {
        self.as_ptr().cast()
    }

    fn to_cstring(&self) -> Result<CString, AllocError> {
        let mut bytes = KVec::from_elem(0, self.count_bytes() + 1, GFP_KERNEL)?;
        bytes.copy_from_slice(self.to_bytes_with_nul());
        Ok(CString(bytes))
    }
}

/// # Invariants
///
/// The last byte is zero, and no other is.
pub struct CString(KVec<u8>);

/// Passes each piece of formatted text to a closure.
struct Sink<F>(F);

impl<F: FnMut(&str) -> fmt::Result> fmt::Write for Sink<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0)(text)
    }
}

impl CString {
    pub fn try_from_fmt(text: fmt::Arguments<'_>) -> Result<Self> {
        let mut length = 0;
        let measure = |piece: &str| {
            length += piece.len();
            Ok(())
        };
        fmt::write(&mut Sink(measure), text)?;

        let mut bytes = KVec::from_elem(0, length + 1, GFP_KERNEL)?;
        let mut rest = &mut bytes[..];
        let copy = |piece: &str| {
            let split = core::mem::take(&mut rest).split_at_mut_checked(piece.len());
            let (place, after) = split.ok_or(fmt::Error)?;
            place.copy_from_slice(piece.as_bytes());
            rest = after;
            Ok(())
        };
        fmt::write(&mut Sink(copy), text)?;

        CStr::from_bytes_with_nul(&bytes).map_err(|_| EINVAL)?;
        Ok(Self(bytes))
    }
}

impl Deref for CString {
    type Target = CStr;

    fn deref(&self) -> &CStr {
        // SAFETY: The type invariant.
        unsafe { CStr::from_bytes_with_nul_unchecked(&self.0) }
    }
}
