// SPDX-License-Identifier: GPL-2.0

//! The HTML report: one file that needs no network.
//!
//! The data is embedded as JSON, compressed and in Base64, so that no name in it can be parsed as
//! markup. The user selects ranges in the browser, so `assets/stats.js` repeats the rules of
//! `met-analysis` for one range, and `tests/browser/ranges.test.js` compares the two.

mod annotations;
mod buckets;
mod collector;
mod curve;
mod data;
mod phases;
mod readings;
mod slices;
mod tasks;

use anyhow::Result;
use base64::{prelude::BASE64_STANDARD, write::EncoderWriter};
use flate2::{write::GzEncoder, Compression};
use met_analysis::Summary;
use met_metrics::Metric;
use met_trace::Recording;
use std::{
    collections::HashSet,
    io::{self, BufWriter, IntoInnerError, Write},
};

/// Each script comes after those that it imports, so that together they are one module.
const SCRIPTS: &[&str] = &[
    include_str!("assets/format.js"),
    include_str!("assets/dom.js"),
    include_str!("assets/time.js"),
    include_str!("assets/view.js"),
    include_str!("assets/address.js"),
    include_str!("assets/controls.js"),
    include_str!("assets/fields.js"),
    include_str!("assets/curve.js"),
    include_str!("assets/readings.js"),
    include_str!("assets/formula.js"),
    include_str!("assets/model.js"),
    include_str!("assets/stats.js"),
    include_str!("assets/slices.js"),
    include_str!("assets/tasks.js"),
    include_str!("assets/rows.js"),
    include_str!("assets/section.js"),
    include_str!("assets/tables.js"),
    include_str!("assets/timeline.js"),
    include_str!("assets/main.js"),
];

/// Returns for each metric whether it leads the report: a total does, and so does an uncore PMU's
/// instance that has no total.
fn list_overall_flags(summary: &Summary) -> impl Iterator<Item = bool> {
    let totals = summary
        .metrics
        .iter()
        .filter(|metric| metric.scope.is_none());
    let total_names: HashSet<_> = totals.map(|metric| &metric.base_name).collect();
    let is_overall = move |it: &Metric| {
        it.scope.is_none() || !(it.is_core || total_names.contains(&it.base_name))
    };
    summary.metrics.iter().map(is_overall)
}

/// Writes the HTML report of `recording`, which `summary` summarizes.
pub fn write_report(out: &mut dyn Write, recording: &Recording, summary: &Summary) -> Result<()> {
    let data = data::collect_data(recording, summary)?;
    let (markup, style) = (
        include_str!("assets/report.html"),
        include_str!("assets/report.css"),
    );
    write!(
        out,
        "{markup}<style>\n{style}</style>\n<script id=\"recording\" type=\"text/plain\">"
    )?;

    let base64 = EncoderWriter::new(&mut *out, &BASE64_STANDARD);
    let mut json = BufWriter::new(GzEncoder::new(base64, Compression::new(2)));
    // The caller detects a closed pipe by the type of the error.
    serde_json::to_writer(&mut json, &data).map_err(io::Error::from)?;
    json.into_inner()
        .map_err(IntoInnerError::into_error)?
        .finish()?
        .finish()?;

    writeln!(out, "</script>\n<script type=\"module\">")?;
    let lines = SCRIPTS.iter().flat_map(|script| script.lines());
    for line in lines.filter(|line| !line.starts_with("import ")) {
        writeln!(out, "{line}")?;
    }
    Ok(writeln!(out, "</script>")?)
}
