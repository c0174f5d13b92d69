// SPDX-License-Identifier: GPL-2.0

//! A stand-in for the little that met takes from the `kernel` crate, on kernels without one.
//!
//! Each item has the name and the meaning of its model, whose documentation holds for it.

#![no_std]
#![feature(allocator_api, coerce_unsized, unsize)]

extern crate alloc as heap;

pub mod alloc;
pub mod error;
mod module;
#[doc(hidden)]
pub mod print;
mod runtime;
pub mod str;
pub mod sync;
pub mod types;

pub use module::{Module, ThisModule};

/// C's types, as the kernel has them.
#[allow(non_camel_case_types)]
pub mod ffi {
    pub use core::ffi::{
        c_int, c_longlong, c_schar, c_short, c_uchar, c_uint, c_ulonglong, c_ushort, c_void, CStr,
    };

    pub type c_char = u8;
    pub type c_long = isize;
    pub type c_ulong = usize;
}

pub mod time {
    pub const NSEC_PER_SEC: i64 = 1_000_000_000;
}

pub mod prelude {
    pub use crate::{
        alloc::{KBox, KVVec, KVec, GFP_KERNEL},
        error::{code::*, Error, Result},
        ffi::{c_char, c_int, c_uint, c_ulong, c_void, CStr},
        module, pr_err, pr_info, pr_notice, pr_warn,
        str::CStrExt as _,
        ThisModule,
    };
    pub use core::pin::Pin;
}
