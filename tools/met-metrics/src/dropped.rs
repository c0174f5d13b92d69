// SPDX-License-Identifier: GPL-2.0

//! Explains why a definition gives no metric.

use crate::{
    catalog::{Catalog, Definition, DefinitionId, Source},
    counter_index::CounterIndex,
    expand::{BindError, Expander, MAX_NODES},
    Metric,
};
use met_model::{Counter, Metadata};

/// The most dropped metrics that get a sentence each.
const MAX_EXPLAINED: usize = 8;

/// The most further dropped metrics that the last sentence names.
const MAX_LISTED: usize = 16;

impl CounterIndex<'_> {
    fn format_error(&self, error: BindError<'_>) -> String {
        match error {
            BindError::MissingEvent(id) => {
                let symbol = &self.catalog.symbols[id];
                let reason = symbol
                    .spec
                    .as_ref()
                    .err()
                    .map(|reason| format!(", but {reason}"));
                format!("the event '{}'{}", symbol.text, reason.unwrap_or_default())
            }
            BindError::MissingLiteral(name) => {
                format!("{name}, which is unknown or differs between its PMUs")
            }
            BindError::UnknownCpuModel => "cores of one known model for strcmp_cpuid_str".into(),
            BindError::MissingPmu(id) => {
                let filter = &self.catalog.definitions[id].filter;
                let unit = filter.unit.iter().map(|unit| format!("Unit '{unit}'"));
                let compat = filter
                    .compat
                    .iter()
                    .map(|(text, _)| format!("Compat '{text}'"));
                match Vec::from_iter(unit.chain(compat)).join(" and ") {
                    keys if keys.is_empty() => "a PMU with counters".into(),
                    keys => format!("a PMU that matches {keys}"),
                }
            }
            BindError::NoCounter => "an event in its formula".into(),
            BindError::Cycle => "a formula that does not refer to itself".into(),
            BindError::TooLarge => {
                format!(
                    "a formula of at most {MAX_NODES} operands and operators, \
                     including the metrics that it refers to"
                )
            }
        }
    }

    /// Returns what the counters lack for the first of the definitions `ids` that has a PMU, as
    /// the object of "needs". `ids` must not be empty.
    pub(crate) fn format_requirement(&self, ids: &[DefinitionId]) -> String {
        // No filter sorts first, so others apply only if every counter is filtered.
        let filters = self.filter_sets.first().copied().unwrap_or_default();
        let scopes = ids.iter().map(|&id| (id, self.list_accepted_scopes(id)));
        let mut results = (scopes.filter(|(_, scopes)| !scopes.is_empty()))
            .map(|(id, scopes)| Expander::new(self, scopes, filters).expand_definition(id));
        match results.next() {
            Some(Err(error)) => self.format_error(error),
            Some(Ok(_)) => "one PMU that has all its events".into(),
            None if ids.iter().any(|&id| {
                self.catalog.definitions[id].filter.unit
                    != self.catalog.definitions[ids[0]].filter.unit
            }) =>
            {
                "a PMU that it is defined for".into()
            }
            None => self.format_error(BindError::MissingPmu(ids[0])),
        }
    }

    /// Returns sentences about the user's definitions that give no metric, among those for which
    /// `is_relevant` holds. `shown_metrics` tells whether a built-in definition replaces one.
    pub(crate) fn format_dropped_metrics(
        &self,
        shown_metrics: &[Metric],
        is_relevant: &dyn Fn(&Definition) -> bool,
    ) -> Vec<String> {
        let definitions = &self.catalog.definitions;
        let is_own = |id: &DefinitionId| definitions[*id].source != Source::BuiltIn;
        let (mut sentences, mut other_names) = (Vec::new(), Vec::new());
        for (ids, metrics) in self.catalog.variants.iter().zip(self.bind_names()) {
            let own_ids: Vec<_> = ids.iter().copied().filter(is_own).collect();
            let own_metrics: Vec<_> = metrics
                .iter()
                .filter(|bound| is_own(&bound.definition))
                .collect();
            if !own_ids.iter().any(|&id| is_relevant(&definitions[id]))
                || own_metrics.iter().any(|bound| !bound.metric.lacks_size())
            {
                continue;
            }
            let name = definitions[ids[0]].name.as_str();
            if sentences.len() == MAX_EXPLAINED {
                other_names.push(name);
                continue;
            }
            let requirement = match own_metrics[..] {
                [] => self.format_requirement(&own_ids),
                _ => "the size of an event, from --bytes-per-event".into(),
            };
            let is_replaced = own_metrics.is_empty()
                && shown_metrics.iter().any(|metric| metric.base_name == name);
            let replacement = if is_replaced {
                " The built-in metric of that name is used instead."
            } else {
                ""
            };
            sentences.push(format!(
                "The metric '{name}' was dropped: it needs {requirement}.{replacement}"
            ));
        }
        if !other_names.is_empty() {
            let count = other_names.len();
            let names = other_names[..count.min(MAX_LISTED)].join(", ");
            let rest = match count.saturating_sub(MAX_LISTED) {
                0 => String::new(),
                unlisted_count => format!(" and {unlisted_count} more"),
            };
            sentences.push(format!(
                "Also dropped: {names}{rest}. -M NAME gives the cause for one."
            ));
        }
        sentences
    }
}

impl Catalog {
    /// Returns a bounded number of sentences that name the metrics in the user's files that
    /// `counters` do not give, with the cause. `metrics` are the ones that the output shows.
    pub fn format_dropped_metrics(
        &self,
        metrics: &[Metric],
        counters: &[Counter],
        metadata: &Metadata,
    ) -> Vec<String> {
        if self
            .definitions
            .iter()
            .all(|definition| definition.source == Source::BuiltIn)
        {
            return Vec::new();
        }
        CounterIndex::new(self, counters, metadata).format_dropped_metrics(metrics, &|_| true)
    }
}
