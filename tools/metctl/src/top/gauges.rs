// SPDX-License-Identifier: GPL-2.0

//! The recent values of counters and metrics.

use anyhow::Result;
use met_analysis::Monitor;
use met_metrics::{duplicates_total, is_detail};
use met_model::{Counter, CounterRegistry, Value};
use std::collections::{HashMap, VecDeque};

const HISTORY_LENGTH: usize = 512;

/// A counter or a metric, as `top` shows it.
pub struct Gauge<'a> {
    pub name: &'a str,
    pub kind: GaugeKind<'a>,
    pub unit: &'a str,
    /// One for each refresh, with the latest first.
    pub values: &'a VecDeque<Option<Value>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GaugeKind<'a> {
    Total,
    /// A metric on one PMU or CPU, with the name of its total.
    Instance(&'a str),
    Counter,
}

#[derive(Default)]
pub struct Gauges {
    pub monitor: Monitor,
    /// Sorted by scope.
    counter_names: Vec<String>,
    /// By the name of a counter or metric.
    histories: HashMap<String, VecDeque<Option<Value>>>,
}

impl Gauges {
    /// Adds the values of the records since the previous call to the histories.
    pub fn refresh(&mut self, registry: &CounterRegistry) -> Result<()> {
        self.monitor.refresh(registry)?;
        if self.counter_names.len() != registry.counters.len() {
            let order = Counter::sort_by_scope(&registry.counters).into_iter();
            self.counter_names = order.map(|id| registry.counters[id].name.clone()).collect();
        }
        let metric_names = self.monitor.get_metrics().iter().map(|metric| &metric.name);
        for name in self.counter_names.iter().chain(metric_names) {
            let history = self.histories.entry(name.clone()).or_default();
            history.push_front(self.monitor.get_value(name));
            history.truncate(HISTORY_LENGTH);
        }
        Ok(())
    }

    /// Returns the metrics' totals, then their instances with the details last, then the counters.
    pub fn list_gauges(&self) -> Vec<Gauge<'_>> {
        let metrics = self.monitor.get_metrics();
        let mut order: Vec<_> = (0..metrics.len())
            .filter(|&index| !duplicates_total(metrics, index))
            .collect();
        order.sort_by_cached_key(|&index| {
            metrics[index]
                .scope
                .as_ref()
                .map(|_| is_detail(metrics, index))
        });
        let metrics = order
            .into_iter()
            .map(|index| &metrics[index])
            .map(|metric| {
                let kind = metric
                    .scope
                    .as_ref()
                    .map_or(GaugeKind::Total, |_| GaugeKind::Instance(&metric.base_name));
                (&metric.name, kind, metric.unit.as_str())
            });
        let counters = self
            .counter_names
            .iter()
            .map(|name| (name, GaugeKind::Counter, "/s"));
        let make_gauge = |(name, kind, unit)| {
            let (name, values) = self.histories.get_key_value::<String>(name)?;
            Some(Gauge {
                name,
                kind,
                unit,
                values,
            })
        };
        metrics.chain(counters).filter_map(make_gauge).collect()
    }
}
