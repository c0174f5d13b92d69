// SPDX-License-Identifier: GPL-2.0

//! Counters' mean rates in the units that a driver or the user gives.

use super::Summary;
use met_metrics::{Catalog, Metric};
use met_model::{CounterId, Value};
use std::collections::HashSet;

/// A counter's mean rate in a unit other than events per second.
pub struct DerivedRate {
    /// The counter's name, with ` bandwidth` if `--bytes-per-event` gives the unit.
    pub name: String,
    /// The rate.
    pub value: Value,
    /// Its unit, such as `MB/s`.
    pub unit: String,
    /// Whether a metric gives the same information.
    pub is_redundant: bool,
}

pub(super) fn list_derived_rates(summary: &Summary, catalog: &Catalog) -> Vec<DerivedRate> {
    let used_counters: HashSet<CounterId> = summary
        .metrics
        .iter()
        .flat_map(Metric::list_counters)
        .collect();
    let (mut rates, mut ddr_bandwidths) = (Vec::new(), Vec::new());
    for stats in &summary.overall.counters {
        let (counter, Some(rate)) = (&summary.registry.counters[stats.index], stats.mean_rate)
        else {
            continue;
        };
        let scale_rate = |factor: f64| Value {
            number: rate * factor,
            quality: stats.quality,
        };
        if let Some(size_bytes) = catalog.get_event_size(counter) {
            let (value, is_transfer) = (
                scale_rate(f64::from(size_bytes) / 1e6),
                Catalog::is_ddr_transfer(counter),
            );
            ddr_bandwidths.extend(is_transfer.then_some(value));
            rates.push(DerivedRate {
                name: format!("{} bandwidth", counter.name),
                value,
                unit: "MB/s".into(),
                is_redundant: is_transfer,
            });
        } else if let Some(scale) = &counter.scale {
            rates.push(DerivedRate {
                name: counter.name.clone(),
                value: scale_rate(scale.factor),
                unit: format!("{}/s", scale.unit),
                is_redundant: used_counters.contains(&stats.index),
            });
        }
    }
    if ddr_bandwidths.len() > 1 {
        rates.push(DerivedRate {
            name: "DDR bandwidth".into(),
            value: Value {
                number: ddr_bandwidths.iter().map(|it| it.number).sum(),
                quality: ddr_bandwidths.iter().map(|it| it.quality).collect(),
            },
            unit: "MB/s".into(),
            is_redundant: true,
        });
    }
    rates
}
