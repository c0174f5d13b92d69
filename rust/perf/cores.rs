// SPDX-License-Identifier: GPL-2.0

//! Providing the PMU of a kind of CPU, which counts for tasks too and can take samples.
//!
//! Each CPU has a [`CpuState`] that only it touches, with interrupts off, so there is no lock.

use super::{identity::Filter, CoreEvent, Event, Identity, NewEvent};
use crate::rust::{
    bindings,
    cpu::{nr_cpu_ids, IrqsOff},
    sleep_ms,
};
use core::{cell::Cell, ptr};
use kernel::{error::from_result, prelude::*, sync::Arc, types::Opaque};

const MAX_EVENTS: usize = 32;

/// Whether the kernel has the exports that sampling needs.
pub(crate) fn can_sample() -> bool {
    // SAFETY: No preconditions.
    unsafe { bindings::met_perf_can_sample() }
}

/// Runs an interrupt handler, whose duration the perf core limits the sample rate by.
#[inline]
pub(crate) fn timed<R>(_: &IrqsOff, handler: impl FnOnce() -> R) -> R {
    // SAFETY: No preconditions.
    let start = unsafe { bindings::sched_clock() };
    let result = handler();
    // SAFETY: Interrupts are off.
    unsafe { bindings::met_perf_end_interrupt(start) };
    result
}

/// The events that are added on one CPU, by the index of their counters.
///
/// # Invariants
///
/// An entry is null, or holds an event between its `add` and its `del` that has its index.
pub(crate) struct EventTable<D>([Cell<*const CoreEvent<D>>; MAX_EVENTS]);

impl<D> EventTable<D> {
    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<&CoreEvent<D>> {
        // SAFETY: The type invariant. A table is only borrowed with interrupts off, and events
        // are freed after an RCU grace period.
        unsafe { self.0.get(index)?.get().as_ref() }
    }

    /// Returns `None` if that index is taken, or there is no such.
    #[inline]
    fn put(&self, index: usize, event: &CoreEvent<D>) -> Option<()> {
        let place = self.0.get(index).filter(|place| place.get().is_null())?;
        event.set_index(index);
        place.set(event);
        Some(())
    }

    #[inline]
    fn vacate(&self, index: usize) {
        if let Some(place) = self.0.get(index) {
            place.set(ptr::null());
        }
    }

    /// Moves an event to a free index.
    pub(crate) fn move_user(&self, from: usize, to: usize) {
        if self
            .get(from)
            .and_then(|event| self.put(to, event))
            .is_some()
        {
            self.vacate(from);
        }
    }
}

/// A PMU's callbacks on one CPU. They can nest, where a sample throttles its event.
pub(crate) trait Local: Send + 'static {
    /// What the PMU keeps for each event.
    type Data: Copy + Send + Sync;

    /// Comes before a batch of the calls below.
    fn disable(&self);

    fn enable(&self);

    /// Finds an index for an event, which is stopped at first.
    fn add(&self, event: &CoreEvent<Self::Data>, events: &EventTable<Self::Data>) -> Option<usize>;

    fn delete(&self, index: usize, event: &CoreEvent<Self::Data>);

    fn start(&self, index: usize, event: &CoreEvent<Self::Data>);

    fn stop(&self, index: usize, event: &CoreEvent<Self::Data>);

    fn read(&self, index: usize, event: &CoreEvent<Self::Data>);
}

/// One CPU's part of a PMU.
pub(crate) struct CpuState<L: Local> {
    pub(crate) local: L,
    pub(crate) events: EventTable<L::Data>,
}

/// The state of each of a PMU's CPUs.
pub(crate) struct PerCpu<L: Local>(KVec<Option<KBox<CpuState<L>>>>);

// SAFETY: `L` is `Send`, and a table is only followed on its own CPU.
unsafe impl<L: Local> Send for PerCpu<L> {}
// SAFETY: A state is only lent to its own CPU, while that has interrupts off.
unsafe impl<L: Local> Sync for PerCpu<L> {}

impl<L: Local> PerCpu<L> {
    /// The PMU belongs to the CPUs that `local` has something for.
    pub(crate) fn new(local: impl Fn(u32) -> Option<L>) -> Result<Self> {
        let mut per_cpu = KVec::new();
        for cpu in 0..nr_cpu_ids() {
            let events = EventTable([const { Cell::new(ptr::null()) }; MAX_EVENTS]);
            let state = local(cpu).map(|local| KBox::new(CpuState { local, events }, GFP_KERNEL));
            per_cpu.push(state.transpose()?, GFP_KERNEL)?;
        }
        Ok(Self(per_cpu))
    }

    #[inline]
    pub(crate) fn has(&self, cpu: u32) -> bool {
        self.0.get(cpu as usize).is_some_and(Option::is_some)
    }

