// SPDX-License-Identifier: GPL-2.0

//! Conditions on a counter or a metric, such as `reads>50M` or `ipc<-5%`.

use met_metrics::matches_metric_name;
use std::{cmp::Ordering, fmt};

const SYNTAX: &str =
    "expected 'NAME>VALUE' or 'NAME<VALUE' in quotes, such as 'ddr_bandwidth>10GB/s'";

/// The unit of a counter's rate.
pub(crate) const RATE_UNIT: &str = "/s";

/// A threshold for a value, or for its change between two recordings.
#[derive(Clone)]
pub struct Condition {
    /// The counter or metric, with any phase before it and without any `/s` after it.
    pub name: String,
    /// Whether the name had `/s`, and so means a counter's rate.
    pub(crate) is_rate: bool,
    /// Whether the number has a sign, and so is a change.
    pub(crate) is_change: bool,
    pub(crate) is_percent: bool,
    ordering: Ordering,
    number: f64,
    /// The factor of the number's SI prefix, or 1.
    prefix_factor: f64,
    /// Whether the number has the unit `B` or `B/s`.
    is_bytes: bool,
    text: String,
}

fn parse_prefix(prefix: &str) -> Option<f64> {
    match prefix {
        "" => Some(1.0),
        "k" | "K" => Some(1e3),
        "M" => Some(1e6),
        "G" => Some(1e9),
        "T" => Some(1e12),
        _ => None,
    }
}

/// Splits a unit such as `MB/s`, `M/s` or `k` into the factor of its prefix and whether it has `B`.
fn parse_unit(unit: &str) -> Option<(f64, bool)> {
    let unit = unit.strip_suffix("/s").unwrap_or(unit);
    let prefix = unit.strip_suffix('B');
    Some((parse_prefix(prefix.unwrap_or(unit))?, prefix.is_some()))
}

/// Returns the change from `before` to `after` in percent. Any change from zero is infinite.
pub fn compute_percent_change(before: f64, after: f64) -> f64 {
    if before == after {
        0.0
    } else {
        100.0 * (after - before) / before.abs()
    }
}

impl Condition {
    /// Parses a threshold or a change.
    pub fn parse(text: &str) -> Result<Self, String> {
        // A phase's name can contain `<` and `>`, but a value cannot.
        let (name, value) = text.rsplit_once(['>', '<']).ok_or(SYNTAX)?;
        let ordering = if text[name.len()..].starts_with('>') {
            Ordering::Greater
        } else {
            Ordering::Less
        };
        let value = value.split_whitespace().collect::<String>();
        let digits = value.trim_end_matches(|it: char| !it.is_ascii_digit() && it != '.');
        let number = digits
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .ok_or(SYNTAX)?;
        let unit = &value[digits.len()..];
        let (prefix_factor, is_bytes) = match unit {
            "%" => (1.0, false),
            _ => parse_unit(unit)
                .ok_or(format!("'{unit}' is not a unit such as %, k, M, G or GB/s"))?,
        };
        let name = name.trim().trim_end_matches('/');
        Ok(Self {
            name: name
                .strip_suffix(RATE_UNIT)
                .unwrap_or(name)
                .trim_end_matches('/')
                .into(),
            is_rate: name.ends_with(RATE_UNIT),
            is_change: digits.starts_with(['+', '-']),
            is_percent: unit == "%",
            ordering,
            number,
            prefix_factor,
            is_bytes,
            text: text.trim().into(),
        })
    }

    /// Parses a threshold that needs no second recording.
    pub fn parse_threshold(text: &str) -> Result<Self, String> {
        let condition = Some(Self::parse(text)?).filter(|it| !it.is_change);
        Ok(condition.ok_or("VALUE is a threshold here, and takes no sign")?)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        matches_metric_name(name, &self.name)
    }

    /// Returns the condition's number in `unit`, which is that of the value `name`. A change in
    /// percent stays in percent.
    pub(crate) fn get_threshold(&self, name: &str, unit: &str) -> Result<f64, String> {
        let (number, scaled) = (self.number, self.number * self.prefix_factor);
        if self.is_percent {
            let is_valid = self.is_change || unit.starts_with('%') || unit.starts_with("percent");
            return is_valid
                .then_some(number)
                .ok_or(format!("'{self}' needs a sign: {name} is not a percentage"));
        }
        match parse_unit(unit) {
            Some((factor, true)) if self.is_bytes => Ok(scaled / factor),
            _ if self.is_bytes => Err(format!("'{self}' is in bytes, but {name} is not")),
            Some((factor, is_bytes)) if factor > 1.0 && self.prefix_factor == 1e3 => {
                let base_unit = if is_bytes { "B" } else { "" };
                let example = if is_bytes {
                    format!("{number}kB/s")
                } else {
                    (scaled / factor).to_string()
                };
                Err(format!(
                    "'{self}' is ambiguous: {number}k can mean {number} k{base_unit}/s or {scaled} {unit}. \
                     Write {example} or {scaled}"
                ))
            }
            Some((factor, _)) if self.prefix_factor > 1.0 => Ok(scaled / factor),
            _ => Ok(scaled),
        }
    }

    /// Returns whether `value` is beyond `threshold`.
    pub(crate) fn is_beyond(&self, value: f64, threshold: f64) -> bool {
        value.partial_cmp(&threshold) == Some(self.ordering)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
