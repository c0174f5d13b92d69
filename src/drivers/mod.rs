// SPDX-License-Identifier: GPL-2.0

//! The drivers: registers, event tables and probing, and nothing of perf.

#[cfg(feature = "armv7")]
mod armv7;
#[cfg(feature = "uncore")]
mod dsu;
#[cfg(feature = "e500")]
mod e500;
#[cfg(feature = "uncore")]
mod hisilicon;
#[cfg(feature = "uncore")]
mod marvell;

use crate::pmu::{Descriptor, Framework, MetDevice, Registered};
use kernel::prelude::*;

/// Every driver. The sampler lists their devices in this order.
const DRIVERS: &[Descriptor] = &[
    #[cfg(feature = "uncore")]
    dsu::DESCRIPTOR,
    #[cfg(feature = "uncore")]
    Descriptor::of::<marvell::Ddr>(),
    #[cfg(feature = "uncore")]
    Descriptor::of::<hisilicon::L3c>(),
    #[cfg(feature = "uncore")]
    Descriptor::of::<hisilicon::Hha>(),
    #[cfg(feature = "uncore")]
    Descriptor::of::<hisilicon::Ddrc>(),
    #[cfg(feature = "armv7")]
    armv7::DESCRIPTOR,
    #[cfg(feature = "e500")]
    e500::DESCRIPTOR,
];

pub(crate) fn met_devices() -> impl Iterator<Item = MetDevice> {
    DRIVERS.iter().filter_map(|driver| driver.met_device)
}

/// All drivers, registered until this is dropped.
pub(crate) struct Drivers {
    _registered: KVec<Registered>,
    _framework: Framework,
}

impl Drivers {
    pub(crate) fn register() -> Result<Self> {
        let framework = Framework::new()?;
        let mut registered = KVec::new();
        for driver in DRIVERS {
            registered.push((driver.register)(&framework)?, GFP_KERNEL)?;
        }
        if registered.iter().all(|driver| driver.described == 0) {
            pr_info!("firmware describes no PMU that this module drives\n");
        }
        Ok(Self {
            _registered: registered,
            _framework: framework,
        })
    }
}