    #[inline]
    pub(crate) fn here<'a>(&'a self, irqs: &'a IrqsOff) -> Option<&'a CpuState<L>> {
        self.0.get(irqs.cpu() as usize)?.as_deref()
    }
}

/// A PMU's callbacks in process context.
pub(crate) trait CoreOperations: Send + Sync + 'static {
    type Local: Local;

    /// Accepts or refuses a new event. `peers` has the data of the hardware events that are
    /// already in its group, with `None` for one of another PMU.
    fn open(
        &self,
        event: &NewEvent<'_>,
        peers: impl Iterator<Item = Option<<Self::Local as Local>::Data>>,
    ) -> Result<<Self::Local as Local>::Data>;

    /// An event that was accepted has gone.
    fn close(&self);
}

/// A PMU that perf knows until it is dropped.
///
/// # Invariants
///
/// The PMU is registered.
pub(crate) struct CoreRegistration<T: CoreOperations>(KBox<Pmu<T>>);

#[repr(C)]
struct Pmu<T: CoreOperations> {
    raw: Opaque<bindings::pmu>,
    operations: Arc<T>,
    per_cpu: Arc<PerCpu<T::Local>>,
    identity: Identity,
}

// SAFETY: The perf functions do their own locking, and the other fields are `Send`.
unsafe impl<T: CoreOperations> Send for CoreRegistration<T> {}
// SAFETY: The perf functions do their own locking, and the other fields are `Sync`.
unsafe impl<T: CoreOperations> Sync for CoreRegistration<T> {}

impl<T: CoreOperations> CoreRegistration<T> {
    /// Unless the PMU `can_exclude` modes, the perf core refuses events that ask for that.
    pub(crate) fn new(
        identity: Identity,
        can_exclude: bool,
        operations: Arc<T>,
        per_cpu: Arc<PerCpu<T::Local>>,
    ) -> Result<Self> {
        let mut capabilities = bindings::PERF_PMU_CAP_EXTENDED_HW_TYPE;
        if !can_exclude {
            capabilities |= bindings::PERF_PMU_CAP_NO_EXCLUDE;
        }
        let raw = Opaque::new(bindings::pmu {
            capabilities: capabilities as c_int,
            task_ctx_nr: bindings::perf_hw_context,
            event_init: Some(Pmu::<T>::event_init),
            pmu_disable: Some(Pmu::<T>::pmu_disable),
            add: Some(Pmu::<T>::add),
            del: Some(Pmu::<T>::del),
            pmu_enable: Some(Pmu::<T>::pmu_enable),
            start: Some(Pmu::<T>::start),
            stop: Some(Pmu::<T>::stop),
            read: Some(Pmu::<T>::read),
            ..Default::default()
        });
        let pmu = KBox::new(
            Pmu {
                raw,
                operations,
                per_cpu,
                identity,
            },
            GFP_KERNEL,
        )?;
        // SAFETY: It stays in its box until `drop` has unregistered it.
        unsafe { pmu.identity.register::<Pmu<T>>(pmu.raw.get()) }?;
        Ok(Self(pmu))
    }
}

impl<T: CoreOperations> Filter for Pmu<T> {
    fn serves(&self, cpu: u32) -> bool {
        self.per_cpu.has(cpu)
    }
}

impl<T: CoreOperations> Pmu<T> {
    /// # Safety
    ///
    /// `pmu` must start a `Self` that lives for `'a`.
    #[inline]
    unsafe fn from_raw<'a>(pmu: *mut bindings::pmu) -> &'a Self {
        // SAFETY: The caller's promise.
        unsafe { &*pmu.cast() }
    }

    /// Passes an event that is added to `call`, with the state that `add` has noted.
    ///
    /// # Safety
    ///
    /// `raw` must be an event of a `Self`, and this its CPU with interrupts off.
    #[inline(always)]
    unsafe fn if_added(
        raw: *mut bindings::perf_event,
        call: impl FnOnce(&CpuState<T::Local>, usize, &CoreEvent<<T::Local as Local>::Data>),
    ) {
        // SAFETY: The caller's promise. `pmu_private` is null unless the event is added.
        let (state, event) = unsafe {
            let state = (*raw).pmu_private.cast::<CpuState<T::Local>>();
            (state.as_ref(), CoreEvent::from_raw(raw))
        };
        if let Some(state) = state {
            call(state, event.index(), event);
        }
    }
}

