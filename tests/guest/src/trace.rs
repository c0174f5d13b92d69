// SPDX-License-Identifier: GPL-2.0

//! tracefs, and the module's lines in a trace.

use crate::system::{list, read, write};
use std::fs;

pub const TOP: &str = "/sys/kernel/tracing";

/// Disables every event, removes the instances, empties the buffer and restores the clock.
pub fn reset() {
    for instance in list(format!("{TOP}/instances")) {
        fs::remove_dir(format!("{TOP}/instances/{instance}")).unwrap();
    }
    write(format!("{TOP}/events/enable"), 0);
    write(format!("{TOP}/tracing_on"), 1);
    Tracer::top().clear();
    // A write waits for a grace period, even if it changes nothing.
    let clock = Tracer::top().path("trace_clock");
    if !read(&clock).contains("[local]") {
        write(&clock, "local");
    }
}

pub struct Tracer(String);

impl Tracer {
    pub fn top() -> Self {
        Self(TOP.into())
    }

    pub fn instance(name: &str) -> Self {
        let path = format!("{TOP}/instances/{name}");
        fs::create_dir(&path).unwrap();
        Self(path)
    }

    pub fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.0)
    }

    /// Switches a system, or an event such as `met/mp_dsu`.
    #[track_caller]
    pub fn enable(&self, events: &str, enable: bool) {
        write(
            self.path(&format!("events/{events}/enable")),
            u8::from(enable),
        );
    }

    pub fn clear(&self) {
        fs::write(self.path("trace"), "").unwrap();
    }

    pub fn read(&self) -> Trace {
        Trace::parse(&read(self.path("trace")))
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub cpu: u32,
    pub seconds: f64,
    pub event: String,
    pub text: String,
}

impl Record {
    fn parse(line: &str) -> Option<Self> {
        let (head, rest) = line.split_once(": ")?;
        let (event, text) = rest.split_once(':')?;
        Some(Self {
            cpu: head.rsplit_once('[')?.1.split_once(']')?.0.parse().ok()?,
            seconds: head.rsplit(' ').next()?.parse().ok()?,
            event: event.trim().into(),
            text: text.trim().into(),
        })
    }

    /// The value of a `key=value` word.
    pub fn get(&self, key: &str) -> &str {
        self.text
            .split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
            .unwrap_or_default()
    }

    /// The PMU that a sample names, if it does.
    pub fn pmu(&self) -> Option<&str> {
        self.text.split_once(": ").map(|(pmu, _)| pmu)
    }

    pub fn values(&self) -> Vec<Option<u64>> {
        let value = |text: &str| {
            let value = (text != "-").then(|| u64::from_str_radix(text, 16).unwrap());
            assert!(
                value.is_none_or(|value| format!("{value:x}") == text),
                "{self:?} is not in the plain form"
            );
            value
        };
        self.text
            .rsplit(' ')
            .next()
            .unwrap()
            .split(',')
            .map(value)
            .collect()
    }
}

#[derive(Clone, Debug)]
pub struct Trace(pub Vec<Record>);

impl Trace {
    /// Takes the text of tracefs or of `trace-cmd report`.
    pub fn parse(text: &str) -> Self {
        Self(
            text.lines()
                .filter(|line| !line.starts_with('#'))
                .filter_map(Record::parse)
                .collect(),
        )
    }

    pub fn filter(&self, keep: impl Fn(&Record) -> bool) -> Self {
        Self(
            self.0
                .iter()
                .filter(|record| keep(record))
                .cloned()
                .collect(),
        )
    }

    pub fn of(&self, event: &str) -> Self {
        self.filter(|record| record.event == event)
    }

    /// The samples of one PMU.
    pub fn samples(&self, pmu: &str) -> Self {
        self.filter(|record| {
            record.event.starts_with("mp_") && record.pmu().is_none_or(|name| name == pmu)
        })
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The sum of each column of these samples.
    pub fn sums(&self) -> Vec<u64> {
        let mut sums = Vec::new();
        for values in self.0.iter().map(Record::values) {
            sums.resize(sums.len().max(values.len()), 0u64);
            sums.iter_mut()
                .zip(values)
                .for_each(|(sum, value)| *sum = sum.wrapping_add(value.unwrap_or(0)));
        }
        sums
    }

    pub fn has_missing_values(&self) -> bool {
        self.0.iter().any(|record| record.values().contains(&None))
    }

    /// The reasons of one PMU's gaps, without repetitions.
    pub fn gaps(&self, pmu: &str) -> Vec<String> {
        let gaps = self.of("met_gap").filter(|record| record.get("pmu") == pmu);
        let mut reasons: Vec<String> = gaps
            .0
            .iter()
            .map(|record| record.get("reason").into())
            .collect();
        reasons.dedup();
        reasons
    }

    /// The values on one track of `met_tracks`.
    pub fn track(&self, name: &str) -> Vec<i64> {
        let prefix = format!("C|0|{name}|");
        self.0
            .iter()
            .filter_map(|record| record.text.strip_prefix(&prefix)?.parse().ok())
            .collect()
    }
}
