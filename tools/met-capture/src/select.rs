// SPDX-License-Identifier: GPL-2.0

//! Adds events to a session, except those that only some PMUs of a family can count.

use crate::{
    cpus,
    events::{EventSelector, Selection},
    pmus::Pmu,
};
use anyhow::{bail, Result};
use met_model::{abi::parse::parse_ranges, EventInfo};
use percent_encoding::percent_decode_str;
use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

/// Sends one command to the module, and fails with the module's message.
type SendCommand<'a> = &'a dyn Fn(&str) -> Result<()>;

fn is_same_group(left: &EventSelector, right: &EventSelector) -> bool {
    left.group.is_some() && (left.group, &left.cpus) == (right.group, &right.cpus)
}

/// Adds one event, or one group. Fails with the module's message.
fn add_group(
    send_command: SendCommand<'_>,
    pmu: &Pmu,
    group: &[EventSelector],
) -> Result<(), String> {
    let cpus = match &group[0].cpus {
        Some(list) => format!("{list}:"),
        None if pmu.is_core() => "all:".into(),
        None => String::new(),
    };
    let events: Vec<_> = group.iter().map(ToString::to_string).collect();
    let events = match &events[..] {
        [event] => event.clone(),
        _ => format!("{{{}}}", events.join(",")),
    };
    send_command(&format!("add {} {cpus}{events}", pmu.name)).map_err(|cause| {
        percent_decode_str(&cause.to_string())
            .decode_utf8_lossy()
            .into()
    })
}

/// Adds the `selectors` that the PMU accepts to `selection`, and the rest to its omissions.
fn add_selectors(
    send_command: SendCommand<'_>,
    selection: &mut Selection,
    selectors: &[EventSelector],
) {
    for group in selectors.chunk_by(is_same_group) {
        match add_group(send_command, &selection.pmu, group) {
            Ok(()) => selection.selectors.extend_from_slice(group),
            Err(_) if group.len() > 1 && group[0].group.is_some_and(|group| group.is_weak) => {
                for member in group.chunks(1) {
                    add_selectors(send_command, selection, member);
                }
            }
            Err(cause) => {
                let omissions = group
                    .iter()
                    .map(|member| (member.spec_text.clone(), cause.clone()));
                selection.omissions.extend(omissions);
            }
        }
    }
}

/// Gives a core PMU's events their CPUs, and drops those whose CPUs all have another PMU.
fn assign_cpus(selection: &mut Selection, default_cpus: Option<&str>) {
    let pmu_cpus = selection.pmu.read("cpus");
    selection.selectors.retain_mut(|selector| {
        selector.cpus = selector.cpus.take().or(default_cpus.map(String::from));
        let lists = selector.cpus.as_ref().zip(pmu_cpus.as_ref());
        !lists.is_some_and(|(list, pmu_cpus)| cpus::is_disjoint(list, pmu_cpus))
    });
}

/// Fails if no PMU accepted some event. Otherwise warns of the PMUs that omit each event.
fn check_omissions(
    requested: &[Selection],
    accepted: &[Selection],
    warnings: &mut Vec<String>,
) -> Result<()> {
    let selectors = accepted.iter().flat_map(|selection| &selection.selectors);
    let counted_events: BTreeSet<_> = selectors.map(|selector| &selector.spec_text).collect();
    let mut omitted_events = BTreeMap::new();
    for Selection { pmu, omissions, .. } in accepted {
        for (event, cause) in omissions {
            if !counted_events.contains(event) {
                bail!("{cause}");
            }
            let (_, pmus) = omitted_events.entry(event).or_insert((cause, Vec::new()));
            pmus.push(pmu.name.as_str());
        }
    }
    let selectors = requested.iter().flat_map(|selection| &selection.selectors);
    if let Some(event) = selectors
        .map(|selector| &selector.spec_text)
        .find(|event| !counted_events.contains(event))
    {
        bail!("'{event}' has no PMU on the CPUs that are counted: choose them with --cpu");
    }

    for (event, (cause, pmus)) in omitted_events {
        warnings.push(format!(
            "{event} is left out on {} ({cause})",
            pmus.join(", ")
        ));
    }
    warnings.extend(BTreeSet::from_iter(
        accepted
            .iter()
            .flat_map(|selection| selection.warnings.clone()),
    ));
    Ok(())
}

