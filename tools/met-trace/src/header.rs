// SPDX-License-Identifier: GPL-2.0

//! The descriptions that name a sample's columns: `met_header`, MET's headers and binary streams.

use crate::{line::Line, names};
use anyhow::{ensure, Context, Result};
use met_model::{abi::parse::parse_number, to_printable};
use std::fmt;

/// The newest version of the module's text format that can be read.
const TEXT_VERSION: u64 = 2;

/// The trace events that carry samples.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum SampleKind {
    Dsu,
    Ddr,
    Cpu,
    Pmu,
    /// A rate of `met_tracks`.
    Track,
}

impl SampleKind {
    /// Returns the kind of the trace event called `event`, if that is a sample of counts.
    #[inline]
    pub fn from_event(event: &[u8]) -> Option<Self> {
        match event {
            b"mp_dsu" => Some(Self::Dsu),
            b"mp_ddr" => Some(Self::Ddr),
            b"mp_cpu" | b"mp_cpu_v2" => Some(Self::Cpu),
            b"mp_pmu" => Some(Self::Pmu),
            _ => None,
        }
    }

    /// Returns the kind of the samples that the sysfs device called `device` writes.
    pub fn from_device(device: &str) -> Self {
        Self::from_event(format!("mp_{device}").as_bytes()).unwrap_or(Self::Pmu)
    }

    fn get_device_name(self) -> &'static str {
        ["dsu", "ddr", "cpu", "pmu", "met_tracks"][self as usize]
    }
}

/// The fields of `met_header` and `met_interval` about one sample line, on the module's clock.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct IntervalFields {
    /// When the line's selection began. This identifies the selection.
    pub since_ns: u64,
    /// The line's number in its selection, from 1.
    pub line_number: u64,
    pub end_ns: u64,
    pub interval_ns: Option<u64>,
    pub skipped_tick_count: u64,
}

/// The description of the columns of one PMU.
#[derive(Clone, PartialEq)]
pub(crate) struct Header {
    pub kind: SampleKind,
    pub device: String,
    /// The PMU's name. MET's headers have none.
    pub pmu: Option<String>,
    /// The CPU that writes the samples. MET's headers have one only for core events.
    pub cpu: Option<u32>,
    /// The `owner=` field: the PMU or `cpuN` that the counters are named after.
    pub scope: String,
    /// The sampling period. `None` with `states_period` means that samples were taken on request.
    pub period_ns: Option<u64>,
    /// Whether the header's format has the period.
    pub states_period: bool,
    pub labels: Vec<String>,
    pub codes: Vec<String>,
    /// Whether the reader generated it, because the recording lacks the header.
    pub is_synthetic: bool,
    /// The fields about the adjacent sample line. Version 2 added these and the fields below.
    pub interval: Option<IntervalFields>,
    /// Whether sample lines start with the PMU's name.
    pub is_prefixed: bool,
    /// Whether `interval` describes the line before the header, and not the line after it.
    pub is_after_line: bool,
    /// The `turns=` field: how many groups are multiplexed on the PMU.
    pub group_count: u64,
}

/// Returns the value of the word `key=value` in `text`.
pub(crate) fn find_field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.split_whitespace()
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Like [`find_field`], but fails with a message that names `event` if the field is missing.
pub(crate) fn get_field<'a>(text: &'a str, key: &str, event: &str) -> Result<&'a str> {
    find_field(text, key).with_context(|| format!("the {event} lacks '{key}='"))
}

fn get_number_field(text: &str, key: &str, event: &str) -> Result<u64> {
    let value = get_field(text, key, event)?;
    parse_number(value).with_context(|| {
        let value = crate::format_excerpt(value.as_bytes());
        format!("the {event}'s '{key}' is not a number: '{value}'")
    })
}

impl IntervalFields {
    /// Parses the fields in `text`, which belongs to the trace event called `event`.
    pub fn parse(text: &str, event: &str) -> Result<Self> {
        let get_number = |key| get_number_field(text, key, event);
        Ok(Self {
            since_ns: get_number("since_ns")?,
            line_number: get_number("line")?,
            end_ns: get_number("end_ns")?,
            interval_ns: Some(get_number("interval_ns")?).filter(|&interval_ns| interval_ns > 0),
            skipped_tick_count: get_number("skipped")?,
        })
    }

