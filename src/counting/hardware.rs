// SPDX-License-Identifier: GPL-2.0

//! What a driver tells the counting core.

use super::{Config, Set};

/// An event as the hardware sees it. Users with equal requests share a counter.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Request {
    /// What to program the counter with, in the driver's own encoding.
    pub(crate) event: u32,
    /// The counters that can count it. For two requests these are the same or disjoint.
    pub(crate) counters: Set,
    /// A setting that all of those counters share. Events that differ in it take turns.
    pub(crate) filter: u32,
    /// The width of those counters in bits.
    pub(crate) width: u8,
    /// Whether they form a *gang*: they freeze when full instead of wrapping, and can only be
    /// started all together, from zero.
    pub(crate) ganged: bool,
}

impl Request {
    /// A request for any of `counters`, which wrap at `width` bits.
    pub(crate) const fn new(event: u32, counters: Set, width: u8) -> Self {
        Self {
            event,
            counters,
            filter: 0,
            width,
            ganged: false,
        }
    }

    /// The same, but fitting nowhere until [`Hardware::revise`] has seen it.
    pub(crate) const fn provisional(self) -> Self {
        Self {
            counters: Set::EMPTY,
            ..self
        }
    }

    pub(crate) fn is_provisional(&self) -> bool {
        self.counters.is_empty()
    }
}

/// The registers of one PMU. Calls are serialized, and come from a CPU that can reach them.
pub(crate) trait Hardware {
    /// Whether firmware can make a write fatal. Then the first `reset` waits for a user.
    const WRITES_CAN_TRAP: bool = false;

    /// Stands in for such a `reset`, and only reads. What reads cannot tell, `request` guesses.
    fn survey(&mut self) {}

    /// Decodes an event, or returns `None` if the hardware lacks it. Touches no register, and
    /// comes after the first `reset` or `survey`.
    fn request(&self, config: &Config) -> Option<Request>;

    /// What `request` would now give for an event that it has decoded before.
    fn revise(&self, request: &Request) -> Option<Request> {
        Some(*request)
    }

    /// How long the counters may go without being read, in nanoseconds.
    fn poll_interval_ns(&self) -> u64;

    /// Takes the PMU from any state to one that is ready, with no counter in use and no
    /// overflow pending. From then on it raises `interrupts`, or not.
    fn reset(&mut self, interrupts: bool);

    /// Whether it is still as ready as `reset` left it, which it is not after a loss of power.
    fn is_ready(&self) -> bool;

    /// Turns it off. Only `reset` follows.
    fn shut_down(&mut self);

    /// Makes an idle counter count `request`, and returns the value that it starts from.
    fn start(&mut self, counter: usize, request: &Request) -> u64;

    fn stop(&mut self, counter: usize);

    /// `None` if there is no such counter, which makes its counts lost ones.
    fn read(&self, counter: usize) -> Option<u64>;

    /// The counters that have wrapped since the last call, on hardware that records that.
    fn take_overflows(&mut self) -> Set {
        Set::EMPTY
    }

    /// Halts the gang, whose counters keep their values. It is halted for each `start`.
    fn halt_gang(&mut self) {}

    /// Starts the gang from zero.
    fn restart_gang(&mut self) {}
}

/// Half the time in which `events_per_ns` take a counter of `width` bits all the way round.
pub(crate) const fn half_wrap_ns(width: u8, events_per_ns: u64) -> u64 {
    (1 << (width - 1)) / events_per_ns
}
