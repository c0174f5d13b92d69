// SPDX-License-Identifier: GPL-2.0

//! The registers through which a guest's tests command the models.
//!
//! Write the unit's index, the event and the value, then the command. Read the result.

/// The page's physical address. It begins the window that all units lie in.
pub const BASE: u64 = 0x0c00_0000;

pub const UNIT: u64 = 0x00;
pub const EVENT: u64 = 0x08;
pub const VALUE: u64 = 0x10;
pub const COMMAND: u64 = 0x18;
pub const RESULT: u64 = 0x20;

/// What can be written to [`COMMAND`].
#[derive(Clone, Copy, Debug)]
pub enum Command {
    /// Makes the event happen `value` times a second.
    SetRate,
    /// Makes it happen `value` times now.
    Inject,
    Total,
    Accesses,
    Writes,
    ActiveCounters,
    LongestHalt,
    PowerLosses,
    /// Clears the registers without warning.
    Reset,
    /// Leaves the registers as firmware or kexec could.
    Soil,
    /// Drops the unit's interrupts while `value` is not zero.
    Mute,
    /// Makes every write a violation while `value` is not zero, as firmware that traps them.
    Lock,
    /// For the board: makes every unit as new, with no rates and no totals.
    Renew,
    /// For the board: clusters lose power when all their CPUs idle, while `value` is not zero.
    PowerDownInIdle,
    /// For the board: the number of broken rules since the last time.
    Violations,
    /// For the board: how many barrier instructions its CPUs have run.
    Barriers,
    /// For the board: how many instructions they have run, if time is counted in those.
    Instructions,
}

impl Command {
    pub const ALL: [Self; 17] = [
        Self::SetRate,
        Self::Inject,
        Self::Total,
        Self::Accesses,
        Self::Writes,
        Self::ActiveCounters,
        Self::LongestHalt,
        Self::PowerLosses,
        Self::Reset,
        Self::Soil,
        Self::Mute,
        Self::Lock,
        Self::Renew,
        Self::PowerDownInIdle,
        Self::Violations,
        Self::Barriers,
        Self::Instructions,
    ];
}
