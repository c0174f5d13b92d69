// SPDX-License-Identifier: GPL-2.0

//! The lines of a text recording that are not events: comments, and notices of lost events.

use crate::{
    format_excerpt,
    line::{parse_decimal, split_once},
    names,
};
use anyhow::{bail, Context, Result};
use memchr::memmem;
use met_model::{to_printable, Diagnostics, ExitStatus, Metadata, Scale};
use std::{io::Write, ops::Range};

/// Starts every comment that metctl writes.
pub(crate) const METCTL_COMMENT: &str = "# metctl-";

/// Starts a line with the recording's [`Metadata`] as JSON.
pub(crate) const INFO_COMMENT: &str = "# metctl-info: ";

/// Starts a line with a counter's name, its scale factor and its unit.
pub(crate) const SCALE_COMMENT: &str = "# metctl-scale: ";

/// Starts a line with the [`Diagnostics`] of the file that the text was converted from, as JSON.
const DIAGNOSTICS_COMMENT: &str = "# metctl-diagnostics: ";

/// Starts a line with the [`ExitStatus`] of the recorded command as JSON.
const EXIT_COMMENT: &str = "# metctl-exit: ";

/// Starts a line with the start and end of a system suspend, in ns.
const SUSPEND_COMMENT: &str = "# metctl-suspend: ";

/// A line that is not an event, and that the reader uses.
pub(crate) enum CommentLine {
    Metadata(Box<Metadata>),
    Scale {
        name: String,
        scale: Scale,
    },
    Diagnostics(Diagnostics),
    CommandExit(ExitStatus),
    Suspend(Range<u64>),
    /// Any number of events may be missing between the previous line and the next.
    Discontinuity {
        /// The CPU that this applies to, or `None` for all.
        cpu: Option<u64>,
        /// How many events were lost, if some were. 0 if the count is unknown.
        lost_event_count: Option<u64>,
    },
}

/// Returns whether `line` contains the name of a sample event.
pub(crate) fn mentions_sample(line: &[u8]) -> bool {
    let mut events = ["mp_dsu:", "mp_ddr:", "mp_cpu:", "mp_pmu:"].into_iter();
    events.any(|event| memmem::find(line, event.as_bytes()).is_some())
}

/// Writes the comments that end a text recording: its `diagnostics` if there are any, and the
/// `exit_status` of its command.
pub(crate) fn write_trailer(
    mut out: impl Write,
    diagnostics: &Diagnostics,
    exit_status: Option<ExitStatus>,
) -> Result<()> {
    if let Some(status) = exit_status {
        writeln!(out, "{EXIT_COMMENT}{}", serde_json::to_string(&status)?)?;
    }
    if !diagnostics.format_messages().is_empty() {
        writeln!(
            out,
            "{DIAGNOSTICS_COMMENT}{}",
            serde_json::to_string(diagnostics)?
        )?;
    }
    Ok(())
}

impl CommentLine {
    /// Parses `line`. Returns `None` for a line without meaning to the reader.
    pub fn parse(line: &[u8]) -> Result<Option<Self>> {
        let contains = |text: &str| memmem::find(line, text.as_bytes()).is_some();
        let strip_prefix = |prefix: &str| line.strip_prefix(prefix.as_bytes());
        let comment = if let Some(json) = strip_prefix(INFO_COMMENT) {
            Self::Metadata(Metadata::parse(json)?.into())
        } else if let Some(fields) = strip_prefix(SCALE_COMMENT) {
            Self::parse_scale(&to_printable(fields))?
        } else if let Some(json) = strip_prefix(DIAGNOSTICS_COMMENT) {
            Self::Diagnostics(
                serde_json::from_slice(json).context("metctl-diagnostics is invalid")?,
            )
        } else if let Some(json) = strip_prefix(EXIT_COMMENT) {
            Self::CommandExit(serde_json::from_slice(json).context("metctl-exit is invalid")?)
        } else if let Some(times) = strip_prefix(SUSPEND_COMMENT) {
            let time = split_once(times, b' ')
                .and_then(|(start, end)| Some(parse_decimal(start)?..parse_decimal(end)?));
            Self::Suspend(time.context("metctl-suspend needs a start and an end in ns")?)
        } else if let Some(counts) = strip_prefix("# entries-in-buffer/entries-written: ") {
            return Ok(Self::parse_entry_counts(counts));
        } else if contains("CPU:") && (contains("[LOST") || contains("EVENTS DROPPED]")) {
            Self::parse_loss_notice(line)
        } else if !line.starts_with(b"#") && mentions_sample(line) {
            bail!(
                "this sample has no '[CPU]' and 'SECONDS:' columns, as in ftrace's default format: '{}'",
                format_excerpt(line)
            );
        } else {
            return Ok(None);
        };
        Ok(Some(comment))
    }

    fn parse_scale(fields: &str) -> Result<Self> {
        let [name, factor, unit] = fields.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            bail!("metctl-scale needs a name, a factor and a unit");
        };
        let factor = factor
            .parse()
            .ok()
            .filter(|factor: &f64| factor.is_finite());
        let factor = factor.context("the factor of metctl-scale is not a number")?;
        let (name, unit) = (names::decode_label(name), unit.into());
        Ok(Self::Scale {
            name,
            scale: Scale { factor, unit },
        })
    }

    /// Parses `KEPT/WRITTEN` in the header of a tracefs file.
    fn parse_entry_counts(counts: &[u8]) -> Option<Self> {
        let mut numbers = counts.split(|byte| b"/ ".contains(byte)).map(parse_decimal);
        let (kept_count, written_count) = (numbers.next()??, numbers.next()??);
        Some(Self::Discontinuity {
            cpu: None,
            lost_event_count: written_count
                .checked_sub(kept_count)
                .filter(|&count| count > 0),
        })
    }

    /// Parses tracefs's `CPU:1 [LOST 9 EVENTS]`, or trace-cmd's `CPU:1 [9 EVENTS DROPPED]`.
    fn parse_loss_notice(line: &[u8]) -> Self {
        let (prefix, notice) = split_once(line, b'[').unwrap_or_default();
        let cpu = prefix.trim_ascii().rsplit(|&byte| byte == b':').next();
        let count = notice.split(|&byte| byte == b' ').find_map(parse_decimal);
        Self::Discontinuity {
            cpu: cpu.and_then(parse_decimal),
            lost_event_count: count.or(Some(0)),
        }
    }
}
