// SPDX-License-Identifier: GPL-2.0

//! Commanding the hardware models, through `/dev/mem`.

use crate::system::{self, read};
use models::{
    catalog::address,
    control::{self, Command},
    Kind, Soc, Spec, UnitSpec,
};
use std::{
    fs::File,
    os::fd::AsRawFd,
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

pub const DEVICES: &str = "/sys/bus/event_source/devices";

/// The address at which the control page is mapped.
static PAGE: LazyLock<Mutex<usize>> = LazyLock::new(|| {
    let memory = File::options()
        .read(true)
        .write(true)
        .open("/dev/mem")
        .unwrap();
    // SAFETY: This makes a new mapping, which is never removed.
    let page = unsafe {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        libc::mmap(
            std::ptr::null_mut(),
            4096,
            access,
            libc::MAP_SHARED,
            memory.as_raw_fd(),
            control::BASE as _,
        )
    };
    assert_ne!(page, libc::MAP_FAILED);
    Mutex::new(page as usize)
});

pub fn command(command: Command, unit: usize, event: u64, value: u64) -> u64 {
    let page = PAGE.lock().unwrap();
    let register = |offset: u64| (*page + offset as usize) as *mut u64;
    let writes = [
        (control::UNIT, unit as u64),
        (control::EVENT, event),
        (control::VALUE, value),
        (control::COMMAND, command as u64),
    ];
    // SAFETY: The registers are in the mapped page.
    unsafe {
        writes
            .iter()
            .for_each(|&(offset, value)| register(offset).write_volatile(value));
        register(control::RESULT).read_volatile()
    }
}

/// The board that this is.
pub fn spec() -> Spec {
    let arguments = read("/proc/cmdline");
    arguments
        .split(' ')
        .find_map(|word| Spec::named(word.strip_prefix("lab.board=")?))
        .unwrap()
}

pub fn pmus() -> Vec<Pmu> {
    spec()
        .units
        .into_iter()
        .enumerate()
        .map(|(index, spec)| Pmu { index, spec })
        .collect()
}

/// A modelled PMU, and what perf knows of it.
#[derive(Clone, Debug)]
pub struct Pmu {
    pub index: usize,
    pub spec: UnitSpec,
}

impl Pmu {
    pub fn kind(&self) -> Kind {
        self.spec.kind
    }

    pub fn is_dsu(&self) -> bool {
        matches!(self.kind(), Kind::Dsu { .. })
    }

    /// The name that the C driver gives it.
    pub fn upstream_name(&self) -> String {
        match self.kind() {
            Kind::Dsu { .. } => format!("arm_{}", self.spec.name),
            Kind::Marvell(_) => format!("mrvl_ddr_pmu_{:x}", address(self.index)),
            Kind::Hisi(_) | Kind::Soc(_) => self.spec.name.clone(),
        }
    }

    /// Its name under the driver that has it now.
    pub fn name(&self) -> String {
        let is_ours = PathBuf::from(DEVICES).join(&self.spec.name).exists();
        if is_ours {
            self.spec.name.clone()
        } else {
            self.upstream_name()
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        [DEVICES, &self.name(), file].iter().collect()
    }

    pub fn perf_type(&self) -> u32 {
        read(self.path("type")).parse().unwrap()
    }

    /// The CPU that serves it.
    pub fn home(&self) -> u32 {
        read(self.path("cpumask")).parse().unwrap()
    }

    /// The names and codes in its `events` directory.
    pub fn listed_events(&self) -> Vec<(String, u64)> {
        let code = |name: &str| {
            let text = read(self.path("events").join(name));
            u64::from_str_radix(text.split_once("=0x").unwrap().1, 16).unwrap()
        };
        system::list(self.path("events"))
            .into_iter()
            .map(|name| (code(&name), name))
            .map(|(code, name)| (name, code))
            .collect()
    }

    /// An event for its programmable counters.
    pub fn event(&self) -> u64 {
        self.kind().events()[0]
    }

    /// The terms that count just that event of the model, with `separator` between them.
    pub fn terms(&self, event: u64, separator: char) -> String {
        match self.kind() {
            // A channel for each port.
            Kind::Soc(Soc::Meson) => {
                format!("event={event}{separator}config1={}", 1 << (event - 1))
            }
            _ => format!("event={event:#x}"),
        }
    }

    /// The same for `perf stat` and metctl, under a name such as `e42`.
    pub fn perf_event(&self, event: u64) -> String {
        let (name, terms) = (self.name(), self.terms(event, ','));
        format!("{name}/{terms},name=e{event}/")
    }

    /// What the driver adds to its count for each such event.
    pub fn weight(&self, event: u64) -> u64 {
        match self.kind() {
            Kind::Soc(soc) => soc.weight(event),
            _ => 1,
        }
    }

    pub fn ask(&self, what: Command) -> u64 {
        command(what, self.index, 0, 0)
    }

    pub fn inject(&self, event: u64, count: u64) {
        command(Command::Inject, self.index, event, count);
    }

    /// Runs `work` on one of its own CPUs, which keeps a cluster from sleeping.
    fn awake(&self, work: impl FnOnce() + Send) {
        system::on_cpu(
            self.spec
                .cpus
                .clone()
                .find(|&cpu| system::is_online(cpu))
                .unwrap(),
            work,
        );
    }

    /// For a board whose clusters power down, in which nothing can happen then.
    pub fn inject_awake(&self, event: u64, count: u64) {
        self.awake(|| self.inject(event, count));
    }

    /// Clears its registers at a time when the driver has no reason to expect it.
    pub fn reset(&self) {
        self.awake(|| _ = self.ask(Command::Reset));
    }

    pub fn set_rate(&self, event: u64, per_second: u64) {
        command(Command::SetRate, self.index, event, per_second);
    }

    /// How often `event` has truly happened.
    pub fn total(&self, event: u64) -> u64 {
        command(Command::Total, self.index, event, 0)
    }

    /// Makes any write to its registers fail the test.
    pub fn lock(&self, locked: bool) {
        command(Command::Lock, self.index, 0, locked.into());
    }

    pub fn mute_interrupt(&self, muted: bool) {
        command(Command::Mute, self.index, 0, muted.into());
    }
}
