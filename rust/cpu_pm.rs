// SPDX-License-Identifier: GPL-2.0

//! Notification of low-power states in which registers can lose their contents.

use super::{bindings, cpu::IrqsOff};
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

/// What goes to sleep or wakes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Domain {
    /// This CPU, in idle or in system suspend.
    Cpu,
    /// The whole system, of which this CPU is the last one running.
    System,
}

/// Reacts to power transitions, on the CPU that makes them.
pub(crate) trait Handler: Send + Sync + 'static {
    fn sleep(&self, domain: Domain, irqs: &IrqsOff);
    /// Also comes after a sleep that failed, or that began before the registration.
    fn wake(&self, domain: Domain, irqs: &IrqsOff);
}

#[repr(C)]
struct Block {
    raw: Opaque<bindings::notifier_block>,
    handler: Arc<dyn Handler>,
}

/// A handler that is notified until it is dropped; never, on a kernel without CPU PM.
///
/// # Invariants
///
/// The block is registered.
pub(crate) struct Notifier(KBox<Block>);

// SAFETY: Only the notifier chain touches the block, under its own lock.
unsafe impl Send for Notifier {}
// SAFETY: There are no methods on `&Notifier`.
unsafe impl Sync for Notifier {}

impl Notifier {
    pub(crate) fn new(handler: Arc<dyn Handler>) -> Result<Self> {
        let raw = Opaque::new(bindings::notifier_block {
            notifier_call: Some(Self::callback),
            ..Default::default()
        });
        let block = KBox::new(Block { raw, handler }, GFP_KERNEL)?;
        // SAFETY: The block stays in its box until `drop` has unregistered it.
        to_result(unsafe { bindings::met_cpu_pm_register(block.raw.get()) })?;
        Ok(Self(block))
    }

    /// # Safety
    ///
    /// `block` must be the start of a live `Block`, and interrupts must be off.
    unsafe extern "C" fn callback(
        block: *mut bindings::notifier_block,
        action: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        // SAFETY: The caller's promise.
        let (handler, irqs) = unsafe { (&(*block.cast::<Block>()).handler, IrqsOff::assume()) };
        match action as bindings::cpu_pm_event {
            bindings::CPU_PM_ENTER => handler.sleep(Domain::Cpu, &irqs),
            bindings::CPU_PM_ENTER_FAILED | bindings::CPU_PM_EXIT => {
                handler.wake(Domain::Cpu, &irqs)
            }
            bindings::CPU_CLUSTER_PM_ENTER => handler.sleep(Domain::System, &irqs),
            _ => handler.wake(Domain::System, &irqs),
        }
        bindings::NOTIFY_OK as c_int
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        // SAFETY: The type invariant. This waits for the callbacks that are running.
        unsafe { bindings::met_cpu_pm_unregister(self.0.raw.get()) };
    }
}
