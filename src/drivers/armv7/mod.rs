// SPDX-License-Identifier: GPL-2.0

//! The PMU of the ARMv7 Cortex-A cores.
//!
//! Limitations:
//! - The hardware is not asked which events it has. One that it lacks counts zero.
//! - With `div64`, a count can be off by up to 63 cycles each time that its event is scheduled.
//! - `secure-reg-access` follows the C driver, and has not been run.

mod counters;
mod events;

use crate::{
    pmu::{register_platform, Catalog, CoreInstance, Descriptor, Wiring},
    rust::{
        cp15::MonitorRegisters,
        hotplug,
        platform::{self, device_table, Device, IdTable},
    },
};
use counters::Counters;
use events::Model;
use kernel::{prelude::*, sync::Arc};

pub(super) const DESCRIPTOR: Descriptor = Descriptor {
    register: |framework| {
        register_platform(Armv7(framework.hotplug.clone()), "armv7_pmu_driver_init")
    },
    met_device: None,
};

struct Armv7(Arc<hotplug::State>);

impl platform::Driver for Armv7 {
    type Variant = Model;
    type Data = CoreInstance<Counters>;

    const NAME: &'static CStr = c"met-armv7";
    const IDS: IdTable<Model> = device_table![
        Of("arm,cortex-a5-pmu") => events::A5,
        Of("arm,cortex-a7-pmu") => events::A7,
        Of("arm,cortex-a8-pmu") => events::A8,
        Of("arm,cortex-a9-pmu") => events::A9,
        Of("arm,cortex-a12-pmu") => events::A12,
        Of("arm,cortex-a15-pmu") => events::A15,
        Of("arm,cortex-a17-pmu") => events::A17,
    ];

    fn probe(&self, device: &Device, model: &Model) -> Result<Self::Data> {
        let hardware = Counters {
            registers: MonitorRegisters,
            has_filters: model.is_version_2,
            is_secure: device.has_property(c"secure-reg-access"),
        };
        let catalog = Catalog {
            name: model.name,
            fields: counters::FIELDS,
            events: model.events(),
            generic: model.generic,
            can_exclude: model.is_version_2,
        };
        CoreInstance::new(catalog, hardware, &Wiring::of(device)?, &self.0)
    }
}
