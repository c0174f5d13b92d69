// SPDX-License-Identifier: GPL-2.0

//! The boards that the lab has.

use crate::{control, Soc};
use std::ops::Range;

/// The address space of one unit.
pub const UNIT_STRIDE: u64 = 0x4_0000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marvell {
    Cn10k,
    Odyssey,
    Cn20k,
}

/// A HiSilicon PMU and its version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hisi {
    L3c(u8),
    Hha(u8),
    Ddrc(u8),
}

impl Hisi {
    /// In each bank.
    pub fn counters(self) -> usize {
        if self == Self::Hha(1) {
            16
        } else {
            8
        }
    }

    pub fn banks(self) -> usize {
        if self == Self::L3c(3) {
            3
        } else {
            1
        }
    }

    pub fn width(self) -> u32 {
        match self {
            Self::Ddrc(1) => 32,
            Self::L3c(1) | Self::Hha(1) | Self::Ddrc(_) => 48,
            _ => 64,
        }
    }

    pub fn identifier(self) -> u32 {
        let (Self::L3c(version) | Self::Hha(version) | Self::Ddrc(version)) = self;
        0x10 + 0x10 * u32::from(version)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Dsu { width: u32, reduced: bool },
    Marvell(Marvell),
    Hisi(Hisi),
    Soc(Soc),
}

impl Kind {
    pub const DSU: Self = Self::Dsu {
        width: 32,
        reduced: false,
    };
    pub const DSU_120: Self = Self::Dsu {
        width: 64,
        reduced: true,
    };

    /// The width of its programmable counters.
    pub fn width(self) -> u32 {
        match self {
            Self::Dsu { width, .. } => width,
            Self::Marvell(Marvell::Cn10k) => 48,
            Self::Marvell(_) | Self::Soc(Soc::Tad) => 64,
            Self::Hisi(kind) => kind.width(),
            Self::Soc(_) => 32,
        }
    }

    /// How many of [`Self::events`] it can count at once.
    pub fn counters(self) -> usize {
        match self {
            Self::Dsu { .. } => 6,
            Self::Marvell(_) => 8,
            Self::Hisi(kind) => kind.counters(),
            Self::Soc(soc) => soc.counters(),
        }
    }

    /// Events that compete for those counters: twice as many as fit, if there are that many.
    pub fn events(self) -> Vec<u64> {
        match self {
            Self::Dsu { .. } => vec![
                0x2b, 0x2a, 0x29, 0x2c, 0x19, 0x1d, 0x60, 0x61, 0xa0, 0xa1, 0x119, 0x500,
            ],
            Self::Hisi(Hisi::Ddrc(1)) => (0..8).collect(),
            Self::Soc(soc) => soc.events(),
            _ => (1..=2 * self.counters() as u64).collect(),
        }
    }

    /// The most events per second that it can see.
    pub fn top_rate(self) -> u64 {
        match self {
            Self::Dsu { .. } => 32_000_000_000,
            Self::Marvell(_) => 5_600_000_000,
            Self::Hisi(_) => 8_000_000_000,
            Self::Soc(_) => 500_000_000,
        }
    }
}

#[derive(Clone, Debug)]
pub struct UnitSpec {
    pub kind: Kind,
    /// Its name in perf, under this module if that drives it. Empty if its description is faulty.
    pub name: String,
    /// The CPUs that it belongs to.
    pub cpus: Range<u32>,
    /// Its first interrupt line.
    pub interrupt: Option<u32>,
    /// How many lines firmware lists.
    pub listed_interrupts: u32,
    /// ACPI properties, without the vendor's prefix, and their values in ASL.
    pub properties: Vec<(&'static str, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Firmware {
    DeviceTree,
    Acpi,
    /// A device tree without the units.
    Silent,
}

#[derive(Clone, Debug)]
pub struct Spec {
    pub cpus: u32,
    pub cpu_type: &'static str,
    pub firmware: Firmware,
    /// The Cortex that firmware names for each CPU's PMU. Empty if all are of one type.
    pub mixed_cores: &'static [&'static str],
    /// The `compatible` of the device tree's root node, if it replaces QEMU's.
    pub compatible: Option<&'static str>,
    /// Whether firmware traps writes to the DSUs.
    pub locks_dsus: bool,
    pub units: Vec<UnitSpec>,
}

/// The physical address of the unit with that index.
pub fn address(index: usize) -> u64 {
    control::BASE + (index as u64 + 1) * UNIT_STRIDE
}

impl Spec {
    fn new(cpus: u32, firmware: Firmware) -> Self {
        Self {
            cpus,
            cpu_type: "cortex-a76",
            firmware,
            mixed_cores: &[],
            compatible: None,
            locks_dsus: false,
            units: Vec::new(),
        }
    }

