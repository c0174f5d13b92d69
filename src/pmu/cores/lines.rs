// SPDX-License-Identifier: GPL-2.0

//! The interrupts that a device tree gives a core PMU: one that is private to each CPU, or a
//! shared one for each. They also tell which CPUs the PMU has.

use super::{per_cpu::Banks, SharedHardware};
use crate::{
    cpu_set::CpuSet,
    rust::{
        cpu::{nr_cpu_ids, CpusLocked},
        irq::{Interrupt, Line},
        platform::Device,
        private_irq::{self, PrivateInterrupt},
    },
};
use kernel::{prelude::*, sync::Arc};

const NAME: &CStr = c"met-core";

/// How a PMU's interrupts reach its CPUs.
pub(crate) struct Wiring {
    device: Device,
    cpus: CpuSet,
    /// Each CPU's line, unless the interrupt is private.
    shared: KVec<(u32, Line)>,
}

impl Wiring {
    /// Logs why it fails.
    pub(crate) fn of(device: &Device) -> Result<Self> {
        let is_private = |&cpu: &u32| private_irq::serves(device, cpu);
        let mut cpus: CpuSet = (0..nr_cpu_ids()).filter(is_private).collect();
        let mut shared = KVec::new();
        let refuse = |fault: &str| {
            device.log_error(format_args!("{fault}"));
            Err(EINVAL)
        };

        if cpus.is_empty() {
            for (line, index) in device.interrupts().zip(0..) {
                let line = line?;
                let Some(cpu) = private_irq::cpu_of_shared(device, index) else {
                    continue;
                };
                if cpus.contains(cpu) {
                    return refuse("'interrupt-affinity' names a CPU twice");
                }
                cpus.assign(cpu, true);
                shared.push((cpu, line), GFP_KERNEL)?;
            }
        }
        if cpus.is_empty() {
            return refuse(
                "'interrupts' has none for a CPU of this kernel, so wraps would be lost",
            );
        }
        Ok(Self {
            device: device.clone(),
            cpus,
            shared,
        })
    }

    pub(super) fn cpus(&self) -> CpuSet {
        self.cpus
    }

    pub(super) fn device(&self) -> Option<Device> {
        Some(self.device.clone())
    }
}

/// The interrupts, requested for as long as the PMU is there.
pub(super) enum Interrupts<H: SharedHardware> {
    Private(PrivateInterrupt<Banks<H>>),
    Shared(KVec<(u32, Interrupt<Banks<H>>)>),
}

impl<H: SharedHardware> Interrupts<H> {
    pub(super) fn new(wiring: &Wiring, banks: &Arc<Banks<H>>) -> Result<Self> {
        if wiring.shared.is_empty() {
            return PrivateInterrupt::request(&wiring.device, NAME, banks.clone())
                .map(Self::Private);
        }
        let mut interrupts = KVec::new();
        for &(cpu, line) in &wiring.shared {
            interrupts.push(
                (cpu, Interrupt::request(line, NAME, banks.clone())?),
                GFP_KERNEL,
            )?;
        }
        Ok(Self::Shared(interrupts))
    }

    pub(super) fn switch(&mut self, cpu: u32, on: bool, cpus: &CpusLocked) {
        match self {
            Self::Private(interrupt) => interrupt.switch(cpu, on, cpus),
            Self::Shared(interrupts) => {
                for (_, interrupt) in interrupts.iter_mut().filter(|(owner, _)| *owner == cpu) {
                    if let Err(error) = interrupt.route(on.then_some(cpu), cpus) {
                        pr_err!("CPU {cpu} cannot get its PMU's interrupt, so it will lose counts: {error:?}\n");
                    }
                }
            }
        }
    }

    /// An event is opened.
    pub(super) fn acquire(&mut self) -> Result {
        Ok(())
    }

    pub(super) fn release(&mut self) {}
}
