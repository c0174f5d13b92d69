// SPDX-License-Identifier: GPL-2.0

//! The interrupt of a powerpc core PMU, which whoever has reserved the counters gets.

use super::{per_cpu::Banks, SharedHardware};
use crate::{
    cpu_set::CpuSet,
    rust::{
        cpu::{nr_cpu_ids, CpusLocked},
        platform::Device,
        pmr::Reservation,
    },
};
use kernel::{prelude::*, sync::Arc};

/// Every CPU has the PMU and its interrupt, without firmware saying so.
pub(crate) struct Wiring;

impl Wiring {
    pub(super) fn cpus(&self) -> CpuSet {
        (0..nr_cpu_ids()).collect()
    }

    pub(super) fn device(&self) -> Option<Device> {
        None
    }
}

/// The interrupt, reserved from the first event until the last has gone.
pub(super) struct Interrupts<H: SharedHardware> {
    banks: Arc<Banks<H>>,
    events: usize,
    reservation: Option<Reservation<Banks<H>>>,
}

impl<H: SharedHardware> Interrupts<H> {
    pub(super) fn new(_: &Wiring, banks: &Arc<Banks<H>>) -> Result<Self> {
        Ok(Self {
            banks: banks.clone(),
            events: 0,
            reservation: None,
        })
    }

    pub(super) fn switch(&mut self, _cpu: u32, _on: bool, _: &CpusLocked) {}

    /// An event is opened. Fails with `EBUSY` while another driver has the counters.
    pub(super) fn acquire(&mut self) -> Result {
        if self.reservation.is_none() {
            self.reservation = Some(Reservation::new(self.banks.clone())?);
        }
        self.events += 1;
        Ok(())
    }

    pub(super) fn release(&mut self) {
        self.events = self.events.saturating_sub(1);
        if self.events == 0 {
            self.reservation = None;
        }
    }
}
