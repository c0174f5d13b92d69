// SPDX-License-Identifier: GPL-2.0

//! The back end that records through `/dev/met`.

use super::{Backend, SamplingOptions};
use crate::{events::Selection, select, tree};
use anyhow::{anyhow, Result};
use met_model::abi::record::NEWEST_VERSION;
use met_trace::binary::find_last_error;
use rustix::{fs::OFlags, io::Errno};
use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::OpenOptionsExt,
};

const DEVICE_PATH: &str = "/dev/met";
const MIN_BUFFER_SIZE: usize = 1 << 16;

/// One open file of `/dev/met`, which is a private recording.
pub struct ModuleBackend {
    device: File,
}

fn explain_open_error(error: io::Error) -> anyhow::Error {
    match Errno::from_io_error(&error) {
        _ if !tree::is_loaded() => anyhow!(tree::NOT_LOADED),
        Some(Errno::ACCESS) => {
            anyhow!("only root can sample, or a user who may count system-wide with perf: use sudo")
        }
        Some(Errno::BUSY) => anyhow!("{DEVICE_PATH} has reached its limit of open recordings"),
        _ => anyhow!("{DEVICE_PATH}: {error}"),
    }
}

impl ModuleBackend {
    /// Opens the device, and selects the newest version of the record format.
    pub fn open() -> Result<Self> {
        let mut options = File::options();
        options
            .read(true)
            .write(true)
            .custom_flags(OFlags::NONBLOCK.bits() as i32);
        let device = options.open(DEVICE_PATH).map_err(explain_open_error)?;
        let this = Self { device };
        match this.write_command(&format!("version {NEWEST_VERSION}")) {
            Ok(()) => Ok(this),
            Err(error) if error.kind() == ErrorKind::InvalidInput => Err(anyhow!(
                "the loaded met.ko is older than this metctl, and cannot write version \
                 {NEWEST_VERSION} of the record format: install the matching module, and run \
                 'rmmod met; modprobe met'"
            )),
            Err(error) => Err(anyhow!("{DEVICE_PATH}: {error}")),
        }
    }

    fn write_command(&self, command: &str) -> io::Result<()> {
        (&self.device).write_all(command.as_bytes())
    }

    /// Sends `command`, and fails with the module's message. That discards the current round.
    fn send_command(&self, command: &str) -> Result<()> {
        self.write_command(command).map_err(|error| {
            let round = self.read_round(&mut Vec::new()).unwrap_or_default();
            find_last_error(&round).map_or(error.into(), |message| anyhow!(message))
        })
    }
}

impl Backend for ModuleBackend {
    fn add_selections(
        &self,
        selections: &[Selection],
        cpus: Option<&str>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Selection>> {
        select::add_selections(
            &|command| self.send_command(command),
            selections,
            cpus,
            warnings,
        )
    }

    fn enable_markers(&self) -> bool {
        self.send_command("markers").is_ok()
    }

    fn start(&self, options: SamplingOptions) -> Result<()> {
        self.send_command(&format!("rate {}", options.rate_hz))?;
        if options.has_sched {
            self.send_command("sched")?;
        }
        self.send_command("start")
    }

    fn stop(&self) -> Result<()> {
        Ok(self.write_command("stop")?)
    }

    fn read_round(&self, buffer: &mut Vec<u8>) -> Result<Vec<u8>> {
        let mut filled = 0;
        // A short read ends a round.
        while filled == buffer.len() || filled == 0 {
            buffer.resize(buffer.len().max(2 * filled).max(MIN_BUFFER_SIZE), 0);
            match (&self.device).read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(buffer[..filled].into())
    }
}
