// SPDX-License-Identifier: GPL-2.0

//! Counting from inside the kernel.
//!
//! Most kernels do not take a PMU's events away when its driver is unbound. So each [`PmuHandle`]
//! knows its counters, and releases their events itself while that is still safe.

use super::{
    watch::{Alarm, Changes, Ledger, Watch, BIAS},
    Attr, Event, Numbering,
};
use crate::rust::{
    bindings,
    cpu::{nr_cpu_ids, with_irqs_off, CpusLocked, IrqsOff},
    sync::RawSpinLock,
    work::Work,
};
use core::{
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed},
};
use kernel::{
    error::from_err_ptr,
    new_mutex,
    prelude::*,
    static_lock_class,
    sync::{Arc, Mutex},
};

pub(super) struct Slot {
    /// Null once it is taken away.
    event: AtomicPtr<bindings::perf_event>,
    pmu: RawPmu,
    pub(super) attr: Attr,
    /// How many [`Counter`]s have it. This changes under the mutex.
    users: AtomicUsize,
    /// Whether it was started inside a [`super::Change`].
    pub(super) is_watched: bool,
    pub(super) ledger: RawSpinLock<Ledger>,
}

#[derive(Clone, Copy)]
struct RawPmu(*mut bindings::pmu);

// SAFETY: A PMU is not tied to a thread.
unsafe impl Send for RawPmu {}
// SAFETY: Only the perf core changes it, under its own locks.
unsafe impl Sync for RawPmu {}

impl Slot {
    #[inline]
    fn event<'a>(&'a self, _: &'a IrqsOff) -> Option<&'a Event> {
        let event = self.event.load(Relaxed);
        // SAFETY: Only the drop of its last counter releases the event without waiting for
        // interrupts to be on here, and the caller has a counter or the mutex.
        (!event.is_null()).then(|| unsafe { Event::from_raw(event) })
    }

    pub(super) fn cpu(&self) -> Option<u32> {
        with_irqs_off(|irqs| {
            // SAFETY: The event is alive.
            u32::try_from(unsafe { bindings::met_perf_event_cpu(self.event(irqs)?.raw()) }).ok()
        })
    }

    #[inline]
    pub(super) fn company(&self, irqs: &IrqsOff) -> u64 {
        self.event(irqs).map_or(0, |event| {
            // SAFETY: The event is alive, and is taken away before the PMU's contexts are freed.
            unsafe { bindings::met_perf_company(self.pmu.0, event.raw()) }
        })
    }

    /// Changes whenever an event of any PMU is opened or closed on its CPU.
    pub(super) fn generation(&self, irqs: &IrqsOff) -> u64 {
        self.event(irqs).map_or(0, |event| {
            // SAFETY: The event is alive, and is taken away before the PMU's contexts are freed.
            unsafe { bindings::met_perf_generation(self.pmu.0, event.raw()) }
        })
    }

    /// Reads the count from any CPU, if the slot is one of `events`.
    pub(super) fn read(&self, events: &Events) -> Option<u64> {
        let (mut enabled, mut running) = (0, 0);
        let mut slots = events.slots.iter();
        let event = slots.find(|it| ptr::eq(&***it, self))?.event.load(Relaxed);
        // SAFETY: The slot owns the event while `events` is borrowed.
        Some(unsafe { bindings::perf_event_read_value(event, &mut enabled, &mut running) })
    }
}

/// The events that we have on one PMU.
///
/// # Invariants
///
/// The PMU is there, and the slots own their events.
pub(super) struct Events {
    pmu: RawPmu,
    pub(super) slots: KVec<Arc<Slot>>,
    pub(super) changes: Changes,
}

