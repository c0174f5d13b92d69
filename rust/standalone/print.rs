// SPDX-License-Identifier: GPL-2.0

//! Logging, in any context.

use crate::{ffi::c_int, runtime::met_runtime_print};
use core::fmt::{self, Arguments};

/// As much as one record of the kernel's log holds.
struct Record {
    bytes: [u8; 960],
    length: usize,
}

impl fmt::Write for Record {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let free = self.bytes.iter_mut().skip(self.length);
        self.length += free.zip(text.bytes()).map(|(to, from)| *to = from).count();
        Ok(())
    }
}

#[inline(never)]
pub fn print(level: u8, message: Arguments<'_>) {
    let mut record = Record {
        bytes: [0; 960],
        length: 0,
    };
    // What was formatted before an error is still worth showing.
    let _ = fmt::write(&mut record, message);
    // SAFETY: The record has that many bytes.
    unsafe { met_runtime_print(level, record.bytes.as_ptr(), record.length as c_int) };
}

#[macro_export]
macro_rules! pr_emerg(($($message:tt)*) => { $crate::print::print(0, format_args!($($message)*)) });
#[macro_export]
macro_rules! pr_err(($($message:tt)*) => { $crate::print::print(3, format_args!($($message)*)) });
#[macro_export]
macro_rules! pr_warn(($($message:tt)*) => { $crate::print::print(4, format_args!($($message)*)) });
#[macro_export]
macro_rules! pr_notice(($($message:tt)*) => { $crate::print::print(5, format_args!($($message)*)) });
#[macro_export]
macro_rules! pr_info(($($message:tt)*) => { $crate::print::print(6, format_args!($($message)*)) });
