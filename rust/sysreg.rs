// SPDX-License-Identifier: GPL-2.0

//! arm64 system registers.

use super::cpu::IrqsOff;
use core::arch::asm;

/// This CPU's `MIDR_EL1`.
pub(crate) fn midr(_: &IrqsOff) -> u64 {
    let value;
    // SAFETY: Every CPU has this register, and reading it has no effect.
    unsafe { asm!("mrs {}, midr_el1", out(reg) value, options(nomem, nostack)) };
    value
}

/// This CPU's `MPIDR_EL1`.
pub(crate) fn mpidr(_: &IrqsOff) -> u64 {
    let value;
    // SAFETY: Every CPU has this register, and reading it has no effect.
    unsafe { asm!("mrs {}, mpidr_el1", out(reg) value, options(nomem, nostack)) };
    value
}

/// The implementation-defined registers `S3_0_C15_C<CRM>_<OP2>`.
///
/// As with MMIO, the caller answers for the hardware being there: an access that the CPU or
/// the firmware denies is an undefined instruction.
pub(crate) struct VendorRegisters;

impl VendorRegisters {
    #[inline]
    pub(crate) fn read<const CRM: u8, const OP2: u8>(&self) -> u64 {
        let value;
        // SAFETY: The instruction touches no memory, and only its output register.
        unsafe {
            asm!("mrs {}, s3_0_c15_c{}_{}", out(reg) value, const CRM, const OP2,
                 options(nomem, nostack, preserves_flags));
        }
        value
    }

    /// The write is certain to have taken effect only after [`Self::synchronize`].
    #[inline]
    pub(crate) fn write<const CRM: u8, const OP2: u8>(&self, value: u64) {
        // Other values of CRm reach registers that control caches and power.
        const { assert!(CRM == 5 || CRM == 6) };
        // SAFETY: The instruction touches no memory, and these registers control monitoring.
        unsafe {
            asm!("msr s3_0_c15_c{}_{}, {}", const CRM, const OP2, in(reg) value,
                 options(nomem, nostack, preserves_flags));
        }
    }

    #[inline]
    pub(crate) fn synchronize(&self) {
        // SAFETY: A barrier has no preconditions.
        unsafe { asm!("isb", options(nomem, nostack, preserves_flags)) };
    }
}
