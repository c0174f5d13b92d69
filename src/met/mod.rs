// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/met`, `/dev/met`, and the sampler behind them.
//!
//! `Documentation/architecture.rst` has the vocabulary, and the order of the locks.

mod client;
mod control;
mod counters;
mod cpu_timer;
mod device;
mod device_files;
mod device_stream;
mod failure;
mod input;
mod output;
mod pace;
mod plan;
mod rebuild;
mod recorder;
mod rotation;
mod sampler;
mod selection;
mod stream;
mod target;
mod targets;
mod terms;
mod tree;

use crate::pmu::MetDevice;
use crate::rust::{
    cpu::{with_cpus_locked, CpusLocked},
    hotplug::{self, Phase},
    miscdev,
    perf::Notice,
    watch::{Watch, Watched},
};
use kernel::{prelude::*, sync::Arc};
use sampler::Sampler;

/// The sampler and its interfaces, which work until this is dropped.
pub(crate) struct Met {
    _device: miscdev::Registration<recorder::Recorder>,
    _tree: tree::Tree,
    _listeners: [Watch; 2],
    _hotplug: [hotplug::Instance; 2],
    _bus: BusWatch,
}

impl Met {
    pub(crate) fn new(devices: impl Iterator<Item = MetDevice>) -> Result<Self> {
        let sampler = Sampler::create()?;
        let (met, tracks) = (sampler.clone(), sampler.clone());
        let bus = BusWatch::new(&sampler)?;
        // These come after the PMUs' state, so that the last sample on a CPU is before they move.
        let online = hotplug::State::new(Phase::Online, c"met/sampler:online")?;
        let offline = hotplug::State::new(Phase::Offline, c"met/sampler:dead")?;
        let hotplug = [
            hotplug::Instance::new(&online, Arc::new(WhileOnline(sampler.clone()), GFP_KERNEL)?)?,
            hotplug::Instance::new(&offline, Arc::new(OnceDead(sampler.clone()), GFP_KERNEL)?)?,
        ];
        let listeners = [
            Watched::MET_LISTENERS.watch(move |count| met.set_met_listeners(count))?,
            Watched::TRACKS_LISTENERS.watch(move |count| tracks.set_tracks_listeners(count))?,
        ];
        Ok(Self {
            _tree: tree::Tree::new(&sampler, devices)?,
            _device: miscdev::Registration::new(sampler)?,
            _listeners: listeners,
            _hotplug: hotplug,
            _bus: bus,
        })
    }
}

/// Has the sampler look again when a PMU comes or goes, or its counters are disturbed.
struct BusWatch(Arc<Sampler>);

impl BusWatch {
    fn new(sampler: &Arc<Sampler>) -> Result<Self> {
        let woken = sampler.clone();
        let listener = move |notice| match notice {
            Notice::Pmus => woken.review_soon(),
            Notice::Counters => woken.schedule(0),
        };
        sampler.bus.listen(Some(KBox::new(listener, GFP_KERNEL)?));
        Ok(Self(sampler.clone()))
    }
}

impl Drop for BusWatch {
    fn drop(&mut self) {
        self.0.bus.listen(None);
        with_cpus_locked(|cpus| self.0.shut_down(cpus));
    }
}

struct WhileOnline(Arc<Sampler>);

impl hotplug::Handler for WhileOnline {
    fn up(&self, _: u32, cpus: &CpusLocked) {
        self.0.review(cpus);
        // Drivers that were loaded after this module have yet to hear of the CPU.
        self.0.review_soon();
    }

    fn down(&self, cpu: u32, cpus: &CpusLocked) {
        let state = self.0.state.lock();
        state.clients().for_each(|client| client.leave(cpu, cpus));
    }
}

struct OnceDead(Arc<Sampler>);

impl hotplug::Handler for OnceDead {
    fn up(&self, _: u32, _: &CpusLocked) {}

    fn down(&self, _: u32, cpus: &CpusLocked) {
        self.0.review(cpus);
    }
}
