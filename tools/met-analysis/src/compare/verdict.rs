// SPDX-License-Identifier: GPL-2.0

//! The conditions of `--fail-if`.

use super::{Comparison, ComparisonRow, RowKind};
use crate::{condition::Condition, summary::warnings::format_failure};
use met_metrics::matches_metric_name;
use met_model::Cause;

/// Why a comparison does not pass.
pub enum Finding<'a> {
    /// The condition holds for this row.
    Holds(&'a Condition, ComparisonRow<'a>),
    /// The condition reads this row, which lacks a value.
    Missing(&'a Condition, ComparisonRow<'a>),
    /// The condition reads this row, which has an incomplete value.
    Incomplete(&'a Condition, ComparisonRow<'a>, Cause),
    /// A condition is invalid for these recordings, or one of their commands failed.
    Error(String),
}

/// The result of a comparison.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// No condition holds.
    Pass,
    /// A condition holds for values that are complete.
    Fail,
    /// A command failed, or no condition holds but one cannot be evaluated.
    Inconclusive,
}

/// Returns the part of `pattern` that names a value, if it applies to `phase`. A pattern is for the
/// whole recording unless it starts with `PHASE:` or `*:`.
fn strip_phase<'a>(pattern: &'a str, phase: Option<&str>) -> Option<&'a str> {
    let Some(phase) = phase else {
        return Some(pattern);
    };
    [phase, "*"]
        .into_iter()
        .find_map(|it| Some(pattern.strip_prefix(it)?.strip_prefix(':')?.trim()))
}

impl<'a> Comparison<'a> {
    /// Returns those of `rows` that `condition` reads, where `pattern` is its name without a phase.
    fn select_rows(
        &self,
        condition: &Condition,
        pattern: &str,
        mut rows: Vec<ComparisonRow<'a>>,
    ) -> Vec<ComparisonRow<'a>> {
        use RowKind::{
            CounterCount, CounterRate, Duration, MetricInstance, MetricTotal, SumCount, SumRate,
        };
        let (scope, label) = pattern.split_once('/').unwrap_or(("", pattern));
        let (is_any_scope, is_total) = (scope == "*", scope.eq_ignore_ascii_case("total"));
        // The same work has the same count wherever and however fast it runs.
        let reads_counts = condition.is_change
            && condition.is_percent
            && !condition.is_rate
            && self.compares_commands();
        rows.retain(|row| {
            let matches = |pattern| matches_metric_name(row.name, pattern);
            match row.kind {
                SumCount | CounterCount if !reads_counts => false,
                SumRate | CounterRate if reads_counts => false,
                Duration | MetricTotal => matches(pattern),
                SumCount | SumRate => matches(if is_total { label } else { pattern }),
                MetricInstance | CounterCount | CounterRate => {
                    matches(if is_any_scope { label } else { pattern })
                }
            }
        });

        // A bare name means the total in a change, so that moving to another CPU is none, and also a
        // metric of any memory channel. In a threshold it means a metric's total or any instance, and
        // any one counter.
        let is_sum = |row: &ComparisonRow<'_>| matches!(row.kind, MetricTotal | SumCount | SumRate);
        let is_named_exactly = |row: &ComparisonRow<'_>| row.name.eq_ignore_ascii_case(pattern);
        if rows.iter().any(is_sum)
            && (condition.is_change
                || rows
                    .iter()
                    .any(|it| it.kind == SumRate && is_named_exactly(it)))
        {
            rows.retain(|row| {
                is_sum(row)
                    || (row.kind == MetricInstance
                        && !row.depends_on_placement
                        && !row.is_only_instance)
            });
        } else if !is_total {
            rows.retain(|row| row.kind != SumRate);
        }
        rows
    }

    fn evaluate_condition(&self, condition: &'a Condition, findings: &mut Vec<Finding<'a>>) {
        let (mut is_found, mut is_evaluated) = (false, false);
        for (phase, groups) in self.list_groups() {
            let Some(pattern) = strip_phase(&condition.name, phase) else {
                continue;
            };
            for row in self.select_rows(condition, pattern, self.list_rows(phase, groups)) {
                let threshold = match condition.get_threshold(row.name, row.unit) {
                    Ok(threshold) => threshold,
                    Err(cause) => return findings.push(Finding::Error(cause)),
                };
                let operands = &row.values[usize::from(!condition.is_change)..];
                let value = match (condition.is_change, condition.is_percent, row.values) {
                    (false, _, [_, after]) => after.map(|it| it.number),
                    (true, false, [before, after]) => {
                        before.zip(after).map(|(a, b)| b.number - a.number)
                    }
                    (true, true, _) => row.get_percent_change(),
                };
                is_found = true;
                match (
                    operands
                        .iter()
                        .flatten()
                        .find_map(|it| it.quality.incomplete),
                    value,
                ) {
                    (Some(cause), _) => findings.push(Finding::Incomplete(condition, row, cause)),
                    (_, Some(value)) if condition.is_beyond(value, threshold) => {
                        findings.push(Finding::Holds(condition, row))
                    }
                    (_, Some(_)) => {}
                    // A ratio has no value on a PMU or CPU that is idle.
                    (_, None) if row.is_in_both && row.kind == RowKind::MetricInstance => continue,
                    (_, None) => findings.push(Finding::Missing(condition, row)),
                }
                is_evaluated = true;
            }
        }
        if !is_evaluated {
            let lack = if is_found {
                "a value for it in both"
            } else {
                "that counter, metric or phase"
            };
            findings.push(Finding::Error(format!(
                "'{condition}' cannot be evaluated: the recordings lack {lack}"
            )));
        }
    }

    /// Evaluates `conditions`. `names` are those of the two recordings, for messages.
    pub fn evaluate(
        &self,
        conditions: &'a [Condition],
        names: [&str; 2],
    ) -> (Verdict, Vec<Finding<'a>>) {
        let failures = self
            .summaries
            .iter()
            .zip(names)
            .filter_map(|(summary, name)| {
                let failure = format_failure(summary.exit_status)?;
                Some(Finding::Error(format!(
                    "the command of {name} {failure}, so the recordings are not comparable"
                )))
            });
        let mut findings: Vec<_> = failures.collect();
        let has_failed_command = !findings.is_empty();
        conditions
            .iter()
            .for_each(|condition| self.evaluate_condition(condition, &mut findings));
        let verdict = match findings
            .iter()
            .any(|finding| matches!(finding, Finding::Holds(..)))
        {
            true if !has_failed_command => Verdict::Fail,
            _ if findings.is_empty() => Verdict::Pass,
            _ => Verdict::Inconclusive,
        };
        (verdict, findings)
    }
}
