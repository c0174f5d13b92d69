// SPDX-License-Identifier: GPL-2.0

//! The performance monitor registers of Freescale's embedded cores, and their interrupt.

use super::{
    bindings,
    irq::{Handler, RawHandler},
};
use core::arch::asm;
use kernel::{error::to_result, prelude::*, sync::Arc};

/// The upper half of the processor version register.
pub(crate) fn processor_version() -> u32 {
    let value: u32;
    // SAFETY: Every CPU has this register, and reading it has no effect.
    unsafe { asm!("mfspr {}, 287", out(reg) value, options(nomem, nostack)) };
    value >> 16
}

/// The registers of the CPU that the call comes on, in rows of up to six from number `FIRST`.
///
/// As with MMIO, the caller answers for the hardware being there.
#[derive(Clone, Copy)]
pub(crate) struct MonitorRegisters;

/// A register's number is part of the instruction. An index past the row is a bug, and warns.
macro_rules! by_index {
    ($index:expr, $access:ident) => {
        match $index {
            0 => $access!(0),
            1 => $access!(1),
            2 => $access!(2),
            3 => $access!(3),
            4 => $access!(4),
            5 => $access!(5),
            // SAFETY: No preconditions.
            other => unsafe { bindings::met_warn_no_register(other) },
        }
    };
}

impl MonitorRegisters {
    #[inline]
    pub(crate) fn read<const FIRST: u16>(&self, index: usize) -> u32 {
        let mut value = 0;
        macro_rules! read {
            ($offset:literal) => {
                // SAFETY: The instruction touches no memory, and only its output register.
                unsafe {
                    asm!("mfpmr {}, {}", out(reg) value, const FIRST + $offset,
                         options(nomem, nostack))
                }
            };
        }
        by_index!(index, read);
        value
    }

    /// The write has taken effect when this returns.
    #[inline]
    pub(crate) fn write<const FIRST: u16>(&self, index: usize, value: u32) {
        macro_rules! write {
            ($offset:literal) => {
                // SAFETY: The instructions touch no memory, and only control monitoring.
                unsafe {
                    asm!("mtpmr {}, {}", "isync", const FIRST + $offset, in(reg) value,
                         options(nomem, nostack))
                }
            };
        }
        by_index!(index, write);
    }
}

/// The registers and their interrupt, reserved until this is dropped.
pub(crate) struct Reservation<T: Handler> {
    _handler: RawHandler<T>,
}

impl<T: Handler> Reservation<T> {
    /// Fails with `EBUSY` if they are reserved already.
    pub(crate) fn new(handler: Arc<T>) -> Result<Self> {
        let handler = RawHandler::new(handler)?;
        // SAFETY: The result keeps the handler alive until it can no longer run.
        to_result(unsafe { bindings::met_pmc_reserve(handler.get()) })?;
        Ok(Self { _handler: handler })
    }
}

impl<T: Handler> Drop for Reservation<T> {
    fn drop(&mut self) {
        // SAFETY: `new` made the reservation.
        unsafe { bindings::met_pmc_release() };
    }
}
