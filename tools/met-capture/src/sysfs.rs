// SPDX-License-Identifier: GPL-2.0

//! Reading the small files of sysfs, procfs and tracefs.

use std::{fs, path::Path};

/// Returns the text of the file at `path`, without surrounding white space.
pub fn read_file(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// Returns the sorted names in `directory`, or none if it cannot be read.
pub fn list_directory(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

/// Returns the last component of the target of the symbolic link at `path`.
pub fn read_link_name(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_link(path).ok()?.file_name()?.to_str()?.to_owned())
}
