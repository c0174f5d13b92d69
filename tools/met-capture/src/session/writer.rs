// SPDX-License-Identifier: GPL-2.0

//! Writes the frames of a recording to its file.

use super::history::History;
use anyhow::Result;
use met_model::{abi::record::BlockStats, ExitStatus, Metadata};
use met_trace::binary::{parse_blocks, Frame, FrameKind};
use std::{
    io::{BufWriter, Write},
    time::Duration,
};

const BUFFER_SIZE: usize = 1 << 16;

/// What has been written to a file.
#[derive(Clone, Copy, Default)]
pub struct WriteSummary {
    /// The sum over all its blocks.
    pub stats: BlockStats,
    /// The size of the file.
    pub size_bytes: u64,
}

pub struct FrameWriter<W: Write> {
    out: BufWriter<W>,
    metadata: Metadata,
    /// With `--last`, the frames that have not been written yet.
    history: Option<History>,
    summary: WriteSummary,
}

impl<W: Write> FrameWriter<W> {
    /// Makes a writer that keeps only the `last` part of the recording, if that is given.
    pub fn new(out: W, metadata: Metadata, last: Option<Duration>) -> Result<Self> {
        let mut this = Self {
            out: BufWriter::with_capacity(BUFFER_SIZE, out),
            metadata,
            history: last.map(|last| History::new(last.as_nanos() as u64)),
            summary: WriteSummary::default(),
        };
        if this.history.is_none() {
            this.write_frame(&Frame::from_metadata(&this.metadata)?)?;
        }
        Ok(this)
    }

    fn write_frame(&mut self, frame: &Frame) -> Result<()> {
        if frame.kind == FrameKind::BLOCKS {
            let from_ns = self.metadata.from_ns;
            for mut block in parse_blocks(&frame.bytes)? {
                if from_ns > 0 {
                    let records = block.iter_records();
                    let samples = records
                        .filter(|(time_ns, record)| *time_ns >= from_ns && record.has_counts());
                    block.stats.samples = samples.count() as u64;
                }
                self.summary.stats += block.stats;
            }
        }
        self.summary.size_bytes += frame.write(&mut self.out)?;
        Ok(self.out.flush()?)
    }

    /// Adds a frame of a recording that ends no earlier than `min_end_ns`.
    pub fn add_frame(&mut self, frame: Frame, min_end_ns: u64) -> Result<()> {
        match &mut self.history {
            Some(history) => history.add_frame(frame, min_end_ns),
            None if frame.bytes.is_empty() => Ok(()),
            None => self.write_frame(&frame),
        }
    }

    /// Completes a recording that ends at `end_ns`. If the command is still running, a second call
    /// can append its `exit_status`.
    pub fn finish(&mut self, end_ns: u64, exit_status: Option<ExitStatus>) -> Result<WriteSummary> {
        if let Some(history) = self.history.take() {
            self.metadata.from_ns = history.get_start_ns(end_ns);
            self.write_frame(&Frame::from_metadata(&self.metadata)?)?;
            history
                .into_frames()
                .try_for_each(|frame| self.write_frame(&frame))?;
        }
        if let Some(status) = exit_status {
            let frame = Frame::from_exit_status(end_ns, status)?;
            // It is not flushed by itself, so that a concurrent reader never finds it without its end.
            self.summary.size_bytes += frame.write(&mut self.out)?;
        }
        self.write_frame(&Frame::new(FrameKind::END, end_ns, Vec::new()))?;
        Ok(self.summary)
    }
}
