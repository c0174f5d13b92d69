// SPDX-License-Identifier: GPL-2.0

//! An ARMv7 core's PMU with four event counters, for host tests. The boards use QEMU's own.

use crate::Violation;

pub const CYCLES: u32 = 0x11;

const CYCLE_COUNTER: usize = 31;
const COUNTERS: [usize; 5] = [0, 1, 2, 3, CYCLE_COUNTER];
const PRESENT: u32 = 0x8000_000f;

const ENABLE: u32 = 1;
const DIVIDE: u32 = 1 << 3;

pub struct Monitor {
    control: u32,
    enabled: u32,
    interrupting: u32,
    overflowed: u32,
    selected: usize,
    types: [u32; 32],
    values: [u32; 32],
    /// Cycles that the divider has yet to pass on.
    remainder: u64,
    pub in_user_mode: bool,
}

impl Default for Monitor {
    /// As it comes out of reset, when all but the control register are unknown.
    fn default() -> Self {
        Self {
            control: 0,
            enabled: PRESENT,
            interrupting: 0x5,
            overflowed: PRESENT,
            selected: 7,
            types: [CYCLES; 32],
            values: [0xffff_fff0; 32],
            remainder: 0,
            in_user_mode: false,
        }
    }
}

impl Monitor {
    fn runs(&self, counter: usize) -> bool {
        self.control & ENABLE != 0 && (self.enabled >> counter) & 1 != 0
    }

    pub fn occur(&mut self, event: u32, count: u64) {
        for counter in COUNTERS {
            let is_cycles = counter == CYCLE_COUNTER;
            let counted = if is_cycles {
                CYCLES
            } else {
                self.types[counter] & 0xff
            };
            let excluded = 1 << if self.in_user_mode { 30 } else { 31 };
            if !self.runs(counter) || counted != event || self.types[counter] & excluded != 0 {
                continue;
            }
            let mut steps = count;
            if is_cycles && self.control & DIVIDE != 0 {
                (steps, self.remainder) =
                    ((self.remainder + count) / 64, (self.remainder + count) % 64);
            }
            let sum = u64::from(self.values[counter]) + steps;
            self.values[counter] = sum as u32;
            self.overflowed |= u32::from(sum >> 32 != 0) << counter;
        }
    }

    pub fn interrupts(&self) -> bool {
        self.control & ENABLE != 0 && self.overflowed & self.interrupting != 0
    }

    /// An access to `c9, c<crm>, <op2>`.
    pub fn access(&mut self, crm: u8, op2: u8, write: Option<u32>) -> Result<u32, Violation> {
        let counter = if (crm, op2) == (13, 0) {
            CYCLE_COUNTER
        } else {
            self.selected
        };
        if crm == 13 && (!COUNTERS.contains(&counter) || (counter, op2) == (CYCLE_COUNTER, 2)) {
            return Err("no such counter");
        } else if crm == 13 && write.is_some() && self.runs(counter) {
            return Err("a write to a counter that runs");
        }
        match (crm, op2, write) {
            (12, 0, None) => return Ok(self.control | (4 << 11)),
            (12, 3, None) => return Ok(self.overflowed),
            (13, 0 | 2, None) => return Ok(self.values[counter]),
            (12, 0, Some(value)) if value & !(ENABLE | DIVIDE) == 0 => self.control = value,
            (12, 1, Some(value)) => self.enabled |= value & PRESENT,
            (12, 2, Some(value)) => self.enabled &= !value,
            (12, 3, Some(value)) => self.overflowed &= !value,
            (12, 5, Some(value @ ..32)) => self.selected = value as usize,
            (13, 0 | 2, Some(value)) => self.values[counter] = value,
            (13, 1, Some(value)) if value & !0xc800_00ff == 0 => self.types[counter] = value,
            (14, 1, Some(value)) => self.interrupting |= value & PRESENT,
            (14, 2, Some(value)) => self.interrupting &= !value,
            _ => return Err("an access that the model does not have"),
        }
        Ok(0)
    }
}
