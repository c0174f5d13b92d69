// SPDX-License-Identifier: GPL-2.0

//! The report of `metctl doctor`: the PMUs, their drivers, and what prevents sampling.

use crate::{
    backend::ModuleBackend,
    dsu::PmuSet,
    pmus::Pmu,
    sysfs::{list_directory, read_file, read_link_name},
    tree,
};
use std::{
    io::{self, Write},
    path::Path,
};

const PLATFORM_DEVICES: &str = "/sys/bus/platform/devices";

/// Hardware that met.ko drives: its name, its IDs in firmware, and advice for a machine without it.
const HARDWARE_KINDS: [(&str, &[&str], &str); 3] = [
    (
        "DSU",
        &["arm,dsu-pmu", "ARMHD500"],
        "If the CPUs have one, most firmware must be changed before dsu_cpus=LIST is safe; see the manual's page on boards",
    ),
    ("Marvell DDR", &["marvell,cn10k-ddr-pmu", "marvell,cn20k-ddr-pmu", "MRVL000"], "Only CN10K, Odyssey and CN20K have one"),
    ("HiSilicon uncore", &["HISI021", "HISI023", "HISI024"], "Only Kunpeng servers that boot with ACPI have one"),
];

/// PMUs that only the kernel's own drivers provide: their IDs in firmware, the driver's module, and
/// its configuration option.
const IN_TREE_DRIVERS: [(&[&str], &str, &str); 5] = [
    (
        &["rockchip,rk3568-dfi", "rockchip,rk3588-dfi"],
        "rockchip-dfi",
        "DEVFREQ_EVENT_ROCKCHIP_DFI",
    ),
    (
        &[
            "fsl,imx8-ddr-pmu",
            "fsl,imx8m-ddr-pmu",
            "fsl,imx8mq-ddr-pmu",
            "fsl,imx8mm-ddr-pmu",
            "fsl,imx8mn-ddr-pmu",
            "fsl,imx8mp-ddr-pmu",
            "fsl,imx8dxl-ddr-pmu",
        ],
        "fsl_imx8_ddr_perf",
        "FSL_IMX8_DDR_PMU",
    ),
    (
        &[
            "fsl,imx91-ddr-pmu",
            "fsl,imx93-ddr-pmu",
            "fsl,imx94-ddr-pmu",
            "fsl,imx95-ddr-pmu",
        ],
        "fsl_imx9_ddr_perf",
        "FSL_IMX9_DDR_PMU",
    ),
    (
        &[
            "amlogic,g12a-ddr-pmu",
            "amlogic,g12b-ddr-pmu",
            "amlogic,sm1-ddr-pmu",
        ],
        "meson_ddr_pmu_g12",
        "MESON_DDR_PMU",
    ),
    (
        &["marvell,cn10k-tad-pmu"],
        "marvell_cn10k_tad_pmu",
        "MARVELL_CN10K_TAD_PMU",
    ),
];

const LOCKED_DSU_WARNING: &str =
    "Firmware can describe a DSU and still crash at the first count; see the manual's page on boards";

fn describe_driver(pmu: &Pmu) -> String {
    match read_link_name(pmu.path("../driver")) {
        Some(driver) if driver.starts_with("met-") => "met.ko".into(),
        Some(driver) => format!("the driver {driver}"),
        None if pmu.is_sibling_of("dsu") => "met.ko, by dsu_cpus".into(),
        None => "another driver".into(),
    }
}

/// Returns why met.ko has no PMU for the platform device `device`, or `None` if it has one.
fn diagnose_device(device: &str) -> Option<String> {
    let path = Path::new(PLATFORM_DEVICES).join(device);
    let has_pmu = || Pmu::all().iter().any(|pmu| path.join(&pmu.name).exists());
    Some(
        match (
            read_link_name(path.join("driver")),
            read_link_name(path.join("driver/module")),
        ) {
            (Some(driver), _) if driver.starts_with("met-") => {
                return (!has_pmu()).then(|| {
                    "its CPUs have been offline since met.ko was loaded: bring one online".into()
                })
            }
            (Some(_), Some(module))
                if Path::new(&format!("/sys/module/{module}/initstate")).exists() =>
            {
                format!(
                    "held by {module}, through which it can be sampled. To hand it to met.ko: \
             rmmod {module}; echo {device} > /sys/bus/platform/drivers_probe"
                )
            }
            (Some(driver), _) => format!(
                "held by the built-in {driver}, through which it can be sampled. \
             met.ko logs the boot parameter that hands it over: dmesg | grep 'met: '"
            ),
            (None, _) if tree::is_loaded() => {
                format!("no driver has it. Run 'echo {device} > /sys/bus/platform/drivers_probe', and see dmesg if that fails")
            }
            (None, _) => "no driver has it, as met.ko is not loaded".into(),
        },
    )
}

