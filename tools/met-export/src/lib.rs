// SPDX-License-Identifier: GPL-2.0

//! Formats the results of `met-analysis`, and computes none of its own.
//!
//! [`text`], [`csv`] and [`json`] write a `Summary` or a `Comparison`. [`html`] and [`perfetto`]
//! also replay the recording, for their timelines. [`number`] formats values for all of them.

#![deny(missing_docs)]

pub mod csv;
pub mod html;
pub mod json;
pub mod number;
pub mod perfetto;
mod table;
pub mod text;
