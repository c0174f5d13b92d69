// SPDX-License-Identifier: GPL-2.0

//! Safe abstractions for what the `kernel` crate lacks. All of the module's `unsafe` is here, and
//! all that differs between kernels.
//!
//! As in the `kernel` crate, the types do not keep code from sleeping where it must not.

#![allow(unsafe_code)]

mod bindings;
#[cfg(feature = "armv7")]
pub(crate) mod cp15;
pub(crate) mod cpu;
pub(crate) mod cpu_pm;
pub(crate) mod hotplug;
pub(crate) mod irq;
pub(crate) mod miscdev;
pub(crate) mod mmio;
pub(crate) mod params;
pub(crate) mod perf;
pub(crate) mod platform;
#[cfg(feature = "e500")]
pub(crate) mod pmr;
#[cfg(feature = "armv7")]
pub(crate) mod private_irq;
pub(crate) mod sync;
pub(crate) mod sysfs;
#[cfg(feature = "uncore")]
pub(crate) mod sysreg;
pub(crate) mod tasks;
pub(crate) mod timer;
pub(crate) mod trace;
pub(crate) mod watch;
pub(crate) mod work;

use core::mem::MaybeUninit;
use kernel::prelude::*;

/// `value * multiplier / divisor` with a 128-bit product, or `None` if `divisor` is zero.
pub(crate) fn mul_div(value: u64, multiplier: u64, divisor: u64) -> Option<u64> {
    // SAFETY: The divisor is not zero.
    (divisor != 0).then(|| unsafe { bindings::met_mul_div(value, multiplier, divisor) })
}

/// Stores `value` in native byte order. On arm64 the kernel's Rust target assumes strict
/// alignment, which its C does not, and would take fifteen instructions for it.
#[inline(always)]
pub(crate) fn store_word(bytes: &mut [u8; 8], value: u64) {
    #[cfg(not(target_arch = "aarch64"))]
    bytes.copy_from_slice(&value.to_ne_bytes());
    #[cfg(target_arch = "aarch64")]
    // SAFETY: This writes just `bytes`, and the kernel runs with unaligned accesses allowed.
    unsafe {
        core::arch::asm!("str {}, [{}]", in(reg) value, in(reg) bytes.as_mut_ptr(),
                         options(nostack, preserves_flags));
    }
}

/// That many zeros. `from_elem` would store them one by one.
pub(crate) fn zeroed(length: usize) -> Result<KVVec<u8>> {
    let mut bytes = KVVec::with_capacity(length, GFP_KERNEL)?;
    bytes.spare_capacity_mut()[..length].fill(MaybeUninit::new(0));
    // SAFETY: That many were written above.
    unsafe { bytes.inc_len(length) };
    Ok(bytes)
}

/// Sleeps for at least `ms` milliseconds.
pub(crate) fn sleep_ms(ms: u32) {
    // SAFETY: No preconditions.
    unsafe { bindings::met_sleep_ms(ms) };
}
