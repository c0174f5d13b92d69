// SPDX-License-Identifier: GPL-2.0

//! `metctl diff`.

use crate::{cli, is_closed_pipe};
use anyhow::{ensure, Result};
use met_analysis::{analyze, Comparison, Finding, Verdict};
use met_export::{csv, json, text};
use met_trace::Recording;
use std::{
    io::{self, BufWriter, Write},
    path::Path,
    process::ExitCode,
};

const CONDITION_HOLDS_STATUS: u8 = 1;
pub const INCONCLUSIVE_STATUS: u8 = 2;

fn write_output(
    options: &cli::Diff,
    comparison: &Comparison<'_>,
    notes: &[String],
    findings: &[Finding<'_>],
) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if options.json {
        json::write_comparison(&mut out, comparison, notes, findings)?;
    } else if options.csv {
        notes.iter().for_each(|note| eprintln!("metctl: {note}"));
        csv::write_comparison(&mut out, comparison)?;
    } else {
        text::write_comparison(&mut out, comparison, notes, options.per_cpu)?;
    }
    Ok(out.flush()?)
}

pub fn run(options: &cli::Diff) -> Result<ExitCode> {
    ensure!(
        [&options.a, &options.b] != [Path::new("-"); 2],
        "only one recording can come from standard input"
    );
    let analysis_options = options.window.to_analysis_options(&options.metrics, None)?;
    let recordings = [Recording::open(&options.a)?, Recording::open(&options.b)?];
    let summaries = [
        &analyze(&recordings[0], &analysis_options)?,
        &analyze(&recordings[1], &analysis_options)?,
    ];
    let comparison = Comparison::new(summaries);
    let (verdict, findings) =
        comparison.evaluate(&options.fail_if, recordings.each_ref().map(|it| &*it.name));

    // A closed pipe must not change the exit status.
    match write_output(
        options,
        &comparison,
        &text::list_comparison_notes(&comparison, summaries),
        &findings,
    ) {
        Err(error) if !is_closed_pipe(&error) => return Err(error),
        _ => findings
            .iter()
            .for_each(|finding| eprintln!("metctl: {}", text::format_finding(finding))),
    }
    Ok(match verdict {
        Verdict::Pass => ExitCode::SUCCESS,
        Verdict::Fail => CONDITION_HOLDS_STATUS.into(),
        Verdict::Inconclusive => INCONCLUSIVE_STATUS.into(),
    })
}
