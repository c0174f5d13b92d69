// SPDX-License-Identifier: GPL-2.0

//! The buffer that a sampling event writes to.

use crate::{attr::Attr, Event};
use std::os::fd::AsRawFd;

const PAGE: usize = 4096;
const SIZE: usize = 257 * PAGE;
/// The offset of `data_head` in the first page.
const HEAD: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Record {
    Sample { address: u64, period: u64 },
    Throttle,
    Unthrottle,
}

/// An event that takes samples. Its buffer must not fill up.
pub struct Sampler {
    pub event: Event,
    pages: *mut u8,
}

impl Sampler {
    /// For the calling thread.
    pub fn open(attr: Attr, period: u64) -> Result<Self, i32> {
        Event::open_raw(attr.sampling(period), 0, -1, None).map(Self::map)
    }

    /// For an event whose attributes are from [`Attr::sampling`].
    pub fn map(event: Event) -> Self {
        let (access, fd) = (libc::PROT_READ | libc::PROT_WRITE, event.as_raw_fd());
        // SAFETY: The mapping is a new one.
        let pages =
            unsafe { libc::mmap(std::ptr::null_mut(), SIZE, access, libc::MAP_SHARED, fd, 0) };
        assert_ne!(pages, libc::MAP_FAILED);
        Self {
            event,
            pages: pages.cast(),
        }
    }

    pub fn records(&self) -> Vec<Record> {
        // SAFETY: The kernel has written the data up to the head, and writes there no more.
        let mut data = unsafe {
            let head = self.pages.add(HEAD).cast::<u64>().read_volatile() as usize;
            assert!(head < SIZE - 2 * PAGE, "the buffer is full");
            std::slice::from_raw_parts(self.pages.add(PAGE), head)
        };
        let mut records = Vec::new();
        while !data.is_empty() {
            let word = |index: usize| u64::from_ne_bytes(*data[8 * index..].first_chunk().unwrap());
            records.push(match u32::from_ne_bytes(*data.first_chunk().unwrap()) {
                5 => Record::Throttle,
                6 => Record::Unthrottle,
                9 => Record::Sample {
                    address: word(1),
                    period: word(2),
                },
                other => panic!("a record of type {other}"),
            });
            data = &data[u16::from_ne_bytes([data[6], data[7]]).into()..];
        }
        records
    }

    /// The period of each sample.
    pub fn periods(&self) -> Vec<u64> {
        let period = |record| match record {
            Record::Sample { period, .. } => Some(period),
            _ => None,
        };
        self.records().into_iter().filter_map(period).collect()
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        // SAFETY: `map` mapped it, and no slice of it is left.
        unsafe { libc::munmap(self.pages.cast(), SIZE) };
    }
}
