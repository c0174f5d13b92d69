// SPDX-License-Identifier: GPL-2.0

//! When a recording's events change turns. Starting a counter sleeps, so no tick can do it.

use crate::{
    met::sampler::Sampler,
    rust::work::{Run, Work},
};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use kernel::{prelude::*, sync::Arc};

/// Turns start short, so that a short run sees every event, and grow, so that a long one is cheap.
const SHORTEST_MS: u32 = 4;
const LONGEST_MS: u32 = 64;
const TURNS_PER_MS: u32 = 2;

/// Its drop waits for the sampler's lock, so a recorder keeps it for longer than its client does.
pub(in crate::met) struct Turns {
    sampler: Arc<Sampler>,
    recorder: u64,
    taken: AtomicU32,
}

impl Turns {
    pub(super) fn new(sampler: Arc<Sampler>, recorder: u64) -> Result<Arc<Work<Self>>> {
        Work::new(Self {
            sampler,
            recorder,
            taken: 0.into(),
        })
    }
}

impl Work<Turns> {
    /// Has the present turn end, unless that is planned already.
    pub(in crate::met) fn plan_next(&self) {
        self.schedule(SHORTEST_MS + self.taken.load(Relaxed) / TURNS_PER_MS);
    }
}

impl Run for Turns {
    fn run(turns: &Work<Self>) {
        let (sampler, taken) = (&turns.sampler, turns.taken.load(Relaxed));
        let most = (LONGEST_MS - SHORTEST_MS) * TURNS_PER_MS;
        turns.taken.store(most.min(taken + 1), Relaxed);
        sampler.control(|state, cpus| {
            let client = state.recorder(turns.recorder);
            let outcome = client.map_or(Ok(()), |it| it.change_turns(&sampler.bus, cpus));
            if outcome.is_err_and(|failure| failure.errno == ENOMEM) {
                sampler.review_soon();
            }
        });
    }
}
