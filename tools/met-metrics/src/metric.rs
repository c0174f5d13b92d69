// SPDX-License-Identifier: GPL-2.0

//! A metric that is bound to counters.

use crate::Expr;
use met_model::{matches_name, CounterId, Scope};
use serde::Serialize;

/// A definition that is bound to the counters of one PMU or CPU, or to those of all.
#[derive(Clone, Debug, Serialize)]
pub struct Metric {
    /// `ddr_0/ddr_bandwidth` for an instance, and `ddr_bandwidth` for the total.
    pub name: String,
    /// The name without the scope.
    pub base_name: String,
    /// The PMU or CPU of an instance. The total has none.
    #[serde(skip)]
    pub scope: Option<Scope>,
    /// Whether all its counters are on core PMUs.
    pub is_core: bool,
    /// The unit of its value, which may be empty.
    pub unit: String,
    /// The definition's `BriefDescription`.
    pub description: String,
    /// The definition's `MetricGroup`s.
    pub groups: Vec<String>,
    /// Whether it grows with time, like a number of bytes and unlike a rate or a ratio.
    pub is_cumulative: bool,
    /// Its formula, including the factor of its unit.
    pub expr: Expr,
}

impl Metric {
    /// Returns whether the user's `pattern` selects it. See [`matches_metric_name`].
    pub fn matches(&self, pattern: &str) -> bool {
        matches_metric_name(&self.name, pattern)
    }

    /// Returns whether it is in `group`. Letter case is ignored.
    pub fn is_in_group(&self, group: &str) -> bool {
        self.groups
            .iter()
            .any(|own| own.eq_ignore_ascii_case(group))
    }

    /// Returns the counters that it reads, sorted and distinct.
    pub fn list_counters(&self) -> Vec<CounterId> {
        self.expr.list_counters()
    }

    /// Returns whether it has no value until `--bytes-per-event` gives the size of an event.
    pub fn lacks_size(&self) -> bool {
        self.expr.lacks_size()
    }
}

/// Returns whether `metrics[index]` is the only instance of its metric, and so equals the total.
pub fn duplicates_total(metrics: &[Metric], index: usize) -> bool {
    let base_name = &metrics[index].base_name;
    let get_related = |index: usize| {
        metrics
            .get(index)
            .filter(|other| other.base_name == *base_name)
    };
    get_related(index.wrapping_sub(1)).is_some_and(|previous| previous.scope.is_none())
        && get_related(index + 1).is_none()
}

/// Returns whether `metrics[index]` only breaks down a `ddr_bandwidth` that is in `metrics`.
pub fn is_detail(metrics: &[Metric], index: usize) -> bool {
    let is_main = |metric: &Metric| metric.base_name == "ddr_bandwidth";
    metrics[index].is_in_group("memory") && !is_main(&metrics[index]) && metrics.iter().any(is_main)
}

/// Returns whether the user's `pattern` selects the counter or metric `name`. A pattern without
/// a scope selects the total and every instance, and `total/NAME` selects the total alone.
pub fn matches_metric_name(name: &str, pattern: &str) -> bool {
    let selects_total = |(scope, base_name): (&str, &str)| {
        scope.eq_ignore_ascii_case("total") && base_name.eq_ignore_ascii_case(name)
    };
    matches_name(name, pattern) || pattern.split_once('/').is_some_and(selects_total)
}
