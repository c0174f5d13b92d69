// SPDX-License-Identifier: GPL-2.0

//! The sampler's short cut to this module's own PMUs: all counters in one pass.

use super::{
    uncore::{Shared, State, Uncore},
    DeltaCounter,
};
use crate::{
    counting::{Config, Group, Hardware, Loss, Set},
    rust::{
        cpu::{CpusLocked, IrqsOff},
        sync::{Global, Guard},
    },
};
use kernel::{prelude::*, sync::Arc};

/// What a reader of one set of columns has seen of their PMU.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    /// The bank's changes when the columns got their views, if they are all steady.
    changes: Option<u64>,
    /// How often the PMU has lost counts.
    pub(crate) losses: u64,
}

impl Seen {
    pub(crate) fn new(losses: u64) -> Self {
        Self {
            changes: None,
            losses,
        }
    }
}

/// The outcome of [`Direct::read`].
pub(crate) enum DirectReading {
    All,
    /// Not all of the counters are running.
    Some,
    /// Counts have been lost since the last reading.
    Lost(Loss),
    /// The events are on their way to another CPU. They miss nothing meanwhile.
    Moving,
}

/// One of this module's PMUs.
pub(crate) trait Direct: Send + Sync {
    fn name(&self) -> &str;

    /// Reads `columns`, whose counters are on this PMU.
    fn read(&self, columns: &mut [DeltaCounter], seen: &mut Seen, irqs: &IrqsOff) -> DirectReading;

    /// How often it has lost counts.
    fn losses(&self) -> u64;

    /// Fails with the cause if the PMU refuses all events because firmware denies writes.
    fn check_write_access(&self) -> Result<(), &'static str>;

    /// Adds an event to a trial group. Fails as opening it would, or with `EBUSY` if it does
    /// not fit, and else returns the counters that can take it.
    fn admit(&self, group: &mut Group, config: &Config) -> Result<Set>;

    /// Applies a new `poll_period_sec`.
    fn restart_polling(&self, cpus: &CpusLocked);
}

impl<H: Hardware + Send + 'static> Direct for Uncore<H> {
    fn name(&self) -> &str {
        &self.name
    }

    fn read(&self, columns: &mut [DeltaCounter], seen: &mut Seen, irqs: &IrqsOff) -> DirectReading {
        let reaches = self.cluster.is_none() || self.is_reached_from(irqs.cpu());
        let mut state = self.state.lock(irqs);
        if state.bank.is_held() || (state.bank.is_powered() && !reaches) {
            return DirectReading::Moving;
        }

        state.bank.verify();
        let mut reading = DirectReading::All;
        if seen.changes == Some(state.bank.changes()) {
            for column in columns {
                column.record_steady(state.bank.read_view(column.view));
            }
        } else {
            seen.changes = Some(state.bank.changes());
            if !read_anew(columns, &mut state, irqs) {
                (seen.changes, reading) = (None, DirectReading::Some);
            }
        }

        let bank = &state.bank;
        let (losses, loss) = bank.losses();
        match core::mem::replace(&mut seen.losses, losses) {
            _ if !bank.is_powered() => DirectReading::Lost(Loss::Offline),
            before if before != losses => DirectReading::Lost(loss),
            _ => reading,
        }
    }

    fn losses(&self) -> u64 {
        self.inspect(|state| state.bank.losses().0)
    }

    fn check_write_access(&self) -> Result<(), &'static str> {
        Shared::check_write_access(self)
    }

    fn admit(&self, group: &mut Group, config: &Config) -> Result<Set> {
        let request = self.inspect(|state| self.request(state, config))?;
        group
            .admit(request)
            .then_some(request.counters)
            .ok_or(EBUSY)
    }

    fn restart_polling(&self, cpus: &CpusLocked) {
        let Some(home) = self.home() else { return };
        cpus.call_on(home, |irqs| {
            let mut state = self.state.lock(irqs);
            if state.bank.is_counting() {
                state.bank.poll();
                self.stop_polling(state);
                self.settle(self.state.lock(irqs), irqs);
            }
        });
    }
}

/// Gives the columns their views, and reads them. Returns whether all have a count.
#[cold]
fn read_anew<H: Hardware + Send>(
    columns: &mut [DeltaCounter],
    state: &mut Guard<'_, State<H>>,
    irqs: &IrqsOff,
) -> bool {
    columns.iter_mut().fold(true, |has_all, column| {
        let view = column.counter.as_ref().and_then(|counter| {
            let event = counter.event(irqs)?;
            let (state, user) = event.with(state)?;
            state.bank.view(&user.share, event.count())
        });
        column.view = view.unwrap_or_default();
        column.record(view.map(|view| state.bank.read_view(view)));
        has_all && column.count().is_some()
    })
}

static PMUS: Global<KVec<Arc<dyn Direct>>> = Global::new(KVec::new());

/// Keeps a PMU on the list.
pub(super) struct Listed(Arc<dyn Direct>);

pub(super) fn list(pmu: Arc<dyn Direct>) -> Result<Listed> {
    PMUS.with(|pmus| pmus.push(pmu.clone(), GFP_KERNEL))?;
    Ok(Listed(pmu))
}

impl Drop for Listed {
    fn drop(&mut self) {
        PMUS.with(|pmus| {
            pmus.retain(|pmu| !Arc::ptr_eq(pmu, &self.0));
            if pmus.is_empty() {
                // Nothing drops a static.
                *pmus = KVec::new();
            }
        });
    }
}

/// This module's PMU of that name.
pub(crate) fn find(name: &str) -> Option<Arc<dyn Direct>> {
    PMUS.with(|pmus| pmus.iter().find(|pmu| pmu.name() == name).cloned())
}

pub(super) fn for_each(visit: impl Fn(&dyn Direct)) {
    PMUS.with(|pmus| pmus.iter().for_each(|pmu| visit(&**pmu)));
}
