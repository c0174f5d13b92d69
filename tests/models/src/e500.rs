// SPDX-License-Identifier: GPL-2.0

//! The performance monitor of one Freescale e500 core.

use crate::Violation;

/// Events that time makes happen.
pub const CYCLES: u32 = 1;
pub const INSTRUCTIONS: u32 = 2;

/// A register of the lab's own, which user mode can write an [`Occurrence`] to.
pub const OCCUR: u32 = 0x3e0;

const PMGC0: u32 = 0x190;
const FREEZE_ALL: u32 = 1 << 31;
const INTERRUPT_ENABLE: u32 = 1 << 30;
const FREEZE_ON_CONDITION: u32 = 1 << 29;

const FREEZE: u32 = 1 << 31;
const FREEZE_IN_SUPERVISOR: u32 = 1 << 30;
const FREEZE_IN_USER: u32 = 1 << 29;
const FREEZE_IF_MARKED: u32 = 1 << 28;
const FREEZE_UNLESS_MARKED: u32 = 1 << 27;
const CONDITION_ENABLE: u32 = 1 << 26;

const OVERFLOW: u32 = 1 << 31;

/// An event that happens `1 << doublings` times, and lasts `cycles` each time.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub event: u32,
    pub doublings: u32,
    pub cycles: u32,
}

impl Occurrence {
    pub fn encode(self) -> u32 {
        self.event | (self.doublings << 9) | (self.cycles << 14)
    }

    fn decode(word: u32) -> Self {
        Self {
            event: word & 0x1ff,
            doublings: (word >> 9) & 0x1f,
            cycles: word >> 14,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Counter {
    value: u32,
    control: u32,
    threshold: u32,
}

impl Counter {
    fn event(&self) -> u32 {
        (self.control >> 16) & 0x1ff
    }

    fn has_condition(&self) -> bool {
        self.control & CONDITION_ENABLE != 0 && self.value & OVERFLOW != 0
    }
}

pub struct Monitor {
    counters: Vec<Counter>,
    last_event: u32,
    has_thresholds: bool,
    global: u32,
    /// `MSR[PR]` and `MSR[PMM]`.
    pub in_user_mode: bool,
    pub is_marked: bool,
}

impl Monitor {
    /// The monitor of the core with this processor version.
    pub fn new(version: u32) -> Self {
        let (counters, last_event) = match version {
            0x8040 => (6, 511),
            0x8023 | 0x8024 => (4, 255),
            _ => (4, 127),
        };
        Self {
            counters: vec![Counter::default(); counters],
            last_event,
            has_thresholds: version != 0x8040,
            global: 0,
            in_user_mode: false,
            is_marked: false,
        }
    }

    fn is_threshold_event(&self, event: u32) -> bool {
        self.has_thresholds && (76..=81).contains(&event)
    }

    fn counts(&self, counter: &Counter, event: u32) -> bool {
        let by_mode = [FREEZE_IN_SUPERVISOR, FREEZE_IN_USER][usize::from(self.in_user_mode)];
        let by_mark = [FREEZE_UNLESS_MARKED, FREEZE_IF_MARKED][usize::from(self.is_marked)];
        self.global & FREEZE_ALL == 0
            && counter.control & (FREEZE | by_mode | by_mark) == 0
            && counter.event() == event
            && event != 0
    }

    /// Makes `event` happen `count` times, each lasting `cycles`.
    pub fn occur(&mut self, event: u32, count: u64, cycles: u32) {
        for index in 0..self.counters.len() {
            let counter = self.counters[index];
            let threshold = (counter.threshold & 0x3f) << (counter.threshold >> 8);
            if self.counts(&counter, event)
                && (!self.is_threshold_event(event) || cycles > threshold)
            {
                self.counters[index].value = counter.value.wrapping_add(count as u32);
            }
        }
        if self.global & FREEZE_ON_CONDITION != 0 && self.has_condition() {
            self.global |= FREEZE_ALL;
        }
    }

    fn has_condition(&self) -> bool {
        self.counters.iter().any(Counter::has_condition)
    }

    pub fn interrupts(&self) -> bool {
        self.global & INTERRUPT_ENABLE != 0 && self.has_condition()
    }

    /// How many more cycles or instructions make a counter overflow.
    pub fn headroom(&self) -> Option<u32> {
        let is_timed =
            |counter: &&Counter| self.counts(counter, CYCLES) || self.counts(counter, INSTRUCTIONS);
        let timed = self.counters.iter().filter(is_timed);
        timed
            .filter(|counter| counter.value < OVERFLOW)
            .map(|counter| OVERFLOW - counter.value)
            .min()
    }

    /// `mfpmr`, or `mtpmr` with a value to `write`.
    pub fn access(&mut self, register: u32, write: Option<u32>) -> Result<u32, Violation> {
        if register == OCCUR {
            let Occurrence {
                event,
                doublings,
                cycles,
            } = Occurrence::decode(write.ok_or("a read of the lab's register")?);
            self.occur(event, 1 << doublings, cycles);
            return Ok(0);
        } else if self.in_user_mode {
            return Err("an access from user mode");
        }

        let (row, index) = (register & !0xf, register as usize & 0xf);
        let counter = *self.counters.get(index).ok_or("no such counter")?;
        let event = write.map_or(0, |value| (value >> 16) & 0x1ff);
        if row == 0x010 && write.is_some() && self.counts(&counter, counter.event()) {
            return Err("a write to a counter that runs");
        } else if row == 0x090 && event > self.last_event {
            return Err("an event that this core lacks");
        } else if row == 0x090 && index > 1 && self.is_threshold_event(event) {
            return Err("a threshold event on a counter without a threshold");
        }

        let counter = &mut self.counters[index];
        let (value, writable) = match row {
            0x010 => (&mut counter.value, u32::MAX),
            0x090 => (&mut counter.control, 0xfdff_0000),
            0x110 => (
                &mut counter.threshold,
                if self.has_thresholds { 0x73f } else { 0 },
            ),
            _ if register == PMGC0 => (&mut self.global, 0xe000_0000),
            _ => return Err("no such register"),
        };
        match write {
            Some(new) if new & !writable != 0 => Err("a write to a reserved bit"),
            Some(new) => Ok(std::mem::replace(value, new)),
            None => Ok(*value),
        }
    }
}
