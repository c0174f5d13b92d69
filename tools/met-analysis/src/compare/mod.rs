// SPDX-License-Identifier: GPL-2.0

//! The comparison of two recordings.

mod notes;
mod verdict;

pub use verdict::{Finding, Verdict};

use crate::{
    condition::{compute_percent_change, RATE_UNIT},
    summary::{CounterStats, GroupSummary, Summary},
};
use met_metrics::{duplicates_total, is_same_event};
use met_model::Value;
use std::collections::HashMap;

/// What a row compares.
#[derive(Clone, Copy, PartialEq)]
pub enum RowKind {
    /// The length of the recording or phase.
    Duration,
    /// The mean of a metric over all its PMUs or CPUs.
    MetricTotal,
    /// The mean of a metric on one PMU or CPU.
    MetricInstance,
    /// An event's count, summed over PMUs or CPUs.
    SumCount,
    /// An event's mean rate, summed over PMUs or CPUs.
    SumRate,
    /// The count of one counter.
    CounterCount,
    /// The mean rate of one counter.
    CounterRate,
}

/// One value in both recordings.
#[derive(Clone)]
pub struct ComparisonRow<'a> {
    /// The phase, or `None` for the whole recording.
    pub phase: Option<&'a str>,
    /// The name of the metric, event sum or counter, or `seconds`.
    pub name: &'a str,
    /// What the values are.
    pub kind: RowKind,
    /// Their unit. A count has none.
    pub unit: &'a str,
    /// The value in each recording.
    pub values: [Option<Value>; 2],
    /// Whether it is the only instance of its metric or event, and so equals the total.
    pub is_only_instance: bool,
    /// Whether both recordings have its metric or counter.
    is_in_both: bool,
    /// Whether it is a metric of one CPU or cluster, and so changes when a task migrates.
    depends_on_placement: bool,
}

impl ComparisonRow<'_> {
    /// Returns the change in percent, which is infinite for a change from zero.
    pub fn get_percent_change(&self) -> Option<f64> {
        Some(compute_percent_change(
            self.values[0]?.number,
            self.values[1]?.number,
        ))
    }
}

/// An index into each recording's list of something, for the items that share a name.
type Pair = [Option<usize>; 2];

/// Pairs the items of two lists by name, in the order of the first list and then of the second.
fn pair_by_name<'a>(lists: [impl Iterator<Item = (usize, &'a str)>; 2]) -> Vec<Pair> {
    let (mut pairs, mut indices) = (Vec::<Pair>::new(), HashMap::new());
    for (side, list) in lists.into_iter().enumerate() {
        for (index, name) in list {
            let pair = indices.entry(name).or_insert(pairs.len());
            if pairs.get(*pair).is_none_or(|it| it[side].is_some()) {
                *pair = pairs.len();
                pairs.push([None; 2]);
            }
            pairs[*pair][side] = Some(index);
        }
    }
    pairs
}

/// Returns the side and the index of a pair's first item.
fn get_first(pair: &Pair) -> (usize, usize) {
    pair[0].map_or((1, pair[1].unwrap_or(0)), |index| (0, index))
}

fn index_stats(stats: Option<&[CounterStats]>, count: usize) -> Vec<Option<&CounterStats>> {
    let mut table = vec![None; count];
    stats
        .into_iter()
        .flatten()
        .for_each(|it| table[it.index] = Some(it));
    table
}

/// Two summaries, with their phases, metrics and counters paired by name.
pub struct Comparison<'a> {
    summaries: [&'a Summary; 2],
    phases: Vec<Pair>,
    metrics: Vec<Pair>,
    event_sums: Vec<Pair>,
    counters: Vec<Pair>,
    /// By pair of `counters` and of `event_sums`: whether the two count different events.
    counter_conflicts: Vec<bool>,
    event_sum_conflicts: Vec<bool>,
}

impl<'a> Comparison<'a> {
    /// Pairs the contents of `summaries`.
    pub fn new(summaries: [&'a Summary; 2]) -> Self {
        let list_counters = |it: &'a Summary| {
            it.counter_order
                .iter()
                .map(|&id| (id, &*it.registry.counters[id].name))
        };
        let counters = pair_by_name(summaries.map(list_counters));
        let event_sums = pair_by_name(
            summaries.map(|it| it.event_sums.iter().map(|sum| &*sum.name).enumerate()),
        );
        let find_conflicts = |pairs: &[Pair], get_counter: fn(&Summary, usize) -> usize| {
            let get = |pair: &Pair, side: usize| {
                Some(&summaries[side].registry.counters[get_counter(summaries[side], pair[side]?)])
            };
            let is_conflict = |pair| {
                get(pair, 0)
                    .zip(get(pair, 1))
                    .is_some_and(|(a, b)| !is_same_event(a, b))
            };
            pairs.iter().map(is_conflict).collect()
        };
        Self {
            summaries,
            phases: pair_by_name(
                summaries.map(|it| it.phases.iter().map(|phase| &*phase.name).enumerate()),
            ),
            metrics: pair_by_name(
                summaries.map(|it| it.metrics.iter().map(|metric| &*metric.name).enumerate()),
            ),
            counter_conflicts: find_conflicts(&counters, |_, id| id),
            event_sum_conflicts: find_conflicts(&event_sums, |summary, index| {
                summary.event_sums[index].counters[0]
            }),
            event_sums,
            counters,
        }
    }

