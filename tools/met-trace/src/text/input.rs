// SPDX-License-Identifier: GPL-2.0

//! Splits a text file, or the text that trace-cmd prints for a `trace.dat`, into lines.

use crate::{comment::INFO_COMMENT, format_excerpt, Recording};
use anyhow::{bail, ensure, Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memchr::memchr_iter;
use std::{
    io::{Read, Seek},
    ops::ControlFlow,
    process::{Command, Stdio},
};

const TRACE_DAT_MAGIC: &[u8; 10] = b"\x17\x08\x44tracing";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The most bytes in a line, and the size of the read buffer.
const MAX_LINE_BYTES: usize = 1 << 20;

/// The most bytes in the metadata's line, which lists every event of every PMU.
const MAX_METADATA_BYTES: usize = 64 << 20;

/// Why the iteration over lines ended.
#[derive(PartialEq)]
pub(super) enum InputEnd {
    /// The last line ends with a newline.
    Complete,
    /// The last line has this number and no newline, and was not passed on.
    Unterminated(u64),
    /// The callback stopped the iteration.
    Stopped,
}

impl InputEnd {
    pub fn get_unterminated_line(&self) -> Option<u64> {
        match *self {
            Self::Unterminated(number) => Some(number),
            _ => None,
        }
    }
}

fn split_lines(
    mut input: impl Read,
    mut handle_line: impl FnMut(u64, &[u8]) -> Result<ControlFlow<()>>,
) -> Result<InputEnd> {
    let (mut buffer, mut length, mut number) = (vec![0; MAX_LINE_BYTES], 0, 1);
    loop {
        if length == buffer.len() {
            ensure!(
                length < MAX_METADATA_BYTES && buffer.starts_with(INFO_COMMENT.as_bytes()),
                "line {number}: it is longer than {length} bytes, so the file is not a trace"
            );
            buffer.resize(2 * length, 0);
        }
        let read_length = input.read(&mut buffer[length..])?;
        if read_length == 0 {
            return Ok(match buffer[..length].trim_ascii() {
                b"" => InputEnd::Complete,
                _ => InputEnd::Unterminated(number),
            });
        }

        let mut start = 0;
        for end in memchr_iter(b'\n', &buffer[length..length + read_length]).map(|it| length + it) {
            let line = &buffer[start..end];
            if handle_line(number, line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))?.is_break() {
                return Ok(InputEnd::Stopped);
            }
            (start, number) = (end + 1, number + 1);
        }
        buffer.copy_within(start..length + read_length, 0);
        length = length + read_length - start;
    }
}

/// Passes each complete line of `recording` to `handle_line`, with its number from 1.
pub(super) fn for_each_line(
    recording: &Recording,
    mut handle_line: impl FnMut(u64, &[u8]) -> Result<ControlFlow<()>>,
) -> Result<InputEnd> {
    if !recording.starts_with(TRACE_DAT_MAGIC) {
        return split_lines(recording.open_with_progress()?, handle_line);
    }

    let progress = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{spinner} {bytes} of text")?)
        .with_finish(ProgressFinish::AndClear);
    let mut stderr_file = tempfile::tempfile().context("cannot create a temporary file")?;
    let mut child = Command::new("trace-cmd")
        .args(["report", "-N", "-t", "-i", "/proc/self/fd/0"])
        .stdin(recording.file.try_clone()?)
        .stdout(Stdio::piped())
        .stderr(stderr_file.try_clone()?)
        .spawn()
        .context("a trace.dat needs trace-cmd")?;
    let stdout = child.stdout.take().context("trace-cmd has no output")?;
    // For a valid file, trace-cmd prints at least the number of CPUs. For a damaged one, it can
    // print nothing and still exit with 0.
    let mut has_output = false;
    let end = split_lines(progress.wrap_read(stdout), |number, line| {
        has_output = true;
        handle_line(number, line)
    });
    let (status, end) = (child.wait()?, end?);
    if !(status.success() && has_output) && end != InputEnd::Stopped {
        let mut stderr = Vec::new();
        stderr_file.rewind()?;
        stderr_file
            .take(MAX_LINE_BYTES as u64)
            .read_to_end(&mut stderr)?;
        let message = "it is cut off or damaged, or too new for trace-cmd";
        match format_excerpt(&stderr).as_str() {
            "" => bail!(message),
            stderr => bail!("{message}, which says: '{stderr}'"),
        }
    }
    Ok(end)
}
