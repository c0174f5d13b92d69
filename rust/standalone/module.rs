// SPDX-License-Identifier: GPL-2.0

//! The module's entry.

use crate::error::Result;

pub struct ThisModule;

pub trait Module: Sized + Sync + Send {
    fn init(module: &'static ThisModule) -> Result<Self>;
}

#[macro_export]
macro_rules! module {
    (type: $type:ty, name: $name:literal, description: $description:literal, license: $license:literal,) => {
        const _: () = {
            const INFO: &str = concat!("description=", $description, "\0license=", $license, "\0");

            #[used(compiler)]
            #[link_section = ".modinfo"]
            static MODINFO: [u8; INFO.len()] = *INFO.as_bytes().first_chunk().unwrap();

            static mut MODULE: Option<$type> = None;

            #[no_mangle]
            extern "C" fn met_runtime_init() -> $crate::ffi::c_int {
                $crate::error::from_result(|| {
                    let module = <$type as $crate::Module>::init(&$crate::ThisModule)?;
                    // SAFETY: The kernel runs init once, and exit after it.
                    unsafe { MODULE = Some(module) };
                    Ok(0)
                })
            }

            #[no_mangle]
            extern "C" fn met_runtime_exit() {
                // SAFETY: The kernel runs exit once, after init.
                unsafe { MODULE = None };
            }
        };
    };
}
