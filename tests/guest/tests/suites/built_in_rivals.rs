// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's PMUs under the C drivers that Debian builds into its kernel.

use guest::{
    met::{device_of, record_on},
    Lab,
};

#[test]
fn they_are_left_alone_and_sampled_through_their_pmus() {
    let lab = Lab::new();
    for kind in ["l3c", "hha", "ddrc"] {
        let advice = format!("hisi_{kind}_pmu holds the hardware; to hand it over, boot with initcall_blacklist=hisi_{kind}_pmu_module_init");
        assert_eq!(lab.log(&advice).len(), 1);
    }
    for pmu in &lab.pmus {
        let driver = std::fs::read_link(pmu.path("../driver")).unwrap();
        assert!(driver.ends_with(format!("hisi_{}_pmu", device_of(pmu))));
        assert_eq!(
            record_on(pmu, &[1], || pmu.inject(1, 12))
                .samples(&pmu.spec.name)
                .sums(),
            [12]
        );
    }
}
