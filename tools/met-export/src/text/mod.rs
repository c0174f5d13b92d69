// SPDX-License-Identifier: GPL-2.0

//! Reports and comparisons for a terminal.

mod comparison;
mod messages;
mod report;

pub use comparison::{format_finding, write_comparison};
pub use messages::{format_origin, list_comparison_notes, list_warnings};
pub use report::{write_report, Breakdown};
