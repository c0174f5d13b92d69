// SPDX-License-Identifier: GPL-2.0

//! `perf_event_open`.

use crate::{
    attr::{Attr, Flag, READ_GROUP, READ_TIMES, SAMPLE_READ, SOFTWARE, TRACEPOINT},
    system::errno,
    Pmu,
};
use std::{
    fs::File,
    io::Read,
    os::fd::{AsRawFd, FromRawFd, RawFd},
};

const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;

/// The attributes of an enabled event that is read with its times.
pub fn attr(perf_type: u32, config: [u64; 3]) -> Attr {
    let mut attr = Attr::new(perf_type, config);
    attr.read_format = READ_TIMES;
    attr
}

pub fn cpu_clock() -> Attr {
    attr(SOFTWARE, [0; 3])
}

/// A tracepoint such as `met/mp_dsu`.
pub fn tracepoint(name: &str) -> Attr {
    let id = crate::system::read(format!("{}/events/{name}/id", crate::trace::TOP));
    attr(TRACEPOINT, [id.parse().unwrap(), 0, 0])
}

/// Makes a leader's reads, and its samples if it has a period, give the whole group.
pub fn reading_group(mut attr: Attr, period: u64) -> Attr {
    attr.read_format |= READ_GROUP;
    attr.sample_period = period;
    attr.sample_type = if period > 0 { SAMPLE_READ } else { 0 };
    attr
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}

#[derive(Debug)]
pub struct Event(File);

impl Event {
    /// Returns the errno if it is refused.
    pub fn open_raw(
        mut attr: Attr,
        pid: i32,
        cpu: i32,
        leader: Option<&Self>,
    ) -> Result<Self, i32> {
        let leader = leader.map_or(-1, |leader| leader.0.as_raw_fd());
        // SAFETY: `attr` has its true size, and a descriptor that is returned is new.
        unsafe {
            match libc::syscall(
                libc::SYS_perf_event_open,
                &raw mut attr,
                pid,
                cpu,
                leader,
                CLOSE_ON_EXEC,
            ) {
                fd @ 0.. => Ok(Self(File::from_raw_fd(fd as RawFd))),
                _ => Err(errno(std::io::Error::last_os_error())),
            }
        }
    }

    /// Opens an event on the PMU's home CPU.
    pub fn try_with(
        pmu: &Pmu,
        config: [u64; 3],
        leader: Option<&Self>,
        adjust: impl FnOnce(&mut Attr),
    ) -> Result<Self, i32> {
        let mut attr = attr(pmu.perf_type(), config);
        adjust(&mut attr);
        Self::open_raw(attr, -1, pmu.home() as i32, leader)
    }

    pub fn try_open(pmu: &Pmu, event: u64, leader: Option<&Self>) -> Result<Self, i32> {
        Self::try_with(pmu, [event, 0, 0], leader, |_| {})
    }

    #[track_caller]
    pub fn open(pmu: &Pmu, event: u64) -> Self {
        Self::try_open(pmu, event, None).unwrap()
    }

    #[track_caller]
    pub fn pinned(pmu: &Pmu, event: u64) -> Self {
        Self::try_with(pmu, [event, 0, 0], None, |attr| {
            attr.set(Flag::Pinned, true)
        })
        .unwrap()
    }

    /// A group whose first member leads it and reads it.
    #[track_caller]
    pub fn group(pmu: &Pmu, events: &[u64]) -> Vec<Self> {
        let mut group = vec![Self::try_with(pmu, [events[0], 0, 0], None, |attr| {
            *attr = reading_group(*attr, 0)
        })
        .unwrap()];
        for &event in &events[1..] {
            group.push(Self::try_open(pmu, event, Some(&group[0])).unwrap());
        }
        group
    }

    /// The words that a read gives, which are none if the event is in the error state.
    pub fn words(&self) -> Vec<u64> {
        let mut bytes = [0; 512];
        let length = self.read_into(&mut bytes);
        bytes[..length]
            .chunks(8)
            .map(|word| u64::from_ne_bytes(word.try_into().unwrap()))
            .collect()
    }

    pub fn read_into(&self, bytes: &mut [u8]) -> usize {
        (&self.0).read(bytes).unwrap_or(0)
    }

    #[track_caller]
    pub fn read(&self) -> Reading {
        let [count, enabled, running] = self.words()[..] else {
            panic!("the event has no count")
        };
        Reading {
            count,
            enabled,
            running,
        }
    }

    #[track_caller]
    pub fn count(&self) -> u64 {
        self.read().count
    }

    pub fn group_counts(&self) -> Vec<u64> {
        self.words()[3..].to_vec()
    }

    /// Returns whether the kernel agreed.
    fn control(&self, request: libc::Ioctl, argument: Option<&u64>) -> bool {
        // SAFETY: The descriptor is a perf event's, and the argument outlives the call.
        unsafe { libc::ioctl(self.as_raw_fd(), request, argument) == 0 }
    }

    pub fn enable(&self, enable: bool) -> bool {
        self.control(libc::_IO(b'$'.into(), (!enable).into()), None)
    }

    pub fn reset(&self) -> bool {
        self.control(libc::_IO(b'$'.into(), 3), None)
    }

    pub fn set_period(&self, period: u64) {
        assert!(self.control(libc::_IOW::<u64>(b'$'.into(), 4), Some(&period)));
    }
}

impl AsRawFd for Event {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}
