// SPDX-License-Identifier: GPL-2.0

//! Fakes of the kernel's clocks and of ftrace, with the names that the sampler imports.

use fastrand::Rng;
use std::{cell::RefCell, collections::BTreeMap};

const MAX_STALL_NS: i64 = 3_000_000;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Clock {
    /// Stops during suspend.
    Local,
    Boot,
    Counter,
}

/// The ground truth of one sample line.
#[derive(Clone, Default)]
pub struct ExpectedLine {
    /// The device and the PMU.
    pub stream_name: String,
    /// The line's number in its stream. A time without sampling also takes one number.
    pub line_number: u64,
    pub counts: Vec<(String, Option<u64>)>,
}

pub struct Tracer {
    pub clock: Clock,
    pub is_enabled: bool,
    pub has_intervals: bool,
    pub is_paused: bool,
    /// The probability that the running task is excluded by the tracer's PID filter.
    pub untraced_task_ratio: f64,
    /// The probability that the tracer's event filter drops a sample.
    pub filtered_ratio: f64,
    /// How many of the next events the trace buffer loses.
    pub pending_loss_count: u32,
    /// By CPU: how many lost events no notice has reported yet.
    pub lost_counts: BTreeMap<u32, u32>,
    pub lines: Vec<(String, Option<ExpectedLine>)>,
}

#[derive(Default)]
pub struct Kernel {
    pub random: Rng,
    /// The boot clock.
    pub time_ns: i64,
    pub suspended_ns: i64,
    pub cpu: u32,
    /// A random number for the running task, which is compared with `untraced_task_ratio`.
    pub task_rank: f64,
    /// The probability that a hypervisor stalls the CPU after a step.
    pub stall_probability: f64,
    pub tracers: Vec<Tracer>,
    pub tracer_change_count: usize,
    /// The line that each stream has read and is about to write, by trace event and PMU.
    pub expected_lines: BTreeMap<(u32, String), ExpectedLine>,
    pub tracks: Vec<(String, i64)>,
}

thread_local! {
    pub static KERNEL: RefCell<Kernel> = RefCell::default();
}

impl Kernel {
    pub fn advance_clock(&mut self, duration_ns: i64) {
        self.time_ns += duration_ns;
        if self.random.f64() < self.stall_probability {
            self.time_ns += self.random.i64(0..MAX_STALL_NS);
        }
    }

    fn write_event(
        &mut self,
        event: &str,
        text: &str,
        expected: Option<ExpectedLine>,
    ) -> trace::Audience {
        let mut tracer_set = trace::Audience(self.tracer_change_count << 16);
        for (index, tracer) in self.tracers.iter_mut().enumerate() {
            let is_event_enabled =
                tracer.is_enabled && (tracer.has_intervals || event != "met_interval");
            if !is_event_enabled || tracer.is_paused || self.task_rank < tracer.untraced_task_ratio
            {
                continue;
            }
            tracer_set.0 += (0x100 << index) + 1;
            if expected.is_some() && self.random.f64() < tracer.filtered_ratio {
                continue;
            } else if tracer.pending_loss_count > 0 {
                tracer.pending_loss_count -= 1;
                *tracer.lost_counts.entry(self.cpu).or_default() += 1;
                continue;
            } else if let Some(count) = tracer.lost_counts.remove(&self.cpu) {
                let notice = format!("CPU:{} [LOST {count} EVENTS]", self.cpu);
                tracer.lines.push((notice, None));
            }
            let format_seconds = |time_ns: i64| {
                let micros = (time_ns + 500) / 1000;
                format!("{:5}.{:06}", micros / 1_000_000, micros % 1_000_000)
            };
            let timestamp = match tracer.clock {
                Clock::Local => format_seconds(self.time_ns - self.suspended_ns),
                Clock::Boot => format_seconds(self.time_ns),
                Clock::Counter => format!("{:12}", tracer.lines.len()),
            };
            let prefix = format!(
                "          <idle>-0       [{:03}] d.h2. {timestamp}",
                self.cpu
            );
            let line = format!("{prefix}: {event}: {text}");
            tracer.lines.push((line, expected.clone()));
        }
        self.advance_clock(300);
        tracer_set
    }
}

pub fn mul_div(value: u64, multiplier: u64, divisor: u64) -> Option<u64> {
    let product = u128::from(value) * u128::from(multiplier);
    Some(product.checked_div(divisor.into())? as u64)
}

pub fn store_word(bytes: &mut [u8; 8], value: u64) {
    *bytes = value.to_ne_bytes();
}

pub mod cpu {
    pub struct IrqsOff;
}

pub mod timer {
    pub fn on_boot_clock(time: i64) -> i64 {
        super::KERNEL.with_borrow(|kernel| time + kernel.suspended_ns)
    }

    pub fn since_boot() -> i64 {
        super::KERNEL.with_borrow(|kernel| kernel.time_ns)
    }
}

pub mod trace {
    use super::KERNEL;
    use std::{ffi::CStr, str::from_utf8};

    #[derive(Clone, Copy, PartialEq)]
    pub enum SampleEvent {
        Dsu,
        Pmu,
    }

    #[derive(Default)]
    pub struct LineFacts {
        pub since_ns: i64,
        pub line: u64,
        pub end_ns: i64,
        pub interval_ns: u64,
        pub skipped: u32,
    }

    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct Audience(pub(super) usize);

    impl Audience {
        pub fn of_no_event() -> Self {
            KERNEL.with_borrow(|kernel| Self(kernel.tracer_change_count << 16))
        }

        pub fn size(self) -> u8 {
            self.0 as u8
        }
    }

    fn write_event(event: &str, text: &str) -> Audience {
        KERNEL.with_borrow_mut(|kernel| kernel.write_event(event, text, None))
    }

    fn format_fields(fields: &LineFacts) -> String {
        format!(
            "since_ns={} line={} end_ns={} interval_ns={} skipped={}",
            fields.since_ns, fields.line, fields.end_ns, fields.interval_ns, fields.skipped
        )
    }

    pub fn sample(event: SampleEvent, text: &[u8]) -> Audience {
        let text = from_utf8(text).unwrap();
        let pmu = text.split_once(':').unwrap().0;
        KERNEL.with_borrow_mut(|kernel| {
            let expected = kernel
                .expected_lines
                .get_mut(&(event as u32, pmu.into()))
                .unwrap();
            expected.line_number += 1;
            let expected = Some(expected.clone());
            kernel.write_event(["mp_dsu", "mp_pmu"][event as usize], text, expected)
        })
    }

    pub fn header(text: &[u8], fields: &LineFacts, is_after_line: bool) -> Audience {
        let (text, after) = (from_utf8(text).unwrap(), u8::from(is_after_line));
        write_event(
            "met_header",
            &format!("{text} {} after={after}", format_fields(fields)),
        )
    }

    pub fn interval(fields: &LineFacts) -> Audience {
        write_event("met_interval", &format_fields(fields))
    }

    pub fn gap(origin: &[u8], reason: &CStr) {
        let (origin, reason) = (from_utf8(origin).unwrap(), reason.to_str().unwrap());
        write_event("met_gap", &format!("{origin} reason={reason}"));
    }

    pub fn track(name: &[u8], value: i64) {
        let name = from_utf8(name).unwrap().into();
        KERNEL.with_borrow_mut(|kernel| kernel.tracks.push((name, value)));
    }
}
