// SPDX-License-Identifier: GPL-2.0

//! Resolves a command's `-e` and `-M` to the events that it opens on each PMU.

use crate::{
    dsu::PmuSet,
    events::{self, EventResolver, Selection},
    metrics,
    pmus::Pmu,
};
use anyhow::{anyhow, Result};
use met_metrics::Request;

/// Resolves `event_lists` and the metrics of `request` on the PMUs that are safe to use.
/// `condition_name` is the counter or metric of `--stop-when`, which can also name a DSU.
pub fn resolve_events(
    event_lists: &[String],
    request: &Request,
    condition_name: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Selection>> {
    let resolve_on = |pmus: &PmuSet, warnings: &mut Vec<String>| {
        let resolver = EventResolver::new(&pmus.usable);
        let metric_lists =
            metrics::list_metric_events(event_lists, request, pmus, &resolver, warnings)?;
        resolver.resolve_lists(&[event_lists, &metric_lists].concat())
    };
    let qualified_names = request.list_names().chain(condition_name);
    let mut pmu_names = events::list_pmu_names(event_lists)?;
    pmu_names
        .extend(qualified_names.filter_map(|name| Some(name.split_once('/')?.0.to_lowercase())));

    let all_pmus = Pmu::all();
    let pmus = PmuSet::new(all_pmus.clone(), &pmu_names);
    let selections = resolve_on(&pmus, warnings);
    let Some(hint) = pmus.format_opt_in_hint() else {
        return selections;
    };

    // The hint is irrelevant unless opting in would change what is counted.
    let unrestricted = resolve_on(&PmuSet::new_unrestricted(all_pmus), &mut Vec::new())?;
    let counts_on_skipped_dsu =
        |selection: &Selection| pmus.is_skipped(&selection.pmu) && !selection.selectors.is_empty();
    if !unrestricted.iter().any(counts_on_skipped_dsu) {
        return selections;
    }
    let selections =
        selections.map_err(|_| anyhow!("these events need a DSU, but metctl is {hint}"))?;
    warnings.push(hint);
    Ok(selections)
}
