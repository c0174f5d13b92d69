// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's L3C, HHA and DDRC PMUs.
//!
//! An event is its code, plus the attributes below that filters look at.

use crate::{add_wrapping, catalog::Hisi, headroom, maximum, Access, Device, Violation};
use std::collections::BTreeMap;

/// The distance between an L3C's banks.
pub const BANK_STRIDE: u64 = 0x1_0000;

/// Where an event comes from.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub bank: u8,
    pub core: u8,
    pub request_type: u8,
    pub data_source: u8,
    pub from_other_socket: bool,
    pub is_tagged: bool,
    pub source_id: u16,
}

impl Origin {
    /// The event `code` from this origin.
    pub fn event(self, code: u64) -> u64 {
        let flags = u8::from(self.from_other_socket) | (u8::from(self.is_tagged) << 1);
        let [id_low, id_high] = self.source_id.to_le_bytes();
        u64::from_le_bytes([
            code as u8,
            self.data_source,
            self.bank,
            self.core,
            self.request_type,
            flags,
            id_low,
            id_high,
        ])
    }

    fn of(event: u64) -> (u32, Self) {
        let [code, data_source, bank, core, request_type, flags, id_low, id_high] =
            event.to_le_bytes();
        let (from_other_socket, is_tagged) = (flags & 1 != 0, flags & 2 != 0);
        let source_id = u16::from_le_bytes([id_low, id_high]);
        (
            code.into(),
            Self {
                bank,
                core,
                request_type,
                data_source,
                from_other_socket,
                is_tagged,
                source_id,
            },
        )
    }
}

/// Register offsets.
struct Map {
    control: (u64, u32),
    enable: u64,
    mask: u64,
    /// The clearing register follows it.
    status: u64,
    version: u64,
    /// The first event register and the bits for each counter in those, unless events are fixed.
    select: Option<(u64, u64)>,
    values: Vec<u64>,
    filters: &'static [u64],
}

impl Map {
    fn of(kind: Hisi) -> Self {
        let values = |first: u64| {
            (0..kind.counters() as u64)
                .map(|counter| first + 8 * counter)
                .collect()
        };
        match kind {
            Hisi::L3c(version) => Self {
                control: (0x408, 1 << 16),
                enable: 0x1c00,
                mask: 0x800,
                status: 0x808,
                version: 0x1cf0,
                select: Some((0x1d00, 8)),
                values: values(0x1e00),
                filters: [
                    &[][..],
                    &[0x1b04, 0x1b20, 0x1b48, 0x1b4c, 0x1bf0],
                    &[0x1b04, 0x1b20],
                ][usize::from(version) - 1],
            },
            Hisi::Hha(version) => Self {
                control: (0x1e00, 1),
                enable: 0x1e04,
                mask: 0x804,
                status: 0x808,
                version: 0x1cf0,
                select: Some((0x1e80, 8)),
                values: values(0x1f00),
                filters: if version == 1 { &[] } else { &[0x1e08, 0x1bf0] },
            },
            Hisi::Ddrc(1) => Self {
                control: (0x10, 2),
                enable: 0x6c0,
                mask: 0x6c8,
                status: 0x6cc,
                version: 0x710,
                select: None,
                values: vec![0x380, 0x384, 0x388, 0x38c, 0x3c0, 0x3c4, 0x3cc, 0x3d0],
                filters: &[],
            },
            Hisi::Ddrc(version) => Self {
                control: (0xea0, 1),
                enable: 0xe70,
                mask: if version == 2 { 0x528 } else { 0x534 },
                status: if version == 2 { 0x52c } else { 0x538 },
                version: 0x710,
                select: Some((0xe74, 32)),
                values: values(0xe00),
                filters: &[],
            },
        }
    }
}

#[derive(Clone)]
struct Bank {
    /// The plain read-write registers.
    settings: BTreeMap<u64, u32>,
    overflowed: u32,
    values: Vec<u64>,
}

impl Bank {
    fn get(&self, offset: u64) -> u32 {
        self.settings.get(&offset).copied().unwrap_or(0)
    }

    /// A counter's field in an array of `bits`-wide ones.
    fn field(&self, first: u64, bits: u64, counter: usize) -> u32 {
        let position = counter as u64 * bits;
        (self.get(first + position / 32 * 4) >> (position % 32)) & 0xff
    }

    fn passes_filters(&self, kind: Hisi, counter: usize, origin: Origin) -> bool {
        let has = |offset: u64, bits: u32| self.get(offset) & bits == bits;
        let socket_passes = !has(0x1bf0, 1 << 23) || origin.from_other_socket;
        match kind {
            Hisi::L3c(_) => {
                let by_core = has(0x408, 1 << 20) && has(0x1b20, 0b1001);
                let by_request = has(0x408, 1 << 31) && has(0x1b20, 0b0101);
                let source = self.field(0x1b48, 8, counter);
                socket_passes
                    && (!by_core || (self.get(0x1b04) >> origin.core) & 1 != 0)
                    && (!by_request || (self.get(0x1b20) >> 7) & 7 == origin.request_type.into())
                    && (source == 0 || source == origin.data_source.into())
            }
            Hisi::Hha(_) => {
                let (id, ignored) = (self.get(0x1e08) >> 6, self.get(0x1e08) >> 20);
                socket_passes
                    && (!has(0x1e08, 1 << 31) || origin.is_tagged)
                    && (!has(0x1e08, 1 << 2)
                        || (id ^ u32::from(origin.source_id)) & !ignored & 0x7ff == 0)
            }
            Hisi::Ddrc(_) => true,
        }
    }
}

