// SPDX-License-Identifier: GPL-2.0

//! The tests of core PMUs, on the ARMv7 and e500 boards. `scripts/commands/cores.sh` says which
//! modules run on which board.

mod armv7;
mod counting;
mod e500;
mod known_cycles;
mod mixed_cores;
mod one_cpu;
mod overshoot;
mod rival;
mod sampling;
mod unpatched;
mod version_1;

use guest::{
    attr::{Attr, Flag, HARDWARE, RAW},
    lab::{try_insmod, try_rmmod},
    log::Log,
    perf::attr,
    system::{cpu_count, pin_to_cpu, set_online, try_write},
    Event,
};

const IS_E500: bool = cfg!(target_arch = "powerpc");

/// An event that happens just when a test says so: a load, or a software increment.
const EXACT: u64 = if IS_E500 { 27 } else { 0x00 };

/// Makes [`EXACT`] happen `times` in user mode.
#[inline(never)]
fn occur(times: u64) {
    for _ in 0..times {
        #[cfg(target_arch = "arm")]
        // SAFETY: This writes `PMSWINC`, which only adds to counters.
        unsafe {
            std::arch::asm!("mcr p15, 0, {}, c9, c12, 4", in(reg) 0x7fff_ffff);
        }
        #[cfg(not(target_arch = "arm"))]
        e500::occur(EXACT as u32, 0, 1);
    }
}

fn raw(config: u64) -> Attr {
    attr(RAW, [config, 0, 0])
}

fn cycles() -> Attr {
    attr(HARDWARE, [0; 3])
}

fn instructions() -> Attr {
    attr(HARDWARE, [1, 0, 0])
}

/// Opens an event for the calling thread.
#[track_caller]
fn open(attr: Attr) -> Event {
    Event::open_raw(attr, 0, -1, None).unwrap()
}

#[track_caller]
fn open_on(cpu: u32, attr: Attr) -> Event {
    Event::open_raw(attr, -1, cpu as i32, None).unwrap()
}

fn refusal(attr: Attr) -> Option<i32> {
    Event::open_raw(attr, 0, -1, None).err()
}

/// A disabled group of the calling thread or of a CPU, or why its last member was refused.
fn group(cpu: Option<u32>, members: &[Attr]) -> Result<Vec<Event>, i32> {
    let (pid, cpu) = cpu.map_or((0, -1), |cpu| (-1, cpu as i32));
    let mut events = vec![Event::open_raw(
        members[0].with(Flag::Disabled),
        pid,
        cpu,
        None,
    )?];
    for &member in &members[1..] {
        events.push(Event::open_raw(member, pid, cpu, Some(&events[0]))?);
    }
    Ok(events)
}

/// The counts of a group over `work`.
fn count_together(cpu: Option<u32>, members: &[Attr], work: impl FnOnce()) -> Vec<u64> {
    let events = group(cpu, members).unwrap();
    events[0].enable(true);
    work();
    events[0].enable(false);
    events.iter().map(Event::count).collect()
}

fn allow_power_down(allowed: bool) {
    for cpu in 0..cpu_count() {
        // Not every board has the state.
        let file = format!("/sys/devices/system/cpu/cpu{cpu}/cpuidle/state1/disable");
        let _ = try_write(file, if allowed { "0" } else { "1" });
    }
}

/// The module, loaded for a test that starts on CPU 0.
struct Board {
    log: Log,
}

impl Board {
    fn new() -> Self {
        let log = Log::from_now();
        if !IS_E500 {
            assert!(matches!(
                try_insmod("user_increments", ""),
                Ok(()) | Err(libc::EEXIST)
            ));
        }
        allow_power_down(false);
        pin_to_cpu(0);
        try_insmod("met", "").unwrap();
        Self { log }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let _ = try_write("/sys/kernel/met/run", "-1");
        set_online(0..cpu_count(), true);
        guest::trace::reset();
        let unloaded = try_rmmod("met");
        if !std::thread::panicking() {
            assert!(matches!(unloaded, Ok(()) | Err(libc::ENOENT)));
            self.log.assert_no_complaint();
        }
    }
}
