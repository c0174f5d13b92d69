// SPDX-License-Identifier: GPL-2.0

//! The main thread's event loop, which waits for the command, signals, deadlines and the writer.

use super::{format_summary, print_message, signals::GroupSignalProbe};
use anyhow::{bail, Result};
use met_capture::{Session, SessionEvent};
use met_model::{to_seconds, ExitStatus};
use signal_hook::consts::SIGCHLD;
use std::{
    os::unix::process::ExitStatusExt,
    path::Path,
    process::Child,
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

/// A signal this soon after the recording has stopped is taken to be the one that stopped it.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_secs(1);

/// A shell reports a process that signal N killed with this status plus N.
const SIGNAL_STATUS_BASE: i32 = 128;

pub enum SupervisorEvent {
    Signal(i32),
    Session(SessionEvent),
}

pub struct Supervisor<'a> {
    session: Session,
    /// The command, until it has exited.
    child: Option<Child>,
    probe: GroupSignalProbe,
    output_path: &'a Path,
    /// When to stop the recording, on its clock.
    deadline_ns: u64,
    stop_time: Instant,
    /// The status of the command, or of the signal that stopped a recording without one.
    exit_code: i32,
    /// Whether the writer has succeeded, once it has finished.
    is_written: Option<bool>,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        session: Session,
        child: Option<Child>,
        probe: GroupSignalProbe,
        output_path: &'a Path,
    ) -> Self {
        Self {
            session,
            child,
            probe,
            output_path,
            deadline_ns: u64::MAX,
            stop_time: Instant::now(),
            exit_code: 0,
            is_written: None,
        }
    }

    /// Stops the recording after `duration` at the latest, and waits for the command and the
    /// writer. Returns metctl's exit status.
    pub fn run(
        mut self,
        duration: Option<Duration>,
        events: &Receiver<SupervisorEvent>,
    ) -> Result<u8> {
        let result = self.run_event_loop(duration, events);
        if result.is_ok() {
            let mut warnings = Vec::new();
            self.session.close(&mut warnings);
            warnings.iter().for_each(print_message);
        } else {
            self.session.detach();
        }
        result
    }

    fn run_event_loop(
        &mut self,
        duration: Option<Duration>,
        events: &Receiver<SupervisorEvent>,
    ) -> Result<u8> {
        if let Some(duration) = duration {
            self.deadline_ns = self
                .session
                .read_time_ns()?
                .saturating_add(duration.as_nanos() as u64);
        }
        loop {
            self.reap_child()?;
            let remaining_ns = self
                .deadline_ns
                .saturating_sub(self.session.read_time_ns()?);
            if remaining_ns == 0 && !self.session.is_stopped() {
                self.session.stop()?;
                self.stop_time = Instant::now();
            }
            if let (None, Some(is_written)) = (&self.child, self.is_written) {
                return Ok(if is_written || self.exit_code != 0 {
                    self.exit_code as u8
                } else {
                    1
                });
            }
            let timeout = match self.session.is_stopped() {
                true => Duration::MAX,
                false => Duration::from_nanos(remaining_ns),
            };
            match events.recv_timeout(timeout) {
                Err(_) | Ok(SupervisorEvent::Signal(SIGCHLD)) => {}
                Ok(SupervisorEvent::Signal(signal)) => self.handle_signal(signal)?,
                Ok(SupervisorEvent::Session(event)) => self.handle_session_event(event),
            }
        }
    }

    /// Ends the recording with the command's status, if the command has exited.
    fn reap_child(&mut self) -> Result<()> {
        let Some(status) = self
            .child
            .as_mut()
            .map(Child::try_wait)
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let code = ExitStatus::Code(status.code().unwrap_or(1));
        let status = status.signal().map_or(code, ExitStatus::Signal);
        self.exit_code = match status {
            ExitStatus::Code(code) => code,
            ExitStatus::Signal(signal) => SIGNAL_STATUS_BASE + signal,
        };
        self.session.set_exit_status(status);
        (self.child, self.deadline_ns) = (None, 0);
        Ok(())
    }

    fn handle_signal(&mut self, signal: i32) -> Result<()> {
        if let Some(child) = &self.child {
            self.probe.forward_signal(signal, child)?;
        } else if !self.session.is_stopped() {
            (self.exit_code, self.deadline_ns) = (SIGNAL_STATUS_BASE + signal, 0);
        } else if self.stop_time.elapsed() >= DUPLICATE_SIGNAL_WINDOW {
            bail!(
                "interrupted before all of {} was written",
                self.output_path.display()
            );
        }
        Ok(())
    }

    fn handle_session_event(&mut self, event: SessionEvent) {
        let path = self.output_path.display();
        match event {
            SessionEvent::Warning(message) => print_message(message),
            SessionEvent::ConditionMet {
                name,
                time_ns,
                deadline_ns,
            } => {
                print_message(format!(
                    "--stop-when holds for {name} at {:.6} s",
                    to_seconds(time_ns)
                ));
                self.deadline_ns = self.deadline_ns.min(deadline_ns);
            }
            SessionEvent::Written(summary) => {
                print_message(format!("wrote {path}: {}", format_summary(summary)))
            }
            SessionEvent::Finished(result) => {
                if let Err(error) = &result {
                    print_message(format!("cannot write {path}: {error:#}"));
                }
                (self.is_written, self.deadline_ns) = (Some(result.is_ok()), 0);
            }
        }
    }
}
