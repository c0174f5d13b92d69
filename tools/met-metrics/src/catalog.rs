// SPDX-License-Identifier: GPL-2.0

//! The definitions of metrics: those in files of perf's format, and the built-in ones.

use crate::{
    entry::Entry,
    event::is_core,
    formula::{Formula, SymbolId},
};
use anyhow::{ensure, Context, Result};
use met_model::{
    abi::parse::parse_number,
    event::{matches_pmu, normalize_event_name},
    to_printable, Counter, EventSize, EventSpec, Metadata, PmuInfo,
};
use regex_lite::Regex;
use std::collections::{BTreeSet, HashMap};

const BUILT_IN_JSON: &str = include_str!("built-in.json");

/// The most definitions from the command line, and the most from a recording.
const MAX_DEFINITIONS: usize = 1024;

/// An index into [`Catalog::definitions`].
pub(crate) type DefinitionId = usize;

/// Where an entry is from, in order of priority.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    CommandLine(Option<usize>),
    Recording(Option<usize>),
    BuiltIn,
}

/// An entry's `Unit` and `Compat`, which restrict it to some PMUs.
pub(crate) struct PmuFilter {
    pub unit: Option<String>,
    /// The text of `Compat`, and the pattern for a whole identifier.
    pub compat: Option<(String, Regex)>,
}

pub(crate) struct Definition {
    pub name: String,
    pub description: String,
    pub groups: Vec<String>,
    pub formula: Formula,
    /// The distinct symbols of `formula`.
    pub symbols: BTreeSet<SymbolId>,
    /// The factor in `ScaleUnit`.
    pub factor: f64,
    /// The unit in `ScaleUnit`.
    pub unit: String,
    pub filter: PmuFilter,
    pub source: Source,
}

/// A name in a formula, which is an event or another metric.
pub(crate) struct Symbol {
    pub text: String,
    /// The name as an event, or why metctl cannot count it.
    pub spec: Result<EventSpec, String>,
    /// Whether the formula's definition has a `Unit`.
    pub has_unit: bool,
    /// The definitions that have this name, in order of priority.
    pub definitions: Vec<DefinitionId>,
}

/// An event that a formula uses, as [`Catalog::list_formula_events`] returns it for one PMU.
pub struct FormulaEvent<'a> {
    /// The event as the formula has it.
    pub spec: &'a EventSpec,
    /// Whether the definition's `Unit` names the PMU.
    pub has_unit: bool,
    /// The code that a file's `EventCode` gives to the event on the PMU.
    pub file_code: Option<u64>,
}

/// All definitions. Of several with one name, a PMU uses the first whose events it has.
#[derive(Default)]
pub struct Catalog {
    pub(crate) definitions: Vec<Definition>,
    /// The definitions of each name, in the order of first appearance.
    pub(crate) variants: Vec<Vec<DefinitionId>>,
    pub(crate) symbols: Vec<Symbol>,
    /// The codes of event names, by the normalized name and whether it is that of a core event.
    codes: HashMap<(String, bool), Vec<(u64, PmuFilter)>>,
    /// What formula events resolved to when the recording was made, by PMU and text.
    resolutions: HashMap<(String, String), EventSpec>,
    pub(crate) sizes: Vec<EventSize>,
}

pub(crate) fn find_pmu_info<'a>(metadata: &'a Metadata, pmu: &str) -> Option<&'a PmuInfo> {
    metadata.pmus.iter().find(|info| info.name == pmu)
}

impl PmuFilter {
    fn new(entry: &Entry) -> Result<Self> {
        let [unit, compat] = [entry.unit.trim(), &entry.compat]
            .map(|text| (!text.is_empty()).then(|| to_printable(text.as_bytes())));
        let compile =
            |text: String| Regex::new(&format!("^(?:{text})$")).map(|regex| (text, regex));
        Ok(Self {
            unit: unit.map(|unit| unit.to_lowercase()),
            compat: compat.map(compile).transpose().context("invalid Compat")?,
        })
    }

    /// Returns whether it accepts the PMU of `counter`, which `info` describes.
    pub fn accepts(&self, counter: &Counter, info: Option<&PmuInfo>) -> bool {
        let identifier = info.and_then(|info| info.identifier.as_ref());
        (self.unit.as_ref()).is_none_or(|unit| matches_pmu(unit, &counter.pmu, is_core(counter)))
            && (self.compat.as_ref())
                .is_none_or(|(_, regex)| identifier.is_some_and(|id| regex.is_match(id)))
    }
}

