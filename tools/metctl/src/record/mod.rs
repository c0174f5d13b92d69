// SPDX-License-Identifier: GPL-2.0

//! `metctl record`: the command's process, signals and messages around a recording session.

mod signals;
mod supervisor;
mod trigger;

use crate::cli;
use anyhow::{ensure, Result};
use met_capture::{SessionConfig, SessionSetup, WriteSummary};
use rustix::io::Errno;
use signals::GroupSignalProbe;
use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
    path::Path,
    process::{Child, Command, ExitCode},
    sync::mpsc,
    thread,
};
use supervisor::{Supervisor, SupervisorEvent};
use trigger::StopTrigger;

/// A shell's exit statuses for a command that it cannot run.
const STATUS_NOT_EXECUTABLE: u8 = 126;
const STATUS_NOT_FOUND: u8 = 127;

/// Prints `message` to standard error. A failure is ignored, so that it cannot end the recording.
fn print_message(message: impl Display) {
    let _ = io::stderr().write_all(format!("metctl: {message}\n").as_bytes());
}

/// Calls `function`, and prints the warnings that it adds even if it fails.
fn print_warnings<T>(function: impl FnOnce(&mut Vec<String>) -> Result<T>) -> Result<T> {
    let mut warnings = Vec::new();
    let result = function(&mut warnings);
    warnings.iter().for_each(print_message);
    result
}

fn format_summary(WriteSummary { stats, size_bytes }: WriteSummary) -> String {
    let size = match size_bytes {
        ..1000 => format!("{size_bytes} "),
        _ => met_export::number::format_si(size_bytes as f64),
    };
    let mut summary = format!("{} samples, {size}B", stats.samples);
    for (count, description) in [
        (stats.skipped, "ticks merged"),
        (stats.gaps, "gaps"),
        (stats.lost, "samples lost"),
        (stats.dropped, "events lost"),
    ] {
        if count > 0 {
            summary += &format!(", {count} {description}");
        }
    }
    if [stats.gaps, stats.lost, stats.dropped] == [0; 3] {
        summary += ", nothing lost";
    }
    summary
}

fn make_session_config(options: &cli::Record) -> SessionConfig {
    SessionConfig {
        event_lists: options.events.clone(),
        cpus: options.cpu.clone(),
        rate_hz: options.rate,
        has_sched: options.sched,
        tracepoints: options.trace.clone(),
        condition_name: options
            .stop_when
            .as_ref()
            .map(|condition| condition.name.clone()),
        stop_delay: options.after,
        last: options.last,
        command: options
            .command
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect(),
        output_path: options.output.clone(),
    }
}

/// Starts the command, if there is one.
fn spawn_command(options: &cli::Record) -> io::Result<Option<Child>> {
    let [program, arguments @ ..] = &options.command[..] else {
        return Ok(None);
    };
    let spawn = |command: &mut Command| {
        if options.output == Path::new("-") {
            command.stdout(io::stderr());
        }
        command.args(arguments).spawn().map(Some)
    };
    match spawn(&mut Command::new(program)) {
        // As with execvp(3), the shell runs a script that has no `#!` line.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => spawn(
            Command::new("/bin/sh")
                .args(["-c", r#"exec "$0" "$@""#])
                .arg(program),
        ),
        result => result,
    }
}

/// Records, and returns the command's exit status.
pub fn run(options: &cli::Record) -> Result<ExitCode> {
    ensure!(
        options.last.is_none_or(|last| last > options.after),
        "--last must be longer than --after, or the time at which --stop-when holds is not kept"
    );
    let (config, request) = (make_session_config(options), options.metrics.to_request()?);
    let mut setup = print_warnings(|warnings| SessionSetup::new(config, &request, warnings))?;

    let mut signals = signals::install_handlers()?;
    let probe = GroupSignalProbe::spawn();
    print_warnings(|warnings| setup.start_counters(warnings))?;
    let condition = options.stop_when.as_ref();
    let trigger = condition
        .map(|condition| StopTrigger::new(condition, &setup))
        .transpose()?;

    let child = match spawn_command(options) {
        Ok(child) => child,
        Err(error) => {
            print_message(format!("{}: {error}", options.command[0].display()));
            return Ok(ExitCode::from(match error.kind() {
                ErrorKind::NotFound => STATUS_NOT_FOUND,
                _ => STATUS_NOT_EXECUTABLE,
            }));
        }
    };

    let (sender, events) = mpsc::channel();
    let (signal_sender, signal_handle) = (sender.clone(), signals.handle());
    let session = setup.spawn_writer(trigger, move |event| {
        let _ = sender.send(SupervisorEvent::Session(event));
    })?;
    thread::scope(|scope| {
        scope.spawn(|| {
            signals
                .forever()
                .try_for_each(|signal| signal_sender.send(SupervisorEvent::Signal(signal)))
        });
        let result =
            Supervisor::new(session, child, probe, &options.output).run(options.duration, &events);
        signal_handle.close();
        result.map(ExitCode::from)
    })
}
