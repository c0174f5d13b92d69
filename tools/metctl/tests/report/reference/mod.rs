// SPDX-License-Identifier: GPL-2.0

//! The pipeline against a naive reference, on random recordings.
//!
//! Each value must equal the reference or be marked, and only a disturbance that touches a value
//! may mark it. `REFERENCE_SEED` runs one seed, and `REFERENCE_COUNT` sets how many run otherwise.

mod outputs;
mod scenario;

use crate::builder::MS;
use met_analysis::{analyze, AnalysisOptions, GroupSummary, Grouping, Summary};
use met_model::Quality;
use met_trace::Recording;
use scenario::{Scenario, Segment, EVENTS, SCOPES};
use std::{ops::Range, time::Duration};

/// By how much rounding can change a total.
const ROUNDING: f64 = 1.0;

/// The true values of one scope's events.
#[derive(Default)]
struct ExpectedCounters {
    totals: [f64; 3],
    /// The counts and the time of the readings that have no suspend.
    timed_counts: [f64; 3],
    seconds: f64,
}

fn get_overlap_ns(left: &Range<u64>, right: &Range<u64>) -> u64 {
    left.end
        .min(right.end)
        .saturating_sub(left.start.max(right.start))
}

/// The time that belongs to the window, or to one phase, task or process within it.
struct Selection<'a> {
    scenario: &'a Scenario,
    /// By scope: disjoint intervals.
    intervals: [Vec<Range<u64>>; 4],
    /// For a task or a process: its tasks, whose readings it gets whole.
    tasks: Option<Vec<usize>>,
    window: Range<u64>,
    /// Whether a lost or missing marker justifies a mark on all its values.
    is_in_doubt: bool,
}

/// Returns the union of `slices` within `window`. Slices that only touch stay apart.
fn merge_slices(slices: &[Range<u64>], window: &Range<u64>) -> Vec<Range<u64>> {
    let mut slices: Vec<_> = slices
        .iter()
        .map(|it| it.start.max(window.start)..it.end.min(window.end))
        .collect();
    slices.retain(|slice| !slice.is_empty());
    slices.sort_by_key(|slice| slice.start);
    slices.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        earlier.end = if overlaps {
            earlier.end.max(later.end)
        } else {
            earlier.end
        };
        overlaps
    });
    slices
}

/// Requires an unmarked value to equal `expected`, within `tolerance` and a relative 1e-6.
fn check_value(
    name: &str,
    (actual, quality): (Option<f64>, Quality),
    expected: f64,
    tolerance: f64,
) -> Result<(), String> {
    let is_equal =
        actual.is_some_and(|actual| (actual - expected).abs() <= tolerance + 1e-6 * expected.abs());
    (is_equal || !quality.is_exact())
        .then_some(())
        .ok_or(format!(
            "{name} is {actual:?} with no mark, expected {expected}"
        ))
}

