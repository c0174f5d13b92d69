// SPDX-License-Identifier: GPL-2.0

//! Resolves events in perf's syntax to the codes of each PMU.

mod perf_tables;
mod schema;
mod selector;
#[cfg(test)]
pub(crate) mod tests;

pub use selector::EventSelector;

use crate::pmus::Pmu;
use anyhow::{anyhow, bail, ensure, Result};
use met_model::{
    abi::parse::parse_number,
    event::{parse_event_lists, parse_raw_code, EventSpec, GenericEvent, Term, RAW_TYPE},
};
use perf_tables::TableEntry;
use schema::PmuSchema;
use std::{cell::RefCell, collections::HashMap};

const MAX_EVENTS: usize = 4096;

/// The most words of one event that are looked up in perf's tables. Each lookup runs perf.
const MAX_LOOKUPS_PER_EVENT: usize = 4;

/// The events to count on one PMU.
#[derive(Clone)]
pub struct Selection {
    /// The PMU.
    pub pmu: Pmu,
    /// Its events, in the user's order.
    pub selectors: Vec<EventSelector>,
    /// The events that were meant for it but that it cannot count, each with the cause.
    pub omissions: Vec<(String, String)>,
    /// Other messages for the user.
    pub warnings: Vec<String>,
}

impl Selection {
    /// Adds `selector`. An event that is given twice has one counter, and so one label.
    fn add_selector(&mut self, mut selector: EventSelector, has_name_term: bool) {
        if let Some(first) = self
            .selectors
            .iter()
            .find(|first| first.is_duplicate_of(&selector))
        {
            if has_name_term && first.label != selector.label {
                let (later, first) = (&selector.label, &first.label);
                self.warnings.push(format!(
                    "'{later}' is the same event as '{first}', and has that name"
                ));
            }
            selector.label = first.label.clone();
        }
        self.selectors.push(selector);
    }
}

/// Resolves events on a set of PMUs. It only reads sysfs and perf's tables, and opens no event.
pub struct EventResolver<'a> {
    pmus: &'a [Pmu],
    look_up_event: fn(&str) -> Vec<TableEntry>,
    /// The results of `look_up_event` so far.
    table_cache: RefCell<HashMap<String, Vec<TableEntry>>>,
}

impl<'a> EventResolver<'a> {
    pub fn new(pmus: &'a [Pmu]) -> Self {
        Self {
            pmus,
            look_up_event: perf_tables::look_up_event,
            table_cache: RefCell::default(),
        }
    }

