// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/met`, and the mount point of tracefs.

use crate::sysfs::read_file;
use std::path::{Path, PathBuf};

const ROOT: &str = "/sys/kernel/met";

/// The error message for a module that is not loaded.
pub const NOT_LOADED: &str = "met.ko is not loaded: run 'modprobe met' or 'insmod met.ko'";

/// The error message for a tracefs that is not mounted.
pub const NO_TRACEFS: &str =
    "tracefs is not mounted: run 'mount -t tracefs tracefs /sys/kernel/tracing'";

/// Returns whether the module is loaded.
pub fn is_loaded() -> bool {
    Path::new(ROOT).exists()
}

/// Returns the first mount point of tracefs.
pub fn find_tracefs() -> Option<PathBuf> {
    let mounts = read_file("/proc/mounts")?;
    mounts
        .lines()
        .find_map(|mount| match mount.split(' ').collect::<Vec<_>>()[..] {
            [_, path, "tracefs", ..] => Some(path.into()),
            _ => None,
        })
}

/// Returns the text of the file at `relative_path` in the tree, which is empty if it cannot be read.
pub fn read_attribute(relative_path: &str) -> String {
    read_file(Path::new(ROOT).join(relative_path)).unwrap_or_default()
}

/// Returns the names of the sampler's PMU devices.
pub fn list_devices() -> Vec<String> {
    read_attribute("devices")
        .lines()
        .filter_map(|line| Some(line.strip_prefix("pmu/")?.split_once(':')?.0.into()))
        .collect()
}
