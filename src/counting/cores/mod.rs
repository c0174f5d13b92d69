// SPDX-License-Identifier: GPL-2.0

//! Counting on a CPU's own PMU, where events follow tasks and can take samples.
//!
//! A driver describes the registers as [`CoreHardware`]. Each CPU has a [`CoreBank`], which
//! gives every [`User`] a counter of its own.

mod bank;
mod countdown;
mod generic;
mod hardware;
mod placement;

pub(crate) use bank::{CoreBank, User, Users};
pub(crate) use countdown::Countdown;
pub(crate) use generic::{Cache, Generic, Operation};
pub(crate) use hardware::{CoreHardware, CoreRequest, Excluded};
pub(crate) use placement::Trial;
