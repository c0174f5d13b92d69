// SPDX-License-Identifier: GPL-2.0

//! The parameters that declare DSUs writable: `dsu_writable` for those that firmware describes,
//! and `dsu_cpus` for those that it does not.

use super::{describe, Dsu};
use crate::{
    cpu_set::CpuSet,
    pmu::{self, Driver, Framework, Instance, Registered, WriteAccess},
    rust::{cpu::with_cpus_locked, params, platform::of_machine_is_compatible, sysreg},
    text::quoted,
};
use core::fmt::Arguments;
use kernel::prelude::*;

const ARM: u64 = 0x41;
const QUALCOMM: u64 = 0x51;

/// SoCs whose production firmware describes the DSUs but traps writes to them: Jetson Orin.
const LOCKED_SOCS: [&CStr; 1] = [c"nvidia,tegra234"];

/// Returns the write access of a DSU that firmware describes.
pub(super) fn get_write_access() -> WriteAccess {
    if params::dsu_writable() {
        WriteAccess::Allowed
    } else if LOCKED_SOCS.into_iter().any(of_machine_is_compatible) {
        WriteAccess::Denied(
            "events are refused, because this board's production firmware locks the DSU; \
             if yours allows writes, load met with dsu_writable=1",
        )
    } else {
        WriteAccess::Unknown
    }
}

/// Whether a CPU with this `MIDR_EL1` is built to sit in a DSU.
fn is_dynamiq(midr: u64) -> bool {
    match ((midr >> 24) & 0xff, (midr >> 4) & 0xfff) {
        // Cortex-A55, A75, A76, A77 and A76AE, and Neoverse N1.
        (ARM, 0xd05 | 0xd0a..=0xd0e) => true,
        // Cortex-A78, A78AE, X1, A510, A710, X2, A78C, X1C, A715 and X3.
        (ARM, 0xd41 | 0xd42 | 0xd44 | 0xd46..=0xd48 | 0xd4b..=0xd4e) => true,
        // Cortex-A520, A720, X4, X925, A725, A520AE and A720AE, and the C1 cores.
        (ARM, 0xd80..=0xd82 | 0xd85 | 0xd87..=0xd8c | 0xd90) => true,
        // The Kryo cores that derive from Cortex-A55, A75 and A76.
        (QUALCOMM, 0x802..=0x805) => true,
        _ => false,
    }
}

fn refuse(cause: Arguments<'_>) -> Error {
    pr_err!("dsu_cpus: {}\n", cause);
    EINVAL
}

/// The CPUs of each DSU, all checked before any register is touched.
fn clusters(parameter: &CStr) -> Result<KVec<CpuSet>> {
    let text = parameter
        .to_str()
        .map_err(|_| refuse(format_args!("not text")))?;
    let mut clusters = KVec::<CpuSet>::new();
    for list in text.split(':').map(str::trim) {
        let cluster = CpuSet::parse(list)
            .ok_or_else(|| refuse(format_args!("{} is not a list of CPUs", quoted(list))))?;
        for cpu in cluster.iter() {
            if clusters.iter().any(|other| other.contains(cpu)) {
                return Err(refuse(format_args!("CPU {cpu} is in two lists")));
            }
            let midr =
                with_cpus_locked(|cpus| cpus.call_on(cpu, sysreg::midr)).ok_or_else(|| {
                    refuse(format_args!("CPU {cpu} is offline, so its type is unknown"))
                })?;
            if !is_dynamiq(midr) {
                return Err(refuse(format_args!(
                    "CPU {cpu} (MIDR {midr:#x}) has no DSU"
                )));
            }
        }
        clusters.push(cluster, GFP_KERNEL)?;
    }
    Ok(clusters)
}

/// Registers the driver, and sets up the DSUs in `dsu_cpus`.
pub(super) fn register(framework: &Framework) -> Result<Registered> {
    let driver = pmu::register::<Dsu>(framework)?;
    let Some(parameter) = params::dsu_cpus().filter(|text| !text.is_empty()) else {
        return Ok(driver);
    };
    if driver.described > 0 {
        return Err(refuse(format_args!(
            "firmware describes the DSUs, so leave it out"
        )));
    }

    let mut instances = KVec::new();
    for (index, &cpus) in clusters(parameter)?.iter().enumerate() {
        instances.push(
            Instance::new(
                describe(index, cpus, WriteAccess::Allowed)?,
                None,
                &[],
                Dsu::NAME,
                &framework.hotplug,
            )?,
            GFP_KERNEL,
        )?;
    }
    Registered::new(instances.len(), (instances, driver))
}
