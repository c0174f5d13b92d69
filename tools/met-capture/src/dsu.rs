// SPDX-License-Identifier: GPL-2.0

//! Which DSUs metctl may count on.
//!
//! A write to a DSU that firmware has locked crashes the board, and no read detects the lock.
//! So a default, a metric, a glob or a bare event name must never cause the first write.

use crate::pmus::Pmu;

/// Whether firmware lets the kernel write a PMU's registers.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteAccess {
    /// The PMU is not a DSU, or is a DSU that is known to be writable.
    Allowed,
    /// The first write to this DSU may crash the board.
    Unknown,
    /// The board is known to lock its DSUs, so the module refuses their events.
    Denied,
}

/// Returns the write access of `pmu`. Every PMU other than a DSU allows writes.
pub fn get_write_access(pmu: &Pmu) -> WriteAccess {
    // This excludes the C driver's `arm_dsu_N`, which that driver already wrote at probe.
    if !pmu.is_sibling_of("dsu") {
        return WriteAccess::Allowed;
    }
    match pmu.read("write_access").as_deref() {
        Some("allowed") => WriteAccess::Allowed,
        Some("denied") => WriteAccess::Denied,
        _ => WriteAccess::Unknown,
    }
}

/// The board's PMUs, split by whether a command may use them.
pub struct PmuSet {
    /// The PMUs that events may be opened on.
    pub usable: Vec<Pmu>,
    /// The DSUs that are not known to be writable, and that the user has not named.
    pub skipped_dsus: Vec<Pmu>,
}

impl PmuSet {
    /// Treats all `pmus` as usable. No event that is resolved on this set may be opened.
    pub fn new_unrestricted(pmus: Vec<Pmu>) -> Self {
        Self {
            usable: pmus,
            skipped_dsus: Vec::new(),
        }
    }

    /// Splits `pmus`. `pmu_names` holds each `PMU` that the command line has in `PMU/.../`.
    pub fn new(pmus: Vec<Pmu>, pmu_names: &[String]) -> Self {
        // A glob such as `arm*` can match a DSU without the user's knowledge.
        let dsu_names = pmu_names.iter().filter(|name| name.contains("dsu"));
        let named: Vec<_> = dsu_names
            .flat_map(|name| Pmu::list_matching(name, &pmus))
            .map(|pmu| pmu.name.clone())
            .collect();
        let (usable, skipped_dsus) = pmus.into_iter().partition(|pmu| {
            named.contains(&pmu.name) || get_write_access(pmu) == WriteAccess::Allowed
        });
        Self {
            usable,
            skipped_dsus,
        }
    }

    /// Returns whether `pmu` is one of `skipped_dsus`.
    pub fn is_skipped(&self, pmu: &Pmu) -> bool {
        self.skipped_dsus.iter().any(|dsu| dsu.name == pmu.name)
    }

    /// Returns the line that says why DSUs are skipped and how to opt in, if any is skipped.
    pub fn format_opt_in_hint(&self) -> Option<String> {
        let names = match &self.skipped_dsus[..] {
            [] => return None,
            [dsu] => dsu.name.clone(),
            [first, second] => format!("{} and {}", first.name, second.name),
            dsus => format!("{} DSUs", dsus.len()),
        };
        Some(match get_write_access(&self.skipped_dsus[0]) {
            WriteAccess::Denied => format!(
                "not using {names}: this board's production firmware locks the DSU. \
                 If yours allows writes, load met with dsu_writable=1"
            ),
            _ => format!(
                "not using {names}: counting on a DSU that firmware has locked crashes the board. \
                 To opt in, name it, as in -e dsu/l3d_cache/, or load met with dsu_writable=1"
            ),
        })
    }
}
