// SPDX-License-Identifier: GPL-2.0

//! A PMU's life: its registration, and the home CPU that serves it through hotplug.
//!
//! When the last CPU of a cluster leaves, the events are *parked* on an outside CPU, where they
//! stay enabled without running. Left behind, the perf core would detach them for good.

use super::{
    direct,
    sysfs::Listing,
    uncore::{self, State, Uncore},
    Affinity, Description,
};
use crate::{
    counting::Hardware,
    rust::{
        cpu::{with_cpus_locked, CpusLocked, IrqsOff},
        cpu_pm, hotplug,
        irq::{Interrupt, Line},
        perf::{Identity, Registration},
        platform::Device,
    },
};
use core::cmp::Reverse;
use kernel::{
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
};

/// A PMU that works until this is dropped.
pub(crate) struct Instance<H: Hardware + Send + 'static> {
    _hotplug: hotplug::Instance,
    _power: cpu_pm::Notifier,
    _home: ShutdownGuard<H>,
}

/// Turns the PMU off when dropped, which is after the last callback into its home.
struct ShutdownGuard<H: Hardware + Send + 'static>(Arc<Home<H>>);

impl<H: Hardware + Send + 'static> Drop for ShutdownGuard<H> {
    fn drop(&mut self) {
        let home = &self.0;
        // Unregistering can wait for events, so it comes outside the lock.
        let perf = home.links.lock().perf.take();
        drop(perf);
        with_cpus_locked(|cpus| {
            if let Some(cpu) = cpus.online().find(|&cpu| home.pmu.is_reached_from(cpu)) {
                home.on(cpu, cpus, |state, _| state.bank.power_down());
            }
        });
    }
}

impl<H: Hardware + Send + 'static> Instance<H> {
    /// The hardware is first touched, and perf told of it, once a CPU that reaches it is online.
    pub(crate) fn new(
        description: Description<H>,
        parent: Option<Device>,
        lines: &[Line],
        interrupt_name: &'static CStr,
        hotplug: &Arc<hotplug::State>,
    ) -> Result<Self> {
        let Description {
            hardware,
            name,
            alias,
            identifier,
            affinity,
            write_access,
            fields,
            events,
            notation,
        } = description;
        let cluster = match affinity {
            Affinity::Cluster(cpus) => Some(cpus),
            _ => None,
        };
        let has_own_cpus = !matches!(affinity, Affinity::Any);
        let pmu = uncore::create(hardware, name, fields, cluster, write_access)?;

        let mut interrupts = KVec::new();
        for &line in lines {
            interrupts.push(
                Interrupt::request(line, interrupt_name, pmu.clone())?,
                GFP_KERNEL,
            )?;
        }

        let power = cpu_pm::Notifier::new(pmu.clone())?;
        let home = Home {
            pmu,
            affinity,
            parent,
            listing: Listing {
                alias,
                identifier,
                has_own_cpus,
                events,
                notation,
            },
            links: KBox::pin_init(
                new_mutex!(Links {
                    perf: None,
                    interrupts
                }),
                GFP_KERNEL,
            )?,
        };
        let home = ShutdownGuard(Arc::new(home, GFP_KERNEL)?);
        let hotplug = hotplug::Instance::new(hotplug, home.0.clone())?;

        if let Some(Err(error)) = home.0.links.lock().perf {
            return Err(error);
        }
        Ok(Self {
            _hotplug: hotplug,
            _power: power,
            _home: home,
        })
    }
}

/// A PMU's ties to the kernel that follow its home.
struct Links<H: Hardware + Send + 'static> {
    /// `None` until the PMU has a home.
    perf: Option<Result<Published<H>>>,
    interrupts: KVec<Interrupt<Uncore<H>>>,
}

struct Published<H: Hardware + Send + 'static> {
    registration: Registration<Uncore<H>>,
    _listed: direct::Listed,
}

struct Home<H: Hardware + Send + 'static> {
    pmu: Arc<Uncore<H>>,
    affinity: Affinity,
    parent: Option<Device>,
    listing: Listing,
    links: Pin<KBox<Mutex<Links<H>>>>,
}

