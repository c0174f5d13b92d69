// SPDX-License-Identifier: GPL-2.0

//! The events that metrics could use on this machine, as counters that formulas can be bound to.

use crate::{events::EventResolver, pmus::Pmu};
use met_metrics::{format_resolution_json, Catalog, FormulaEvent};
use met_model::{
    abi::parse::parse_ranges,
    event::{normalize_event_name, Term, PORTABLE_CORE_EVENTS},
    Counter, EventSpec, Metadata, Scope,
};
use std::collections::{HashMap, HashSet};

/// The events in sysfs, and those that formulas spell with codes, terms or modifiers.
#[derive(Default)]
pub struct CandidateEvents {
    /// One for each event and PMU. The first CPU of a core PMU represents all its CPUs.
    pub counters: Vec<Counter>,
    /// By counter: the text that selects its event after the name of its PMU, such as `/cycles/u`.
    pub selectors: Vec<String>,
    /// Entries for `Metadata::metrics`, for formula events whose counters are spelled differently.
    pub resolutions: Vec<serde_json::Value>,
}

fn find_scope(pmu: &Pmu) -> Scope {
    let find_first_cpu = || Some(parse_ranges(&pmu.read("cpus")?).flatten().next()?.0);
    match pmu.is_core() {
        true => Scope::Cpu(find_first_cpu().unwrap_or(0)),
        false => Scope::Pmu(pmu.name.clone()),
    }
}

/// Rewrites the names that only formulas have into what `-e` takes on `pmu`: perf's spelling of a
/// listed name, as in `imx8mm_ddr.read_cycles`, and a name that a file gives to a code.
/// `listed_names` maps each normalized name to the one in sysfs.
fn translate_names(
    event: &FormulaEvent<'_>,
    pmu: &Pmu,
    listed_names: &HashMap<String, &str>,
) -> EventSpec {
    let mut spec = event.spec.clone();
    let Some(index) = spec.terms.iter().position(|term| term.value.is_none()) else {
        return spec;
    };
    let name = normalize_event_name(&spec.terms[index].name, pmu.is_core());
    if let Some(listed_name) = listed_names.get(&name) {
        spec.terms[index] = Term::from_word(listed_name);
    } else if let Some(code) = event.file_code {
        let field = if pmu.find_format("event").is_some() {
            "event"
        } else {
            "config"
        };
        spec.terms = Term::parse_list(&format!("{field}={code:#x},name={name}"));
    }
    spec
}

fn format_term(term: &Term) -> String {
    match &term.value {
        // A label keeps its letter case, and may have commas.
        Some(label) if term.name == "name" => format!("name='{label}'"),
        _ => term.to_string(),
    }
}

impl CandidateEvents {
    /// `resolver` must be for `pmus`. It asks perf's tables only for the `selected_events`.
    pub fn new(
        catalog: &Catalog,
        pmus: &[Pmu],
        resolver: &EventResolver<'_>,
        selected_events: &HashSet<&EventSpec>,
        metadata: &Metadata,
    ) -> Self {
        let mut candidates = Self::default();
        for pmu in pmus {
            candidates.add_pmu(catalog, pmu, resolver, selected_events, metadata);
        }
        candidates
    }

    fn add_pmu(
        &mut self,
        catalog: &Catalog,
        pmu: &Pmu,
        resolver: &EventResolver<'_>,
        selected_events: &HashSet<&EventSpec>,
        metadata: &Metadata,
    ) {
        let scope = find_scope(pmu);
        let make_counter = |event: &str| Counter::new(scope.clone(), &pmu.name, event, event);
        let make_key = |spec: &EventSpec| {
            (
                spec.to_key(&pmu.name, pmu.is_core()).fields,
                spec.modifiers.to_filters(),
            )
        };
        let mut known_keys = HashSet::new();
        let generic_names = PORTABLE_CORE_EVENTS.into_iter().filter(|_| pmu.is_core());
        let mut listed_names = HashMap::new();
        for name in generic_names.chain(pmu.list_events()) {
            let counter = make_counter(name);
            listed_names
                .entry(normalize_event_name(name, pmu.is_core()))
                .or_insert(name);
            known_keys.insert(make_key(&counter.event));
            self.counters.push(counter);
            self.selectors.push(format!("/{name}/"));
        }

        for event in catalog.list_formula_events(&make_counter(""), metadata) {
            let FormulaEvent { spec, has_unit, .. } = event;
            // Few uncore PMUs can filter by mode, so a bare name with a modifier is a core event.
            let is_core_event = spec.modifiers.is_filtered() && spec.prefix.is_none() && !has_unit;
            let key = make_key(spec);
            if known_keys.contains(&key) || is_core_event && !pmu.is_core() {
                continue;
            }
            let translated_spec = translate_names(&event, pmu, &listed_names);
            let has_unit = has_unit || event.file_code.is_some();
            let uses_perf_tables = selected_events.contains(spec);
            let Some((terms, canonical_event)) =
                resolver.resolve_formula_event(&translated_spec, pmu, has_unit, uses_perf_tables)
            else {
                continue;
            };
            let counter = make_counter(&canonical_event);
            let resolved_key = make_key(&counter.event);
            if resolved_key != key {
                self.resolutions
                    .push(format_resolution_json(spec, &pmu.name, &canonical_event));
            }
            if known_keys.insert(resolved_key) {
                let terms = Vec::from_iter(terms.iter().map(format_term)).join(",");
                self.selectors.push(format!(
                    "/{terms}/{}",
                    spec.modifiers.format_suffix().trim_start_matches(':')
                ));
                self.counters.push(counter);
            }
        }
    }
}
