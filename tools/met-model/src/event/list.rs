// SPDX-License-Identifier: GPL-2.0

//! The syntax of the event lists that `-e` takes.

use super::{
    spec::{parse_modifiers, QuoteState},
    EventSpec,
};
use anyhow::{ensure, Result};

/// Identifies events that are scheduled together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventGroup {
    /// The index of its first event among all lists.
    leader_index: usize,
    /// Whether it may be split if it does not fit the PMU.
    pub is_weak: bool,
}

/// Splits `list` at the commas and spaces that are outside quotes, slashes and braces.
fn split_list(list: &str) -> Result<Vec<&str>> {
    let (mut quote, mut has_open_slash, mut depth) = (QuoteState::default(), false, 0);
    let mut is_separator = |character: char| {
        match character {
            _ if quote.consume(character) => return false,
            '/' => has_open_slash ^= true,
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
        !has_open_slash && depth == 0 && (character == ',' || character.is_whitespace())
    };
    let parts = list
        .split(&mut is_separator)
        .filter(|part| !part.is_empty())
        .collect();
    ensure!(!quote.is_open(), "'{list}' lacks a closing quote");
    ensure!(
        !has_open_slash,
        "'{list}' lacks a closing slash: write PMU/EVENT/"
    );
    ensure!(depth == 0, "'{list}' has an unmatched brace");
    Ok(parts)
}

/// Returns the text inside a group's braces and the text after them. A group's name is ignored.
fn split_group(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once('{')?;
    rest.rsplit_once('}').filter(|_| !name.contains('/'))
}

/// Parses `lists` of events and groups. Returns each event with its group.
pub fn parse_event_lists(lists: &[String]) -> Result<Vec<(EventSpec, Option<EventGroup>)>> {
    let mut events = Vec::new();
    for list in lists {
        for part in split_list(list.trim_start_matches('\u{feff}'))? {
            let Some((members, letters)) = split_group(part) else {
                events.push((EventSpec::parse(part)?, None));
                continue;
            };
            let group_modifiers = parse_modifiers(letters, part)?;
            let mut specs = Vec::new();
            for member in split_list(members)? {
                ensure!(
                    split_group(member).is_none(),
                    "'{member}' is a group within a group"
                );
                let mut spec = EventSpec::parse(member)?;
                spec.modifiers = spec.modifiers.union(group_modifiers);
                specs.push(spec);
            }
            let group = EventGroup {
                leader_index: events.len(),
                is_weak: specs.iter().any(|spec| spec.modifiers.is_weak()),
            };
            events.extend(specs.into_iter().map(|spec| (spec, Some(group))));
        }
    }
    Ok(events)
}
