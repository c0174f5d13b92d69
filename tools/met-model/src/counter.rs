// SPDX-License-Identifier: GPL-2.0

//! Counters, and the groups and contexts that they are read in.

use crate::{abi::parse::parse_number, to_printable, EventSpec};
use anyhow::{ensure, Result};
use std::{cmp::Ordering, fmt};

/// The most counters in a recording: 512 CPUs with 64 events each, and as many for uncore PMUs.
pub const MAX_COUNTERS: usize = 1 << 16;

/// CPU numbers are below this limit.
pub const MAX_CPUS: u32 = 8192;

/// An index into [`CounterRegistry::counters`].
pub type CounterId = usize;
/// An index into [`CounterRegistry::groups`].
pub type GroupId = usize;
/// An index into [`CounterRegistry::contexts`].
pub type ContextId = usize;

/// What a counter measures. Scopes sort with uncore PMUs first, and numbers in numeric order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    /// One uncore PMU, such as `dsu_0`.
    Pmu(String),
    /// The core PMU of one CPU.
    Cpu(u32),
}

impl Scope {
    /// Parses the `owner=` field of a recording: `cpuN`, or the name of a PMU.
    pub fn parse(name: &str) -> Self {
        let cpu = name
            .strip_prefix("cpu")
            .and_then(|number| number.parse().ok());
        cpu.map_or_else(|| Self::Pmu(name.into()), Self::Cpu)
    }

    /// Returns the CPU number, unless this is an uncore PMU.
    #[inline]
    pub fn cpu(&self) -> Option<u32> {
        match self {
            Self::Pmu(_) => None,
            Self::Cpu(cpu) => Some(*cpu),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pmu(name) => f.write_str(name),
            Self::Cpu(cpu) => write!(f, "cpu{cpu}"),
        }
    }
}

impl Ord for Scope {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Pmu(left), Self::Pmu(right)) => {
                alphanumeric_sort::compare_str(left, right).then_with(|| left.cmp(right))
            }
            _ => self.cpu().cmp(&other.cpu()),
        }
    }
}

impl PartialOrd for Scope {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A driver's conversion of counts to a unit.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    /// The amount of `unit` in one count.
    pub factor: f64,
    /// The unit, such as `MB`.
    pub unit: String,
}

/// One event, counted in one scope.
#[derive(Clone, Debug)]
pub struct Counter {
    /// `SCOPE/LABEL`, which is unique in a recording.
    pub name: String,
    /// The PMU or CPU that it measures.
    pub scope: Scope,
    /// The name within the scope, with any suffix that makes it unique.
    pub label: String,
    /// The name of its PMU in sysfs.
    pub pmu: String,
    /// What it counts, whatever its label is.
    pub event: EventSpec,
    /// perf's `config`, if that alone identifies the event.
    pub code: Option<u64>,
    /// The driver's scale, if the event has one.
    pub scale: Option<Scale>,
    /// The context that schedules it. [`CounterRegistry::add_counter`] sets it.
    pub context: ContextId,
    /// Whether it has shared hardware counters with other events by multiplexing.
    pub is_multiplexed: bool,
}

impl Counter {
    /// Makes a counter for `event` on `pmu`, named `SCOPE/LABEL`.
    pub fn new(scope: Scope, pmu: &str, label: &str, event: &str) -> Self {
        Self {
            name: format!("{scope}/{label}"),
            scope,
            label: label.into(),
            pmu: pmu.into(),
            event: to_printable(event.as_bytes()).into(),
            code: event.strip_prefix("event=").and_then(parse_number),
            scale: None,
            context: 0,
            is_multiplexed: false,
        }
    }
}

/// Counters that are scheduled and read together. A multiplexed counter can be in several groups.
#[derive(Clone, Debug)]
pub struct Group {
    /// The context of all its counters.
    pub context: ContextId,
    /// The counter of each value in a reading.
    pub counters: Vec<CounterId>,
}

/// Groups of one scope that share a time enabled, because their readings never overlap.
#[derive(Clone, Debug)]
pub struct Context {
    /// The scope of all its counters.
    pub scope: Scope,
    /// Its counters, in ascending order.
    pub counters: Vec<CounterId>,
}

/// The contexts, counters and groups of a recording so far. IDs never change.
#[derive(Clone, Debug, Default)]
pub struct CounterRegistry {
    /// Indexed by [`ContextId`].
    pub contexts: Vec<Context>,
    /// Indexed by [`CounterId`].
    pub counters: Vec<Counter>,
    /// Indexed by [`GroupId`].
    pub groups: Vec<Group>,
}

impl CounterRegistry {
    /// Adds a context without counters.
    pub fn add_context(&mut self, scope: Scope) -> ContextId {
        let counters = Vec::new();
        self.contexts.push(Context { scope, counters });
        self.contexts.len() - 1
    }

    /// Adds `counter` to `context`. Fails past [`MAX_COUNTERS`].
    pub fn add_counter(&mut self, context: ContextId, counter: Counter) -> Result<CounterId> {
        let id = self.counters.len();
        ensure!(
            id < MAX_COUNTERS,
            "the recording has more than {MAX_COUNTERS} counters"
        );
        self.counters.push(Counter { context, ..counter });
        self.contexts[context].counters.push(id);
        Ok(id)
    }

    /// Adds a group of `counters`, which belong to `context`.
    pub fn add_group(
        &mut self,
        context: ContextId,
        counters: Vec<CounterId>,
        is_multiplexed: bool,
    ) -> GroupId {
        for &counter in &counters {
            self.counters[counter].is_multiplexed |= is_multiplexed;
        }
        self.groups.push(Group { context, counters });
        self.groups.len() - 1
    }
}

impl Counter {
    /// Returns the indices of `counters` by scope, and within a scope in the order of selection.
    pub fn sort_by_scope(counters: &[Self]) -> Vec<CounterId> {
        let mut order: Vec<_> = (0..counters.len()).collect();
        order.sort_by_key(|&id| &counters[id].scope);
        order
    }
}
