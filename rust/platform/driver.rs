// SPDX-License-Identifier: GPL-2.0

//! Registering a platform driver, and the tables of the devices that it is for.

use super::Device;
use crate::rust::bindings;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    types::Opaque,
};

/// How firmware names a kind of device.
pub(crate) enum Id {
    /// By `compatible`.
    Of(&'static CStr),
    Acpi(&'static CStr),
}

/// IDs, each with what the driver knows about such a device.
pub(crate) type IdTable<V> = &'static [(Id, V)];

/// Makes an [`IdTable`] of rows such as `Of("arm,dsu-pmu") => value`, and gives the module the
/// aliases by which udev loads it. modpost's way to those differs between kernels.
macro_rules! device_table {
    (@aliases Of $id:literal) => {
        concat!("alias=of:N*T*C", $id, "\0alias=of:N*T*C", $id, "C*\0")
    };
    (@aliases Acpi $id:literal) => {
        concat!("alias=acpi*:", $id, ":*\0")
    };
    ($($kind:ident($id:literal) => $variant:expr),+ $(,)?) => {{
        const ALIASES: &str =
            concat!($($crate::rust::platform::device_table!(@aliases $kind $id)),+);

        #[allow(unsafe_code)]
        #[link_section = ".modinfo"]
        #[used(compiler)]
        static MODINFO: [u8; ALIASES.len()] = *ALIASES.as_bytes().first_chunk().unwrap();

        &[$(($crate::rust::platform::Id::$kind(
            match ::core::ffi::CStr::from_bytes_with_nul(concat!($id, "\0").as_bytes()) {
                Ok(id) => id,
                Err(_) => panic!("an ID has a NUL"),
            }
        ), $variant)),+]
    }};
}
pub(crate) use device_table;

/// A platform driver.
pub(crate) trait Driver: Send + Sync + 'static {
    type Variant: 'static;
    /// What it keeps for a device until it lets go of that.
    type Data: Send + 'static;

    const NAME: &'static CStr;
    const IDS: IdTable<Self::Variant>;

    fn probe(&self, device: &Device, variant: &'static Self::Variant) -> Result<Self::Data>;
}

#[repr(C)]
struct Registered<T> {
    raw: Opaque<bindings::met_platform_driver>,
    /// Each of these ends with an empty entry.
    of: KVec<bindings::of_device_id>,
    acpi: KVec<bindings::acpi_device_id>,
    driver: T,
}

/// A driver that takes devices until it is dropped. It has no `bind` and `unbind` files.
///
/// # Invariants
///
/// The driver is registered.
pub(crate) struct Registration<T: Driver>(KBox<Registered<T>>);

// SAFETY: The driver core does its own locking, the tables never change, and `T` is `Send`.
unsafe impl<T: Driver> Send for Registration<T> {}
// SAFETY: There are no methods on `&Registration`.
unsafe impl<T: Driver> Sync for Registration<T> {}

fn copy_id(field: &mut [u8], id: &CStr) -> Result {
    let id = id.to_bytes_with_nul();
    field.get_mut(..id.len()).ok_or(EINVAL)?.copy_from_slice(id);
    Ok(())
}

impl<T: Driver> Registration<T> {
    pub(crate) fn new(driver: T) -> Result<Self> {
        let rows = T::IDS.len() + 1;
        let mut of = KVec::from_elem(bindings::of_device_id::default(), rows, GFP_KERNEL)?;
        let mut acpi = KVec::from_elem(bindings::acpi_device_id::default(), rows, GFP_KERNEL)?;
        let (mut free_of, mut free_acpi) = (of.iter_mut(), acpi.iter_mut());
        for (id, _) in T::IDS {
            match id {
                Id::Of(id) => copy_id(&mut free_of.next().ok_or(EINVAL)?.compatible, id)?,
                Id::Acpi(id) => copy_id(&mut free_acpi.next().ok_or(EINVAL)?.id, id)?,
            }
        }

        let raw = Opaque::zeroed();
        let this = KBox::new(
            Registered {
                raw,
                of,
                acpi,
                driver,
            },
            GFP_KERNEL,
        )?;
        // SAFETY: The name is static, and the rest stays in its box until `drop` has
        // unregistered the driver.
        to_result(unsafe {
            let (name, of, acpi) = (T::NAME.as_char_ptr(), this.of.as_ptr(), this.acpi.as_ptr());
            bindings::met_platform_register(this.raw.get(), name, of, acpi, Some(Self::probe))
        })?;
        Ok(Self(this))
    }

    /// # Safety
    ///
    /// `raw` must be a device that is being bound to a `Registered<T>`.
    unsafe extern "C" fn probe(raw: *mut bindings::platform_device) -> c_int {
        // SAFETY: The caller's promise.
        let (this, device) = unsafe {
            let this = bindings::met_platform_driver_of(raw).cast::<Registered<T>>();
            (&*this, Device::get(raw))
        };
        from_result(|| {
            let variant = device.look_up(T::IDS).ok_or(ENODEV)?;
            let data = KBox::new(this.driver.probe(&device, variant)?, GFP_KERNEL)?;
            let data = KBox::into_raw(data).cast();
            // SAFETY: The device is being bound, and passes `data` to `release` just once.
            Ok(unsafe { bindings::met_platform_on_unbind(raw, Some(Self::release), data) })
        })
    }

    /// # Safety
    ///
    /// `data` must be from `probe`, and not be used again.
    unsafe extern "C" fn release(data: *mut c_void) {
        // SAFETY: The caller's promise.
        drop(unsafe { KBox::<T::Data>::from_raw(data.cast()) });
    }
}

impl<T: Driver> Drop for Registration<T> {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { bindings::met_platform_unregister(self.0.raw.get()) };
    }
}

/// Visits the devices in `table`, bound or not, in the order in which firmware lists them.
pub(crate) fn for_each_described<V>(table: IdTable<V>, mut visit: impl FnMut(&Device)) {
    type Visitor<'a> = &'a mut dyn FnMut(&Device);

    /// # Safety
    ///
    /// `device` must be alive, and `data` point to a `Visitor` that nothing else uses.
    unsafe extern "C" fn call(device: *mut bindings::platform_device, data: *mut c_void) {
        // SAFETY: The caller's promise.
        unsafe { (*data.cast::<Visitor<'_>>())(&Device::get(device)) };
    }

    let mut visitor: Visitor<'_> = &mut |device| {
        if device.look_up(table).is_some() {
            visit(device);
        }
    };
    // SAFETY: `visitor` outlives the call.
    unsafe { bindings::met_platform_for_each(Some(call), (&raw mut visitor).cast()) };
}
