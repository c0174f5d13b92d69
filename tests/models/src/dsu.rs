// SPDX-License-Identifier: GPL-2.0

//! The DSU's cluster PMU.

use crate::{add_wrapping, headroom, maximum, Access, Device, Violation};

const COUNTERS: usize = 6;
const CYCLE_COUNTER: usize = 31;
const CYCLES: u64 = 0x11;
const MEMORY_ERROR: u64 = 0x1a;
const COMMON_EVENTS: [u64; 9] = [
    CYCLES,
    0x19,
    MEMORY_ERROR,
    0x1d,
    0x1e,
    0x29,
    0x2a,
    0x2b,
    0x2c,
];

/// Counters come out of reset with values that the architecture calls unknown.
const UNKNOWN: u64 = 0x5a5a_5a5a_5a5a_5a5a;

pub struct Dsu {
    width: u32,
    /// As DSU-120: no cycle counter. It also lacks `memory_error`, to have an absent event,
    /// and reports the L3 events in the other of the two places that Arm's manual gives.
    reduced: bool,
    enabled: bool,
    counting: u64,
    interrupting: u64,
    overflowed: u64,
    selected: usize,
    events: [u64; 32],
    values: [u64; 32],
}

impl Dsu {
    pub fn new(width: u32, reduced: bool) -> Self {
        let mut events = [0; 32];
        events[CYCLE_COUNTER] = CYCLES;
        Self {
            width,
            reduced,
            enabled: false,
            counting: 0,
            interrupting: 0,
            overflowed: 0,
            selected: 0,
            events,
            values: [UNKNOWN & maximum(width); 32],
        }
    }

    fn implemented(&self) -> u64 {
        ((1 << COUNTERS) - 1) | (u64::from(!self.reduced) << CYCLE_COUNTER)
    }

    fn width_of(&self, counter: usize) -> u32 {
        if counter == CYCLE_COUNTER {
            64
        } else {
            self.width
        }
    }

    fn counters_of(&self, event: u64) -> Vec<usize> {
        let counts =
            |&counter: &usize| (self.counting >> counter) & 1 != 0 && self.events[counter] == event;
        (0..32).filter(|_| self.enabled).filter(counts).collect()
    }

    fn common_events(&self) -> u64 {
        let present = COMMON_EVENTS
            .iter()
            .filter(|&&event| !(self.reduced && event == MEMORY_ERROR));
        present.map(|event| 1 << event).sum()
    }

    fn selected(&self) -> Result<usize, Violation> {
        (self.selected < COUNTERS)
            .then_some(self.selected)
            .ok_or("the selected counter does not exist")
    }
}

impl Device for Dsu {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let implemented = self.implemented();
        let set = |bits: &mut u64| {
            *bits |= access.write.unwrap_or(0) & implemented;
            *bits
        };
        let clear = |bits: &mut u64| {
            *bits &= !access.write.unwrap_or(0);
            *bits
        };
        let store = |register: &mut u64, mask: u64| {
            *register = access.write.unwrap_or(*register) & mask;
            *register
        };

        Ok(
            match ((access.address / 8, access.address % 8), access.write) {
                ((5, 0), None) => {
                    (0x41 << 24) | ((COUNTERS as u64) << 11) | 0x40 | u64::from(self.enabled)
                }
                ((5, 0), Some(value)) => {
                    self.enabled = value & 1 != 0;
                    if value & 2 != 0 {
                        self.values[..COUNTERS].fill(0);
                    }
                    if value & 4 != 0 {
                        self.values[CYCLE_COUNTER] = 0;
                    }
                    0
                }
                ((5, 1), _) => set(&mut self.counting),
                ((5, 2), _) => clear(&mut self.counting),
                ((5, 3), _) => set(&mut self.overflowed),
                ((5, 4), _) => clear(&mut self.overflowed),
                ((5, 5), Some(32..)) | ((6, 1), Some(0x1_0000..)) => {
                    return Err("reserved bits were set")
                }
                ((5, 5), value) => {
                    self.selected = value.map_or(self.selected, |value| value as usize);
                    self.selected as u64
                }
                ((5, 6), _) => set(&mut self.interrupting),
                ((5, 7), _) => clear(&mut self.interrupting),
                ((6, 0), _) => store(
                    &mut self.values[CYCLE_COUNTER],
                    if self.reduced { 0 } else { u64::MAX },
                ),
                ((6, 1), _) => store(&mut self.events[self.selected()?], 0xffff),
                ((6, 2), _) => store(&mut self.values[self.selected()?], maximum(self.width)),
                ((6, 4), None) if self.reduced => self.common_events(),
                ((6, 5), None) if self.reduced => 0,
                ((6, 4), None) => self.common_events() & 0xffff_ffff,
                ((6, 5), None) => self.common_events() >> 32,
                _ => return Err("the register is reserved or read-only"),
            },
        )
    }

    fn occur(&mut self, event: u64, count: u64) {
        for counter in self.counters_of(event) {
            let width = self.width_of(counter);
            self.overflowed |=
                u64::from(add_wrapping(&mut self.values[counter], count, width)) << counter;
        }
    }

    fn headroom(&self, event: u64) -> Option<u128> {
        let counters = self.counters_of(event).into_iter();
        counters
            .map(|counter| headroom(self.values[counter], self.width_of(counter)))
            .min()
    }

    fn interrupts(&self) -> u64 {
        (self.enabled && self.overflowed & self.interrupting != 0).into()
    }

    fn active_counters(&self) -> u64 {
        if self.enabled {
            self.counting.count_ones().into()
        } else {
            0
        }
    }

    fn soil(&mut self) {
        self.enabled = true;
        (self.counting, self.interrupting, self.overflowed) =
            (self.implemented(), self.implemented(), self.implemented());
        self.events[..COUNTERS].fill(0x2b);
        self.values.fill(maximum(self.width) - 3);
    }
}
