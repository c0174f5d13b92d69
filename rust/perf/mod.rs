// SPDX-License-Identifier: GPL-2.0

//! perf, from both sides.
//!
//! A *PMU* is a handle of counts; an *event* is one user's request to count something on it.
//! The perf core *adds* an event to its PMU when it is its turn to count, and *deletes* it
//! afterwards. Events of a *group* are added together or not at all.
//!
//! A driver provides a PMU through [`Operations`] and a [`Registration`], or a CPU's own
//! through `cores`. A user in the kernel finds PMUs through the [`Bus`] and counts with a [`Counter`].

mod attr;
mod attributes;
mod bus;
#[cfg(feature = "cores")]
mod core_event;
#[cfg(feature = "cores")]
mod cores;
mod counter;
mod event;
mod identity;
mod migrate;
mod pmu;
mod usage;
mod watch;

pub(crate) use attr::{Attr, Numbering};
pub(crate) use attributes::{Attributes, SysfsGroup};
pub(crate) use bus::{Bus, BusPmu, Nature, Notice};
#[cfg(feature = "cores")]
pub(crate) use core_event::{CoreEvent, Naming};
#[cfg(feature = "cores")]
pub(crate) use cores::{
    can_sample, timed, CoreOperations, CoreRegistration, EventTable, Local, PerCpu,
};
pub(crate) use counter::{Counter, PmuHandle};
pub(crate) use event::{Event, NewEvent};
pub(crate) use identity::Identity;
pub(crate) use pmu::{Operations, PmuState, Registration};
pub(crate) use watch::{Change, Correction, Stamp, Standing};

use super::bindings;

/// Fails unless the calling task may count system-wide.
pub(crate) fn allow_cpu() -> kernel::error::Result {
    // SAFETY: No preconditions.
    kernel::error::to_result(unsafe { bindings::met_perf_allow_cpu() })
}

pub(crate) fn is_perfmon_capable() -> bool {
    // SAFETY: No preconditions.
    unsafe { bindings::met_perfmon_capable() }
}