    /// Returns how many lines the selection has written, counting this one if it `is_written`.
    pub fn get_written_count(&self, is_written: bool) -> u64 {
        self.line_number.saturating_sub((!is_written).into())
    }
}

impl fmt::Display for IntervalFields {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "since_ns={} line={} end_ns={} interval_ns={} skipped={}",
            self.since_ns,
            self.line_number,
            self.end_ns,
            self.interval_ns.unwrap_or(0),
            self.skipped_tick_count
        )
    }
}

/// Returns the scope of the samples of `pmu` on `cpu`, for formats without an `owner=` field.
pub(crate) fn infer_scope(kind: SampleKind, pmu: Option<&str>, cpu: u32) -> String {
    if kind == SampleKind::Cpu || pmu.is_some_and(|pmu| pmu.starts_with("armv")) {
        format!("cpu{cpu}")
    } else {
        pmu.unwrap_or(kind.get_device_name()).into()
    }
}

fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

/// Parses the percent-encoded `events=` field of a header in `scope`.
fn parse_labels(events: &str, scope: &str) -> Vec<String> {
    let parse_label = |label| names::resolve_label(&names::decode_label(label), scope);
    split_list(events).map(parse_label).collect()
}

fn parse_group_count(text: &str) -> u64 {
    find_field(text, "turns")
        .and_then(parse_number)
        .unwrap_or(1)
}

impl Header {
    /// Returns the headers in `line`. One line of MET can have a header for each CPU.
    pub fn parse(line: &Line<'_>) -> Result<Vec<Self>> {
        let Some(name) = line.event.strip_prefix(b"met_") else {
            return Ok(Vec::new());
        };
        let text = to_printable(line.text);
        let (first, rest) = text.split_once(',').unwrap_or((&text, ""));
        let parse_cpu_header = |cpu: &str, columns| {
            let cpu = cpu
                .trim()
                .parse()
                .context("the header's CPU is not a number")?;
            Ok(Self::parse_met(SampleKind::Cpu, Some(cpu), columns))
        };

        match name {
            b"header" => Ok(vec![Self::parse_module(&text)?]),
            b"cpu_header" => Ok(vec![Self::parse_met(SampleKind::Cpu, None, &text)]),
            // Early versions of MET write `CPU-0=0x8:INST_RETIRED,0xff:CPU_CYCLES;CPU-1=...`.
            b"cpu_header_v2" if text.starts_with("CPU-") => text
                .split(';')
                .filter_map(|part| part.trim().strip_prefix("CPU-")?.split_once('='))
                .map(|(cpu, columns)| parse_cpu_header(cpu, columns))
                .collect(),
            b"cpu_header_v2" => Ok(vec![parse_cpu_header(first, rest)?]),
            _ => {
                let device = name.strip_suffix(b"_pmu_header");
                let kind = device.map(|device| SampleKind::from_device(&to_printable(device)));
                Ok(Vec::from_iter(
                    kind.map(|kind| Self::parse_met(kind, None, rest)),
                ))
            }
        }
    }

    /// Returns a header without columns, for the samples of `kind` and `pmu` on `cpu`.
    pub fn new(kind: SampleKind, pmu: Option<&str>, cpu: u32) -> Self {
        Self {
            kind,
            device: kind.get_device_name().into(),
            pmu: pmu.map(Into::into),
            cpu: Some(cpu),
            scope: infer_scope(kind, pmu, cpu),
            period_ns: None,
            states_period: false,
            labels: Vec::new(),
            codes: Vec::new(),
            is_synthetic: false,
            interval: None,
            is_prefixed: false,
            is_after_line: false,
            group_count: 1,
        }
    }

    /// Returns a synthetic copy with `column_count` labels: `column1`, `column2` and so on.
    pub fn with_numbered_columns(&self, column_count: usize) -> Self {
        Self {
            labels: (1..=column_count)
                .map(|number| format!("column{number}"))
                .collect(),
            is_synthetic: true,
            ..self.clone()
        }
    }

