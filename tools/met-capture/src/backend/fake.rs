// SPDX-License-Identifier: GPL-2.0

//! A back end that plays back scripted rounds, for unit tests.

use super::{Backend, ClockReading, SamplingOptions};
use crate::events::Selection;
use anyhow::Result;
use met_model::abi::record::kind;
use met_trace::binary::BlockEncoder;
use std::{
    collections::{BTreeMap, VecDeque},
    mem,
    sync::{Arc, Mutex, MutexGuard},
};

pub const MILLISECOND_NS: u64 = 1_000_000;

/// How far stopping advances the clock. The module waits for RCU grace periods there.
const STOP_DURATION_NS: u64 = 100 * MILLISECOND_NS;

#[derive(Default)]
struct State {
    /// The unread rounds, each with the clock at its end.
    rounds: VecDeque<(Vec<u8>, ClockReading)>,
    clock: ClockReading,
    is_stopped: bool,
}

/// Each read returns the next round, and advances the clock to its end. Clones share their state.
#[derive(Clone, Default)]
pub struct FakeBackend(Arc<Mutex<State>>);

impl FakeBackend {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn is_stopped(&self) -> bool {
        self.lock().is_stopped
    }

    pub fn has_unread_rounds(&self) -> bool {
        !self.lock().rounds.is_empty()
    }
}

impl Backend for FakeBackend {
    fn add_selections(
        &self,
        selections: &[Selection],
        _: Option<&str>,
        _: &mut Vec<String>,
    ) -> Result<Vec<Selection>> {
        Ok(selections.to_vec())
    }

    fn enable_markers(&self) -> bool {
        false
    }

    fn start(&self, _: SamplingOptions) -> Result<()> {
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        let mut state = self.lock();
        state.is_stopped = true;
        state.clock.boot_ns += STOP_DURATION_NS;
        Ok(())
    }

    fn read_round(&self, _: &mut Vec<u8>) -> Result<Vec<u8>> {
        let mut state = self.lock();
        let Some((bytes, clock)) = state.rounds.pop_front() else {
            return Ok(Vec::new());
        };
        state.clock = clock;
        Ok(bytes)
    }

    fn read_clock(&self) -> Result<ClockReading> {
        Ok(self.lock().clock)
    }
}

/// Builds the rounds of a [`FakeBackend`]. Each CPU has one stream, with the event `cycles`.
#[derive(Default)]
pub struct Script {
    pub backend: FakeBackend,
    /// By CPU: the current block.
    blocks: BTreeMap<u32, BlockEncoder>,
    suspended_ns: u64,
}

impl Script {
    pub fn add_record(&mut self, cpu: u32, kind: u8, time_ms: u64, numbers: &[u64], text: &str) {
        let time_ns = time_ms * MILLISECOND_NS;
        let block = self.blocks.entry(cpu).or_insert_with(|| {
            let description =
                format!("pmu=core owner=cpu{cpu} period_ns=10000000 events=cycles codes=0x11");
            let mut block = BlockEncoder::default();
            block.add_record(kind::STREAM, time_ns, &[], description.as_bytes());
            block
        });
        block.stats.samples += u64::from(kind == kind::SAMPLE);
        block.add_record(kind, time_ns, numbers, text.as_bytes());
    }

    pub fn add_sample(&mut self, cpu: u32, end_ms: u64, interval_ms: u64, count: u64) {
        self.add_record(
            cpu,
            kind::SAMPLE,
            end_ms,
            &[0, interval_ms * MILLISECOND_NS, count],
            "",
        );
    }

    pub fn add_marker(&mut self, cpu: u32, time_ms: u64, tid: u64, text: &str) {
        self.add_record(
            cpu,
            kind::MARKER,
            time_ms,
            &[tid, 1],
            &format!("writer\0{text}"),
        );
    }

    pub fn add_suspend(&mut self, duration_ms: u64) {
        self.suspended_ns += duration_ms * MILLISECOND_NS;
    }

    pub fn end_round(&mut self, time_ms: u64) {
        let mut bytes = Vec::new();
        for (cpu, mut block) in mem::take(&mut self.blocks) {
            block.write_block(cpu, &mut bytes);
        }
        let clock = ClockReading {
            boot_ns: time_ms * MILLISECOND_NS,
            suspended_ns: self.suspended_ns,
        };
        self.backend.lock().rounds.push_back((bytes, clock));
    }
}
