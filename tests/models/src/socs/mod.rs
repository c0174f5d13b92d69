// SPDX-License-Identifier: GPL-2.0

//! PMUs that only the kernel's own drivers drive.

mod dfi;
mod imx8;
mod meson;
mod tad;

use crate::{Access, Device, Violation};

/// The event that is the memory's clock.
pub const CLOCK: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Soc {
    /// The DDR monitor of Rockchip's RK3588.
    Dfi,
    /// The DDR PMU of NXP's i.MX8MM.
    Imx8,
    /// The DDR bandwidth monitor of Amlogic's G12A.
    Meson,
    /// The last-level cache of Marvell's CN10K.
    Tad,
}

impl Soc {
    pub const ALL: [Self; 4] = [Self::Dfi, Self::Imx8, Self::Meson, Self::Tad];

    /// Its name in perf.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dfi => "rockchip_ddr",
            Self::Imx8 => "imx8_ddr0",
            Self::Meson => "meson_ddr_bw",
            Self::Tad => "tad",
        }
    }

    /// The module that drives it.
    pub fn module(self) -> &'static str {
        match self {
            Self::Dfi => "rockchip_dfi",
            Self::Imx8 => "fsl_imx8_ddr_perf",
            Self::Meson => "meson_ddr_pmu_g12",
            Self::Tad => "marvell_cn10k_tad_pmu",
        }
    }

    /// What the driver adds to its count for each `event`.
    pub fn weight(self, event: u64) -> u64 {
        match (self, event) {
            (Self::Dfi, CLOCK) => 2,
            (Self::Dfi, _) => dfi::BYTES_PER_BURST,
            _ => 1,
        }
    }

    pub(crate) fn counters(self) -> usize {
        match self {
            Self::Dfi => 2 * dfi::CHANNELS,
            Self::Imx8 => imx8::COUNTERS - 1,
            Self::Meson => meson::CHANNELS,
            Self::Tad => tad::COUNTERS,
        }
    }

    pub(crate) fn events(self) -> Vec<u64> {
        let counters = self.counters() as u64;
        match self {
            Self::Dfi => (dfi::FIRST_BURST..dfi::FIRST_BURST + counters).collect(),
            Self::Imx8 => vec![0x2a, 0x2b, 0x35, 0x38, 0x31, 0x32],
            Self::Meson => (1..=counters).collect(),
            Self::Tad => (1..=2 * counters).collect(),
        }
    }

    /// The rate of [`CLOCK`] until a test sets one.
    pub(crate) fn clock_hz(self) -> u64 {
        match self {
            Self::Dfi => 1_056_000_000,
            Self::Imx8 => 750_000_000,
            Self::Meson => meson::CLOCK_HZ,
            Self::Tad => 0,
        }
    }

    pub(crate) fn device(self) -> Box<dyn Device> {
        match self {
            Self::Dfi => Box::<dfi::Dfi>::default(),
            Self::Imx8 => Box::<imx8::Ddr>::default(),
            Self::Meson => Box::<meson::Monitor>::default(),
            Self::Tad => Box::<tad::Cache>::default(),
        }
    }

    /// Its device tree source, for registers `at` that address.
    pub(crate) fn nodes(self, at: u64, interrupts: &str) -> String {
        match self {
            Self::Dfi => dfi::nodes(at),
            Self::Imx8 => imx8::node(at, interrupts),
            Self::Meson => meson::node(at, interrupts),
            Self::Tad => tad::node(at),
        }
    }
}

/// The value of a write to a 32-bit register.
fn word(access: Access) -> Result<Option<u32>, Violation> {
    (access.bytes == 4 && access.address.is_multiple_of(4))
        .then_some(access.write.map(|value| value as u32))
        .ok_or("the registers are 32 bits wide")
}

const FORBIDDEN: Violation = "the register is reserved or does not allow that";
