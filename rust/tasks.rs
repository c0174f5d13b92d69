// SPDX-License-Identifier: GPL-2.0

//! What tasks do: switches, wake-ups, execs, and writes to `trace_marker`.

use super::{
    bindings,
    cpu::{with_irqs_off, IrqsOff},
};
use core::ptr::NonNull;
use kernel::prelude::*;

#[repr(transparent)]
pub(crate) struct Task(bindings::met_task);

impl Task {
    /// Returns the task that runs on this CPU, or that the running interrupt handler interrupted.
    pub(crate) fn current(_: &IrqsOff) -> Self {
        let mut task = bindings::met_task::default();
        // SAFETY: `task` is valid for writes, and `current` is valid in every context.
        unsafe { bindings::met_describe_current_task(&mut task) };
        Self(task)
    }

    /// Returns the thread ID.
    pub(crate) fn pid(&self) -> u32 {
        self.0.pid as u32
    }

    /// Returns the process ID.
    pub(crate) fn tgid(&self) -> u32 {
        self.0.tgid as u32
    }

    pub(crate) fn priority(&self) -> i32 {
        self.0.prio
    }

    pub(crate) fn name(&self) -> &[u8] {
        let mut parts = self.0.comm.split(|&byte| byte == 0);
        parts.next().unwrap_or_default()
    }
}

/// The first two run under the scheduler's locks, so they must wake nobody, and so not log.
pub(crate) trait Observer: Send + Sync + 'static {
    /// `state` is the letter of the task that leaves, or `+` if it is preempted.
    fn switching(&self, tasks: &[Task; 2], state: u8, irqs: &IrqsOff);

    /// The first task wakes the second, which last ran on `cpu`.
    fn waking(&self, tasks: &[Task; 2], cpu: u32, irqs: &IrqsOff);

    /// The current task is replacing its program. `task` has the new name, which no earlier
    /// callback has seen.
    fn executing(&self, task: &Task, irqs: &IrqsOff);

    fn marking(&self, task: &Task, text: &[u8], irqs: &IrqsOff);
}

/// The callbacks that an [`Observer`] receives.
pub(crate) struct Subscriptions {
    /// [`Observer::switching`] and [`Observer::waking`].
    pub(crate) scheduler: bool,
    pub(crate) execs: bool,
    pub(crate) markers: bool,
}

/// Keeps an observer informed. Making and dropping it take the tracing locks.
pub(crate) struct Observation<O: Observer> {
    raw: NonNull<bindings::met_observer>,
    observer: KBox<O>,
}

// SAFETY: The C side has no thread affinity, and `O` is `Send`.
unsafe impl<O: Observer> Send for Observation<O> {}

impl<O: Observer> Observation<O> {
    pub(crate) fn new(observer: O, subscriptions: Subscriptions) -> Result<Self> {
        let observer = KBox::new(observer, GFP_KERNEL)?;
        let operations = bindings::met_observer_operations {
            switching: subscriptions.scheduler.then_some(Self::switching),
            waking: subscriptions.scheduler.then_some(Self::waking),
            executing: subscriptions.execs.then_some(Self::executing),
            marking: subscriptions.markers.then_some(Self::marking),
        };
        let data = core::ptr::from_ref::<O>(&observer).cast();
        // SAFETY: The operations are copied, and the result detaches before it frees `data`.
        let raw = unsafe { bindings::met_observer_attach(&operations, data) };
        Ok(Self {
            raw: NonNull::new(raw).ok_or(ENOMEM)?,
            observer,
        })
    }

    pub(crate) fn observer(&self) -> &O {
        &self.observer
    }

    /// # Safety
    ///
    /// `data` must point to a live `O` and `tasks` to two tasks, and interrupts must be off.
    unsafe extern "C" fn switching(
        data: *const c_void,
        tasks: *const bindings::met_task,
        state: u32,
    ) {
        // SAFETY: The caller's promise.
        unsafe { (*data.cast::<O>()).switching(&*tasks.cast(), state as u8, &IrqsOff::assume()) };
    }

    /// # Safety
    ///
    /// `data` must point to a live `O`, and `tasks` to two tasks.
    unsafe extern "C" fn waking(data: *const c_void, tasks: *const bindings::met_task, cpu: u32) {
        // SAFETY: The caller's promise.
        let (observer, tasks) = unsafe { (&*data.cast::<O>(), &*tasks.cast()) };
        with_irqs_off(|irqs| observer.waking(tasks, cpu, irqs));
    }

    /// # Safety
    ///
    /// `data` must point to a live `O`, and `task` to a task.
    unsafe extern "C" fn executing(data: *const c_void, task: *const bindings::met_task) {
        // SAFETY: The caller's promise. `Task` is a transparent wrapper of `met_task`.
        let (observer, task) = unsafe { (&*data.cast::<O>(), &*task.cast()) };
        with_irqs_off(|irqs| observer.executing(task, irqs));
    }

    /// # Safety
    ///
    /// `data` must point to a live `O`, `task` to a task, and `text` to `length` bytes.
    unsafe extern "C" fn marking(
        data: *const c_void,
        task: *const bindings::met_task,
        text: *const u8,
        length: usize,
    ) {
        // SAFETY: The caller's promise.
        let (observer, task, text) = unsafe {
            let text = core::slice::from_raw_parts(text, length);
            (&*data.cast::<O>(), &*task.cast(), text)
        };
        with_irqs_off(|irqs| observer.marking(task, text, irqs));
    }
}

impl<O: Observer> Drop for Observation<O> {
    fn drop(&mut self) {
        // SAFETY: `new` has attached it. This waits for the callbacks.
        unsafe { bindings::met_observer_detach(self.raw.as_ptr()) };
    }
}
