// SPDX-License-Identifier: GPL-2.0

//! The metrics that this machine can compute, and the events that they need.

mod candidates;
#[cfg(test)]
mod tests;

use crate::{cpus, dsu::PmuSet, events::EventResolver, pmus::Pmu};
use anyhow::{ensure, Result};
use candidates::CandidateEvents;
use met_metrics::{Catalog, Metric, Request};
use met_model::{abi::parse::parse_number, Counter, CounterId, Metadata, PmuInfo};
use std::collections::{BTreeSet, HashSet};

/// The metric group that is counted if the user names no event and no metric.
const DEFAULT_GROUP: &str = "overview";

/// Returns the properties of the CPUs and of `pmus` that metrics depend on.
fn read_hardware_metadata(pmus: &[Pmu]) -> Metadata {
    let read_info = |pmu: &Pmu| PmuInfo {
        name: pmu.name.clone(),
        identifier: pmu.read("identifier"),
        slots: pmu
            .read("caps/slots")
            .and_then(|text| parse_number(&text))
            .filter(|&slots| slots > 0),
    };
    Metadata {
        cpus: cpus::list_online(),
        pmus: pmus.iter().map(read_info).collect(),
        ..Metadata::default()
    }
}

/// Returns what a reader of a recording needs for metrics besides the counts: this machine's
/// properties, the user's metrics and sizes, and what the events in those metrics resolve to.
pub fn read_machine_metadata(request: &Request) -> Metadata {
    read_metadata(request, &Pmu::all())
}

fn read_metadata(request: &Request, pmus: &[Pmu]) -> Metadata {
    let mut metadata = read_hardware_metadata(pmus);
    let mut entries = request.get_entries_json();
    // An invalid catalog is reported where metrics are bound.
    if !entries.is_empty()
        && let Ok(catalog) = request.build_catalog(&metadata)
    {
        let candidates = CandidateEvents::new(
            &catalog,
            pmus,
            &EventResolver::new(pmus),
            &HashSet::new(),
            &metadata,
        );
        entries.extend(candidates.resolutions);
    }
    (metadata.metrics, metadata.sizes) = (entries, request.sizes.clone());
    metadata
}

/// The metrics that a set of PMUs could give.
pub struct AvailableMetrics {
    /// Each total, and then its instances. A core PMU has one instance for all its CPUs.
    pub metrics: Vec<Metric>,
    /// The events that could be counted, to which the metrics are bound.
    pub counters: Vec<Counter>,
    /// By counter: the text that selects its event after the name of its PMU.
    selectors: Vec<String>,
    catalog: Catalog,
    metadata: Metadata,
}

impl AvailableMetrics {
    /// `resolver` must be for the usable `pmus`.
    pub fn new(request: &Request, pmus: &PmuSet, resolver: &EventResolver<'_>) -> Result<Self> {
        let mut metadata = read_hardware_metadata(&pmus.usable);
        let mut catalog = request.build_catalog(&metadata)?;
        let selected_events = request.list_selected_events(&catalog);
        let candidates = CandidateEvents::new(
            &catalog,
            &pmus.usable,
            resolver,
            &selected_events,
            &metadata,
        );
        if !candidates.resolutions.is_empty() {
            metadata.metrics = candidates.resolutions;
            catalog = request.build_catalog(&metadata)?;
        }

        // A core's L3 events count only its own share. Uncore events replace them, unless a
        // skipped DSU would leave its cluster uncounted.
        let mut metrics = catalog.bind_available(&candidates.counters, &metadata);
        if pmus.skipped_dsus.is_empty() {
            let uncore_metrics = metrics.iter().filter(|metric| !metric.is_core);
            let uncore_names: BTreeSet<_> = uncore_metrics
                .map(|metric| metric.base_name.clone())
                .collect();
            metrics.retain(|metric| !(metric.is_core && uncore_names.contains(&metric.base_name)));
        }
        Ok(Self {
            metrics,
            counters: candidates.counters,
            selectors: candidates.selectors,
            catalog,
            metadata,
        })
    }

    /// Returns the events that each metric needs of each PMU, except subsets of another's.
    fn list_groups(&self, metrics: &[Metric]) -> Vec<(&str, Vec<&str>)> {
        let mut groups: Vec<BTreeSet<CounterId>> = Vec::new();
        for metric in metrics {
            let ids = metric.list_counters();
            for ids in
                ids.chunk_by(|&left, &right| self.counters[left].pmu == self.counters[right].pmu)
            {
                let ids = BTreeSet::from_iter(ids.iter().copied());
                if !groups.iter().any(|group| ids.is_subset(group)) {
                    groups.retain(|group| !group.is_subset(&ids));
                    groups.push(ids);
                }
            }
        }
        let describe_group = |group: &BTreeSet<CounterId>| {
            let selectors = group.iter().map(|&id| self.selectors[id].as_str());
            Some((
                self.counters[*group.first()?].pmu.as_str(),
                selectors.collect(),
            ))
        };
        groups.iter().filter_map(describe_group).collect()
    }

    /// Returns weak groups in perf's syntax, so that a metric's events are scheduled together
    /// where they fit.
    fn format_event_lists(&self, metrics: &[Metric]) -> Vec<String> {
        let (groups, mut lists) = (self.list_groups(metrics), Vec::new());
        let core_counters = self
            .counters
            .iter()
            .filter(|counter| counter.scope.cpu().is_some());
        let core_pmus: BTreeSet<_> = core_counters.map(|counter| counter.pmu.as_str()).collect();
        for (pmu, selectors) in &groups {
            // Unlike a PMU's own name, `cpu` does not fail if `--cpu` excludes all its CPUs.
            let is_on_all_cores = core_pmus.contains(pmu)
                && core_pmus
                    .iter()
                    .all(|&core_pmu| groups.contains(&(core_pmu, selectors.clone())));
            let pmu = if is_on_all_cores { "cpu" } else { pmu };
            let events: Vec<_> = selectors
                .iter()
                .map(|selector| format!("{pmu}{selector}"))
                .collect();
            let list = format!("{{{}}}:W", events.join(","));
            if !lists.contains(&list) {
                lists.push(list);
            }
        }
        lists
    }
}

/// Returns the event lists of the metrics that `-M` selects, or of the default group if there are
/// no `event_lists` either. Warns of the user's selected metrics that `pmus` cannot give.
pub fn list_metric_events(
    event_lists: &[String],
    request: &Request,
    pmus: &PmuSet,
    resolver: &EventResolver<'_>,
    warnings: &mut Vec<String>,
) -> Result<Vec<String>> {
    if !event_lists.is_empty() && !request.has_metric_names() {
        return Ok(Vec::new());
    }
    let available = AvailableMetrics::new(request, pmus, resolver)?;
    let AvailableMetrics {
        counters,
        catalog,
        metadata,
        ..
    } = &available;
    let mut metrics = request.select_metrics(available.metrics.clone(), counters, metadata)?;
    if request.has_metric_names() {
        warnings.extend(request.format_unavailable_metrics(catalog, &metrics, counters, metadata));
    } else {
        metrics.retain(|metric| metric.is_in_group(DEFAULT_GROUP));
        ensure!(
            !metrics.is_empty(),
            "no PMU here has the events for an overview: choose some with -e, or see metctl doctor"
        );
    }
    Ok(available.format_event_lists(&metrics))
}