/// Returns a sentence on the L3 cache events that the core PMUs can count.
fn describe_core_l3_events() -> String {
    let cores: Vec<_> = Pmu::all().into_iter().filter(Pmu::is_core).collect();
    let mut events = Vec::new();
    for event in ["l3d_cache", "l3d_cache_refill"] {
        let cores_with_event =
            (cores.iter()).filter(|core| core.path("events").join(event).exists());
        let mut pmus: Vec<_> = cores_with_event.map(|core| core.name.as_str()).collect();
        if !pmus.is_empty() && pmus.len() == cores.len() {
            pmus = vec!["cpu"];
        }
        events.extend(pmus.iter().map(|pmu| format!("{pmu}/{event}/")));
    }
    match events.is_empty() {
        true => "The cores list no L3 events of their own".into(),
        false => format!(
            "The cores count their own use of the L3 on any firmware: metctl record -e {}",
            events.join(",")
        ),
    }
}

/// Warns of described DSUs that are not known to be writable.
fn write_dsu_advice(out: &mut dyn Write) -> io::Result<()> {
    let hint = PmuSet::new(Pmu::all(), &[]).format_opt_in_hint();
    if hint.is_some() || Pmu::find("dsu").is_none() {
        writeln!(out, "    {LOCKED_DSU_WARNING}")?;
    }
    if let Some(hint) = hint {
        writeln!(
            out,
            "    metctl is {hint}\n    {}",
            describe_core_l3_events()
        )?;
    }
    Ok(())
}

/// Returns the platform devices that have one of `ids`.
fn list_devices(ids: &[&str]) -> Vec<String> {
    let mut devices = list_directory(PLATFORM_DEVICES);
    devices.retain(|device| {
        let alias = read_file(format!("{PLATFORM_DEVICES}/{device}/modalias")).unwrap_or_default();
        ids.iter().any(|id| alias.contains(id))
    });
    devices
}

/// Names each device that lacks its in-tree driver, and so has no PMU.
fn write_missing_drivers(out: &mut dyn Write) -> io::Result<()> {
    let mut title = "\nPMUs that lack the kernel's own driver\n";
    for (ids, module, option) in IN_TREE_DRIVERS {
        for device in list_devices(ids) {
            if !Path::new(PLATFORM_DEVICES)
                .join(&device)
                .join("driver")
                .exists()
            {
                let title = std::mem::take(&mut title);
                writeln!(
                    out,
                    "{title}  {device}: run 'modprobe {module}', which needs CONFIG_{option}"
                )?;
            }
        }
    }
    Ok(())
}

/// Writes the report to `out`, and returns whether this user can record.
pub fn write_report(out: &mut dyn Write) -> io::Result<bool> {
    writeln!(out, "PMUs")?;
    for pmu in Pmu::all() {
        writeln!(
            out,
            "  {:<28} driven by {}",
            pmu.name,
            describe_driver(&pmu)
        )?;
    }

    writeln!(out, "\nHardware that met.ko drives")?;
    for (kind, ids, advice) in HARDWARE_KINDS {
        let devices = list_devices(ids);
        if devices.is_empty() && !(kind == "DSU" && Pmu::find("dsu").is_some()) {
            writeln!(out, "  {kind}: firmware describes none. {advice}")?;
            if kind == "DSU" {
                writeln!(out, "    {}", describe_core_l3_events())?;
            }
        }
        let is_described_dsu = kind == "DSU" && !devices.is_empty();
        for device in devices {
            writeln!(
                out,
                "  {kind} {device}: {}",
                diagnose_device(&device).as_deref().unwrap_or("ok")
            )?;
        }
        if is_described_dsu {
            write_dsu_advice(out)?;
        }
    }

    write_missing_drivers(out)?;

    writeln!(out, "\nSampling")?;
    let backend_error = ModuleBackend::open().err();
    let problems = [
        backend_error.as_ref().map(ToString::to_string),
        tree::find_tracefs()
            .is_none()
            .then(|| tree::NO_TRACEFS.into()),
    ];
    if problems.iter().all(Option::is_none) {
        writeln!(out, "  ready")?;
    }
    (problems.iter().flatten()).try_for_each(|problem| writeln!(out, "  {problem}"))?;
    Ok(backend_error.is_none())
}
