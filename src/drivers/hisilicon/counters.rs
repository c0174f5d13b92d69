// SPDX-License-Identifier: GPL-2.0

//! The counter block that HiSilicon's uncore PMUs have in common, at differing offsets.

use crate::{
    counting::{half_wrap_ns, Config, Field, Hardware, Request, Set},
    rust::mmio::{Register, Registers},
};

pub(crate) const EVENT: Field = Field::new("event", 0, 0, 7);
/// Which of an L3C's register banks counts the event.
pub(crate) const BANK: Field = Field::new("ext", 0, 16, 17);

pub(crate) const MAX_BANKS: usize = 3;

/// No event comes more than twice in a cycle of 4 GHz.
const MAX_EVENTS_PER_NS: u64 = 8;

/// How counters are told their events, and where their values are.
pub(crate) enum Counting {
    /// A byte for each counter from `select`, and 64-bit values from `values`.
    Packed { select: usize, values: usize },
    /// The same, with a 32-bit register for each counter's event.
    Spread { select: usize, values: usize },
    /// Each event has a 32-bit counter of its own, at these offsets.
    Fixed(&'static [usize; 8]),
}

/// Register offsets.
pub(crate) struct Layout {
    /// The register with the bit that lets the whole bank count, and that bit.
    pub(crate) control: (usize, u32),
    /// These four have a bit for each counter.
    pub(crate) enable: usize,
    pub(crate) interrupt_mask: usize,
    pub(crate) interrupt_status: usize,
    pub(crate) interrupt_clear: usize,
    pub(crate) counting: Counting,
}

/// One version of one kind of PMU.
pub(crate) struct Version {
    pub(crate) layout: Layout,
    pub(crate) counters_per_bank: usize,
    pub(crate) width: u8,
    pub(crate) last_event: u32,
    pub(crate) fields: &'static [Field],
    pub(crate) events: &'static [&'static [(&'static str, u32)]],
    /// Adds the filters in a config to a request, or fails if they contradict each other.
    pub(crate) decode_filters: fn(&Config, &mut Request) -> Option<()>,
    /// Sets up a bank's filters for a counter. Those that it does not ask for are turned off.
    pub(crate) apply_filters: fn(&Registers, usize, &Request),
}

/// Sets the `mask` bits of a register to those of `value`.
pub(crate) fn update(registers: &Registers, offset: usize, mask: u32, value: u32) {
    if let Some(old) = registers.read32(offset) {
        registers.write32(offset, (old & !mask) | (value & mask));
    }
}

/// Sets a counter's byte in the registers from `first` on.
pub(crate) fn update_byte(registers: &Registers, first: usize, counter: usize, value: u32) {
    let shift = 8 * (counter % 4);
    update(
        registers,
        first + (counter & !3),
        0xff << shift,
        value << shift,
    );
}

/// The registers with the counters' values.
enum Values {
    Wide([Option<Register<u64>>; Set::LIMIT]),
    Narrow([Option<Register<u32>>; Set::LIMIT]),
}

pub(crate) struct Counters {
    version: &'static Version,
    /// The banks from the first on. Counters are numbered through them.
    banks: [Option<Registers>; MAX_BANKS],
    values: Values,
    /// The first bank's control register, and its bit.
    control: Option<(Register<u32>, u32)>,
    interrupts: bool,
}

/// A counter's bank and its number there. Only a PMU with one bank has over eight in it.
fn locate<'a>(
    version: &Version,
    banks: &'a [Option<Registers>],
    counter: usize,
) -> Option<(&'a Registers, usize)> {
    let (bank, index) = match counter < version.counters_per_bank {
        true => (0, counter),
        false => (counter / 8, counter % 8),
    };
    Some((banks.get(bank)?.as_ref()?, index))
}

/// The register at `offset` of each counter's number, in that counter's bank.
fn registers<T>(
    version: &Version,
    banks: &[Option<Registers>],
    offset: impl Fn(usize) -> Option<usize>,
) -> [Option<Register<T>>; Set::LIMIT] {
    core::array::from_fn(|counter| {
        let (bank, index) = locate(version, banks, counter)?;
        bank.register(offset(index)?)
    })
}

impl Counters {
    pub(crate) fn new(version: &'static Version, banks: [Option<Registers>; MAX_BANKS]) -> Self {
        let values = match version.layout.counting {
            Counting::Packed { values, .. } | Counting::Spread { values, .. } => {
                Values::Wide(registers(version, &banks, |index| Some(values + 8 * index)))
            }
            Counting::Fixed(offsets) => Values::Narrow(registers(version, &banks, |index| {
                offsets.get(index).copied()
            })),
        };
        let (control, bit) = version.layout.control;
        let control = banks[0].as_ref().and_then(|bank| bank.register(control));
        Self {
            version,
            banks,
            values,
            control: control.zip(Some(bit)),
            interrupts: false,
        }
    }