    fn with(mut self, kind: Kind, stem: &str, cpus: Range<u32>, interrupt: Option<u32>) -> Self {
        let name = format!(
            "{stem}_{}",
            self.units
                .iter()
                .filter(|unit| unit.name.starts_with(stem))
                .count()
        );
        let listed_interrupts = interrupt.is_some().into();
        self.units.push(UnitSpec {
            kind,
            name,
            cpus,
            interrupt,
            listed_interrupts,
            properties: Vec::new(),
        });
        self
    }

    fn dsu(self, kind: Kind, cpus: Range<u32>, interrupt: Option<u32>) -> Self {
        self.with(kind, "dsu", cpus, interrupt)
    }

    fn ddr(self, variant: Marvell, channels: usize) -> Self {
        let cpus = 0..self.cpus;
        (0..channels).fold(self, |spec, _| {
            spec.with(Kind::Marvell(variant), "ddr", cpus.clone(), None)
        })
    }

    fn hisi(
        mut self,
        kind: Hisi,
        name: &str,
        cpus: Range<u32>,
        properties: &[(&'static str, &'static str)],
    ) -> Self {
        self.units.push(UnitSpec {
            kind: Kind::Hisi(kind),
            name: name.into(),
            cpus,
            interrupt: Some(3 * self.units.len() as u32),
            listed_interrupts: kind.banks() as u32,
            properties: properties.into(),
        });
        self
    }

    /// CPUs 0 and 1 are cluster 0 of die 0. CPUs 2 and 3 are clusters 0 and 1 of die 1.
    fn hisilicon(cpus: u32) -> Self {
        let (die0, die1) = (("scl-id", "0"), ("scl-id", "1"));
        Self::new(cpus, Firmware::Acpi)
            .hisi(
                Hisi::L3c(1),
                "hisi_sccl0_l3c0",
                0..2,
                &[die0, ("ccl-id", "0")],
            )
            .hisi(
                Hisi::L3c(2),
                "hisi_sccl1_l3c0",
                2..3,
                &[die1, ("ccl-id", "0")],
            )
            .hisi(
                Hisi::L3c(3),
                "hisi_sccl1_l3c1_2",
                3..4,
                &[die1, ("ccl-id", "1"), ("sub-id", "2")],
            )
            .hisi(Hisi::Hha(1), "hisi_sccl0_hha3", 0..2, &[die0])
            .hisi(
                Hisi::Hha(2),
                "hisi_sccl1_hha1",
                2..4,
                &[die1, ("idx-id", "1")],
            )
            .hisi(
                Hisi::Ddrc(1),
                "hisi_sccl0_ddrc0",
                0..2,
                &[die0, ("ch-id", "0")],
            )
            .hisi(
                Hisi::Ddrc(2),
                "hisi_sccl1_ddrc1_0",
                2..4,
                &[die1, ("ch-id", "1"), ("sub-id", "0")],
            )
            .hisi(
                Hisi::Ddrc(3),
                "hisi_sccl1_ddrc2_1",
                2..4,
                &[die1, ("ch-id", "2"), ("sub-id", "1")],
            )
    }

