// SPDX-License-Identifier: GPL-2.0

//! Binds each definition to counters: once for each PMU or CPU, and once for their total.

use crate::{
    catalog::{Catalog, DefinitionId},
    counter_index::{CounterIndex, ScopeId},
    event::is_core,
    expand::Expander,
    Expr, Metric, Op,
};
use met_model::{event::Modifiers, Counter, Metadata};
use std::{collections::HashMap, iter};

/// The most sets of filters, such as `:u`, that get variants of each metric.
const MAX_FILTER_SETS: usize = 7;

/// A metric, with the definition that it is from.
pub(crate) struct BoundMetric {
    pub definition: DefinitionId,
    pub metric: Metric,
}

/// Binds definitions to the counters that have one set of filters.
struct Binder<'a> {
    index: &'a CounterIndex<'a>,
    filters: Modifiers,
    /// The expanders of totals, by their scopes. Metrics that refer to each other share one.
    total_expanders: HashMap<Vec<ScopeId>, Expander<'a>>,
}

impl Binder<'_> {
    fn make_metric(&self, id: DefinitionId, expr: Expr, scope: Option<ScopeId>) -> BoundMetric {
        let definition = &self.index.catalog.definitions[id];
        let scope = scope.map(|scope| self.index.scopes[scope].first_counter.scope.clone());
        let base_name = definition.name.clone() + &self.filters.format_suffix();
        let metric = Metric {
            name: scope
                .as_ref()
                .map_or_else(|| base_name.clone(), |scope| format!("{scope}/{base_name}")),
            base_name,
            scope,
            is_core: !expr.has_term(&mut |id, _| !is_core(&self.index.counters[id])),
            unit: definition.unit.clone(),
            description: definition.description.clone(),
            groups: definition.groups.clone(),
            is_cumulative: expr
                .find_time_exponent()
                .is_some_and(|exponent| exponent != 0),
            expr: Expr::new_binary(Op::Mul, expr, Expr::Number(definition.factor)),
        };
        BoundMetric {
            definition: id,
            metric,
        }
    }

    /// Returns the instances of each of the catalog's names, in the order of the scopes.
    fn bind_instances(&self) -> Vec<Vec<(ScopeId, BoundMetric)>> {
        let (index, variants) = (self.index, &self.index.catalog.variants);
        let mut instances = Vec::from_iter(variants.iter().map(|_| Vec::new()));
        for scope in 0..index.scopes.len() {
            let mut expander = Expander::new(index, vec![scope], self.filters);
            for (ids, instances) in variants.iter().zip(&mut instances) {
                let mut ids = ids.iter().filter(|&&id| index.accepts(id, scope));
                let bound = ids.find_map(|&id| Some((id, expander.expand_definition(id).ok()?)));
                instances.extend(
                    bound.map(|(id, expr)| (scope, self.make_metric(id, expr, Some(scope)))),
                );
            }
        }
        instances
    }

    fn bind_to_scopes(&mut self, id: DefinitionId, scopes: Vec<ScopeId>) -> Option<BoundMetric> {
        let expander = (self.total_expanders.entry(scopes))
            .or_insert_with_key(|scopes| Expander::new(self.index, scopes.clone(), self.filters));
        let expr = expander.expand_definition(id).ok()?;
        Some(self.make_metric(id, expr, None))
    }

    /// Returns the total of a name that has the definitions `ids` and these `instances`.
    fn bind_total(
        &mut self,
        ids: &[DefinitionId],
        instances: &[(ScopeId, BoundMetric)],
    ) -> Option<BoundMetric> {
        let index = self.index;
        let Some((_, first)) = instances.first() else {
            // A definition without a `Unit` may combine the events of several PMUs.
            let mut ids = ids
                .iter()
                .filter(|&&id| index.catalog.definitions[id].filter.unit.is_none());
            return ids.find_map(|&id| self.bind_to_scopes(id, index.list_accepted_scopes(id)));
        };
        // Cores are sorted last, so they make the total only if no uncore PMU has the metric.
        let peers = instances
            .iter()
            .filter(|(_, bound)| bound.metric.is_core == first.metric.is_core);
        let scopes =
            peers.map(|(scope, bound)| (bound.definition == first.definition).then_some(*scope));
        self.bind_to_scopes(first.definition, scopes.collect::<Option<_>>()?)
    }
}

impl CounterIndex<'_> {
    /// Returns the scopes that the `Unit` and `Compat` of definition `id` accept.
    pub(crate) fn list_accepted_scopes(&self, id: DefinitionId) -> Vec<ScopeId> {
        (0..self.scopes.len())
            .filter(|&scope| self.accepts(id, scope))
            .collect()
    }

    /// Returns the metrics of each of the catalog's names: each total, and then its instances.
    pub(crate) fn bind_names(&self) -> Vec<Vec<BoundMetric>> {
        let variants = &self.catalog.variants;
        let mut metrics = Vec::from_iter(variants.iter().map(|_| Vec::new()));
        let filter_sets = self
            .filter_sets
            .iter()
            .copied()
            .filter(|filters| filters.is_filtered());
        for filters in iter::once(Modifiers::default()).chain(filter_sets.take(MAX_FILTER_SETS)) {
            let mut binder = Binder {
                index: self,
                filters,
                total_expanders: HashMap::new(),
            };
            for ((ids, instances), metrics) in variants
                .iter()
                .zip(binder.bind_instances())
                .zip(&mut metrics)
            {
                metrics.extend(binder.bind_total(ids, &instances));
                metrics.extend(instances.into_iter().map(|(_, bound)| bound));
            }
        }
        metrics
    }

    fn bind_metrics(&self) -> Vec<Metric> {
        self.bind_names()
            .into_iter()
            .flatten()
            .map(|bound| bound.metric)
            .collect()
    }

    /// Adapts the index to counters that stand for what a machine could count.
    pub(crate) fn for_available_events(mut self) -> Self {
        self.ignores_cpu_terms = true;
        self.filter_sets.clear();
        self
    }
}

impl Catalog {
    /// Returns the metrics that `counters` give: each total, and then its instances. A `CounterId`
    /// is an index into `counters`. Metrics that lack an event's size are included.
    pub fn bind(&self, counters: &[Counter], metadata: &Metadata) -> Vec<Metric> {
        CounterIndex::new(self, counters, metadata).bind_metrics()
    }

    /// Like [`Self::bind`], for `counters` that stand for the events that a machine could count,
    /// with one CPU for each core PMU. There are no variants such as `ipc:u`.
    pub fn bind_available(&self, counters: &[Counter], metadata: &Metadata) -> Vec<Metric> {
        CounterIndex::new(self, counters, metadata)
            .for_available_events()
            .bind_metrics()
    }
}
