// SPDX-License-Identifier: GPL-2.0

//! What every PMU shares: who gets which counter, and exact 64-bit counts.
//!
//! A driver describes its registers as [`Hardware`], and turns perf's [`Config`] into a
//! [`Request`]. A [`Bank`] gives each user a [`Share`] of a counter for that request. A CPU's
//! own PMU is counted by `cores` instead.
//!
//! This module uses only `core`, so that it is also tested on the host.

mod bank;
mod config;
#[cfg(feature = "cores")]
mod cores;
mod fit;
mod hardware;
mod set;

pub(crate) use bank::{Bank, Loss, Share, View};
pub(crate) use config::{Config, Field};
#[cfg(feature = "cores")]
pub(crate) use cores::*;
pub(crate) use fit::Group;
pub(crate) use hardware::{half_wrap_ns, Hardware, Request};
pub(crate) use set::Set;