    /// Returns the header of the track `scope/label` of `met_tracks`.
    pub fn from_track(scope: String, label: String) -> Self {
        Self {
            scope,
            labels: vec![label],
            ..Self::new(SampleKind::Track, None, 0)
        }
    }

    /// Parses the `text` of a `met_header` event.
    fn parse_module(text: &str) -> Result<Self> {
        let get_text = |key| get_field(text, key, "met_header");
        let get_number = |key| get_number_field(text, key, "met_header");
        let version = find_field(text, "version").map_or(Ok(1), |_| get_number("version"))?;
        ensure!(
            version <= TEXT_VERSION,
            "it has version {version} of the format; this metctl reads up to {TEXT_VERSION}"
        );

        let (device, cpu) = (get_text("device")?, get_number("cpu")?);
        let cpu = cpu
            .try_into()
            .with_context(|| format!("the met_header has cpu={cpu}"))?;
        let mut header = Self::new(SampleKind::from_device(device), Some(get_text("pmu")?), cpu);
        (header.device, header.states_period) = (device.into(), true);
        header.period_ns = Some(get_number("period_ns")?).filter(|&period_ns| period_ns > 0);
        let codes = find_field(text, "codes").unwrap_or_default();
        header.codes = split_list(codes).map(Into::into).collect();
        if version >= 2 {
            header.interval = Some(IntervalFields::parse(text, "met_header")?);
            header.scope = get_text("owner")?.into();
            header.is_prefixed = get_number("prefixed")? != 0;
            header.is_after_line = get_number("after")? != 0;
            header.group_count = parse_group_count(text);
        }
        header.labels = parse_labels(get_text("events")?, &header.scope);
        Ok(header)
    }

    /// Parses the `description` of a stream of `/dev/met`.
    pub fn parse_stream(description: &[u8]) -> Result<Self> {
        const RECORD: &str = "stream description";
        let text = to_printable(description);
        let get_text = |key| get_field(&text, key, RECORD);
        let (scope, period_ns) = (
            get_text("owner")?,
            get_number_field(&text, "period_ns", RECORD)?,
        );
        Ok(Self {
            device: "metctl".into(),
            scope: scope.into(),
            period_ns: (period_ns > 0).then_some(period_ns),
            labels: parse_labels(get_text("events")?, scope),
            group_count: parse_group_count(&text),
            codes: split_list(get_text("codes")?).map(Into::into).collect(),
            ..Self::new(SampleKind::Pmu, Some(get_text("pmu")?), 0)
        })
    }

    /// Parses the `columns` of a header of MET. Each is a code, or in older logs `CODE:NAME`.
    fn parse_met(kind: SampleKind, cpu: Option<u32>, columns: &str) -> Self {
        let scope = infer_scope(kind, None, 0);
        let parse_label = |column: &str| match column.split_once(':') {
            Some((_, name)) if !name.is_empty() => name.to_ascii_lowercase(),
            _ => names::resolve_label(column.trim_end_matches(':'), &scope),
        };
        Self {
            cpu,
            labels: split_list(columns).map(parse_label).collect(),
            ..Self::new(kind, None, 0)
        }
    }

    /// Returns the name of the PMU, or of the scope if the header names no PMU.
    pub fn get_pmu_name(&self) -> &str {
        self.pmu.as_ref().unwrap_or(&self.scope)
    }

    /// Returns whether the columns share hardware counters with other groups.
    #[inline]
    pub fn is_multiplexed(&self) -> bool {
        self.group_count > 1
    }

    /// Returns whether it describes the samples of `kind` on `cpu`, whose lines may name a `pmu`.
    pub fn describes(&self, kind: SampleKind, pmu: Option<&str>, cpu: u32) -> bool {
        self.kind == kind
            && self.cpu.is_none_or(|header_cpu| header_cpu == cpu)
            && self
                .pmu
                .as_deref()
                .zip(pmu)
                .is_none_or(|(header_pmu, pmu)| header_pmu == pmu)
    }
}
