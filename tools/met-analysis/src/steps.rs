// SPDX-License-Identifier: GPL-2.0

//! A metric's value in each step.
//!
//! Under multiplexing, rates from different intervals give no ratio: a change of load between the
//! intervals would show as a peak. So a step has a value only if it scheduled the events together.

use crate::{rates::StepBatch, summary::Summary};
use met_metrics::Metric;
use met_model::{Counter, CounterId};
use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

/// Returns the multiplexed counters of `metric` in each context that has more than one of them.
pub(crate) fn list_multiplexed_sets(metric: &Metric, counters: &[Counter]) -> Vec<Vec<CounterId>> {
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in metric.list_counters() {
        if counters[id].is_multiplexed {
            sets.entry(counters[id].context).or_default().push(id);
        }
    }
    sets.into_values().filter(|set| set.len() > 1).collect()
}

/// A metric, prepared for evaluation on steps.
#[derive(Clone)]
pub(crate) struct StepMetric {
    pub(crate) metric: Metric,
    multiplexed_sets: Vec<Vec<CounterId>>,
}

impl StepMetric {
    pub(crate) fn new(metric: Metric, counters: &[Counter]) -> Self {
        Self {
            multiplexed_sets: list_multiplexed_sets(&metric, counters),
            metric,
        }
    }

    /// Returns its value in each step, with NaN where that was not measured or is undefined.
    pub(crate) fn evaluate(&self, steps: &StepBatch) -> Vec<f64> {
        let (expr, step_count) = (&self.metric.expr, steps.times.len());
        let mut values =
            expr.evaluate_steps(step_count, self.metric.is_core, &|id| steps.get_rates(id));
        for set in &self.multiplexed_sets {
            for (step, value) in values.iter_mut().enumerate().filter(|(_, it)| !it.is_nan()) {
                if !steps.was_coscheduled(set, step) {
                    *value = f64::NAN;
                }
            }
        }
        values
    }

    /// For a ratio, returns its divisor in each step, which shows how busy the step was.
    pub(crate) fn evaluate_weights(&self, steps: &StepBatch) -> Option<Vec<f64>> {
        let divisor = self.metric.expr.find_divisor()?;
        Some(
            divisor.evaluate_steps(steps.times.len(), self.metric.is_core, &|id| {
                steps.get_rates(id)
            }),
        )
    }
}

/// Holds each counter's last rate through the steps that did not measure it, until a loss.
#[derive(Default)]
pub struct RateFiller {
    /// The filled rates of the current batch, by counter and step.
    rates: Vec<Vec<f64>>,
    last_rates: Vec<f64>,
    /// By metric name and counter: the rate in the latest step that scheduled its set together.
    coscheduled_rates: HashMap<String, HashMap<CounterId, f64>>,
}

impl RateFiller {
    /// Fills in the rates of the next batch.
    pub fn fill_batch(&mut self, steps: &StepBatch, counters: &[Counter]) {
        let mut interruptions: HashMap<_, Vec<_>> = HashMap::new();
        for &(context, time_ns) in &steps.interruptions {
            let midpoint = |time: &Range<u64>| time.start.midpoint(time.end);
            let step = steps.times.partition_point(|time| midpoint(time) < time_ns);
            interruptions.entry(context).or_default().push(step);
        }
        self.rates.resize(counters.len(), Vec::new());
        self.last_rates.resize(counters.len(), f64::NAN);
        for (id, (rates, last_rate)) in self.rates.iter_mut().zip(&mut self.last_rates).enumerate()
        {
            rates.clear();
            rates.extend(steps.get_rates(id).unwrap_or_default());
            rates.resize(steps.times.len(), f64::NAN);
            let stops = interruptions
                .get(&counters[id].context)
                .map_or(&[][..], Vec::as_slice);
            for step in 0..=rates.len() {
                if stops.contains(&step) {
                    *last_rate = f64::NAN;
                }
                match rates.get_mut(step) {
                    Some(rate) if rate.is_nan() => *rate = *last_rate,
                    Some(rate) => *last_rate = *rate,
                    None => {}
                }
            }
        }
    }

    /// Returns the filled rates of `counter` in the current batch.
    pub fn get_rates(&self, counter: CounterId) -> Option<&[f64]> {
        self.rates.get(counter).map(Vec::as_slice)
    }