pub struct Uncore {
    kind: Hisi,
    map: Map,
    banks: Vec<Bank>,
}

impl Uncore {
    pub fn new(kind: Hisi) -> Self {
        let map = Map::of(kind);
        let selects = map.select.iter().flat_map(|&(first, bits)| {
            (0..kind.counters() as u64 * bits / 32).map(move |word| first + 4 * word)
        });
        let cleared = [map.control.0, map.enable]
            .into_iter()
            .chain(selects)
            .chain(map.filters.iter().copied());
        let settings = cleared
            .map(|offset| (offset, 0))
            .chain([(map.mask, u32::MAX)])
            .collect();
        let bank = Bank {
            settings,
            overflowed: 0,
            values: vec![0; kind.counters()],
        };
        Self {
            kind,
            map,
            banks: vec![bank; kind.banks()],
        }
    }

    fn enabled(&self, bank: &Bank) -> u32 {
        let is_on = bank.get(self.map.control.0) & self.map.control.1 != 0;
        if is_on {
            bank.get(self.map.enable) & ((1 << self.kind.counters()) - 1)
        } else {
            0
        }
    }

    /// The bank and the counters that count `event`.
    fn counters_of(&self, event: u64) -> (usize, Vec<usize>) {
        let (code, origin) = Origin::of(event);
        let bank = &self.banks[usize::from(origin.bank)];
        let counts = |&counter: &usize| {
            let selected = self.map.select.map_or(counter as u32, |(first, bits)| {
                bank.field(first, bits, counter)
            });
            (self.enabled(bank) >> counter) & 1 != 0
                && selected == code
                && bank.passes_filters(self.kind, counter, origin)
        };
        (
            origin.bank.into(),
            (0..self.kind.counters()).filter(counts).collect(),
        )
    }
}

impl Device for Uncore {
    fn access(&mut self, access: Access) -> Result<u64, Violation> {
        let bank = self
            .banks
            .get_mut((access.address / BANK_STRIDE) as usize)
            .ok_or("there is no such bank")?;
        let (offset, width) = (access.address % BANK_STRIDE, self.kind.width());
        let counter = self.map.values.iter().position(|&value| value == offset);
        if access.bytes
            != if counter.is_some() && width > 32 {
                8
            } else {
                4
            }
        {
            return Err("the access has the wrong width");
        }

        if let Some(counter) = counter {
            bank.values[counter] = access.write.unwrap_or(bank.values[counter]) & maximum(width);
            return Ok(bank.values[counter]);
        }
        if let Some(setting) = bank.settings.get_mut(&offset) {
            *setting = access.write.map_or(*setting, |value| value as u32);
            return Ok((*setting).into());
        }
        match access.write {
            None if offset == self.map.version => Ok(self.kind.identifier().into()),
            None if offset == self.map.status => Ok(bank.overflowed.into()),
            Some(bits) if offset == self.map.status + 4 => {
                bank.overflowed &= !(bits as u32);
                Ok(0)
            }
            _ => Err("the register is reserved, or does not allow that"),
        }
    }

    fn occur(&mut self, event: u64, count: u64) {
        let (bank, counters) = self.counters_of(event);
        let bank = &mut self.banks[bank];
        for counter in counters {
            bank.overflowed |= u32::from(add_wrapping(
                &mut bank.values[counter],
                count,
                self.kind.width(),
            )) << counter;
        }
    }

    fn headroom(&self, event: u64) -> Option<u128> {
        let (bank, counters) = self.counters_of(event);
        counters
            .into_iter()
            .map(|counter| headroom(self.banks[bank].values[counter], self.kind.width()))
            .min()
    }

    fn interrupts(&self) -> u64 {
        let raised = |bank: &Bank| bank.overflowed & !bank.get(self.map.mask) != 0;
        self.banks
            .iter()
            .enumerate()
            .map(|(index, bank)| u64::from(raised(bank)) << index)
            .sum()
    }

    fn active_counters(&self) -> u64 {
        self.banks
            .iter()
            .map(|bank| u64::from(self.enabled(bank).count_ones()))
            .sum()
    }

    fn soil(&mut self) {
        for bank in &mut self.banks {
            bank.settings
                .values_mut()
                .for_each(|setting| *setting = u32::MAX);
            bank.settings.insert(self.map.mask, 0);
            bank.overflowed = (1 << self.kind.counters()) - 1;
            bank.values.fill(maximum(self.kind.width()) - 3);
        }
    }
}
