// SPDX-License-Identifier: GPL-2.0

//! The units of a board, behind its address map, interrupt lines and power controller.

use crate::{
    catalog::{Kind, Spec, UNIT_STRIDE},
    control::{self, Command},
    Access, Unit,
};

pub struct Board {
    spec: Spec,
    units: Vec<Unit>,
    /// The control registers, eight bytes apart.
    control: [u64; 5],
    powers_down_in_idle: bool,
    violations: u64,
    pub barriers: u64,
    pub instructions: u64,
}

impl Board {
    pub fn new(spec: Spec) -> Self {
        let create_unit = |unit_spec: &crate::UnitSpec| {
            let mut unit = Unit::new(unit_spec.kind);
            unit.locked = spec.locks_dsus && matches!(unit_spec.kind, Kind::Dsu { .. });
            unit
        };
        let units = spec.units.iter().map(create_unit).collect();
        Self {
            spec,
            units,
            control: [0; 5],
            powers_down_in_idle: false,
            violations: 0,
            barriers: 0,
            instructions: 0,
        }
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    pub fn advance(&mut self, now: u64) {
        self.units.iter_mut().for_each(|unit| unit.advance(now));
    }

    /// When an interrupt may next be raised without an access.
    pub fn next_deadline(&self) -> Option<u64> {
        self.units.iter().filter_map(Unit::next_wrap).min()
    }

    /// A bit for each interrupt line that is raised.
    pub fn interrupts(&self) -> u64 {
        let lines = self.units.iter().zip(&self.spec.units);
        lines
            .filter_map(|(unit, spec)| Some(unit.interrupts() << spec.interrupt?))
            .fold(0, |all, some| all | some)
    }

    fn violate(&mut self, violation: &str) {
        crate::report(violation);
        self.violations += 1;
    }

    fn access_unit(&mut self, index: Option<usize>, access: Access, otherwise: &str) -> u64 {
        let Some(unit) = index.and_then(|index| self.units.get_mut(index)) else {
            self.violate(&format!("{otherwise}: {access:x?}"));
            return 0;
        };
        let value = unit.access(access);
        for violation in std::mem::take(&mut unit.violations) {
            self.violate(&violation);
        }
        value
    }

    pub fn access_system_register(&mut self, cpu: u32, access: Access) -> u64 {
        let is_own = |unit: &crate::UnitSpec| {
            matches!(unit.kind, Kind::Dsu { .. }) && unit.cpus.contains(&cpu)
        };
        self.access_unit(
            self.spec.units.iter().position(is_own),
            access,
            "a DSU access from outside any cluster",
        )
    }

    /// An access at an offset from [`control::BASE`].
    pub fn access_memory(&mut self, access: Access) -> u64 {
        let (window, address) = (
            (access.address / UNIT_STRIDE) as usize,
            access.address % UNIT_STRIDE,
        );
        if window > 0 {
            let is_mapped = |&index: &usize| {
                self.spec
                    .units
                    .get(index)
                    .is_some_and(|unit| !matches!(unit.kind, Kind::Dsu { .. }))
            };
            return self.access_unit(
                Some(window - 1).filter(is_mapped),
                Access { address, ..access },
                "nothing is mapped there",
            );
        }

        let register = &mut self.control[address as usize / 8];
        *register = access.write.unwrap_or(*register);
        if let (control::COMMAND, Some(command)) = (address, access.write) {
            self.control[control::RESULT as usize / 8] = self.obey(Command::ALL[command as usize]);
        }
        self.control[address as usize / 8]
    }

    fn obey(&mut self, command: Command) -> u64 {
        let [index, event, value, ..] = self.control;
        let unit = &mut self.units[index as usize];
        match command {
            Command::Total => return unit.total(event),
            Command::Accesses => return unit.accesses,
            Command::Writes => return unit.writes,
            Command::ActiveCounters => return unit.device().active_counters(),
            Command::LongestHalt => return unit.device().longest_halt(),
            Command::PowerLosses => return unit.power_losses,
            Command::Violations => return std::mem::take(&mut self.violations),
            Command::Barriers => return self.barriers,
            Command::Instructions => return self.instructions,
            Command::SetRate => unit.set_rate(event, value),
            Command::Inject => unit.inject(event, value),
            Command::Reset => unit.reset(),
            Command::Soil => unit.device().soil(),
            Command::Mute => unit.muted = value != 0,
            Command::Lock => unit.locked = value != 0,
            Command::Renew => {
                *self = Self {
                    violations: self.violations,
                    ..Self::new(self.spec.clone())
                }
            }
            Command::PowerDownInIdle => self.powers_down_in_idle = value != 0,
        }
        0
    }

    /// Cuts the power of each cluster whose CPUs are all off or in deep idle, given as bit masks.
    pub fn power_down_clusters(&mut self, off: u64, idle: u64) {
        let asleep = off | if self.powers_down_in_idle { idle } else { 0 };
        for (unit, spec) in self.units.iter_mut().zip(&self.spec.units) {
            if matches!(spec.kind, Kind::Dsu { .. })
                && spec.cpus.clone().all(|cpu| (asleep >> cpu) & 1 != 0)
            {
                unit.lose_power();
            }
        }
    }

    pub fn suspend(&mut self) {
        self.units.iter_mut().for_each(Unit::lose_power);
    }
}
