// SPDX-License-Identifier: GPL-2.0

//! Expands a formula into an [`Expr`] over the counters of some scopes.

use crate::{
    catalog::{DefinitionId, Source},
    counter_index::{CounterIndex, ScopeId},
    event::is_core,
    formula::{Formula, Query, SymbolId},
    Expr, Op,
};
use met_model::{abi::parse::parse_number, event::Modifiers, CounterId};
use std::collections::{BTreeSet, HashMap};

/// The most nodes in a metric, including the metrics that it refers to.
pub const MAX_NODES: usize = 1000;

/// The variant and revision fields of an Arm core's main ID register.
const MIDR_VERSION_MASK: u64 = 0xf0_000f;

/// Why a definition cannot be bound.
#[derive(Clone, Copy)]
pub enum BindError<'a> {
    MissingEvent(SymbolId),
    /// A literal such as `#slots` has no value.
    MissingLiteral(&'a str),
    UnknownCpuModel,
    /// No PMU matches the `Unit` and `Compat` of this definition.
    MissingPmu(DefinitionId),
    /// The formula is a constant.
    NoCounter,
    Cycle,
    TooLarge,
}

/// Why the expansion of a formula stopped.
enum Interruption<'a> {
    Failed(BindError<'a>),
    /// This definition must be expanded first.
    Pending(DefinitionId),
}

impl<'a> From<BindError<'a>> for Interruption<'a> {
    fn from(error: BindError<'a>) -> Self {
        Self::Failed(error)
    }
}

/// Expands definitions for one set of scopes, each at most once.
pub struct Expander<'a> {
    index: &'a CounterIndex<'a>,
    scopes: Vec<ScopeId>,
    /// The filters of the events that have none in the formula.
    filters: Modifiers,
    /// The result of each definition so far. One that is being expanded has `BindError::Cycle`.
    results: HashMap<DefinitionId, Result<Expr, BindError<'a>>>,
    /// The number of nodes so far in the formula that is being expanded.
    node_count: usize,
}

impl<'a> Expander<'a> {
    pub fn new(index: &'a CounterIndex<'a>, scopes: Vec<ScopeId>, filters: Modifiers) -> Self {
        Self {
            index,
            scopes,
            filters,
            results: HashMap::new(),
            node_count: 0,
        }
    }

