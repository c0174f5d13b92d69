// SPDX-License-Identifier: GPL-2.0

//! The normal form of an event, by which spellings are compared.

use super::{
    aliases::find_architected_name, matches_pmu, normalize_event_name, parse_raw_code, EventSpec,
    Term, RAW_TYPE,
};
use crate::abi::parse::parse_number;
use std::collections::BTreeMap;

/// The key of [`EventKey::fields`] for `event=`, `config=` and a raw code.
const CODE_FIELD: &str = "event";

/// What an event counts on one PMU, apart from its modifiers.
#[derive(Clone, Debug)]
pub struct EventKey {
    /// The fields that are not 0. An event's name is a field with the value 1, like a flag.
    pub fields: BTreeMap<String, u64>,
    /// The event's code, if the spelling has a code and nothing else.
    pub code: Option<u64>,
}

/// Returns the code in a word such as `r2b` or `0x2b`, or on a core PMU also `4:0x2b`.
fn parse_code(word: &str, is_core: bool) -> Option<u64> {
    let word = match word.split_once(':') {
        Some((pmu_type, code)) if is_core && parse_number(pmu_type) == Some(RAW_TYPE) => code,
        _ => word,
    };
    parse_raw_code(word)
        .map(|(code, _)| code)
        .or(parse_number(word))
}

impl EventSpec {
    /// Returns the event's normal form on the PMU named `pmu`. A prefix that does not match `pmu`
    /// is taken for an event name, as in `cycles/cpu=1/`.
    pub fn to_key(&self, pmu: &str, is_core: bool) -> EventKey {
        let prefix = self
            .prefix
            .as_ref()
            .filter(|prefix| !matches_pmu(prefix, pmu, is_core));
        let prefix = prefix.map(|name| Term::from_word(name));
        let terms = self.terms.iter().filter(|term| term.selects_event());
        let terms: Vec<_> = prefix.iter().chain(terms).collect();

        let mut fields = BTreeMap::new();
        let mut ambiguous_code = None;
        for term in &terms {
            let word = term.value.is_none().then(|| term.name.clone());
            let (name, value) = match word.or_else(|| term.get_named_event()) {
                Some(word) => match parse_code(&word, is_core) {
                    // An uncore PMU may have an event such as `read`, which is also the code 0xead.
                    Some(code) if !is_core && terms.len() == 1 && word.starts_with('r') => {
                        ambiguous_code = Some(code);
                        (word, 1)
                    }
                    Some(code) => (CODE_FIELD.into(), code),
                    None => (normalize_event_name(&word, is_core), 1),
                },
                None => {
                    let name = if term.name == "config" {
                        CODE_FIELD
                    } else {
                        &term.name
                    };
                    (name.into(), term.parse_value().unwrap_or(u64::MAX))
                }
            };
            *fields.entry(name).or_insert(0) |= value;
        }

        let code = fields.get(CODE_FIELD).copied();
        fields.retain(|_, value| *value != 0);
        let has_only_code = fields.keys().all(|name| name == CODE_FIELD);
        if let Some(name) = code
            .filter(|_| is_core)
            .and_then(|code| find_architected_name(pmu, code))
        {
            fields.remove(CODE_FIELD);
            fields.insert(name.into(), 1);
        }
        EventKey {
            fields,
            code: code.filter(|_| has_only_code).or(ambiguous_code),
        }
    }
}
