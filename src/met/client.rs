// SPDX-License-Identifier: GPL-2.0

//! A client: one user of the sampler, with its own selections, rate, sinks and timers.

use super::{
    cpu_timer::CpuTimer,
    device::{Cycle, Device, Settings},
    device_stream::{DeviceStream, Style},
    failure::Outcome,
    rebuild::Rebuild,
    recorder::{Buffer, Turns},
};
use crate::rust::{
    cpu::{nr_cpu_ids, CpusLocked},
    perf::Bus,
    work::Work,
};
use kernel::{prelude::*, sync::Arc, time::NSEC_PER_SEC};

const DEFAULT_RATE: u32 = 1000;

/// Who takes the samples.
#[derive(Clone, Copy, Default)]
pub(super) struct Listeners {
    /// How many events of each trace system are enabled.
    pub(super) met: u32,
    pub(super) tracks: u32,
    /// Whether it samples without them: `run` is about to enable them, or a recorder has started.
    pub(super) is_forced: bool,
}

pub(super) struct Client {
    pub(super) devices: KVec<Device>,
    pub(super) rate: u32,
    pub(super) listeners: Listeners,
    /// By CPU, like the next.
    pub(super) timers: KVec<Arc<CpuTimer>>,
    /// Without any, it writes to ftrace.
    pub(super) buffers: KVec<Arc<Buffer>>,
    pub(super) turns: Option<Arc<Work<Turns>>>,
}

impl Client {
    pub(super) fn new() -> Result<Self> {
        let mut timers = KVec::new();
        for cpu in 0..nr_cpu_ids() {
            timers.push(CpuTimer::create(cpu)?, GFP_KERNEL)?;
        }
        Ok(Self {
            devices: KVec::new(),
            rate: DEFAULT_RATE,
            listeners: Listeners::default(),
            timers,
            buffers: KVec::new(),
            turns: None,
        })
    }

    pub(super) fn index_of(&self, id: u64) -> Outcome<usize> {
        let index = self.devices.iter().position(|device| device.id == id);
        Ok(index.ok_or(ENODEV)?)
    }

    pub(super) fn is_listened_to(&self) -> bool {
        self.listeners.met > 0 || self.listeners.tracks > 0 || self.listeners.is_forced
    }

    pub(super) fn is_sampling(&self) -> bool {
        self.devices
            .iter()
            .any(|device| device.cycle == Cycle::Sampling)
    }

    fn tick_ns(&self) -> u32 {
        (NSEC_PER_SEC as u32).checked_div(self.rate).unwrap_or(0)
    }

    /// Visits every stream, with interrupts off.
    pub(super) fn for_each_stream(&self, mut visit: impl FnMut(&mut DeviceStream)) {
        self.timers
            .iter()
            .for_each(|timer| timer.for_each(&mut visit));
    }

    /// Takes one sample of every stream. One that `is_last` for some tracer says so.
    pub(super) fn flush(&self, is_last: bool, cpus: &CpusLocked) {
        self.timers
            .iter()
            .for_each(|timer| timer.flush(is_last, cpus));
    }

    /// Takes the last samples on a CPU that is going offline, and stops its timer.
    pub(super) fn leave(&self, cpu: u32, cpus: &CpusLocked) {
        if let Some(timer) = self.timers.get(cpu as usize) {
            timer.run(0, cpus);
            timer.flush(true, cpus);
            timer.for_each(|stream| stream.is_stranded = true);
        }
    }

    pub(super) fn set_timers(&self, cpus: &CpusLocked) {
        self.for_each_stream(|each| each.stream.sink.set_has_tracks(self.listeners.tracks > 0));
        self.timers
            .iter()
            .for_each(|timer| timer.run(self.tick_ns(), cpus));
        if let Some(turns) = self
            .turns
            .as_ref()
            .filter(|_| self.has_rotating_stream(|_| true))
        {
            turns.plan_next();
        }
    }

    /// Gives a device one stream for each of its targets, and no other. The timers are left to
    /// the caller.
    ///
    /// If that fails, the device goes back to the `fallback` settings before anything of the
    /// attempt is in the trace. Without any, what cannot be sampled says so there.
    pub(super) fn reconcile(
        &mut self,
        bus: &Bus,
        index: usize,
        fallback: Option<Settings>,
        cpus: &CpusLocked,
    ) -> Outcome {
        self.rebuild(bus, index, cpus, |rebuild| {
            let outcome = rebuild.attempt(fallback.is_none());
            if let Some(settings) = fallback.filter(|_| outcome.is_err()) {
                rebuild.go_back(settings);
            }
            outcome
        })
    }

    fn has_rotating_stream(&self, is_chosen: impl Fn(&DeviceStream) -> bool) -> bool {
        let mut is_found = false;
        self.for_each_stream(|each| is_found |= each.is_rotating() && is_chosen(each));
        is_found
    }

    /// Gives the events that have been waiting their turn. Returns the first failure.
    pub(super) fn change_turns(&mut self, bus: &Bus, cpus: &CpusLocked) -> Outcome {
        let mut outcome = Ok(());
        for index in 0..self.devices.len() {
            if self.has_rotating_stream(|each| each.device == self.devices[index].id) {
                outcome = outcome.and(self.rebuild(bus, index, cpus, |it| it.change_turns()));
            }
        }
        self.set_timers(cpus);
        outcome
    }

    fn rebuild(
        &mut self,
        bus: &Bus,
        index: usize,
        cpus: &CpusLocked,
        work: impl FnOnce(&mut Rebuild<'_>) -> Outcome,
    ) -> Outcome {
        let is_listened_to = self.is_listened_to();
        let style = Style {
            rate: self.rate,
            tick_ns: self.tick_ns(),
            has_tracks: self.listeners.tracks > 0,
            has_siblings: false,
        };
        let device = self.devices.get_mut(index).ok_or(ENODEV)?;
        if device.cycle != Cycle::Sampling && !(is_listened_to && device.settings.is_selected()) {
            return Ok(());
        }

        let mut rebuild = Rebuild {
            bus,
            timers: &self.timers,
            buffers: &self.buffers,
            device,
            is_listened_to,
            style,
            cpus,
            work: Default::default(),
        };
        work(&mut rebuild).and(rebuild.finish())
    }
}
