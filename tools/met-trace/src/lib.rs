// SPDX-License-Identifier: GPL-2.0

//! Readers and writers of recordings: metctl's binary files, ftrace text and MET logs.
//!
//! A [`Recording`] is an open file that can be read more than once. [`read`] decodes it with some
//! [`DecodeOptions`], passes each record to a sink, and returns its [`Contents`]: the counters,
//! the diagnostics, and the options that suit the file best.
//!
//! `Documentation/trace-format.rst` specifies the text formats.

#![deny(missing_docs)]

pub mod binary;
mod comment;
mod emitter;
mod event;
mod header;
mod line;
mod names;
mod recording;
mod registrar;
mod suspend;
mod text;

pub use recording::Recording;
pub use text::DecodeOptions;

use anyhow::{ensure, Context, Result};
use met_model::{to_printable, CounterRegistry, Diagnostics, RecordSink, Warning};
use std::io::Write;

/// The most bytes of a recording that an error message quotes.
const MAX_EXCERPT_LENGTH: usize = 60;

/// What a recording holds besides its records.
pub struct Contents {
    /// All its contexts, counters and groups.
    pub registry: CounterRegistry,
    /// The problems that the reader found.
    pub diagnostics: Diagnostics,
    /// The options that suit the recording. If they differ from those that were passed to
    /// [`read`], discard the result and read the recording again with these.
    pub best_options: DecodeOptions,
}

/// Passes each record of `recording` to `sink`. Start with the default `options`.
pub fn read(
    recording: &Recording,
    options: &DecodeOptions,
    sink: &mut impl RecordSink,
) -> Result<Contents> {
    let result = match recording.starts_with(binary::MAGIC) {
        true => read_binary(recording, sink),
        false => text::read(recording, options, sink),
    };
    result.with_context(|| recording.name.clone())
}

fn read_binary(recording: &Recording, sink: &mut impl RecordSink) -> Result<Contents> {
    let (registry, mut diagnostics) = binary::read(recording.open_with_progress()?, sink)?;
    diagnostics
        .warnings
        .extend(recording.is_truncated.then_some(Warning::Truncated));
    ensure!(
        !registry.counters.is_empty(),
        "it has no samples. {}",
        diagnostics.format_messages().join(" ")
    );
    Ok(Contents {
        registry,
        diagnostics,
        best_options: DecodeOptions::default(),
    })
}

/// Writes `recording` to `out` as ftrace text, which reads back with the same diagnostics.
pub fn write_text(recording: &Recording, mut out: impl Write) -> Result<()> {
    let mut diagnostics = Diagnostics::default();
    match recording.starts_with(binary::MAGIC) {
        true => binary::write_text(recording.open_with_progress()?, &mut out)?,
        false => diagnostics.unterminated_line = text::copy_lines(recording, &mut out)?,
    }
    diagnostics
        .warnings
        .extend(recording.is_truncated.then_some(Warning::Truncated));
    comment::write_trailer(out, &diagnostics, None)
}

/// Returns the start of `bytes` from a recording, for an error message.
fn format_excerpt(bytes: &[u8]) -> String {
    let bytes = bytes.trim_ascii();
    to_printable(&bytes[..bytes.len().min(MAX_EXCERPT_LENGTH)])
}
