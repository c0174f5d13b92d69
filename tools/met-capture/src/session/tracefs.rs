// SPDX-License-Identifier: GPL-2.0

//! What a recording needs from tracefs: a writable `trace_marker`, and an instance for `--trace`.

use crate::{
    sysfs::{list_directory, read_file},
    tree,
};
use anyhow::{anyhow, ensure, Context, Result};
use rustix::fs::{flock, FlockOperation, OFlags};
use std::{
    fs::{self, File},
    io::{ErrorKind, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

/// The name of an instance is this prefix and a process ID.
const INSTANCE_PREFIX: &str = "metctl";

/// An instance inherits the top level's options, so each option that affects a line's format is set.
const ENABLED_OPTIONS: [&str; 3] = ["context-info", "irq-info", "disable_on_free"];
const DISABLED_OPTIONS: [&str; 12] = [
    "bin",
    "block",
    "fields",
    "hex",
    "latency-format",
    "markers",
    "raw",
    "record-tgid",
    "stacktrace",
    "sym-addr",
    "userstacktrace",
    "verbose",
];

/// The most bytes of text in a round other than the last.
const MAX_ROUND_SIZE: usize = 8 << 20;

/// A read of `trace_pipe` that returns fewer bytes has emptied the buffer.
const SHORT_READ_SIZE: usize = 2048;

fn write_file(path: PathBuf, text: &str) -> Result<()> {
    fs::write(&path, text).with_context(|| format!("cannot set {}", path.display()))
}

fn has_contents(path: PathBuf, expected: &str) -> bool {
    read_file(path).is_some_and(|text| text == expected)
}

fn has_no_tracer_or_event(root: &Path) -> bool {
    has_contents(root.join("set_event"), "") && has_contents(root.join("current_tracer"), "nop")
}

fn has_empty_buffer(root: &Path) -> bool {
    list_directory(root.join("per_cpu")).iter().all(|cpu| {
        let stats = read_file(root.join(format!("per_cpu/{cpu}/stats")));
        stats.is_some_and(|stats| stats.starts_with("entries: 0\n"))
    })
}

/// Keeps the top-level `tracing_on` set, unless that buffer is in use. The kernel rejects markers
/// while it is 0, which is how trace-cmd leaves it.
pub struct TracingOnGuard {
    root: PathBuf,
    was_off: bool,
    /// Every recording holds a shared lock on `tracing_on`, so that only the last one clears it.
    lock_file: File,
}

impl TracingOnGuard {
    /// Returns `None` if this user cannot access tracefs.
    pub fn acquire(warnings: &mut Vec<String>) -> Option<Self> {
        let root = tree::find_tracefs()?;
        let is_off = |file_name: &str| has_contents(root.join(file_name), "0");
        let lock_file = File::open(root.join("tracing_on")).ok()?;
        flock(&lock_file, FlockOperation::LockShared).ok()?;
        let was_off = is_off("tracing_on")
            && has_no_tracer_or_event(&root)
            && has_empty_buffer(&root)
            && write_file(root.join("tracing_on"), "1").is_ok();
        if let Some(file_name) = ["tracing_on", "options/markers"]
            .into_iter()
            .find(|name| is_off(name))
        {
            let path = root.join(file_name);
            warnings.push(format!(
                "nobody can write markers while {} is 0",
                path.display()
            ));
        }
        Some(Self {
            root,
            was_off,
            lock_file,
        })
    }
}

impl Drop for TracingOnGuard {
    fn drop(&mut self) {
        let is_last = || flock(&self.lock_file, FlockOperation::NonBlockingLockExclusive).is_ok();
        if self.was_off && is_last() && has_no_tracer_or_event(&self.root) {
            let _ = write_file(self.root.join("tracing_on"), "0");
            let _ = write_file(self.root.join("trace"), "");
        }
    }
}

/// Removes the instances of metctl processes that were killed. The kernel keeps those that are open.
pub fn remove_orphaned_instances() {
    let Some(directory) = tree::find_tracefs().map(|root| root.join("instances")) else {
        return;
    };
    for name in list_directory(&directory) {
        let pid = name
            .strip_prefix(INSTANCE_PREFIX)
            .and_then(|pid| pid.parse::<u32>().ok());
        if pid.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(directory.join(name));
        }
    }
}

/// Returns the `SYSTEM:EVENT` names in `events_directory` that `pattern` selects. As in perf, the
/// event's name can be a glob.
fn expand_pattern(events_directory: &Path, pattern: &str) -> Result<Vec<String>> {
    let (system, event) = pattern.split_once(':').unwrap_or_default();
    ensure!(
        !["", "*"].contains(&system),
        "--trace: '{pattern}' is not SYSTEM:EVENT"
    );
    ensure!(
        !["met", "met_tracks"].contains(&system),
        "--trace: choose met's counters with -e"
    );
    // The kernel itself takes `*` for a whole system.
    let is_glob = event != "*" && event.contains(['*', '?', '[']);
    let Some(glob) = glob::Pattern::new(event).ok().filter(|_| is_glob) else {
        return Ok(vec![pattern.into()]);
    };
    let directory = events_directory.join(system);
    let mut names = list_directory(&directory);
    names.retain(|name| glob.matches(name) && directory.join(name).is_dir());
    ensure!(
        !names.is_empty(),
        "--trace: there is no tracepoint '{pattern}'"
    );
    Ok(names
        .iter()
        .map(|name| format!("{system}:{name}"))
        .collect())
}

/// A private tracefs instance. If metctl is killed, the kernel stops it and frees its buffer.
pub struct TraceInstance {
    path: PathBuf,
    /// `trace_pipe` and `free_buffer`.
    open_files: Vec<File>,
}

impl TraceInstance {
    /// Creates the instance, and enables the tracepoints that `patterns` select.
    pub fn start(patterns: &[String]) -> Result<Self> {
        let root = tree::find_tracefs().context(tree::NO_TRACEFS)?;
        let path = root.join(format!("instances/{INSTANCE_PREFIX}{}", std::process::id()));
        fs::create_dir(&path).context("--trace cannot make a tracefs instance")?;
        let mut this = Self {
            path: path.clone(),
            open_files: Vec::new(),
        };

        for (options, value) in [(&ENABLED_OPTIONS[..], "1"), (&DISABLED_OPTIONS, "0")] {
            let files = options
                .iter()
                .map(|option| path.join("options").join(option));
            files
                .filter(|file| file.exists())
                .try_for_each(|file| write_file(file, value))?;
        }
        write_file(path.join("trace_clock"), "boot")?;
        write_file(path.join("buffer_size_kb"), "2048")?;
        let mut pipe_options = File::options();
        pipe_options
            .read(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        this.open_files = vec![
            pipe_options.open(path.join("trace_pipe"))?,
            File::create(path.join("free_buffer"))?,
        ];

        let mut set_event = File::options().append(true).open(path.join("set_event"))?;
        for pattern in patterns {
            for event in expand_pattern(&path.join("events"), &pattern.trim().replace('/', ":"))? {
                let result = set_event.write_all(format!("{event}\n").as_bytes());
                result.map_err(|_| anyhow!("--trace: there is no tracepoint '{event}'"))?;
            }
        }
        Ok(this)
    }

    pub fn stop(&self) -> Result<()> {
        write_file(self.path.join("tracing_on"), "0")
    }

    /// Returns the lines since the last call. Reading can itself fire tracepoints, so this empties
    /// the buffer only if `is_stopped`.
    pub fn read_lines(&self, is_stopped: bool) -> Result<Vec<u8>> {
        let (mut lines, mut chunk) = (Vec::new(), [0; 1 << 14]);
        loop {
            let length = match (&self.open_files[0]).read(&mut chunk) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    0
                }
                result => result?,
            };
            lines.extend(&chunk[..length]);
            let ends_round = length < SHORT_READ_SIZE || lines.len() > MAX_ROUND_SIZE;
            if length == 0 || (ends_round && !is_stopped) {
                return Ok(lines);
            }
        }
    }

    /// Removes the instance. Dropping does that too, but cannot report a failure.
    pub fn remove(&mut self) -> Result<()> {
        self.open_files.clear();
        fs::remove_dir(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

impl Drop for TraceInstance {
    fn drop(&mut self) {
        let _ = self.remove();
    }
}
