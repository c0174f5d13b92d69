// SPDX-License-Identifier: GPL-2.0

//! Counting on this machine: PMU discovery, event resolution and recording sessions.
//!
//! - [`SessionSetup`] resolves the events of a [`SessionConfig`], and starts them on a back end.
//! - [`Session`] writes that recording to a file from a thread of its own, and reports its progress
//!   as [`SessionEvent`]s.
//! - [`LiveSession`] passes records to a sink whenever its caller polls, and writes no file.
//!
//! A back end yields rounds of blocks in the binary format of `met_trace::binary`. This crate
//! handles no signals and prints nothing: it appends messages for the user to `warnings`.

#![deny(missing_docs)]

mod backend;
mod cpus;
pub mod doctor;
mod dsu;
mod events;
pub mod list;
mod live;
mod metrics;
mod pmus;
mod resolve;
mod rounds;
mod select;
mod session;
mod setup;
mod sysfs;
mod tree;

pub use live::LiveSession;
pub use session::{
    Session, SessionConfig, SessionEvent, SessionSetup, StopCondition, WriteSummary,
};
