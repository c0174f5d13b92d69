// SPDX-License-Identifier: GPL-2.0

//! A fresh board for each test, and the checks that end every test.

use crate::{
    log::Log,
    model::{self, command, Pmu},
    system::{self, cpu_count, errno, set_online, try_write},
    trace,
};
use models::{control::Command, Kind, Soc};
use std::{ffi::CString, fs::File, os::fd::AsRawFd, path::Path};

const C_DRIVERS: [&str; 5] = [
    "arm_dsu_pmu",
    "marvell_cn10k_ddr_pmu",
    "hisi_uncore_l3c_pmu",
    "hisi_uncore_hha_pmu",
    "hisi_uncore_ddrc_pmu",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Driver {
    Met,
    /// The upstream C drivers for this board.
    Upstream,
}

pub fn try_insmod(module: &str, parameters: &str) -> Result<(), i32> {
    let (file, parameters) = (
        File::open(format!("/lab/{module}.ko")).unwrap(),
        CString::new(parameters).unwrap(),
    );
    // SAFETY: The descriptor and the string outlive the call.
    let result = unsafe {
        libc::syscall(
            libc::SYS_finit_module,
            file.as_raw_fd(),
            parameters.as_ptr(),
            0,
        )
    };
    if result == 0 {
        Ok(())
    } else {
        Err(errno(std::io::Error::last_os_error()))
    }
}

pub fn try_rmmod(module: &str) -> Result<(), i32> {
    let name = CString::new(module).unwrap();
    // SAFETY: The string outlives the call.
    let result = unsafe { libc::syscall(libc::SYS_delete_module, name.as_ptr(), libc::O_NONBLOCK) };
    if result == 0 {
        Ok(())
    } else {
        Err(errno(std::io::Error::last_os_error()))
    }
}

/// The probe of this one's driver moves the device's address, so a second would miss the device.
const LOADED_ONCE: Soc = Soc::Tad;

fn load_soc_drivers() {
    for soc in Soc::ALL {
        match try_insmod(soc.module(), "") {
            Err(libc::EEXIST) if soc == LOADED_ONCE => {}
            result => result.unwrap(),
        }
    }
}

/// Dropping it unloads every module, and fails the test on any complaint of kernel or models.
pub struct Lab {
    pub pmus: Vec<Pmu>,
    log: Log,
}

impl Lab {
    /// A board with no driver loaded.
    pub fn idle() -> Self {
        let log = Log::from_now();
        command(Command::Renew, 0, 0, 0);
        Self {
            pmus: model::pmus(),
            log,
        }
    }

    pub fn with(driver: Driver) -> Self {
        let lab = Self::idle();
        lab.load(driver);
        lab
    }

    pub fn new() -> Self {
        Self::with(Driver::Met)
    }

    /// Loads met with its DSUs declared writable, so that metctl's defaults use them.
    pub fn with_writable_dsus() -> Self {
        let lab = Self::idle();
        try_insmod("met", "dsu_writable=1").unwrap();
        lab
    }

    pub fn load(&self, driver: Driver) {
        if driver == Driver::Upstream && matches!(self.pmus[0].kind(), Kind::Soc(_)) {
            // Amlogic's driver leaves its interrupt on CPU 0, wherever it reads from.
            return system::on_cpu(0, load_soc_drivers);
        }
        let has_hisilicon = self
            .pmus
            .iter()
            .any(|pmu| matches!(pmu.kind(), Kind::Hisi(_)));
        let modules = match driver {
            Driver::Met => &["met"],
            Driver::Upstream if has_hisilicon => &C_DRIVERS[2..],
            Driver::Upstream => &C_DRIVERS[..2],
        };
        modules
            .iter()
            .for_each(|module| try_insmod(module, "").unwrap());
    }

    /// Stops all tracing and unloads all modules.
    pub fn unload(&self) {
        trace::reset();
        for module in [
            "met",
            "met_technique",
            "aux_pmu",
            "removable_pmu",
            "quirky_pmu",
            "mesh_pmu",
        ]
        .into_iter()
        .chain(C_DRIVERS)
        .chain(
            Soc::ALL
                .into_iter()
                .filter(|&soc| soc != LOADED_ONCE)
                .map(Soc::module),
        ) {
            let result = try_rmmod(module);
            assert!(
                matches!(result, Ok(()) | Err(libc::ENOENT)) || std::thread::panicking(),
                "rmmod {module}: {result:?}"
            );
        }
    }

    pub fn pmu(&self, name: &str) -> &Pmu {
        self.pmus.iter().find(|pmu| pmu.spec.name == name).unwrap()
    }

    /// The first PMU of each kind.
    pub fn kinds(&self) -> Vec<&Pmu> {
        let is_first = |pmu: &&Pmu| {
            self.pmus[..pmu.index]
                .iter()
                .all(|earlier| earlier.kind() != pmu.kind())
        };
        self.pmus.iter().filter(is_first).collect()
    }

    pub fn power_down_in_idle(&self) {
        command(Command::PowerDownInIdle, 0, 0, 1);
    }

    /// The kernel's log lines since the test began that contain `text`.
    pub fn log(&self, text: &str) -> Vec<String> {
        self.log.containing(text)
    }
}

impl Default for Lab {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = try_write("/sys/kernel/met/run", "-1");
        set_online(0..cpu_count(), true);
        self.unload();
        let violations = command(Command::Violations, 0, 0, 0);
        if !std::thread::panicking() {
            assert_eq!(violations, 0, "the models' rules were broken");
            self.log.assert_no_complaint();
            assert!(!Path::new("/sys/kernel/met").exists());
            assert!(system::list(model::DEVICES)
                .iter()
                .all(|name| !name.starts_with("dsu_") && !name.starts_with("ddr_")));
        }
    }
}
