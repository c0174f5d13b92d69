// SPDX-License-Identifier: GPL-2.0

//! An index that finds the counter of a formula's event without scanning all counters.

use crate::{
    catalog::{find_pmu_info, Catalog, DefinitionId, Symbol},
    event::{is_core, make_key},
    formula::SymbolId,
};
use met_model::{
    abi::parse::{parse_number, parse_ranges},
    event::{parse_raw_code, Modifiers},
    Counter, CounterId, EventSpec, Metadata, PmuInfo,
};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet, HashMap},
};

/// An index into [`CounterIndex::scopes`].
pub type ScopeId = usize;

/// One way to identify an event on a PMU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EventId {
    /// The value of its normalized fields in [`CounterIndex::field_ids`].
    Fields(usize),
    Code(u64),
}

/// What all scopes of one PMU have in common. The cells are filled on first use.
struct PmuEntry<'a> {
    first_counter: &'a Counter,
    info: Option<&'a PmuInfo>,
    /// By definition: whether its `Unit` and `Compat` accept this PMU.
    is_accepted: Vec<OnceCell<bool>>,
    /// By symbol: the events that it can mean, in order of priority.
    candidates: Vec<OnceCell<Vec<EventId>>>,
}

/// The counters of one PMU or CPU.
pub struct ScopeEntry<'a> {
    pub first_counter: &'a Counter,
    /// The main ID register of its CPU.
    pub midr: Option<u64>,
    pmu_index: usize,
    /// Sorted by event and filters, and then in the order of selection.
    counters: Vec<((EventId, Modifiers), CounterId)>,
}

/// The counters of a recording, by scope and event.
pub struct CounterIndex<'a> {
    pub catalog: &'a Catalog,
    pub metadata: &'a Metadata,
    pub counters: &'a [Counter],
    /// In the order of `Scope`, which puts uncore PMUs first.
    pub scopes: Vec<ScopeEntry<'a>>,
    /// The distinct filters of the counters.
    pub filter_sets: BTreeSet<Modifiers>,
    /// Whether one CPU represents its whole PMU, so that a `cpu=` term cannot be applied.
    pub ignores_cpu_terms: bool,
    pmus: Vec<PmuEntry<'a>>,
    field_ids: HashMap<BTreeMap<String, u64>, usize>,
}

/// Returns whether the `cpu=` terms of `spec` include the scope of `counter`.
fn includes_cpu(spec: &EventSpec, counter: &Counter) -> bool {
    let lists = spec.list_values("cpu");
    let includes = |list: &&str| {
        let mut ranges = parse_ranges(list).flatten();
        let cpu = counter.scope.cpu();
        cpu.is_some_and(|cpu| {
            *list == counter.pmu || ranges.any(|(first, last)| (first..=last).contains(&cpu))
        })
    };
    lists.is_empty() || lists.iter().any(includes)
}

impl<'a> CounterIndex<'a> {
    pub fn new(catalog: &'a Catalog, counters: &'a [Counter], metadata: &'a Metadata) -> Self {
        let mut index = Self {
            catalog,
            metadata,
            counters,
            scopes: Vec::new(),
            filter_sets: BTreeSet::new(),
            ignores_cpu_terms: false,
            pmus: Vec::new(),
            field_ids: HashMap::new(),
        };
        let midrs: HashMap<_, _> = (metadata.cpus.iter())
            .filter_map(|cpu| Some((cpu.number, parse_number(cpu.midr.as_ref()?)?)))
            .collect();
        let (mut pmu_indices, mut normalized_events) = (HashMap::new(), HashMap::new());
        let order = Counter::sort_by_scope(counters);
        for ids in order.chunk_by(|&left, &right| counters[left].scope == counters[right].scope) {
            let first_counter = &counters[ids[0]];
            let pmu_index = *pmu_indices
                .entry((&first_counter.pmu, is_core(first_counter)))
                .or_insert_with(|| index.add_pmu(first_counter));
            let mut entries = Vec::with_capacity(2 * ids.len());
            for &id in ids {
                let counter = &counters[id];
                let (fields, code, filters) = *normalized_events
                    .entry((pmu_index, counter.event.as_str()))
                    .or_insert_with(|| index.add_event(counter));
                let event_ids = [Some(fields), counter.code.or(code).map(EventId::Code)];
                entries.extend(
                    event_ids
                        .into_iter()
                        .flatten()
                        .map(|event| ((event, filters), id)),
                );
            }
            entries.sort_unstable();
            index.scopes.push(ScopeEntry {
                first_counter,
                midr: first_counter
                    .scope
                    .cpu()
                    .and_then(|cpu| midrs.get(&cpu).copied()),
                pmu_index,
                counters: entries,
            });
        }
        index
    }

