// SPDX-License-Identifier: GPL-2.0

//! The JSON objects of a metric file, which a recording also stores.

use anyhow::{ensure, Result};
use met_model::{to_printable, EventSpec};
use serde::{Deserialize, Serialize};
use std::{fs::File, io::Read, path::Path};

const MAX_FILE_BYTES: u64 = 4 << 20;

/// An object in perf's format, which defines a metric or names an event's code.
/// The keys that start with `Met` and a capital letter occur only in recordings.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Entry {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub metric_name: String,
    /// The metric from which this one inherits the keys that it omits.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub arch_std_event: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub metric_expr: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub scale_unit: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub metric_group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub brief_description: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub unit: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub compat: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub event_name: String,
    #[serde(skip_serializing_if = "String::is_empty", alias = "ConfigCode")]
    pub event_code: String,
    /// Which of the user's files the entry is from. Recordings before version 4 do not say.
    #[serde(skip_serializing_if = "Option::is_none", rename = "MetFileIndex")]
    pub file_index: Option<usize>,
    /// The event that a formula's `event_name` resolved to on the PMU named `unit`.
    #[serde(skip_serializing_if = "String::is_empty", rename = "MetResolvedEvent")]
    pub resolved_event: String,
}

/// Returns an entry for `Metadata::metrics`, which says that the formula event `spec` is recorded
/// as `resolved_event` on `pmu`. A reader cannot work that out without the PMU's files in sysfs.
pub fn format_resolution_json(
    spec: &EventSpec,
    pmu: &str,
    resolved_event: &str,
) -> serde_json::Value {
    let entry = Entry {
        event_name: spec.to_string(),
        unit: pmu.into(),
        resolved_event: resolved_event.into(),
        ..Entry::default()
    };
    entry.to_json()
}

impl Entry {
    fn get_name(&self) -> &str {
        match self.metric_name.trim() {
            "" => self.arch_std_event.trim(),
            name => name,
        }
    }

    /// Returns the name of the metric that it defines, if it defines one.
    pub fn get_metric_name(&self) -> Option<String> {
        (!self.metric_expr.is_empty()).then(|| to_printable(self.get_name().as_bytes()))
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("an entry has only strings and integers")
    }

    /// Reads the entries of a metric file that have a formula or an event code.
    pub fn read_file(path: &Path) -> Result<Vec<Self>> {
        let mut text = String::new();
        File::open(path)?
            .take(MAX_FILE_BYTES + 1)
            .read_to_string(&mut text)?;
        ensure!(
            text.len() as u64 <= MAX_FILE_BYTES,
            "the file is larger than 4 MiB"
        );
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let mut entries: Vec<Self> = match text.starts_with('{') {
            true => vec![serde_json::from_str(text)?],
            false => serde_json::from_str(text)?,
        };
        for entry in &entries {
            if entry.metric_expr.is_empty() {
                let name = to_printable(entry.metric_name.as_bytes());
                ensure!(name.is_empty(), "the metric '{name}' has no MetricExpr");
            } else {
                ensure!(!entry.get_name().is_empty(), "a metric has no MetricName");
            }
        }
        let has_content =
            |entry: &Self| !(entry.metric_expr.is_empty() && entry.event_code.is_empty());
        ensure!(
            entries
                .iter()
                .any(|entry| has_content(entry) || !entry.arch_std_event.is_empty()),
            "the file has no MetricExpr and no EventCode"
        );
        entries.retain(has_content);
        Ok(entries)
    }
}
