// SPDX-License-Identifier: GPL-2.0

//! The sentences that explain a summary's marks and omissions.

use super::{GroupSummary, Summary};
use crate::{aggregate::Aggregator, phases::OTHER_PHASES, pipeline::State, tasks::OTHER_TASKS};
use met_model::{to_seconds, ExitStatus};

/// How many names a sentence lists.
const MAX_NAME_COUNT: usize = 5;

/// Joins `names`, or the first few and how many more there are. Returns `None` if there are none.
pub fn format_names(names: &[impl AsRef<str>]) -> Option<String> {
    let listed = Vec::from_iter(names.iter().take(MAX_NAME_COUNT).map(AsRef::as_ref)).join(", ");
    match names.len() {
        0 => None,
        1..=MAX_NAME_COUNT => Some(listed),
        count => Some(format!("{listed} and {} more", count - MAX_NAME_COUNT)),
    }
}

/// Returns how a command failed, as the predicate of a sentence, or `None` if it succeeded.
pub(crate) fn format_failure(status: Option<ExitStatus>) -> Option<String> {
    match status? {
        ExitStatus::Code(0) => None,
        ExitStatus::Code(code) => Some(format!("exited with status {code}")),
        ExitStatus::Signal(signal) => Some(format!("was killed by signal {signal}")),
    }
}

fn warn_of_multiplexing(summary: &Summary) -> Option<String> {
    let sums = summary.overall.event_sums.iter();
    let event_count = sums.filter(|it| it.quality.running_ratio.is_some()).count();
    let ratios = summary
        .overall
        .counters
        .iter()
        .filter_map(|it| it.quality.running_ratio);
    let percent = (100.0 * ratios.reduce(f64::min)?).floor();
    Some(match event_count {
        1 => format!("1 event was multiplexed, and ran for at least {percent:.0}% of the time. Its values are estimates."),
        _ => format!(
            "{event_count} events were multiplexed, and each ran for at least {percent:.0}% of the time. \
             Their values are estimates."
        ),
    })
}

fn warn_of_unequal_times(summary: &Summary) -> Option<String> {
    let mut running_ns = vec![None; summary.registry.counters.len()];
    for stats in summary
        .overall
        .counters
        .iter()
        .filter(|it| it.quality.running_ratio.is_none())
    {
        running_ns[stats.index] = Some(stats.running_ns as f64);
    }
    let metrics = summary.metrics.iter().filter(|metric| {
        let times: Vec<_> = metric
            .list_counters()
            .into_iter()
            .filter_map(|id| running_ns[id])
            .collect();
        let longest = times.iter().copied().fold(0.0, f64::max);
        metric.scope.is_some() && times.iter().any(|&time| time < 0.95 * longest)
    });
    let names = format_names(&Vec::from_iter(metrics.map(|metric| &metric.name)))?;
    Some(format!(
        "These metrics compare rates that were measured at different times: {names}."
    ))
}

fn warn_of_phases(summary: &Summary, state: &State) -> [Option<String>; 4] {
    let list_phases = |is_selected: fn(&GroupSummary) -> bool| {
        let phases = summary.phases.iter().filter(|phase| is_selected(phase));
        format_names(&Vec::from_iter(
            phases.map(|phase| format!("'{}'", phase.name)),
        ))
    };
    let unmatched_count = state.phases.unmatched_end_count;
    [
        list_phases(|phase| phase.is_unterminated)
            .map(|names| format!("These phases did not end, so they last until the recording's end: {names}.")),
        list_phases(|phase| phase.began_before_recording)
            .map(|names| format!("These phases began before the recording, so their start is missing: {names}.")),
        (unmatched_count > 0).then(|| {
            format!(
                "End markers without a begin marker were ignored ({unmatched_count} of them). Their phases \
                 began before the recording or on another thread."
            )
        }),
        list_phases(|phase| phase.name == OTHER_PHASES)
            .map(|name| format!("There are too many phases, so the shortest are summed as {name}.")),
    ]
}

pub(super) fn list_warnings(
    summary: &Summary,
    aggregator: &Aggregator,
    state: &State,
) -> Vec<String> {
    let (binder, has_tasks) = (&aggregator.binder, !summary.tasks.is_empty());
    let has_counters = |is_core| {
        summary
            .registry
            .counters
            .iter()
            .any(|it| it.scope.cpu().is_some() == is_core)
    };
    let fixed_warnings = [
        (
            binder.lacks_ddr_size(&summary.registry) && !has_tasks,
            "For DDR bandwidth, give the size of one operation with --bytes-per-event.",
        ),
        (
            binder.request.has_metric_names() && !binder.unsized_metrics.is_empty() && !binder.lacks_ddr_size(&summary.registry),
            "Some metrics need the size of an event: see --bytes-per-event.",
        ),
        (
            state.phases.has_exceeded_capacity,
            "Too many phases were open at once, so some begin markers were ignored.",
        ),
        (
            aggregator.has_exceeded_history && (has_tasks || !summary.phases.is_empty()),
            "Some samples came too long after their markers and switches, so phases and tasks lack their counts.",
        ),
        (
            has_tasks && has_counters(false),
            "Only core events belong to a task, so uncore events are left out.",
        ),
        (
            has_tasks && has_counters(true) && !binder.metadata.sched,
            "Counters were not read at each context switch, so tasks share a sample by their time.",
        ),
        (
            has_tasks && state.tasks.has_renames && !state.tasks.has_task_events,
            "The recording has no exec events, so a task's last name also covers the programs that it ran before.",
        ),
        (
            summary.tasks.iter().any(|task| task.name == OTHER_TASKS),
            "There are too many tasks, so those that ran least are summed as (other tasks).",
        ),
    ];
    let window = &summary.window;
    let suspended_ns = window.end - window.start - summary.suspends.get_awake_ns(window);
    let warnings = [
        format_failure(summary.exit_status).map(|failure| format!("The command {failure}.")),
        (suspended_ns > 0).then(|| {
            format!(
                "The system was suspended for {:.3} s. Rates and CPU times leave that out.",
                to_seconds(suspended_ns)
            )
        }),
        warn_of_multiplexing(summary),
        warn_of_unequal_times(summary),
    ];
    let fixed_warnings = fixed_warnings
        .into_iter()
        .map(|(applies, text)| applies.then(|| text.into()));
    fixed_warnings
        .chain(warnings)
        .chain(warn_of_phases(summary, state))
        .flatten()
        .collect()
}
