// SPDX-License-Identifier: GPL-2.0

//! Fake PMUs whose events have constant rates, sampled by the module's own stream and timer code.

use crate::{
    counting::Loss,
    met::{
        pace::Pace,
        stream::{self, Description, Ftrace, Gap, History, Reading, Source, Stream, Track},
    },
    rust::{cpu::IrqsOff, timer::since_boot, trace::SampleEvent, ExpectedLine, KERNEL},
};
use std::{ffi::CString, fmt};

pub const EVENTS: [&str; 4] = ["a", "b", "c", "d"];

/// The device, the PMU and the initial CPU of each stream.
const STREAM_KEYS: [(&str, &str, u32); 3] =
    [("dsu", "dsu_0", 0), ("dsu", "dsu_1", 1), ("x", "dsu_0", 0)];

/// Returns the events per ns of the counter `name`. Any two rates differ by over 20%.
pub fn get_rate(name: &str) -> u64 {
    let (pmu, event) = name.split('@').next().unwrap().split_once('/').unwrap();
    let rate = 2 << EVENTS.iter().position(|&known| known == event).unwrap();
    rate * if pmu == "dsu_0" { 2 } else { 3 }
}

pub struct Counters {
    key: (u32, String),
    /// Each counter's name, and the times in ns of its previous and latest read.
    columns: Vec<(String, i64, i64)>,
    was_reset: bool,
    is_lost: bool,
}

impl Source for Counters {
    fn read(&mut self, _: &IrqsOff) -> Option<Reading> {
        for (_, previous_ns, latest_ns) in &mut self.columns {
            *previous_ns = std::mem::replace(latest_ns, since_boot());
            KERNEL.with_borrow_mut(|kernel| kernel.advance_clock(20));
        }
        self.is_lost |= self.was_reset;
        let names = self.columns.iter().map(|column| column.0.clone());
        let counts = names.zip(self.counts()).collect();
        KERNEL.with_borrow_mut(|kernel| {
            kernel.expected_lines.get_mut(&self.key).unwrap().counts = counts
        });
        Some(match std::mem::take(&mut self.was_reset) {
            true => Reading::Lost(Gap::Lost(Loss::Reset)),
            false => Reading::Whole,
        })
    }

    fn unread(&mut self) {
        self.columns
            .iter_mut()
            .for_each(|column| column.2 = column.1);
    }

    fn counts(&self) -> impl Iterator<Item = Option<u64>> + Clone {
        let count = |(name, from, to): &(String, i64, i64)| get_rate(name) * (to - from) as u64;
        (self.columns.iter()).map(move |column| (!self.is_lost).then(|| count(column)))
    }
}

type Sinks = Ftrace<CString, Vec<Track<CString>>, Box<stream::HexLine>>;

struct ActiveStream {
    key_index: usize,
    cpu: u32,
    stream: Stream<Counters, Sinks>,
}

pub struct Board {
    streams: Vec<ActiveStream>,
    period_ns: i64,
    throttle: Pace,
    next_tick_ns: i64,
}

/// Runs `action` on `cpu`, where it interrupts a random task.
fn run_on_cpu(cpu: u32, action: impl FnOnce()) {
    KERNEL.with_borrow_mut(|kernel| (kernel.cpu, kernel.task_rank) = (cpu, kernel.random.f64()));
    action();
}

fn read_monotonic_ns() -> i64 {
    KERNEL.with_borrow(|kernel| kernel.time_ns - kernel.suspended_ns)
}

impl ActiveStream {
    fn flush(&mut self, is_last: bool) {
        run_on_cpu(self.cpu, || {
            self.stream.flush(&IrqsOff);
            self.stream.source.is_lost = false;
            if is_last {
                self.stream.sink.text.conclude();
            }
        });
    }

    fn list_events(&self) -> Vec<&'static str> {
        let event = |name: &str| EVENTS.into_iter().find(|&event| name.ends_with(event));
        let columns = self.stream.source.columns.iter();
        columns.filter_map(|column| event(&column.0)).collect()
    }
}

impl Board {
    pub fn new(period_ns: i64) -> Self {
        Self {
            streams: Vec::new(),
            period_ns,
            throttle: Pace::new(period_ns as u32),
            next_tick_ns: stream::next_multiple(read_monotonic_ns(), period_ns),
        }
    }

    pub fn get_period_ns(&self) -> i64 {
        self.period_ns
    }