impl<H: Hardware + Send + 'static> Home<H> {
    /// Works on the PMU's state from `cpu`.
    fn on(&self, cpu: u32, cpus: &CpusLocked, work: impl FnOnce(&mut State<H>, &IrqsOff) + Send) {
        cpus.call_on(cpu, |irqs| work(&mut self.pmu.state.lock(irqs), irqs));
    }

    fn is_associated(&self, cpu: u32) -> bool {
        self.pmu.inspect(|state| state.associated.contains(cpu))
    }

    /// Of two CPUs, the greater is the better home. An isolated one should be left asleep.
    fn merit(&self, cpu: u32, cpus: &CpusLocked) -> impl Ord {
        (self.is_associated(cpu), cpus.is_housekeeping(cpu))
    }

    /// Makes `to` the home, and brings the events, the timer and the interrupts there.
    fn move_to(&self, to: u32, cpus: &CpusLocked) {
        let pmu = &self.pmu;
        let mut links = self.links.lock();
        let reaches = pmu.is_reached_from(to);
        let from = pmu.home();

        if let Some(from) = from {
            cpus.call_on(from, |irqs| {
                let mut state = pmu.state.lock(irqs);
                if reaches {
                    state.bank.hold(true);
                } else {
                    state.bank.power_down();
                }
                pmu.stop_polling(state);
                // From here on, nothing is scheduled on `from`.
                pmu.set_home(to);
            });
        }
        let has_interrupts = !links.interrupts.is_empty();
        let handler = cpus.call_on(to, |irqs| {
            let mut state = pmu.state.lock(irqs);
            if reaches && !state.bank.is_powered() {
                state.bank.power_up(has_interrupts);
            }
            let can_handle = reaches && !state.bank.is_left_running();
            pmu.set_home(to);
            pmu.settle(state, irqs);
            can_handle.then_some(to)
        });
        for interrupt in &mut links.interrupts {
            if let Err(error) = interrupt.route(handler.flatten(), cpus) {
                pr_warn!(
                    "{}: polling, as CPU {to} cannot take the interrupt: {error:?}\n",
                    &*pmu.name
                );
            }
        }

        if let (Some(from), Ok(perf)) = (from, links.perf.get_or_insert_with(|| self.publish())) {
            perf.registration.migrate(from, to, cpus);
        }
        cpus.call_on(to, |irqs| {
            let mut state = pmu.state.lock(irqs);
            state.bank.hold(false);
            state.bank.commit();
            pmu.settle(state, irqs);
        });
    }

    fn publish(&self) -> Result<Published<H>> {
        let pmu = &self.pmu;
        let publish = || {
            let _listed = direct::list(pmu.clone())?;
            let files = self.listing.attributes(pmu)?;
            let identity = Identity::new(&pmu.name, self.parent.clone(), files)?;
            let registration = Registration::new(identity, pmu.clone())?;
            Ok(Published {
                registration,
                _listed,
            })
        };
        publish().inspect_err(|error| pr_err!("{}: cannot register: {error:?}\n", &*pmu.name))
    }
}

impl<H: Hardware + Send + 'static> hotplug::Handler for Home<H> {
    fn up(&self, cpu: u32, cpus: &CpusLocked) {
        self.on(cpu, cpus, |state, irqs| match &self.affinity {
            Affinity::Near(is_near) if is_near(irqs) => state.associated.assign(cpu, true),
            Affinity::Cluster(cluster) if cluster.contains(cpu) => {
                state.online.assign(cpu, true);
                state.wake(cpu);
            }
            _ => {}
        });

        let is_better = match self.pmu.home() {
            None => self.pmu.is_reached_from(cpu),
            Some(home) => self.merit(cpu, cpus) > self.merit(home, cpus),
        };
        if is_better {
            self.move_to(cpu, cpus);
        }
    }

    fn down(&self, cpu: u32, cpus: &CpusLocked) {
        if self.pmu.home() == Some(cpu) {
            let others = cpus.online().filter(|&other| other != cpu);
            if let Some(to) = others.min_by_key(|&other| Reverse(self.merit(other, cpus))) {
                self.move_to(to, cpus);
            }
        }
        self.on(cpu, cpus, |state, _| {
            state.sleep(cpu);
            state.online.assign(cpu, false);
        });
    }
}