/// Returns the factor and the unit in a `ScaleUnit` such as `9.765625e-4KB`.
fn split_scale_unit(text: &str) -> (f64, &str) {
    let numeric_bytes = text
        .bytes()
        .take_while(|byte| b"0123456789.eE+-".contains(byte));
    let mut lengths = (1..=numeric_bytes.count().min(64)).rev();
    let split = lengths.find_map(|length| Some((text[..length].parse().ok()?, &text[length..])));
    split.unwrap_or((1.0, text))
}

impl Definition {
    /// `standard` is the entry that `ArchStdEvent` names.
    fn new(
        name: &str,
        (entry, source): (&Entry, Source),
        standard: Option<&Entry>,
        intern_symbol: &mut dyn FnMut(&str, bool) -> SymbolId,
    ) -> Result<Self> {
        let read_field = |get_field: fn(&Entry) -> &String| {
            let inherited = standard.filter(|_| get_field(entry).is_empty());
            to_printable(
                get_field(inherited.unwrap_or(entry))
                    .replace('\n', " ")
                    .trim()
                    .as_bytes(),
            )
        };
        let scale_unit = read_field(|entry| &entry.scale_unit);
        let (factor, unit) = split_scale_unit(&scale_unit);
        let groups = read_field(|entry| &entry.metric_group);
        let filter = PmuFilter::new(entry)?;

        let text = to_printable(
            entry
                .metric_expr
                .replace(char::is_whitespace, " ")
                .as_bytes(),
        );
        let mut symbols = BTreeSet::new();
        let formula = Formula::parse(&text, &mut |name| {
            let id = intern_symbol(name, filter.unit.is_some());
            symbols.insert(id);
            id
        });
        Ok(Self {
            name: name.into(),
            description: read_field(|entry| &entry.brief_description),
            groups: groups.split(';').map(|group| group.trim().into()).collect(),
            formula: formula.context("invalid MetricExpr")?,
            symbols,
            factor,
            unit: unit.trim().into(),
            filter,
            source,
        })
    }

    /// Returns whether `word` is its name or one of its groups. Letter case is ignored.
    pub fn has_name_or_group(&self, word: &str) -> bool {
        self.groups
            .iter()
            .chain([&self.name])
            .any(|own| own.eq_ignore_ascii_case(word))
    }
}

impl Symbol {
    fn new(text: &str, has_unit: bool) -> Self {
        let spec = EventSpec::parse_formula_name(text)
            .and_then(|spec| spec.check_supported().map(|()| spec));
        Self {
            text: text.into(),
            spec: spec.map_err(|error| error.to_string()),
            has_unit,
            definitions: Vec::new(),
        }
    }
}

impl Catalog {
    /// Entries of the command line have priority over `recorded` ones, and those over the built-in
    /// ones. Later `sizes` have priority over earlier ones.
    pub(crate) fn new(
        requested: &[Entry],
        recorded: &[Entry],
        sizes: Vec<EventSize>,
    ) -> Result<Self> {
        for entries in [requested, recorded] {
            let count = entries
                .iter()
                .filter(|entry| !entry.metric_expr.is_empty())
                .count();
            ensure!(
                count <= MAX_DEFINITIONS,
                "{count} metrics are defined; the limit is {MAX_DEFINITIONS}"
            );
        }
        let built_in: Vec<Entry> = serde_json::from_str(BUILT_IN_JSON)?;
        let entries = (requested
            .iter()
            .map(|entry| (entry, Source::CommandLine(entry.file_index))))
        .chain(
            recorded
                .iter()
                .map(|entry| (entry, Source::Recording(entry.file_index))),
        )
        .chain(built_in.iter().map(|entry| (entry, Source::BuiltIn)));
        // In reverse, so that the first entry of a name remains.
        let standards: HashMap<_, _> = (entries.clone().rev())
            .filter(|(entry, _)| !entry.metric_name.is_empty())
            .map(|(entry, _)| (entry.metric_name.to_lowercase(), entry))
            .collect();

        let mut catalog = Self {
            sizes,
            ..Self::default()
        };
        let mut symbol_ids = HashMap::new();
        for (entry, source) in entries {
            let Some(name) = entry.get_metric_name() else {
                catalog.add_event_entry(entry)?;
                continue;
            };
            let standard = standards.get(&entry.arch_std_event.to_lowercase()).copied();
            let mut intern_symbol = |text: &str, has_unit| {
                *symbol_ids
                    .entry((text.to_owned(), has_unit))
                    .or_insert_with(|| {
                        catalog.symbols.push(Symbol::new(text, has_unit));
                        catalog.symbols.len() - 1
                    })
            };
            let definition = Definition::new(&name, (entry, source), standard, &mut intern_symbol);
            catalog
                .definitions
                .push(definition.with_context(|| format!("the metric '{name}'"))?);
        }
        catalog.index_definitions();
        Ok(catalog)
    }

