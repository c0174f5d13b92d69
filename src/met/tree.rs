// SPDX-License-Identifier: GPL-2.0

//! `/sys/kernel/met`, and the files at its top.

use super::{
    control::MAX_RATE,
    device::PmuChoice,
    device_files::DeviceFiles,
    failure::{failure, Outcome},
    input::{number, store},
    sampler::Sampler,
    terms::is_label,
};
use crate::{
    pmu::MetDevice,
    rust::sysfs::{Contents, Directory, File},
    text::quoted,
};
use core::fmt;
use kernel::{
    new_mutex,
    prelude::*,
    static_lock_class,
    sync::{Arc, Mutex},
};

const VERSION: &str = "0.1.0";

/// The directory that holds a directory for each device.
const PMU_DIRECTORY: &CStr = c"pmu";

#[derive(Clone, Copy)]
enum TopFile {
    Run,
    Flush,
    SampleRate,
    Devices,
    Ver,
    LastError,
    NewDevice,
    DeleteDevice,
}

const TOP_FILES: [(&CStr, TopFile); 8] = [
    (c"run", TopFile::Run),
    (c"flush", TopFile::Flush),
    (c"sample_rate", TopFile::SampleRate),
    (c"devices", TopFile::Devices),
    (c"ver", TopFile::Ver),
    (c"last_error", TopFile::LastError),
    (c"new_device", TopFile::NewDevice),
    (c"delete_device", TopFile::DeleteDevice),
];

/// The tree, which is there until this is dropped.
pub(super) struct Tree {
    _files: KVec<File>,
}

struct Root {
    sampler: Arc<Sampler>,
    devices: Pin<KBox<Mutex<KVec<DeviceFiles>>>>,
    /// Serializes the use of `run`, which takes the tracing locks.
    run: Pin<KBox<Mutex<()>>>,
    pmu: Directory,
    top: Directory,
}

impl Tree {
    pub(super) fn new(
        sampler: &Arc<Sampler>,
        built_in: impl Iterator<Item = MetDevice>,
    ) -> Result<Self> {
        let top = Directory::in_kernel(c"met")?;
        let pmu = top.subdirectory(PMU_DIRECTORY)?;
        let root = Root {
            sampler: sampler.clone(),
            devices: KBox::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?,
            run: KBox::pin_init(new_mutex!(()), GFP_KERNEL)?,
            pmu,
            top,
        };
        let root = Arc::new(root, GFP_KERNEL)?;

        let families = built_in.map(|(name, families)| (name, PmuChoice::Families(families)));
        for (name, pmus) in Iterator::chain(families, [("cpu", PmuChoice::Cores)]) {
            root.add_device(name, pmus)
                .map_err(|failure| failure.errno)?;
        }

        let mut files = KVec::new();
        for (name, file) in TOP_FILES {
            files.push(
                root.top
                    .file(name, static_lock_class!(), (root.clone(), file))?,
                GFP_KERNEL,
            )?;
        }
        Ok(Self { _files: files })
    }
}

impl Root {
    fn add_device(&self, name: &str, pmus: PmuChoice) -> Outcome {
        let mut devices = self.devices.lock();
        let files = DeviceFiles::new(&self.sampler, name, pmus, &self.top, &self.pmu)?;
        Ok(devices.push(files, GFP_KERNEL)?)
    }

    fn new_device(&self, text: &str) -> Outcome {
        let mut words = text.split_whitespace();
        let (Some(name), Some(pmu), None) = (words.next(), words.next(), words.next()) else {
            return Err(failure!(
                EINVAL,
                "{} is not a device's name and a PMU",
                quoted(text)
            ));
        };
        let is_named = |file: &CStr| file.to_bytes() == name.as_bytes();
        let is_plain = is_label(name) && name.len() <= 32 && !name.contains('%');
        if !is_plain || !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
            Err(failure!(
                EINVAL,
                "{} is not a letter and up to 31 more letters, digits, '_', '-' and '.'",
                quoted(name)
            ))
        } else if is_named(PMU_DIRECTORY) || TOP_FILES.iter().any(|(file, _)| is_named(file)) {
            Err(failure!(EEXIST, "{} is the name of a file", quoted(name)))
        } else {
            self.add_device(name, self.sampler.choose(pmu)?.0)
        }
    }

    fn delete_device(&self, name: &str) -> Outcome {
        let mut devices = self.devices.lock();
        let id = match self
            .sampler
            .state
            .lock()
            .client
            .devices
            .iter()
            .find(|device| device.name.eq_ignore_ascii_case(name))
        {
            None => return Err(failure!(ENODEV, "{} is not a device", quoted(name))),
            Some(device) if device.is_built_in() => {
                return Err(failure!(EPERM, "{} is built in", quoted(name)))
            }
            Some(device) => device.id,
        };
        devices.retain(|files| files.id() != id);
        Ok(())
    }

    fn set_run(&self, word: &str) -> Outcome {
        let _run = self.run.lock();
        match word {
            "1" => self.sampler.start_run(),
            "0" => self.sampler.stop_run(false),
            "-1" => self.sampler.stop_run(true),
            _ => Err(failure!(EINVAL, "run: {} is not 1, 0 or -1", quoted(word))),
        }
    }
}

impl Contents for (Arc<Root>, TopFile) {
    fn mode(&self) -> u16 {
        match self.1 {
            TopFile::Run | TopFile::SampleRate => 0o644,
            TopFile::Devices | TopFile::Ver | TopFile::LastError => 0o444,
            TopFile::Flush | TopFile::NewDevice | TopFile::DeleteDevice => 0o200,
        }
    }

    fn show(&self, out: &mut dyn fmt::Write) -> fmt::Result {
        let (root, sampler) = (&self.0, &self.0.sampler);
        match self.1 {
            TopFile::Run => {
                let _run = root.run.lock();
                writeln!(out, "{}", sampler.run_value())
            }
            TopFile::SampleRate => writeln!(out, "{}", sampler.state.lock().client.rate),
            TopFile::Devices => sampler
                .state
                .lock()
                .client
                .devices
                .iter()
                .try_for_each(|device| writeln!(out, "pmu/{}:1", device.name)),
            TopFile::Ver => writeln!(out, "{VERSION}"),
            TopFile::LastError => {
                let state = sampler.state.lock();
                match state.last_error.as_ref().or(state.left_out.as_ref()) {
                    Some(failure) => writeln!(out, "{failure}"),
                    None => writeln!(out, "ok"),
                }
            }
            TopFile::Flush | TopFile::NewDevice | TopFile::DeleteDevice => Ok(()),
        }
    }

    fn store(&self, bytes: &[u8]) -> Result {
        let (root, sampler) = (&self.0, &self.0.sampler);
        store(sampler, bytes, |text| match self.1 {
            TopFile::Run => root.set_run(text),
            TopFile::Flush => {
                sampler.control(|state, cpus| state.client.flush(false, cpus));
                Ok(())
            }
            TopFile::SampleRate => {
                number("sample_rate", text, MAX_RATE).map(|rate| sampler.set_rate(rate))
            }
            TopFile::NewDevice => root.new_device(text),
            TopFile::DeleteDevice => root.delete_device(text),
            TopFile::Devices | TopFile::Ver | TopFile::LastError => Err(EPERM.into()),
        })
    }
}
