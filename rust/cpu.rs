// SPDX-License-Identifier: GPL-2.0

//! CPUs, and proofs of the context that code runs in.

use super::bindings;
use core::marker::PhantomData;
use kernel::prelude::*;

type NotThreadSafe = PhantomData<*mut ()>;

/// More than the highest CPU number that this kernel can have.
pub(crate) const MAX_CPUS: usize = bindings::met_CPUMASK_BITS;

/// One more than the highest CPU number that this machine can have.
pub(crate) fn nr_cpu_ids() -> u32 {
    // SAFETY: No preconditions.
    unsafe { bindings::met_nr_cpu_ids() }
}

/// Proof that interrupts are off, so that the code stays on its CPU and must not sleep.
pub(crate) struct IrqsOff(NotThreadSafe);

impl IrqsOff {
    /// # Safety
    ///
    /// Interrupts must stay off on this CPU while the result lives.
    pub(super) unsafe fn assume() -> Self {
        Self(PhantomData)
    }

    /// The CPU that this code runs on.
    pub(crate) fn cpu(&self) -> u32 {
        // SAFETY: The code cannot move to another CPU.
        unsafe { bindings::met_this_cpu() }
    }
}

/// Runs `function` here with interrupts off.
pub(crate) fn with_irqs_off<R>(function: impl FnOnce(&IrqsOff) -> R) -> R {
    // SAFETY: No preconditions.
    let flags = unsafe { bindings::met_irqs_disable() };
    // SAFETY: Interrupts are off until after the call, which the proof cannot outlive. Where safe
    // code has guards of its own for that, they are counted together with this section.
    let result = function(&unsafe { IrqsOff::assume() });
    // SAFETY: `flags` was saved above.
    unsafe { bindings::met_irqs_restore(flags) };
    result
}

/// Proof that no CPU comes or goes, in a context that may sleep.
pub(crate) struct CpusLocked(NotThreadSafe);

impl CpusLocked {
    /// # Safety
    ///
    /// The CPU hotplug lock must be held on this task's behalf while the result lives.
    pub(super) unsafe fn assume() -> Self {
        Self(PhantomData)
    }

    pub(crate) fn is_online(&self, cpu: u32) -> bool {
        // SAFETY: No preconditions.
        unsafe { bindings::met_cpu_online(cpu) }
    }

    /// Whether `cpu` is online, and neither `isolcpus` nor `nohz_full` keeps chores off it.
    pub(crate) fn is_housekeeping(&self, cpu: u32) -> bool {
        // SAFETY: The CPU exists.
        self.is_online(cpu) && !unsafe { bindings::met_cpu_isolated(cpu) }
    }

    /// A CPU for work that any could do.
    pub(crate) fn any(&self) -> Option<u32> {
        self.online().min_by_key(|&cpu| !self.is_housekeeping(cpu))
    }

    pub(crate) fn online(&self) -> impl Iterator<Item = u32> + '_ {
        (0..nr_cpu_ids()).filter(|&cpu| self.is_online(cpu))
    }

    /// Runs `function` on `cpu` and waits for it. Returns `None` if that CPU is offline.
    pub(crate) fn call_on<F, R>(&self, cpu: u32, function: F) -> Option<R>
    where
        F: FnOnce(&IrqsOff) -> R + Send,
        R: Send,
    {
        /// # Safety
        ///
        /// `data` must point to an `(Option<F>, Option<R>)` that nothing else uses, and
        /// interrupts must be off.
        unsafe extern "C" fn run<F: FnOnce(&IrqsOff) -> R, R>(data: *mut c_void) {
            // SAFETY: The caller's promise.
            let ((function, result), irqs) = unsafe {
                (
                    &mut *data.cast::<(Option<F>, Option<R>)>(),
                    IrqsOff::assume(),
                )
            };
            *result = function.take().map(|function| function(&irqs));
        }

        if !self.is_online(cpu) {
            return None;
        }
        let mut call = (Some(function), None);
        // SAFETY: The kernel calls `run` with interrupts off, and returns only after it has.
        unsafe { bindings::met_call_on_cpu(cpu as i32, Some(run::<F, R>), (&raw mut call).cast()) };
        call.1
    }
}

/// Runs `function` under the CPU hotplug lock.
pub(crate) fn with_cpus_locked<R>(function: impl FnOnce(&CpusLocked) -> R) -> R {
    // SAFETY: No preconditions.
    unsafe { bindings::met_cpus_read_lock() };
    // SAFETY: The lock is held until after the call, which the proof cannot outlive.
    let result = function(&unsafe { CpusLocked::assume() });
    // SAFETY: The lock was taken above.
    unsafe { bindings::met_cpus_read_unlock() };
    result
}
