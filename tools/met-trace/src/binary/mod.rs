// SPDX-License-Identifier: GPL-2.0

//! The binary format of `/dev/met` and `metctl record`, which `Documentation/recorder.rst` specifies.
//!
//! A file is a sequence of [`Frame`]s. Most frames hold one round: a [`Block`] of records from each
//! CPU. [`read`] decodes a file, and a [`Decoder`] decodes frames as a live recording yields them.

mod decoder;
mod frame;
mod merge;
mod parser;
mod record;
mod streams;
mod task_text;
mod tasks;
#[cfg(test)]
mod tests;
mod text;

pub use decoder::Decoder;
pub use frame::{Frame, FrameKind, MAGIC};
pub use record::{find_last_error, parse_blocks, Block, BlockEncoder, RawRecord};
pub use streams::list_expected_counters;
pub use tasks::decode_task_record;

use anyhow::Result;
use met_model::{CounterRegistry, Diagnostics, RecordSink};
use parser::Parser;
use std::io::{Read, Write};

/// Passes the records of a file to `sink`, up to any truncated or corrupt frame.
///
/// Readings before the metadata's `from_ns` are left out. Markers, switches and task events before
/// it are passed on, since they carry state into the recording.
pub fn read(
    input: impl Read,
    sink: &mut impl RecordSink,
) -> Result<(CounterRegistry, Diagnostics)> {
    Decoder::default().decode_file(input, sink)
}

/// Converts a file to ftrace text, in version 2 of the text format.
pub fn write_text(input: impl Read, out: impl Write) -> Result<()> {
    let (mut parser, mut writer) = (Parser::default(), text::TextWriter::new(out));
    parser.parse_file(input, &mut writer)?;
    writer.finish(&parser.diagnostics)
}
