// SPDX-License-Identifier: GPL-2.0

//! The module's trace events, which `met_events.h` and `met_tracks_events.h` define.

use super::bindings;
use kernel::{error::to_result, prelude::*};

/// The events that carry samples.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum SampleEvent {
    Dsu = bindings::MET_MP_DSU,
    Ddr = bindings::MET_MP_DDR,
    Cpu = bindings::MET_MP_CPU,
    Pmu = bindings::MET_MP_PMU,
}

/// What `met_header` and `met_interval` say of a line.
pub(crate) type LineFacts = bindings::met_line_facts;

/// The tracers that took an event. Their filters and full buffers may still have dropped it.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Audience(usize);

impl Audience {
    /// One of size zero, which like any other changes whenever a tracer enables an event.
    pub(crate) fn of_no_event() -> Self {
        // SAFETY: No preconditions.
        Self(unsafe { bindings::met_trace_no_audience() })
    }

    pub(crate) fn size(self) -> u8 {
        self.0 as u8
    }
}

/// The module's hold on its events. Dropping it takes them from all tracers for good.
pub(crate) struct Events(());

impl Events {
    /// Lets only those who may count system-wide open the events through perf.
    pub(crate) fn restrict() -> Self {
        // SAFETY: No preconditions.
        unsafe {
            bindings::met_trace_restrict();
            bindings::met_tracks_restrict();
        }
        Self(())
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        // SAFETY: No preconditions.
        unsafe { bindings::met_tracers_detach() };
    }
}

/// Enables or disables the `met` system in the top-level tracer. Takes the tracing locks.
pub(crate) fn enable_at_top(enable: bool) -> Result {
    if enable {
        // SAFETY: No preconditions.
        to_result(unsafe { bindings::met_trace_expand_top() })?;
    }
    // A tick can come between any two, and must not write a line without what explains it.
    let mut events = [
        c"met_header",
        c"met_interval",
        c"met_gap",
        c"mp_dsu",
        c"mp_ddr",
        c"mp_cpu",
        c"mp_pmu",
    ];
    if !enable {
        events.reverse();
    }
    events.iter().try_for_each(|event| {
        // SAFETY: Both names are C strings.
        to_result(unsafe {
            bindings::trace_set_clr_event(c"met".as_char_ptr(), event.as_char_ptr(), enable.into())
        })
    })
}

/// Whether the top-level tracer has the `met` system enabled. Takes the tracing locks.
pub(crate) fn is_enabled_at_top() -> bool {
    // SAFETY: No preconditions.
    unsafe { bindings::met_trace_enabled_at_top() }
}

#[inline]
pub(crate) fn sample(event: SampleEvent, text: &[u8]) -> Audience {
    let mut audience = 0;
    // SAFETY: The pointer and the length describe one slice, and `audience` is writable.
    unsafe { bindings::met_trace_sample(event as u32, text.as_ptr(), text.len(), &mut audience) };
    Audience(audience)
}

pub(crate) fn header(text: &[u8], facts: &LineFacts, is_after_line: bool) -> Audience {
    // SAFETY: The pointer and the length describe one slice, and `facts` is only read.
    Audience(unsafe { bindings::met_trace_header(text.as_ptr(), text.len(), facts, is_after_line) })
}

pub(crate) fn interval(facts: &LineFacts) -> Audience {
    // SAFETY: `facts` is only read.
    Audience(unsafe { bindings::met_trace_interval(facts) })
}

pub(crate) fn gap(origin: &[u8], reason: &CStr) {
    // SAFETY: The pointer and the length describe one slice, and `reason` is a C string.
    unsafe { bindings::met_trace_gap(origin.as_ptr(), origin.len(), reason.as_char_ptr()) };
}

#[inline]
pub(crate) fn track(name: &[u8], value: i64) {
    // SAFETY: The pointer and the length describe one slice.
    unsafe { bindings::met_trace_track(name.as_ptr(), name.len(), value) };
}
