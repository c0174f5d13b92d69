// SPDX-License-Identifier: GPL-2.0

//! Keeping the streams in line with the devices, the listeners, the PMUs and the CPUs.

use super::{
    client::{Client, Listeners},
    device::Settings,
    failure::{Failure, Outcome},
};
use crate::rust::{
    cpu::{with_cpus_locked, CpusLocked},
    perf::Bus,
    work::{Run, Work},
};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
};

/// How often streams that lack a counter try again, in milliseconds.
const RETRY_MS: u32 = 1000;

pub(super) type Sampler = Work<Shared>;

pub(super) struct Shared {
    pub(super) bus: Bus,
    pub(super) state: Pin<KBox<Mutex<State>>>,
    /// Set when PMUs or CPUs have changed since the last review.
    outdated: AtomicBool,
}

/// What `run` has done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RunState {
    Reset,
    Started,
    Stopped,
}

pub(super) struct State {
    /// That of `/sys/kernel/met`.
    pub(super) client: Client,
    /// Those of `/dev/met`, with their IDs.
    pub(super) recorders: KVec<(u64, Client)>,
    last_id: u64,
    pub(super) run: RunState,
    pub(super) last_error: Option<Failure>,
    /// What the last write has left out, though it succeeded.
    pub(super) left_out: Option<Failure>,
}

impl State {
    /// For a device or a recorder.
    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn recorder(&mut self, id: u64) -> Option<&mut Client> {
        let found = self.recorders.iter_mut().find(|it| it.0 == id);
        found.map(|(_, client)| client)
    }

    pub(super) fn clients(&self) -> impl Iterator<Item = &Client> {
        let recorders = self.recorders.iter().map(|(_, client)| client);
        Iterator::chain(recorders, [&self.client])
    }
}

impl Run for Shared {
    fn run(sampler: &Sampler) {
        let mut is_due = sampler.outdated.swap(false, SeqCst);
        let state = sampler.state.lock();
        sampler.bus.mend();
        for client in state.clients() {
            client.for_each_stream(|stream| is_due |= !stream.is_sound());
        }
        if is_due {
            drop(state);
            with_cpus_locked(|cpus| sampler.review(cpus));
        } else if state.clients().any(Client::is_sampling) {
            sampler.schedule(RETRY_MS);
        }
    }
}

impl Sampler {
    pub(super) fn create() -> Result<Arc<Self>> {
        let state = State {
            client: Client::new()?,
            recorders: KVec::new(),
            last_id: 0,
            run: RunState::Reset,
            last_error: None,
            left_out: None,
        };
        Work::new(Shared {
            bus: Bus::new()?,
            state: KBox::pin_init(new_mutex!(state), GFP_KERNEL)?,
            outdated: AtomicBool::new(false),
        })
    }

    /// Follows a change that nobody waits for the outcome of.
    pub(super) fn review(&self, cpus: &CpusLocked) {
        let mut state = self.state.lock();
        self.review_locked(&mut state, cpus);
        for (_, client) in &mut state.recorders {
            // Its samples tell of a failure.
            let _ = self.reconcile(client, cpus);
        }
    }

    /// Follows such a change to the client of `/sys/kernel/met`.
    pub(super) fn review_locked(&self, state: &mut State, cpus: &CpusLocked) {
        if let Err(failure) = self.reconcile(&mut state.client, cpus) {
            state.last_error = Some(failure);
        }
    }

    pub(super) fn review_soon(&self) {
        self.outdated.store(true, SeqCst);
        self.schedule(0);
    }

    pub(super) fn shut_down(&self, cpus: &CpusLocked) {
        let mut state = self.state.lock();
        (state.client.listeners, state.run) = (Listeners::default(), RunState::Reset);
        self.review_locked(&mut state, cpus);
    }

    /// Brings every device in line, and returns the first failure.
    pub(super) fn reconcile(&self, client: &mut Client, cpus: &CpusLocked) -> Outcome {
        let mut outcome = Ok(());
        for index in 0..client.devices.len() {
            outcome = outcome.and(self.reconcile_device(client, index, None, cpus));
        }
        self.set_timers(client, cpus);
        outcome
    }

    pub(super) fn set_timers(&self, client: &Client, cpus: &CpusLocked) {
        client.set_timers(cpus);
        if client.is_sampling() {
            self.schedule(RETRY_MS);
        }
    }

    /// As [`Client::reconcile`], with another try later if memory was short.
    pub(super) fn reconcile_device(
        &self,
        client: &mut Client,
        index: usize,
        fallback: Option<Settings>,
        cpus: &CpusLocked,
    ) -> Outcome {
        let outcome = client.reconcile(&self.bus, index, fallback, cpus);
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.errno == ENOMEM)
        {
            self.outdated.store(true, SeqCst);
        }
        outcome.map_err(|failure| match client.devices.get(index) {
            Some(device) => failure.of(device.name),
            None => failure,
        })
    }
}
