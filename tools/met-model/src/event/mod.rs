// SPDX-License-Identifier: GPL-2.0

//! Events in perf's syntax: the parser and the aliases that `-e`, formulas and recordings share.
//!
//! An [`EventSpec`] is an event as it was written, and parsing one needs no hardware. Its
//! [`EventKey`] on a PMU is equal for all spellings that can be told to be the same event
//! without that PMU's files in sysfs.

mod aliases;
mod generic;
mod key;
mod list;
mod modifiers;
mod pmu_pattern;
mod spec;
#[cfg(test)]
mod tests;

pub use aliases::{find_upstream_event_name, normalize_event_name};
pub use generic::{GenericEvent, PORTABLE_CORE_EVENTS};
pub use key::EventKey;
pub use list::{parse_event_lists, EventGroup};
pub use modifiers::Modifiers;
pub use pmu_pattern::{match_pmu_name, matches_pmu, PmuMatch};
pub use spec::{parse_raw_code, EventSpec, Term, RAW_TYPE};
