// SPDX-License-Identifier: GPL-2.0

//! The interrupts of a device that is part of each CPU.

use super::{
    bindings,
    cpu::{nr_cpu_ids, CpusLocked},
    irq::{Handler, RawHandler},
    platform::Device,
};
use core::{mem::ManuallyDrop, ptr};
use kernel::{error::to_result, prelude::*, sync::Arc};

/// Whether the device's first interrupt is a private one that `cpu` has.
pub(crate) fn serves(device: &Device, cpu: u32) -> bool {
    // SAFETY: The device is alive.
    unsafe { bindings::met_private_irq_serves(device.raw(), cpu) }
}

/// The CPU that the device's `index`th shared interrupt is for, if this kernel has that one.
pub(crate) fn cpu_of_shared(device: &Device, index: u32) -> Option<u32> {
    // SAFETY: The device is alive.
    let cpu = unsafe { bindings::met_device_irq_cpu(device.raw(), index) };
    u32::try_from(cpu).ok().filter(|&cpu| cpu < nr_cpu_ids())
}

/// A device's first interrupt, which each CPU has for itself. It starts out disabled on all.
pub(crate) struct PrivateInterrupt<T: Handler> {
    line: u32,
    cookie: *mut c_void,
    handler: ManuallyDrop<RawHandler<T>>,
    /// By CPU.
    enabled: KVec<bool>,
}

// SAFETY: The cookie is only passed back, and the rest is `Send`.
unsafe impl<T: Handler> Send for PrivateInterrupt<T> {}

impl<T: Handler> PrivateInterrupt<T> {
    pub(crate) fn request(device: &Device, name: &'static CStr, handler: Arc<T>) -> Result<Self> {
        let enabled = KVec::from_elem(false, nr_cpu_ids() as usize, GFP_KERNEL)?;
        let (handler, mut cookie) = (RawHandler::new(handler)?, ptr::null_mut());
        // SAFETY: The result keeps the handler alive until it has freed the interrupt.
        let line = unsafe {
            let name = name.as_char_ptr();
            bindings::met_private_irq_request(device.raw(), name, handler.get(), &mut cookie)
        };
        to_result(line)?;
        Ok(Self {
            line: line as u32,
            cookie,
            handler: ManuallyDrop::new(handler),
            enabled,
        })
    }

    /// Does nothing for a CPU that is offline.
    pub(crate) fn switch(&mut self, cpu: u32, on: bool, _: &CpusLocked) {
        self.set(cpu, on);
    }

    fn set(&mut self, cpu: u32, on: bool) {
        if let Some(enabled) = self.enabled.get_mut(cpu as usize) {
            // SAFETY: The interrupt is ours, and the CPU's number is in range.
            if *enabled != on && unsafe { bindings::met_private_irq_switch(self.line, cpu, on) } {
                *enabled = on;
            }
        }
    }
}

impl<T: Handler> Drop for PrivateInterrupt<T> {
    fn drop(&mut self) {
        (0..nr_cpu_ids()).for_each(|cpu| self.set(cpu, false));
        // The kernel keeps the handler of one that a CPU went offline with, so that is leaked.
        if !self.enabled.contains(&true) {
            // SAFETY: `request` got this line with this cookie, and no CPU can take it any more.
            unsafe {
                bindings::met_private_irq_free(self.line, self.cookie);
                ManuallyDrop::drop(&mut self.handler);
            }
        }
    }
}
