// SPDX-License-Identifier: GPL-2.0

//! A board's description as device tree source and as ACPI source.

use crate::{
    catalog::{address, Firmware, Hisi, Kind, Marvell, Spec, UnitSpec, UNIT_STRIDE},
    hisilicon::BANK_STRIDE,
};
use std::collections::BTreeSet;

/// The SPI of the units' first interrupt line.
const FIRST_SPI: u32 = 112;
/// The SPI of the first CPU's PMU, on a board with mixed cores.
const FIRST_CORE_SPI: u32 = 176;

fn cpu_references(cpus: impl Iterator<Item = u32>) -> String {
    cpus.map(|cpu| format!("<&{{/cpus/cpu@{cpu}}}>"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn node(index: usize, unit: &UnitSpec) -> String {
    let interrupts = unit.interrupt.map_or(String::new(), |line| {
        format!("interrupts = <0 {} 4>;", FIRST_SPI + line)
    });
    match unit.kind {
        Kind::Marvell(variant) => {
            let (chip, at) = (
                if variant == Marvell::Cn20k {
                    "cn20k"
                } else {
                    "cn10k"
                },
                address(index),
            );
            format!("ddr-pmu@{at:x} {{ compatible = \"marvell,{chip}-ddr-pmu\"; reg = <0 {at:#x} 0 {UNIT_STRIDE:#x}>; }};")
        }
        Kind::Soc(soc) => soc.nodes(address(index), &interrupts),
        _ => format!(
            "dsu-pmu-{index} {{ compatible = \"arm,dsu-pmu\"; cpus = {}; {interrupts} }};",
            cpu_references(unit.cpus.clone())
        ),
    }
}

/// What to append to the source of QEMU's own device tree, which has `cpu_count` CPUs.
pub fn device_tree(spec: &Spec, cpu_count: u32) -> String {
    let mut nodes = Vec::new();
    nodes.extend(
        spec.compatible
            .map(|soc| format!("compatible = \"met,lab\", \"{soc}\";")),
    );
    if spec.firmware == Firmware::DeviceTree {
        nodes.extend(
            spec.units
                .iter()
                .enumerate()
                .map(|(index, unit)| node(index, unit)),
        );
    }
    if !spec.mixed_cores.is_empty() {
        nodes.push("/delete-node/ pmu;".into());
        for core in BTreeSet::from_iter(spec.mixed_cores) {
            let cpus = (0..spec.cpus).filter(|&cpu| spec.mixed_cores[cpu as usize] == *core);
            let lines: Vec<_> = cpus
                .clone()
                .map(|cpu| format!("<0 {} 4>", FIRST_CORE_SPI + cpu))
                .collect();
            nodes.push(format!(
                "pmu-{core} {{ compatible = \"arm,cortex-{core}-pmu\"; interrupts = {}; interrupt-affinity = {}; }};",
                lines.join(", "),
                cpu_references(cpus)
            ));
        }
    }

    let idle_cpus = (0..cpu_count)
        .map(|cpu| format!("cpu{cpu}: cpu@{cpu} {{ enable-method = \"psci\"; cpu-idle-states = <&deep_idle>; }};"))
        .collect::<Vec<_>>()
        .join("\n");
    format!(
        "/ {{
{}
cpus {{
{idle_cpus}
idle-states {{
    entry-method = \"psci\";
    deep_idle: cluster-sleep {{
        compatible = \"arm,idle-state\";
        arm,psci-suspend-param = <0x10000>;
        entry-latency-us = <100>;
        exit-latency-us = <100>;
        min-residency-us = <500>;
    }};
}};
}};
}};",
        nodes.join("\n")
    )
}

fn acpi_device(index: usize, unit: &UnitSpec) -> String {
    let (id, banks, size) = match unit.kind {
        Kind::Dsu { .. } => ("ARMHD500".into(), 0, 0),
        Kind::Marvell(Marvell::Cn10k) => ("MRVL000A".into(), 1, UNIT_STRIDE),
        Kind::Marvell(Marvell::Cn20k) => ("MRVL000B".into(), 1, UNIT_STRIDE),
        Kind::Marvell(Marvell::Odyssey) => ("MRVL000C".into(), 1, UNIT_STRIDE),
        Kind::Hisi(kind) => {
            let number = match kind {
                Hisi::L3c(version) => 212 + u32::from(version),
                Hisi::Ddrc(version) => 232 + u32::from(version),
                Hisi::Hha(version) => 242 + u32::from(version),
            };
            (format!("HISI0{number}"), kind.banks() as u64, BANK_STRIDE)
        }
        Kind::Soc(_) => unreachable!("their board has a device tree"),
    };
    let memory = (0..banks).map(|bank| {
        format!(
            "Memory32Fixed (ReadWrite, {:#x}, {size:#x})\n",
            address(index) + bank * size
        )
    });
    let lines = (0..unit.listed_interrupts).map(|line| {
        let number = 32 + FIRST_SPI + unit.interrupt.unwrap_or(0) + line;
        format!("Interrupt (ResourceConsumer, Level, ActiveHigh, Exclusive) {{ {number} }}\n")
    });
    let resources: String = memory.chain(lines).collect();
    let properties = unit
        .properties
        .iter()
        .map(|(name, value)| format!("Package () {{ \"hisilicon,{name}\", {value} }}"))
        .collect::<Vec<_>>()
        .join(",\n");
    format!(
        "Device (PM{index:02X}) {{
    Name (_HID, \"{id}\")
    Name (_UID, {index})
    Name (_CRS, ResourceTemplate () {{ {resources} }})
    Name (_DSD, Package () {{ ToUUID (\"daffd814-6eba-4d8c-8a91-bc9bbf4aa301\"), Package () {{ {properties} }} }})
}}
"
    )
}

/// An SSDT with the units. QEMU's CPUs are directly in `\_SB`, so a DSU there spans them all.
pub fn acpi(spec: &Spec) -> String {
    let devices: String = spec
        .units
        .iter()
        .enumerate()
        .map(|(index, unit)| acpi_device(index, unit))
        .collect();
    format!("DefinitionBlock (\"\", \"SSDT\", 2, \"METLAB\", \"PMUS\", 1) {{ Scope (\\_SB) {{\n{devices}}} }}")
}
