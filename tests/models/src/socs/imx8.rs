// SPDX-License-Identifier: GPL-2.0

//! The DDR PMU of an i.MX8MM, without its AXI filter.
//!
//! Counter 0 counts the clock, and the others count only while it does. Its wrap stops it, and
//! raises the interrupt.

use super::{word, CLOCK, FORBIDDEN};
use crate::{add_wrapping, headroom, Access, Device, Violation};

pub const COUNTERS: usize = 4;

const OVERFLOW: u32 = 1 << 0;
/// Clears counter 0 as it is set. In the others a zero clears, and it sets itself again.
const CLEAR: u32 = 1 << 1;
const ENABLE: u32 = 1 << 2;
const EVENT_SHIFT: u32 = 24;

pub fn node(at: u64, interrupts: &str) -> String {
    format!("ddr-pmu@{at:x} {{ compatible = \"fsl,imx8mm-ddr-pmu\"; reg = <0 {at:#x} 0 0x1000>; {interrupts} }};")
}

#[derive(Default)]
struct Counter {
    control: u32,
    value: u64,
}

#[derive(Default)]
pub struct Ddr([Counter; COUNTERS]);

impl Ddr {
    fn is_running(&self) -> bool {
        self.0[0].control & (ENABLE | OVERFLOW) == ENABLE
    }

    fn control(&mut self, index: usize, value: u32) {
        let counter = &mut self.0[index];
        let (clears, stuck) = match index {
            0 => (value & !counter.control & CLEAR != 0, 0),
            _ => (value & CLEAR == 0, CLEAR),
        };
        if clears {
            *counter = Counter::default();
        }
        counter.control = (value & !OVERFLOW) | stuck | (counter.control & OVERFLOW);
    }
}

impl Device for Ddr {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let index = (access.address / 4) as usize % COUNTERS;
        match (access.address, word(access)?) {
            (..0x10, None) => return Ok(self.0[index].control.into()),
            (..0x10, Some(value)) => self.control(index, value),
            (0x20..0x30, None) => return Ok(self.0[index].value),
            (0x30, Some(_filter)) => {}
            _ => return Err(FORBIDDEN),
        }
        Ok(0)
    }

    fn occur(&mut self, event: u64, count: u64) {
        if !self.is_running() {
            return;
        }
        for (index, counter) in self.0.iter_mut().enumerate() {
            let (count, selected) = match index {
                0 => (count.min((1 << 32) - counter.value), CLOCK),
                _ => (count, (counter.control >> EVENT_SHIFT).into()),
            };
            if counter.control & ENABLE != 0
                && selected == event
                && add_wrapping(&mut counter.value, count, 32)
            {
                counter.control |= OVERFLOW;
            }
        }
    }

    fn headroom(&self, event: u64) -> Option<u128> {
        (event == CLOCK && self.is_running()).then(|| headroom(self.0[0].value, 32))
    }

    fn interrupts(&self) -> u64 {
        (self.0[0].control & (ENABLE | OVERFLOW) == ENABLE | OVERFLOW).into()
    }

    fn active_counters(&self) -> u64 {
        let enabled = |counter: &&Counter| counter.control & ENABLE != 0;
        self.0.iter().filter(enabled).count() as u64
    }
}
