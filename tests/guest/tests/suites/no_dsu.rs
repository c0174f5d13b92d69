// SPDX-License-Identifier: GPL-2.0

//! What `metctl doctor` advises on a board without a DSU.

use guest::{model::DEVICES, system::shell, Driver, Lab};

/// The advice where sysfs has those files of PMUs. This board's cores list no L3 events.
fn advice(files: &str) -> String {
    let doctor = shell(&format!(
        "unshare -m bash -ec 'mount -t tmpfs none {DEVICES}; cd {DEVICES}
         for file in {files}; do install -D /dev/null $file; done; metctl doctor'"
    ));
    let mut lines = doctor.lines();
    lines.find(|line| line.contains("DSU: firmware describes none"));
    lines.next().expect(&doctor).trim().into()
}

#[test]
fn doctor_names_the_l3_events_of_just_the_cores_that_have_them() {
    let _lab = Lab::new();
    assert!(shell("metctl doctor").contains("The cores list no L3 events"));
    for (files, events) in [
        (
            "{big,little}/{cpus,events/l3d_cache{,_refill}}",
            "cpu/l3d_cache/,cpu/l3d_cache_refill/",
        ),
        (
            "{big,little}/{cpus,events/l3d_cache} big/events/l3d_cache_refill",
            "cpu/l3d_cache/,big/l3d_cache_refill/",
        ),
    ] {
        let advice = advice(files);
        assert!(
            advice.ends_with(&format!("metctl record -e {events}")),
            "{advice}"
        );
    }
}

#[test]
fn doctor_names_the_driver_of_each_pmu_that_lacks_it() {
    let lab = Lab::new();
    let doctor = shell("metctl doctor");
    for module in [
        "rockchip-dfi",
        "fsl_imx8_ddr_perf",
        "meson_ddr_pmu_g12",
        "marvell_cn10k_tad_pmu",
    ] {
        assert_eq!(
            doctor
                .matches(&format!(": run 'modprobe {module}'"))
                .count(),
            1,
            "{doctor}"
        );
    }
    lab.load(Driver::Upstream);
    let doctor = shell("metctl doctor");
    assert!(!doctor.contains("modprobe"), "{doctor}");
}