    fn add_pmu(&mut self, first_counter: &'a Counter) -> usize {
        self.pmus.push(PmuEntry {
            first_counter,
            info: find_pmu_info(self.metadata, &first_counter.pmu),
            is_accepted: vec![OnceCell::new(); self.catalog.definitions.len()],
            candidates: vec![OnceCell::new(); self.catalog.symbols.len()],
        });
        self.pmus.len() - 1
    }

    /// Returns the ID, the code and the filters of the event of `counter`.
    fn add_event(&mut self, counter: &Counter) -> (EventId, Option<u64>, Modifiers) {
        let (key, filters) = (
            make_key(&counter.event, counter),
            counter.event.modifiers.to_filters(),
        );
        self.filter_sets.insert(filters);
        let next_id = self.field_ids.len();
        (
            EventId::Fields(*self.field_ids.entry(key.fields).or_insert(next_id)),
            key.code,
            filters,
        )
    }

    fn get_pmu(&self, scope: ScopeId) -> &PmuEntry<'a> {
        &self.pmus[self.scopes[scope].pmu_index]
    }

    pub fn get_pmu_info(&self, scope: ScopeId) -> Option<&'a PmuInfo> {
        self.get_pmu(scope).info
    }

    /// Returns whether the `Unit` and `Compat` of `definition` accept the PMU of `scope`.
    pub fn accepts(&self, definition: DefinitionId, scope: ScopeId) -> bool {
        let (pmu, filter) = (
            self.get_pmu(scope),
            &self.catalog.definitions[definition].filter,
        );
        *pmu.is_accepted[definition].get_or_init(|| filter.accepts(pmu.first_counter, pmu.info))
    }

    fn list_candidates(
        &self,
        symbol: &Symbol,
        spec: &EventSpec,
        pmu: &PmuEntry<'_>,
    ) -> Vec<EventId> {
        let counter = pmu.first_counter;
        // As after `-e`, a raw code without a PMU is a core event.
        let is_core_code =
            spec.prefix.is_none() && !symbol.has_unit && parse_raw_code(&spec.get_head()).is_some();
        // A metric may have a name such as `r1`, which must not be taken for that code.
        let is_metric = !symbol.definitions.is_empty();
        if is_metric && is_core(counter) && parse_raw_code(&spec.get_head()).is_some() {
            return Vec::new();
        }
        let takes_code = !is_metric && (is_core(counter) || !is_core_code);
        let mut candidates = Vec::new();
        for spec in self
            .catalog
            .find_resolution(spec, &counter.pmu)
            .into_iter()
            .chain([spec])
        {
            let key = make_key(spec, counter);
            candidates.extend(
                self.field_ids
                    .get(&key.fields)
                    .map(|&id| EventId::Fields(id)),
            );
            candidates.extend(key.code.filter(|_| takes_code).map(EventId::Code));
        }
        candidates.extend(
            self.catalog
                .find_file_code(spec, counter, pmu.info)
                .map(EventId::Code),
        );
        candidates
    }

    /// Returns the counter in `scope` that counts the event of `symbol_id` with `filters`.
    pub fn find_counter(
        &self,
        symbol_id: SymbolId,
        filters: Modifiers,
        scope: ScopeId,
    ) -> Option<CounterId> {
        let (symbol, pmu) = (&self.catalog.symbols[symbol_id], self.get_pmu(scope));
        let (spec, scope) = (symbol.spec.as_ref().ok()?, &self.scopes[scope]);
        let candidates =
            pmu.candidates[symbol_id].get_or_init(|| self.list_candidates(symbol, spec, pmu));
        let id = candidates.iter().find_map(|&event| {
            let index = scope
                .counters
                .partition_point(|&(key, _)| key < (event, filters));
            scope
                .counters
                .get(index)
                .filter(|&&(key, _)| key == (event, filters))
                .map(|&(_, id)| id)
        })?;
        (self.ignores_cpu_terms || includes_cpu(spec, scope.first_counter)).then_some(id)
    }
}
