// SPDX-License-Identifier: GPL-2.0

//! An interrupt that is served on one chosen CPU, in hard interrupt context on any kernel.

use super::{
    bindings,
    cpu::{CpusLocked, IrqsOff},
};
use kernel::{error::to_result, prelude::*, sync::Arc, types::Opaque};

/// An interrupt line that firmware gave to a device.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Line(pub(super) u32);

/// Serves an interrupt.
pub(crate) trait Handler: Send + Sync + 'static {
    /// Returns whether the device had raised it.
    fn handle(&self, irqs: &IrqsOff) -> bool;
}

/// A handler in the form that C calls, at a fixed address.
pub(super) struct RawHandler<T> {
    raw: KBox<Opaque<bindings::met_irq_handler>>,
    _handler: Arc<T>,
}

// SAFETY: The C structure never changes, and points to the handler, which is `Send` and `Sync`.
unsafe impl<T: Handler> Send for RawHandler<T> {}

impl<T: Handler> RawHandler<T> {
    pub(super) fn new(handler: Arc<T>) -> Result<Self> {
        let raw = Opaque::new(bindings::met_irq_handler {
            handle: Some(Self::callback),
            data: Arc::as_ptr(&handler).cast(),
        });
        Ok(Self {
            raw: KBox::new(raw, GFP_KERNEL)?,
            _handler: handler,
        })
    }

    /// It can be called, with interrupts off, for as long as `self` lives.
    pub(super) fn get(&self) -> *mut bindings::met_irq_handler {
        self.raw.get()
    }

    /// # Safety
    ///
    /// `data` must point to a live `T`, and interrupts must be off.
    unsafe extern "C" fn callback(data: *const c_void) -> bool {
        // SAFETY: The caller's promise.
        let (handler, irqs) = unsafe { (&*data.cast::<T>(), IrqsOff::assume()) };
        handler.handle(&irqs)
    }
}

/// A requested interrupt. It starts out disabled.
pub(crate) struct Interrupt<T: Handler> {
    line: Line,
    handler: RawHandler<T>,
    enabled: bool,
}

impl<T: Handler> Interrupt<T> {
    pub(crate) fn request(line: Line, name: &'static CStr, handler: Arc<T>) -> Result<Self> {
        let handler = RawHandler::new(handler)?;
        // SAFETY: The result keeps the handler alive, and frees the interrupt when dropped.
        to_result(unsafe { bindings::met_irq_request(line.0, name.as_char_ptr(), handler.get()) })?;
        Ok(Self {
            line,
            handler,
            enabled: false,
        })
    }

    /// Has `cpu` serve the interrupt. If there is none, or that fails, it is disabled.
    pub(crate) fn route(&mut self, cpu: Option<u32>, cpus: &CpusLocked) -> Result {
        let routed = cpu.map(|cpu| match cpus.is_online(cpu) {
            // SAFETY: The interrupt is ours, and the CPU exists.
            true => to_result(unsafe { bindings::met_irq_set_cpu(self.line.0, cpu) }),
            false => Err(EINVAL),
        });
        let enable = matches!(routed, Some(Ok(())));
        // SAFETY: The interrupt is ours, and `enabled` keeps the calls balanced.
        unsafe {
            match (core::mem::replace(&mut self.enabled, enable), enable) {
                (false, true) => bindings::enable_irq(self.line.0),
                (true, false) => bindings::disable_irq(self.line.0),
                _ => {}
            }
        }
        routed.unwrap_or(Ok(()))
    }
}

impl<T: Handler> Drop for Interrupt<T> {
    fn drop(&mut self) {
        // SAFETY: `request` registered this line with this pointer.
        unsafe { bindings::free_irq(self.line.0, self.handler.get().cast()) };
    }
}
