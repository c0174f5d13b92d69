// SPDX-License-Identifier: GPL-2.0

//! Peaks of rates and ratios.
//!
//! A ratio of a few events says nothing, so a ratio's peak ignores nearly idle steps. A step's
//! weight is the ratio's divisor. The minimum weight depends on the whole recording, so until the
//! end each candidate peak is kept with its weight, rounded down to a power of two.

/// A step is nearly idle if its weight is below this share of a busy step's.
const MIN_WEIGHT_SHARE: f64 = 0.01;

const EXPONENT_MASK: u64 = 0x7ff << 52;

#[inline]
fn round_down_to_power_of_two(weight: f64) -> f64 {
    f64::from_bits(weight.to_bits() & EXPONENT_MASK)
}

/// Returns the highest of `values`, ignoring NaN, or negative infinity if there is none.
pub(crate) fn find_max(values: &[f64]) -> f64 {
    // Independent maxima and a plain comparison let the compiler use vector instructions.
    let get_higher = |high: f64, value: f64| if value > high { value } else { high };
    let ((chunks, rest), mut highs) = (values.as_chunks::<4>(), [f64::NEG_INFINITY; 4]);
    for chunk in chunks {
        highs = std::array::from_fn(|lane| get_higher(highs[lane], chunk[lane]));
    }
    highs
        .iter()
        .chain(rest)
        .copied()
        .fold(f64::NEG_INFINITY, get_higher)
}

/// The weights of all steps in which a metric had a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct WeightStats {
    sum: f64,
    sum_of_squares: f64,
    has_values: bool,
}

impl WeightStats {
    pub(crate) fn add_steps(&mut self, values: &[f64], weights: Option<&[f64]>) {
        self.has_values = self.has_values || values.iter().any(|value| value.is_finite());
        for (value, weight) in values.iter().zip(weights.unwrap_or_default()) {
            if value.is_finite() && weight.is_finite() {
                self.sum += weight.abs();
                self.sum_of_squares += weight * weight;
            }
        }
    }

    /// Returns the least weight of a step that is not nearly idle, or `None` if no step had a value.
    pub(crate) fn get_min_weight(&self) -> Option<f64> {
        // This is the weight of the step that an average event is in, so idle steps do not lower it.
        let busy_weight = if self.sum > 0.0 {
            self.sum_of_squares / self.sum
        } else {
            0.0
        };
        self.has_values
            .then(|| round_down_to_power_of_two(MIN_WEIGHT_SHARE * busy_weight))
    }
}

/// The candidates for a metric's peak, as pairs of weight and value. No candidate has both a
/// higher weight and a higher value than another.
#[derive(Default)]
pub(crate) struct MetricPeak(Vec<(f64, f64)>);

impl MetricPeak {
    pub(crate) fn add_steps(&mut self, values: &[f64], weights: Option<&[f64]>) {
        let Some(weights) = weights else {
            return self.add_candidate(f64::INFINITY, find_max(values));
        };
        for (&value, &weight) in values.iter().zip(weights) {
            self.add_candidate(round_down_to_power_of_two(weight), value);
        }
    }

    #[inline]
    fn add_candidate(&mut self, weight: f64, value: f64) {
        if !self.0.iter().any(|it| it.0 >= weight && it.1 >= value) && value.is_finite() {
            self.0.retain(|it| it.0 > weight || it.1 > value);
            self.0.push((weight, value));
        }
    }

    /// Returns the highest value with at least `min_weight`: `None` if no step had a value, and
    /// negative infinity if all were nearly idle.
    pub(crate) fn get_peak(&self, min_weight: f64) -> Option<f64> {
        let values = self.0.iter().map(|&(weight, value)| {
            if weight >= min_weight {
                value
            } else {
                f64::NEG_INFINITY
            }
        });
        values.reduce(f64::max)
    }
}