impl Selection<'_> {
    /// Returns each segment of `scope` that it has a part of, with that part's length.
    fn list_parts(&self, scope: usize) -> Vec<(&Segment, f64)> {
        let get_part_ns = |segment: &Segment| match &self.tasks {
            Some(tasks) if scope >= 2 && tasks.contains(&segment.task) => {
                get_overlap_ns(&segment.time, &self.window)
            }
            Some(_) => 0,
            None => self.intervals[scope]
                .iter()
                .map(|interval| get_overlap_ns(&segment.time, interval))
                .sum(),
        };
        let parts = self.scenario.segments[scope]
            .iter()
            .map(|segment| (segment, get_part_ns(segment) as f64));
        parts.filter(|&(_, part_ns)| part_ns > 0.0).collect()
    }

    /// Returns the counts of `scope` in each tick that lies wholly inside one of its intervals.
    fn list_ticks(&self, scope: usize) -> Vec<[f64; 3]> {
        let ticks = self.scenario.segments[scope]
            .chunk_by(|left, right| left.time.start / MS == right.time.start / MS);
        let is_inside = |tick: &&[Segment]| {
            let start_ns = tick[0].time.start;
            !tick[0].has_suspend
                && self.intervals[scope]
                    .iter()
                    .any(|it| it.start <= start_ns && start_ns + MS <= it.end)
        };
        let sum_counts = |tick: &[Segment]| {
            [0, 1, 2].map(|event| tick.iter().map(|it| it.counts[event] as f64).sum())
        };
        ticks.filter(is_inside).map(sum_counts).collect()
    }

    /// Requires that every mark on a value of `scope` has a cause.
    fn check_marks(&self, name: &str, scope: usize, quality: Quality) -> Result<(), String> {
        let disturbances = &self.scenario.disturbances;
        let touches = |loss: &Range<u64>| {
            self.intervals[scope]
                .iter()
                .any(|it| it.start <= loss.end && loss.start <= it.end)
        };
        let may_be_incomplete =
            self.is_in_doubt || disturbances.losses[scope].as_ref().is_some_and(touches);
        let is_justified = disturbances.is_multiplexed[scope]
            || (quality.running_ratio.is_none()
                && (quality.incomplete.is_none() || may_be_incomplete));
        is_justified
            .then_some(())
            .ok_or(format!("{name} is marked {quality:?} without a cause"))
    }

    /// Checks each counter of `scope`, and returns their true values.
    fn check_counters(
        &self,
        scope: usize,
        summary: &Summary,
        group: &GroupSummary,
    ) -> Result<ExpectedCounters, String> {
        let (parts, ticks) = (self.list_parts(scope), self.list_ticks(scope));
        let sum_parts = |event: usize, is_selected: &dyn Fn(&Segment) -> bool| {
            let parts = parts.iter().filter(|it| is_selected(it.0));
            let get_share = |&(it, part_ns): &(&Segment, f64)| {
                it.counts[event] as f64 * part_ns / (it.time.end - it.time.start) as f64
            };
            (
                parts.clone().map(get_share).sum::<f64>(),
                parts.map(|it| it.1).sum::<f64>() / 1e9,
            )
        };
        let mut expected = ExpectedCounters::default();
        for (event, label) in EVENTS[scope / 2].iter().enumerate() {
            let name = format!("{}/{label}", SCOPES[scope]);
            let is_recorded = |segment: &Segment| segment.recorded_events.contains(&event);
            let (total, enabled_seconds) = sum_parts(event, &|_| true);
            let (timed_count, seconds) = sum_parts(event, &|it| !it.has_suspend);
            (
                expected.totals[event],
                expected.timed_counts[event],
                expected.seconds,
            ) = (total, timed_count, seconds);
            let Some(stats) = group
                .counters
                .iter()
                .find(|it| summary.registry.counters[it.index].name == name)
            else {
                let has_readings = parts.iter().any(|it| is_recorded(it.0));
                (!has_readings || self.is_in_doubt)
                    .then_some(())
                    .ok_or(format!("{name} is missing"))?;
                continue;
            };
            let quality = stats.quality;
            self.check_marks(&name, scope, quality)?;
            check_value(
                &format!("{name}'s total"),
                (Some(stats.total as f64), quality),
                total,
                ROUNDING,
            )?;
            if seconds == 0.0 {
                (stats.mean_rate.is_none() || !quality.is_exact())
                    .then_some(())
                    .ok_or(format!("{name} has a rate"))?;
                continue;
            }
            let peak_rate = ticks
                .iter()
                .map(|counts| counts[event] * 1000.0)
                .fold(timed_count / seconds, f64::max);
            check_value(
                &format!("{name}'s mean"),
                (stats.mean_rate, quality),
                timed_count / seconds,
                0.0,
            )?;
            check_value(
                &format!("{name}'s peak"),
                (stats.peak_rate, quality),
                peak_rate,
                0.0,
            )?;

            // An estimate is the recorded count, scaled to the time in which the scope was awake and online.
            let (count, running_seconds) =
                sum_parts(event, &|it| is_recorded(it) && !it.has_suspend);
            if running_seconds > 0.0
                && !self.is_in_doubt
                && self.scenario.disturbances.losses[scope].is_none()
            {
                let (untimed_count, untimed_seconds) =
                    sum_parts(event, &|it| is_recorded(it) && it.has_suspend);
                let estimate =
                    count * (enabled_seconds - untimed_seconds) / running_seconds + untimed_count;
                check_value(
                    &format!("{name}'s estimate"),
                    (Some(stats.total as f64), Quality::default()),
                    estimate,
                    ROUNDING,
                )?;
            }
        }
        Ok(expected)
    }

    fn check_group(
        &self,
        summary: &Summary,
        group: &GroupSummary,
        duration_ns: u64,
    ) -> Result<(), String> {
        check_value(
            "seconds",
            (Some(group.seconds.number), group.seconds.quality),
            duration_ns as f64 / 1e9,
            0.0,
        )?;
        let mut counts = Vec::new();
        for scope in 0..SCOPES.len() {
            counts.push(self.check_counters(scope, summary, group)?);
        }

        for stats in &group.metrics {
            let metric = &summary.metrics[stats.index];
            let (scopes, factor) = match &*metric.base_name {
                "l3_miss_ratio" => (0..2, 100.0),
                "ipc" => (2..4, 1.0),
                _ => continue,
            };
            let scopes = Vec::from_iter(scopes.filter(|&it| {
                metric
                    .scope
                    .as_ref()
                    .is_none_or(|own| own.to_string() == SCOPES[it])
            }));
            let scopes_with_rates = || {
                scopes
                    .iter()
                    .map(|&scope| &counts[scope])
                    .filter(|it| it.seconds > 0.0)
            };
            // A core's counts add up, and so do the rates of uncore PMUs.
            let get_weight = |it: &ExpectedCounters| {
                if metric.is_core {
                    1.0
                } else {
                    1.0 / it.seconds
                }
            };
            let [divisor, dividend] = [0, 1].map(|event| {
                scopes_with_rates()
                    .map(|it| it.timed_counts[event] * get_weight(it))
                    .sum::<f64>()
            });
            if divisor == 0.0 {
                continue;
            }
            let mean = factor * dividend / divisor;
            check_value(
                &format!("{}'s mean", metric.name),
                (stats.mean, stats.quality),
                mean,
                0.0,
            )?;
            if let [scope] = scopes[..] {
                self.check_marks(&metric.name, scope, stats.quality)?;
                let ticks = self.list_ticks(scope);
                let ratios = ticks
                    .iter()
                    .filter(|it| it[0] > 100.0)
                    .map(|it| factor * it[1] / it[0]);
                if !ticks.is_empty() {
                    check_value(
                        &format!("{}'s peak", metric.name),
                        (stats.peak, stats.quality),
                        ratios.fold(mean, f64::max),
                        0.0,
                    )?;
                }
            }
        }

        for stats in &group.event_sums {
            let sum = &summary.event_sums[stats.index];
            let first_scope = if sum.is_core { 2 } else { 0 };
            let event = EVENTS[first_scope / 2]
                .iter()
                .position(|label| sum.name.ends_with(label))
                .unwrap();
            let total = counts[first_scope].totals[event] + counts[first_scope + 1].totals[event];
            check_value(
                &sum.name,
                (Some(stats.total as f64), stats.quality),
                total,
                2.0 * ROUNDING,
            )?;
        }
        Ok(())
    }
}