    /// Returns the PMUs and the code that a `word` of the form `TYPE:CODE` selects.
    fn split_type_and_code<'b>(&self, word: &'b str) -> Option<(Vec<&'a Pmu>, &'b str)> {
        let (pmu_type, code) = word.split_once(':')?;
        let pmu_type = parse_number(pmu_type)?;
        let has_type = |pmu: &&Pmu| match pmu_type {
            RAW_TYPE => pmu.is_core(),
            _ => pmu.read_type() == Some(pmu_type),
        };
        let pmus: Vec<_> = self.pmus.iter().filter(has_type).collect();
        (!pmus.is_empty()).then_some((pmus, code))
    }

    /// Returns the PMUs that `spec` is for, and its terms on them.
    fn find_pmus(
        &self,
        spec: &EventSpec,
        tables: &[TableEntry],
    ) -> Result<(Vec<&'a Pmu>, Vec<Term>)> {
        let head = spec.get_head();
        let mut terms = spec.terms.clone();
        if spec.prefix.is_none() {
            terms.drain(..terms.len().min(1));
        } else if let pmus @ [_, ..] = &Pmu::list_matching(&head, self.pmus)[..] {
            return Ok((pmus.into(), terms));
        }
        if let Some((pmus, code)) = self.split_type_and_code(&head) {
            terms.push(Term::from_word(code));
            return Ok((pmus, terms));
        }

        let has_event = |pmu: &&Pmu| PmuSchema { pmu, tables }.has_event(&head);
        let mut pmus: Vec<_> = self.pmus.iter().filter(has_event).collect();
        // perf would count `cycles` on a DSU too, which is fatal where firmware has locked it.
        if GenericEvent::find(&head).is_some()
            || (pmus.is_empty() && parse_raw_code(&head).is_some())
        {
            pmus = Pmu::list_matching("cpu", self.pmus);
            ensure!(
                !pmus.is_empty(),
                "there is no core PMU to count '{head}'; see metctl doctor"
            );
        }
        match &spec.prefix {
            _ if !pmus.is_empty() => terms.push(Term::from_word(&head)),
            Some(_) => bail!("there is no PMU '{head}'; see metctl doctor"),
            None if head.contains(':') => {
                bail!(
                    "'{spec}' is not an event with modifiers such as :u. \
                     For a tracepoint, use --trace"
                )
            }
            None => bail!("no hardware PMU has an event '{spec}'; see metctl list"),
        }
        Ok((pmus, terms))
    }

    /// Resolves `spec` on each PMU that it is for. Fails unless one of them has the event.
    fn expand_event(
        &self,
        spec: &EventSpec,
        tables: &[TableEntry],
    ) -> Result<Vec<(&'a Pmu, Result<EventSelector>)>> {
        let (pmus, terms) = self.find_pmus(spec, tables)?;
        let resolve_on = |pmu: &'a Pmu| {
            let selector = EventSelector::new(spec, &terms, &PmuSchema { pmu, tables }, self.pmus);
            (
                pmu,
                selector.map_err(|cause| anyhow!("{}: {cause}", pmu.name)),
            )
        };
        let mut results: Vec<_> = pmus.into_iter().map(resolve_on).collect();
        if results.iter().all(|(_, selector)| selector.is_err()) {
            results.swap_remove(0).1?;
        }
        Ok(results)
    }

    /// Returns the entries of perf's tables for the words of `spec` that could be event names.
    fn look_up_tables(&self, spec: &EventSpec) -> Vec<TableEntry> {
        let get_word = |term: &Term| {
            term.value
                .is_none()
                .then(|| term.name.clone())
                .or(term.get_named_event())
        };
        let words = spec
            .prefix
            .clone()
            .into_iter()
            .chain(spec.terms.iter().filter_map(get_word));
        let words = (words.take(MAX_LOOKUPS_PER_EVENT)).filter(|word| {
            Pmu::list_matching(word, self.pmus).is_empty() && GenericEvent::find(word).is_none()
        });
        let mut cache = self.table_cache.borrow_mut();
        words
            .flat_map(|word| {
                cache
                    .entry(word)
                    .or_insert_with_key(|word| (self.look_up_event)(word))
                    .clone()
            })
            .collect()
    }

    /// Returns the events that `lists`, in the syntax of `-e`, select on each PMU.
    pub fn resolve_lists(&self, lists: &[String]) -> Result<Vec<Selection>> {
        let events = parse_event_lists(lists)?;
        ensure!(!events.is_empty(), "no event was given");
        ensure!(
            events.len() <= MAX_EVENTS,
            "more than {MAX_EVENTS} events were given"
        );

        let mut selections: Vec<Selection> = Vec::new();
        for (spec, group) in events {
            spec.check_supported()
                .map_err(|cause| anyhow!("{spec}: {cause}"))?;
            let results = (self.expand_event(&spec, &[]))
                .or_else(|_| self.expand_event(&spec, &self.look_up_tables(&spec)))?;
            let has_name_term = !spec.list_values("name").is_empty();
            for (pmu, result) in results {
                let known_index = selections
                    .iter()
                    .position(|selection| selection.pmu.name == pmu.name);
                let index = known_index.unwrap_or_else(|| {
                    selections.push(Selection {
                        pmu: pmu.clone(),
                        selectors: Vec::new(),
                        omissions: Vec::new(),
                        warnings: Vec::new(),
                    });
                    selections.len() - 1
                });
                match result {
                    Ok(selector) => selections[index]
                        .add_selector(EventSelector { group, ..selector }, has_name_term),
                    Err(cause) => selections[index]
                        .omissions
                        .push((spec.to_string(), cause.to_string())),
                }
            }
        }
        Ok(selections)
    }

    /// Resolves an event of a formula on `pmu` as `-e` would. Returns the terms that select it
    /// there, and its canonical spelling.
    ///
    /// With `has_unit`, the metric's `Unit` names `pmu`, so an event without a PMU is taken as its
    /// own. With `uses_perf_tables`, perf is asked for a name that sysfs does not list.
    pub fn resolve_formula_event(
        &self,
        spec: &EventSpec,
        pmu: &Pmu,
        has_unit: bool,
        uses_perf_tables: bool,
    ) -> Option<(Vec<Term>, String)> {
        // The metric applies `cpu=` when it is computed.
        let mut spec = spec.clone();
        spec.terms.retain(|term| term.name != "cpu");
        let resolve = |tables: &[TableEntry]| {
            let terms = match self.find_pmus(&spec, tables) {
                Ok((pmus, terms)) if pmus.iter().any(|own| own.name == pmu.name) => terms,
                _ if (has_unit || pmu.is_core()) && spec.prefix.is_none() => spec.terms.clone(),
                _ => return None,
            };
            let selector =
                EventSelector::new(&spec, &terms, &PmuSchema { pmu, tables }, self.pmus).ok()?;
            Some((terms, selector.canonical_event))
        };
        resolve(&[]).or_else(|| {
            let is_for_pmu = has_unit && spec.prefix.is_none();
            let needs_tables =
                uses_perf_tables && (is_for_pmu || self.expand_event(&spec, &[]).is_err());
            needs_tables.then(|| resolve(&self.look_up_tables(&spec)))?
        })
    }
}

/// Returns each `PMU` that `lists` have in `PMU/TERMS/`, in lower case.
pub fn list_pmu_names(lists: &[String]) -> Result<Vec<String>> {
    Ok(parse_event_lists(lists)?
        .into_iter()
        .filter_map(|(spec, _)| spec.prefix)
        .collect())
}
