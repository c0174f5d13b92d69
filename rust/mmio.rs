// SPDX-License-Identifier: GPL-2.0

//! Memory-mapped registers that can be kept in reference-counted data.

use super::{bindings, platform::Device};
use kernel::{error::from_err_ptr, prelude::*, str::CString, sync::Arc};

/// # Invariants
///
/// `base` is from `met_mmio_map` for `resource` and `size`, and is aligned to eight.
struct Mapping {
    base: *mut c_void,
    size: usize,
    resource: bindings::met_resource,
    /// What `/proc/iomem` shows.
    _name: CString,
}

// SAFETY: A mapping is the same on every CPU.
unsafe impl Send for Mapping {}
// SAFETY: The structure never changes.
unsafe impl Sync for Mapping {}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { bindings::met_mmio_unmap(&self.resource, self.base) };
    }
}

/// A claimed and mapped register block, accessed without barriers.
///
/// An offset that is outside the block or not aligned is a bug in the driver. It gets a warning,
/// and no access.
pub(crate) struct Registers(Arc<Mapping>);

/// A register of type `T` that is read often, so its offset is checked only once.
///
/// # Invariants
///
/// `address` is aligned, and lies in the mapping.
pub(crate) struct Register<T> {
    address: *mut T,
    _mapping: Arc<Mapping>,
}

// SAFETY: A mapping is the same on every CPU.
unsafe impl<T> Send for Register<T> {}

impl Register<u32> {
    #[inline]
    pub(crate) fn read(&self) -> u32 {
        // SAFETY: The type invariant.
        unsafe { bindings::met_readl_relaxed(self.address.cast()) }
    }
}

impl Register<u64> {
    #[inline]
    pub(crate) fn read(&self) -> u64 {
        // SAFETY: The type invariant.
        unsafe { bindings::met_readq_relaxed(self.address.cast()) }
    }
}

impl Registers {
    /// Maps the device's `index`th memory resource, which must have at least `size` bytes.
    pub(crate) fn map(device: &Device, index: u32, size: usize) -> Result<Self> {
        let resource = device.memory(index).ok_or(ENXIO)?;
        if resource.size < size as u64 {
            return Err(ERANGE);
        } else if resource.start % 8 != 0 {
            return Err(EINVAL);
        }
        let name = device.name().to_cstring()?;
        // SAFETY: The range is the device's, and the result keeps the name until it is unmapped.
        let base = unsafe { bindings::met_mmio_map(&resource, size, name.as_char_ptr()) };
        let mapping = Mapping {
            base: from_err_ptr(base)?,
            size,
            resource,
            _name: name,
        };
        Ok(Self(Arc::new(mapping, GFP_KERNEL)?))
    }

    pub(crate) fn register<T>(&self, offset: usize) -> Option<Register<T>> {
        const { assert!(size_of::<T>() == 4 || size_of::<T>() == 8) };
        Some(Register {
            address: self.address::<T>(offset)?.cast(),
            _mapping: self.0.clone(),
        })
    }

    /// The address of a `T` that is aligned and lies within the mapping.
    #[inline(always)]
    fn address<T>(&self, offset: usize) -> Option<*mut c_void> {
        let last_byte = size_of::<T>() - 1;
        if offset & last_byte == 0 && (offset | last_byte) < self.0.size {
            return Some(self.0.base.wrapping_byte_add(offset));
        }
        // SAFETY: No preconditions.
        unsafe { bindings::met_warn_no_register(offset) };
        None
    }

    #[inline]
    pub(crate) fn read32(&self, offset: usize) -> Option<u32> {
        // SAFETY: `address` has checked it.
        Some(unsafe { bindings::met_readl_relaxed(self.address::<u32>(offset)?) })
    }

    #[inline]
    pub(crate) fn write32(&self, offset: usize, value: u32) {
        if let Some(at) = self.address::<u32>(offset) {
            // SAFETY: `address` has checked it.
            unsafe { bindings::met_writel_relaxed(value, at) };
        }
    }

    #[inline]
    pub(crate) fn write64(&self, offset: usize, value: u64) {
        if let Some(at) = self.address::<u64>(offset) {
            // SAFETY: `address` has checked it.
            unsafe { bindings::met_writeq_relaxed(value, at) };
        }
    }
}
