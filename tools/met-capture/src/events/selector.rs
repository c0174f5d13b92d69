// SPDX-License-Identifier: GPL-2.0

//! One event on one PMU, and the text that asks the module for it.

use super::schema::{EventCode, PmuSchema, CONFIG_WORDS};
use crate::pmus::Pmu;
use anyhow::{ensure, Result};
use met_model::event::{parse_raw_code, EventGroup, EventSpec, GenericEvent, Term};
use percent_encoding::{utf8_percent_encode, AsciiSet, NON_ALPHANUMERIC};
use std::fmt;

/// The longest label that the module takes, after percent-encoding.
const MAX_LABEL_BYTES: usize = 128;
const ENCODED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

/// An event that is resolved for one PMU. It is displayed as the module's `add` command takes it.
#[derive(Clone)]
pub struct EventSelector {
    /// The event in the user's list that it is from.
    pub spec_text: String,
    /// What the PMU is asked to count.
    pub code: EventCode,
    /// The value of the module's `exclude=`.
    pub excluded_modes: String,
    /// The name of its counters.
    pub label: String,
    /// Its name on the PMU, however it was spelled, then any further terms and its modifiers.
    pub canonical_event: String,
    /// The factor that converts a count to a unit, and that unit.
    pub scale: Option<(f64, String)>,
    /// The CPU list of a core event. `None` means all CPUs of the PMU.
    pub cpus: Option<String>,
    /// The group that it is scheduled with.
    pub group: Option<EventGroup>,
}

fn encode_label(label: &str) -> String {
    utf8_percent_encode(label, ENCODED_CHARACTERS).to_string()
}

/// Returns `label`, with a checksum in place of its end if it is too long.
fn shorten_label(mut label: String) -> String {
    if encode_label(&label).len() > MAX_LABEL_BYTES {
        let checksum = format!("..{:08x}", crc32fast::hash(label.as_bytes()));
        let mut size_bytes = checksum.len();
        label.retain(|character| {
            size_bytes += encode_label(&character.to_string()).len();
            size_bytes <= MAX_LABEL_BYTES
        });
        label += &checksum;
    }
    label
}

/// Returns the label of an event without `name=`: its terms as they were written.
fn format_default_label(terms: &[Term], schema: &PmuSchema<'_>, suffix: &str) -> String {
    let format_term = |term: &Term| {
        let generic = GenericEvent::find(&term.name).filter(|_| schema.pmu.is_core());
        match (generic, parse_raw_code(&term.name)) {
            (Some((_, name)), _) => name.into(),
            (_, Some((_, digits))) if !schema.has_event(&term.name) => format!("0x{digits}"),
            _ => term.to_string(),
        }
    };
    let label = match terms {
        [] => "0x0".into(),
        _ => terms.iter().map(format_term).collect::<Vec<_>>().join("/"),
    };
    shorten_label(label + suffix)
}

/// Returns the CPU list of the `cpu=` terms, whose `values` are numbers, ranges or core PMUs.
fn resolve_cpus(values: &[&str], pmu: &Pmu, pmus: &[Pmu]) -> Result<Option<String>> {
    if values.is_empty() {
        return Ok(None);
    }
    let resolve_value = |&value: &&str| {
        let named_pmu = pmus.iter().find(|pmu| pmu.name == value);
        named_pmu
            .and_then(|pmu| pmu.read("cpus").or(pmu.read("cpumask")))
            .unwrap_or(value.into())
    };
    let list = values
        .iter()
        .map(resolve_value)
        .collect::<Vec<_>>()
        .join(",");
    ensure!(
        pmu.is_core() || pmu.read("cpumask").as_ref() == Some(&list),
        "the term 'cpu={list}' is for core events; an uncore PMU is read on the CPUs in its cpumask"
    );
    Ok(pmu.is_core().then_some(list))
}

impl EventSelector {
    /// `terms` are those of `spec`, with the event name that its prefix may be. `pmus` are the
    /// PMUs that a `cpu=` term may name.
    pub(super) fn new(
        spec: &EventSpec,
        terms: &[Term],
        schema: &PmuSchema<'_>,
        pmus: &[Pmu],
    ) -> Result<Self> {
        let terms: Vec<_> = terms
            .iter()
            .filter(|term| term.selects_event())
            .cloned()
            .collect();
        let (encoding, suffix) = (schema.encode_event(&terms)?, spec.modifiers.format_suffix());

        let names = spec.list_values("name");
        ensure!(
            names.len() <= 1,
            "the term 'name' is given {} times; an event has one name",
            names.len()
        );
        let label = names.first().map_or_else(
            || format_default_label(&terms, schema, &suffix),
            |&name| name.into(),
        );
        let size_bytes = encode_label(&label).len();
        ensure!(
            (1..=MAX_LABEL_BYTES).contains(&size_bytes),
            "name='{label}' is {size_bytes} bytes after percent-encoding; \
             it must be 1 to {MAX_LABEL_BYTES}"
        );
        let parts: Vec<_> = encoding
            .name
            .iter()
            .cloned()
            .chain(encoding.extra_terms)
            .collect();
        Ok(Self {
            spec_text: spec.to_string(),
            code: encoding.code,
            excluded_modes: spec.modifiers.format_excluded_modes(),
            label,
            canonical_event: parts.join(",") + &suffix,
            scale: encoding.name.and_then(|name| schema.pmu.read_scale(&name)),
            cpus: resolve_cpus(&spec.list_values("cpu"), schema.pmu, pmus)?,
            group: None,
        })
    }

    /// Returns whether both count the same event in the same modes.
    pub fn is_same_event(&self, other: &Self) -> bool {
        (self.code, &self.excluded_modes) == (other.code, &other.excluded_modes)
    }

    /// Returns whether both select the same counters.
    pub fn is_duplicate_of(&self, other: &Self) -> bool {
        self.is_same_event(other) && self.cpus == other.cpus
    }
}

impl fmt::Display for EventSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            EventCode::Generic(GenericEvent::Hardware(config)) => write!(f, "hardware={config}")?,
            EventCode::Generic(GenericEvent::Cache(config)) => write!(f, "cache={config:#x}")?,
            EventCode::Raw([config, rest @ ..]) => {
                write!(f, "config={config:#x}")?;
                let mut words = CONFIG_WORDS[1..]
                    .iter()
                    .zip(rest)
                    .filter(|&(_, value)| value != 0);
                words.try_for_each(|(word, value)| write!(f, "/{word}={value:#x}"))?;
            }
        }
        if !self.excluded_modes.is_empty() {
            write!(f, "/exclude={}", self.excluded_modes)?;
        }
        write!(f, "/label={}", encode_label(&self.label))
    }
}