// The perf core calls these with a registered PMU or one of its events. All but `event_init` and
// `destroy` run with interrupts off, and those for an event on its CPU.
#[allow(clippy::missing_safety_doc)]
impl<T: CoreOperations> Pmu<T> {
    unsafe extern "C" fn event_init(raw: *mut bindings::perf_event) -> c_int {
        // SAFETY: The perf core has set `pmu` to ours, and nothing else uses the event yet.
        let (pmu, event) = unsafe { ((*raw).pmu, NewEvent(Event::from_raw(raw))) };
        // SAFETY: A peer is alive, and has its data if it is ours.
        let peers = event.hardware_peers().map(|peer| unsafe {
            ((*peer.raw()).pmu == pmu).then(|| *CoreEvent::from_raw(peer.raw()).data())
        });
        from_result(|| {
            // SAFETY: The perf core's promise.
            let data = unsafe { Self::from_raw(pmu) }
                .operations
                .open(&event, peers)?;
            // SAFETY: Nothing else uses the event yet.
            unsafe {
                CoreEvent::adopt(raw, data);
                (*raw).destroy = Some(Self::destroy);
            }
            Ok(0)
        })
    }

    unsafe extern "C" fn destroy(raw: *mut bindings::perf_event) {
        // SAFETY: The perf core's promise.
        unsafe { Self::from_raw((*raw).pmu) }.operations.close();
    }

    unsafe extern "C" fn pmu_disable(pmu: *mut bindings::pmu) {
        // SAFETY: The perf core's promise.
        let (this, irqs) = unsafe { (Self::from_raw(pmu), IrqsOff::assume()) };
        if let Some(state) = this.per_cpu.here(&irqs) {
            state.local.disable();
        }
    }

    unsafe extern "C" fn pmu_enable(pmu: *mut bindings::pmu) {
        // SAFETY: The perf core's promise.
        let (this, irqs) = unsafe { (Self::from_raw(pmu), IrqsOff::assume()) };
        if let Some(state) = this.per_cpu.here(&irqs) {
            state.local.enable();
        }
    }

    unsafe extern "C" fn add(raw: *mut bindings::perf_event, flags: c_int) -> c_int {
        // SAFETY: The perf core's promise.
        let (this, event, irqs) = unsafe {
            (
                Self::from_raw((*raw).pmu),
                CoreEvent::from_raw(raw),
                IrqsOff::assume(),
            )
        };
        let Some(state) = this.per_cpu.here(&irqs) else {
            return ENOENT.to_errno();
        };
        let Some(index) = state.local.add(event, &state.events) else {
            return EAGAIN.to_errno();
        };
        // INVARIANT: `del` empties the entry.
        if state.events.put(index, event).is_none() {
            return EINVAL.to_errno();
        }
        // SAFETY: Only this CPU uses the field until `del`.
        unsafe { (*raw).pmu_private = ptr::from_ref(state).cast_mut().cast() };
        if flags & bindings::PERF_EF_START as c_int != 0 {
            state.local.start(index, event);
        }
        // SAFETY: The event is alive.
        unsafe { bindings::perf_event_update_userpage(raw) };
        0
    }

    unsafe extern "C" fn del(raw: *mut bindings::perf_event, _: c_int) {
        // SAFETY: The perf core's promise.
        unsafe {
            Self::if_added(raw, |state, index, event| {
                state.local.delete(index, event);
                // `delete` may have moved it.
                state.events.vacate(event.index());
            });
            (*raw).pmu_private = ptr::null_mut();
            bindings::perf_event_update_userpage(raw);
        }
    }

    unsafe extern "C" fn start(raw: *mut bindings::perf_event, _: c_int) {
        // SAFETY: The perf core's promise.
        unsafe { Self::if_added(raw, |state, index, event| state.local.start(index, event)) };
    }

    unsafe extern "C" fn stop(raw: *mut bindings::perf_event, _: c_int) {
        // SAFETY: The perf core's promise.
        unsafe { Self::if_added(raw, |state, index, event| state.local.stop(index, event)) };
    }

    unsafe extern "C" fn read(raw: *mut bindings::perf_event) {
        // SAFETY: The perf core's promise.
        unsafe { Self::if_added(raw, |state, index, event| state.local.read(index, event)) };
    }
}

impl<T: CoreOperations> Drop for CoreRegistration<T> {
    /// A software event that was in a group with one of ours goes on using the PMU, without
    /// holding the module. No callback tells of one in a task's context, so this waits for them.
    fn drop(&mut self) {
        let (pmu, name) = (self.0.raw.get(), self.0.identity.name.to_str());
        let name = name.unwrap_or_default();
        // SAFETY: The PMU is registered.
        let is_used = || unsafe { bindings::met_perf_hosts_software(pmu) };
        if is_used() {
            pr_notice!("{name}: waiting until the software events of its groups are closed\n");
            while is_used() {
                sleep_ms(10);
            }
        }
        // SAFETY: The PMU is registered. The kernel revokes its own events.
        unsafe { bindings::met_perf_pmu_unregister(pmu) };
    }
}
