// SPDX-License-Identifier: GPL-2.0

//! Gives the columns of headers their contexts, uniquely named counters and groups.

use crate::{
    header::{Header, SampleKind},
    names,
};
use anyhow::{ensure, Result};
use met_model::{
    abi::parse::parse_number, to_printable, ContextId, Counter, CounterId, CounterRegistry,
    EventInfo, GroupId, Scale, Scope, MAX_COUNTERS, MAX_CPUS,
};
use std::collections::{HashMap, HashSet};

/// What makes two columns the same counter.
#[derive(PartialEq, Eq, Hash)]
struct CounterKey {
    context: ContextId,
    label: String,
    /// The column's number from 1, if an earlier column of its header has the same label.
    duplicate_column: Option<usize>,
    code: Option<String>,
}

/// The indices that find a header's entries in a [`CounterRegistry`].
#[derive(Default)]
pub(crate) struct CounterRegistrar {
    contexts: HashMap<(SampleKind, String), ContextId>,
    counters: HashMap<CounterKey, CounterId>,
    groups: HashMap<Vec<CounterId>, GroupId>,
    counters_by_name: HashMap<String, CounterId>,
    /// The names, before any `@` suffix, that each kind of sample has used.
    base_names: HashSet<(SampleKind, String)>,
    events_by_pmu: HashMap<String, Vec<EventInfo>>,
    /// Scales by counter name.
    scales: HashMap<String, Scale>,
}

impl CounterRegistrar {
    /// Sets the `events` of the recording's metadata, which describe later counters.
    pub fn set_events(&mut self, events: &[EventInfo]) {
        self.events_by_pmu.clear();
        for event in events {
            self.events_by_pmu
                .entry(event.pmu.clone())
                .or_default()
                .push(event.clone());
        }
    }

    /// Sets the scale of the counter called `name`, now or when it is registered.
    pub fn set_scale(&mut self, name: String, scale: Scale, registry: &mut CounterRegistry) {
        if let Some(&id) = self.counters_by_name.get(&name) {
            registry.counters[id].scale = Some(scale);
        } else if self.scales.len() < MAX_COUNTERS {
            self.scales.insert(name, scale);
        }
    }

    /// Returns the context of the samples of `kind` in `scope`, if there has been one.
    pub fn find_context(&self, kind: SampleKind, scope: &str) -> Option<ContextId> {
        self.contexts.get(&(kind, scope.into())).copied()
    }

    /// Returns the group of the columns of `header`, and adds what `registry` lacks for it.
    pub fn register_group(
        &mut self,
        header: &Header,
        registry: &mut CounterRegistry,
    ) -> Result<GroupId> {
        let context = self.register_context(header, registry)?;
        let mut events = None;
        let mut label_counts = HashMap::<&str, usize>::new();
        let mut counters = Vec::with_capacity(header.labels.len());
        for (column, label) in header.labels.iter().enumerate() {
            let label_count = label_counts.entry(label).or_default();
            let occurrence = std::mem::replace(label_count, *label_count + 1);
            let key = CounterKey {
                context,
                label: label.clone(),
                duplicate_column: (occurrence > 0).then_some(column + 1),
                code: header.codes.get(column).cloned(),
            };
            let id = match self.counters.get(&key) {
                Some(&id) => id,
                None => {
                    let events = events.get_or_insert_with(|| self.index_events(header));
                    let event = events.get(label).and_then(|events| events.get(occurrence));
                    self.add_counter(header, key, event, registry)?
                }
            };
            registry.counters[id].is_multiplexed |= header.is_multiplexed();
            counters.push(id);
        }
        ensure!(
            !counters.is_empty(),
            "the header of {} has no events",
            header.scope
        );
        Ok(*self.groups.entry(counters).or_insert_with_key(|counters| {
            registry.add_group(context, counters.clone(), header.is_multiplexed())
        }))
    }

    fn register_context(
        &mut self,
        header: &Header,
        registry: &mut CounterRegistry,
    ) -> Result<ContextId> {
        let scope = Scope::parse(&header.scope);
        ensure!(
            scope.cpu().is_none_or(|cpu| cpu < MAX_CPUS),
            "the recording has counters on {scope}; CPU numbers must be below {MAX_CPUS}"
        );
        // Each track has lines and timestamps of its own.
        let name = match header.kind {
            SampleKind::Track => format!("{}/{}", header.scope, header.labels.concat()),
            _ => header.scope.clone(),
        };
        let entry = self.contexts.entry((header.kind, name));
        Ok(*entry.or_insert_with(|| registry.add_context(scope)))
    }

    /// Returns the metadata's events on the PMU of `header`, by the label of their column.
    fn index_events(&self, header: &Header) -> HashMap<String, Vec<EventInfo>> {
        let mut index = HashMap::<_, Vec<_>>::new();
        for event in self
            .events_by_pmu
            .get(header.get_pmu_name())
            .into_iter()
            .flatten()
        {
            let label = names::resolve_label(&to_printable(event.label.as_bytes()), &header.scope);
            index.entry(label).or_default().push(event.clone());
        }
        index
    }

    fn add_counter(
        &mut self,
        header: &Header,
        key: CounterKey,
        event: Option<&EventInfo>,
        registry: &mut CounterRegistry,
    ) -> Result<CounterId> {
        let (pmu, code) = (
            header.get_pmu_name(),
            key.code.as_deref().and_then(parse_number),
        );
        let event_name = event.map(|event| event.event.as_str());
        let event_name = event_name.or_else(|| names::find_event_name(code?, pmu));
        let scope = registry.contexts[key.context].scope.clone();
        let label = self.make_unique_label(header, &scope, &key);
        let mut counter = Counter::new(scope, pmu, &label, event_name.unwrap_or(&key.label));
        counter.code = code;
        counter.scale = self.scales.remove(&counter.name).or_else(|| {
            let (factor, unit) = event?.scale.as_ref()?;
            let (factor, unit) = (*factor, to_printable(unit.as_bytes()));
            Some(Scale { factor, unit })
        });
        let name = counter.name.clone();
        let id = registry.add_counter(key.context, counter)?;
        self.counters_by_name.insert(name, id);
        self.counters.insert(key, id);
        Ok(id)
    }

    /// Returns the label of `key`, with the column, device or code that makes it unique in `scope`.
    fn make_unique_label(&mut self, header: &Header, scope: &Scope, key: &CounterKey) -> String {
        let mut label = match key.duplicate_column {
            Some(column) => format!("{}#{column}", key.label),
            None => key.label.clone(),
        };
        let is_new_for_kind = self
            .base_names
            .insert((header.kind, format!("{scope}/{label}")));
        let is_used = |label: &str| {
            self.counters_by_name
                .contains_key(&format!("{scope}/{label}"))
        };
        if is_used(&label) {
            label += &match is_new_for_kind {
                true => format!("@{}", header.device),
                false => format!("@{}#{}", header.device, key.code.as_deref().unwrap_or("?")),
            };
        }
        // A label in the recording can itself look like one with a suffix.
        while is_used(&label) {
            label += &format!("#{}", self.counters.len());
        }
        label
    }
}
