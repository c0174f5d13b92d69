// SPDX-License-Identifier: GPL-2.0

//! perf PMUs, and a MET-style sampler that writes any PMU's counts into ftrace.
//!
//! See `Documentation/architecture.rst`.

#![deny(unsafe_code)]
// Without uncore drivers their framework is left unused, and so is not linked.
#![cfg_attr(
    not(feature = "uncore"),
    allow(dead_code, unused_imports, unused_macros)
)]

#[path = "src/abi/mod.rs"]
mod abi;
#[path = "src/counting/mod.rs"]
mod counting;
#[path = "src/cpu_set.rs"]
mod cpu_set;
#[path = "src/drivers/mod.rs"]
mod drivers;
#[path = "src/met/mod.rs"]
mod met;
#[path = "src/pmu/mod.rs"]
mod pmu;
mod rust;
#[path = "src/text.rs"]
mod text;

use kernel::prelude::*;

module! {
    type: MetModule,
    name: "met",
    description: "perf PMUs and a MET-style counter sampler",
    license: "GPL v2",
}

/// The sampler uses the PMUs, so it comes after them and is dropped before them.
struct MetModule {
    _met: met::Met,
    _drivers: drivers::Drivers,
    _events: rust::trace::Events,
}

impl kernel::Module for MetModule {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let events = rust::trace::Events::restrict();
        let drivers = drivers::Drivers::register()?;
        Ok(Self {
            _met: met::Met::new(drivers::met_devices())?,
            _drivers: drivers,
            _events: events,
        })
    }
}
