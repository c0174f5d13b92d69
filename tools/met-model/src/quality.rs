// SPDX-License-Identifier: GPL-2.0

//! Whether a value is exact.

/// Why a value may differ from the truth by an unknown amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A counter did not count for part of the time, as when its CPU was offline.
    Gap,
    /// Readings are missing from the recording, or are in doubt.
    LostData,
    /// Markers or context switches are missing from the recording.
    LostEvents,
    /// Multiplexing never scheduled one of the value's counters in that time.
    NotCounted,
    /// One of metctl's limits dropped data.
    Limit,
    /// The phase began before the recording, or did not end in it.
    PartialPhase,
}

impl Cause {
    /// Returns its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gap => "gap",
            Self::LostData => "lost_data",
            Self::LostEvents => "lost_events",
            Self::NotCounted => "not_counted",
            Self::Limit => "limit",
            Self::PartialPhase => "partial_phase",
        }
    }
}

/// How far a value can be trusted. The default is exact.
///
/// A multiplexed value can also be incomplete, so the two properties are separate fields.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quality {
    /// For an estimate that is scaled up from multiplexed counts: time running / time enabled.
    pub running_ratio: Option<f64>,
    /// For an incomplete value: the cause, or the first of several in the order of [`Cause`].
    pub incomplete: Option<Cause>,
}

impl Quality {
    /// Returns the quality of an estimate.
    pub fn estimated(running_ratio: f64) -> Self {
        Self {
            running_ratio: Some(running_ratio),
            incomplete: None,
        }
    }

    /// Returns whether the value is neither an estimate nor incomplete.
    pub fn is_exact(self) -> bool {
        self == Self::default()
    }

    /// Returns the quality of a value that is computed from two others.
    #[must_use]
    pub fn combine(self, other: Self) -> Self {
        Self {
            running_ratio: [self, other]
                .iter()
                .filter_map(|it| it.running_ratio)
                .reduce(f64::min),
            incomplete: [self, other].iter().filter_map(|it| it.incomplete).min(),
        }
    }
}

impl From<Option<Cause>> for Quality {
    fn from(incomplete: Option<Cause>) -> Self {
        Self {
            running_ratio: None,
            incomplete,
        }
    }
}

impl From<Cause> for Quality {
    fn from(cause: Cause) -> Self {
        Some(cause).into()
    }
}

impl FromIterator<Self> for Quality {
    fn from_iter<I: IntoIterator<Item = Self>>(qualities: I) -> Self {
        qualities.into_iter().fold(Self::default(), Self::combine)
    }
}

/// A number with its quality.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    /// The number.
    pub number: f64,
    /// How far it can be trusted.
    pub quality: Quality,
}