    fn all(&self) -> u32 {
        Set::span(0, self.version.counters_per_bank).0
    }

    fn switch(&self, bank: &Registers, counters: u32, on: bool) {
        let layout = &self.version.layout;
        update(
            bank,
            layout.interrupt_mask,
            counters,
            if on && self.interrupts { 0 } else { counters },
        );
        update(bank, layout.enable, counters, if on { counters } else { 0 });
    }

    fn switch_banks(&self, on: bool) {
        let (control, bit) = self.version.layout.control;
        for bank in self.banks.iter().flatten() {
            self.switch(bank, self.all(), false);
            bank.write32(self.version.layout.interrupt_clear, self.all());
            (self.version.apply_filters)(bank, 0, &Request::default());
            update(bank, control, bit, if on { bit } else { 0 });
        }
    }
}

impl Hardware for Counters {
    fn request(&self, config: &Config) -> Option<Request> {
        let (version, event, bank) = (self.version, EVENT.get(config), BANK.get(config) as usize);
        self.banks
            .get(bank)?
            .as_ref()
            .filter(|_| event <= version.last_event)?;
        let counters = match version.layout.counting {
            Counting::Fixed(_) => Set::only(event as usize),
            _ => Set::span(bank * version.counters_per_bank, version.counters_per_bank),
        };
        let mut request = Request::new(event, counters, version.width);
        (version.decode_filters)(config, &mut request).map(|()| request)
    }

    fn poll_interval_ns(&self) -> u64 {
        half_wrap_ns(self.version.width, MAX_EVENTS_PER_NS)
    }

    fn reset(&mut self, interrupts: bool) {
        self.interrupts = interrupts;
        self.switch_banks(true);
    }

    #[inline]
    fn is_ready(&self) -> bool {
        self.control
            .as_ref()
            .is_some_and(|(control, bit)| control.read() & bit != 0)
    }

    fn shut_down(&mut self) {
        self.switch_banks(false);
    }

    fn start(&mut self, counter: usize, request: &Request) -> u64 {
        let Some((bank, index)) = locate(self.version, &self.banks, counter) else {
            return 0;
        };
        match self.version.layout.counting {
            Counting::Packed { select, .. } => {
                update_byte(bank, select, index, request.event & 0xff)
            }
            Counting::Spread { select, .. } => bank.write32(select + 4 * index, request.event),
            Counting::Fixed(_) => {}
        }
        (self.version.apply_filters)(bank, index, request);
        bank.write32(self.version.layout.interrupt_clear, 1 << index);
        let first = self.read(counter).unwrap_or(0);
        self.switch(bank, 1 << index, true);
        first
    }

    fn stop(&mut self, counter: usize) {
        if let Some((bank, index)) = locate(self.version, &self.banks, counter) {
            self.switch(bank, 1 << index, false);
        }
    }

    #[inline(always)]
    fn read(&self, counter: usize) -> Option<u64> {
        Some(match &self.values {
            Values::Wide(values) => values.get(counter)?.as_ref()?.read(),
            Values::Narrow(values) => values.get(counter)?.as_ref()?.read().into(),
        })
    }

    fn take_overflows(&mut self) -> Set {
        let layout = &self.version.layout;
        let mut overflows = 0;
        for (number, bank) in self.banks.iter().flatten().enumerate() {
            let pending = bank.read32(layout.interrupt_status).unwrap_or(0) & self.all();
            if pending != 0 {
                bank.write32(layout.interrupt_clear, pending);
                overflows |= pending << (8 * number);
            }
        }
        Set(overflows)
    }
}