/// Adds the `requested` events to a session, and returns those that will be counted. A core event
/// without `cpu=` is counted on `cpus`, or else on all CPUs that are not isolated.
pub fn add_selections(
    send_command: SendCommand<'_>,
    requested: &[Selection],
    cpus: Option<&str>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Selection>> {
    let cpus = cpus
        .map(String::from)
        .or_else(cpus::format_housekeeping_list);
    let mut accepted = requested.to_vec();
    for selection in &mut accepted {
        if selection.pmu.is_core() {
            assign_cpus(selection, cpus.as_deref());
        }
        let selectors = mem::take(&mut selection.selectors);
        add_selectors(send_command, selection, &selectors);
    }
    check_omissions(requested, &accepted, warnings)?;
    accepted.retain(|selection| !selection.selectors.is_empty());
    Ok(accepted)
}

/// Returns each distinct event of each PMU, for a recording's header.
pub fn list_event_infos(selections: &[Selection]) -> Vec<EventInfo> {
    let mut infos = Vec::new();
    for Selection { pmu, selectors, .. } in selections {
        for (index, selector) in selectors.iter().enumerate() {
            if !selectors[..index]
                .iter()
                .any(|earlier| earlier.is_duplicate_of(selector))
            {
                infos.push(EventInfo {
                    pmu: pmu.name.clone(),
                    label: selector.label.clone(),
                    event: selector.canonical_event.clone(),
                    scale: selector.scale.clone(),
                });
            }
        }
    }
    infos
}

/// Returns the CPUs of a core PMU, or a single element for an uncore PMU.
fn list_scopes(pmu: &Pmu) -> Vec<u32> {
    match pmu.read("cpus") {
        Some(list) => parse_ranges(&list)
            .flatten()
            .flat_map(|(first, last)| first..=last)
            .collect(),
        None if pmu.is_core() => cpus::list_online().iter().map(|cpu| cpu.number).collect(),
        None => vec![0],
    }
}

/// Returns the number of counters that `selections` make: one for each distinct event on each CPU
/// or uncore PMU. Only the result of [`add_selections`] takes `--cpu` into account.
pub fn count_counters(selections: &[Selection]) -> usize {
    let mut counter_count = 0;
    for Selection { pmu, selectors, .. } in selections {
        let scopes = list_scopes(pmu);
        for (index, selector) in selectors.iter().enumerate() {
            if selectors[..index]
                .iter()
                .any(|earlier| earlier.is_same_event(selector))
            {
                continue;
            }
            let lists = selectors[index..]
                .iter()
                .filter(|other| other.is_same_event(selector));
            let lists: Option<Vec<_>> = lists.map(|other| other.cpus.as_deref()).collect();
            let ranges: Vec<_> = match lists {
                Some(lists) => lists.into_iter().flat_map(parse_ranges).flatten().collect(),
                None => vec![(0, u32::MAX)],
            };
            let is_selected = |cpu: &&u32| {
                ranges
                    .iter()
                    .any(|(first, last)| (first..=last).contains(cpu))
            };
            counter_count += scopes.iter().filter(is_selected).count();
        }
    }
    counter_count
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::tests::{create_pmus, create_resolver};

    #[test]
    fn counters_are_counted_once_for_each_event_and_scope() {
        let (_directory, pmus) = create_pmus(&[
            "big/cpus 4-511",
            "little/cpus 0-3",
            "ddr_0/type 8",
            "ddr_1/type 9",
        ]);
        for (list, expected) in [
            ("cycles,instructions,cycles", 1024),
            ("cycles,cycles:u", 1024),
            ("cycles/cpu=2-5/,cycles/cpu=5-6/", 5),
            ("ddr/r1/,ddr_0/r2/,little/r1/", 7),
        ] {
            let selections = create_resolver(&pmus)
                .resolve_lists(&[list.into()])
                .unwrap();
            assert_eq!(count_counters(&selections), expected, "{list}");
        }
    }
}
