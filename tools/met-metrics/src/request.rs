// SPDX-License-Identifier: GPL-2.0

//! The user's choice of metrics.

use crate::{
    catalog::{Definition, Source},
    counter_index::CounterIndex,
    entry::Entry,
    event::is_core,
    Catalog, Metric,
};
use anyhow::{bail, Context, Result};
use met_model::{event::matches_pmu, Counter, EventSize, EventSpec, Metadata};
use serde::Deserialize;
use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

/// One word after `-M`: a metric, a group, `PMU/NAME`, or a metric file.
#[derive(Clone)]
struct Selector {
    word: String,
    /// The metrics that the file defines, if the word is a file.
    file_metrics: Option<HashSet<String>>,
}

/// The options `-M`, `--metric-file` and `--bytes-per-event`.
#[derive(Clone, Default)]
pub struct Request {
    /// The sizes of events. A later one has priority over an earlier one.
    pub sizes: Vec<EventSize>,
    /// The entries of each metric file.
    files: Vec<Vec<Entry>>,
    selectors: Vec<Selector>,
}

impl Selector {
    fn is_in_file(&self, name: &str) -> bool {
        self.file_metrics
            .as_ref()
            .is_some_and(|names| names.contains(name))
    }

    fn matches_definition(&self, definition: &Definition) -> bool {
        let name = self
            .word
            .split_once('/')
            .map_or(self.word.as_str(), |(_, name)| name);
        self.is_in_file(&definition.name) || definition.has_name_or_group(name)
    }

    fn matches_metric(&self, metric: &Metric, counters: &[Counter]) -> bool {
        // `dsu/l3_miss_ratio` and `dsu/bus` select every instance of that PMU family.
        let matches_family = |(pattern, name): (&str, &str)| {
            let is_on_pmu = |counter: &Counter| {
                matches_pmu(&pattern.to_lowercase(), &counter.pmu, is_core(counter))
            };
            metric.scope.is_some()
                && (metric.base_name.eq_ignore_ascii_case(name) || metric.is_in_group(name))
                && metric
                    .list_counters()
                    .into_iter()
                    .all(|id| is_on_pmu(&counters[id]))
        };
        metric.matches(&self.word)
            || metric.is_in_group(&self.word)
            || self.is_in_file(&metric.base_name)
            || self.word.split_once('/').is_some_and(matches_family)
    }
}

impl Request {
    /// Reads and validates `metric_files`, and the files among the `names` that follow `-M`.
    pub fn new(names: &[String], metric_files: &[PathBuf], sizes: Vec<EventSize>) -> Result<Self> {
        let mut request = Self {
            sizes,
            ..Self::default()
        };
        for path in metric_files {
            request.load_file(path)?;
        }
        for word in names
            .iter()
            .map(|word| word.trim())
            .filter(|word| !word.is_empty())
        {
            let is_file = word.to_lowercase().ends_with(".json");
            let file_metrics = is_file
                .then(|| request.load_file(word.as_ref()))
                .transpose()?;
            let word = word.into();
            request.selectors.push(Selector { word, file_metrics });
        }
        Ok(request)
    }

    /// Adds the entries of a metric file, and returns the names of its metrics.
    fn load_file(&mut self, path: &Path) -> Result<HashSet<String>> {
        let validate =
            |entries: Vec<Entry>| Catalog::new(&entries, &[], Vec::new()).map(|_| entries);
        let entries = Entry::read_file(path)
            .and_then(validate)
            .with_context(|| path.display().to_string())?;
        let names = entries.iter().filter_map(Entry::get_metric_name).collect();
        if !self.files.contains(&entries) {
            self.files.push(entries);
        }
        Ok(names)
    }

    fn list_entries(&self) -> Vec<Entry> {
        let entries = self.files.iter().enumerate().flat_map(|(index, entries)| {
            let file_index = Some(index);
            entries.iter().map(move |entry| Entry {
                file_index,
                ..entry.clone()
            })
        });
        entries.collect()
    }

    /// Returns the entries of all metric files, for `Metadata::metrics`.
    pub fn get_entries_json(&self) -> Vec<serde_json::Value> {
        self.list_entries().iter().map(Entry::to_json).collect()
    }

