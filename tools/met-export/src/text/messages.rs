// SPDX-License-Identifier: GPL-2.0

//! The sentences that accompany values.

use crate::table::LINE_WIDTH;
use met_analysis::{Comparison, Loss, Summary};
use met_model::{to_printable, to_seconds, Metadata};

/// How many gaps, and how many ranges of lost data, get a line each.
const MAX_LOSS_LINES: usize = 5;

/// Returns the sentence that says what was recorded, and where.
pub fn format_origin(metadata: &Metadata) -> String {
    let command = match metadata.command.join(" ") {
        command if command.is_empty() => command,
        command => format!(" '{command}'"),
    };
    let (board, kernel, rate) = (&metadata.board, &metadata.kernel, metadata.rate);
    to_printable(format!("Recorded{command} at {rate} Hz on {board}, Linux {kernel}").as_bytes())
}

fn list_losses(
    losses: &[Loss],
    unlisted_count: u64,
    plural: &str,
    format: impl Fn(&Loss) -> String,
) -> Vec<String> {
    let omitted_count = losses.len().saturating_sub(MAX_LOSS_LINES) as u64 + unlisted_count;
    let rest = (omitted_count > 0).then(|| format!("There are {omitted_count} more {plural}."));
    losses
        .iter()
        .take(MAX_LOSS_LINES)
        .map(format)
        .chain(rest)
        .collect()
}

/// Returns the lost data, the gaps and the warnings of `summary`, as one sentence each.
pub fn list_warnings(summary: &Summary) -> Vec<String> {
    let lost_data = list_losses(
        &summary.lost_data,
        summary.unlisted_lost_data_count,
        "ranges of lost data",
        |loss| {
            let (start, length) = (
                to_seconds(loss.time.start),
                to_seconds(loss.time.end - loss.time.start),
            );
            format!(
                "Lost data at {start:.6} s on {}: no samples for {length:.6} s",
                loss.scope
            )
        },
    );
    let gaps = list_losses(&summary.gaps, summary.unlisted_gap_count, "gaps", |gap| {
        format!(
            "Gap at {:.6} s on {}: {}",
            to_seconds(gap.time.start),
            gap.scope,
            gap.reason
        )
    });
    [lost_data, gaps, summary.warnings.clone()].concat()
}

/// Returns how the two recordings differ apart from their values, and the warnings of each.
pub fn list_comparison_notes(comparison: &Comparison<'_>, summaries: [&Summary; 2]) -> Vec<String> {
    let mut notes = comparison.list_differences();
    for (letter, summary) in ["A", "B"].into_iter().zip(summaries) {
        notes.extend(
            list_warnings(summary)
                .into_iter()
                .map(|warning| format!("{letter}: {warning}")),
        );
    }
    notes
}

/// Returns `sentences` as lines of up to [`LINE_WIDTH`] columns. Continuation lines are indented.
pub(super) fn wrap_sentences(sentences: &[String]) -> String {
    let options = textwrap::Options::new(LINE_WIDTH)
        .subsequent_indent("  ")
        .break_words(false);
    let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
    sentences
        .iter()
        .map(|sentence| textwrap::fill(sentence, &options) + "\n")
        .collect()
}
