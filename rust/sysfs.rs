// SPDX-License-Identifier: GPL-2.0

//! Directories and text files below `/sys/kernel`.

use super::bindings;
use core::{fmt, ptr::NonNull};
use kernel::{error::to_result, prelude::*, str::CString, sync::LockClassKey, types::Opaque};

pub(crate) const PAGE_SIZE: usize = bindings::met_PAGE_SIZE;

/// Whether the task that reads or writes a file is root.
pub(crate) fn caller_is_root() -> bool {
    // SAFETY: No preconditions.
    unsafe { bindings::met_caller_is_root() }
}

/// What a file does.
pub(crate) trait Contents: Send + Sync {
    /// The file's permission bits.
    fn mode(&self) -> u16;
    /// Text that exceeds a page makes the read fail with `EFBIG`.
    fn show(&self, out: &mut dyn fmt::Write) -> fmt::Result;
    /// Takes one write, which sysfs cuts off after a page.
    fn store(&self, text: &[u8]) -> Result;
}

/// Runs the body of a `show` callback and returns its result.
///
/// # Safety
///
/// `page` must be writable for a page.
pub(super) unsafe fn show_into(
    page: *mut c_char,
    show: impl FnOnce(&mut dyn fmt::Write) -> fmt::Result,
) -> isize {
    let mut out = PageWriter { page, length: 0 };
    match show(&mut out) {
        Ok(()) => out.length as isize,
        Err(_) => EFBIG.to_errno() as isize,
    }
}

/// # Invariants
///
/// `page` is writable for a page, and `length` is less than that, as sysfs wants it.
struct PageWriter {
    page: *mut c_char,
    length: usize,
}

impl fmt::Write for PageWriter {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.len() >= PAGE_SIZE - self.length {
            return Err(fmt::Error);
        }
        // SAFETY: The type invariant, and the text fits.
        unsafe {
            self.page
                .add(self.length)
                .copy_from(text.as_ptr(), text.len())
        };
        self.length += text.len();
        Ok(())
    }
}

/// A file's C structure `T`, with the name that it points to.
#[repr(C)]
pub(super) struct Attribute<T> {
    pub(super) raw: Opaque<T>,
    _name: CString,
}

impl<T> Attribute<T> {
    /// # Safety
    ///
    /// `T` must start with a `struct attribute`.
    pub(super) unsafe fn new(name: CString, mode: u16, class: Pin<&'static LockClassKey>) -> Self {
        let raw = Opaque::<T>::zeroed();
        // SAFETY: The caller's promise. The name's text does not move with it.
        unsafe {
            let (name, class) = (name.as_char_ptr(), class.as_ptr().cast());
            bindings::met_attribute_init(raw.get().cast(), name, mode, class);
        }
        Self { raw, _name: name }
    }
}

/// A directory. It disappears with the last of its handles, files and subdirectories.
///
/// # Invariants
///
/// It owns a reference to a kobject from `kobject_create_and_add`.
pub(crate) struct Directory(NonNull<bindings::kobject>);

// SAFETY: The kobject functions do their own locking.
unsafe impl Send for Directory {}
// SAFETY: The kobject functions do their own locking.
unsafe impl Sync for Directory {}

impl Directory {
    /// Creates `/sys/kernel/NAME`.
    pub(crate) fn in_kernel(name: &CStr) -> Result<Self> {
        // SAFETY: `kernel_kobj` is set at boot and never freed.
        unsafe { Self::create(name, bindings::kernel_kobj) }
    }

    pub(crate) fn subdirectory(&self, name: &CStr) -> Result<Self> {
        // SAFETY: The type invariant.
        unsafe { Self::create(name, self.0.as_ptr()) }
    }

    /// # Safety
    ///
    /// `parent` must be alive.
    unsafe fn create(name: &CStr, parent: *mut bindings::kobject) -> Result<Self> {
        // SAFETY: The caller's promise. The name is copied.
        let kobject = unsafe { bindings::kobject_create_and_add(name.as_char_ptr(), parent) };
        NonNull::new(kobject).map(Self).ok_or(ENOMEM)
    }

    /// Creates a file. One whose callbacks remove other files needs a lock `class` apart
    /// from theirs.
    pub(crate) fn file(
        &self,
        name: &CStr,
        class: Pin<&'static LockClassKey>,
        contents: impl Contents + 'static,
    ) -> Result<File> {
        // SAFETY: A `struct kobj_attribute` starts with its attribute.
        let attribute = unsafe { Attribute::new(name.to_cstring()?, contents.mode(), class) };
        let contents = KBox::new(contents, GFP_KERNEL)?;
        let entry = KBox::new(
            Entry {
                attribute,
                contents,
            },
            GFP_KERNEL,
        )?;

        let (directory, raw) = (self.0.as_ptr(), entry.attribute.raw.get());
        // SAFETY: The directory is alive. The result owns the entry, and removes the file
        // before freeing it.
        unsafe {
            let (show, store) = (Entry::show, Entry::store);
            to_result(bindings::met_sysfs_create_file(
                directory,
                raw,
                Some(show),
                Some(store),
            ))?;
            bindings::kobject_get(directory);
        }
        Ok(File {
            entry,
            directory: Self(self.0),
        })
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // SAFETY: The type invariant.
        unsafe { bindings::kobject_put(self.0.as_ptr()) };
    }
}

#[repr(C)]
struct Entry {
    attribute: Attribute<bindings::kobj_attribute>,
    contents: KBox<dyn Contents>,
}

impl Entry {
    /// # Safety
    ///
    /// `raw` must start a live `Entry`, and `page` must be writable for a page.
    unsafe extern "C" fn show(
        _: *mut bindings::kobject,
        raw: *mut bindings::kobj_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: The caller's promise.
        unsafe {
            let this = &*raw.cast::<Self>();
            show_into(page, |out| this.contents.show(out))
        }
    }

    /// # Safety
    ///
    /// `raw` must start a live `Entry`, and `text` must be readable for `length` bytes.
    unsafe extern "C" fn store(
        _: *mut bindings::kobject,
        raw: *mut bindings::kobj_attribute,
        text: *const c_char,
        length: usize,
    ) -> isize {
        // SAFETY: The caller's promise.
        let (this, text) = unsafe {
            (
                &*raw.cast::<Self>(),
                core::slice::from_raw_parts(text, length),
            )
        };
        match this.contents.store(text) {
            Ok(()) => length as isize,
            Err(error) => error.to_errno() as isize,
        }
    }
}

/// A file. Dropping it removes it, and waits for its readers and writers.
pub(crate) struct File {
    entry: KBox<Entry>,
    directory: Directory,
}

// SAFETY: The attribute is not changed after its creation, and the contents are `Send`.
unsafe impl Send for File {}
// SAFETY: There are no methods on `&File`.
unsafe impl Sync for File {}

impl Drop for File {
    fn drop(&mut self) {
        let directory = self.directory.0.as_ptr();
        // SAFETY: `Directory::file` created this file in this directory.
        unsafe { bindings::met_sysfs_remove_file(directory, self.entry.attribute.raw.get()) };
    }
}
