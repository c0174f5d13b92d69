// SPDX-License-Identifier: GPL-2.0

//! Counting joined to the kernel, once for all drivers.
//!
//! A [`Driver`] probes a device and returns a [`Description`]. An [`Instance`] makes a perf PMU
//! of that, which one *home* CPU serves at a time. `cores` does the same for a CPU's own PMU.

mod binding;
#[cfg(feature = "cores")]
mod cores;
mod delta;
mod direct;
mod driver;
mod home;
mod power;
mod sysfs;
mod uncore;

#[cfg(feature = "cores")]
pub(crate) use binding::{note_built_in_rival, register_platform};
pub(crate) use binding::{Descriptor, MetDevice, Registered};
#[cfg(feature = "cores")]
pub(crate) use cores::{Catalog, CoreInstance, Wiring};
pub(crate) use delta::DeltaCounter;
pub(crate) use direct::{find, Direct, DirectReading, Seen};
pub(crate) use driver::{register, Affinity, Description, Driver, Notation, Probe, WriteAccess};
pub(crate) use home::Instance;

use crate::rust::{
    cpu::with_cpus_locked,
    hotplug,
    watch::{Watch, Watched},
};
use kernel::{prelude::*, sync::Arc};

/// What the PMUs have in common.
pub(crate) struct Framework {
    pub(crate) hotplug: Arc<hotplug::State>,
    #[cfg(feature = "uncore")]
    _poll_period: Watch,
}

impl Framework {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            hotplug: hotplug::State::new(hotplug::Phase::Online, c"perf/met:online")?,
            #[cfg(feature = "uncore")]
            _poll_period: Watched::POLL_PERIOD_SEC.watch(|_| {
                with_cpus_locked(|cpus| direct::for_each(|pmu| pmu.restart_polling(cpus)));
            })?,
        })
    }
}
