// SPDX-License-Identifier: GPL-2.0

//! The statistics of each event's sum over CPUs or PMUs.

use super::Summarizer;
use crate::{aggregate::accumulator::GroupAccumulator, summary::CounterStats};
use met_model::{to_seconds, Quality};
use std::collections::BTreeMap;

impl Summarizer<'_> {
    /// `seconds` is the time that a core event's summed rate refers to.
    pub(super) fn summarize_event_sums(
        &self,
        group: &GroupAccumulator,
        counters: &[CounterStats],
        seconds: f64,
    ) -> Vec<CounterStats> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for stats in counters {
            members
                .entry(self.binder.event_sum_indices[stats.index])
                .or_default()
                .push(stats);
        }
        let summarize = |(index, members): (usize, Vec<&CounterStats>)| {
            let definition = &self.binder.event_sums[index];
            let sum_up = |get: &dyn Fn(&CounterStats) -> u64| {
                members
                    .iter()
                    .fold(0u64, |sum, it| sum.saturating_add(get(it)))
            };
            let (running_ns, enabled_ns) = (
                sum_up(&|it| it.running_ns),
                sum_up(&|it| self.get_scaled_ns(it.index)),
            );
            // A counter with no reading in the group can still be the cause of a loss.
            let absent = definition
                .counters
                .iter()
                .filter(|_| members.len() < definition.counters.len());
            let absent = absent.map(|&id| Quality::from(self.get_quality(group, id, 0).incomplete));
            let mut quality: Quality = members.iter().map(|it| it.quality).chain(absent).collect();
            quality.running_ratio = quality
                .running_ratio
                .map(|_| running_ns as f64 / enabled_ns as f64);

            let get_share = |id| match definition.is_core && members.len() > 1 && seconds > 0.0 {
                true => to_seconds(self.get_enabled_ns(id)) / seconds,
                false => 1.0,
            };
            let rates = members
                .iter()
                .filter_map(|it| Some(it.mean_rate? * get_share(it.index)));
            let mean_rate = rates.reduce(|sum, rate| sum + rate);
            let peaks = members
                .iter()
                .filter_map(|it| it.peak_rate)
                .chain(group.event_sum_peaks.get(&index).copied());
            let stats = CounterStats {
                index,
                total: members
                    .iter()
                    .fold(0, |sum, it| it.total.saturating_add(sum)),
                mean_rate,
                peak_rate: mean_rate.map(|mean| peaks.fold(mean, f64::max)),
                sample_count: sum_up(&|it| it.sample_count),
                missing_count: sum_up(&|it| it.missing_count),
                running_ns,
                quality,
            };
            (self.counter_ranks[members[0].index], stats)
        };
        BTreeMap::from_iter(members.into_iter().map(summarize))
            .into_values()
            .collect()
    }
}
