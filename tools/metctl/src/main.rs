// SPDX-License-Identifier: GPL-2.0

//! metctl's command line, signals, child process and terminal. The `met-*` crates do the rest.

mod cli;
mod diff;
mod record;
mod report;
mod top;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use cli::{Cli, Command};
use met_metrics::Request;
use std::{io, process::ExitCode};

fn run_command(command: Command) -> Result<ExitCode> {
    match command {
        Command::Doctor => {
            if !met_capture::doctor::write_report(&mut io::stdout().lock())? {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::List(options) => {
            let request = Request::new(&[], &options.metric_file, Vec::new())?;
            let filter = options.filter.unwrap_or_default();
            met_capture::list::write_list(&mut io::stdout().lock(), &request, &filter)?;
        }
        Command::Record(options) => return record::run(&options),
        Command::Top(options) => top::run(&options)?,
        Command::Report(options) => report::run(&options)?,
        Command::Diff(options) => return diff::run(&options),
        Command::Manual { directory } => clap_mangen::generate_to(Cli::command(), directory)?,
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "metctl", &mut io::stdout())
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns whether `error` means that the reader of the output, such as `head`, has exited.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    let failure_status = match command {
        Command::Diff(_) => diff::INCONCLUSIVE_STATUS.into(),
        _ => ExitCode::FAILURE,
    };
    run_command(command).unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        eprintln!("metctl: {error:#}");
        failure_status
    })
}