fn check_scenario(seed: u64, scenario: &Scenario, window: Range<u64>) -> Result<(), String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, scenario.builder.encode()).unwrap();
    let to_offset = |time_ns| {
        (window != (0..scenario.duration_ns))
            .then(|| Duration::from_nanos(scenario.to_boot_ns(time_ns)))
    };
    let grouping = [None, Some(Grouping::Task), Some(Grouping::Process)][seed as usize % 3];
    let options = AnalysisOptions {
        from: to_offset(window.start),
        to: to_offset(window.end),
        grouping,
        ..AnalysisOptions::default()
    };
    let summary = analyze(&Recording::open(file.path()).unwrap(), &options)
        .map_err(|error| format!("{error:#}"))?;

    let disturbances = &scenario.disturbances;
    let select_time = |slices: &[Range<u64>], is_in_doubt| Selection {
        scenario,
        intervals: [(); 4].map(|()| merge_slices(slices, &window)),
        tasks: None,
        window: window.clone(),
        is_in_doubt,
    };
    let get_boot_length_ns =
        |time: &Range<u64>| scenario.to_boot_ns(time.end) - scenario.to_boot_ns(time.start);
    select_time(std::slice::from_ref(&window), false).check_group(
        &summary,
        &summary.overall,
        get_boot_length_ns(&window),
    )?;

    for (name, slices) in &scenario.phases {
        let is_unterminated = disturbances.unterminated_phase.as_ref() == Some(name);
        let selection = select_time(slices, disturbances.has_dropped_marker || is_unterminated);
        let duration_ns = selection.intervals[0].iter().map(get_boot_length_ns).sum();
        match summary.phases.iter().find(|phase| phase.name == *name) {
            Some(phase) if is_unterminated && phase.seconds.quality.is_exact() => {
                Err("it has no mark".into())
            }
            Some(phase) => selection.check_group(&summary, phase, duration_ns),
            None => (duration_ns == 0 || disturbances.has_dropped_marker)
                .then_some(())
                .ok_or("it is missing".into()),
        }
        .map_err(|error| format!("phase {name}: {error}"))?;
    }

    let get_label = |task: &scenario::Task| {
        if grouping == Some(Grouping::Task) {
            task.label.clone()
        } else {
            task.process_label.clone()
        }
    };
    let labels: std::collections::BTreeSet<_> = scenario
        .tasks
        .iter()
        .filter(|_| grouping.is_some())
        .map(get_label)
        .collect();
    for label in labels {
        let tasks: Vec<_> = (0..scenario.tasks.len())
            .filter(|&task| get_label(&scenario.tasks[task]) == label)
            .collect();
        let slices = || tasks.iter().flat_map(|&task| &scenario.tasks[task].slices);
        let selection = Selection {
            intervals: [0, 1, 2, 3].map(|scope| {
                merge_slices(
                    &Vec::from_iter(slices().filter(|it| it.0 == scope).map(|it| it.1.clone())),
                    &window,
                )
            }),
            tasks: Some(tasks.clone()),
            ..select_time(&[], disturbances.has_dropped_marker)
        };
        let runtime_ns = slices()
            .map(|(_, slice)| get_overlap_ns(slice, &window))
            .sum();
        match summary.tasks.iter().find(|task| task.name == label) {
            Some(task) => selection.check_group(&summary, task, runtime_ns),
            None => (runtime_ns == 0)
                .then_some(())
                .ok_or("it is missing".into()),
        }
        .map_err(|error| format!("{label}: {error}"))?;
    }
    Ok(())
}

#[test]
fn every_value_equals_the_reference_or_is_marked() {
    let get_setting = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    let seeds = get_setting("REFERENCE_SEED")
        .map_or(0..get_setting("REFERENCE_COUNT").unwrap_or(2000), |seed| {
            seed..seed + 1
        });
    let check_seed = |seed| {
        let mut scenario = Scenario::new(seed);
        let window = scenario.choose_window();
        let error = check_scenario(seed, &scenario, window.clone()).err()?;
        Some(format!("seed {seed}, window {window:?}: {error}"))
    };
    let failures: Vec<_> = seeds.filter_map(check_seed).take(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
