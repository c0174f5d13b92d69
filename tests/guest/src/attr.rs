// SPDX-License-Identifier: GPL-2.0

//! `struct perf_event_attr`. The crates that have it lack 32-bit Arm and big-endian machines.

pub const HARDWARE: u32 = 0;
pub const SOFTWARE: u32 = 1;
pub const TRACEPOINT: u32 = 2;
pub const CACHE: u32 = 3;
pub const RAW: u32 = 4;

pub const READ_TIMES: u64 = 0b11;
pub const READ_GROUP: u64 = 1 << 3;

const SAMPLE_IP: u64 = 1 << 0;
pub const SAMPLE_READ: u64 = 1 << 4;
const SAMPLE_PERIOD: u64 = 1 << 8;

/// The one-bit fields, by their place.
#[derive(Clone, Copy)]
pub enum Flag {
    Disabled = 0,
    Inherit = 1,
    Pinned = 2,
    Exclusive = 3,
    ExcludeUser = 4,
    ExcludeKernel = 5,
    ExcludeIdle = 7,
    /// Makes the period a frequency.
    Frequency = 10,
}

/// The structure's second version.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Attr {
    perf_type: u32,
    size: u32,
    config: u64,
    pub sample_period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    flags: u64,
    unused: [u32; 2],
    more_config: [u64; 2],
}

impl Attr {
    pub fn new(perf_type: u32, config: [u64; 3]) -> Self {
        Self {
            perf_type,
            size: size_of::<Self>() as u32,
            config: config[0],
            more_config: [config[1], config[2]],
            ..Self::default()
        }
    }

    pub fn set(&mut self, flag: Flag, value: bool) {
        // C fills a word with bit fields from its first byte on.
        let bit = match cfg!(target_endian = "big") {
            true => 63 - flag as u32,
            false => flag as u32,
        };
        self.flags = (self.flags & !(1 << bit)) | (u64::from(value) << bit);
    }

    /// Makes it sample the address and the period.
    pub fn sampling(mut self, period: u64) -> Self {
        (self.sample_period, self.sample_type) = (period, SAMPLE_IP | SAMPLE_PERIOD);
        self
    }

    pub fn with(mut self, flag: Flag) -> Self {
        self.set(flag, true);
        self
    }
}
