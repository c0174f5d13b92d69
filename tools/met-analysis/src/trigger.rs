// SPDX-License-Identifier: GPL-2.0

//! `--stop-when`: a condition on live data.

use crate::{
    aggregate::peak::WeightStats,
    binding::MetricBinder,
    condition::{Condition, RATE_UNIT},
    pipeline::{Pipeline, Sink, State},
    rates::StepBatch,
    steps::RateFiller,
};
use anyhow::{ensure, Error, Result};
use met_metrics::Request;
use met_model::{Counter, CounterRegistry, Metadata, Record, RecordFilter, RecordSink};
use std::collections::HashMap;

struct ConditionEvaluator {
    condition: Condition,
    binder: MetricBinder,
    filler: RateFiller,
    weights: HashMap<usize, WeightStats>,
    /// When the condition first held, and for which counter or metric.
    hit: Option<(u64, String)>,
}

impl Sink for ConditionEvaluator {
    fn handle_steps(
        &mut self,
        steps: &StepBatch,
        registry: &CounterRegistry,
        _: &State,
    ) -> Result<()> {
        self.binder.update(registry)?;
        self.filler.fill_batch(steps, &registry.counters);
        let (condition, mut hits) = (&self.condition, Vec::new());
        let mut find_hit = |name: &String, unit: &str, values: &[f64]| {
            let threshold = condition.get_threshold(name, unit).map_err(Error::msg)?;
            let step = values
                .iter()
                .position(|&value| condition.is_beyond(value, threshold));
            hits.extend(step.map(|step| (steps.times[step].end, name.clone())));
            anyhow::Ok(())
        };
        for (id, counter) in registry
            .counters
            .iter()
            .enumerate()
            .filter(|(_, it)| condition.matches(&it.name))
        {
            find_hit(
                &counter.name,
                RATE_UNIT,
                steps.get_rates(id).unwrap_or_default(),
            )?;
        }
        // An instance comes before its total, because it says more.
        for (id, metric) in self
            .binder
            .metrics
            .iter()
            .rev()
            .filter(|(_, it)| condition.matches(&it.metric.name))
        {
            let mut values = self.filler.evaluate(metric, steps);
            if let Some(weights) = metric.evaluate_weights(steps) {
                let stats = self.weights.entry(*id).or_default();
                stats.add_steps(&values, Some(&weights));
                let min_weight = stats.get_min_weight().unwrap_or(0.0);
                let idle_steps = values
                    .iter_mut()
                    .zip(weights)
                    .filter(|(_, weight)| weight.abs() < min_weight);
                idle_steps.for_each(|(value, _)| *value = f64::NAN);
            }
            find_hit(&metric.metric.name, &metric.metric.unit, &values)?;
        }
        self.hit = self
            .hit
            .take()
            .or(hits.into_iter().min_by_key(|(time_ns, _)| *time_ns));
        Ok(())
    }
}

/// Finds the first step of a live recording in which a condition holds.
pub struct Trigger(Pipeline<ConditionEvaluator>);

impl Trigger {
    /// Fails unless `condition` suits one of `expected_counters` or of their metrics.
    pub fn new(
        condition: &Condition,
        metadata: &Metadata,
        expected_counters: &[Counter],
    ) -> Result<Self> {
        // The metadata has the user's metrics and event sizes.
        let (request, name) = (Request::default(), &condition.name);
        let mut metrics = request
            .build_catalog(metadata)?
            .bind(expected_counters, metadata);
        metrics.retain(|metric| condition.matches(&metric.name));
        let counters = expected_counters
            .iter()
            .filter(|counter| condition.matches(&counter.name));
        let mut units: Vec<_> = counters.map(|counter| (&counter.name, RATE_UNIT)).collect();
        units.extend(
            metrics
                .iter()
                .map(|metric| (&metric.name, metric.unit.as_str())),
        );
        ensure!(
            !units.is_empty(),
            "--stop-when: '{name}' is not among the counters and metrics of this recording"
        );
        ensure!(
            metrics.is_empty() || !metrics.iter().all(|metric| metric.lacks_size()),
            "--stop-when: '{name}' needs the size of an event: give it with --bytes-per-event"
        );
        for (name, unit) in units {
            condition
                .get_threshold(name, unit)
                .map_err(|cause| Error::msg(cause).context("--stop-when"))?;
        }

        let mut binder = MetricBinder::new(&request);
        binder.set_metadata(metadata);
        Ok(Self(Pipeline::new(ConditionEvaluator {
            condition: condition.clone(),
            binder,
            filler: RateFiller::default(),
            weights: HashMap::new(),
            hit: None,
        })))
    }

    /// Returns when the condition first held, and for which counter or metric. All readings until
    /// `now_ns` must have arrived.
    pub fn poll(
        &mut self,
        now_ns: u64,
        registry: &CounterRegistry,
    ) -> Result<Option<(u64, String)>> {
        self.0.flush(now_ns, registry)?;
        Ok(self.0.sink.hit.clone())
    }
}

impl RecordSink for Trigger {
    fn get_filter(&self) -> RecordFilter {
        self.0.get_filter()
    }

    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        self.0.handle_record(record, registry)
    }
}
