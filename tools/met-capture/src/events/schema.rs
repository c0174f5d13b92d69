// SPDX-License-Identifier: GPL-2.0

//! Encodes an event's terms with the fields and event names of one PMU.

use super::perf_tables::TableEntry;
use crate::pmus::Pmu;
use anyhow::{bail, ensure, Context, Result};
use met_model::{
    abi::parse::{parse_number, parse_ranges},
    event::{find_upstream_event_name, parse_raw_code, GenericEvent, Term},
};

/// The words of `perf_event_attr` that select an event.
pub const CONFIG_WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];
pub type Config = [u64; CONFIG_WORDS.len()];

/// What a PMU is asked to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventCode {
    /// An event of the PMU's own type.
    Raw(Config),
    Generic(GenericEvent),
}

/// An event's code on one PMU, and its canonical spelling there.
pub struct EventEncoding {
    pub code: EventCode,
    /// Its name on this PMU, however it was spelled.
    pub name: Option<String>,
    /// The terms that the name does not include.
    pub extra_terms: Vec<String>,
}

/// Deposits the bits of `value` in the set bits of `mask`, from the lowest up.
/// Returns `None` if `value` has more bits than that.
fn deposit_bits(mut value: u64, mask: u64) -> Option<u64> {
    let mut word = 0;
    for bit in (0..64).filter(|bit| (mask >> bit) & 1 != 0) {
        word |= (value & 1) << bit;
        value >>= 1;
    }
    (value == 0).then_some(word)
}

/// The fields and event names of one PMU.
pub struct PmuSchema<'a> {
    pub pmu: &'a Pmu,
    /// Names from perf's tables, for any PMU.
    pub tables: &'a [TableEntry],
}

impl PmuSchema<'_> {
    /// Returns the index of the config word that has the field `name`, and the field's mask.
    fn find_field(&self, name: &str) -> Option<(usize, u64)> {
        let (word, ranges) = self.pmu.find_format(name)?.split_once(':')?;
        let mask = parse_ranges(ranges).try_fold(0, |mask, range| {
            let (low, high) = range.filter(|&(_, high)| high < 64)?;
            Some(mask | ((u64::MAX >> (63 - high)) & (u64::MAX << low)))
        })?;
        Some((CONFIG_WORDS.iter().position(|own| *own == word)?, mask))
    }

    /// Returns the PMU's own name for the event `name`, and the terms that define it.
    fn find_definition(&self, name: &str) -> Option<(String, Vec<Term>)> {
        let mut names = find_upstream_event_name(name).into_iter().chain([name]);
        if let Some((own_name, text)) = names.find_map(|name| self.pmu.find_event(name)) {
            return Some((own_name.into(), Term::parse_list(text)));
        }
        let mut entries = self.tables.iter();
        let entry = entries
            .find(|entry| entry.name == name && self.pmu.name.eq_ignore_ascii_case(&entry.pmu))?;
        Some((name.into(), entry.terms.clone()))
    }

    pub fn has_event(&self, name: &str) -> bool {
        self.find_definition(name).is_some()
    }

    /// Returns the event that `term` names, as a bare word or as in `event=l3d_cache`.
    fn find_event_word(&self, term: &Term) -> Option<String> {
        match term.value {
            None => self
                .find_field(&term.name)
                .is_none()
                .then(|| term.name.clone()),
            Some(_) => term.get_named_event(),
        }
    }

    /// As in perf, a whole config word replaces an earlier one, and fields only set bits.
    fn encode_config(&self, terms: &[Term]) -> Result<Config> {
        let (mut words, mut fields) = (Config::default(), Config::default());
        let is_parameter = |term: &Term| term.value.as_deref() == Some("?");
        for term in terms.iter().filter(|term| term.selects_event()) {
            let name = &term.name;
            if is_parameter(term) {
                let is_given = terms
                    .iter()
                    .any(|other| other.name == *name && !is_parameter(other));
                ensure!(is_given, "the event needs a value for '{name}'");
                continue;
            }
            let value = term
                .parse_value()
                .with_context(|| format!("'{term}' is not a 64-bit number"));
            if let Some(index) = CONFIG_WORDS.iter().position(|word| word == name) {
                words[index] = value?;
                continue;
            }
            let (index, mask) = self
                .find_field(name)
                .with_context(|| format!("'{name}' is not a known field"))?;
            ensure!(
                term.value.is_some() || mask.is_power_of_two(),
                "'{name}' needs a value"
            );
            fields[index] |= deposit_bits(value?, mask)
                .with_context(|| format!("'{term}' does not fit its {} bits", mask.count_ones()))?;
        }
        Ok(std::array::from_fn(|index| words[index] | fields[index]))
    }

    /// Returns the event in sysfs that has exactly `config`.
    fn find_event_name(&self, config: &Config) -> Option<&str> {
        self.pmu.list_events().find(|name| {
            let terms = self
                .pmu
                .find_event(name)
                .map(|(_, text)| Term::parse_list(text));
            terms.is_some_and(|terms| self.encode_config(&terms).is_ok_and(|own| own == *config))
        })
    }

    /// Encodes `terms`, all of which must select the event.
    pub fn encode_event(&self, terms: &[Term]) -> Result<EventEncoding> {
        let (mut name, mut expanded_terms, mut extra_fields) = (None, Vec::new(), Vec::new());
        let mut has_event = false;
        for term in terms {
            let Some(word) = self.find_event_word(term) else {
                extra_fields.extend(term.parse_value().map(|value| (term.name.as_str(), value)));
                expanded_terms.push(term.clone());
                continue;
            };
            ensure!(
                !has_event,
                "'{word}' is a second event: write PMU/ONE/,PMU/OTHER/"
            );
            has_event = true;
            let generic = GenericEvent::find(&word).filter(|_| self.pmu.is_core());
            if let Some((own_name, definition)) = self.find_definition(&word) {
                name = Some(generic.map_or(own_name, |(_, name)| name.into()));
                expanded_terms.extend(definition);
            } else if let Some(code) = parse_raw_code(&word)
                .map(|(code, _)| code)
                .or(parse_number(&word))
            {
                extra_fields.push((CONFIG_WORDS[0], code));
                expanded_terms.extend(Term::parse_list(&format!("config={code}")));
            } else if let Some((event, name)) = generic {
                ensure!(
                    terms.len() == 1,
                    "'{word}' is one of perf's generic events, which have no fields"
                );
                return Ok(EventEncoding {
                    code: EventCode::Generic(event),
                    name: Some(name.into()),
                    extra_terms: Vec::new(),
                });
            } else {
                bail!("'{word}' is not a known event");
            }
        }

        let config = self.encode_config(&expanded_terms)?;
        if name.is_some() {
            extra_fields.retain(|&(_, value)| value != 0);
        } else if let Some(listed_name) = self.find_event_name(&config) {
            (name, extra_fields) = (Some(listed_name.into()), Vec::new());
        }
        Ok(EventEncoding {
            code: EventCode::Raw(config),
            name,
            extra_terms: extra_fields
                .iter()
                .map(|(name, value)| format!("{name}={value:#x}"))
                .collect(),
        })
    }
}
