// SPDX-License-Identifier: GPL-2.0

//! The tag-and-data units of a CN10K's last-level cache, which share its events among them.

use super::FORBIDDEN;
use crate::{Access, Device, Violation};

pub const COUNTERS: usize = 8;

const TADS: u64 = 4;
const STRIDE: u64 = 0x1_0000;

pub fn node(at: u64) -> String {
    let size = TADS * STRIDE;
    format!(
        "tad@{at:x} {{ compatible = \"marvell,cn10k-tad-pmu\"; reg = <0 {at:#x} 0 {size:#x}>;
marvell,tad-cnt = <{TADS}>; marvell,tad-page-size = <{STRIDE:#x}>; marvell,tad-pmu-page-size = <0x1000>; }};"
    )
}

#[derive(Default)]
struct Counter {
    /// Zero stops it.
    event: u64,
    value: u64,
}

#[derive(Default)]
pub struct Cache([[Counter; COUNTERS]; TADS as usize]);

impl Device for Cache {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        if access.bytes != 8 || !access.address.is_multiple_of(8) {
            return Err("the registers are 64 bits wide");
        }
        let tad = self.0.get_mut((access.address / STRIDE) as usize);
        let counter = &mut tad.ok_or(FORBIDDEN)?[(access.address / 8) as usize % COUNTERS];
        let register = match access.address % STRIDE {
            0x800..0x840 => &mut counter.value,
            0x900..0x940 => &mut counter.event,
            _ => return Err(FORBIDDEN),
        };
        *register = access.write.unwrap_or(*register);
        Ok(*register)
    }

    fn occur(&mut self, event: u64, count: u64) {
        for (index, tad) in (0..).zip(&mut self.0) {
            let share = count / TADS + u64::from(index < count % TADS);
            for counter in tad {
                if event != 0 && counter.event == event {
                    counter.value = counter.value.wrapping_add(share);
                }
            }
        }
    }

    fn active_counters(&self) -> u64 {
        let counting = self.0[0].iter().filter(|counter| counter.event != 0);
        counting.count() as u64
    }
}
