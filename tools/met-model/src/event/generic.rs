// SPDX-License-Identifier: GPL-2.0

//! perf's generic events, which each core PMU's driver maps to its own codes.

/// The names of each `perf_hw_id`. Reports use the first.
const HARDWARE: [&[&str]; 10] = [
    &["cpu_cycles", "cycles", "cpu-cycles"],
    &["inst_retired", "instructions"],
    &["cache-references"],
    &["cache-misses"],
    &["branches", "branch-instructions"],
    &["branch-misses"],
    &["bus-cycles"],
    &["stalled-cycles-frontend", "idle-cycles-frontend"],
    &["stalled-cycles-backend", "idle-cycles-backend"],
    &["ref-cycles"],
];

/// The generic events that every core PMU counts, whether or not sysfs lists them.
pub const PORTABLE_CORE_EVENTS: [&str; 2] = [HARDWARE[0][1], HARDWARE[1][1]];

/// The parts of a name such as `L1-dcache-load-misses`, indexed by perf's ID for each.
const CACHES: [&[&str]; 7] = [
    &["l1-dcache", "l1-d", "l1d", "l1-data"],
    &["l1-icache", "l1-i", "l1i", "l1-instruction"],
    &["llc", "l2"],
    &["dtlb", "d-tlb", "data-tlb"],
    &["itlb", "i-tlb", "instruction-tlb"],
    &["branch", "branches", "bpu", "btb", "bpc"],
    &["node"],
];
const OPERATIONS: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &[
        "prefetch",
        "prefetches",
        "speculative-read",
        "speculative-load",
    ],
];
const RESULTS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// One of perf's generic events, with its `config`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GenericEvent {
    /// `PERF_TYPE_HARDWARE`.
    Hardware(u64),
    /// `PERF_TYPE_HW_CACHE`.
    Cache(u64),
}

/// Removes one of `parts` from the start of `name`, and returns its index.
fn strip_part(name: &mut &str, parts: &[&[&str]]) -> Option<u64> {
    let strip_word = |word: &&str| match name.strip_prefix(word)? {
        "" => Some(""),
        rest => rest.strip_prefix('-'),
    };
    let (rest, index) = (parts.iter().zip(0..))
        .find_map(|(words, index)| Some((words.iter().find_map(strip_word)?, index)))?;
    *name = rest;
    Some(index)
}

impl GenericEvent {
    /// Returns the event that the lower-case `name` denotes, and its name in reports.
    pub fn find(name: &str) -> Option<(Self, &str)> {
        if let Some(index) = HARDWARE.iter().position(|names| names.contains(&name)) {
            return Some((Self::Hardware(index as u64), HARDWARE[index][0]));
        }
        let mut rest = name;
        let cache = strip_part(&mut rest, &CACHES)?;
        let operation = strip_part(&mut rest, &OPERATIONS).unwrap_or(0);
        let result = strip_part(&mut rest, &RESULTS).unwrap_or(0);
        let event = Self::Cache(cache | (operation << 8) | (result << 16));
        rest.is_empty().then_some((event, name))
    }
}
