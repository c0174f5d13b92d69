// SPDX-License-Identifier: GPL-2.0

//! The embedded performance monitor of Freescale's e500 cores.
//!
//! Limitations:
//! - A counter has to be stopped to clear its overflow, which comes every 2^31 events. It misses
//!   what the interrupt handler does during three register accesses.
//! - Deep sleep, in which some chips lose the registers, is not handled.

mod counters;
mod events;

use crate::{
    pmu::{Catalog, CoreInstance, Descriptor, Framework, Registered, Wiring},
    rust::{
        perf::{Bus, Nature},
        pmr::{processor_version, MonitorRegisters},
    },
};
use counters::{Counters, Model};
use kernel::prelude::*;

pub(super) const DESCRIPTOR: Descriptor = Descriptor {
    register,
    met_device: None,
};

fn register(framework: &Framework) -> Result<Registered> {
    let Some(model) = Model::of(processor_version()) else {
        return Registered::new(0, ());
    };

    let mut is_held = false;
    Bus::new()?.for_each(|pmu| {
        is_held |= pmu.nature() == Nature::Core;
        Ok::<_, Error>(())
    })?;
    if is_held {
        let initcall = match model {
            Model::E6500 => "init_e6500_pmu",
            _ => "init_e500_pmu",
        };
        crate::pmu::note_built_in_rival("the built-in driver", initcall);
        return Registered::new(1, ());
    }

    let catalog = Catalog {
        name: "cpu",
        fields: model.fields(),
        events: &[events::NAMED],
        generic: events::generic(model),
        can_exclude: true,
    };
    let hardware = Counters {
        registers: MonitorRegisters,
        model,
    };
    Registered::new(
        1,
        CoreInstance::new(catalog, hardware, &Wiring, &framework.hotplug)?,
    )
}
