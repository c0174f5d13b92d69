// SPDX-License-Identifier: GPL-2.0

//! Which events a core PMU accepts.

use super::{CorePmu, SharedHardware};
use crate::{
    counting::{CoreBank, CoreRequest, Excluded, Field, Generic, Trial},
    rust::perf::{can_sample, CoreOperations, Naming, NewEvent},
};
use kernel::prelude::*;

impl<H: SharedHardware> CorePmu<H> {
    /// Fails with `ENOENT` for an event that this PMU lacks, which has perf try the next one.
    fn request(&self, event: &NewEvent<'_>) -> Result<CoreRequest> {
        let naming = event.naming().ok_or(ENOENT)?;
        if event.only_cpu().is_some_and(|cpu| !self.banks.has(cpu)) {
            return Err(ENOENT);
        }

        let mut config = event.config().ok_or(EINVAL)?;
        let generic = match naming {
            Naming::Raw => None,
            Naming::Hardware => Some(Generic::Hardware(config[0])),
            Naming::Cache => Some(Generic::Cache(config[0])),
        };
        if let Some(generic) = generic {
            config[0] = generic.code(self.catalog.generic).ok_or(ENOENT)?.into();
        }
        if !Field::cover(self.catalog.fields, config) {
            return Err(EINVAL);
        }

        let [user, kernel, hypervisor] = event.excluded_modes();
        let excluded = Excluded {
            user,
            kernel,
            hypervisor,
        };
        let request = self.hardware.request(&config, excluded, self.counters());
        request
            .filter(|request| !request.counters.is_empty())
            .ok_or(ENOENT)
    }
}

impl<H: SharedHardware> CoreOperations for CorePmu<H> {
    type Local = CoreBank<H>;

    fn open(
        &self,
        event: &NewEvent<'_>,
        mut peers: impl Iterator<Item = Option<CoreRequest>>,
    ) -> Result<CoreRequest> {
        let request = self.request(event)?;
        if event.excludes_idle() || event.wants_branches() || (event.is_sampling() && !can_sample())
        {
            return Err(EOPNOTSUPP);
        }

        let mut trial = Trial::default();
        let mut fits = |member: CoreRequest| trial.admit(member.counters);
        if !(peers.all(|peer| peer.is_some_and(&mut fits)) && fits(request)) {
            return Err(EINVAL);
        }

        (*self.interrupts.lock())
            .as_mut()
            .ok_or(ENODEV)?
            .acquire()?;
        Ok(request)
    }

    fn close(&self) {
        if let Some(interrupts) = (*self.interrupts.lock()).as_mut() {
            interrupts.release();
        }
    }
}
