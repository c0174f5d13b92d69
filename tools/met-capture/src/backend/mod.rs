// SPDX-License-Identifier: GPL-2.0

//! The interface between a session and the kernel.

#[cfg(test)]
pub mod fake;
mod module;

pub use module::ModuleBackend;

use crate::events::Selection;
use anyhow::Result;
use rustix::time::{clock_gettime_dynamic, ClockId, DynamicClockId};

/// A reading of the clocks is repeated if it takes longer, so that it does not look like a suspend.
const MAX_CLOCK_SKEW_NS: u64 = 100_000;
const MAX_CLOCK_ATTEMPTS: usize = 100;

/// The clock of a back end's records, at one instant.
#[derive(Clone, Copy, Default)]
pub struct ClockReading {
    /// `CLOCK_BOOTTIME`.
    pub boot_ns: u64,
    /// The part of that time in which the system was suspended.
    pub suspended_ns: u64,
}

/// What a back end records besides its events.
#[derive(Clone, Copy)]
pub struct SamplingOptions {
    pub rate_hz: u32,
    /// Whether to record context switches, with core events read at each.
    pub has_sched: bool,
}

/// A source of records. Dropping it releases its counters.
///
/// One thread may call [`Self::stop`] while another is in [`Self::read_round`].
pub trait Backend: Send + Sync {
    /// Adds events, and returns those that will be counted. Core events without a CPU list of their
    /// own count on `cpus`, or else on all CPUs that are not isolated.
    fn add_selections(
        &self,
        selections: &[Selection],
        cpus: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Selection>>;

    /// Requests markers, and returns whether this user may record them.
    fn enable_markers(&self) -> bool;

    /// Starts counting. The first round describes a stream of each PMU and CPU.
    fn start(&self, options: SamplingOptions) -> Result<()>;

    /// Takes the last samples and stops counting.
    fn stop(&self) -> Result<()>;

    /// Returns the blocks of all CPUs since the last call, without waiting. `buffer` is scratch
    /// memory, which the caller keeps so that it is initialized only once.
    fn read_round(&self, buffer: &mut Vec<u8>) -> Result<Vec<u8>>;

    /// Reads the clock of the records.
    fn read_clock(&self) -> Result<ClockReading> {
        let read_monotonic_ns = || read_clock_ns(DynamicClockId::Known(ClockId::Monotonic));
        let mut reading = ClockReading::default();
        for _ in 0..MAX_CLOCK_ATTEMPTS {
            let before_ns = read_monotonic_ns()?;
            reading.boot_ns = read_clock_ns(DynamicClockId::Boottime)?;
            reading.suspended_ns = reading.boot_ns.saturating_sub(before_ns);
            if read_monotonic_ns()? - before_ns <= MAX_CLOCK_SKEW_NS {
                break;
            }
        }
        Ok(reading)
    }
}

fn read_clock_ns(clock: DynamicClockId<'_>) -> Result<u64> {
    let time = clock_gettime_dynamic(clock)?;
    Ok(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}
