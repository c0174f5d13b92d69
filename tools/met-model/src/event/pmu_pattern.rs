// SPDX-License-Identifier: GPL-2.0

//! Which PMUs a word such as `dsu`, `hisi_sccl*_l3c?` or `hisi_sccl,ddrc` selects.

use super::aliases::{normalize_pmu_name, PMU_ALIASES};
use crate::abi::family::are_siblings;
use glob::Pattern;

/// How a pattern matches a PMU, from the closest kind of match to the loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PmuMatch {
    /// The pattern is `cpu` or `default_core`, and the PMU is a core PMU.
    Core,
    /// The pattern is the PMU's name.
    Exact,
    /// The pattern is a glob, an alias of the family, or the name without its numeric suffix.
    Wildcard,
    /// The pattern omits numbers inside the name, as `hisi_sccl_l3c` does of `hisi_sccl1_l3c0`.
    Family,
}

/// Returns whether perf accepts `pattern` for `name`: as a glob, or as `name` without a number
/// or an address at its end.
fn matches_wildcard(pattern: &str, name: &str) -> bool {
    let [pattern, name] = [pattern, name].map(|text| text.strip_prefix("uncore_").unwrap_or(text));
    let is_instance_suffix = |suffix: &str| {
        let digits = suffix.strip_prefix('_').unwrap_or(suffix);
        let radix = if digits.len() > 2 { 16 } else { 10 };
        digits.chars().all(|digit| digit.is_digit(radix))
    };
    name.strip_prefix(pattern).is_some_and(is_instance_suffix)
        || Pattern::new(pattern).is_ok_and(|glob| glob.matches(name))
}

/// Returns whether each part of `pattern` is that part of `name`, with or without its number.
fn matches_without_numbers(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.split('_').zip(name.split('_'));
    parts.all(|(pattern, name)| {
        pattern == name || pattern == name.trim_end_matches(char::is_numeric)
    })
}

/// Returns how the lower-case `pattern` matches the PMU named `pmu`. `-e` selects the PMUs that
/// have the closest kind of match.
pub fn match_pmu_name(pattern: &str, pmu: &str, is_core: bool) -> Option<PmuMatch> {
    let name = pmu.to_lowercase();
    let stem = pattern.trim_end_matches('*').trim_end_matches('_');
    let mut aliases = PMU_ALIASES
        .iter()
        .filter(|names| names.contains(&stem))
        .flatten();
    if is_core && ["cpu", "default_core"].contains(&pattern) {
        Some(PmuMatch::Core)
    } else if name == pattern {
        Some(PmuMatch::Exact)
    } else if matches_wildcard(pattern, &name) || aliases.any(|alias| are_siblings(pmu, alias)) {
        Some(PmuMatch::Wildcard)
    } else {
        (are_siblings(pmu, stem) && matches_without_numbers(stem, pmu)).then_some(PmuMatch::Family)
    }
}

/// Returns whether `pmu` is an instance of `unit`, where a comma stands for a number, as in the
/// `Unit` of perf's metric files.
fn matches_unit(unit: &str, pmu: &str) -> bool {
    let [unit, pmu] = [unit, pmu].map(normalize_pmu_name);
    let is_numbering = |character: char| character.is_ascii_digit() || character == '_';
    let suffix = (unit.split(',')).try_fold(pmu.as_str(), |rest, part| {
        rest.trim_start_matches(is_numbering).strip_prefix(part)
    });
    suffix.is_some_and(|suffix| {
        let extends_number = unit.ends_with(is_numbering) && !suffix.starts_with('_');
        let is_instance_suffix = suffix.starts_with(is_numbering)
            && !extends_number
            && suffix
                .chars()
                .all(|character| character.is_ascii_hexdigit() || character == '_');
        suffix.is_empty() || is_instance_suffix
    })
}

/// Returns whether the lower-case `pattern` selects `pmu` in a recording. Unlike `-e`, this cannot
/// compare with the machine's other PMUs, so `dsu_1` never selects `dsu_10`.
pub fn matches_pmu(pattern: &str, pmu: &str, is_core: bool) -> bool {
    let extends_number = pattern.ends_with(|last: char| last.is_ascii_digit())
        && pmu
            .strip_prefix("uncore_")
            .unwrap_or(pmu)
            .starts_with(pattern);
    match match_pmu_name(pattern, pmu, is_core) {
        Some(PmuMatch::Core | PmuMatch::Exact) => true,
        Some(_) if !extends_number => true,
        _ => matches_unit(pattern, pmu.strip_prefix("uncore_").unwrap_or(pmu)),
    }
}