impl Events {
    /// Opens a disabled event, since some drivers take no other.
    fn open(&self, attr: &Attr, cpu: u32) -> Result<*mut bindings::perf_event> {
        let number = match attr.numbering {
            // SAFETY: The type invariant.
            Numbering::Own => unsafe { (*self.pmu.0).type_ as u32 },
            Numbering::Hardware => bindings::PERF_TYPE_HARDWARE,
            Numbering::Cache => bindings::PERF_TYPE_HW_CACHE,
        };
        if cpu >= nr_cpu_ids() {
            return Err(ENODEV);
        }
        let (config, exclude) = (attr.config.as_ptr(), attr.exclude);
        // SAFETY: The PMU is there, the CPU exists, and `config` has four words.
        from_err_ptr(unsafe {
            bindings::met_perf_create_pinned(self.pmu.0, number, config, exclude, cpu)
        })
    }

    /// Opens an event, perhaps enables it, and releases it.
    pub(super) fn try_event(&self, attr: &Attr, cpu: u32, enables: bool) -> Result {
        let event = self.open(attr, cpu)?;
        // SAFETY: Nothing else has the event.
        unsafe {
            if enables {
                bindings::perf_event_enable(event);
            }
            bindings::perf_event_release_kernel(event);
        }
        Ok(())
    }

    /// Has the driver delete and add all events, as the core does when a pinned one is enabled.
    pub(super) fn restart(&self) {
        for (index, slot) in self.slots.iter().enumerate() {
            let (cpu, event) = (slot.cpu(), slot.event.load(Relaxed));
            if cpu.is_some() && self.slots[..index].iter().all(|it| it.cpu() != cpu) {
                // SAFETY: A slot that has a CPU has an event, and owns it.
                unsafe {
                    bindings::perf_event_disable(event);
                    bindings::perf_event_enable(event);
                }
            }
        }
    }
}

struct Shared {
    /// `None` once the PMU has gone.
    events: Pin<KBox<Mutex<Option<Events>>>>,
    watch: Watch,
}

/// A PMU to count on. It can outlive the PMU.
#[derive(Clone)]
pub(crate) struct PmuHandle(Arc<Shared>);

impl PmuHandle {
    /// # Safety
    ///
    /// [`Self::revoke`] must be called before `pmu` has been unregistered.
    pub(super) unsafe fn new(pmu: *mut bindings::pmu, alarm: Arc<Work<Alarm>>) -> Result<Self> {
        let events = Events {
            pmu: RawPmu(pmu),
            slots: KVec::new(),
            changes: Changes::default(),
        };
        let events = KBox::pin_init(new_mutex!(Some(events)), GFP_KERNEL)?;
        let watch = Watch::new(alarm);
        Ok(Self(Arc::new(Shared { events, watch }, GFP_KERNEL)?))
    }

    #[inline]
    pub(super) fn watch(&self) -> &Watch {
        &self.0.watch
    }

    /// Does nothing once the PMU is leaving, since part of it may be freed at any moment.
    pub(super) fn with_events<R>(&self, work: impl FnOnce(&mut Events) -> R) -> Option<R> {
        let mut guard = self.0.events.lock();
        // SAFETY: The invariant of `Events`.
        let is_usable = |it: &&mut Events| unsafe { bindings::met_perf_pmu_is_usable(it.pmu.0) };
        (*guard).as_mut().filter(is_usable).map(work)
    }

    /// Asks the driver whether it knows an event, without counting.
    pub(crate) fn check(&self, attr: &Attr, cpu: u32) -> Result {
        let outcome = self.with_events(|events| events.try_event(attr, cpu, false));
        outcome.ok_or(ENODEV)?
    }

