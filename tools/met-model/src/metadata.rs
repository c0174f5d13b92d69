// SPDX-License-Identifier: GPL-2.0

//! What a reader on another machine could not look up. This is the JSON of a recording's header.

use anyhow::{ensure, Context, Result};
use serde::{Deserialize, Serialize};

/// The bytes that one event moves. The name selects the event; `None` means a DDR read or write.
pub type EventSize = (Option<String>, u32);

/// The description of a recording.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Metadata {
    /// The version of the file format.
    pub version: u32,
    /// The recorded command and its arguments. Empty if there was none.
    pub command: Vec<String>,
    /// The machine's model.
    pub board: String,
    /// The kernel's release.
    pub kernel: String,
    /// The CPUs that were online at the start.
    pub cpus: Vec<CpuInfo>,
    /// When the recording started, in seconds since 1970.
    pub date: u64,
    /// The sampling rate in Hz.
    pub rate: u32,
    /// Whether context switches were recorded, with core events read at each.
    pub sched: bool,
    /// The events that were selected on each PMU.
    pub events: Vec<EventInfo>,
    /// All hardware PMUs.
    pub pmus: Vec<PmuInfo>,
    /// The entries of the user's metric files, in perf's format.
    pub metrics: Vec<serde_json::Value>,
    /// The user's `--bytes-per-event` options.
    pub sizes: Vec<EventSize>,
    /// Readings before this time on the boot clock are not part of the recording.
    pub from_ns: u64,
}

/// One CPU.
#[derive(Clone, Deserialize, Serialize)]
pub struct CpuInfo {
    /// The kernel's number for it.
    pub number: u32,
    /// Its main ID register, if the kernel shows that.
    pub midr: Option<String>,
}

/// The properties of a PMU that metrics depend on.
#[derive(Clone, Deserialize, Serialize)]
pub struct PmuInfo {
    /// Its name in sysfs.
    pub name: String,
    /// The contents of its `identifier` file.
    pub identifier: Option<String>,
    /// How many operations a core can issue in one cycle.
    pub slots: Option<u64>,
}

/// One selected event on one PMU.
#[derive(Clone, Deserialize, Serialize)]
pub struct EventInfo {
    /// The PMU's name in sysfs.
    pub pmu: String,
    /// The label of its counters.
    pub label: String,
    /// Its name in the PMU's `events` directory, or else its terms; then any filters and modifiers.
    pub event: String,
    /// The factor that converts a count to a unit, and that unit.
    pub scale: Option<(f64, String)>,
}

impl Metadata {
    /// The newest version of the file format. Versions 1 and 2 are text.
    pub const VERSION: u32 = 4;

    /// Parses a recording's header. Fails if a newer metctl wrote it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        const INVALID: &str = "the recording's header is invalid";
        let json: serde_json::Value = serde_json::from_slice(bytes).context(INVALID)?;
        let (version, newest) = (&json["version"], Self::VERSION);
        ensure!(
            version
                .as_u64()
                .is_some_and(|version| version <= newest.into()),
            "the recording has format version {version}; this metctl reads up to {newest}"
        );
        serde_json::from_value(json).context(INVALID)
    }
}