    fn faulty() -> Self {
        let die = ("scl-id", "0");
        let mut spec = Self::new(1, Firmware::Acpi)
            .hisi(Hisi::L3c(3), "", 0..1, &[die, ("ccl-id", "0")])
            .hisi(Hisi::L3c(1), "", 0..1, &[die])
            .hisi(
                Hisi::L3c(2),
                "",
                0..1,
                &[("scl-id", "\"one\""), ("ccl-id", "0")],
            )
            .hisi(Hisi::L3c(2), "", 0..1, &[die, ("ccl-id", "256")])
            .hisi(Hisi::Hha(2), "", 0..1, &[("idx-id", "0")])
            .hisi(Hisi::Ddrc(1), "", 0..1, &[die])
            .hisi(Hisi::Ddrc(2), "", 0..1, &[die, ("ch-id", "0")]);
        spec.units[0].listed_interrupts = 1;
        spec
    }

    fn marvell(cpus: u32) -> Self {
        let spec = Self::new(cpus, Firmware::Acpi).dsu(Kind::DSU, 0..cpus, Some(0));
        spec.ddr(Marvell::Cn10k, 1)
            .ddr(Marvell::Odyssey, 1)
            .ddr(Marvell::Cn20k, 1)
    }

    fn socs(cpus: u32) -> Self {
        let unit = |(line, soc): (u32, Soc)| UnitSpec {
            kind: Kind::Soc(soc),
            name: soc.name().into(),
            cpus: 0..cpus,
            interrupt: Some(line),
            listed_interrupts: 1,
            properties: Vec::new(),
        };
        Self {
            units: (0..).zip(Soc::ALL).map(unit).collect(),
            ..Self::new(cpus, Firmware::DeviceTree)
        }
    }

    /// `Documentation/lab.rst` describes each board.
    pub fn named(name: &str) -> Option<Self> {
        let tree = |cpus| Self::new(cpus, Firmware::DeviceTree);
        let two_clusters = |spec: Self| {
            spec.dsu(Kind::DSU, 0..2, Some(0))
                .dsu(Kind::DSU, 2..4, Some(1))
        };
        let one_cluster = |cpus, channels| {
            tree(cpus)
                .dsu(Kind::DSU, 0..cpus, Some(0))
                .ddr(Marvell::Cn10k, channels)
        };
        Some(match name {
            "single" => one_cluster(2, 1),
            "main" => two_clusters(tree(4)).ddr(Marvell::Cn10k, 2),
            // QEMU's Cortex-A710 has the L3 events that metctl uses in place of a DSU's.
            "locked" => Self {
                cpu_type: "cortex-a710",
                locks_dsus: true,
                ..Self::named("main")?
            },
            "orin" => Self {
                compatible: Some("nvidia,tegra234"),
                ..Self::named("locked")?
            },
            "odd" => Self {
                mixed_cores: &["a55", "a55", "a76", "a76"],
                ..tree(4)
            }
            .dsu(Kind::DSU_120, 0..1, None)
            .dsu(Kind::DSU, 1..2, Some(0))
            .dsu(Kind::DSU, 2..3, Some(0))
            .ddr(Marvell::Cn20k, 1),
            "phone" => Self {
                mixed_cores: &["a55", "a55", "a76", "x1"],
                ..tree(4)
            }
            .dsu(Kind::DSU, 0..4, Some(0)),
            "bare" => two_clusters(Self::new(4, Firmware::Silent)),
            "old" => Self {
                cpu_type: "cortex-a57",
                ..Self::new(1, Firmware::Silent).dsu(Kind::DSU, 0..0, None)
            },
            "neoverse" => Self {
                cpu_type: "neoverse-n2",
                ..tree(2).ddr(Marvell::Cn10k, 1)
            },
            "server" => Self {
                cpu_type: "neoverse-n2",
                ..tree(64).ddr(Marvell::Cn10k, 8)
            },
            "marvell" => Self::marvell(4),
            "hisilicon" => Self::hisilicon(4),
            "faulty" => Self::faulty(),
            "socs" => Self::socs(4),
            "bench-socs" => Self::socs(1),
            "bench-marvell" => Self::marvell(1),
            "bench-hisilicon" => Self::hisilicon(1),
            _ => one_cluster(1, name.strip_prefix("bench-")?.parse().ok()?),
        })
    }
}
