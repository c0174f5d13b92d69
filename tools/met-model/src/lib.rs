// SPDX-License-Identifier: GPL-2.0

//! The data model that all of metctl's crates share.
//!
//! A reader or a live back end defines counters in a [`CounterRegistry`], and passes each
//! [`Record`] to a [`RecordSink`]. Every result that is computed from records has a [`Quality`].

#![deny(missing_docs)]

#[clippy::msrv = "1.85"]
#[path = "../../../src/abi/mod.rs"]
pub mod abi;
mod counter;
mod diagnostics;
pub mod event;
mod marker;
mod metadata;
mod quality;
mod record;
mod text;

pub use counter::{
    Context, ContextId, Counter, CounterId, CounterRegistry, Group, GroupId, Scale, Scope,
    MAX_COUNTERS, MAX_CPUS,
};
pub use diagnostics::{Diagnostics, Warning};
pub use event::EventSpec;
pub use marker::{MarkerEvent, OpenSlices, SliceKey};
pub use metadata::{CpuInfo, EventInfo, EventSize, Metadata, PmuInfo};
pub use quality::{Cause, Quality, Value};
pub use record::{
    CpuFrequency, ExitStatus, Gap, LostData, Marker, Reading, Record, RecordFilter, RecordSink,
    SchedSwitch, SchedWaking, Task, TaskEvent, TaskEventKind, Tracepoint,
};
pub use text::{matches_name, to_printable, to_seconds};
