// SPDX-License-Identifier: GPL-2.0

//! Reads recordings in text: from tracefs, trace-cmd, perf script and MET.
//!
//! Lines pass from `input` through `markers`, which recognises the continuation lines of markers,
//! to `decoder`. That assigns samples to `streams`, each decoded by `v2` or `legacy`.

mod decoder;
mod header_table;
mod input;
mod legacy;
mod markers;
mod selection;
mod streams;
mod tracks;
mod v2;

pub use decoder::DecodeOptions;

use crate::{format_excerpt, header::Header, Contents, Recording};
use anyhow::{bail, Context, Result};
use decoder::TextDecoder;
use header_table::HeaderTable;
use input::{for_each_line, InputEnd};
use markers::{Entry, MarkerSplitter};
use memchr::{memchr_iter, memmem};
use met_model::{RecordSink, Warning};
use std::{
    cell::Cell,
    io::Write,
    ops::ControlFlow::{Break, Continue},
};

/// The starts of the lines that tracefs and trace-cmd print before the first event.
const PREAMBLE_PREFIXES: [&str; 4] = ["#", "cpus=", "CPU ", "version = "];

/// Returns the first header of each stream, or `None` if the recording has a version 2 header.
fn scan_first_headers(recording: &Recording) -> Result<Option<HeaderTable>> {
    let (finder, mut headers) = (memmem::Finder::new("_header"), HeaderTable::default());
    let end = for_each_line(recording, |_, line| {
        let Some(Entry::Event(line)) = finder.find(line).map(|_| Entry::parse(line)) else {
            return Ok(Continue(()));
        };
        // The main pass reports an invalid header, with its line number.
        for header in Header::parse(&line).unwrap_or_default() {
            if header.interval.is_some() {
                return Ok(Break(()));
            } else if headers.get_counterpart(&header).is_none() {
                headers.insert(header)?;
            }
        }
        Ok(Continue(()))
    })?;
    Ok((end != InputEnd::Stopped).then_some(headers))
}

/// Returns whether `line` contains `mp_`, `ms_`, `met_`, `mark` or `print`, as every sample, header
/// and marker does. Other events are parsed only if the sink needs them.
#[inline]
fn contains_keyword(line: &[u8], print_finder: &memmem::Finder<'_>) -> bool {
    let starts_keyword = |index: usize| {
        matches!(
            line[index + 1..],
            [b'p' | b's', b'_', ..] | [b'e', b't', b'_', ..] | [b'a', b'r', b'k', ..]
        )
    };
    memchr_iter(b'm', line).any(starts_keyword) || print_finder.find(line).is_some()
}

fn needs_all_events(sink: &impl RecordSink) -> bool {
    let filter = sink.get_filter();
    filter.tasks || filter.tracepoints
}

/// Passes the records of a text `recording` to `sink`.
pub(crate) fn read(
    recording: &Recording,
    options: &DecodeOptions,
    sink: &mut impl RecordSink,
) -> Result<Contents> {
    let mut decoder = TextDecoder::new(options.clone(), || scan_first_headers(recording));
    let (mut splitter, mut has_events, mut first_unknown_line) =
        (MarkerSplitter::default(), false, None);
    let parses_all_lines = Cell::new(needs_all_events(sink));
    let mut handle_entry = |number: u64, entry: Entry<'_>| {
        match entry {
            Entry::Comment(text) if !has_events => {
                let is_preamble = PREAMBLE_PREFIXES
                    .iter()
                    .any(|it| text.starts_with(it.as_bytes()));
                if !is_preamble && !text.trim_ascii().is_empty() {
                    first_unknown_line.get_or_insert_with(|| (number, format_excerpt(text)));
                }
            }
            _ => has_events = true,
        }
        let result = decoder.decode_entry(entry, sink);
        parses_all_lines.set(needs_all_events(sink));
        result.with_context(|| format!("line {number}"))
    };
    let (print_finder, mut has_seen_keyword) = (memmem::Finder::new("print"), false);
    let end = for_each_line(recording, |number, line| {
        let is_comment = line.starts_with(b"#");
        if !has_seen_keyword || !(parses_all_lines.get() || splitter.has_pending_lines()) {
            let has_keyword = contains_keyword(line, &print_finder);
            // A notice of lost events ends with a bracket.
            if has_seen_keyword
                && !has_keyword
                && !is_comment
                && !line.trim_ascii_end().ends_with(b"]")
            {
                return Ok(Continue(()));
            }
            has_seen_keyword |= has_keyword && !is_comment;
        }
        splitter
            .add_line(number, line, &mut handle_entry)
            .map(Continue)
    })?;
    splitter.flush(&mut handle_entry)?;

    let best_options = decoder.finish(sink)?;
    let (registry, mut diagnostics) = (decoder.emitter.registry, decoder.emitter.diagnostics);
    diagnostics.unterminated_line = end
        .get_unterminated_line()
        .or(diagnostics.unterminated_line);
    diagnostics
        .warnings
        .extend(recording.is_truncated.then_some(Warning::Truncated));
    if let Some((number, text)) = first_unknown_line.filter(|_| !has_events) {
        bail!("line {number}: '{text}' is not ftrace text in UTF-8");
    } else if registry.counters.is_empty() && best_options == *options {
        let mut sentences = diagnostics.format_messages();
        sentences.insert(
            0,
            "it has no samples: no mp_dsu, mp_ddr, mp_cpu, mp_pmu or met_tracks lines.".into(),
        );
        bail!(sentences.join(" "));
    }
    Ok(Contents {
        registry,
        diagnostics,
        best_options,
    })
}

/// Copies the complete lines of a text `recording` to `out`. Returns the number of its last line,
/// if that has no newline and was left out.
pub(crate) fn copy_lines(recording: &Recording, mut out: impl Write) -> Result<Option<u64>> {
    let end = for_each_line(recording, |_, line| {
        out.write_all(line)?;
        Ok(Continue(writeln!(out)?))
    })?;
    Ok(end.get_unterminated_line())
}
