// SPDX-License-Identifier: GPL-2.0

//! The PMUs of all drivers, as `/sys/bus/event_source` shows them.

use super::{watch::Alarm, PmuHandle, SysfsGroup};
use crate::rust::{bindings, sysfs::PAGE_SIZE, work::Work};
use core::{cell::RefCell, ptr::NonNull};
use kernel::{
    error::to_result,
    new_mutex,
    prelude::*,
    sync::{Arc, Mutex},
    types::Opaque,
};

/// What a PMU is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nature {
    /// Counting on every CPU, and for tasks.
    Core,
    /// Counting for the whole system.
    Uncore,
    /// Software events, tracepoints, probes or breakpoints.
    Software,
    /// Streaming a hardware trace to an AUX buffer.
    Aux,
}

/// A whole page, since `sysfs_emit` refuses any other buffer.
struct Page(NonNull<c_char>);

impl Page {
    fn new() -> Result<Self> {
        // SAFETY: No preconditions.
        NonNull::new(unsafe { bindings::met_page_alloc() })
            .map(Self)
            .ok_or(ENOMEM)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it.
        unsafe { bindings::met_page_free(self.0.as_ptr()) };
    }
}

/// A PMU that stays registered for `'a`.
pub(crate) struct BusPmu<'a> {
    device: *mut bindings::device,
    pmu: *const bindings::pmu,
    handle: &'a PmuHandle,
    page: &'a RefCell<Page>,
}

impl BusPmu<'_> {
    pub(crate) fn name(&self) -> &str {
        // SAFETY: A registered PMU has a name.
        unsafe { CStr::from_char_ptr((*self.pmu).name) }
            .to_str()
            .unwrap_or_default()
    }

    pub(crate) fn handle(&self) -> PmuHandle {
        self.handle.clone()
    }

    /// Its number for `perf_event_attr.type`.
    pub(crate) fn type_number(&self) -> u32 {
        // SAFETY: The PMU is registered.
        unsafe { (*self.pmu).type_ as u32 }
    }

    pub(crate) fn nature(&self) -> Nature {
        // SAFETY: The PMU is registered, and these fields do not change.
        let (context, aux) = unsafe { ((*self.pmu).task_ctx_nr, (*self.pmu).setup_aux.is_some()) };
        if aux {
            Nature::Aux
        } else if context == bindings::perf_sw_context {
            Nature::Software
        } else if self.type_number() == bindings::PERF_TYPE_RAW
            || self.read(SysfsGroup::Top, "cpus", |_| ()).is_some()
        {
            Nature::Core
        } else {
            Nature::Uncore
        }
    }

    /// Passes the text of the file `name`, in any letter case, to `take`.
    pub(crate) fn read<R>(
        &self,
        group: SysfsGroup,
        name: &str,
        take: impl FnOnce(&str) -> R,
    ) -> Option<R> {
        let (_, file) = self
            .files(group)
            .find(|(file, _)| file.eq_ignore_ascii_case(name))?;
        self.show(file, take)
    }

    pub(crate) fn names(&self, group: SysfsGroup) -> impl Iterator<Item = &str> {
        self.files(group).map(|(name, _)| name)
    }

    /// The files that sysfs shows in `group`.
    fn files(&self, group: SysfsGroup) -> impl Iterator<Item = (&str, *mut bindings::attribute)> {
        /// # Safety
        ///
        /// `list` must be null, or a null-terminated array that outlives the result.
        unsafe fn entries<T>(list: *const *const T) -> impl Iterator<Item = *mut T> {
            (0..)
                .take_while(move |_| !list.is_null())
                // SAFETY: The caller's promise. Nothing is read past the first null.
                .map(move |index| unsafe { list.add(index).read().cast_mut() })
                .take_while(|entry| !entry.is_null())
        }

        // SAFETY: The groups of a registered PMU are valid null-terminated lists, and their
        // visibility callbacks take its device.
        unsafe {
            [(*self.pmu).attr_groups, (*self.pmu).attr_update]
                .into_iter()
                .flat_map(|groups| entries(groups))
                .filter(move |&raw| {
                    let name = (*raw).name;
                    (!name.is_null()).then(|| CStr::from_char_ptr(name)) == group.directory()
                })
                .flat_map(move |raw| {
                    (0..)
                        .map(move |index| (bindings::met_group_file(raw, index), index))
                        .take_while(|(file, _)| !file.is_null())
                        .filter(move |&(_, index)| {
                            bindings::met_group_shows(raw, self.device, index)
                        })
                })
                .filter_map(|(file, _)| {
                    Some((CStr::from_char_ptr((*file).name).to_str().ok()?, file))
                })
        }
    }

    fn show<R>(&self, file: *mut bindings::attribute, take: impl FnOnce(&str) -> R) -> Option<R> {
        let page = self.page.try_borrow_mut().ok()?;
        // SAFETY: The file is one of the device's. The page is initialized and ours alone, and
        // `show` returns how much of it it has filled.
        let bytes = unsafe {
            let buffer = page.0.as_ptr();
            let length = bindings::met_device_attribute_show(self.device, file, buffer);
            core::slice::from_raw_parts(buffer, usize::try_from(length).ok()?.min(PAGE_SIZE))
        };
        Some(take(core::str::from_utf8(bytes).ok()?.trim()))
    }
}

