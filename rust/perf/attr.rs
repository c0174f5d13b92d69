// SPDX-License-Identifier: GPL-2.0

//! The part of `perf_event_attr` that says what is counted. Uses only `core`.

use core::fmt;

/// Whose numbers a config holds.
#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub(crate) enum Numbering {
    /// The PMU's own.
    #[default]
    Own,
    /// Those of `PERF_TYPE_HARDWARE`, which a core PMU translates.
    Hardware,
    /// Those of `PERF_TYPE_HW_CACHE`, likewise.
    Cache,
}

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub(crate) struct Attr {
    pub(crate) numbering: Numbering,
    pub(crate) config: [u64; 4],
    /// A bit for each of [`Self::EXCLUDE_LETTERS`].
    pub(crate) exclude: u8,
}

impl Attr {
    /// User, kernel, hypervisor, idle, guest and host, in the order of `met_perf_create_pinned`.
    pub(crate) const EXCLUDE_LETTERS: &str = "ukhigo";

    /// The first three words, if it has nothing else.
    pub(crate) fn plain_config(&self) -> Option<[u64; 3]> {
        let [config @ .., last] = self.config;
        (self.numbering == Numbering::Own && last == 0 && self.exclude == 0).then_some(config)
    }
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.numbering, self.config) {
            (Numbering::Hardware, [code, ..]) => write!(f, "hardware={}", code as u32),
            (Numbering::Cache, [code, ..]) => write!(f, "cache={}", code as u32),
            (_, [code, 0, 0, 0]) => write!(f, "{code:#x}"),
            (_, [code, one, two, 0]) => write!(f, "{code:#x}:{one:#x}:{two:#x}"),
            (_, [code, one, two, three]) => write!(f, "{code:#x}:{one:#x}:{two:#x}:{three:#x}"),
        }?;
        f.write_str(if self.exclude == 0 { "" } else { "/exclude=" })?;
        let letters = Self::EXCLUDE_LETTERS.chars().enumerate();
        letters
            .filter(|(bit, _)| (self.exclude >> bit) & 1 != 0)
            .try_for_each(|(_, letter)| fmt::Write::write_char(f, letter))
    }
}
