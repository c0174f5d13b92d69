// SPDX-License-Identifier: GPL-2.0

//! `metctl list`: this machine's devices, metrics and events.

use crate::{dsu::PmuSet, events::EventResolver, metrics::AvailableMetrics, pmus::Pmu, tree};
use anyhow::Result;
use met_metrics::{Metric, Request};
use std::{collections::BTreeMap, io::Write};

/// Sections that are titled with a part of a PMU's name, with a line for each event.
const DESCRIPTIONS: &str = include_str!("descriptions.txt");

fn find_description(pmu: &Pmu, event: &str) -> Option<&'static str> {
    let sections = DESCRIPTIONS
        .split("\n[")
        .filter_map(|section| section.split_once("]\n"));
    let sections = sections.filter(|(title, _)| pmu.name.contains(title));
    let mut lines = sections
        .flat_map(|(_, text)| text.lines())
        .filter_map(|line| line.split_once(": "));
    lines.find_map(|(names, description)| {
        names
            .split(' ')
            .any(|name| name == event)
            .then_some(description)
    })
}

fn write_devices(out: &mut dyn Write) -> Result<()> {
    writeln!(out, "Devices in /sys/kernel/met")?;
    let pmus = Pmu::all();
    for device in tree::list_devices() {
        let perf_type = tree::read_attribute(&format!("pmu/{device}/perf_type"));
        let pmu = pmus
            .iter()
            .find(|pmu| pmu.read("type").as_ref() == Some(&perf_type));
        let pmu_name = pmu.map_or("(no PMU)", |pmu| &pmu.name);
        let row = format!(
            "  {device:<12} {pmu_name:<28} {}",
            tree::read_attribute(&device)
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}

fn write_metrics(out: &mut dyn Write, request: &Request, filter: &str) -> Result<()> {
    let find_available =
        |pmus: &PmuSet| AvailableMetrics::new(request, pmus, &EventResolver::new(&pmus.usable));
    let all_pmus = Pmu::all();
    let pmus = PmuSet::new(all_pmus.clone(), &[]);
    let usable_metrics = find_available(&pmus)?.metrics;
    let available = find_available(&PmuSet::new_unrestricted(all_pmus))?;
    let matches_filter = |metric: &Metric| {
        let pmu_names = metric
            .list_counters()
            .into_iter()
            .map(|id| &available.counters[id].pmu);
        let mut words = pmu_names.chain([&metric.name]).chain(&metric.groups);
        words.any(|word| word.to_lowercase().contains(filter))
    };

    let mut needs_opt_in = false;
    let instances = available
        .metrics
        .chunk_by(|left, right| left.base_name == right.base_name);
    for (index, instances) in instances
        .filter(|instances| instances.iter().any(matches_filter))
        .enumerate()
    {
        if index == 0 {
            writeln!(out, "\nMetrics for -M, with their units and groups")?;
        }
        let metric @ Metric {
            base_name,
            unit,
            description,
            ..
        } = &instances[0];
        let size_note = if metric.lacks_size() {
            ", given --bytes-per-event"
        } else {
            ""
        };
        let is_usable = usable_metrics
            .iter()
            .any(|usable| usable.base_name == *base_name);
        needs_opt_in |= !is_usable;
        let dsu_note = if is_usable { "" } else { " (needs a DSU)" };
        let groups = metric.groups.join(",");
        writeln!(
            out,
            "  {base_name:<22} {unit:<5} {groups:<16} {description}{size_note}{dsu_note}"
        )?;
    }
    if let Some(hint) = pmus.format_opt_in_hint().filter(|_| needs_opt_in) {
        writeln!(out, "\nmetctl is {hint}")?;
    }
    Ok(())
}

fn write_events(out: &mut dyn Write, family: &[Pmu], filter: &str) -> Result<()> {
    let mut events = BTreeMap::new();
    for pmu in family {
        for event in pmu
            .list_events()
            .filter(|event| event.contains(filter) || pmu.name.contains(filter))
        {
            events.entry(event).or_insert(pmu);
        }
    }
    if !events.is_empty() {
        let names: Vec<_> = family.iter().map(|pmu| pmu.name.as_str()).collect();
        writeln!(out, "\nEvents of {}", names.join(", "))?;
    }
    for (event, pmu) in events {
        let terms = pmu.find_event(event).map_or("", |(_, terms)| terms);
        let description = find_description(pmu, event).unwrap_or("(see the hardware's manual)");
        let unit = pmu
            .read_scale(event)
            .map_or(String::new(), |(_, unit)| format!(", in {unit}"));
        writeln!(out, "  {event:<32} {terms:<14} {description}{unit}")?;
    }
    Ok(())
}

/// Writes the metrics and events whose name, group or PMU contains `filter`, in any letter case.
/// An empty `filter` lists all of them, and the module's devices too.
pub fn write_list(out: &mut dyn Write, request: &Request, filter: &str) -> Result<()> {
    let filter = filter.to_lowercase();
    if !tree::is_loaded() {
        writeln!(out, "There are no devices, since {}", tree::NOT_LOADED)?;
    } else if filter.is_empty() {
        write_devices(out)?;
    }
    write_metrics(out, request, &filter)?;
    Pmu::list_families()
        .iter()
        .try_for_each(|family| write_events(out, family, &filter))
}
