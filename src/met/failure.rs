// SPDX-License-Identifier: GPL-2.0

//! Errors that explain themselves in `last_error`.

use super::selection::Problem;
use core::fmt;
use kernel::{alloc::AllocError, prelude::*, str::CString};

pub(super) struct Failure {
    pub(super) errno: Error,
    message: Option<CString>,
}

pub(super) type Outcome<T = ()> = core::result::Result<T, Failure>;

impl Failure {
    pub(super) fn new(errno: Error, message: fmt::Arguments<'_>) -> Self {
        Self {
            errno,
            message: CString::try_from_fmt(message).ok(),
        }
    }

    /// Empty if the errno says it all.
    pub(super) fn text(&self) -> &str {
        let text = self.message.as_ref().and_then(|it| it.to_str().ok());
        text.unwrap_or_default()
    }

    /// Says what the failure happened to.
    pub(super) fn of(self, subject: impl fmt::Display) -> Self {
        Self::new(self.errno, format_args!("{subject}: {self}"))
    }
}

/// Makes a [`Failure`] of an errno and a formatted message.
macro_rules! failure {
    ($errno:expr, $($message:tt)*) => {
        $crate::met::failure::Failure::new($errno, format_args!($($message)*))
    };
}
pub(super) use failure;

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            "" => write!(f, "{:?}", self.errno),
            text => f.write_str(text),
        }
    }
}

impl From<Error> for Failure {
    fn from(errno: Error) -> Self {
        Self {
            errno,
            message: None,
        }
    }
}

impl From<AllocError> for Failure {
    fn from(_: AllocError) -> Self {
        ENOMEM.into()
    }
}

impl From<Problem<'_>> for Failure {
    fn from(problem: Problem<'_>) -> Self {
        failure!(EINVAL, "{problem}")
    }
}
