// SPDX-License-Identifier: GPL-2.0

//! Recordings: by `metctl record`, and straight from `/dev/met`.

use crate::{
    report::Report,
    system::{errno, shell},
};
use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command, Stdio},
};

/// What metctl says, and then its status.
pub fn metctl_record(arguments: &str) -> String {
    shell(&format!(
        "cd /tmp; metctl record {arguments}; echo status $?"
    ))
}

/// A recording that goes on until its command's input is closed.
pub struct Background(pub Child, String);

impl Background {
    pub fn start(name: &str, arguments: &str) -> Self {
        let file = format!("/tmp/{name}");
        let mut command = Command::new("metctl");
        command
            .args(["record", "-o", &file])
            .args(arguments.split(' '));
        command
            .args(["sh", "-c", "echo; exec cat"])
            .stderr(Stdio::piped());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(child, file)
    }

    pub fn signal(&self, name: &str) {
        shell(&format!("kill -{name} {}", self.0.id()));
    }

    pub fn finish(self) -> (Report, String) {
        let output = self.0.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        (Report::of(&self.1), said)
    }
}

pub fn open_device() -> Result<File, i32> {
    File::options()
        .read(true)
        .write(true)
        .open("/dev/met")
        .map_err(errno)
}

pub struct Device(File);

impl Device {
    #[track_caller]
    pub fn started(commands: &[&str]) -> Self {
        let mut this = Self(open_device().unwrap());
        for command in commands.iter().chain(&["start"]) {
            if let Err(error) = this.0.write(command.as_bytes()) {
                panic!("{command}: {error}");
            }
        }
        this
    }

    /// Stops, and returns its records, of which the texts can be read.
    pub fn text(mut self) -> String {
        let mut bytes = Vec::new();
        self.0.write_all(b"stop").unwrap();
        self.0.read_to_end(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes).into()
    }
}