    fn add_event_entry(&mut self, entry: &Entry) -> Result<()> {
        if !entry.resolved_event.is_empty() {
            let key = (entry.unit.clone(), entry.event_name.clone());
            self.resolutions
                .insert(key, entry.resolved_event.as_str().into());
        } else if let Some(code) = parse_number(&entry.event_code) {
            for is_core in [false, true] {
                let filter = PmuFilter::new(entry)?;
                // As in perf, an event without a `Unit` is a core event.
                if is_core || filter.unit.is_some() {
                    let name = normalize_event_name(&entry.event_name, is_core);
                    self.codes
                        .entry((name, is_core))
                        .or_default()
                        .push((code, filter));
                }
            }
        }
        Ok(())
    }

    /// Fills in `variants`, and the definitions that each symbol names.
    fn index_definitions(&mut self) {
        let mut variant_indices = HashMap::new();
        let mut ids_by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (id, definition) in self.definitions.iter().enumerate() {
            let index = *variant_indices.entry(&definition.name).or_insert_with(|| {
                self.variants.push(Vec::new());
                self.variants.len() - 1
            });
            self.variants[index].push(id);
            ids_by_name
                .entry(definition.name.to_lowercase())
                .or_default()
                .push(id);
        }
        for symbol in &mut self.symbols {
            symbol.definitions = ids_by_name
                .get(&symbol.text.to_lowercase())
                .cloned()
                .unwrap_or_default();
        }
    }

    /// Returns the definitions that `symbol` refers to in a formula from `source`: those in the
    /// same file if it has any, and otherwise all of that name.
    pub(crate) fn list_referents(
        &self,
        symbol: SymbolId,
        source: Source,
    ) -> impl Iterator<Item = DefinitionId> {
        let ids = self.symbols[symbol].definitions.iter().copied();
        let is_local = move |id: &DefinitionId| self.definitions[*id].source == source;
        let has_local = ids.clone().any(|id| is_local(&id));
        ids.filter(move |id| !has_local || is_local(id))
    }

    /// Returns the code that a file gives to the name in `spec`, on the PMU of `counter`.
    pub(crate) fn find_file_code(
        &self,
        spec: &EventSpec,
        counter: &Counter,
        info: Option<&PmuInfo>,
    ) -> Option<u64> {
        if self.codes.is_empty() {
            return None;
        }
        let mut fields = spec.to_key(&counter.pmu, is_core(counter)).fields;
        let (name, _) = fields.pop_first().filter(|_| fields.is_empty())?;
        let mut codes = self.codes.get(&(name, is_core(counter)))?.iter();
        codes
            .find(|(_, filter)| filter.accepts(counter, info))
            .map(|&(code, _)| code)
    }

    /// Returns the event that `spec` resolved to on `pmu` when the recording was made.
    pub(crate) fn find_resolution(&self, spec: &EventSpec, pmu: &str) -> Option<&EventSpec> {
        self.resolutions.get(&(pmu.into(), spec.to_string()))
    }

    /// Returns the events in the formulas that apply to the PMU of `counter`. Names of metrics
    /// are not among them.
    pub fn list_formula_events(
        &self,
        counter: &Counter,
        metadata: &Metadata,
    ) -> Vec<FormulaEvent<'_>> {
        let info = find_pmu_info(metadata, &counter.pmu);
        let definitions = self
            .definitions
            .iter()
            .filter(|definition| definition.filter.accepts(counter, info));
        let ids: BTreeSet<_> = definitions
            .flat_map(|definition| &definition.symbols)
            .collect();
        let symbols = ids.into_iter().map(|&id| &self.symbols[id]);
        let events = symbols
            .filter(|symbol| symbol.definitions.is_empty())
            .filter_map(|symbol| {
                let spec = symbol.spec.as_ref().ok()?;
                Some(FormulaEvent {
                    spec,
                    has_unit: symbol.has_unit,
                    file_code: self.find_file_code(spec, counter, info),
                })
            });
        events.collect()
    }
}
