// SPDX-License-Identifier: GPL-2.0

//! The syntax of one event.

use super::Modifiers;
use crate::abi::parse::parse_number;
use anyhow::{bail, Context, Result};
use serde::{Serialize, Serializer};
use std::fmt;

/// `PERF_TYPE_RAW`, which in `TYPE:CODE` means the core PMUs.
pub const RAW_TYPE: u64 = 4;

/// The terms of `perf stat` that metctl cannot honour, with the reason.
const UNSUPPORTED_TERMS: [(&str, &str); 4] = [
    (
        "period",
        "metctl reads counters on a timer; set its frequency with --rate",
    ),
    (
        "freq",
        "metctl reads counters on a timer; set its frequency with --rate",
    ),
    (
        "percore",
        "metctl does not sum the hardware threads of a core",
    ),
    (
        "metric-id",
        "metrics find a counter by its event; to label it, use name=",
    ),
];

/// Returns the code in a lower-case word such as `r2b` or `r0x2b`, and its hexadecimal digits.
pub fn parse_raw_code(word: &str) -> Option<(u64, &str)> {
    let digits = word.strip_prefix("r0x").or(word.strip_prefix('r'))?;
    let code = u64::from_str_radix(digits, 16).ok()?;
    (!digits.starts_with('+')).then_some((code, digits))
}

/// Tracks whether a scan is inside a quotation, and which mark opened it.
#[derive(Default)]
pub(super) struct QuoteState(Option<char>);

impl QuoteState {
    /// Consumes the next character, and returns whether it is part of a quotation.
    pub fn consume(&mut self, character: char) -> bool {
        let was_open = self.is_open();
        match self.0 {
            None if "'\"".contains(character) => self.0 = Some(character),
            Some(mark) if mark == character => self.0 = None,
            _ => {}
        }
        was_open || self.is_open()
    }

    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }
}

fn strip_quotes(text: &str) -> &str {
    let strip = |mark| text.strip_prefix(mark)?.strip_suffix(mark);
    strip('\'').or(strip('"')).unwrap_or(text)
}

/// A bare word, or `name=value`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The word, or the text before `=`, in lower case.
    pub name: String,
    /// The text after `=`, without quotes.
    pub value: Option<String>,
}

impl Term {
    /// Makes a term without a value.
    pub fn from_word(word: &str) -> Self {
        Self {
            name: word.to_lowercase(),
            value: None,
        }
    }

    /// Parses the text between an event's slashes, or the contents of its file in sysfs.
    pub fn parse_list(text: &str) -> Vec<Self> {
        let mut quote = QuoteState::default();
        let terms = text.split(|character| !quote.consume(character) && character == ',');
        let parse_term = |term: &str| match term.split_once('=') {
            None => Self::from_word(term),
            Some((name, value)) => Self {
                value: Some(strip_quotes(value.trim()).into()),
                ..Self::from_word(name.trim())
            },
        };
        terms
            .map(str::trim)
            .filter(|term| !term.is_empty())
            .map(parse_term)
            .collect()
    }

    /// Returns its value if that is a number. A bare word is a flag, whose value is 1.
    pub fn parse_value(&self) -> Option<u64> {
        self.value.as_deref().map_or(Some(1), parse_number)
    }

    /// Returns the event name in a term such as `event=l3d_cache`, in lower case.
    pub fn get_named_event(&self) -> Option<String> {
        let value = self.value.as_ref().filter(|_| self.name == "event")?;
        value
            .starts_with(char::is_alphabetic)
            .then(|| value.to_lowercase())
    }

    /// Returns whether it chooses what is counted, unlike `name=` and `cpu=`.
    pub fn selects_event(&self) -> bool {
        let name = self.name.as_str();
        !["name", "cpu"].contains(&name) && UNSUPPORTED_TERMS.iter().all(|term| term.0 != name)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        (self.value.iter()).try_for_each(|value| write!(f, "={}", value.to_lowercase()))
    }
}

/// One event as it was written: `PREFIX/TERMS/MODIFIERS` or `TERMS:MODIFIERS`.
///
/// It is displayed and serialized as its original text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EventSpec {
    text: String,
    /// The word before the slashes, in lower case: a PMU pattern, or else an event name.
    pub prefix: Option<String>,
    /// The terms between the slashes. Without slashes, the event's name is the first term.
    pub terms: Vec<Term>,
    /// Its own modifiers, and those of its group.
    pub modifiers: Modifiers,
}

/// Parses the `letters` at the end of the event or group `text`.
pub(super) fn parse_modifiers(letters: &str, text: &str) -> Result<Modifiers> {
    let letters = letters.strip_prefix(':').unwrap_or(letters);
    Modifiers::parse(letters).with_context(|| {
        format!("'{text}' ends in '{letters}', which is not a modifier such as u or k")
    })
}

impl EventSpec {
    /// Parses one event. Fails if its closing slash is followed by an unknown modifier.
    pub fn parse(text: &str) -> Result<Self> {
        let slashes = (text.split_once('/'))
            .and_then(|(prefix, rest)| Some((prefix, rest.rsplit_once('/')?)));
        let (prefix, terms, modifiers) = match slashes {
            Some((prefix, (terms, letters))) => (
                Some(strip_quotes(prefix)),
                terms,
                parse_modifiers(letters, text)?,
            ),
            None => {
                let (terms, modifiers) = (text.rsplit_once(':'))
                    .and_then(|(terms, letters)| Some((terms, Modifiers::parse(letters)?)))
                    .unwrap_or((text, Modifiers::default()));
                (None, strip_quotes(terms), modifiers)
            }
        };
        Ok(Self {
            text: text.into(),
            prefix: prefix.map(str::to_lowercase),
            terms: Term::parse_list(terms),
            modifiers,
        })
    }

    /// Parses an event of a metric formula, which has `@` for each slash.
    pub fn parse_formula_name(text: &str) -> Result<Self> {
        Ok(Self {
            text: text.into(),
            ..Self::parse(&text.replace('@', "/"))?
        })
    }

    /// Returns the original text.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Returns the prefix, or else the first term, in lower case.
    pub fn get_head(&self) -> String {
        let first_term = || self.terms.first().map(Term::to_string);
        self.prefix.clone().or_else(first_term).unwrap_or_default()
    }

    /// Returns the values of all terms that are called `name`. That of a bare word is empty.
    pub fn list_values(&self, name: &str) -> Vec<&str> {
        let terms = self.terms.iter().filter(|term| term.name == name);
        terms
            .map(|term| term.value.as_deref().unwrap_or(""))
            .collect()
    }

    /// Fails if the event has a modifier or a term that metctl cannot honour.
    pub fn check_supported(&self) -> Result<()> {
        for (name, reason) in UNSUPPORTED_TERMS {
            if self.prefix.is_some() && self.terms.iter().any(|term| term.name == name) {
                bail!("the term '{name}' is not supported: {reason}");
            }
        }
        self.modifiers.check_supported()
    }
}

/// Parses the event of a recorded counter. Text that is not perf's syntax becomes its name.
impl From<&str> for EventSpec {
    fn from(text: &str) -> Self {
        Self::parse(text).unwrap_or_else(|_| Self {
            text: text.into(),
            terms: vec![Term::from_word(text)],
            ..Self::default()
        })
    }
}

impl From<String> for EventSpec {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl fmt::Display for EventSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl Serialize for EventSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
