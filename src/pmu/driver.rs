// SPDX-License-Identifier: GPL-2.0

//! What a driver provides, and how an uncore PMU is probed.

use super::{
    binding::{register_platform, Descriptor, MetDevice, Registered},
    Framework, Instance,
};
use crate::{
    counting::{Field, Hardware},
    cpu_set::CpuSet,
    rust::{
        cpu::{nr_cpu_ids, IrqsOff},
        hotplug,
        irq::Line,
        mmio::Registers,
        platform::{self, Device, IdTable},
    },
    text::Name,
};
use core::marker::PhantomData;
use kernel::{prelude::*, sync::Arc};

/// Which CPUs a PMU belongs to.
pub(crate) enum Affinity {
    /// None in particular.
    Any,
    /// Those on which the function is true. Any other CPU can stand in for them.
    Near(KBox<dyn Fn(&IrqsOff) -> bool + Send + Sync>),
    /// These, which alone reach its registers. It loses power when all of them do.
    Cluster(CpuSet),
}

/// How the files in `events` spell a code.
#[derive(Clone, Copy)]
pub(crate) enum Notation {
    /// `event=0x1`
    Event,
    /// `event=0x01`
    PaddedEvent,
    /// `config=0x1`
    Config,
}

/// Whether firmware lets the kernel write a PMU's registers.
#[derive(Clone, Copy)]
pub(crate) enum WriteAccess {
    Allowed,
    /// Only a write can tell, and a forbidden write crashes the machine.
    Unknown,
    /// Every event is refused. The text gives the cause and the parameter that overrides it.
    Denied(&'static str),
}

/// One PMU, as its driver found it.
pub(crate) struct Description<H> {
    pub(crate) hardware: H,
    pub(crate) name: Name,
    /// The name that the C driver gives it, if that differs.
    pub(crate) alias: Option<Name>,
    pub(crate) identifier: Option<u32>,
    pub(crate) affinity: Affinity,
    /// Must be `Allowed` unless the hardware sets [`Hardware::WRITES_CAN_TRAP`].
    pub(crate) write_access: WriteAccess,
    pub(crate) fields: &'static [Field],
    /// Names and codes. Those that the hardware lacks are left out of sysfs.
    pub(crate) events: &'static [&'static [(&'static str, u32)]],
    pub(crate) notation: Notation,
}

/// A kind of PMU that firmware describes.
pub(crate) trait Driver: 'static {
    type Hardware: Hardware + Send + 'static;
    /// What the ID table says about a device.
    type Variant: 'static;

    const NAME: &'static CStr;
    const IDS: IdTable<Self::Variant>;
    /// Its PMUs go by one name under this module, and perhaps by another under the C driver.
    const MET_DEVICE: MetDevice;
    /// The init function of the C driver for the same devices.
    const RIVAL_INITCALL: &'static str;

    fn probe(probe: &Probe<'_>, variant: &Self::Variant) -> Result<Description<Self::Hardware>>;
}

/// A device that is being probed. Its methods log why they fail.
pub(crate) struct Probe<'a> {
    device: &'a Device,
    /// Its place among the devices of its kind that firmware lists, whoever drives them.
    pub(crate) index: usize,
    interrupts: KVec<Line>,
}

impl Probe<'_> {
    pub(crate) fn device(&self) -> &Device {
        self.device
    }

    /// Logs what is wrong with the firmware's description, and returns the error for it.
    pub(crate) fn refuse(&self, fault: core::fmt::Arguments<'_>) -> Error {
        self.device.log_error(fault);
        EINVAL
    }

    pub(crate) fn map(&self, index: u32, size: usize) -> Result<Registers> {
        Registers::map(self.device, index, size).inspect_err(|error| {
            self.device.log_error(format_args!(
                "cannot map {size:#x} bytes of memory resource {index}: {error:?}"
            ))
        })
    }

    /// A property that is an integer up to `maximum`, if the device has it.
    pub(crate) fn optional(&self, name: &CStr, maximum: u32) -> Result<Option<u32>> {
        if !self.device.has_property(name) {
            return Ok(None);
        }
        let value = self
            .device
            .read_u32(name)
            .ok()
            .filter(|&value| value <= maximum);
        value.map(Some).ok_or_else(|| {
            self.refuse(format_args!(
                "{} is not an integer up to {maximum}",
                shown(name)
            ))
        })
    }

    pub(crate) fn required(&self, name: &CStr, maximum: u32) -> Result<u32> {
        self.optional(name, maximum)?
            .ok_or_else(|| self.refuse(format_args!("{} is missing", shown(name))))
    }

    pub(crate) fn interrupt_count(&self) -> usize {
        self.interrupts.len()
    }

    /// The physical address of the first memory resource.
    pub(crate) fn address(&self) -> Result<u64> {
        self.device.address(0).ok_or(ENXIO)
    }

    /// The CPUs that firmware associates with the device.
    pub(crate) fn cpus(&self) -> CpuSet {
        (0..nr_cpu_ids())
            .filter(|&cpu| self.device.serves_cpu(cpu))
            .collect()
    }
}

fn shown(name: &CStr) -> &str {
    name.to_str().unwrap_or_default()
}

/// No PMU here has more interrupts than this.
const MAX_INTERRUPTS: usize = 8;

fn interrupts(device: &Device) -> impl Iterator<Item = Result<Line>> + '_ {
    device.interrupts().take(MAX_INTERRUPTS)
}

struct Adapter<D> {
    hotplug: Arc<hotplug::State>,
    driver: PhantomData<fn() -> D>,
}

impl<D: Driver> platform::Driver for Adapter<D> {
    type Variant = D::Variant;
    type Data = Instance<D::Hardware>;

    const NAME: &'static CStr = D::NAME;
    const IDS: IdTable<D::Variant> = D::IDS;

    fn probe(&self, device: &Device, variant: &D::Variant) -> Result<Self::Data> {
        let mut probe = Probe {
            device,
            index: 0,
            interrupts: KVec::new(),
        };
        for line in interrupts(device) {
            probe.interrupts.push(line?, GFP_KERNEL)?;
        }

        let (mut seen, mut shares_a_line) = (false, false);
        platform::for_each_described(D::IDS, |peer| {
            if peer == device {
                seen = true;
            } else {
                probe.index += usize::from(!seen);
                shares_a_line |= interrupts(peer)
                    .flatten()
                    .any(|line| probe.interrupts.contains(&line));
            }
        });

        let description = D::probe(&probe, variant)?;
        // A handler may be unable to reach the peer that raised the line, and so to quiet it.
        let lines = if shares_a_line {
            &[][..]
        } else {
            &probe.interrupts
        };
        Instance::new(
            description,
            Some(device.clone()),
            lines,
            D::NAME,
            &self.hotplug,
        )
    }
}

/// Registers `D`, and logs how to take over the devices that another driver holds.
pub(crate) fn register<D: Driver>(framework: &Framework) -> Result<Registered> {
    let adapter = Adapter::<D> {
        hotplug: framework.hotplug.clone(),
        driver: PhantomData,
    };
    register_platform(adapter, D::RIVAL_INITCALL)
}

impl Descriptor {
    pub(crate) const fn of<D: Driver>() -> Self {
        Self {
            register: register::<D>,
            met_device: Some(D::MET_DEVICE),
        }
    }
}