    /// Returns whether both recordings are of a command, so that their counts can be compared.
    pub fn compares_commands(&self) -> bool {
        self.summaries.iter().all(|it| {
            it.metadata
                .as_ref()
                .is_some_and(|metadata| !metadata.command.is_empty())
        })
    }

    /// Returns the rows of the whole recording, and then those of each phase.
    pub fn list_sections(&self) -> impl Iterator<Item = Vec<ComparisonRow<'a>>> {
        self.list_groups()
            .map(|(phase, groups)| self.list_rows(phase, groups))
    }

    fn list_groups(
        &self,
    ) -> impl Iterator<Item = (Option<&'a str>, [Option<&'a GroupSummary>; 2])> {
        let summaries = self.summaries;
        let phases = self.phases.iter().map(move |pair| {
            let (side, index) = get_first(pair);
            let groups = [0, 1].map(|side| Some(&summaries[side].phases[pair[side]?]));
            (Some(&*summaries[side].phases[index].name), groups)
        });
        [(None, summaries.map(|summary| Some(&summary.overall)))]
            .into_iter()
            .chain(phases)
    }

    fn list_rows(
        &self,
        phase: Option<&'a str>,
        groups: [Option<&'a GroupSummary>; 2],
    ) -> Vec<ComparisonRow<'a>> {
        let duration = ComparisonRow {
            phase,
            name: "seconds",
            kind: RowKind::Duration,
            unit: "s",
            values: groups.map(|group| Some(group?.seconds)),
            is_only_instance: false,
            is_in_both: groups.iter().all(Option::is_some),
            depends_on_placement: false,
        };
        let mut rows = vec![duration.clone()];
        for pair in &self.metrics {
            let (side, index) = get_first(pair);
            let metric = &self.summaries[side].metrics[index];
            let get_value = |side: usize| {
                let stats = &groups[side]?.metrics[pair[side]?];
                let number = stats
                    .mean
                    .filter(|_| self.summaries[side].metrics[stats.index].unit == metric.unit)?;
                Some(Value {
                    number,
                    quality: stats.quality,
                })
            };
            rows.push(ComparisonRow {
                name: &metric.name,
                kind: if metric.scope.is_some() {
                    RowKind::MetricInstance
                } else {
                    RowKind::MetricTotal
                },
                unit: &metric.unit,
                values: [0, 1].map(get_value),
                is_only_instance: duplicates_total(&self.summaries[side].metrics, index),
                depends_on_placement: metric.is_core
                    || metric
                        .scope
                        .as_ref()
                        .is_some_and(|it| it.to_string().contains("dsu")),
                is_in_both: duration.is_in_both && pair.iter().all(Option::is_some),
                ..duration
            });
        }
        self.add_counter_rows(&mut rows, groups, true);
        self.add_counter_rows(&mut rows, groups, false);
        rows
    }

    /// Appends a count and a rate for each event sum, or else for each counter.
    fn add_counter_rows(
        &self,
        rows: &mut Vec<ComparisonRow<'a>>,
        groups: [Option<&'a GroupSummary>; 2],
        are_sums: bool,
    ) {
        let (pairs, conflicts, kinds) = match are_sums {
            true => (
                &self.event_sums,
                &self.event_sum_conflicts,
                [RowKind::SumCount, RowKind::SumRate],
            ),
            false => (
                &self.counters,
                &self.counter_conflicts,
                [RowKind::CounterCount, RowKind::CounterRate],
            ),
        };
        let get_stats = |group: &'a GroupSummary| {
            if are_sums {
                &*group.event_sums
            } else {
                &*group.counters
            }
        };
        let tables = groups.map(|group| index_stats(group.map(get_stats), pairs.len()));
        for (pair, &is_conflict) in pairs.iter().zip(conflicts) {
            let stats =
                [0, 1].map(|side| tables[side][pair[side]?].filter(|_| side == 0 || !is_conflict));
            if stats.iter().all(Option::is_none) {
                continue;
            }
            let (side, index) = get_first(pair);
            let summary = self.summaries[side];
            for (kind, unit) in kinds.into_iter().zip(["", RATE_UNIT]) {
                let get_value = |stats: Option<&CounterStats>| {
                    let number = if unit == RATE_UNIT {
                        stats?.mean_rate?
                    } else {
                        stats?.total as f64
                    };
                    Some(Value {
                        number,
                        quality: stats?.quality,
                    })
                };
                rows.push(ComparisonRow {
                    phase: rows[0].phase,
                    name: if are_sums {
                        &summary.event_sums[index].name
                    } else {
                        &summary.registry.counters[index].name
                    },
                    kind,
                    unit,
                    values: stats.map(get_value),
                    is_only_instance: false,
                    is_in_both: stats.iter().all(Option::is_some),
                    depends_on_placement: false,
                });
            }
        }
    }
}
