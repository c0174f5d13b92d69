// SPDX-License-Identifier: GPL-2.0

//! The meaning of one item of a selection, in the terms of one PMU. Uses only `core`.
//!
//! An item is terms between slashes: an event's name or number, `FIELD=VALUE`, `label=TEXT`,
//! `exclude=LETTERS`, or on a core PMU `hardware=N` or `cache=N`.

use super::selection::{Fault, Problem};
use crate::{
    abi::parse::{parse_number, parse_ranges},
    rust::perf::{Attr, Numbering},
    text::Text,
};

/// The text of a file in a PMU's `events` or `format` directory.
pub(crate) type Definition = Text<256>;

/// MET's number for a core's cycles.
const MET_CYCLES: u64 = 0xff;

/// The first events of `PERF_TYPE_HARDWARE`, which every core PMU has by some code of its own.
const GENERIC_EVENTS: [&str; 2] = ["cycles", "instructions"];

type Config = [u64; 4];

/// What a PMU says in sysfs. Names match in any letter case.
pub(crate) trait Vocabulary {
    /// Whether `word` is how a user could call the PMU, as in `dsu/l3d_cache/`.
    fn is_own_name(&self, word: &str) -> bool;
    fn is_core(&self) -> bool;
    /// Such as `event=0x2b,umask=0x1`.
    fn event(&self, name: &str) -> Option<Definition>;
    /// Such as `config:0-7,32-35`.
    fn format(&self, name: &str) -> Option<Definition>;
}

/// An item, understood.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) struct Resolved<'a> {
    pub(crate) attr: Attr,
    /// Its first word, or MET's number if it was asked for by that.
    pub(crate) code: u64,
    /// The item without the PMU's name.
    pub(crate) event: &'a str,
    pub(crate) label: Option<&'a str>,
}

/// Whether `word` can name a column without being mistaken for anything else.
pub(crate) fn is_label(word: &str) -> bool {
    (1..=128).contains(&word.len())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_-.%".contains(&byte))
}

fn exclusion(letters: &str) -> Option<u8> {
    letters.chars().try_fold(0, |bits, letter| {
        Some(bits | (1 << Attr::EXCLUDE_LETTERS.find(letter.to_ascii_lowercase())?))
    })
}

fn config_word(name: &str) -> Option<usize> {
    ["config", "config1", "config2", "config3"]
        .iter()
        .position(|word| word.eq_ignore_ascii_case(name))
}

/// The word and the bits of a field.
fn locate(name: &str, pmu: &impl Vocabulary) -> Option<(usize, u64)> {
    if let Some(word) = config_word(name) {
        return Some((word, u64::MAX));
    }
    let format = pmu.format(name)?;
    let (word, ranges) = format.split_once(':')?;
    let bits = parse_ranges(ranges).try_fold(0, |bits, range| {
        let (low, high) = range.filter(|&(_, high)| high < 64)?;
        Some(bits | ((u64::MAX >> (63 - high)) & (u64::MAX << low)))
    })?;
    Some((config_word(word)?, bits))
}

#[derive(Default)]
struct Builder {
    config: Config,
    /// The bits that the user has set. An event's own definition does not override them.
    given: Config,
    /// The bits that an event's definition leaves to the user.
    required: Config,
    numbering: Numbering,
    exclude: u8,
    is_named: bool,
    is_met_cycles: bool,
}

impl Builder {
    /// Spreads `value` over `bits` of a word, from the lowest up.
    fn set(
        &mut self,
        (word, bits): (usize, u64),
        mut value: u64,
        by_user: bool,
    ) -> Result<(), Fault> {
        let mut spread = 0;
        for bit in (0..64).filter(|bit| (bits >> bit) & 1 != 0) {
            spread |= (value & 1) << bit;
            value >>= 1;
        }
        let writable = if by_user {
            bits
        } else {
            bits & !self.given[word]
        };
        self.config[word] = (self.config[word] & !writable) | (spread & writable);
        self.given[word] |= if by_user { bits } else { 0 };
        if value == 0 {
            Ok(())
        } else {
            Err(Fault::TooWide)
        }
    }