    /// Returns whether `-M` was given.
    pub fn has_metric_names(&self) -> bool {
        !self.selectors.is_empty()
    }

    /// Returns the words after `-M` that are not files.
    pub fn list_names(&self) -> impl Iterator<Item = &str> {
        let selectors = self
            .selectors
            .iter()
            .filter(|selector| selector.file_metrics.is_none());
        selectors.map(|selector| selector.word.as_str())
    }

    /// Returns the catalog for a recording. The request has priority over what `metadata` stores.
    pub fn build_catalog(&self, metadata: &Metadata) -> Result<Catalog> {
        let recorded: Result<Vec<_>, _> = metadata.metrics.iter().map(Entry::deserialize).collect();
        let recorded = recorded.context("the recording's header has an invalid metric")?;
        Catalog::new(
            &self.list_entries(),
            &recorded,
            [&metadata.sizes[..], &self.sizes].concat(),
        )
    }

    /// Returns those of `metrics` that `-M` selects, or all without `-M`. They must be bound to
    /// `counters`. Fails with the cause if a word after `-M` selects none.
    pub fn select_metrics(
        &self,
        mut metrics: Vec<Metric>,
        counters: &[Counter],
        metadata: &Metadata,
    ) -> Result<Vec<Metric>> {
        let is_unmatched = |selector: &&Selector| {
            !metrics
                .iter()
                .any(|metric| selector.matches_metric(metric, counters))
        };
        if let Some(Selector { word, file_metrics }) = self.selectors.iter().find(is_unmatched) {
            let catalog = self.build_catalog(metadata)?;
            let is_selected = |definition: &Definition| match file_metrics {
                Some(names) => names.contains(&definition.name),
                None => definition.has_name_or_group(word),
            };
            let mut variants = catalog.variants.iter();
            let Some(ids) =
                variants.find(|ids| ids.iter().any(|&id| is_selected(&catalog.definitions[id])))
            else {
                bail!("there is no metric '{word}'; see metctl list");
            };
            let requirement =
                CounterIndex::new(&catalog, counters, metadata).format_requirement(ids);
            bail!(
                "the metric '{}' needs {requirement}",
                catalog.definitions[ids[0]].name
            );
        }
        if self.has_metric_names() {
            metrics.retain(|metric| {
                self.selectors
                    .iter()
                    .any(|selector| selector.matches_metric(metric, counters))
            });
        }
        Ok(metrics)
    }

    fn selects_definition(&self, definition: &Definition) -> bool {
        self.selectors
            .iter()
            .any(|selector| selector.matches_definition(definition))
    }

    /// Returns the events in the user's own definitions that `-M` selects, and in the user's
    /// definitions that those refer to.
    pub fn list_selected_events<'a>(&self, catalog: &'a Catalog) -> HashSet<&'a EventSpec> {
        let definitions = &catalog.definitions;
        let mut stack: Vec<_> = (0..definitions.len())
            .filter(|&id| self.selects_definition(&definitions[id]))
            .collect();
        let (mut visited_ids, mut specs) = (BTreeSet::new(), HashSet::new());
        while let Some(id) = stack.pop() {
            let Definition {
                symbols, source, ..
            } = &definitions[id];
            if *source != Source::BuiltIn && visited_ids.insert(id) {
                stack.extend(
                    symbols
                        .iter()
                        .flat_map(|&symbol| catalog.list_referents(symbol, *source)),
                );
                specs.extend(
                    symbols
                        .iter()
                        .flat_map(|&symbol| &catalog.symbols[symbol].spec),
                );
            }
        }
        specs
    }

    /// Like [`Catalog::format_dropped_metrics`], for the metrics that `-M` selects and for the
    /// arguments of [`Catalog::bind_available`].
    pub fn format_unavailable_metrics(
        &self,
        catalog: &Catalog,
        metrics: &[Metric],
        counters: &[Counter],
        metadata: &Metadata,
    ) -> Vec<String> {
        if self.files.is_empty() {
            return Vec::new();
        }
        let index = CounterIndex::new(catalog, counters, metadata).for_available_events();
        index.format_dropped_metrics(metrics, &|definition| self.selects_definition(definition))
    }
}