    /// Replaces the stream at `key_index` with one that continues it, with `events` or else the
    /// same events. With no events, the stream ends. If it `moves`, the other CPU reads it.
    fn rebuild(&mut self, key_index: usize, events: Option<&[&str]>, moves: bool) {
        let old = self
            .streams
            .iter()
            .position(|old| old.key_index == key_index);
        let mut old = old.map(|index| self.streams.remove(index));
        old.iter_mut().for_each(|old| old.flush(true));
        let old_events = old
            .as_ref()
            .map(ActiveStream::list_events)
            .unwrap_or_default();
        let (events, (device, pmu, initial_cpu)) =
            (events.unwrap_or(&old_events), STREAM_KEYS[key_index]);
        if events.is_empty() {
            return;
        }

        let event = [SampleEvent::Pmu, SampleEvent::Dsu][usize::from(device == "dsu")];
        let cpu = old
            .as_ref()
            .map_or(initial_cpu, |old| old.cpu ^ u32::from(moves));
        let description = Description {
            event,
            device,
            pmu,
            cpu,
            owner: pmu,
            is_prefixed: true,
            period: self.period_ns,
            columns: events.iter().map(|&name| (name, name.as_bytes()[0].into())),
        };
        let allocate = |text: fmt::Arguments<'_>| CString::new(text.to_string());
        let tracks = description.track_names();
        let tracks = tracks.map(|name| Track::new(allocate(format_args!("{name}")).unwrap()));
        let mut sinks = description
            .sinks(tracks.collect(), Box::new(stream::HexLine::EMPTY), allocate)
            .unwrap();
        sinks.has_tracks = true;

        let mut history = (old.as_ref()).map_or_else(History::new, |old| old.stream.history);
        let columns = events.iter().map(|event| {
            let name = format!("{pmu}/{event}");
            let mut old_columns = old.iter().flat_map(|old| &old.stream.source.columns);
            old_columns
                .find(|old| old.0 == name)
                .cloned()
                .unwrap_or_else(|| {
                    KERNEL.with_borrow_mut(|kernel| kernel.advance_clock(30_000));
                    history.continuity.add_counter();
                    (name, since_boot(), since_boot())
                })
        });
        let counters = Counters {
            key: (event as u32, pmu.into()),
            columns: columns.collect(),
            was_reset: false,
            is_lost: false,
        };
        KERNEL.with_borrow_mut(|kernel| {
            let expected: &mut ExpectedLine = kernel
                .expected_lines
                .entry(counters.key.clone())
                .or_default();
            expected.stream_name = format!("{device} {pmu}");
            expected.line_number += u64::from(old.is_none());
        });

        let stream = Stream::new(counters, sinks, history, self.period_ns);
        let mut new = ActiveStream {
            key_index,
            cpu,
            stream,
        };
        if !history.continuity.is_settled() {
            new.flush(false);
        }
        self.streams.push(new);
        self.streams.sort_by_key(|active| active.cpu);
    }

    pub fn select(&mut self, device: &str, events: &[&str]) {
        for key_index in
            (0..STREAM_KEYS.len()).filter(|&key_index| STREAM_KEYS[key_index].0 == device)
        {
            self.rebuild(key_index, Some(events), false);
        }
    }

    pub fn set_period(&mut self, period_ns: i64) {
        self.period_ns = period_ns;
        (0..STREAM_KEYS.len()).for_each(|key_index| self.rebuild(key_index, None, false));
        (self.throttle, self.next_tick_ns) = (
            Pace::new(period_ns as u32),
            stream::next_multiple(read_monotonic_ns(), period_ns),
        );
    }

    /// Moves the streams of `pmu` to the other CPU, as hotplug does.
    pub fn move_pmu(&mut self, pmu: &str) {
        for key_index in (0..STREAM_KEYS.len()).filter(|&key_index| STREAM_KEYS[key_index].1 == pmu)
        {
            self.rebuild(key_index, None, true);
        }
    }

    pub fn reset_pmu(&mut self, pmu: &str) {
        for active in &mut self.streams {
            active.stream.source.was_reset |= STREAM_KEYS[active.key_index].1 == pmu;
        }
    }

    pub fn flush(&mut self, is_last: bool) {
        self.streams
            .iter_mut()
            .for_each(|active| active.flush(is_last));
    }

    /// Advances time by `duration_ns`, with each tick delayed by up to `latency_ns`.
    pub fn run(&mut self, duration_ns: i64, latency_ns: i64) {
        let end_ns = read_monotonic_ns() + duration_ns;
        while self.next_tick_ns <= end_ns {
            KERNEL.with_borrow_mut(|kernel| {
                let start_ns =
                    self.next_tick_ns + kernel.suspended_ns + kernel.random.i64(0..=latency_ns);
                kernel.time_ns = kernel.time_ns.max(start_ns);
            });
            let mut delay_ns = 0;
            for streams in self
                .streams
                .chunk_by_mut(|left, right| left.cpu == right.cpu)
            {
                run_on_cpu(streams[0].cpu, || {
                    delay_ns = stream::sample(
                        streams,
                        |active| &mut active.stream,
                        self.next_tick_ns,
                        &IrqsOff,
                    );
                });
            }
            let next = self.throttle.next_if_prompt(self.next_tick_ns, delay_ns);
            self.next_tick_ns =
                next.unwrap_or_else(|| self.throttle.next(self.next_tick_ns, read_monotonic_ns()));
            for active in &mut self.streams {
                active.stream.source.is_lost = false;
                if self.throttle.was_slow() {
                    active.stream.sink.text.number_next_line();
                }
            }
        }
        KERNEL.with_borrow_mut(|kernel| {
            kernel.time_ns = kernel.time_ns.max(end_ns + kernel.suspended_ns)
        });
    }
}