/// The device of a PMU, which cannot go away while it is listed.
struct Entry {
    device: *mut bindings::device,
    handle: PmuHandle,
}

// SAFETY: A device is not tied to a thread.
unsafe impl Send for Entry {}

#[derive(Clone, Copy)]
pub(crate) enum Notice {
    /// A PMU has come or gone. This is told under perf's list lock.
    Pmus,
    /// [`Bus::mend`] may have something to do.
    Counters,
}

pub(super) type Listener = KBox<dyn Fn(Notice) + Send>;

#[repr(C)]
struct Interface {
    raw: Opaque<bindings::subsys_interface>,
    entries: Pin<KBox<Mutex<KVec<Entry>>>>,
    alarm: Arc<Work<Alarm>>,
}

/// The list of all PMUs.
///
/// # Invariants
///
/// The interface is registered.
pub(crate) struct Bus(KBox<Interface>);

// SAFETY: The driver core locks the interface, and the rest is `Send`.
unsafe impl Send for Bus {}
// SAFETY: The driver core locks the interface, and the rest has its own locks.
unsafe impl Sync for Bus {}

impl Bus {
    pub(crate) fn new() -> Result<Self> {
        let interface = Interface {
            raw: Opaque::new(bindings::subsys_interface {
                name: c"met".as_char_ptr(),
                add_dev: Some(Interface::add),
                remove_dev: Some(Interface::remove),
                ..Default::default()
            }),
            entries: KBox::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?,
            alarm: Work::new(Alarm(KBox::pin_init(new_mutex!(None), GFP_KERNEL)?))?,
        };
        let interface = KBox::new(interface, GFP_KERNEL)?;
        // SAFETY: The interface stays in its box until `drop` has unregistered it.
        to_result(unsafe { bindings::met_perf_watch_bus(interface.raw.get()) })?;
        Ok(Self(interface))
    }

    pub(crate) fn listen(&self, listener: Option<Listener>) {
        *self.0.alarm.0.lock() = listener;
    }

    /// Restarts the counters that others' events have disturbed.
    pub(crate) fn mend(&self) {
        let entries = self.0.entries.lock();
        entries.iter().for_each(|entry| entry.handle.mend());
    }

    /// Visits each PMU, until `visit` fails.
    pub(crate) fn for_each<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&BusPmu<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let page = RefCell::new(Page::new()?);
        self.0.entries.lock().iter().try_for_each(|entry| {
            visit(&BusPmu {
                device: entry.device,
                // SAFETY: The device is listed.
                pmu: unsafe { bindings::met_perf_pmu_of(entry.device) },
                handle: &entry.handle,
                page: &page,
            })
        })
    }
}

impl Drop for Bus {
    fn drop(&mut self) {
        // Unregistering calls `remove` for the devices too, though they stay.
        for entry in self.0.entries.lock().drain_all() {
            // SAFETY: A removal of this device would wait for the lock.
            unsafe { entry.handle.revoke(false) };
        }
        // SAFETY: The type invariant.
        unsafe { bindings::subsys_interface_unregister(self.0.raw.get()) };
    }
}

impl Interface {
    /// # Safety
    ///
    /// `device` must be a PMU's, and `interface` must start a live `Self`.
    unsafe extern "C" fn add(
        device: *mut bindings::device,
        interface: *mut bindings::subsys_interface,
    ) -> c_int {
        // SAFETY: The caller's promise.
        let this = unsafe { &*interface.cast::<Self>() };
        let mut entries = this.entries.lock();
        if entries.iter().all(|entry| entry.device != device) {
            // SAFETY: The caller's promise. If the handle is kept, `remove` revokes it.
            let handle =
                unsafe { PmuHandle::new(bindings::met_perf_pmu_of(device), this.alarm.clone()) };
            let listed =
                handle.and_then(|handle| Ok(entries.push(Entry { device, handle }, GFP_KERNEL)?));
            if listed.is_err() {
                pr_warn!("out of memory: a PMU cannot be sampled\n");
            }
        }
        drop(entries);
        this.alarm.tell(Notice::Pmus);
        0
    }

    /// # Safety
    ///
    /// As for `add`.
    unsafe extern "C" fn remove(
        device: *mut bindings::device,
        interface: *mut bindings::subsys_interface,
    ) {
        // SAFETY: The caller's promise.
        let this = unsafe { &*interface.cast::<Self>() };
        let mut entries = this.entries.lock();
        let index = entries.iter().position(|entry| entry.device == device);
        let entry = index.and_then(|index| entries.remove(index).ok());
        drop(entries);
        if let Some(entry) = entry {
            // SAFETY: This is the removal of its device, or else the entry came while the bus
            // was dropped, and so has no counters.
            unsafe { entry.handle.revoke(true) };
        }
        this.alarm.tell(Notice::Pmus);
    }
}
