// SPDX-License-Identifier: GPL-2.0

//! The file of a recording. An existing file is not modified until the command has started.

use anyhow::{ensure, Result};
use std::{
    fs::{self, File, Permissions},
    io::{self, IsTerminal},
    os::{fd::AsFd, unix::fs::PermissionsExt},
    path::{Path, PathBuf},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};
use tempfile::NamedTempFile;

/// A crash of the machine loses at most this much data, plus that of one round.
const SYNC_INTERVAL: Duration = Duration::from_millis(500);

/// An output that is known to be writable.
pub enum Output {
    /// A pipe, a device, or an empty file.
    InPlace(File),
    /// A new file, and the path that it will be renamed to.
    Temporary(NamedTempFile, PathBuf),
}

impl Output {
    /// Checks that `path` can be written, where `-` is standard output.
    pub fn prepare(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            ensure!(
                !io::stdout().is_terminal(),
                "a recording is binary, and standard output is a terminal"
            );
            return Ok(Self::InPlace(
                io::stdout().as_fd().try_clone_to_owned()?.into(),
            ));
        }
        let has_data = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() > 0);
        let path = match fs::symlink_metadata(path) {
            Ok(_) if has_data => fs::canonicalize(path)?,
            Ok(_) => return Ok(Self::InPlace(File::create(path)?)),
            Err(_) => std::path::absolute(path)?,
        };
        let directory = path.parent().unwrap_or(&path);
        // This error for a missing directory does not contain the temporary name.
        fs::metadata(directory)?;
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o666));
        Ok(Self::Temporary(builder.tempfile_in(directory)?, path))
    }

    /// Gives the file its name, after adding `.old` to the name of an existing file.
    pub fn open(self) -> Result<File> {
        match self {
            Self::InPlace(file) => Ok(file),
            Self::Temporary(file, path) => {
                if path.exists() {
                    fs::rename(&path, path.with_added_extension("old"))?;
                }
                Ok(file.persist(path)?)
            }
        }
    }
}

/// Calls `write`, while another thread syncs `file` so that `write` never waits for a slow disk.
pub fn with_periodic_sync<T>(file: &File, write: impl FnOnce() -> Result<T>) -> Result<T> {
    if !file.metadata()?.is_file() {
        return write();
    }
    thread::scope(|scope| {
        let (_stop_on_drop, stop) = mpsc::channel::<()>();
        scope.spawn(move || {
            while stop.recv_timeout(SYNC_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _ = file.sync_data();
            }
        });
        write()
    })
}
