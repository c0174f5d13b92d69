// SPDX-License-Identifier: GPL-2.0

//! What the driver of a core PMU tells the counting core.

use crate::counting::{Config, Set};

/// An event as the hardware sees it.
#[derive(Clone, Copy)]
pub(crate) struct CoreRequest {
    /// What to program the counter with, in the driver's own encoding.
    pub(crate) control: [u32; 2],
    /// The counters that can count it. A PMU's sets are disjoint, but for that of all counters.
    pub(crate) counters: Set,
    /// The counter steps once in `1 << shift` events.
    pub(crate) shift: u8,
}

/// The modes of the CPU that an event does not count in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Excluded {
    pub(crate) user: bool,
    pub(crate) kernel: bool,
    pub(crate) hypervisor: bool,
}

/// The 32-bit counters of whichever CPU the call comes on, which has its interrupts off.
pub(crate) trait CoreHardware {
    /// Whether a counter overflows by wrapping, which sets a flag. If not, it has overflowed for
    /// as long as its top bit is set, and has to be rewritten.
    const WRAPS: bool;

    /// Decodes an event for a PMU with these `counters`, or returns `None` if the hardware lacks
    /// it. Touches no register.
    fn request(&self, config: &Config, excluded: Excluded, counters: Set) -> Option<CoreRequest>;

    fn counters(&self) -> Set;

    /// Makes a CPU that has just got power ready, with no counter running.
    fn reset(&self) {}

    /// Undoes `reset`.
    fn shut_down(&self) {}

    /// Holds all counters.
    fn freeze(&self);

    fn unfreeze(&self);

    /// Makes a stopped counter count `request` from `value`, and interrupt when it overflows.
    fn start(&self, counter: usize, request: &CoreRequest, value: u32);

    /// Stops a counter, which keeps its value and its overflow flag.
    fn stop(&self, counter: usize);

    fn read(&self, counter: usize) -> u32;

    /// Those of `counters` that have overflowed.
    fn overflows(&self, counters: Set) -> Set;

    fn clear_overflow(&self, _counter: usize) {}

    /// Comes at the end of each interrupt.
    fn end_interrupt(&self) {}
}
