// SPDX-License-Identifier: GPL-2.0

//! One CPU's timer, and the streams that it samples.

use super::{
    device_stream::DeviceStream,
    pace::Pace,
    stream::{self, Occasion},
};
use crate::rust::{
    cpu::{with_irqs_off, CpusLocked, IrqsOff},
    sync::RawSpinLock,
    timer::{self, Expire, Timer},
};
use kernel::{prelude::*, static_lock_class, sync::Arc};

pub(super) type CpuTimer = Timer<Locked>;

pub(super) struct Locked {
    cpu: u32,
    state: RawSpinLock<State>,
}

/// Nothing in here may be dropped or grown under the lock.
struct State {
    streams: KVec<KBox<DeviceStream>>,
    /// `Some` while the timer is armed.
    pace: Option<Pace>,
}

impl Expire for Locked {
    #[inline(always)]
    fn expire(&self, due: i64, irqs: &IrqsOff) -> Option<i64> {
        let mut guard = self.state.lock(irqs);
        let state = &mut *guard;
        let pace = state.pace.as_mut()?;

        let delay = stream::sample(&mut state.streams, |each| &mut each.stream, due, irqs);
        let next = pace.next_if_prompt(due, delay);
        let next = next.unwrap_or_else(|| pace.next(due, timer::now()));
        if pace.was_slow() {
            state
                .streams
                .iter_mut()
                .for_each(|each| each.stream.sink.expect_delay());
        }
        Some(next)
    }
}

impl CpuTimer {
    pub(super) fn create(cpu: u32) -> Result<Arc<Self>> {
        let state = State {
            streams: KVec::new(),
            pace: None,
        };
        Timer::new(Locked {
            cpu,
            state: RawSpinLock::new(state, c"met_cpu_timer", static_lock_class!()),
        })
    }

    fn with<R>(&self, function: impl FnOnce(&mut State) -> R) -> R {
        with_irqs_off(|irqs| function(&mut self.state.lock(irqs)))
    }

    /// Visits the streams, with interrupts off.
    pub(super) fn for_each(&self, mut visit: impl FnMut(&mut DeviceStream)) {
        self.with(|state| state.streams.iter_mut().for_each(|stream| visit(stream)));
    }

    /// Callers take turns, so the room that is found or made here is still there when it is used.
    pub(super) fn add(&self, stream: KBox<DeviceStream>) -> Result {
        let (count, capacity) = self.with(|state| (state.streams.len(), state.streams.capacity()));
        if count == capacity {
            let mut larger = KVec::with_capacity(2 * count + 1, GFP_KERNEL)?;
            self.with(|state| {
                core::mem::swap(&mut state.streams, &mut larger);
                // All of them fit, so none is dropped here.
                larger
                    .drain_all()
                    .for_each(|stream| drop(state.streams.push_within_capacity(stream)));
            });
        }
        Ok(self.with(|state| state.streams.push_within_capacity(stream))?)
    }

    /// Takes out the first stream that is `chosen`.
    pub(super) fn remove(
        &self,
        mut chosen: impl FnMut(&DeviceStream) -> bool,
    ) -> Option<KBox<DeviceStream>> {
        self.with(|state| {
            let index = state.streams.iter().position(|stream| chosen(stream))?;
            state.streams.remove(index).ok()
        })
    }

    /// Samples all its streams now. A sample that `is_last` for some tracer says so.
    pub(super) fn flush(&self, is_last: bool, cpus: &CpusLocked) {
        if self.with(|state| state.streams.is_empty()) {
            return;
        }
        cpus.call_on(self.cpu, |irqs| {
            for each in &mut self.state.lock(irqs).streams {
                each.stream.flush(irqs);
                if is_last {
                    each.stream.sink.conclude();
                }
            }
        });
    }

    /// Samples the streams of core PMUs at a context switch or an exec. It must run on the timer's CPU.
    pub(super) fn sample_cores(&self, irqs: &IrqsOff) {
        for each in &mut self.state.lock(irqs).streams {
            if each.place.is_core && !each.is_stranded {
                each.stream.sample_now(Occasion::Switch, irqs);
            }
        }
    }

    /// Has the timer tick at the multiples of `tick_ns` if there are streams and that is not
    /// zero, else not at all. So all CPUs sample at the same moments.
    pub(super) fn run(&self, tick_ns: u32, cpus: &CpusLocked) {
        let (wanted, present) = self.with(|state| {
            let wanted = Some(tick_ns).filter(|&ns| ns != 0 && !state.streams.is_empty());
            (wanted, state.pace.map(|pace| pace.period_ns()))
        });
        if wanted == present {
            return;
        }
        // On its own CPU, where the timer's callback cannot be running.
        cpus.call_on(self.cpu, |irqs| {
            self.state.lock(irqs).pace = wanted.map(Pace::new);
            match wanted {
                Some(ns) => self.arm(stream::next_multiple(timer::now(), ns.into()), irqs),
                None => self.disarm(),
            }
        });
    }
}
