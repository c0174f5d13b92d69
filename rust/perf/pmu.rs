// SPDX-License-Identifier: GPL-2.0

//! Providing a PMU that counts for the whole system.

use super::{identity::Filter, migrate::Migration, usage::Usage, Event, Identity, NewEvent};
use crate::rust::{
    bindings,
    cpu::{CpusLocked, IrqsOff},
    sync::{Guard, RawSpinLock},
};
use core::{
    mem::ManuallyDrop,
    ptr::NonNull,
    sync::atomic::{
        compiler_fence, AtomicBool, AtomicU32,
        Ordering::{Relaxed, SeqCst},
    },
};
use kernel::{error::from_result, prelude::*, sync::Arc, types::Opaque};

/// What a PMU keeps under its lock.
pub(crate) trait PmuState: Send {
    /// What it keeps for each event, under the same lock. See [`Event::with`].
    type EventData: Copy + Send;
}

/// A PMU's callbacks. Those that get the state run with interrupts off.
///
/// The perf core makes its changes in batches of `add` and `delete`, each ended by `commit`.
/// Batches come on the event's CPU. Reads do too, unless the event allows remote ones.
///
/// A tracepoint that leads a group reads it wherever it fires, under whichever lock. So code that
/// holds the state must take no other lock, which rules out timers and logging.
pub(crate) trait Operations: Send + Sync + 'static {
    type State: PmuState;

    /// It is asked once.
    fn state(&self) -> &RawSpinLock<Self::State>;

    /// Accepts or refuses a new event.
    fn open(&self, event: &mut NewEvent<'_>) -> Result<<Self::State as PmuState>::EventData>;

    /// Whether events can count on `cpu`. Elsewhere they wait, enabled but not running.
    fn serves(&self, cpu: u32) -> bool;

    /// Starts counting for `event`, or returns false if there is no room.
    fn add(&self, state: &mut Guard<'_, Self::State>, event: &Event) -> bool;

    /// Updates the count of `event`, and stops counting for it.
    fn delete(&self, state: &mut Guard<'_, Self::State>, event: &Event);

    /// Comes only on a CPU that it serves.
    fn commit(&self, state: Guard<'_, Self::State>, irqs: &IrqsOff);

    /// Comes once before the `read` of one event, or those of a group.
    fn prepare_reads(&self, state: &mut Self::State);

    /// Updates the count of `event`.
    fn read(&self, state: &mut Guard<'_, Self::State>, event: &Event);
}

/// A PMU that perf knows until it is dropped. Dropping waits until it has no events.
///
/// # Invariants
///
/// The PMU is registered.
pub(crate) struct Registration<T: Operations>(KBox<Pmu<T>>);

/// # Invariants
///
/// `state` is borrowed from `operations`. While `group_reader` names a CPU, that holds the lock
/// and has no guard for it.
#[repr(C)]
struct Pmu<T: Operations> {
    raw: Opaque<bindings::pmu>,
    operations: Arc<T>,
    state: NonNull<RawSpinLock<T::State>>,
    /// One more than the CPU that is reading a group, else zero.
    group_reader: AtomicU32,
    /// Whether an `add` or a `delete` awaits its `commit`.
    has_changes: AtomicBool,
    migration: Migration,
    usage: Arc<Usage>,
    identity: Identity,
}

// SAFETY: The perf functions do their own locking, and the rest is `Send` or points to `Sync`.
unsafe impl<T: Operations> Send for Registration<T> {}
// SAFETY: The perf functions do their own locking, and the rest is or points to `Sync`.
unsafe impl<T: Operations> Sync for Registration<T> {}

impl<T: Operations> Registration<T> {
    pub(crate) fn new(identity: Identity, operations: Arc<T>) -> Result<Self> {
        let raw = Opaque::new(bindings::pmu {
            capabilities: (bindings::PERF_PMU_CAP_NO_EXCLUDE | bindings::PERF_PMU_CAP_NO_INTERRUPT)
                as c_int,
            task_ctx_nr: bindings::perf_invalid_context,
            event_init: Some(Pmu::<T>::event_init),
            pmu_disable: Some(Pmu::<T>::pmu_disable),
            add: Some(Pmu::<T>::add),
            del: Some(Pmu::<T>::del),
            pmu_enable: Some(Pmu::<T>::pmu_enable),
            start: Some(Pmu::<T>::keep_counting),
            stop: Some(Pmu::<T>::keep_counting),
            start_txn: Some(Pmu::<T>::start_txn),
            read: Some(Pmu::<T>::read),
            commit_txn: Some(Pmu::<T>::commit_txn),
            cancel_txn: Some(Pmu::<T>::cancel_txn),
            ..Default::default()
        });
        let pmu = Pmu {
            raw,
            state: operations.state().into(),
            operations,
            group_reader: AtomicU32::new(0),
            has_changes: AtomicBool::new(false),
            migration: Migration::new(),
            usage: Usage::create()?,
            identity,
        };
        let pmu = KBox::new(pmu, GFP_KERNEL)?;
        // SAFETY: It stays in its box until `drop` has unregistered it.
        unsafe { pmu.identity.register::<Pmu<T>>(pmu.raw.get()) }?;
        Ok(Self(pmu))
    }

    /// Moves the events on `from` to `to`. Those that their users disabled stay disabled.
    pub(crate) fn migrate(&self, from: u32, to: u32, cpus: &CpusLocked) {
        // SAFETY: The type invariant.
        unsafe { self.0.migration.run(self.0.raw.get(), from, to, cpus) };
    }
}

impl<T: Operations> Drop for Registration<T> {
    fn drop(&mut self) {
        self.0.usage.close();
        // SAFETY: The type invariant, and perf has let go of it.
        unsafe { bindings::met_perf_pmu_unregister(self.0.raw.get()) };
    }
}

impl<T: Operations> Filter for Pmu<T> {
    fn serves(&self, cpu: u32) -> bool {
        self.operations.serves(cpu)
    }
}

impl<T: Operations> Pmu<T> {
    /// # Safety
    ///
    /// `pmu` must start a `Self` that lives for `'a`, and interrupts must be off.
    #[inline]
    unsafe fn from_raw<'a>(pmu: *mut bindings::pmu) -> (&'a Self, IrqsOff) {
        // SAFETY: The caller's promise.
        unsafe { (&*pmu.cast(), IrqsOff::assume()) }
    }

    /// # Safety
    ///
    /// `event` must be an event of a `Self`, both must live for `'a`, and interrupts must be off.
    #[inline]
    unsafe fn from_event<'a>(event: *mut bindings::perf_event) -> (&'a Self, &'a Event, IrqsOff) {
        // SAFETY: The caller's promise.
        let ((this, irqs), event) =
            unsafe { (Self::from_raw((*event).pmu), Event::from_raw(event)) };
        (this, event, irqs)
    }

    #[inline]
    fn state(&self) -> &RawSpinLock<T::State> {
        // SAFETY: The type invariant.
        unsafe { self.state.as_ref() }
    }

    /// Keeps the lock for the next callback of a group's read on the CPU of `reader`.
    #[inline]
    fn keep_for_group(&self, reader: u32, state: Guard<'_, T::State>) {
        let _ = ManuallyDrop::new(state);
        compiler_fence(SeqCst);
        self.group_reader.store(reader, Relaxed);
    }

    /// Takes over the lock, if it was kept for this CPU. Only this CPU can make that true.
    #[inline]
    fn resume_group<'a>(&'a self, irqs: &'a IrqsOff) -> Option<(u32, Guard<'a, T::State>)> {
        let reader = self.group_reader.load(Relaxed);
        (reader != 0 && reader - 1 == irqs.cpu()).then(|| {
            self.group_reader.store(0, Relaxed);
            compiler_fence(SeqCst);
            // SAFETY: The type invariant. With the mark cleared, a nested call makes no second
            // guard.
            (reader, unsafe { self.state().assume_locked(irqs) })
        })
    }

    fn commit(&self, irqs: &IrqsOff) {
        let state = self.state().lock(irqs);
        // A CPU that the events are leaving must not end the batch of their new home.
        if self.operations.serves(irqs.cpu()) {
            self.has_changes.store(false, Relaxed);
            self.operations.commit(state, irqs);
        }
    }
}

// The perf core calls these with a registered `Self` or one of its events, and all but
// `event_init` and `destroy` with interrupts off.
#[allow(clippy::missing_safety_doc)]
impl<T: Operations> Pmu<T> {
    unsafe extern "C" fn event_init(raw: *mut bindings::perf_event) -> c_int {
        // SAFETY: The perf core has set `pmu` to ours, and nothing else uses the event yet.
        let (this, event, ours) = unsafe {
            let pmu = (*raw).pmu;
            let ours = (*raw).attr.type_ == (*pmu).type_ as u32;
            (&*pmu.cast::<Self>(), Event::from_raw(raw), ours)
        };
        from_result(|| {
            if !ours {
                return Err(ENOENT);
            }
            // INVARIANT: This is `event_init`.
            let data = this.operations.open(&mut NewEvent(event))?;
            // SAFETY: This is `event_init`, and the lock has that type. The PMU is unregistered
            // after its usage is closed.
            unsafe {
                this.usage.add_event(this.raw.get())?;
                event.adopt::<T::State>(this.state.as_ptr().cast(), data);
                (*raw).destroy = Some(Self::destroy);
                bindings::met_perf_join_group(raw);
            }
            Ok(0)
        })
    }

    unsafe extern "C" fn destroy(raw: *mut bindings::perf_event) {
        // SAFETY: The event still holds its PMU.
        let (this, cpu) = unsafe { (&*(*raw).pmu.cast::<Self>(), (*raw).cpu as u32) };
        this.usage.remove_event(cpu);
    }

    unsafe extern "C" fn pmu_disable(pmu: *mut bindings::pmu) {
        // SAFETY: The PMU is registered, and interrupts are off.
        let (this, irqs) = unsafe { Self::from_raw(pmu) };
        if this.migration.is_under_way() {
            // SAFETY: This is `pmu_disable`.
            unsafe { this.migration.receive(pmu, &irqs) };
        }
    }

    unsafe extern "C" fn add(event: *mut bindings::perf_event, _: c_int) -> c_int {
        // SAFETY: The event is ours, and interrupts are off.
        let (this, event, irqs) = unsafe { Self::from_event(event) };
        let mut state = this.state().lock(&irqs);
        this.has_changes.store(true, Relaxed);
        if this.operations.add(&mut state, event) {
            0
        } else {
            EAGAIN.to_errno()
        }
    }

    unsafe extern "C" fn del(event: *mut bindings::perf_event, _: c_int) {
        // SAFETY: The event is ours, and interrupts are off.
        let (this, event, irqs) = unsafe { Self::from_event(event) };
        let mut state = this.state().lock(&irqs);
        this.has_changes.store(true, Relaxed);
        this.operations.delete(&mut state, event);
    }

    unsafe extern "C" fn pmu_enable(pmu: *mut bindings::pmu) {
        // SAFETY: The PMU is registered, and interrupts are off.
        let (this, irqs) = unsafe { Self::from_raw(pmu) };
        // The changes that matter here were made on this CPU.
        if this.has_changes.load(Relaxed) {
            this.commit(&irqs);
        } else if this.usage.is_pinned() && !this.migration.is_under_way() {
            this.usage.review();
        }
    }

    /// The perf core stops a group while its sampling leader is throttled. The members' running
    /// time goes on meanwhile, so their counts must too.
    unsafe extern "C" fn keep_counting(_: *mut bindings::perf_event, _: c_int) {}

    unsafe extern "C" fn start_txn(pmu: *mut bindings::pmu, flags: c_uint) {
        if flags & bindings::PERF_PMU_TXN_READ == 0 {
            return;
        }
        // SAFETY: The PMU is registered, and interrupts are off.
        let (this, irqs) = unsafe { Self::from_raw(pmu) };
        let mut state = this.state().lock(&irqs);
        this.operations.prepare_reads(&mut state);
        this.keep_for_group(irqs.cpu() + 1, state);
    }

    unsafe extern "C" fn read(event: *mut bindings::perf_event) {
        // SAFETY: The event is ours, and interrupts are off.
        let (this, event, irqs) = unsafe { Self::from_event(event) };
        if let Some((reader, mut state)) = this.resume_group(&irqs) {
            this.operations.read(&mut state, event);
            return this.keep_for_group(reader, state);
        }
        // A tracepoint that fires under this very lock gets the previous count.
        if let Some(mut state) = this.state().lock_unless_nested(&irqs) {
            this.operations.prepare_reads(&mut state);
            this.operations.read(&mut state, event);
        };
    }

    unsafe extern "C" fn commit_txn(pmu: *mut bindings::pmu) -> c_int {
        // SAFETY: The PMU is registered, and interrupts are off.
        let (this, irqs) = unsafe { Self::from_raw(pmu) };
        drop(this.resume_group(&irqs));
        0
    }

    /// Only additions are cancelled, and the perf core has deleted those events by now.
    unsafe extern "C" fn cancel_txn(_: *mut bindings::pmu) {}
}
