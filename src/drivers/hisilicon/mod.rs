// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's uncore PMUs: the L3 cache (L3C), the home agent (HHA) and the DDR controller.
//!
//! Each belongs to a die (SCCL), and an L3C to a cluster (CCL) on it.
//!
//! Limitations:
//! - The poll interval assumes at most 8 events per nanosecond.
//! - A reset is noticed by the PMU being disabled, which assumes that it does that.

mod counters;
mod ddrc;
mod events;
mod hha;
mod l3c;

use crate::{
    pmu::{Affinity, Description, Driver, MetDevice, Notation, Probe, WriteAccess},
    rust::{
        cpu::IrqsOff,
        mmio::Registers,
        platform::{device_table, IdTable},
        sysreg,
    },
    text::{display, Name},
};
use core::fmt::Arguments;
use counters::{Counters, Version, BANK, MAX_BANKS};
use kernel::prelude::*;

/// The value of the version register from which a PMU is of the second generation.
const SECOND_GENERATION: u32 = 0x30;

/// The SCCL and the CCL of this CPU.
fn locate_cpu(irqs: &IrqsOff) -> (u32, u32) {
    const MULTITHREADED: u64 = 1 << 24;
    const TSV110: u64 = 0xd01;

    let mpidr = sysreg::mpidr(irqs);
    let [_, level1, level2, _, level3, ..] = mpidr.to_le_bytes().map(u32::from);
    match (
        mpidr & MULTITHREADED != 0,
        (sysreg::midr(irqs) >> 4) & 0xfff,
    ) {
        (true, TSV110) => (level2 >> 3, level2 & 7),
        (true, _) => (level3, level2),
        (false, _) => (level2, level1),
    }
}

/// An ID that has to match a byte of a CPU's affinity.
const MAX_CLUSTER_ID: u32 = 0xff;

fn describe(
    probe: &Probe<'_>,
    unit: Arguments<'_>,
    version: &'static Version,
    identifier: u32,
    banks: [Option<Registers>; MAX_BANKS],
) -> Result<Description<Counters>> {
    let sccl = probe.required(c"hisilicon,scl-id", MAX_CLUSTER_ID)?;
    let ccl = probe.optional(c"hisilicon,ccl-id", MAX_CLUSTER_ID)?;
    let is_near = move |irqs: &IrqsOff| {
        let here = locate_cpu(irqs);
        here == (sccl, ccl.unwrap_or(here.1))
    };
    Ok(Description {
        hardware: Counters::new(version, banks),
        name: Name::new(format_args!("hisi_sccl{sccl}_{unit}")).ok_or(EINVAL)?,
        alias: None,
        identifier: Some(identifier),
        affinity: Affinity::Near(KBox::new(is_near, GFP_KERNEL)?),
        write_access: WriteAccess::Allowed,
        fields: version.fields,
        events: version.events,
        notation: Notation::Config,
    })
}

fn suffix(sub_id: Option<u32>) -> impl core::fmt::Display {
    display(move |f| sub_id.map_or(Ok(()), |id| write!(f, "_{id}")))
}

pub(super) struct L3c;

impl Driver for L3c {
    type Hardware = Counters;
    type Variant = &'static Version;

    const NAME: &'static CStr = c"met-l3c";
    const IDS: IdTable<Self::Variant> = device_table![
        Acpi("HISI0213") => &l3c::V1,
        Acpi("HISI0214") => &l3c::V2,
        Acpi("HISI0215") => &l3c::V3,
    ];
    const MET_DEVICE: MetDevice = ("l3c", &["hisi_sccl0_l3c0"]);
    const RIVAL_INITCALL: &'static str = "hisi_l3c_pmu_module_init";

    fn probe(probe: &Probe<'_>, &version: &Self::Variant) -> Result<Description<Counters>> {
        let ccl = probe.required(c"hisilicon,ccl-id", MAX_CLUSTER_ID)?;
        let sub_id = suffix(probe.optional(c"hisilicon,sub-id", u32::MAX)?);

        // Firmware gives each bank an interrupt and a memory resource.
        let count = match probe.interrupt_count() {
            _ if version.fields.iter().all(|field| field.name != BANK.name) => 1,
            count @ 2..=MAX_BANKS => count,
            count => {
                return Err(probe.refuse(format_args!("_CRS has {count} interrupts, not 2 or 3")))
            }
        };
        let first = probe.map(0, l3c::SIZE)?;
        let identifier = first.read32(l3c::VERSION_REGISTER).ok_or(ERANGE)?;
        let mut banks = [Some(first), None, None];
        for (index, bank) in (1..).zip(&mut banks[1..count]) {
            *bank = Some(probe.map(index, l3c::SIZE)?);
        }
        describe(
            probe,
            format_args!("l3c{ccl}{sub_id}"),
            version,
            identifier,
            banks,
        )
    }
}

pub(super) struct Hha;

impl Driver for Hha {
    type Hardware = Counters;
    type Variant = ();

    const NAME: &'static CStr = c"met-hha";
    const IDS: IdTable<()> = device_table![
        Acpi("HISI0243") => (),
        Acpi("HISI0244") => (),
    ];
    const MET_DEVICE: MetDevice = ("hha", &["hisi_sccl0_hha0"]);
    const RIVAL_INITCALL: &'static str = "hisi_hha_pmu_module_init";

    fn probe(probe: &Probe<'_>, (): &()) -> Result<Description<Counters>> {
        // Early firmware has the index only as `_UID`.
        let index = probe
            .optional(c"hisilicon,idx-id", u32::MAX)?
            .map(u64::from)
            .or(probe.device().acpi_uid());
        let index =
            index.ok_or_else(|| probe.refuse(format_args!("hisilicon,idx-id is missing")))?;

        let registers = probe.map(0, hha::SIZE)?;
        let identifier = registers.read32(hha::VERSION_REGISTER).ok_or(ERANGE)?;
        let version = if identifier >= SECOND_GENERATION {
            &hha::V2
        } else {
            &hha::V1
        };
        describe(
            probe,
            format_args!("hha{index}"),
            version,
            identifier,
            [Some(registers), None, None],
        )
    }
}

pub(super) struct Ddrc;

impl Driver for Ddrc {
    type Hardware = Counters;
    type Variant = &'static Version;

    const NAME: &'static CStr = c"met-ddrc";
    const IDS: IdTable<Self::Variant> = device_table![
        Acpi("HISI0233") => &ddrc::V1,
        Acpi("HISI0234") => &ddrc::V2,
        Acpi("HISI0235") => &ddrc::V3,
    ];
    const MET_DEVICE: MetDevice = ("ddrc", &["hisi_sccl0_ddrc0"]);
    const RIVAL_INITCALL: &'static str = "hisi_ddrc_pmu_module_init";

    fn probe(probe: &Probe<'_>, &version: &Self::Variant) -> Result<Description<Counters>> {
        let channel = probe.required(c"hisilicon,ch-id", u32::MAX)?;
        let registers = probe.map(0, ddrc::size(version))?;
        let identifier = registers.read32(ddrc::VERSION_REGISTER).ok_or(ERANGE)?;
        let sub_id = (identifier >= SECOND_GENERATION)
            .then(|| probe.required(c"hisilicon,sub-id", u32::MAX));
        let sub_id = suffix(sub_id.transpose()?);
        describe(
            probe,
            format_args!("ddrc{channel}{sub_id}"),
            version,
            identifier,
            [Some(registers), None, None],
        )
    }
}
