// SPDX-License-Identifier: GPL-2.0

//! What happens on each CPU: perf's callbacks, the overflow interrupt, and sleep.

use super::SharedHardware;
use crate::{
    counting::{CoreBank, CoreRequest, Countdown, User, Users},
    cpu_set::CpuSet,
    rust::{
        cpu::IrqsOff,
        cpu_pm::{self, Domain},
        irq,
        perf::{timed, CoreEvent, EventTable, Local, PerCpu},
    },
};
use kernel::prelude::*;

/// Each CPU's counters.
pub(super) type Banks<H> = PerCpu<CoreBank<H>>;

type Event = CoreEvent<CoreRequest>;

pub(super) fn create<H: SharedHardware>(hardware: &H, cpus: &CpuSet) -> Result<Banks<H>> {
    PerCpu::new(|cpu| cpus.contains(cpu).then(|| CoreBank::new(hardware.clone())))
}

impl User for Event {
    fn request(&self) -> &CoreRequest {
        self.data()
    }

    fn add_to_count(&self, count: u64) {
        CoreEvent::add_to_count(self, count);
    }

    fn period(&self) -> u64 {
        self.sample_period()
    }

    fn begin_period(&self) -> u64 {
        self.replace_last_period(self.sample_period())
    }

    fn countdown(&self) -> Countdown {
        Countdown(self.period_left())
    }

    fn set_countdown(&self, countdown: Countdown) {
        self.set_period_left(countdown.0);
    }
}

impl Users for EventTable<CoreRequest> {
    type User = Event;

    fn user(&self, counter: usize) -> Option<&Event> {
        self.get(counter)
    }

    fn move_user(&self, from: usize, to: usize) {
        EventTable::move_user(self, from, to);
    }
}

impl<H: SharedHardware> Local for CoreBank<H> {
    type Data = CoreRequest;

    fn disable(&self) {
        self.freeze();
    }

    fn enable(&self) {
        self.unfreeze();
    }

    fn add(&self, event: &Event, events: &EventTable<CoreRequest>) -> Option<usize> {
        self.claim(event.data(), events)
    }

    fn delete(&self, counter: usize, event: &Event) {
        self.release(counter, event);
    }

    fn start(&self, counter: usize, event: &Event) {
        CoreBank::start(self, counter, event);
    }

    fn stop(&self, counter: usize, event: &Event) {
        CoreBank::stop(self, counter, event);
    }

    fn read(&self, counter: usize, event: &Event) {
        CoreBank::read(self, counter, event);
    }
}

impl<H: SharedHardware> irq::Handler for Banks<H> {
    fn handle(&self, irqs: &IrqsOff) -> bool {
        self.here(irqs).is_some_and(|state| {
            timed(irqs, || state.local.interrupt(&state.events, Event::sample))
        })
    }
}

impl<H: SharedHardware> cpu_pm::Handler for Banks<H> {
    fn sleep(&self, domain: Domain, irqs: &IrqsOff) {
        if let Some(state) = self.here(irqs).filter(|_| domain == Domain::Cpu) {
            state.local.sleep(&state.events);
        }
    }

    fn wake(&self, domain: Domain, irqs: &IrqsOff) {
        if let Some(state) = self.here(irqs).filter(|_| domain == Domain::Cpu) {
            state.local.wake(&state.events);
        }
    }
}
