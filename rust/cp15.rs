// SPDX-License-Identifier: GPL-2.0

//! ARMv7's performance monitor registers, in coprocessor 15.

use core::arch::asm;

/// The registers `c9, c<CRM>, <OP2>` of the CPU that the call comes on.
///
/// As with MMIO, the caller answers for the hardware being there.
#[derive(Clone, Copy)]
pub(crate) struct MonitorRegisters;

impl MonitorRegisters {
    #[inline(always)]
    pub(crate) fn read<const CRM: u8, const OP2: u8>(&self) -> u32 {
        let value;
        // SAFETY: The instruction touches no memory, and only its output register.
        unsafe {
            asm!("mrc p15, 0, {}, c9, c{}, {}", out(reg) value, const CRM, const OP2,
                 options(nomem, nostack, preserves_flags));
        }
        value
    }

    /// The write is certain to have taken effect only after [`Self::synchronize`].
    #[inline(always)]
    pub(crate) fn write<const CRM: u8, const OP2: u8>(&self, value: u32) {
        // Other values of CRm reach registers that control caches.
        const { assert!(CRM >= 12 && CRM <= 14) };
        // SAFETY: The instruction touches no memory, and these registers control monitoring.
        unsafe {
            asm!("mcr p15, 0, {}, c9, c{}, {}", in(reg) value, const CRM, const OP2,
                 options(nomem, nostack, preserves_flags));
        }
    }

    #[inline(always)]
    pub(crate) fn synchronize(&self) {
        // SAFETY: This is `isb`, which the kernel's ARMv6 target for Rust does not assemble.
        unsafe { asm!(".inst 0xf57ff06f", options(nomem, nostack, preserves_flags)) };
    }

    /// Sets `SDER.SUNIDEN`, so that Secure user mode is counted. The CPU must be in Secure state.
    pub(crate) fn allow_secure_counting(&self) {
        // SAFETY: The instructions touch no memory, and the bit only allows monitoring.
        unsafe {
            asm!("mrc p15, 0, {0}, c1, c1, 1", "orr {0}, {0}, #2", "mcr p15, 0, {0}, c1, c1, 1",
                 out(reg) _, options(nomem, nostack, preserves_flags));
        }
    }
}
