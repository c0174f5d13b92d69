// SPDX-License-Identifier: GPL-2.0

//! A device in time: event rates, power, and the truth about what has happened.

use crate::{
    catalog::Kind, dsu::Dsu, hisilicon::Uncore, marvell::Ddr, socs::CLOCK, Access, Device,
};
use std::collections::BTreeMap;

const NS_PER_SECOND: u128 = 1_000_000_000;

#[derive(Default)]
struct Source {
    per_second: u64,
    total: u64,
}

pub struct Unit {
    kind: Kind,
    device: Box<dyn Device>,
    sources: BTreeMap<u64, Source>,
    now: u64,
    /// Nothing happens in a cluster that is off. It is on again once one of its CPUs acts.
    powered: bool,
    /// Whether its interrupts get lost on the way.
    pub muted: bool,
    /// Whether firmware traps writes.
    pub locked: bool,
    pub accesses: u64,
    pub writes: u64,
    pub power_losses: u64,
    pub violations: Vec<String>,
}

fn fresh(kind: Kind) -> Box<dyn Device> {
    match kind {
        Kind::Dsu { width, reduced } => Box::new(Dsu::new(width, reduced)),
        Kind::Marvell(variant) => Box::new(Ddr::new(variant)),
        Kind::Hisi(kind) => Box::new(Uncore::new(kind)),
        Kind::Soc(soc) => soc.device(),
    }
}

impl Unit {
    pub fn new(kind: Kind) -> Self {
        let mut unit = Self {
            kind,
            device: fresh(kind),
            sources: BTreeMap::new(),
            now: 0,
            powered: true,
            muted: false,
            locked: false,
            accesses: 0,
            writes: 0,
            power_losses: 0,
            violations: Vec::new(),
        };
        if let Kind::Soc(soc) = kind {
            unit.set_rate(CLOCK, soc.clock_hz());
        }
        unit
    }

    pub fn device(&mut self) -> &mut dyn Device {
        &mut *self.device
    }

    /// Lets time pass until `now`, in nanoseconds.
    pub fn advance(&mut self, now: u64) {
        let before = self.now;
        self.now = now.max(before);
        // A clock is event 0, and comes last because it can stop the other counters.
        for (&event, source) in self
            .sources
            .iter_mut()
            .rev()
            .filter(|(_, source)| source.per_second > 0)
        {
            let until =
                |time: u64| u128::from(time) * u128::from(source.per_second) / NS_PER_SECOND;
            let count = if self.powered {
                (until(self.now) - until(before)) as u64
            } else {
                0
            };
            source.total = source.total.wrapping_add(count);
            self.device.occur(event, count);
        }
    }

    /// When a counter next wraps by itself.
    pub fn next_wrap(&self) -> Option<u64> {
        let wraps = self
            .sources
            .iter()
            .filter(|(_, source)| source.per_second > 0)
            .filter_map(|(&event, source)| {
                let wait = (self.device.headroom(event)? * NS_PER_SECOND)
                    .div_ceil(source.per_second.into());
                self.now.checked_add(wait.try_into().ok()?)
            });
        wraps.min()
    }

    pub fn interrupts(&self) -> u64 {
        if self.muted {
            0
        } else {
            self.device.interrupts()
        }
    }

    pub fn access(&mut self, access: Access) -> u64 {
        self.powered = true;
        self.accesses += 1;
        self.writes += u64::from(access.write.is_some());
        let result = match access.write {
            Some(_) if self.locked => Err("firmware forbids writes"),
            _ => self.device.access(access),
        };
        result.unwrap_or_else(|violation| {
            self.violations
                .push(format!("{:?}: {violation}: {access:x?}", self.kind));
            0
        })
    }

    pub fn set_rate(&mut self, event: u64, per_second: u64) {
        self.sources.entry(event).or_default().per_second = per_second;
    }

    pub fn inject(&mut self, event: u64, count: u64) {
        self.powered = true;
        let source = self.sources.entry(event).or_default();
        source.total = source.total.wrapping_add(count);
        self.device.occur(event, count);
    }

    /// How often `event` has happened, counted or not.
    pub fn total(&self, event: u64) -> u64 {
        self.sources.get(&event).map_or(0, |source| source.total)
    }

    /// Clears the registers, and goes on running.
    pub fn reset(&mut self) {
        self.device = fresh(self.kind);
    }

    pub fn lose_power(&mut self) {
        self.reset();
        self.powered = false;
        self.power_losses += 1;
    }
}