    /// Evaluates `metric` on filled rates. Counters that have been scheduled together keep the rates
    /// of the latest step that had them together.
    pub(crate) fn evaluate(&mut self, metric: &StepMetric, steps: &StepBatch) -> Vec<f64> {
        let mut held_rates = HashMap::new();
        for set in &metric.multiplexed_sets {
            let latest = self
                .coscheduled_rates
                .entry(metric.metric.name.clone())
                .or_default();
            let is_coscheduled: Vec<_> = (0..steps.times.len())
                .map(|it| steps.was_coscheduled(set, it))
                .collect();
            for &id in set.iter().filter(|&&id| id < self.rates.len()) {
                let (mut rates, latest) =
                    (self.rates[id].clone(), latest.entry(id).or_insert(f64::NAN));
                for (rate, &is_coscheduled) in rates.iter_mut().zip(&is_coscheduled) {
                    if is_coscheduled || rate.is_nan() {
                        *latest = *rate;
                    } else if !latest.is_nan() {
                        *rate = *latest;
                    }
                }
                held_rates.insert(id, rates);
            }
        }
        let get_rates = |id| {
            held_rates
                .get(&id)
                .map(Vec::as_slice)
                .or(self.get_rates(id))
        };
        metric
            .metric
            .expr
            .evaluate_steps(steps.times.len(), metric.metric.is_core, &get_rates)
    }
}

/// A metric's value in one step.
#[derive(Clone, Copy)]
pub struct MetricStep {
    /// The value, for one second if the metric is cumulative. NaN if there is none.
    pub value: f64,
    /// Whether it can be a peak. A filled value cannot, nor a ratio in a nearly idle step.
    pub counts_for_peak: bool,
}

/// Evaluates the metrics of a [`Summary`] on the steps of a replay.
pub struct MetricTracks<'a> {
    summary: &'a Summary,
    metrics: Vec<StepMetric>,
    /// By metric: whether it is evaluated on filled rates.
    is_filled: Vec<bool>,
    /// Present if any metric is.
    filler: Option<RateFiller>,
}

impl<'a> MetricTracks<'a> {
    fn new(summary: &'a Summary, is_filled: impl Fn(usize) -> bool) -> Self {
        let prepare = |metric: &Metric| StepMetric::new(metric.clone(), &summary.registry.counters);
        let is_filled: Vec<_> = (0..summary.metrics.len()).map(is_filled).collect();
        Self {
            summary,
            metrics: summary.metrics.iter().map(prepare).collect(),
            filler: is_filled.contains(&true).then(RateFiller::default),
            is_filled,
        }
    }

    /// Has values only in the steps that measured them.
    pub fn measured(summary: &'a Summary) -> Self {
        Self::new(summary, |_| false)
    }

    /// Like [`Self::measured`], but fills in a metric that no step measured, so that it has a curve.
    pub fn for_timeline(summary: &'a Summary) -> Self {
        Self::new(summary, |index| summary.min_peak_weights[index].is_none())
    }

    /// Holds the last value of every counter and metric.
    pub fn filled(summary: &'a Summary) -> Self {
        Self {
            filler: Some(RateFiller::default()),
            ..Self::new(summary, |_| true)
        }
    }

    /// Must be called once for each batch, before the other methods.
    pub fn begin_batch(&mut self, steps: &StepBatch) {
        if let Some(filler) = &mut self.filler {
            filler.fill_batch(steps, &self.summary.registry.counters);
        }
    }

    /// Returns whether the metric at `index` is evaluated on filled rates, and so is an estimate.
    pub fn is_filled(&self, index: usize) -> bool {
        self.is_filled[index]
    }

    /// Returns the filled rates of the current batch, if any metric is filled.
    pub fn get_filler(&self) -> Option<&RateFiller> {
        self.filler.as_ref()
    }

    /// Returns the value in each step of the summary's metric at `index`.
    pub fn evaluate(&mut self, index: usize, steps: &StepBatch) -> Vec<MetricStep> {
        let metric = &self.metrics[index];
        let (values, weights, min_weight) = match &mut self.filler {
            Some(filler) if self.is_filled[index] => (filler.evaluate(metric, steps), None, None),
            _ => (
                metric.evaluate(steps),
                metric.evaluate_weights(steps),
                self.summary.min_peak_weights[index],
            ),
        };
        let to_step = |(step, value): (usize, f64)| MetricStep {
            value: if value.is_finite() { value } else { f64::NAN },
            counts_for_peak: value.is_finite()
                && !metric.metric.is_cumulative
                && min_weight
                    .is_some_and(|min| weights.as_ref().is_none_or(|it| it[step].abs() >= min)),
        };
        values.into_iter().enumerate().map(to_step).collect()
    }
}
