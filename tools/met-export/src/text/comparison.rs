// SPDX-License-Identifier: GPL-2.0

//! A comparison as text.

use super::messages::wrap_sentences;
use crate::{
    number::{describe_cause, format_decimal, format_marked, format_seconds, format_si, NO_VALUE},
    table::Table,
};
use met_analysis::{Comparison, ComparisonRow, Finding, RowKind};
use std::io::{self, Write};

fn format_values(row: &ComparisonRow<'_>) -> [String; 2] {
    let format = match row.kind {
        RowKind::Duration => format_seconds,
        RowKind::MetricTotal | RowKind::MetricInstance => format_decimal,
        _ => format_si,
    };
    row.values.map(|value| {
        format_marked(
            value.map(|it| it.number),
            value.map(|it| it.quality).unwrap_or_default(),
            format,
        )
    })
}

fn format_change(row: &ComparisonRow<'_>) -> String {
    match row.get_percent_change() {
        None => NO_VALUE.into(),
        Some(change) if change.is_infinite() => "from 0".into(),
        Some(change) if change.abs() < 0.05 => "0.0%".into(),
        Some(change) => format!("{change:+.1}%"),
    }
}

/// Returns `finding` as a sentence.
pub fn format_finding(finding: &Finding<'_>) -> String {
    let describe_row = |row: &ComparisonRow<'_>| {
        let (phase, [a, b]) = (
            row.phase.map(|phase| format!("{phase}:")),
            format_values(row),
        );
        format!("{}{}: {a} to {b}", phase.unwrap_or_default(), row.name)
    };
    match finding {
        Finding::Holds(condition, row) => format!(
            "'{condition}' holds for {} ({})",
            describe_row(row),
            format_change(row)
        ),
        Finding::Missing(condition, row) => format!(
            "'{condition}' cannot be evaluated for {}",
            describe_row(row)
        ),
        Finding::Incomplete(condition, row, cause) => format!(
            "'{condition}' cannot be evaluated for {}, which is incomplete because {}",
            describe_row(row),
            describe_cause(*cause)
        ),
        Finding::Error(message) => message.clone(),
    }
}

/// Writes `notes`, and a table for the whole recording and each phase. Recordings of commands are
/// compared by their counts, and others by their rates. `is_per_cpu` adds each CPU and PMU.
pub fn write_comparison(
    out: &mut dyn Write,
    comparison: &Comparison<'_>,
    notes: &[String],
    is_per_cpu: bool,
) -> io::Result<()> {
    let (shows_counts, mut separator) = (
        comparison.compares_commands(),
        if notes.is_empty() { "" } else { "\n" },
    );
    out.write_all(wrap_sentences(notes).as_bytes())?;
    for rows in comparison.list_sections() {
        let title = rows[0]
            .phase
            .map_or("Whole recording".into(), |phase| format!("Phase '{phase}'"));
        let mut table = Table::new("<>><>", [&title, "A", "B", "", "change"]);
        let mut latest_total = "";
        for row in &rows {
            let is_shown = match row.kind {
                RowKind::Duration => true,
                RowKind::MetricTotal => {
                    latest_total = row.name;
                    true
                }
                RowKind::MetricInstance => {
                    let has_total = row
                        .name
                        .split_once('/')
                        .is_some_and(|(_, name)| name == latest_total);
                    !has_total || (is_per_cpu && !row.is_only_instance)
                }
                RowKind::SumCount | RowKind::SumRate => {
                    shows_counts == (row.kind == RowKind::SumCount)
                }
                RowKind::CounterCount | RowKind::CounterRate => {
                    is_per_cpu && shows_counts == (row.kind == RowKind::CounterCount)
                }
            };
            if is_shown {
                let [a, b] = format_values(row);
                table.push_row([row.name.into(), a, b, row.unit.into(), format_change(row)]);
            }
        }
        write!(out, "{}{table}", std::mem::replace(&mut separator, "\n"))?;
    }
    Ok(())
}
