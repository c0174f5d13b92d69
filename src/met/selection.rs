// SPDX-License-Identifier: GPL-2.0

//! The syntax of a selection: items, and the CPU lists that they are for. Uses only `core`.

use crate::{abi::parse::parse_ranges, text::quoted};
use core::fmt;

/// The most bytes in one item.
pub(crate) const MAX_ITEM: usize = 256;

/// What is wrong with a word of a selection.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Fault {
    Character,
    TooLong,
    CpuList,
    AmbiguousCpuList,
    NoCpuListHere,
    CpuListWithoutEvents,
    UnknownEvent,
    UnknownField,
    Number,
    TooWide,
    TwoEvents,
    NoEvent,
    MissingField,
    Label,
    Exclusion,
    Braces,
}

/// A fault, and the word that has it.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) struct Problem<'a>(pub(crate) Fault, pub(crate) &'a str);

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = match self.0 {
            Fault::Character => "has a character that no event has",
            Fault::TooLong => "is longer than 256 bytes",
            Fault::CpuList => "is not a list of CPUs",
            Fault::AmbiguousCpuList => "is ambiguous: put a space, and no comma, before a CPU list",
            Fault::NoCpuListHere => "has a CPU list, which only core PMUs take",
            Fault::CpuListWithoutEvents => "has no events after it",
            Fault::UnknownEvent => "is not a known event",
            Fault::UnknownField => "is not a known field",
            Fault::Number => "is not a 64-bit number",
            Fault::TooWide => "does not fit its field",
            Fault::TwoEvents => "names two events: separate them with a comma",
            Fault::NoEvent => "names no event",
            Fault::MissingField => "needs a value for each field that its event leaves open",
            Fault::Label => "is not a label of 1 to 128 letters, digits, '_', '-', '.' and '%'",
            Fault::Exclusion => "has a letter that is not u, k, h, i, g or o",
            Fault::Braces => "has a brace that lacks its partner, or is inside a group",
        };
        write!(f, "{} {cause}", quoted(self.1))
    }
}

/// One event of a selection.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) struct Item<'a> {
    /// The well-formed list of the CPUs that it is for, unless it is for all.
    pub(crate) cpus: Option<&'a str>,
    pub(crate) event: &'a str,
    /// Whether it is in a group with the item before it.
    pub(crate) joins_previous: bool,
}

impl Item<'_> {
    pub(crate) fn is_for(&self, cpu: u32) -> bool {
        self.cpus.is_none_or(|list| {
            parse_ranges(list)
                .flatten()
                .any(|(first, last)| (first..=last).contains(&cpu))
        })
    }
}

/// Stands for every CPU, to end the reach of an earlier list.
const ALL_CPUS: &str = "all";

/// Passes each item of `text` to `take`, until something fails.
///
/// A CPU list starts a word, ends with a colon, and holds for the events up to the next list.
/// Braces make a group of the events between them.
pub(crate) fn parse<'a, E: From<Problem<'a>>>(
    text: &'a str,
    takes_cpus: bool,
    mut take: impl FnMut(Item<'a>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut cpus, mut unused_list, mut previous) = (None, None, "");
    // The word that opened the present group, and whether that has an item yet.
    let (mut group, mut joins_previous) = (None, false);
    for word in text.split_whitespace() {
        let mut events = word;
        if let Some((list, rest)) = word.split_once(':') {
            let last_event = previous
                .strip_suffix(',')
                .and_then(|rest| rest.rsplit([',', ':']).next());
            let is_list = |text| parse_ranges(text).all(|range| range.is_some());
            if !takes_cpus {
                return Err(Problem(Fault::NoCpuListHere, word).into());
            } else if let Some(opening) = group {
                return Err(Problem(Fault::Braces, opening).into());
            } else if rest.contains(':') || last_event.is_some_and(is_list) {
                return Err(Problem(Fault::AmbiguousCpuList, word).into());
            } else if let Some(list) = unused_list.replace(word) {
                return Err(Problem(Fault::CpuListWithoutEvents, list).into());
            }
            cpus = Some(list).filter(|list| !list.eq_ignore_ascii_case(ALL_CPUS));
            if !cpus.is_none_or(is_list) {
                return Err(Problem(Fault::CpuList, list).into());
            }
            events = rest;
        }

        for piece in events.split(',') {
            let opened = piece.strip_prefix('{');
            let closed = opened.unwrap_or(piece).strip_suffix('}');
            let event = closed.or(opened).unwrap_or(piece);
            if (opened.is_some() && group.replace(piece).is_some())
                || (closed.is_some() && group.take().is_none())
            {
                return Err(Problem(Fault::Braces, piece).into());
            } else if !event
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-.=/%".contains(&byte))
            {
                return Err(Problem(Fault::Character, event).into());
            } else if event.len() > MAX_ITEM {
                return Err(Problem(Fault::TooLong, event).into());
            } else if !event.is_empty() {
                take(Item {
                    cpus,
                    event,
                    joins_previous,
                })?;
                (unused_list, joins_previous) = (None, true);
            }
            joins_previous &= group.is_some();
        }
        previous = word;
    }
    match (group, unused_list) {
        (Some(opening), _) => Err(Problem(Fault::Braces, opening).into()),
        (None, Some(list)) => Err(Problem(Fault::CpuListWithoutEvents, list).into()),
        (None, None) => Ok(()),
    }
}

/// Writes an item in lower case, but for its label.
pub(crate) fn write_event(out: &mut dyn fmt::Write, event: &str) -> fmt::Result {
    for (index, term) in event.split('/').enumerate() {
        let (folded, kept) = match term.split_at_checked("label=".len()) {
            Some((key, label)) if key.eq_ignore_ascii_case("label=") => (key, label),
            _ => (term, ""),
        };
        out.write_str(if index == 0 { "" } else { "/" })?;
        folded
            .chars()
            .try_for_each(|letter| out.write_char(letter.to_ascii_lowercase()))?;
        out.write_str(kept)?;
    }
    Ok(())
}

/// Writes items so that [`parse`] reads the same ones back.
pub(crate) fn write<'a>(
    out: &mut dyn fmt::Write,
    items: impl Iterator<Item = Item<'a>>,
) -> fmt::Result {
    let (mut previous, mut items) = (None::<Item<'_>>, items.peekable());
    while let Some(item) = items.next() {
        match (previous, item.cpus) {
            (None, None) => {}
            (None, Some(list)) => write!(out, "{list}:")?,
            (Some(previous), cpus) if previous.cpus == cpus => out.write_char(',')?,
            (Some(_), cpus) => write!(out, " {}:", cpus.unwrap_or(ALL_CPUS))?,
        }
        let is_joined = items.peek().is_some_and(|next| next.joins_previous);
        out.write_str(if is_joined && !item.joins_previous {
            "{"
        } else {
            ""
        })?;
        write_event(out, item.event)?;
        out.write_str(if item.joins_previous && !is_joined {
            "}"
        } else {
            ""
        })?;
        previous = Some(item);
    }
    Ok(())
}
