// SPDX-License-Identifier: GPL-2.0

//! The thread that moves rounds from the back end to the file. A slow output can block it.

use super::{
    output::{with_periodic_sync, Output},
    writer::FrameWriter,
    SessionEvent, Sources, StopCondition,
};
use crate::rounds::{Round, RoundReader};
use anyhow::Result;
use met_model::{abi::record::BlockStats, ExitStatus, Metadata};
use met_trace::binary::{parse_blocks, Decoder, Frame, FrameKind};
use std::{
    io::Write,
    sync::{
        mpsc::{Receiver, RecvTimeoutError},
        Arc,
    },
    time::Duration,
};

const MIN_ROUND_INTERVAL: Duration = Duration::from_millis(2);
const FIRST_ROUND_INTERVAL: Duration = Duration::from_millis(10);
const MAX_ROUND_INTERVAL: Duration = Duration::from_millis(500);

/// The longest interval with `--stop-when`, `--last` or `--trace`.
const MAX_LOW_LATENCY_INTERVAL: Duration = Duration::from_millis(50);

/// The interval adapts so that blocks have about this size, a fraction of the module's buffers.
const TARGET_BLOCK_SIZE: usize = 64 << 10;

/// What a session tells its worker.
pub enum Message {
    /// The back end has stopped, so the next round is the last.
    Stopped,
    CommandExit(ExitStatus),
}

/// Evaluates a [`StopCondition`] on each round.
pub struct ConditionEvaluator<C> {
    pub condition: C,
    pub decoder: Decoder,
    /// How long the recording continues after the condition holds.
    pub delay: Duration,
}

impl<C: StopCondition> ConditionEvaluator<C> {
    fn evaluate(&mut self, round: &Round) -> Result<Option<(u64, String)>> {
        for frame in round.to_frames() {
            self.decoder.decode_frame(&frame, &mut self.condition)?;
        }
        self.decoder.flush(&mut self.condition)?;
        self.condition
            .poll(round.blocks.time_ns, self.decoder.get_registry())
    }
}

pub struct Worker<C> {
    pub sources: Arc<Sources>,
    pub reader: RoundReader,
    pub evaluator: Option<ConditionEvaluator<C>>,
    pub messages: Receiver<Message>,
    pub listener: Arc<dyn Fn(SessionEvent) + Send + Sync>,
    /// The duration of `--last`.
    pub last: Option<Duration>,
}

/// What the worker has learned from the rounds so far.
struct Progress {
    /// The time of the previous round.
    round_time_ns: u64,
    /// When the stop condition or the session ends the recording.
    deadline_ns: u64,
    has_warned: bool,
    exit_status: Option<ExitStatus>,
}

impl Progress {
    /// Returns the earliest time at which the recording can end.
    fn get_min_end_ns(&self) -> u64 {
        self.round_time_ns.min(self.deadline_ns)
    }
}

/// Returns what is too slow for the sampling rate, if `stats` show more than an occasional late tick.
fn find_bottleneck(stats: BlockStats) -> Option<&'static str> {
    if stats.deferred > 0 || stats.dropped > 0 {
        return Some("the output");
    }
    (stats.skipped > 1 + stats.samples / 100).then_some("the CPU")
}

impl<C: StopCondition> Worker<C> {
    /// Writes the recording that starts with `first_round`, and then the command's exit status.
    pub fn run(mut self, output: Output, metadata: Metadata, first_round: Round) -> Result<()> {
        let (file, has_command) = (output.open()?, !metadata.command.is_empty());
        let mut writer = FrameWriter::new(&file, metadata, self.last)?;
        let progress = with_periodic_sync(&file, || {
            let progress = self.write_rounds(&mut writer, first_round)?;
            let summary = writer.finish(progress.get_min_end_ns(), progress.exit_status)?;
            (self.listener)(SessionEvent::Written(summary));
            Ok(progress)
        })?;
        if has_command
            && progress.exit_status.is_none()
            && let Ok(Message::CommandExit(status)) = self.messages.recv()
        {
            writer.finish(progress.get_min_end_ns(), Some(status))?;
        }
        Ok(())
    }

    fn write_rounds(
        &mut self,
        writer: &mut FrameWriter<impl Write>,
        first_round: Round,
    ) -> Result<Progress> {
        let needs_low_latency =
            self.evaluator.is_some() || self.last.is_some() || self.sources.tracepoints.is_some();
        let max_interval = if needs_low_latency {
            MAX_LOW_LATENCY_INTERVAL
        } else {
            MAX_ROUND_INTERVAL
        };
        let mut interval = FIRST_ROUND_INTERVAL;
        let mut progress = Progress {
            round_time_ns: 0,
            deadline_ns: u64::MAX,
            has_warned: false,
            exit_status: None,
        };
        self.write_round(writer, first_round, &mut progress)?;
        loop {
            let is_last = match self.messages.recv_timeout(interval) {
                Ok(Message::CommandExit(status)) => {
                    progress.exit_status = Some(status);
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => false,
                Ok(Message::Stopped) | Err(RecvTimeoutError::Disconnected) => true,
            };
            if let Some(tracepoints) = &self.sources.tracepoints {
                let time_ns = self.sources.backend.read_clock()?.boot_ns;
                let frame = Frame::new(
                    FrameKind::TRACEPOINTS,
                    time_ns,
                    tracepoints.read_lines(is_last)?,
                );
                writer.add_frame(frame, progress.get_min_end_ns())?;
            }
            let round = self.reader.read_round(&*self.sources.backend)?;
            let max_block_size = self.write_round(writer, round, &mut progress)?;
            if is_last {
                return Ok(progress);
            }
            let factor = (TARGET_BLOCK_SIZE as f64 / max_block_size as f64).min(4.0);
            interval = interval
                .mul_f64(factor)
                .clamp(MIN_ROUND_INTERVAL, max_interval);
        }
    }

    /// Evaluates and writes `round`. Returns the size of its largest block.
    fn write_round(
        &mut self,
        writer: &mut FrameWriter<impl Write>,
        round: Round,
        progress: &mut Progress,
    ) -> Result<usize> {
        if let Some(evaluator) = &mut self.evaluator
            && let Some((time_ns, name)) = evaluator.evaluate(&round)?
        {
            let deadline_ns = time_ns.saturating_add(evaluator.delay.as_nanos() as u64);
            (progress.deadline_ns, self.evaluator) = (deadline_ns, None);
            (self.listener)(SessionEvent::ConditionMet {
                name,
                time_ns,
                deadline_ns,
            });
        }

        let (mut stats, mut max_block_size) = (BlockStats::default(), 0);
        for block in parse_blocks(&round.blocks.bytes)? {
            stats += block.stats;
            max_block_size = max_block_size.max(block.bytes.len());
        }
        if let Some(bottleneck) = find_bottleneck(stats).filter(|_| !progress.has_warned) {
            progress.has_warned = true;
            let message =
                format!("{bottleneck} cannot keep up, so some samples cover several ticks");
            (self.listener)(SessionEvent::Warning(message));
        }

        if let Some(&stop_time_ns) = self.sources.stop_time_ns.get() {
            progress.deadline_ns = progress.deadline_ns.min(stop_time_ns);
        }
        progress.round_time_ns = round.blocks.time_ns;
        for frame in round
            .suspends
            .iter()
            .map(Frame::from_suspend)
            .chain([round.blocks])
        {
            writer.add_frame(frame, progress.get_min_end_ns())?;
        }
        Ok(max_block_size)
    }
}
