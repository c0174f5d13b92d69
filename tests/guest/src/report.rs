// SPDX-License-Identifier: GPL-2.0

//! What `metctl report` makes of a recording.

use crate::system::shell;
use serde_json::Value;
use std::fmt;

pub struct Report(pub Value);

impl Report {
    #[track_caller]
    pub fn of(file: &str) -> Self {
        let text = shell(&format!("metctl report --json {file}"));
        Self(serde_json::from_str(&text).expect(&text))
    }

    /// Of what a shell command prints.
    #[track_caller]
    pub fn of_output(command: &str) -> Self {
        shell(&format!("cd /tmp; {{ {command}; }} >output"));
        Self::of("/tmp/output")
    }

    pub fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    #[track_caller]
    pub fn counter(&self, name: &str) -> &Value {
        let mut counters = self.list("counters").iter();
        let counter = counters.find(|counter| counter["name"] == name);
        counter.unwrap_or_else(|| panic!("no {name} in {self}"))
    }

    #[track_caller]
    pub fn total(&self, name: &str) -> u64 {
        self.counter(name)["total"].as_u64().unwrap()
    }

    pub fn is_incomplete(&self) -> bool {
        self.0["incomplete"] == true
    }

    pub fn says(&self, text: &str) -> bool {
        self.0["notes"].to_string().contains(text)
    }

    /// Requires the mean and the peak of a steady rate.
    #[track_caller]
    pub fn assert_rate(&self, name: &str, rate: u64) {
        for key in ["mean_rate", "peak_rate"] {
            let figure = self.counter(name)[key].as_f64().unwrap_or(f64::NAN);
            let error = (figure - rate as f64).abs();
            assert!(error <= 0.05 * rate as f64, "{key} of {name} in {self}");
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
