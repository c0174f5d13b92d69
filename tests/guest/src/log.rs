// SPDX-License-Identifier: GPL-2.0

//! The kernel's log.

use crate::system::errno;
use std::{
    cell::RefCell,
    fs::File,
    io::{Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
};

/// The lines that the kernel logs from some moment on.
pub struct Log {
    kmsg: File,
    lines: RefCell<Vec<String>>,
}

impl Log {
    pub fn from_now() -> Self {
        let mut kmsg = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open("/dev/kmsg")
            .unwrap();
        kmsg.seek(SeekFrom::End(0)).unwrap();
        Self {
            kmsg,
            lines: RefCell::default(),
        }
    }

    pub fn containing(&self, text: &str) -> Vec<String> {
        let (mut record, mut lines) = ([0; 8192], self.lines.borrow_mut());
        loop {
            match (&self.kmsg).read(&mut record).map_err(errno) {
                Ok(length) => lines.extend(
                    String::from_utf8_lossy(&record[..length])
                        .lines()
                        .next()
                        .and_then(|line| line.split_once(';'))
                        .map(|(_, text)| text.to_owned()),
                ),
                Err(libc::EPIPE) => {}
                Err(_) => {
                    return lines
                        .iter()
                        .filter(|line| line.contains(text))
                        .cloned()
                        .collect()
                }
            }
        }
    }

    #[track_caller]
    pub fn assert_no_complaint(&self) {
        let complaints = ["WARNING:", "BUG:", "nobody cared"].map(|text| self.containing(text));
        assert_eq!(complaints.concat(), [""; 0]);
    }
}
