// SPDX-License-Identifier: GPL-2.0

//! The metrics and event sums of a recording whose counters appear while it is read.

use crate::steps::StepMetric;
use anyhow::Result;
use met_metrics::{Catalog, Metric, Request};
use met_model::{abi::family, CounterId, CounterRegistry, Metadata, Scope};
use std::collections::HashMap;

/// Identifies a metric by its name, and stays valid when more counters appear.
pub(crate) type MetricId = usize;

/// One event, summed over all CPUs or over all PMUs of one kind.
#[derive(Clone)]
pub struct EventSum {
    /// `cpu/LABEL`, or the kind of PMU and the label, as in `dsu/l3d_cache`.
    pub name: String,
    /// Whether it is a core event.
    pub is_core: bool,
    /// The counters that it sums.
    pub counters: Vec<CounterId>,
}

pub(crate) struct MetricBinder {
    pub(crate) request: Request,
    pub(crate) metadata: Metadata,
    catalog: Option<Catalog>,
    /// How many of the registry's groups the results reflect. `None` if they are out of date.
    group_count: Option<usize>,
    pub(crate) metrics: Vec<(MetricId, StepMetric)>,
    /// The metrics that need `--bytes-per-event`.
    pub(crate) unsized_metrics: Vec<Metric>,
    pub(crate) metric_ids: HashMap<String, MetricId>,
    pub(crate) event_sums: Vec<EventSum>,
    /// By counter: its index in `event_sums`.
    pub(crate) event_sum_indices: Vec<usize>,
    event_sums_by_key: HashMap<(String, String), usize>,
}

impl MetricBinder {
    pub(crate) fn new(request: &Request) -> Self {
        Self {
            request: request.clone(),
            metadata: Metadata::default(),
            catalog: None,
            group_count: None,
            metrics: Vec::new(),
            unsized_metrics: Vec::new(),
            metric_ids: HashMap::new(),
            event_sums: Vec::new(),
            event_sum_indices: Vec::new(),
            event_sums_by_key: HashMap::new(),
        }
    }

    pub(crate) fn set_metadata(&mut self, metadata: &Metadata) {
        (self.metadata, self.catalog, self.group_count) = (metadata.clone(), None, None);
    }

    /// Binds the metrics again if `registry` has grown, and returns the catalog.
    pub(crate) fn update(&mut self, registry: &CounterRegistry) -> Result<&Catalog> {
        let catalog = match self.catalog.take() {
            Some(catalog) => catalog,
            None => self.request.build_catalog(&self.metadata)?,
        };
        if self.group_count.replace(registry.groups.len()) != self.group_count {
            let metrics = catalog.bind(&registry.counters, &self.metadata);
            let (unsized_metrics, metrics): (_, Vec<_>) =
                metrics.into_iter().partition(Metric::lacks_size);
            let prepare = |metric: Metric| {
                let next_id = self.metric_ids.len();
                let id = *self
                    .metric_ids
                    .entry(metric.name.clone())
                    .or_insert(next_id);
                (id, StepMetric::new(metric, &registry.counters))
            };
            self.metrics = metrics.into_iter().map(prepare).collect();
            self.unsized_metrics = unsized_metrics;
            self.add_event_sums(registry);
        }
        Ok(self.catalog.insert(catalog))
    }

    fn add_event_sums(&mut self, registry: &CounterRegistry) {
        for (id, counter) in registry
            .counters
            .iter()
            .enumerate()
            .skip(self.event_sum_indices.len())
        {
            let kind = match &counter.scope {
                Scope::Cpu(_) => "cpu".into(),
                Scope::Pmu(name) => {
                    String::from_utf8_lossy(&Vec::from_iter(family::stem(name))).into_owned()
                }
            };
            let name = format!("{kind}/{}", counter.label);
            let index = self
                .event_sums_by_key
                .entry((name.clone(), counter.event.to_string()));
            let index = *index.or_insert_with(|| {
                let (is_core, counters) = (counter.scope.cpu().is_some(), Vec::new());
                self.event_sums.push(EventSum {
                    name,
                    is_core,
                    counters,
                });
                self.event_sums.len() - 1
            });
            self.event_sums[index].counters.push(id);
            self.event_sum_indices.push(index);
        }
    }

    /// Returns whether a DDR bandwidth is missing for lack of `--bytes-per-event`.
    pub(crate) fn lacks_ddr_size(&self, registry: &CounterRegistry) -> bool {
        let mut counters = self.unsized_metrics.iter().flat_map(Metric::list_counters);
        counters.any(|id| Catalog::is_ddr_transfer(&registry.counters[id]))
    }
}
