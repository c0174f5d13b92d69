// SPDX-License-Identifier: GPL-2.0

//! Metrics: formulas over events, in the format of perf's metric files.
//!
//! A [`Request`] holds the user's metric files, metric names and event sizes. It builds a
//! [`Catalog`] of definitions: the user's, a recording's and the built-in ones. The catalog binds
//! each definition to the counters of a recording, which gives a [`Metric`] for each PMU or CPU
//! and one for their total. A metric's [`Expr`] computes its value from counts or rates.

#![deny(missing_docs)]

mod bind;
mod catalog;
mod counter_index;
mod dropped;
mod entry;
mod event;
mod expand;
mod expr;
mod formula;
mod lexer;
mod metric;
mod request;
#[cfg(test)]
mod tests;

pub use catalog::{Catalog, FormulaEvent};
pub use entry::format_resolution_json;
pub use event::is_same_event;
pub use expr::{Expr, Op};
pub use metric::{duplicates_total, is_detail, matches_metric_name, Metric};
pub use request::Request;