    /// Starts counting `attr` on `cpu`, or where the PMU's driver says.
    ///
    /// Fails with `EBUSY` if the PMU has no counter left, and with `ENODEV` if it has gone.
    pub(crate) fn start(&self, attr: &Attr, cpu: u32, cpus: &CpusLocked) -> Result<Counter> {
        let start = |events: &mut Events| {
            let slot = Slot {
                event: AtomicPtr::default(),
                pmu: events.pmu,
                attr: *attr,
                users: 1.into(),
                is_watched: events.changes.depth > 0,
                ledger: RawSpinLock::new(Ledger::default(), c"met_ledger", static_lock_class!()),
            };
            let slot = Arc::new(slot, GFP_KERNEL)?;
            events.slots.reserve(1, GFP_KERNEL)?;
            let event = events.open(attr, cpu)?;
            // SAFETY: Nothing else has the event.
            unsafe {
                bindings::met_perf_count_add(event, if slot.is_watched { BIAS } else { 0 });
                bindings::perf_event_enable(event);
                if bindings::met_perf_event_cpu(event) < 0 {
                    bindings::perf_event_release_kernel(event);
                    return Err(EBUSY);
                }
            }
            slot.event.store(event, Relaxed);
            // There is room.
            let _ = events.slots.push_within_capacity(slot.clone());
            // That has restarted the others on its CPU.
            events.changes.needs_restart &= events.slots.iter().any(|it| it.cpu() != slot.cpu());
            Ok(slot)
        };
        let started = cpus.is_online(cpu).then(|| self.with_events(start));
        let (slot, pmu) = (started.flatten().ok_or(ENODEV)??, self.clone());
        Ok(Counter { slot, pmu })
    }

    /// Another counter with the event that counts `attr` on `cpu`, if there is one.
    pub(crate) fn share(&self, attr: &Attr, cpu: u32) -> Option<Counter> {
        self.with_events(|events| {
            let mut slots = events.slots.iter();
            let slot = slots.find(|slot| slot.attr == *attr && slot.cpu() == Some(cpu))?;
            slot.users.fetch_add(1, Relaxed);
            Some(Counter {
                slot: slot.clone(),
                pmu: self.clone(),
            })
        })?
    }

    /// Takes the events away from its counters, and refuses new ones.
    ///
    /// # Safety
    ///
    /// `is_late` must be true just if the PMU's device is being removed.
    pub(super) unsafe fn revoke(&self, is_late: bool) {
        let mut guard = self.0.events.lock();
        for slot in (*guard).take().iter().flat_map(|events| &events.slots) {
            let event = slot.event.swap(ptr::null_mut(), Relaxed);
            // SAFETY: The slot owned the event, and a grace period outlasts those who have
            // loaded it with interrupts off.
            unsafe {
                bindings::met_synchronize_irqs_off();
                match is_late {
                    true => bindings::met_perf_release_late(slot.pmu.0, event),
                    false => _ = bindings::perf_event_release_kernel(event),
                }
            }
        }
    }
}

/// A pinned event that the kernel owns. It keeps its PMU's module loaded, and its drop sleeps.
pub(crate) struct Counter {
    pub(super) slot: Arc<Slot>,
    pub(super) pmu: PmuHandle,
}

impl Counter {
    /// Its event, unless that was taken away.
    #[inline]
    pub(crate) fn event<'a>(&'a self, irqs: &'a IrqsOff) -> Option<&'a Event> {
        self.slot.event(irqs)
    }

    /// The CPU that it is on, or `None` once it has lost its counter, its CPU or its PMU.
    pub(crate) fn cpu(&self) -> Option<u32> {
        self.slot.cpu()
    }

    /// Reads the count, if the event is counting on this CPU.
    #[inline]
    pub(crate) fn read_local(&self, irqs: &IrqsOff) -> Option<u64> {
        // SAFETY: The event is alive, and interrupts are off.
        let count = unsafe { bindings::met_perf_read_here(self.event(irqs)?.raw()) };
        (count != u64::MAX).then_some(count)
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        // On a PMU that is leaving, `revoke` has to do it.
        self.pmu.with_events(|events| {
            if self.slot.users.fetch_sub(1, Relaxed) == 1 {
                events.slots.retain(|slot| !Arc::ptr_eq(slot, &self.slot));
                events.changes.needs_restart = self.slot.is_watched;
                let event = self.slot.event.swap(ptr::null_mut(), Relaxed);
                // SAFETY: The slot owned the event, and nothing borrows it from its last counter.
                unsafe { bindings::perf_event_release_kernel(event) };
            }
        });
    }
}
