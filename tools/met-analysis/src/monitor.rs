// SPDX-License-Identifier: GPL-2.0

//! The latest values of a live recording, for `metctl top`.

use crate::{aggregate::Aggregator, passes::Plan, pipeline::Pipeline, summary::stats::Summarizer};
use anyhow::Result;
use met_metrics::{Metric, Request};
use met_model::{Cause, CounterRegistry, Quality, Record, RecordFilter, RecordSink, Value};
use std::collections::HashMap;

/// Computes each counter's rate and each metric's mean between two refreshes.
pub struct Monitor {
    pipeline: Pipeline<Aggregator>,
    metrics: Vec<Metric>,
    lacks_ddr_size: bool,
    /// By the name of a counter or metric.
    values: HashMap<String, Value>,
}

impl Default for Monitor {
    /// The recording's metadata has the user's metrics and event sizes.
    fn default() -> Self {
        Self {
            pipeline: Pipeline::new(Aggregator::new(
                &Request::default(),
                Plan {
                    follows_tasks: true,
                    ..Plan::default()
                },
            )),
            metrics: Vec::new(),
            lacks_ddr_size: false,
            values: HashMap::new(),
        }
    }
}

impl Monitor {
    /// Computes the values of the records since the previous call. A cumulative metric is for one second.
    pub fn refresh(&mut self, registry: &CounterRegistry) -> Result<()> {
        let (aggregator, state) = (&mut self.pipeline.sink, &self.pipeline.state);
        aggregator.binder.update(registry)?;
        self.metrics = aggregator
            .binder
            .metrics
            .iter()
            .map(|(_, it)| it.metric.clone())
            .collect();
        self.lacks_ddr_size = aggregator.binder.lacks_ddr_size(registry);
        let mut interval = aggregator.take_overall(state);
        // The peaks are those of the refreshes, which the caller keeps.
        interval.metric_peaks.clear();
        let mut summarizer = Summarizer::new(&aggregator.binder, registry, &self.metrics, &[]);
        let summary = summarizer.summarize(&interval, Quality::default(), false);

        let mut rates = vec![None; registry.counters.len()];
        summary
            .counters
            .iter()
            .for_each(|it| rates[it.index] = it.mean_rate.map(|rate| (rate, it.quality)));
        let counters = registry.counters.iter().zip(rates).map(|(counter, rate)| {
            let loss = interval.losses.get(&counter.scope).copied();
            let quality = rate.map_or(loss.into(), |(_, quality)| quality);
            (
                &counter.name,
                rate.map(|(rate, _)| rate),
                quality,
                counter.is_multiplexed,
            )
        });
        let metrics = self
            .metrics
            .iter()
            .zip(&summary.metrics)
            .map(|(metric, stats)| {
                let seconds = if metric.is_cumulative {
                    summary.seconds.number
                } else {
                    1.0
                };
                (
                    &metric.name,
                    stats.mean.map(|mean| mean / seconds),
                    stats.quality,
                    stats.quality.running_ratio.is_some(),
                )
            });
        for (name, number, quality, is_multiplexed) in counters.chain(metrics) {
            let has_loss = quality
                .incomplete
                .is_some_and(|cause| cause != Cause::NotCounted);
            match (number, self.values.get_mut(name)) {
                (Some(number), Some(value)) => *value = Value { number, quality },
                (Some(number), None) => {
                    _ = self.values.insert(name.clone(), Value { number, quality })
                }
                // A value that multiplexing did not schedule in this interval is held.
                (None, Some(value)) if is_multiplexed && !has_loss => {
                    value.quality = Quality::estimated(0.0)
                }
                (None, _) => _ = self.values.remove(name),
            }
        }
        Ok(())
    }

    /// Returns the metrics of the latest refresh: each total, followed by its instances.
    pub fn get_metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// Returns the latest value of the counter or metric `name`.
    pub fn get_value(&self, name: &str) -> Option<Value> {
        self.values.get(name).copied()
    }

    /// Returns whether a DDR bandwidth is missing for lack of `--bytes-per-event`.
    pub fn lacks_ddr_size(&self) -> bool {
        self.lacks_ddr_size
    }
}

impl RecordSink for Monitor {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter::default()
    }

    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        self.pipeline.handle_record(record, registry)
    }
}
