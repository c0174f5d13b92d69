// SPDX-License-Identifier: GPL-2.0

//! Moving a PMU's events to another CPU, without enabling those that their users disabled.

use crate::rust::{
    bindings,
    cpu::{with_irqs_off, CpusLocked, IrqsOff},
    sync::RawSpinLock,
};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use kernel::{prelude::*, static_lock_class};

type Disabled = KVVec<bindings::met_disabled_event>;

pub(super) struct Migration {
    is_under_way: AtomicBool,
    /// The CPU that the events are going to, and those of them that are disabled.
    arriving: RawSpinLock<(u32, Disabled)>,
}

/// # Safety
///
/// `pmu` must be registered, and `cpu` online.
unsafe fn list_disabled(pmu: *mut bindings::pmu, cpu: u32) -> Result<Disabled> {
    let mut list = Disabled::new();
    loop {
        let (start, room) = (list.as_mut_ptr(), list.len());
        // SAFETY: The caller's promise, and the list has that much room.
        let count = unsafe { bindings::met_perf_list_disabled(pmu, cpu as c_int, start, room) };
        if count <= room {
            list.truncate(count);
            return Ok(list);
        }
        list = Disabled::from_elem(Default::default(), 2 * count, GFP_KERNEL)?;
    }
}

impl Migration {
    pub(super) fn new() -> Self {
        Self {
            is_under_way: AtomicBool::new(false),
            arriving: RawSpinLock::new(
                (0, Disabled::new()),
                c"met_migration",
                static_lock_class!(),
            ),
        }
    }

    #[inline]
    pub(super) fn is_under_way(&self) -> bool {
        self.is_under_way.load(Relaxed)
    }

    /// # Safety
    ///
    /// `pmu` must be registered.
    pub(super) unsafe fn run(
        &self,
        pmu: *mut bindings::pmu,
        from: u32,
        to: u32,
        cpus: &CpusLocked,
    ) {
        if from == to || !cpus.is_online(from) || !cpus.is_online(to) {
            return;
        }
        // A list is freed outside the lock, where the result is dropped.
        let expect = |list: Disabled| {
            with_irqs_off(|irqs| core::mem::replace(&mut *self.arriving.lock(irqs), (to, list)))
        };

        // SAFETY: The caller's promise, and the CPU is online.
        expect(unsafe { list_disabled(pmu, from) }.unwrap_or_else(|_| {
            pr_warn!("out of memory: disabled events will count again\n");
            Disabled::new()
        }));
        self.is_under_way.store(true, Relaxed);
        // SAFETY: The caller's promise, and the CPUs are distinct and online.
        unsafe { bindings::perf_pmu_migrate_context(pmu, from as c_int, to as c_int) };
        self.is_under_way.store(false, Relaxed);
        expect(Disabled::new());
    }

    /// # Safety
    ///
    /// This must be the `pmu_disable` of `pmu`.
    #[cold]
    pub(super) unsafe fn receive(&self, pmu: *mut bindings::pmu, irqs: &IrqsOff) {
        let (to, list) = &mut *self.arriving.lock(irqs);
        if *to == irqs.cpu() && !list.is_empty() {
            // SAFETY: The caller's promise, and the list has that many.
            unsafe { bindings::met_perf_restore_disabled(pmu, list.as_mut_ptr(), list.len()) };
        }
    }
}
