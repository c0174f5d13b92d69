// SPDX-License-Identifier: GPL-2.0

//! The performance monitor of a Marvell DDR channel.
//!
//! An event is the number of the signal that pulses, counted from one; or 100 for a write, or
//! 101 for a read. CN20K's second configuration register has the signals from 42 on.

use crate::{add_wrapping, catalog::Marvell, maximum, Access, Device, Violation};

const ENABLE: u64 = 1 << 63;

#[derive(Clone, Copy, Default)]
struct Counter {
    manual: bool,
    running: bool,
    config: [u64; 2],
    value: u64,
}

impl Counter {
    fn is_counting(&self) -> bool {
        self.manual && self.running && self.config[0] & ENABLE != 0
    }
}

#[derive(Clone, Copy)]
enum Register {
    Mode,
    Start,
    End,
    Config(usize),
    Value,
    FixedEnable,
    FixedClear,
    FixedValue,
}

pub struct Ddr {
    variant: Marvell,
    counters: [Counter; 8],
    fixed_enable: u64,
    /// Writes, then reads.
    fixed: [u64; 2],
    /// Accesses since the gang was halted while it counted.
    halt: Option<u64>,
    longest_halt: u64,
}

impl Ddr {
    pub fn new(variant: Marvell) -> Self {
        Self {
            variant,
            counters: Default::default(),
            fixed_enable: 0,
            fixed: [0; 2],
            halt: None,
            longest_halt: 0,
        }
    }

    fn width(&self) -> u32 {
        if self.variant == Marvell::Cn10k {
            48
        } else {
            64
        }
    }

    /// Each kind of register, with its first offset and how many there are.
    fn map(&self) -> Vec<(Register, u64, u64)> {
        use Register::*;
        let newer = [
            (Value, 0x201c0, 8),
            (FixedEnable, 0x20240, 1),
            (FixedClear, 0x20248, 1),
            (FixedValue, 0x20250, 2),
        ];
        match self.variant {
            Marvell::Cn10k => vec![
                (Mode, 0x8020, 1),
                (Start, 0x8028, 1),
                (End, 0x8030, 1),
                (Config(0), 0x8040, 8),
                (Value, 0x8080, 8),
                (FixedEnable, 0x80c0, 1),
                (FixedClear, 0x80c8, 1),
                (FixedValue, 0x80d0, 2),
            ],
            Marvell::Odyssey => [
                [
                    (Mode, 0x20020, 8),
                    (Start, 0x200a0, 8),
                    (End, 0x200e0, 8),
                    (Config(0), 0x20160, 8),
                ],
                newer,
            ]
            .concat(),
            Marvell::Cn20k => [
                &[
                    (Mode, 0x20000, 8),
                    (Start, 0x20080, 8),
                    (End, 0x200c0, 8),
                    (Config(0), 0x20140, 8),
                    (Config(1), 0x20180, 8),
                ][..],
                &newer,
            ]
            .concat(),
        }
    }

    /// The counters that a control register acts on.
    fn controlled(&mut self, index: usize) -> &mut [Counter] {
        if self.variant == Marvell::Cn10k {
            &mut self.counters
        } else {
            &mut self.counters[index..=index]
        }
    }
}

impl Device for Ddr {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let within = |&(_, first, count): &(Register, u64, u64)| {
            (first..first + 8 * count).contains(&access.address)
        };
        let (register, first, _) = self
            .map()
            .into_iter()
            .find(within)
            .ok_or("the register is reserved")?;
        if access.bytes != 8 || !access.address.is_multiple_of(8) {
            return Err("the registers are 64 bits wide");
        }
        let index = (access.address - first) as usize / 8;
        self.halt = self.halt.map(|accesses| accesses + 1);

        match (register, access.write) {
            (Register::Config(word), None) => return Ok(self.counters[index].config[word]),
            (Register::Value, None) => return Ok(self.counters[index].value),
            (Register::FixedEnable, None) => return Ok(self.fixed_enable),
            (Register::FixedValue, None) => return Ok(self.fixed[index]),
            (Register::Mode, Some(1)) => self
                .controlled(index)
                .iter_mut()
                .for_each(|counter| counter.manual = true),
            (Register::Start, Some(1)) => {
                self.longest_halt = self.longest_halt.max(self.halt.take().unwrap_or(0));
                for counter in self.controlled(index) {
                    (counter.running, counter.value) = (true, 0);
                }
            }
            (Register::End, Some(1)) => {
                if self.variant == Marvell::Cn10k && self.active_counters() > 0 {
                    self.halt = Some(0);
                }
                self.controlled(index)
                    .iter_mut()
                    .for_each(|counter| counter.running = false);
            }
            (Register::Config(word), Some(value)) => self.counters[index].config[word] = value,
            (Register::FixedEnable, Some(bits @ 0..4)) => self.fixed_enable = bits,
            (Register::FixedClear, Some(bits @ 0..4)) => (0..2)
                .filter(|index| (bits >> index) & 1 != 0)
                .for_each(|index| self.fixed[index] = 0),
            _ => return Err("the register does not allow that"),
        }
        Ok(0)
    }

    fn occur(&mut self, event: u64, count: u64) {
        let width = self.width();
        let (word, bit) = match event {
            100 | 101 => {
                let index = event as usize - 100;
                add_wrapping(
                    &mut self.fixed[index],
                    count * ((self.fixed_enable >> index) & 1),
                    width,
                );
                return;
            }
            62 | 63 if self.variant == Marvell::Cn20k => (1, event - 42),
            1..=63 => (0, event - 1),
            _ => return,
        };
        for counter in &mut self.counters {
            if counter.is_counting() && (counter.config[word] >> bit) & 1 != 0 {
                counter.value = counter.value.saturating_add(count).min(maximum(width));
            }
        }
    }

    fn active_counters(&self) -> u64 {
        self.counters
            .iter()
            .filter(|counter| counter.is_counting())
            .count() as u64
    }

    fn soil(&mut self) {
        let value = maximum(self.width()) - 3;
        self.counters.fill(Counter {
            manual: true,
            running: true,
            config: [u64::MAX; 2],
            value,
        });
        (self.fixed_enable, self.fixed) = (0b11, [value; 2]);
    }

    fn longest_halt(&self) -> u64 {
        self.longest_halt
    }
}
