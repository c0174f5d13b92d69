// SPDX-License-Identifier: GPL-2.0

//! Models of PMU hardware that know the truth.
//!
//! A [`Device`] is a register block. A [`Unit`] puts it in time, makes events happen to it and
//! keeps their true totals. A [`Board`] is a set of units, with the firmware that describes them.

pub mod armv7;
pub mod board;
pub mod catalog;
pub mod control;
mod cores;
mod dsu;
pub mod e500;
mod ffi;
pub mod firmware;
pub mod hisilicon;
mod marvell;
pub mod socs;
mod unit;

pub use board::Board;
pub use catalog::{Kind, Spec, UnitSpec};
pub use socs::Soc;
pub use unit::Unit;

/// One access to a register.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// An offset, or for a system register `CRm * 8 + op2`.
    pub address: u64,
    pub bytes: u8,
    /// `None` for a read.
    pub write: Option<u64>,
}

/// What the hardware's rules say against an access.
pub type Violation = &'static str;

/// The lab looks for this line in QEMU's output.
fn report(violation: &str) {
    eprintln!("model violation: {violation}");
}

/// A block of PMU registers.
pub trait Device: Send {
    fn access(&mut self, access: Access) -> Result<u64, Violation>;

    /// Makes `event` happen `count` times.
    fn occur(&mut self, event: u64, count: u64);

    /// How many more of `event` make a counter wrap.
    fn headroom(&self, _event: u64) -> Option<u128> {
        None
    }

    /// A bit for each of its interrupts that is raised.
    fn interrupts(&self) -> u64 {
        0
    }

    /// How many counters are counting.
    fn active_counters(&self) -> u64;

    /// Leaves the registers as an earlier user could: counting, and about to interrupt.
    fn soil(&mut self) {
        unimplemented!("no driver of this module has such a device");
    }

    /// The most accesses for which it has been halted between two runs.
    fn longest_halt(&self) -> u64 {
        0
    }
}

/// Adds to a counter of `width` bits, and returns whether it wrapped.
fn add_wrapping(counter: &mut u64, count: u64, width: u32) -> bool {
    let sum = u128::from(*counter) + u128::from(count);
    *counter = sum as u64 & maximum(width);
    sum >> width != 0
}

fn maximum(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

fn headroom(counter: u64, width: u32) -> u128 {
    (1 << width) - u128::from(counter)
}