    /// Returns the expression of definition `id`, without the factor of its unit.
    ///
    /// References are followed with an explicit stack, so that a long chain cannot overflow the
    /// thread's. A formula is expanded again after each reference that interrupted it.
    pub fn expand_definition(&mut self, id: DefinitionId) -> Result<Expr, BindError<'a>> {
        let mut stack = Vec::from_iter((!self.results.contains_key(&id)).then_some(id));
        while let Some(&top) = stack.last() {
            let definition = &self.index.catalog.definitions[top];
            self.results.insert(top, Err(BindError::Cycle));
            self.node_count = 0;
            let result = match self.expand_formula(&definition.formula, definition.source) {
                Ok(expr) => Ok(expr),
                Err(Interruption::Failed(error)) => Err(error),
                Err(Interruption::Pending(referent)) => {
                    stack.push(referent);
                    continue;
                }
            };
            self.results.insert(top, result);
            stack.pop();
        }
        match &self.results[&id] {
            Ok(expr) if !expr.reads_counter() => Err(BindError::NoCounter),
            result => result.clone(),
        }
    }

    fn add_nodes(&mut self, count: usize) -> Result<(), BindError<'a>> {
        self.node_count += count;
        (self.node_count <= MAX_NODES)
            .then_some(())
            .ok_or(BindError::TooLarge)
    }

    fn expand_formula(
        &mut self,
        formula: &'a Formula,
        source: Source,
    ) -> Result<Expr, Interruption<'a>> {
        self.add_nodes(1)?;
        Ok(match formula {
            Formula::Number(number) => Expr::Number(*number),
            Formula::Duration => Expr::Seconds,
            Formula::Literal(name) => Expr::Number(
                self.find_literal(name)
                    .ok_or(BindError::MissingLiteral(name))?,
            ),
            Formula::IsCpuModel(midr) => Expr::Number(
                self.compare_cpu_model(midr)
                    .ok_or(BindError::UnknownCpuModel)?,
            ),
            Formula::Symbol(query, symbol) => self.expand_symbol(*query, *symbol, source)?,
            Formula::Call(op, arguments) => {
                let mut expand = |index: usize| self.expand_formula(&arguments[index], source);
                match (op, expand(0)?) {
                    // The events of the other branch need not exist.
                    (Op::If, Expr::Number(condition)) => {
                        expand(if condition != 0.0 { 1 } else { 2 })?
                    }
                    (Op::If, condition) => Expr::Call(*op, vec![condition, expand(1)?, expand(2)?]),
                    (_, left) => Expr::new_binary(*op, left, expand(1)?),
                }
            }
        })
    }

    fn expand_symbol(
        &mut self,
        query: Query,
        symbol: SymbolId,
        source: Source,
    ) -> Result<Expr, Interruption<'a>> {
        let CounterIndex {
            catalog, counters, ..
        } = *self.index;
        let ids = self.find_counters(symbol);
        Ok(match query {
            Query::HasEvent => Expr::Number((!ids.is_empty()).into()),
            _ if ids.is_empty() => self.expand_reference(symbol, source)?,
            Query::SourceCount => {
                let pmus: BTreeSet<_> = ids.iter().map(|&id| &counters[id].pmu).collect();
                Expr::Number(pmus.len() as f64)
            }
            Query::Bytes => {
                let get_size = |id: CounterId| {
                    catalog
                        .get_event_size(&counters[id])
                        .map_or(f64::NAN, f64::from)
                };
                Expr::Counts(ids.into_iter().map(|id| (id, get_size(id))).collect())
            }
            Query::Value => Expr::Counts(ids.into_iter().map(|id| (id, 1.0)).collect()),
        })
    }

    /// Returns the metric that `symbol` names. As in perf, it lacks the factor of its unit.
    fn expand_reference(
        &mut self,
        symbol: SymbolId,
        source: Source,
    ) -> Result<Expr, Interruption<'a>> {
        let index = self.index;
        let mut error = None;
        for id in index.catalog.list_referents(symbol, source) {
            if !self.scopes.iter().any(|&scope| index.accepts(id, scope)) {
                error.get_or_insert(BindError::MissingPmu(id));
                continue;
            }
            match self
                .results
                .get(&id)
                .ok_or(Interruption::Pending(id))?
                .clone()
            {
                Ok(expr) => {
                    self.add_nodes(expr.count_nodes() - 1)?;
                    return Ok(expr);
                }
                Err(cause) => error = Some(cause),
            }
        }
        Err(error.unwrap_or(BindError::MissingEvent(symbol)).into())
    }

    /// Returns the counter of the event `symbol` in each scope that has one.
    fn find_counters(&self, symbol: SymbolId) -> Vec<CounterId> {
        let Ok(spec) = &self.index.catalog.symbols[symbol].spec else {
            return Vec::new();
        };
        let filters = match (spec.modifiers.is_filtered(), self.filters.is_filtered()) {
            (true, true) => return Vec::new(),
            (true, false) => spec.modifiers.to_filters(),
            (false, _) => self.filters,
        };
        let find_counter = |&scope: &ScopeId| self.index.find_counter(symbol, filters, scope);
        let mut ids: Vec<_> = self.scopes.iter().filter_map(find_counter).collect();
        // A core event with the name of an uncore event counts a share of the same thing.
        let is_on_core = |&id: &CounterId| is_core(&self.index.counters[id]);
        if !ids.iter().all(is_on_core) {
            ids.retain(|id| !is_on_core(id));
        }
        ids
    }

    /// Returns the value of a property, if all scopes that have it agree.
    fn find_common_value(&self, get_value: impl Fn(ScopeId) -> Option<u64>) -> Option<f64> {
        let mut values = self.scopes.iter().filter_map(|&scope| get_value(scope));
        let first = values.next()?;
        values.all(|value| value == first).then_some(first as f64)
    }

    fn find_literal(&self, name: &str) -> Option<f64> {
        let cpus = &self.index.metadata.cpus;
        match name {
            "#slots" => self.find_common_value(|scope| self.index.get_pmu_info(scope)?.slots),
            "#num_cpus_online" => (!cpus.is_empty()).then_some(cpus.len() as f64),
            "#num_cpus" => cpus.last().map(|cpu| f64::from(cpu.number) + 1.0),
            "#target_cpu" => Some(1.0),
            _ => None,
        }
    }

    /// Returns 1 if the cores are the model `midr` in that version or a later one, and else 0.
    fn compare_cpu_model(&self, midr: &str) -> Option<f64> {
        let expected = parse_number(midr)?;
        self.find_common_value(|scope| {
            let actual = self.index.scopes[scope].midr?;
            let is_same_model = (actual ^ expected) & !MIDR_VERSION_MASK == 0;
            Some(
                (is_same_model && actual & MIDR_VERSION_MASK >= expected & MIDR_VERSION_MASK)
                    .into(),
            )
        })
    }
}