    fn apply_definition(&mut self, definition: &str, pmu: &impl Vocabulary) -> Option<()> {
        for term in definition.split(',').map(str::trim) {
            let (name, value) = term.split_once('=').unwrap_or((term, "1"));
            let field = locate(name, pmu)?;
            match value {
                "?" => self.required[field.0] |= field.1,
                _ => self.set(field, parse_number(value)?, false).ok()?,
            }
        }
        Some(())
    }

    /// Takes note of a term that names the event, which only one may do.
    fn name(&mut self) -> Result<(), Fault> {
        match core::mem::replace(&mut self.is_named, true) {
            true => Err(Fault::TwoEvents),
            false => Ok(()),
        }
    }

    fn set_code(&mut self, numbering: Numbering, code: u64) -> Result<(), Fault> {
        self.numbering = numbering;
        let is_own = numbering == Numbering::Own;
        self.set(
            (0, if is_own { u64::MAX } else { u32::MAX.into() }),
            code,
            false,
        )
    }

    fn apply_pair(&mut self, key: &str, value: &str, pmu: &impl Vocabulary) -> Result<(), Fault> {
        let number = || parse_number(value).ok_or(Fault::Number);
        if let Some(field) = locate(key, pmu) {
            return self.set(field, number()?, true);
        } else if key.eq_ignore_ascii_case("exclude") {
            self.exclude |= exclusion(value).ok_or(Fault::Exclusion)?;
            return Ok(());
        }
        let (_, numbering) = [
            ("hardware", Numbering::Hardware),
            ("cache", Numbering::Cache),
        ]
        .into_iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(key) && pmu.is_core())
        .ok_or(Fault::UnknownField)?;
        self.name()?;
        self.set_code(numbering, number()?)
    }

    fn apply_word(&mut self, word: &str, pmu: &impl Vocabulary) -> Result<(), Fault> {
        self.name()?;
        let names = match parse_number(word) {
            Some(MET_CYCLES) if pmu.is_core() => {
                self.is_met_cycles = true;
                ["cpu_cycles", GENERIC_EVENTS[0]]
            }
            Some(code) => return self.set_code(Numbering::Own, code),
            None => [word; 2],
        };
        let is_generic = |name: &&str| name.eq_ignore_ascii_case(names[1]);
        match (
            pmu.event(names[0]),
            GENERIC_EVENTS.iter().position(is_generic),
        ) {
            (Some(text), _) => self.apply_definition(&text, pmu).ok_or(Fault::UnknownEvent),
            (None, Some(code)) if pmu.is_core() => self.set_code(Numbering::Hardware, code as u64),
            _ if word.starts_with(|first: char| first.is_ascii_digit()) => Err(Fault::Number),
            _ => Err(Fault::UnknownEvent),
        }
    }
}

/// Works out what `item` asks of `pmu`.
pub(crate) fn resolve<'a>(
    item: &'a str,
    pmu: &impl Vocabulary,
) -> Result<Resolved<'a>, Problem<'a>> {
    let event = match item.strip_suffix('/').and_then(|item| item.split_once('/')) {
        Some((name, event)) if pmu.is_own_name(name) => event,
        _ => item,
    };

    let (mut builder, mut label) = (Builder::default(), None);
    for term in event.split('/').filter(|term| !term.is_empty()) {
        let pair = term.split_once('=');
        let outcome = match pair {
            Some((key, text)) if key.eq_ignore_ascii_case("label") => is_label(label.insert(text))
                .then_some(())
                .ok_or(Fault::Label),
            Some((key, value)) => builder.apply_pair(key, value, pmu),
            None => builder.apply_word(term, pmu),
        };
        outcome.map_err(|fault| match (fault, pair) {
            (Fault::TwoEvents, _) => Problem(fault, item),
            (Fault::UnknownField, Some((key, _))) => Problem(fault, key),
            _ => Problem(fault, term),
        })?;
    }

    let mut words = builder.required.iter().zip(builder.given);
    if !builder.is_named && builder.given == Config::default() {
        return Err(Problem(Fault::NoEvent, item));
    } else if words.any(|(required, given)| required & !given != 0) {
        return Err(Problem(Fault::MissingField, item));
    }
    Ok(Resolved {
        attr: Attr {
            numbering: builder.numbering,
            config: builder.config,
            exclude: builder.exclude,
        },
        code: if builder.is_met_cycles {
            MET_CYCLES
        } else {
            builder.config[0]
        },
        event,
        label,
    })
}
