// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/met`.

use crate::{system, trace::Trace, Pmu, Tracer};
use models::{catalog::Hisi, Kind};
use std::fmt::Display;

pub const ROOT: &str = "/sys/kernel/met";

pub fn get(file: &str) -> String {
    system::read(format!("{ROOT}/{file}"))
}

#[track_caller]
pub fn set(file: &str, text: impl Display) {
    system::write(format!("{ROOT}/{file}"), text);
}

/// Returns the errno and `last_error` of a write that must fail.
#[track_caller]
pub fn refused(file: &str, text: impl AsRef<[u8]>) -> (i32, String) {
    let shown = String::from_utf8_lossy(text.as_ref()).into_owned();
    let errno = system::try_write(format!("{ROOT}/{file}"), text)
        .expect_err(&format!("{file} took {shown:?}"));
    (errno, get("last_error"))
}

/// One number in a device's `stats`.
pub fn stat(device: &str, key: &str) -> u64 {
    let stats = get(&format!("pmu/{device}/stats"));
    stats
        .split(' ')
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
        .unwrap()
}

/// The built-in device that samples a PMU.
pub fn device_of(pmu: &Pmu) -> &'static str {
    match pmu.kind() {
        Kind::Dsu { .. } => "dsu",
        Kind::Marvell(_) => "ddr",
        Kind::Hisi(Hisi::L3c(_)) => "l3c",
        Kind::Hisi(Hisi::Hha(_)) => "hha",
        Kind::Hisi(Hisi::Ddrc(_)) => "ddrc",
        Kind::Soc(soc) => panic!("{soc:?} has no built-in device"),
    }
}

/// Events as a selection.
pub fn codes(events: &[u64]) -> String {
    events
        .iter()
        .map(|event| format!("{event:#x}"))
        .collect::<Vec<_>>()
        .join(",")
}

/// Samples with `run` while `work` goes on, and returns the trace.
pub fn record(work: impl FnOnce()) -> Trace {
    Tracer::top().clear();
    set("run", 1);
    work();
    set("run", 0);
    Tracer::top().read()
}

/// The same for some events of one PMU and its siblings, which are then deselected.
pub fn record_on(pmu: &Pmu, events: &[u64], work: impl FnOnce()) -> Trace {
    set(device_of(pmu), codes(events));
    let trace = record(work);
    set(device_of(pmu), "");
    trace
}
