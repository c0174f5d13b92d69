// SPDX-License-Identifier: GPL-2.0

//! A MET device: which PMUs it samples, and what its user has set.

use super::target::Target;
use crate::{
    abi::family::are_siblings,
    rust::{
        perf::{Attr, BusPmu, Nature},
        trace::SampleEvent,
    },
    text::Name,
};
use core::ops::AddAssign;
use kernel::{prelude::*, str::CString};

/// Which PMUs a device samples.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PmuChoice {
    /// The siblings of these.
    Families(&'static [&'static str]),
    /// All core PMUs.
    Cores,
    /// This one and its siblings.
    Named(Name),
    /// This one alone.
    Instance(Name),
}

impl PmuChoice {
    pub(super) fn includes(&self, pmu: &BusPmu<'_>) -> bool {
        let is_counter = || matches!(pmu.nature(), Nature::Core | Nature::Uncore);
        match self {
            Self::Families(names) => {
                names.iter().any(|name| are_siblings(name, pmu.name())) && is_counter()
            }
            Self::Cores => pmu.nature() == Nature::Core,
            Self::Named(name) => are_siblings(name, pmu.name()) && is_counter(),
            Self::Instance(name) => **name == *pmu.name() && is_counter(),
        }
    }
}

/// What `stats` shows.
#[derive(Clone, Copy, Default)]
pub(super) struct Stats {
    pub(super) samples: u64,
    pub(super) missed: u64,
    pub(super) gaps: u64,
}

impl AddAssign for Stats {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.wrapping_add(other.samples);
        self.missed = self.missed.wrapping_add(other.missed);
        self.gaps = self.gaps.wrapping_add(other.gaps);
    }
}

/// An event that another driver's PMU does not take, though a sibling may.
#[derive(Clone, Copy)]
pub(super) struct Refusal {
    pub(super) pmu: Name,
    pub(super) attr: Attr,
    pub(super) errno: Error,
}

/// What a write can change, and a failed one puts back.
pub(super) struct Settings {
    pub(super) pmus: PmuChoice,
    /// As `selection::write` gives it.
    selection: Option<CString>,
    pub(super) enabled: bool,
    pub(super) polling_ms: u32,
    /// Whether the drivers have been asked about this selection, and what they have refused.
    pub(super) is_negotiated: bool,
    pub(super) refusals: KVVec<Refusal>,
    /// Whether events that do not fit take turns.
    pub(super) may_rotate: bool,
}

impl Settings {
    pub(super) fn selection(&self) -> &str {
        self.selection
            .as_ref()
            .and_then(|text| text.to_str().ok())
            .unwrap_or_default()
    }

    pub(super) fn set_selection(&mut self, text: Option<CString>) {
        self.selection = text.filter(|text| !text.is_empty());
        self.refusals.clear();
        self.is_negotiated = false;
    }

    /// Whether there is anything to sample when a tracer listens.
    pub(super) fn is_selected(&self) -> bool {
        self.enabled && self.selection.is_some()
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        let selection = self
            .selection
            .as_deref()
            .map(CStr::to_cstring)
            .transpose()?;
        let mut refusals = KVVec::new();
        for refusal in &self.refusals {
            refusals.push(*refusal, GFP_KERNEL)?;
        }
        Ok(Self {
            selection,
            refusals,
            ..*self
        })
    }
}

/// Where a device stands in MET's cycle of `argu`, `run` and `header`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cycle {
    Selecting,
    Sampling,
    Stopped,
    /// The header of a stopped run was read, so the next `argu` starts afresh.
    Reported,
}

pub(super) struct Device {
    /// Never used again, unlike the name.
    pub(super) id: u64,
    pub(super) name: Name,
    /// What `auto` in `perf_type` goes back to.
    pub(super) default_pmus: PmuChoice,
    pub(super) settings: Settings,
    /// Changes whenever its streams have to be rebuilt.
    pub(super) revision: u64,
    pub(super) cycle: Cycle,
    pub(super) argu_failed: bool,
    /// Those of this run's streams that have ended.
    pub(super) stats: Stats,
    /// Those of the last rebuild, kept for the next turn if its events may rotate.
    pub(super) targets: KVVec<Target>,
}

impl Device {
    pub(super) fn new(id: u64, name: Name, pmus: PmuChoice) -> Self {
        Self {
            id,
            name,
            default_pmus: pmus,
            settings: Settings {
                pmus,
                selection: None,
                enabled: false,
                polling_ms: 0,
                is_negotiated: true,
                refusals: KVVec::new(),
                may_rotate: false,
            },
            revision: 0,
            cycle: Cycle::Selecting,
            argu_failed: false,
            stats: Stats::default(),
            targets: KVVec::new(),
        }
    }

    pub(super) fn is_built_in(&self) -> bool {
        matches!(self.default_pmus, PmuChoice::Families(_) | PmuChoice::Cores)
    }

    pub(super) fn sample_event(&self) -> SampleEvent {
        match &*self.name {
            "dsu" => SampleEvent::Dsu,
            "ddr" => SampleEvent::Ddr,
            "cpu" => SampleEvent::Cpu,
            _ => SampleEvent::Pmu,
        }
    }
}
