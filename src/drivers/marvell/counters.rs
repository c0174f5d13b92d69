// SPDX-License-Identifier: GPL-2.0

//! The registers of a Marvell DDR channel: eight programmable counters and two fixed ones.

use super::events;
use crate::{
    counting::{half_wrap_ns, Config, Field, Hardware, Request, Set},
    rust::mmio::{Register, Registers},
};

pub(crate) const EVENT: Field = Field::new("event", 0, 0, 8);

const PROGRAMMABLE: Set = Set::span(0, 8);
/// The fixed counters, in the order of their registers and of their events' codes.
const WRITES_COUNTER: usize = 8;
const WRITES: u32 = 100;
const READS: u32 = 101;

/// In a counter's configuration, beside the signals that it counts.
const CONFIG_ENABLE: u64 = 1 << 63;
const MODE_MANUAL: u64 = 1;
const TRIGGER: u64 = 1;
const BOTH_FIXED: u64 = 0b11;

/// DDR5-5600 makes 5.6 transfers per nanosecond.
const MAX_EVENTS_PER_NS: u64 = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Model {
    /// 48-bit counters, of which the programmable ones form a gang.
    Cn10k,
    /// 64-bit counters, each with controls of its own.
    Odyssey,
    /// As Odyssey, with a second configuration register for each counter.
    Cn20k,
}

/// Register offsets. Where each counter has its own, they are eight bytes apart.
#[derive(Clone, Copy)]
struct Layout {
    mode: usize,
    start: usize,
    end: usize,
    config: usize,
    values: usize,
    fixed_enable: usize,
    fixed_values: usize,
}

const CN20K_CONFIG1: usize = 0x20180;

impl Model {
    const fn layout(self) -> Layout {
        let (mode, start, end, config) = match self {
            Self::Cn10k => (0x8020, 0x8028, 0x8030, 0x8040),
            Self::Odyssey => (0x20020, 0x200a0, 0x200e0, 0x20160),
            Self::Cn20k => (0x20000, 0x20080, 0x200c0, 0x20140),
        };
        let (values, fixed_enable, fixed_values) = match self {
            Self::Cn10k => (0x8080, 0x80c0, 0x80d0),
            Self::Odyssey | Self::Cn20k => (0x201c0, 0x20240, 0x20250),
        };
        Layout {
            mode,
            start,
            end,
            config,
            values,
            fixed_enable,
            fixed_values,
        }
    }

    /// The bytes that its registers span.
    pub(crate) const fn size(self) -> usize {
        self.layout().fixed_values + 16
    }

    pub(crate) const fn events(self) -> &'static [&'static [(&'static str, u32)]] {
        use events::*;
        match self {
            Self::Cn10k => &[COMMON, CN10K_AND_ODYSSEY, CN10K],
            Self::Odyssey => &[COMMON, CN10K_AND_ODYSSEY, ODYSSEY_AND_CN20K, ODYSSEY],
            Self::Cn20k => &[COMMON, ODYSSEY_AND_CN20K, CN20K],
        }
    }

    const fn width(self) -> u8 {
        if matches!(self, Self::Cn10k) {
            48
        } else {
            64
        }
    }

    /// The signals of a programmable event, in the first and the second configuration register.
    fn signals(self, event: u32) -> Option<(u64, u64)> {
        Some(match (self, event) {
            // The low-power entries have a signal for each of four ranks.
            (_, 27 | 31) | (Self::Cn10k | Self::Odyssey, 35) => (0xf << (event - 1), 0),
            (_, 1..=26 | 39..=50)
            | (Self::Cn10k | Self::Odyssey, 51..=55)
            | (Self::Odyssey, 56..=61)
            | (Self::Cn20k, 36..=38 | 58..=61) => (1 << (event - 1), 0),
            (Self::Cn20k, 62 | 63) => (0, 1 << (event - 42)),
            _ => return None,
        })
    }
}

pub(crate) struct Counters {
    registers: Registers,
    model: Model,
    layout: Layout,
    values: [Option<Register<u64>>; WRITES_COUNTER + 2],
    fixed_enable: Option<Register<u64>>,
    /// Counters of the gang that are no longer wanted. They are left to run, since disabling
    /// them takes a halt that the others would lose events in.
    abandoned: Set,
}

impl Counters {
    pub(crate) fn new(registers: Registers, model: Model) -> Self {
        let layout = model.layout();
        let value = |counter: usize| match counter.checked_sub(WRITES_COUNTER) {
            None => layout.values + 8 * counter,
            Some(fixed) => layout.fixed_values + 8 * fixed,
        };
        Self {
            values: core::array::from_fn(|counter| registers.register(value(counter))),
            fixed_enable: registers.register(layout.fixed_enable),
            registers,
            model,
            layout,
            abandoned: Set::EMPTY,
        }
    }

