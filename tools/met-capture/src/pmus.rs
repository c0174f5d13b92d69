// SPDX-License-Identifier: GPL-2.0

//! The PMUs in sysfs.

use crate::sysfs::{list_directory, read_file};
use met_model::{
    abi::{family::are_siblings, parse::parse_number},
    event::{match_pmu_name, PmuMatch, RAW_TYPE},
};
use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

const DEVICES_DIRECTORY: &str = "/sys/bus/event_source/devices";
const SOFTWARE_PMUS: [&str; 5] = ["breakpoint", "kprobe", "software", "tracepoint", "uprobe"];

/// The suffixes of the files in `events` that describe another event.
const PROPERTY_SUFFIXES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

/// The names in a directory, each with the file's text once that has been read.
type DirectoryCache = OnceLock<Vec<(String, OnceLock<Option<String>>)>>;

/// What is read of a PMU many times while events are resolved, and never changes.
#[derive(Default)]
struct Cache {
    is_core: OnceLock<bool>,
    alias: OnceLock<Option<String>>,
    events: DirectoryCache,
    formats: DirectoryCache,
}

/// A hardware PMU.
#[derive(Clone)]
pub struct Pmu {
    /// The name of its directory in sysfs.
    pub name: String,
    directory: PathBuf,
    cache: Arc<Cache>,
}

impl Pmu {
    /// Returns all hardware PMUs, sorted by name.
    pub fn all() -> Vec<Self> {
        Self::list_in(DEVICES_DIRECTORY.as_ref())
    }

    /// Returns the hardware PMUs in `devices_directory`, which has the layout of sysfs.
    pub(crate) fn list_in(devices_directory: &Path) -> Vec<Self> {
        let names = list_directory(devices_directory).into_iter();
        let pmus = names
            .filter(|name| !SOFTWARE_PMUS.contains(&name.as_str()))
            .map(|name| Self {
                directory: devices_directory.join(&name),
                name,
                cache: Arc::default(),
            });
        pmus.collect()
    }

    /// Returns all hardware PMUs, grouped by family. Each core PMU is a family of its own.
    pub fn list_families() -> Vec<Vec<Self>> {
        let mut families: Vec<Vec<Self>> = Vec::new();
        for pmu in Self::all() {
            match families
                .iter_mut()
                .find(|family| family[0].is_sibling_of(&pmu.name) && !pmu.is_core())
            {
                Some(family) => family.push(pmu),
                None => families.push(vec![pmu]),
            }
        }
        families
    }

    /// Returns how closely the lower-case `pattern` matches its name or its alias.
    fn match_pattern(&self, pattern: &str) -> Option<PmuMatch> {
        let alias = self.cache.alias.get_or_init(|| self.read("alias"));
        let names = alias.iter().chain([&self.name]);
        names
            .filter_map(|name| match_pmu_name(pattern, name, self.is_core()))
            .min()
    }

    /// Returns those of `pmus` that the lower-case `pattern` matches most closely.
    pub fn list_matching<'a>(pattern: &str, pmus: &'a [Self]) -> Vec<&'a Self> {
        let matches: Vec<_> = pmus
            .iter()
            .filter_map(|pmu| Some((pmu.match_pattern(pattern)?, pmu)))
            .collect();
        let closest = matches.iter().map(|&(kind, _)| kind).min();
        let matches = matches
            .into_iter()
            .filter(|&(kind, _)| Some(kind) == closest);
        let mut pmus: Vec<_> = matches.map(|(_, pmu)| pmu).collect();
        pmus.sort_by_key(|pmu| pmu.name.len());
        pmus
    }

    /// Returns the first PMU that the lower-case `pattern` matches.
    pub fn find(pattern: &str) -> Option<Self> {
        Self::list_matching(pattern, &Self::all())
            .first()
            .copied()
            .cloned()
    }

    /// Returns the path of `file` in its directory.
    pub fn path(&self, file: &str) -> PathBuf {
        self.directory.join(file)
    }

    /// Returns the trimmed text of `file` in its directory.
    pub fn read(&self, file: &str) -> Option<String> {
        read_file(self.path(file))
    }

    /// Returns its `perf_event_attr::type`.
    pub fn read_type(&self) -> Option<u64> {
        parse_number(&self.read("type")?)
    }

    /// Returns whether it is a core PMU. The only one of some architectures has no `cpus` file.
    pub fn is_core(&self) -> bool {
        *self
            .cache
            .is_core
            .get_or_init(|| self.path("cpus").exists() || self.read_type() == Some(RAW_TYPE))
    }

    /// Returns whether it is in the same family as the PMU called `name`.
    pub fn is_sibling_of(&self, name: &str) -> bool {
        are_siblings(&self.name, name)
    }

    fn list_files<'a>(
        &self,
        directory: &str,
        cache: &'a DirectoryCache,
    ) -> &'a [(String, OnceLock<Option<String>>)] {
        cache.get_or_init(|| {
            let names = list_directory(self.path(directory)).into_iter();
            let names = names.filter(|name| {
                !PROPERTY_SUFFIXES
                    .iter()
                    .any(|suffix| name.ends_with(suffix))
            });
            names.map(|name| (name, OnceLock::new())).collect()
        })
    }

    /// Returns the exact name and the text of the file `name`, whose letter case is ignored.
    fn find_file<'a>(
        &self,
        directory: &str,
        cache: &'a DirectoryCache,
        name: &str,
    ) -> Option<(&'a str, &'a str)> {
        let mut files = self.list_files(directory, cache).iter();
        let (name, text) = files.find(|(own, _)| own.eq_ignore_ascii_case(name))?;
        Some((
            name,
            text.get_or_init(|| self.read(&format!("{directory}/{name}")))
                .as_ref()?,
        ))
    }

    /// Returns the names in its `events` directory.
    pub fn list_events(&self) -> impl Iterator<Item = &str> {
        self.list_files("events", &self.cache.events)
            .iter()
            .map(|(name, _)| name.as_str())
    }

    /// Returns the exact name and the terms of the event `name`, whose letter case is ignored.
    pub fn find_event(&self, name: &str) -> Option<(&str, &str)> {
        self.find_file("events", &self.cache.events, name)
    }

    /// Returns the format of the field `name`, such as `config1:0-7,32-35`.
    pub fn find_format(&self, name: &str) -> Option<&str> {
        Some(self.find_file("format", &self.cache.formats, name)?.1)
    }

    /// Returns the factor that converts a count of `event` to its unit, and that unit.
    pub fn read_scale(&self, event: &str) -> Option<(f64, String)> {
        let unit = self.read(&format!("events/{event}.unit"))?;
        let factor = self.read(&format!("events/{event}.scale"));
        Some((
            factor.map_or(Some(1.0), |factor| factor.parse().ok())?,
            unit,
        ))
    }
}
