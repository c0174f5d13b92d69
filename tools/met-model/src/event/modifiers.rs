// SPDX-License-Identifier: GPL-2.0

//! The letters after an event, as in `cycles:u`.

use anyhow::{bail, Result};

/// All of perf's modifiers. Each has the bit of its index.
const LETTERS: &str = "ukhIGHWpPSDebRX";

/// The modifiers that choose what is counted.
const FILTERS: &str = "ukhIGH";

/// Sets of filters in which naming one member excludes the others, each with the letters that
/// the module's `exclude=` has for the members.
const MODE_SETS: [(&str, &str); 2] = [("ukh", "ukh"), ("GH", "go")];

/// The modifiers that metctl cannot honour, with the reason.
const UNSUPPORTED: [(&str, &str); 7] = [
    (
        "pP",
        "metctl reads counters on a timer, and takes no precise samples",
    ),
    (
        "S",
        "metctl reads counters on a timer, not when a group's leader overflows",
    ),
    (
        "D",
        "metctl cannot pin an event, and multiplexes all events of a PMU if they do not fit",
    ),
    ("e", "metctl cannot reserve a PMU for one group"),
    ("b", "metctl does not count with BPF"),
    ("R", "metctl does not measure retirement latency"),
    ("X", "metctl always splits a group by PMU"),
];

/// A set of perf's event modifiers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Modifiers(u16);

impl Modifiers {
    /// Parses `letters`. Returns `None` if one of them is not a modifier of perf.
    pub fn parse(letters: &str) -> Option<Self> {
        let add_letter = |bits: u16, letter| Some(bits | (1 << LETTERS.find(letter)?));
        letters.chars().try_fold(0, add_letter).map(Self)
    }

    /// Returns the modifiers that are in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn contains(self, letter: char) -> bool {
        LETTERS
            .find(letter)
            .is_some_and(|bit| self.0 & (1 << bit) != 0)
    }

    /// Returns whether the event's group may be split if it does not fit the PMU.
    pub fn is_weak(self) -> bool {
        self.contains('W')
    }

    /// Returns the modifiers that change what is counted. `ukh` together do not.
    #[must_use]
    pub fn to_filters(self) -> Self {
        let get_bits = |letters| Self::parse(letters).unwrap_or_default().0;
        let mut bits = self.0 & get_bits(FILTERS);
        for (modes, _) in MODE_SETS {
            if bits & get_bits(modes) == get_bits(modes) {
                bits &= !get_bits(modes);
            }
        }
        Self(bits)
    }

    /// Returns whether the modifiers exclude anything from the count.
    pub fn is_filtered(self) -> bool {
        self.0 != 0 && self.to_filters().0 != 0
    }

    /// Returns the value of the module's `exclude=`, which is empty if everything is counted.
    pub fn format_excluded_modes(self) -> String {
        let mut excluded = String::new();
        for (modes, letters) in MODE_SETS {
            if modes.chars().any(|mode| self.contains(mode)) {
                let pairs = modes.chars().zip(letters.chars());
                excluded.extend(
                    pairs
                        .filter(|&(mode, _)| !self.contains(mode))
                        .map(|pair| pair.1),
                );
            }
        }
        excluded.extend(self.contains('I').then_some('i'));
        excluded
    }

    /// Returns the suffix of a filtered event's name, such as `:u`, or an empty string.
    pub fn format_suffix(self) -> String {
        if !self.is_filtered() {
            return String::new();
        }
        let filters = self.to_filters();
        let letters = FILTERS.chars().filter(|&letter| filters.contains(letter));
        [':'].into_iter().chain(letters).collect()
    }

    /// Fails if metctl cannot honour one of the modifiers.
    pub(super) fn check_supported(self) -> Result<()> {
        for (letters, reason) in UNSUPPORTED {
            if let Some(letter) = letters.chars().find(|&letter| self.contains(letter)) {
                bail!("the modifier '{letter}' is not supported: {reason}");
            }
        }
        Ok(())
    }
}
