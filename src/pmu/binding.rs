// SPDX-License-Identifier: GPL-2.0

//! Registering a driver, beside C drivers that may hold its devices.

use super::Framework;
use crate::{
    rust::platform,
    text::{join, Name},
};
use kernel::prelude::*;

/// A device of the sampler: its name, and a name from each family of PMUs that it samples.
pub(crate) type MetDevice = (&'static str, &'static [&'static str]);

/// All that the module knows of a driver.
pub(crate) struct Descriptor {
    pub(crate) register: fn(&Framework) -> Result<Registered>,
    /// A core PMU needs none, since the sampler's own `cpu` serves it.
    pub(crate) met_device: Option<MetDevice>,
}

/// A driver that is registered until this is dropped.
pub(crate) struct Registered {
    /// How many PMUs the machine is known to have for it, whoever drives them.
    pub(crate) described: usize,
    _registration: KBox<dyn Send + Sync>,
}

impl Registered {
    pub(crate) fn new(described: usize, registration: impl Send + Sync + 'static) -> Result<Self> {
        Ok(Self {
            described,
            _registration: KBox::new(registration, GFP_KERNEL)?,
        })
    }
}

/// Registers `driver`, and logs how to take over the devices that another driver holds.
pub(crate) fn register_platform<D: platform::Driver>(
    driver: D,
    rival_initcall: &str,
) -> Result<Registered> {
    let registration = platform::Registration::new(driver)?;

    let (mut described, mut holder, mut held) = (0, None, KVec::new());
    platform::for_each_described(D::IDS, |device| {
        described += 1;
        if let Some(found) = device.holder() {
            holder = Some(found);
            let name = device.name().to_str().ok().and_then(Name::new);
            // The list only feeds the log line below.
            let _ = name.map(|name| held.push(name, GFP_KERNEL));
        }
    });

    if let Some(holder) = holder {
        let (driver, devices) = (holder.name(), join(held.iter(), " "));
        if holder.is_module {
            pr_info!(
                "{driver} holds the hardware; to hand it over: rmmod {driver} && {}\n",
                format_args!(
                    "for d in {devices}; do echo $d > /sys/bus/platform/drivers_probe; done"
                )
            );
        } else {
            note_built_in_rival(driver, rival_initcall);
        }
    }
    Registered::new(described, registration)
}

/// Logs how to keep a built-in driver from the hardware.
pub(crate) fn note_built_in_rival(driver: &str, initcall: &str) {
    pr_info!(
        "{driver} holds the hardware; to hand it over, boot with initcall_blacklist={initcall}\n"
    );
}
