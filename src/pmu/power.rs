// SPDX-License-Identifier: GPL-2.0

//! Keeping counts exact while the hardware loses power.
//!
//! Firmware does not say when it powers a cluster down, only that it may once every CPU in it
//! sleeps. So the last CPU to sleep reads the counters, and the first to wake checks them.

use super::uncore::{State, Uncore};
use crate::{
    counting::Hardware,
    rust::{
        cpu::IrqsOff,
        cpu_pm::{Domain, Handler},
    },
};

impl<H: Hardware> State<H> {
    /// Notes that `cpu` of the cluster, on which this runs, sleeps or goes offline.
    pub(super) fn sleep(&mut self, cpu: u32) {
        if self.awake.contains(cpu) {
            self.awake.assign(cpu, false);
            if self.bank.is_counting() && self.awake.is_empty() {
                self.bank.refresh_all();
            }
        }
    }

    /// Notes that `cpu` of the cluster, on which this runs, wakes or has come online.
    pub(super) fn wake(&mut self, cpu: u32) {
        if self.online.contains(cpu) {
            if self.bank.is_counting() && self.awake.is_empty() {
                self.bank.resume();
            }
            self.awake.assign(cpu, true);
        }
    }
}

impl<H: Hardware + Send + 'static> Handler for Uncore<H> {
    fn sleep(&self, domain: Domain, irqs: &IrqsOff) {
        match (&self.cluster, domain) {
            (Some(cluster), Domain::Cpu) if cluster.contains(irqs.cpu()) => {
                self.state.lock(irqs).sleep(irqs.cpu())
            }
            (None, Domain::System) => self.state.lock(irqs).bank.refresh_all(),
            _ => {}
        }
    }

    fn wake(&self, domain: Domain, irqs: &IrqsOff) {
        match (&self.cluster, domain) {
            (Some(cluster), Domain::Cpu) if cluster.contains(irqs.cpu()) => {
                self.state.lock(irqs).wake(irqs.cpu())
            }
            (None, Domain::System) => self.state.lock(irqs).bank.resume(),
            _ => {}
        }
    }
}
