// SPDX-License-Identifier: GPL-2.0

//! The cluster PMU of Arm's DynamIQ Shared Unit (DSU).
//!
//! Limitations:
//! - Firmware must allow access to the registers; see `Documentation/dsu.rst`.
//! - The hardware does not say which events from 0x40 up it has. One that it lacks counts zero.
//! - The poll interval assumes at most 32 events per nanosecond.
//! - What a cluster counts after its last CPU has gone idle is lost if it then powers down.

mod counters;
mod events;
mod opt_in;

use crate::{
    cpu_set::CpuSet,
    pmu::{Affinity, Description, Descriptor, Driver, MetDevice, Notation, Probe, WriteAccess},
    rust::{
        platform::{device_table, IdTable},
        sysreg::VendorRegisters,
    },
    text::Name,
};
use counters::{Counters, EVENT};
use kernel::prelude::*;

pub(super) const DESCRIPTOR: Descriptor = Descriptor {
    register: opt_in::register,
    ..Descriptor::of::<Dsu>()
};

struct Dsu;

impl Driver for Dsu {
    type Hardware = Counters;
    type Variant = ();

    const NAME: &'static CStr = c"met-dsu";
    const IDS: IdTable<()> = device_table![Of("arm,dsu-pmu") => (), Acpi("ARMHD500") => ()];
    const MET_DEVICE: MetDevice = ("dsu", &["dsu_0", "arm_dsu_0"]);
    const RIVAL_INITCALL: &'static str = "dsu_pmu_init";

    fn probe(probe: &Probe<'_>, (): &()) -> Result<Description<Counters>> {
        let cpus = probe.cpus();
        if cpus.is_empty() {
            return Err(probe.refuse(format_args!("'cpus' names no CPU that this kernel has")));
        }
        describe(probe.index, cpus, opt_in::get_write_access())
    }
}

fn describe(
    index: usize,
    cpus: CpuSet,
    write_access: WriteAccess,
) -> Result<Description<Counters>> {
    Ok(Description {
        hardware: Counters::new(VendorRegisters),
        name: Name::new(format_args!("dsu_{index}")).ok_or(EINVAL)?,
        alias: Name::new(format_args!("arm_dsu_{index}")),
        identifier: None,
        affinity: Affinity::Cluster(cpus),
        write_access,
        fields: &[EVENT],
        events: &[events::COMMON, events::IMPLEMENTATION_DEFINED],
        notation: Notation::Event,
    })
}
