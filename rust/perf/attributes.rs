// SPDX-License-Identifier: GPL-2.0

//! The files in a PMU's sysfs directory.

use crate::rust::{bindings, sysfs};
use core::{fmt, ptr};
use kernel::{prelude::*, static_lock_class, str::CString};

/// Where a file goes.
#[derive(Clone, Copy)]
pub(crate) enum SysfsGroup {
    Top,
    Events,
    Format,
}

const GROUPS: usize = 3;

impl SysfsGroup {
    pub(super) fn directory(self) -> Option<&'static CStr> {
        match self {
            Self::Top => None,
            Self::Events => Some(c"events"),
            Self::Format => Some(c"format"),
        }
    }
}

type Show = dyn Fn(&mut dyn fmt::Write) -> fmt::Result + Send + Sync;

#[repr(C)]
struct File {
    attribute: sysfs::Attribute<bindings::device_attribute>,
    text: KBox<Show>,
}

impl File {
    /// # Safety
    ///
    /// `raw` must start a live `File`, and `page` must be writable for a page.
    unsafe extern "C" fn show(
        _: *mut bindings::device,
        raw: *mut bindings::device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: The caller's promise.
        unsafe {
            let this = &*raw.cast::<Self>();
            sysfs::show_into(page, |out| {
                (this.text)(out).and_then(|()| out.write_char('\n'))
            })
        }
    }
}

/// The read-only files of a PMU.
#[derive(Default)]
pub(crate) struct Attributes {
    files: [KVec<KBox<File>>; GROUPS],
    /// The rest points to the files, in the null-terminated lists that sysfs wants.
    lists: [KVec<*mut bindings::attribute>; GROUPS],
    groups: KVec<bindings::attribute_group>,
    table: KVec<*const bindings::attribute_group>,
}

// SAFETY: The pointers are into the allocations that it owns, and the closures are `Send`.
unsafe impl Send for Attributes {}
// SAFETY: `&Attributes` changes nothing, and the closures are `Sync`.
unsafe impl Sync for Attributes {}

impl Attributes {
    /// Adds a file of one line, which `text` writes at each read.
    pub(crate) fn add(
        &mut self,
        group: SysfsGroup,
        name: &str,
        text: impl Fn(&mut dyn fmt::Write) -> fmt::Result + Send + Sync + 'static,
    ) -> Result {
        let name = CString::try_from_fmt(format_args!("{name}"))?;
        // SAFETY: A `struct device_attribute` starts with its attribute, and nothing else uses it.
        let attribute = unsafe {
            let attribute = sysfs::Attribute::new(name, 0o444, static_lock_class!());
            bindings::met_device_attribute_set_show(attribute.raw.get(), Some(File::show));
            attribute
        };
        let text = KBox::new(text, GFP_KERNEL)?;
        let file = KBox::new(File { attribute, text }, GFP_KERNEL)?;
        Ok(self.files[group as usize].push(file, GFP_KERNEL)?)
    }

    /// Makes the table. It comes once, after the last `add`.
    pub(super) fn finish(&mut self) -> Result {
        for group in [SysfsGroup::Top, SysfsGroup::Events, SysfsGroup::Format] {
            let list = &mut self.lists[group as usize];
            for file in &self.files[group as usize] {
                list.push(file.attribute.raw.get().cast(), GFP_KERNEL)?;
            }
            list.push(ptr::null_mut(), GFP_KERNEL)?;
            let mut raw = bindings::attribute_group {
                name: group.directory().map_or(ptr::null(), CStr::as_char_ptr),
                ..Default::default()
            };
            // SAFETY: The group is ours alone.
            unsafe { bindings::met_group_set_files(&mut raw, list.as_mut_ptr()) };
            self.groups.push(raw, GFP_KERNEL)?;
        }
        for group in Iterator::chain(self.groups.iter().map(ptr::from_ref), [ptr::null()]) {
            self.table.push(group, GFP_KERNEL)?;
        }
        Ok(())
    }

    /// For `pmu.attr_groups`, which the kernel only reads.
    pub(super) fn table(&self) -> *mut *const bindings::attribute_group {
        self.table.as_ptr().cast_mut()
    }
}
