// SPDX-License-Identifier: GPL-2.0

//! The metrics and counters in a report, or in one of its phases or tasks.

use crate::system::shell;
use serde_json::Value;

pub struct Figures(pub Value);

impl Figures {
    /// Of the last recording.
    #[track_caller]
    pub fn report(options: &str) -> Self {
        let text = shell(&format!("metctl report --json /tmp/met.trace {options}"));
        Self(serde_json::from_str(&text).expect(&text))
    }

    #[track_caller]
    pub fn record(arguments: &str) -> Self {
        shell(&format!("metctl record -o /tmp/met.trace {arguments}"));
        Self::report("")
    }

    pub fn names(&self, list: &str) -> Vec<&str> {
        let items = self.0[list].as_array().unwrap().iter();
        items.map(|it| it["name"].as_str().unwrap()).collect()
    }

    /// An element of `counters`, `metrics`, `phases` or `tasks`.
    #[track_caller]
    pub fn item(&self, list: &str, name: &str) -> Self {
        let names = self.names(list);
        let at = names.iter().position(|own| *own == name);
        Self(self.0[list][at.unwrap_or_else(|| panic!("no {name} in {names:?}"))].clone())
    }

    pub fn number(&self, key: &str) -> f64 {
        self.0[key].as_f64().unwrap_or(f64::NAN)
    }

    #[track_caller]
    pub fn assert(&self, key: &str, truth: f64, percent: f64) {
        let error = (self.number(key) - truth).abs();
        assert!(
            100.0 * error <= percent * truth,
            "{key} is not {truth} in {}",
            self.0
        );
    }

    /// Requires the mean and the peak of metrics that have been steady.
    #[track_caller]
    pub fn assert_steady(&self, truths: &[(&str, f64)]) {
        for &(name, truth) in truths {
            let metric = self.item("metrics", name);
            metric.assert("mean", truth, 0.5);
            metric.assert("peak", truth, 5.0);
        }
    }
}
