// SPDX-License-Identifier: GPL-2.0

//! The functions of `runtime.c`, and what `core` and `alloc` expect of a program.

use crate::{ffi::*, pr_emerg, sync::LockClassKey};
use core::{
    alloc::{GlobalAlloc, Layout},
    panic::PanicInfo,
};

extern "C" {
    fn met_runtime_alloc(size: usize) -> *mut u8;
    pub(crate) fn met_runtime_free(memory: *mut c_void);
    pub(crate) fn met_runtime_mutex_new(name: *const c_char, key: *mut LockClassKey)
        -> *mut c_void;
    pub(crate) fn met_runtime_mutex_lock(mutex: *mut c_void);
    pub(crate) fn met_runtime_mutex_unlock(mutex: *mut c_void);
    pub(crate) fn met_runtime_print(level: u8, text: *const c_char, length: c_int);
    fn met_runtime_bug() -> !;
}

struct Kvmalloc;

// SAFETY: `kvmalloc` aligns to eight bytes, and a size that is a power of two to itself, up to
// the smallest page.
unsafe impl GlobalAlloc for Kvmalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = match layout.align() {
            ..=8 => layout.size(),
            9..=4096 => layout.pad_to_align().size().next_power_of_two(),
            _ => return core::ptr::null_mut(),
        };
        // SAFETY: No preconditions.
        unsafe { met_runtime_alloc(size) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: The caller got it from `alloc`.
        unsafe { met_runtime_free(memory.cast()) };
    }
}

#[global_allocator]
static ALLOCATOR: Kvmalloc = Kvmalloc;

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    pr_emerg!("{info}\n");
    // SAFETY: No preconditions.
    unsafe { met_runtime_bug() }
}
