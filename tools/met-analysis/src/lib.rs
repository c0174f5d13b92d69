// SPDX-License-Identifier: GPL-2.0

//! Turns records into rates, phases, tasks and summaries.
//!
//! A [`Pipeline`] consumes the records of a file or a live session. It is the only code that
//! computes rates and tracks phases and tasks, and it passes its results to a [`Sink`].
//! [`analyze`] runs it with the sink that builds a [`Summary`]. An exporter that needs every
//! sample then calls [`Summary::replay`] with its own sink.

#![deny(missing_docs)]

mod aggregate;
mod binding;
mod compare;
mod condition;
mod monitor;
mod passes;
mod phases;
mod pipeline;
mod rates;
mod steps;
mod summary;
mod tasks;
mod time;
mod trigger;

pub use binding::EventSum;
pub use compare::{Comparison, ComparisonRow, Finding, RowKind, Verdict};
pub use condition::{compute_percent_change, Condition};
pub use monitor::Monitor;
pub use passes::{analyze, AnalysisOptions, Grouping};
pub use phases::{PhaseId, PhaseSlice, PhaseTracker};
pub use pipeline::{Loss, Pipeline, Sink, State, TimedReading};
pub use rates::StepBatch;
pub use steps::{MetricStep, MetricTracks, RateFiller};
pub use summary::{
    warnings::format_names, CoscheduledColumns, CounterStats, DerivedRate, GroupSummary,
    MetricStats, Summary, TaskRuntime,
};
pub use tasks::{TaskChange, TaskId, TaskInfo, TaskSlice, TaskTracker, IDLE_TASK};
pub use time::{intersect, SuspendLog};
pub use trigger::Trigger;
