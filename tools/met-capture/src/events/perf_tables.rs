// SPDX-License-Identifier: GPL-2.0

//! The vendors' event names, which are in the perf tool's tables and not in sysfs.

use met_model::event::{parse_event_lists, Term};
use std::process::Command;

/// The start of a line in perf's log that has an event resolved for one PMU.
const RESOLVED_PREFIX: &str = "..after resolving event: ";

/// The terms of an event name on one PMU.
#[derive(Clone)]
pub struct TableEntry {
    pub pmu: String,
    pub name: String,
    pub terms: Vec<Term>,
}

/// Asks perf for the event `name`, and finds nothing if perf is not installed.
/// perf opens no event and writes no file.
pub fn look_up_event(name: &str) -> Vec<TableEntry> {
    let is_name_character =
        |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    let mut perf = Command::new("perf");
    perf.args(["record", "--dry-run", "-vv", "-e", name]);
    let Some(Ok(output)) = name.chars().all(is_name_character).then(|| perf.output()) else {
        return Vec::new();
    };
    let log = String::from_utf8_lossy(&output.stderr);
    let lists = log
        .lines()
        .filter_map(|line| line.strip_prefix(RESOLVED_PREFIX));
    let events = parse_event_lists(&lists.map(String::from).collect::<Vec<_>>());
    let entries = events.into_iter().flatten().filter_map(|(spec, _)| {
        Some(TableEntry {
            pmu: spec.prefix?,
            name: name.into(),
            terms: spec.terms,
        })
    });
    entries.collect()
}
