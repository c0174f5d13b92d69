// SPDX-License-Identifier: GPL-2.0

//! `/dev/met`, where each open file is a client of the sampler.

mod buffer;
mod commands;
mod selections;
mod sink;
mod tasks;
mod turns;

pub(super) use buffer::Buffer;
pub(super) use sink::PackedSink;
pub(super) use turns::Turns;

use super::{client::Client, failure::Failure, input, sampler::Sampler};
use crate::{
    abi::record::{kind, DEFAULT_VERSION},
    rust::{
        cpu::{nr_cpu_ids, with_irqs_off},
        miscdev::{sleep_interruptible, File, UserReader, UserWriter},
        perf,
        tasks::Observation,
        work::Work,
        zeroed,
    },
};
use core::ops::Range;
use kernel::{
    new_mutex,
    prelude::*,
    str::CString,
    sync::{Arc, Mutex},
};

const MAX_RECORDERS: usize = 16;
const MAX_COMMAND: usize = 32 << 10;

/// How long a read that may block lets samples gather. Nothing has to wake it, so a tick is cheap.
const GATHER_MS: u32 = 50;

pub(super) struct Recorder {
    sampler: Arc<Sampler>,
    /// That of its client.
    id: u64,
    /// Markers hold whatever other users' programs write.
    may_see_markers: bool,
    /// By CPU.
    buffers: KVec<Arc<Buffer>>,
    state: Pin<KBox<Mutex<State>>>,
    _turns: Arc<Work<Turns>>,
}

/// What the commands before `start` have selected, apart from events and the rate.
#[derive(Clone, Copy)]
struct Options {
    has_sched: bool,
    has_markers: bool,
    /// The version of the record format.
    version: u32,
}

enum Phase {
    Selecting(Options),
    Recording {
        _tasks: Option<Observation<tasks::TaskRecorder>>,
    },
    Stopped,
}

struct State {
    phase: Phase,
    /// The block that was taken last, and what has not been read of it.
    block: KVVec<u8>,
    unread: Range<usize>,
    /// The CPU whose block comes next in this round.
    next_cpu: u32,
}

impl Recorder {
    /// Lets the reader know why something was refused.
    fn tell(&self, failure: &Failure) {
        let text = CString::try_from_fmt(format_args!("{failure}"));
        if let (Ok(text), Some(buffer)) = (text, self.buffers.first()) {
            let (kind, texts) = (kind::ERROR, [text.to_bytes()]);
            with_irqs_off(|irqs| buffer.0.lock(irqs).add_event(kind, &[], &texts));
        }
    }

    /// Passes on blocks up to the end of a round of the CPUs. Returns whether there were any.
    fn read_round(&self, state: &mut State, to: &mut UserWriter) -> Result<bool> {
        let mut has_any = false;
        loop {
            if let Some(bytes @ [_, ..]) = state.block.get(state.unread.clone()) {
                has_any = true;
                state.unread.start += to.write(bytes)?;
                if !state.unread.is_empty() {
                    return Ok(true);
                }
            }
            let Some(buffer) = self.buffers.get(state.next_cpu as usize) else {
                state.next_cpu = 0;
                return Ok(has_any);
            };
            state.unread = 0..buffer.take(state.next_cpu, &mut state.block);
            state.next_cpu += 1;
        }
    }
}

impl File for Recorder {
    type Device = Arc<Sampler>;

    fn open(sampler: &Arc<Sampler>) -> Result<Self> {
        perf::allow_cpu()?;
        let size = if nr_cpu_ids() <= 16 {
            1 << 20
        } else {
            256 << 10
        };
        let (mut buffers, mut client) = (KVec::new(), Client::new()?);
        for _ in 0..nr_cpu_ids() {
            let buffer = Arc::new(Buffer::new(size)?, GFP_KERNEL)?;
            client.buffers.push(buffer.clone(), GFP_KERNEL)?;
            buffers.push(buffer, GFP_KERNEL)?;
        }
        let state = State {
            phase: Phase::Selecting(Options {
                has_sched: false,
                has_markers: false,
                version: DEFAULT_VERSION,
            }),
            block: zeroed(size)?,
            unread: 0..0,
            next_cpu: 0,
        };
        let state = KBox::pin_init(new_mutex!(state), GFP_KERNEL)?;

        let id = sampler.state.lock().new_id();
        let turns = Turns::new(sampler.clone(), id)?;
        client.turns = Some(turns.clone());

        let mut shared = sampler.state.lock();
        if shared.recorders.len() == MAX_RECORDERS {
            return Err(EBUSY);
        }
        shared.recorders.push((id, client), GFP_KERNEL)?;
        Ok(Self {
            sampler: sampler.clone(),
            id,
            may_see_markers: perf::is_perfmon_capable(),
            buffers,
            state,
            _turns: turns,
        })
    }

    fn read(&self, to: &mut UserWriter, may_block: bool) -> Result {
        let mut has_waited = !may_block;
        loop {
            let mut state = self.state.lock();
            let is_recording = matches!(state.phase, Phase::Recording { .. });
            if has_waited || !is_recording || state.next_cpu > 0 {
                if self.read_round(&mut state, to)? || matches!(state.phase, Phase::Stopped) {
                    return Ok(());
                } else if !may_block {
                    return Err(EAGAIN);
                }
            }
            drop(state);
            sleep_interruptible(GATHER_MS)?;
            has_waited = true;
        }
    }

    fn write(&self, from: UserReader) -> Result {
        let bytes = from.read(MAX_COMMAND + 2)?;
        let outcome = input::text(&bytes, MAX_COMMAND).and_then(|text| {
            let phase = &mut self.state.lock().phase;
            self.obey(text, phase)
        });
        outcome.map_err(|failure| {
            self.tell(&failure);
            failure.errno
        })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.stop_sampling();
        let mut shared = self.sampler.state.lock();
        shared.recorders.retain(|(id, _)| *id != self.id);
    }
}
