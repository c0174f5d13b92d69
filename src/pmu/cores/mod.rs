// SPDX-License-Identifier: GPL-2.0

//! A core PMU joined to the kernel: perf, interrupts, hotplug and power, once for all drivers.

mod events;
#[cfg_attr(feature = "armv7", path = "lines.rs")]
#[cfg_attr(feature = "e500", path = "reservation.rs")]
mod interrupts;
mod per_cpu;

pub(crate) use interrupts::Wiring;

use super::{sysfs, Notation};
use crate::{
    counting::{CoreHardware, Field, Generic, Set},
    rust::{
        cpu::{with_cpus_locked, CpusLocked},
        cpu_pm, hotplug,
        perf::{self, Attributes, CoreRegistration, Identity, SysfsGroup},
    },
};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use interrupts::Interrupts;
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
};
use per_cpu::Banks;

/// What a core PMU's driver must be able to share among CPUs.
pub(crate) trait SharedHardware: CoreHardware + Clone + Send + Sync + 'static {}

impl<H: CoreHardware + Clone + Send + Sync + 'static> SharedHardware for H {}

/// What perf's users see of one kind of CPU.
#[derive(Clone, Copy)]
pub(crate) struct Catalog {
    pub(crate) name: &'static str,
    pub(crate) fields: &'static [Field],
    pub(crate) events: &'static [&'static [(&'static str, u32)]],
    pub(crate) generic: &'static [&'static [(Generic, u32)]],
    /// Whether an event can leave out user or kernel mode.
    pub(crate) can_exclude: bool,
}

struct CorePmu<H: SharedHardware> {
    catalog: Catalog,
    hardware: H,
    /// The [`Set`] of counters, which is empty until one of the CPUs has been online.
    counters: AtomicU32,
    banks: Arc<Banks<H>>,
    /// `None` once the PMU is being removed.
    interrupts: Pin<KBox<Mutex<Option<Interrupts<H>>>>>,
}

impl<H: SharedHardware> CorePmu<H> {
    fn counters(&self) -> Set {
        Set(self.counters.load(Relaxed))
    }
}

impl<H: SharedHardware> hotplug::Handler for CorePmu<H> {
    fn up(&self, cpu: u32, cpus: &CpusLocked) {
        let mut interrupts = self.interrupts.lock();
        let Some(interrupts) = (*interrupts).as_mut().filter(|_| self.banks.has(cpu)) else {
            return;
        };
        cpus.call_on(cpu, |irqs| {
            self.counters.store(self.hardware.counters().0, Relaxed);
            // perf works on the CPU a moment before this, so it may have events already.
            if let Some(state) = self.banks.here(irqs) {
                state.local.sleep(&state.events);
                state.local.wake(&state.events);
            }
        });
        interrupts.switch(cpu, true, cpus);
    }

    fn down(&self, cpu: u32, cpus: &CpusLocked) {
        if let Some(interrupts) = (*self.interrupts.lock())
            .as_mut()
            .filter(|_| self.banks.has(cpu))
        {
            interrupts.switch(cpu, false, cpus);
        }
    }
}

/// Takes a PMU's CPUs along as they come and go, and turns it off on them when dropped.
struct ShutdownGuard<H: SharedHardware> {
    pmu: Arc<CorePmu<H>>,
    _hotplug: hotplug::Instance,
}

impl<H: SharedHardware> Drop for ShutdownGuard<H> {
    fn drop(&mut self) {
        let pmu = &self.pmu;
        with_cpus_locked(|cpus| {
            let Some(mut interrupts) = pmu.interrupts.lock().take() else {
                return;
            };
            for cpu in cpus.online().filter(|&cpu| pmu.banks.has(cpu)) {
                interrupts.switch(cpu, false, cpus);
                cpus.call_on(cpu, |_| pmu.hardware.shut_down());
            }
        });
    }
}

/// A core PMU that works until this is dropped.
pub(crate) struct CoreInstance<H: SharedHardware> {
    _perf: CoreRegistration<CorePmu<H>>,
    _power: cpu_pm::Notifier,
    _shutdown: ShutdownGuard<H>,
}

impl<H: SharedHardware> CoreInstance<H> {
    pub(crate) fn new(
        catalog: Catalog,
        hardware: H,
        wiring: &Wiring,
        hotplug: &Arc<hotplug::State>,
    ) -> Result<Self> {
        let cpus = wiring.cpus();
        let banks = Arc::new(per_cpu::create(&hardware, &cpus)?, GFP_KERNEL)?;
        let interrupts = Interrupts::new(wiring, &banks)?;
        let pmu = CorePmu {
            catalog,
            hardware,
            counters: AtomicU32::new(0),
            banks,
            interrupts: KBox::pin_init(new_mutex!(Some(interrupts)), GFP_KERNEL)?,
        };
        let pmu = Arc::new(pmu, GFP_KERNEL)?;
        let shutdown = ShutdownGuard {
            _hotplug: hotplug::Instance::new(hotplug, pmu.clone())?,
            pmu: pmu.clone(),
        };
        let power = cpu_pm::Notifier::new(pmu.banks.clone())?;

        let mut files = Attributes::default();
        files.add(SysfsGroup::Top, "cpus", move |out| write!(out, "{cpus}"))?;
        let events = catalog.events.iter().copied().flatten().copied();
        sysfs::list(&mut files, catalog.fields, events, Notation::PaddedEvent)?;
        let identity = Identity::new(catalog.name, wiring.device(), files)?;
        let banks = pmu.banks.clone();
        let perf = CoreRegistration::new(identity, catalog.can_exclude, pmu, banks)?;

        if !perf::can_sample() {
            pr_info!(
                "{}: counts, but cannot sample: the kernel lacks export-perf-overflow.patch\n",
                catalog.name
            );
        }
        Ok(Self {
            _perf: perf,
            _power: power,
            _shutdown: shutdown,
        })
    }
}