    fn write(&self, first: usize, counter: usize, value: u64) {
        self.registers.write64(first + 8 * counter, value);
    }

    fn disable_all(&mut self) {
        if self.model == Model::Cn10k {
            self.abandoned = PROGRAMMABLE;
            self.halt_gang();
            self.clear_abandoned();
        } else {
            PROGRAMMABLE.for_each(|counter| self.stop(counter));
        }
    }

    fn clear_abandoned(&mut self) {
        for counter in core::mem::take(&mut self.abandoned) {
            self.write(self.layout.config, counter, 0);
        }
    }
}

impl Hardware for Counters {
    fn request(&self, config: &Config) -> Option<Request> {
        let (event, width) = (EVENT.get(config), self.model.width());
        if let WRITES | READS = event {
            let counter = WRITES_COUNTER + (event - WRITES) as usize;
            return Some(Request::new(event, Set::only(counter), width));
        }
        self.model.signals(event)?;
        Some(Request {
            ganged: self.model == Model::Cn10k,
            ..Request::new(event, PROGRAMMABLE, width)
        })
    }

    fn poll_interval_ns(&self) -> u64 {
        half_wrap_ns(self.model.width(), MAX_EVENTS_PER_NS)
    }

    fn reset(&mut self, _: bool) {
        if self.model == Model::Cn10k {
            self.write(self.layout.mode, 0, MODE_MANUAL);
        }
        self.disable_all();
        self.write(self.layout.fixed_enable, 0, BOTH_FIXED);
    }

    #[inline]
    fn is_ready(&self) -> bool {
        let enabled = self.fixed_enable.as_ref();
        enabled.is_some_and(|enabled| enabled.read() & BOTH_FIXED == BOTH_FIXED)
    }

    fn shut_down(&mut self) {
        self.disable_all();
        self.write(self.layout.fixed_enable, 0, 0);
    }

    #[inline(always)]
    fn start(&mut self, counter: usize, request: &Request) -> u64 {
        let Some((signals, more_signals)) = self.model.signals(request.event) else {
            // The fixed counters run all the time.
            return self.read(counter).unwrap_or(0);
        };
        self.abandoned = self.abandoned - Set::only(counter);
        if self.model == Model::Cn20k {
            self.write(CN20K_CONFIG1, counter, more_signals);
        }
        self.write(self.layout.config, counter, signals | CONFIG_ENABLE);
        if !request.ganged {
            self.write(self.layout.mode, counter, MODE_MANUAL);
            self.write(self.layout.start, counter, TRIGGER);
        }
        0
    }

    #[inline(always)]
    fn stop(&mut self, counter: usize) {
        if !PROGRAMMABLE.contains(counter) {
            return;
        }
        if self.model == Model::Cn10k {
            self.abandoned = self.abandoned | Set::only(counter);
        } else {
            self.write(self.layout.config, counter, 0);
            self.write(self.layout.end, counter, TRIGGER);
        }
    }

    #[inline]
    fn read(&self, counter: usize) -> Option<u64> {
        Some(self.values.get(counter)?.as_ref()?.read())
    }

    fn halt_gang(&mut self) {
        self.write(self.layout.end, 0, TRIGGER);
    }

    #[inline(always)]
    fn restart_gang(&mut self) {
        self.clear_abandoned();
        self.write(self.layout.start, 0, TRIGGER);
    }
}
