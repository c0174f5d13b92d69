// SPDX-License-Identifier: GPL-2.0

//! A metric's arithmetic over the counters of one recording. NaN means that there is no value.

use met_model::CounterId;
use serde::Serialize;

/// An operator or a function. All take two arguments, except [`Op::If`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`, which has no value if `b` is 0.
    Div,
    /// `a % b`, of the integer parts.
    Rem,
    /// `min(a, b)`.
    Min,
    /// `max(a, b)`.
    Max,
    /// `d_ratio(a, b)`: a division that gives 0 if `b` is 0.
    Ratio,
    /// `a < b`, as 1 or 0.
    Lt,
    /// `a > b`, as 1 or 0.
    Gt,
    /// `a & b`, of truth values.
    And,
    /// `a | b`, of truth values.
    Or,
    /// `a ^ b`, of truth values.
    Xor,
    /// `b if a else c`.
    If,
}

/// A formula whose events are bound to counters.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Expr {
    /// A constant.
    Number(f64),
    /// The duration of the interval, in seconds.
    Seconds,
    /// The sum of these counters' counts in the interval, each multiplied by its factor.
    Counts(Vec<(CounterId, f64)>),
    /// An operator and its arguments.
    Call(Op, Vec<Expr>),
}

fn combine(left: &mut [f64], right: &[f64], apply: impl Fn(f64, f64) -> f64) {
    for (left, &right) in left.iter_mut().zip(right) {
        *left = apply(*left, right);
    }
}

impl Op {
    /// Applies any operator but `If`.
    #[inline(always)]
    fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div if b == 0.0 => f64::NAN,
            Self::Div => a / b,
            _ if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Rem => a.trunc() % b.trunc(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Ratio if b == 0.0 => 0.0,
            Self::Ratio => a / b,
            Self::Lt => (a < b).into(),
            Self::Gt => (a > b).into(),
            Self::And => (a != 0.0 && b != 0.0).into(),
            Self::Or => (a != 0.0 || b != 0.0).into(),
            Self::Xor => ((a != 0.0) != (b != 0.0)).into(),
            Self::If => f64::NAN,
        }
    }

    /// Applies the operator to each pair. The common operators have loops of their own, which the
    /// compiler vectorizes.
    fn apply_to_slices(self, left: &mut [f64], right: &[f64]) {
        match self {
            Self::Add => combine(left, right, |a, b| Self::Add.apply(a, b)),
            Self::Sub => combine(left, right, |a, b| Self::Sub.apply(a, b)),
            Self::Mul => combine(left, right, |a, b| Self::Mul.apply(a, b)),
            Self::Div => combine(left, right, |a, b| Self::Div.apply(a, b)),
            _ => combine(left, right, |a, b| self.apply(a, b)),
        }
    }
}

fn select_branch(condition: f64, if_true: f64, if_false: f64) -> f64 {
    match condition {
        0.0 => if_false,
        _ if condition.is_nan() => f64::NAN,
        _ => if_true,
    }
}

/// Adds `term` to `sum`, where a NaN on either side is skipped.
#[inline(always)]
fn add_present(sum: f64, term: f64) -> f64 {
    let total = if sum.is_nan() { 0.0 } else { sum } + term;
    if total.is_nan() {
        sum
    } else {
        total
    }
}

impl Expr {
    /// Makes a call of `op`, and folds constants.
    pub(crate) fn new_binary(op: Op, left: Self, right: Self) -> Self {
        match (left, right) {
            (Self::Number(left), Self::Number(right)) => Self::Number(op.apply(left, right)),
            (left, Self::Number(1.0)) if op == Op::Mul => left,
            // `(x + 1) + 1` becomes `x + 2`, so that a chain of references does not grow.
            (Self::Call(inner_op, mut arguments), Self::Number(right))
                if inner_op == op
                    && matches!(op, Op::Add | Op::Sub | Op::Mul)
                    && let Self::Number(inner) = arguments[1] =>
            {
                let folding_op = if op == Op::Mul { Op::Mul } else { Op::Add };
                arguments[1] = Self::Number(folding_op.apply(inner, right));
                Self::Call(op, arguments)
            }
            (left, right) => Self::Call(op, vec![left, right]),
        }
    }

