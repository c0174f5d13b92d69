// SPDX-License-Identifier: GPL-2.0

//! The performance monitor of Marvell's DDR controllers: CN10K, Odyssey and CN20K.
//!
//! Limitations:
//! - On CN10K, the programmable counters stop together whenever one more is started, and when
//!   one is a quarter full. They miss what happens during the register accesses in between.
//! - A reset is noticed by the fixed counters being disabled, which assumes that it does that.

mod counters;
mod events;

use crate::{
    pmu::{Affinity, Description, Driver, MetDevice, Notation, Probe, WriteAccess},
    rust::platform::{device_table, IdTable},
    text::Name,
};
use counters::{Counters, Model, EVENT};
use kernel::prelude::*;

pub(super) struct Ddr;

impl Driver for Ddr {
    type Hardware = Counters;
    type Variant = Model;

    const NAME: &'static CStr = c"met-ddr";
    const IDS: IdTable<Model> = device_table![
        Of("marvell,cn10k-ddr-pmu") => Model::Cn10k,
        Of("marvell,cn20k-ddr-pmu") => Model::Cn20k,
        Acpi("MRVL000A") => Model::Cn10k,
        Acpi("MRVL000B") => Model::Cn20k,
        Acpi("MRVL000C") => Model::Odyssey,
    ];
    const MET_DEVICE: MetDevice = ("ddr", &["ddr_0", "mrvl_ddr_pmu_0"]);
    const RIVAL_INITCALL: &'static str = "cn10k_ddr_pmu_init";

    fn probe(probe: &Probe<'_>, &model: &Model) -> Result<Description<Counters>> {
        Ok(Description {
            hardware: Counters::new(probe.map(0, model.size())?, model),
            name: Name::new(format_args!("ddr_{}", probe.index)).ok_or(EINVAL)?,
            alias: Name::new(format_args!("mrvl_ddr_pmu_{:x}", probe.address()?)),
            identifier: None,
            affinity: Affinity::Any,
            write_access: WriteAccess::Allowed,
            fields: &[EVENT],
            events: model.events(),
            notation: Notation::PaddedEvent,
        })
    }
}
