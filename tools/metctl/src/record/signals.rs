// SPDX-License-Identifier: GPL-2.0

//! Which signals end a recording, and which of them are forwarded to its command.

use anyhow::Result;
use rustix::process::{kill_process, Pid, Signal};
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};
use std::{
    fs,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

/// The time that a signal to a process group takes to reach all its members.
const GROUP_DELIVERY_DELAY: Duration = Duration::from_millis(10);

fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:\t"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask, 16).ok());
    mask.is_some_and(|mask| (mask >> (signal - 1)) & 1 != 0)
}

/// Installs the handlers. A signal that nohup ignores stays ignored, also for the command.
pub fn install_handlers() -> Result<Signals> {
    let signals = [SIGHUP, SIGTERM]
        .into_iter()
        .filter(|&signal| !is_ignored(signal));
    Ok(Signals::new(signals.chain([SIGINT, SIGCHLD]))?)
}

/// Detects whether a signal was sent to the whole process group, as Ctrl-C is.
///
/// It is an idle process in the group, which such a signal kills. It also exits when metctl does.
pub struct GroupSignalProbe(Option<Child>);

impl GroupSignalProbe {
    pub fn spawn() -> Self {
        let mut command = Command::new("cat");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(command.spawn().ok())
    }

    /// Ends the process by closing its input. Returns the signal that killed it before, if any.
    fn reap(&mut self) -> Option<i32> {
        self.0.take()?.wait().ok()?.signal()
    }

    /// Sends `signal` to `command`, unless the whole group has received it.
    pub fn forward_signal(&mut self, signal: i32, command: &Child) -> Result<()> {
        thread::sleep(GROUP_DELIVERY_DELAY);
        let was_sent_to_group = self.reap() == Some(signal);
        *self = Self::spawn();
        match Signal::from_named_raw(signal).filter(|_| !was_sent_to_group) {
            Some(signal) => Ok(kill_process(Pid::from_child(command), signal)?),
            None => Ok(()),
        }
    }
}

impl Drop for GroupSignalProbe {
    fn drop(&mut self) {
        self.reap();
    }
}