    /// Returns its value for one interval of `seconds`, or NaN if it has none.
    ///
    /// `get_count` returns NaN for a counter without a count. With `skips_missing`, a sum leaves
    /// such counters out, as for an offline CPU; otherwise that sum has no value.
    pub fn evaluate(
        &self,
        seconds: f64,
        skips_missing: bool,
        get_count: &dyn Fn(CounterId) -> f64,
    ) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Seconds => seconds,
            Self::Counts(terms) => {
                let terms = terms.iter().map(|&(id, factor)| get_count(id) * factor);
                match skips_missing {
                    true => terms.fold(f64::NAN, add_present),
                    false => terms.fold(0.0, |sum, term| sum + term),
                }
            }
            Self::Call(op, arguments) => {
                let evaluate =
                    |index: usize| arguments[index].evaluate(seconds, skips_missing, get_count);
                match op {
                    Op::If => select_branch(evaluate(0), evaluate(1), evaluate(2)),
                    _ => op.apply(evaluate(0), evaluate(1)),
                }
            }
        }
    }

    /// Returns what [`Self::evaluate`] gives for one second at the rates of each of `step_count`
    /// steps. `get_rates` returns a counter's rate at every step, or `None` if it has no rates.
    pub fn evaluate_steps<'a>(
        &self,
        step_count: usize,
        skips_missing: bool,
        get_rates: &dyn Fn(CounterId) -> Option<&'a [f64]>,
    ) -> Vec<f64> {
        match self {
            Self::Number(number) => vec![*number; step_count],
            Self::Seconds => vec![1.0; step_count],
            Self::Counts(terms) => {
                let mut sums = vec![if skips_missing { f64::NAN } else { 0.0 }; step_count];
                for &(id, factor) in terms {
                    match (get_rates(id), skips_missing) {
                        (Some(rates), false) => {
                            combine(&mut sums, rates, |sum, rate| sum + rate * factor)
                        }
                        (Some(rates), true) => combine(&mut sums, rates, |sum, rate| {
                            add_present(sum, rate * factor)
                        }),
                        (None, false) => sums.fill(f64::NAN),
                        (None, true) => {}
                    }
                }
                sums
            }
            Self::Call(op, arguments) => {
                let evaluate = |index: usize| {
                    arguments[index].evaluate_steps(step_count, skips_missing, get_rates)
                };
                let (mut first, second) = (evaluate(0), evaluate(1));
                if *op == Op::If {
                    for ((value, if_true), if_false) in
                        first.iter_mut().zip(second).zip(evaluate(2))
                    {
                        *value = select_branch(*value, if_true, if_false);
                    }
                } else {
                    op.apply_to_slices(&mut first, &second);
                }
                first
            }
        }
    }

    /// Returns whether `predicate` holds for some counter that it reads, with that one's factor.
    pub(crate) fn has_term(&self, predicate: &mut dyn FnMut(CounterId, f64) -> bool) -> bool {
        match self {
            Self::Counts(terms) => terms.iter().any(|&(id, factor)| predicate(id, factor)),
            Self::Call(_, arguments) => arguments
                .iter()
                .any(|argument| argument.has_term(predicate)),
            Self::Number(_) | Self::Seconds => false,
        }
    }

    pub(crate) fn reads_counter(&self) -> bool {
        self.has_term(&mut |_, _| true)
    }

    pub(crate) fn lacks_size(&self) -> bool {
        self.has_term(&mut |_, factor| factor.is_nan())
    }

    /// Returns the counters that it reads, sorted and distinct.
    pub fn list_counters(&self) -> Vec<CounterId> {
        let mut ids = Vec::new();
        self.has_term(&mut |id, _| {
            ids.push(id);
            false
        });
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub(crate) fn count_nodes(&self) -> usize {
        match self {
            Self::Call(_, arguments) => 1 + arguments.iter().map(Self::count_nodes).sum::<usize>(),
            _ => 1,
        }
    }

    /// Returns whether it only scales counts and adds them up.
    pub fn is_linear(&self) -> bool {
        let Self::Call(op, arguments) = self else {
            return true;
        };
        let is_fixed = |argument: &Self| !argument.reads_counter();
        let preserves_linearity = match op {
            Op::Add | Op::Sub => true,
            Op::Mul => arguments.iter().any(is_fixed),
            Op::Div | Op::Ratio => is_fixed(&arguments[1]),
            _ => arguments.iter().all(is_fixed),
        };
        preserves_linearity && arguments.iter().all(Self::is_linear)
    }

    /// Returns the first divisor, in pre-order, that reads a counter.
    pub fn find_divisor(&self) -> Option<&Self> {
        match self {
            Self::Call(Op::Div | Op::Ratio, arguments) if arguments[1].reads_counter() => {
                Some(&arguments[1])
            }
            Self::Call(_, arguments) => arguments.iter().find_map(Self::find_divisor),
            _ => None,
        }
    }

    /// Returns the power of the duration that it is proportional to at steady rates: 0 for a rate
    /// or a ratio, and 1 for a count. A constant has none, and adopts that of the other operand.
    pub(crate) fn find_time_exponent(&self) -> Option<i32> {
        let Self::Call(op, arguments) = self else {
            return (!matches!(self, Self::Number(_))).then_some(1);
        };
        let get_exponent = |index: usize| arguments[index].find_time_exponent();
        match op {
            Op::Mul => Some(get_exponent(0).unwrap_or(0) + get_exponent(1).unwrap_or(0)),
            Op::Div | Op::Ratio => {
                Some(get_exponent(0).unwrap_or(0) - get_exponent(1).unwrap_or(0))
            }
            Op::Lt | Op::Gt | Op::And | Op::Or | Op::Xor => Some(0),
            Op::If => get_exponent(1).max(get_exponent(2)),
            Op::Add | Op::Sub | Op::Rem | Op::Min | Op::Max => get_exponent(0).max(get_exponent(1)),
        }
    }
}
