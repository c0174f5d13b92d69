// SPDX-License-Identifier: GPL-2.0

//! The files through which perf learns about a PMU.

use super::{uncore::Uncore, Notation, WriteAccess};
use crate::{
    counting::{Field, Hardware},
    rust::perf::{Attributes, SysfsGroup},
    text::Name,
};
use kernel::{prelude::*, sync::Arc};

/// The parts of a PMU's description that only sysfs needs.
pub(super) struct Listing {
    pub(super) alias: Option<Name>,
    pub(super) identifier: Option<u32>,
    pub(super) has_own_cpus: bool,
    pub(super) events: &'static [&'static [(&'static str, u32)]],
    pub(super) notation: Notation,
}

impl Listing {
    pub(super) fn attributes<H>(&self, pmu: &Arc<Uncore<H>>) -> Result<Attributes>
    where
        H: Hardware + Send + 'static,
    {
        let mut files = Attributes::default();

        let this = pmu.clone();
        files.add(SysfsGroup::Top, "cpumask", move |out| {
            this.home().map_or(Ok(()), |cpu| write!(out, "{cpu}"))
        })?;
        if self.has_own_cpus {
            let this = pmu.clone();
            files.add(SysfsGroup::Top, "associated_cpus", move |out| {
                write!(out, "{}", this.inspect(|state| state.associated))
            })?;
        }
        if H::WRITES_CAN_TRAP {
            let this = pmu.clone();
            files.add(SysfsGroup::Top, "write_access", move |out| {
                out.write_str(match this.get_write_access() {
                    WriteAccess::Allowed => "allowed",
                    WriteAccess::Unknown => "unknown",
                    WriteAccess::Denied(_) => "denied",
                })
            })?;
        }
        if let Some(alias) = self.alias {
            files.add(SysfsGroup::Top, "alias", move |out| out.write_str(&alias))?;
        }
        if let Some(identifier) = self.identifier {
            files.add(SysfsGroup::Top, "identifier", move |out| {
                write!(out, "{identifier:#010x}")
            })?;
        }

        let exists = |&(_, code): &(&str, u32)| {
            pmu.inspect(|state| pmu.request(state, &[code.into(), 0, 0]))
                .is_ok()
        };
        let events = self.events.iter().copied().flatten().copied();
        list(&mut files, pmu.fields, events.filter(exists), self.notation)?;
        Ok(files)
    }
}

/// Fills the `format` and `events` directories.
pub(super) fn list(
    files: &mut Attributes,
    fields: &'static [Field],
    events: impl Iterator<Item = (&'static str, u32)>,
    notation: Notation,
) -> Result {
    for field in fields {
        files.add(SysfsGroup::Format, field.name, move |out| {
            write!(out, "{field}")
        })?;
    }
    for (name, code) in events {
        files.add(SysfsGroup::Events, name, move |out| match notation {
            Notation::Event => write!(out, "event={code:#x}"),
            Notation::PaddedEvent => write!(out, "event={code:#04x}"),
            Notation::Config => write!(out, "config={code:#x}"),
        })?;
    }
    Ok(())
}
