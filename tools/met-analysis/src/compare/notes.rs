// SPDX-License-Identifier: GPL-2.0

//! How two recordings differ apart from their values.

use super::{Comparison, Pair};
use crate::summary::{warnings::format_names, Summary};
use met_model::{to_printable, Metadata};
use std::collections::BTreeSet;

/// Returns the properties that two comparable recordings share, each with its plural name.
fn list_properties(metadata: &Metadata) -> [(&'static str, String); 5] {
    let midrs: BTreeSet<_> = metadata
        .cpus
        .iter()
        .filter_map(|cpu| cpu.midr.as_deref())
        .collect();
    let midrs = String::from_iter(midrs.into_iter().map(|midr| format!(" {midr}")));
    let sizes = metadata.sizes.iter().map(|(name, size_bytes)| match name {
        Some(name) => format!("{name}={size_bytes}"),
        None => size_bytes.to_string(),
    });
    [
        ("boards", metadata.board.clone()),
        ("CPUs", format!("{} CPUs{midrs}", metadata.cpus.len())),
        ("kernels", metadata.kernel.clone()),
        ("sample rates", format!("{} Hz", metadata.rate)),
        ("sizes of events", Vec::from_iter(sizes).join(",")),
    ]
}

impl Comparison<'_> {
    /// Returns a sentence for each difference in the machines, events or phases.
    pub fn list_differences(&self) -> Vec<String> {
        let mut notes = Vec::new();
        match self
            .summaries
            .map(|summary| summary.metadata.as_ref().map(list_properties))
        {
            [Some(a), Some(b)] => {
                for ((property, a), (_, b)) in a.into_iter().zip(b).filter(|(a, b)| a.1 != b.1) {
                    notes.push(to_printable(
                        format!("The {property} differ: '{a}' and '{b}'.").as_bytes(),
                    ));
                }
            }
            _ => notes.push("Only metctl record notes the board, so the boards may differ.".into()),
        }

        for (side, letter) in ["A", "B"].into_iter().enumerate() {
            let mut add_note = |kind, pairs: &[Pair], get_name: fn(&Summary, usize) -> &str| {
                let unpaired = pairs.iter().filter(|pair| pair[1 - side].is_none());
                let names: Vec<_> = unpaired
                    .filter_map(|pair| Some(get_name(self.summaries[side], pair[side]?)))
                    .collect();
                notes.extend(
                    format_names(&names)
                        .map(|names| format!("Only {letter} has the {kind} {names}.")),
                );
            };
            add_note("counters", &self.counters, |summary, id| {
                &summary.registry.counters[id].name
            });
            add_note("phases", &self.phases, |summary, index| {
                &summary.phases[index].name
            });
        }

        for (pair, _) in self
            .counters
            .iter()
            .zip(&self.counter_conflicts)
            .filter(|(_, is_conflict)| **is_conflict)
        {
            if let [Some(a), Some(b)] =
                [0, 1].map(|side| Some(&self.summaries[side].registry.counters[pair[side]?]))
            {
                notes.push(format!(
                    "{} counts {} in A, but {} in B.",
                    a.name, a.event, b.event
                ));
            }
        }
        notes
    }
}
