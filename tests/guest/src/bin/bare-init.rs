// SPDX-License-Identifier: GPL-2.0

//! What `tests/guest/init` does, for a guest that has no shell. `/command` is a list of words.

use guest::system::read;
use std::{ffi::CStr, fs, process::Command};

fn mount(kind: &CStr, place: &CStr) {
    fs::create_dir_all(place.to_str().unwrap()).unwrap();
    // SAFETY: The strings outlive the call.
    let result = unsafe {
        libc::mount(
            kind.as_ptr(),
            place.as_ptr(),
            kind.as_ptr(),
            0,
            std::ptr::null(),
        )
    };
    assert_eq!(result, 0, "cannot mount {place:?}");
}

fn main() {
    mount(c"devtmpfs", c"/dev");
    mount(c"proc", c"/proc");
    mount(c"sysfs", c"/sys");
    mount(c"tracefs", c"/sys/kernel/tracing");

    let command = read("/command");
    let words: Vec<_> = command.split_whitespace().collect();
    println!("\nlab: begin");
    let status = Command::new(words[0]).args(&words[1..]).status().unwrap();
    println!("lab: status {}", status.code().unwrap_or(-1));
    // SAFETY: No preconditions. QEMU ends at a reboot.
    unsafe {
        libc::tcdrain(1);
        libc::reboot(libc::RB_AUTOBOOT);
    }
}
