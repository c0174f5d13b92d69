// SPDX-License-Identifier: GPL-2.0

//! The kernel's error numbers.

use crate::{
    alloc::{AllocError, PushError},
    ffi::c_int,
};
use core::{fmt, num::NonZero};

const MAX_ERRNO: c_int = 4095;

/// # Invariants
///
/// The number is from `-MAX_ERRNO` to -1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error(NonZero<c_int>);

pub type Result<T = (), E = Error> = core::result::Result<T, E>;

macro_rules! codes {
    ($($name:ident = $number:literal),* $(,)?) => {
        pub mod code {
            $(pub const $name: super::Error = super::Error(super::NonZero::new(-$number).unwrap());)*
        }

        impl fmt::Debug for Error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(code::$name => f.write_str(stringify!($name)),)*
                    _ => write!(f, "Error({})", -self.0.get()),
                }
            }
        }
    };
}

// These are the same on arm64, arm and powerpc.
codes! {
    EPERM = 1, ENOENT = 2, EIO = 5, ENXIO = 6, E2BIG = 7, EAGAIN = 11, ENOMEM = 12, EACCES = 13,
    EFAULT = 14, EBUSY = 16, EEXIST = 17, ENODEV = 19, EINVAL = 22, EFBIG = 27, ENOSPC = 28,
    ERANGE = 34, ENAMETOOLONG = 36, EOPNOTSUPP = 95,
}

impl Error {
    pub fn from_errno(errno: c_int) -> Self {
        NonZero::new(errno)
            .filter(|_| (-MAX_ERRNO..0).contains(&errno))
            .map_or(code::EINVAL, Self)
    }

    pub fn to_errno(self) -> c_int {
        self.0.get()
    }
}

impl From<AllocError> for Error {
    fn from(_: AllocError) -> Self {
        code::ENOMEM
    }
}

impl<T> From<PushError<T>> for Error {
    fn from(_: PushError<T>) -> Self {
        code::EINVAL
    }
}

impl From<fmt::Error> for Error {
    fn from(_: fmt::Error) -> Self {
        code::EINVAL
    }
}

pub fn to_result(status: c_int) -> Result {
    match status {
        0.. => Ok(()),
        errno => Err(Error::from_errno(errno)),
    }
}

pub fn from_result(function: impl FnOnce() -> Result<c_int>) -> c_int {
    function().unwrap_or_else(Error::to_errno)
}

pub fn from_err_ptr<T>(pointer: *mut T) -> Result<*mut T> {
    match c_int::try_from(pointer as isize) {
        Ok(errno) if (-MAX_ERRNO..0).contains(&errno) => Err(Error::from_errno(errno)),
        _ => Ok(pointer),
    }
}
