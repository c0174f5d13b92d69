// SPDX-License-Identifier: GPL-2.0

//! The DDR monitor of an RK3588 with four 16-bit channels of LPDDR4X.
//!
//! Its counters are fixed, and wrap unnoticed. After the clock, the events are a read burst and
//! a write burst for each channel.

use super::{word, CLOCK, FORBIDDEN};
use crate::{Access, Device, Violation};

pub const CHANNELS: usize = 4;
pub const FIRST_BURST: u64 = 3;
pub const BYTES_PER_BURST: u64 = 32;

const CHANNEL_STRIDE: u64 = 0x4000;
const SOFTWARE_ENABLE: u32 = 1 << 1;
const LPDDR4: u32 = 1 << 4;

/// Where the registers are in which the boot loader describes the memory.
const GRF: u64 = 0x2_0000;
/// Two channels, each 16 bits wide. The memory's type is 8, so its low bits are zero.
const CHANNEL_PAIR: u64 = (0b11 << 28) | (1 << 18) | (1 << 2);
/// Version 3 of the description, and the high bits of the type.
const VERSION_AND_TYPE: u64 = (3 << 28) | (1 << 12);

pub fn nodes(at: u64) -> String {
    let (grf, size) = (at + GRF, CHANNELS as u64 * CHANNEL_STRIDE);
    format!(
        "grf: syscon@{grf:x} {{ compatible = \"syscon\"; reg = <0 {grf:#x} 0 0x1000>; }};
dfi@{at:x} {{ compatible = \"rockchip,rk3588-dfi\"; reg = <0 {at:#x} 0 {size:#x}>; rockchip,pmu = <&grf>; }};"
    )
}

#[derive(Default)]
struct Channel {
    control: u32,
    writes: u32,
    reads: u32,
    clocks: u32,
}

impl Channel {
    fn is_counting(&self) -> bool {
        self.control == SOFTWARE_ENABLE | LPDDR4
    }
}

#[derive(Default)]
pub struct Dfi([Channel; CHANNELS]);

impl Device for Dfi {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let write = word(access)?;
        match (access.address.checked_sub(GRF), write) {
            (Some(0x208 | 0x210), None) => return Ok(CHANNEL_PAIR),
            (Some(0x20c), None) => return Ok(VERSION_AND_TYPE),
            _ => {}
        }
        let index = (access.address / CHANNEL_STRIDE) as usize;
        let channel = self.0.get_mut(index).ok_or(FORBIDDEN)?;
        Ok(u64::from(match (access.address % CHANNEL_STRIDE, write) {
            // The upper half says which bits of the lower to take.
            (0x04, Some(value)) => {
                let mask = value >> 16;
                channel.control = (channel.control & !mask) | (value & mask);
                0
            }
            (0x20, None) => channel.writes,
            (0x24, None) => channel.reads,
            (0x28, None) => channel.clocks,
            (0x2c, None) => channel.reads.wrapping_add(channel.writes),
            _ => return Err(FORBIDDEN),
        }))
    }

    fn occur(&mut self, event: u64, count: u64) {
        let channels = (FIRST_BURST..).step_by(2).zip(&mut self.0);
        for (read, channel) in channels.filter(|(_, channel)| channel.is_counting()) {
            let counter = match event {
                CLOCK => &mut channel.clocks,
                _ if event == read => &mut channel.reads,
                _ if event == read + 1 => &mut channel.writes,
                _ => continue,
            };
            *counter = counter.wrapping_add(count as u32);
        }
    }

    fn active_counters(&self) -> u64 {
        let counting = self.0.iter().filter(|channel| channel.is_counting());
        2 * counting.count() as u64
    }
}
