// SPDX-License-Identifier: GPL-2.0

//! The DDR bandwidth monitor of an Amlogic G12A, without its subports.
//!
//! It counts from zero until its timer runs out, and then interrupts. After the clock, an event
//! is a grant of 16 bytes to the port of that number, counted from one.

use super::{word, CLOCK, FORBIDDEN};
use crate::{Access, Device, Violation};

pub const CHANNELS: usize = 4;

const PLL: u64 = 0x1000;
/// A quarter of that many times the crystal's 24 MHz.
const PLL_MULTIPLIER: u64 = 152;
const PLL_UNDIVIDED: u64 = 1 << 10;
pub const CLOCK_HZ: u64 = 24_000_000 * PLL_MULTIPLIER / 4;

const ENABLE: u32 = 1 << 31;
/// Writing it clears it.
const EXPIRED: u32 = 1 << 30;
const USE_TIMER: u32 = 1 << 20;

// Registers, by their index.
const CONTROL: usize = 0;
/// For each channel, a mask of ports and one of subports.
const FILTERS: usize = 1;
const ALL_REQUESTS: usize = 9;
const ALL_GRANTS: usize = 10;
const CHANNEL_GRANTS: usize = 11;
const TIMER: usize = 15;

pub fn node(at: u64, interrupts: &str) -> String {
    let pll = at + PLL;
    format!("pmu@{at:x} {{ compatible = \"amlogic,g12a-ddr-pmu\"; reg = <0 {at:#x} 0 0x40>, <0 {pll:#x} 0 0x40>; {interrupts} }};")
}

#[derive(Default)]
pub struct Monitor {
    registers: [u32; 16],
    clocks_left: u64,
}

impl Monitor {
    fn has(&self, bits: u32) -> bool {
        self.registers[CONTROL] & bits == bits
    }

    fn control(&mut self, value: u32) {
        let expired = self.registers[CONTROL] & !value & EXPIRED;
        self.registers[CONTROL] = (value & !EXPIRED) | expired;
        if self.has(ENABLE) {
            self.registers[ALL_REQUESTS..TIMER].fill(0);
            self.clocks_left = self.registers[TIMER].into();
        }
    }

    fn grant(&mut self, port: u64, count: u32) {
        let channels = (0..CHANNELS)
            .filter(|&channel| self.has(1 << channel))
            .filter(|channel| (self.registers[FILTERS + 2 * channel] >> port) & 1 != 0)
            .map(|channel| CHANNEL_GRANTS + channel);
        for counter in Vec::from_iter(channels.chain([ALL_REQUESTS, ALL_GRANTS])) {
            self.registers[counter] = self.registers[counter].wrapping_add(count);
        }
    }
}

impl Device for Monitor {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let index = access.address as usize / 4;
        match (access.address, word(access)?) {
            (PLL, None) => return Ok(PLL_UNDIVIDED | PLL_MULTIPLIER),
            (..0x40, None) => return Ok(self.registers[index].into()),
            (0, Some(value)) => self.control(value),
            (..0x40, Some(value)) => self.registers[index] = value,
            _ => return Err(FORBIDDEN),
        }
        Ok(0)
    }

    fn occur(&mut self, event: u64, count: u64) {
        match event {
            CLOCK if self.has(ENABLE | USE_TIMER) => {
                self.clocks_left = self.clocks_left.saturating_sub(count);
                if self.clocks_left == 0 {
                    self.registers[CONTROL] = (self.registers[CONTROL] & !ENABLE) | EXPIRED;
                }
            }
            1..=32 if self.has(ENABLE) => self.grant(event - 1, count as u32),
            _ => {}
        }
    }

    fn headroom(&self, event: u64) -> Option<u128> {
        (event == CLOCK && self.has(ENABLE | USE_TIMER)).then_some(self.clocks_left.into())
    }

    fn interrupts(&self) -> u64 {
        self.has(EXPIRED).into()
    }

    fn active_counters(&self) -> u64 {
        let counting = (0..CHANNELS).filter(|channel| self.has(ENABLE | (1 << channel)));
        counting.count() as u64
    }
}
