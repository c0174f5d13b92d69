// SPDX-License-Identifier: GPL-2.0

//! The frames of a file, each with a checksum.

use anyhow::{Context, Result};
use met_model::{ExitStatus, Metadata};
use std::{
    io::{self, BufRead, Read, Write},
    ops::Range,
};

/// The first bytes of a file.
pub const MAGIC: &[u8; 8] = b"\x89MET\r\n\x1a\n";

/// The size of the checksum, the length, the kind and the time.
const HEADER_SIZE: usize = 4 + 4 + 1 + 8;

/// What a frame contains. A reader skips the kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameKind(pub u8);

impl FrameKind {
    /// The recording's [`Metadata`], as JSON.
    pub const METADATA: Self = Self(1);
    /// One round of blocks from `/dev/met`.
    pub const BLOCKS: Self = Self(2);
    /// Lines of ftrace text.
    pub const TRACEPOINTS: Self = Self(3);
    /// Nothing. A file that does not end with this frame is truncated.
    pub const END: Self = Self(4);
    /// The length in ns of a suspend that starts at the frame's time.
    pub const SUSPEND: Self = Self(5);
    /// The command's [`ExitStatus`], as JSON.
    pub const COMMAND_EXIT: Self = Self(6);
}

/// The unit in which a file is written and checked.
#[derive(Clone)]
pub struct Frame {
    /// What it contains.
    pub kind: FrameKind,
    /// A time on the boot clock. Records before a round's time are in that round or the next.
    pub time_ns: u64,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// The result of reading one frame.
pub(super) enum NextFrame {
    Valid(Frame),
    /// The frame is truncated, or its checksum is wrong.
    Corrupt,
    EndOfFile,
}

fn compute_checksum(header: &[u8], bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[4..]);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

impl Frame {
    /// Makes a frame with the contents `bytes`.
    pub fn new(kind: FrameKind, time_ns: u64, bytes: Vec<u8>) -> Self {
        Self {
            kind,
            time_ns,
            bytes,
        }
    }

    /// Makes the first frame of a file.
    pub fn from_metadata(metadata: &Metadata) -> Result<Self> {
        Ok(Self::new(
            FrameKind::METADATA,
            0,
            serde_json::to_vec(metadata)?,
        ))
    }

    /// Makes the frame of a suspend. It must precede the round of any reading that spans `time`.
    pub fn from_suspend(time: &Range<u64>) -> Self {
        let duration_ns = time.end.saturating_sub(time.start);
        Self::new(
            FrameKind::SUSPEND,
            time.start,
            duration_ns.to_le_bytes().into(),
        )
    }

    /// Makes the frame that says how the command ended.
    pub fn from_exit_status(time_ns: u64, status: ExitStatus) -> Result<Self> {
        Ok(Self::new(
            FrameKind::COMMAND_EXIT,
            time_ns,
            serde_json::to_vec(&status)?,
        ))
    }

    /// Decodes a [`FrameKind::SUSPEND`] frame.
    pub fn parse_suspend(&self) -> Result<Range<u64>> {
        let duration_ns = self
            .bytes
            .first_chunk()
            .context("a suspend frame has no length")?;
        Ok(self.time_ns
            ..self
                .time_ns
                .saturating_add(u64::from_le_bytes(*duration_ns)))
    }

    /// Decodes a [`FrameKind::COMMAND_EXIT`] frame, and ignores keys that it does not know.
    pub(super) fn parse_exit_status(&self) -> Result<ExitStatus> {
        let json: serde_json::Value = serde_json::from_slice(&self.bytes).unwrap_or_default();
        let get_number = |key: &str| json[key].as_i64()?.try_into().ok();
        let signal = get_number("signal").map(ExitStatus::Signal);
        signal
            .or(get_number("code").map(ExitStatus::Code))
            .context("an exit frame has no code or signal")
    }

    /// Writes the frame, after [`MAGIC`] if it has the metadata. Returns the number of bytes written.
    pub fn write(&self, out: &mut impl Write) -> io::Result<u64> {
        let length = u32::try_from(self.bytes.len()).map_err(io::Error::other)?;
        let (length, time_ns) = (length.to_le_bytes(), self.time_ns.to_le_bytes());
        let mut header = [&[0; 4], &length[..], &[self.kind.0], &time_ns].concat();
        let checksum = compute_checksum(&header, &self.bytes);
        header[..4].copy_from_slice(&checksum);
        if self.kind == FrameKind::METADATA {
            header.splice(..0, *MAGIC);
        }
        out.write_all(&header)?;
        out.write_all(&self.bytes)?;
        Ok((header.len() + self.bytes.len()) as u64)
    }

    /// Reads the next frame, and skips [`MAGIC`] before it.
    pub(super) fn read(input: &mut impl BufRead) -> Result<NextFrame> {
        let (mut header, mut bytes) = (Vec::new(), Vec::new());
        if input.take(MAGIC.len() as u64).read_to_end(&mut header)? == 0 {
            return Ok(NextFrame::EndOfFile);
        } else if header == MAGIC {
            header.clear();
        }
        input
            .take((HEADER_SIZE - header.len()) as u64)
            .read_to_end(&mut header)?;
        if header.len() < HEADER_SIZE {
            return Ok(NextFrame::Corrupt);
        }
        let length = u32::from_le_bytes(header[4..8].try_into()?);
        input.take(length.into()).read_to_end(&mut bytes)?;
        if header[..4] != compute_checksum(&header, &bytes) {
            return Ok(NextFrame::Corrupt);
        }
        let time_ns = u64::from_le_bytes(header[9..].try_into()?);
        Ok(NextFrame::Valid(Self::new(
            FrameKind(header[8]),
            time_ns,
            bytes,
        )))
    }
}
