// SPDX-License-Identifier: GPL-2.0

//! A board whose firmware gets HiSilicon's PMUs wrong.

use guest::{model::DEVICES, system::list, Lab};

#[test]
fn each_probe_fails_with_a_line_that_names_the_property() {
    let lab = Lab::new();
    for line in [
        "HISI0215:00: _CRS has 1 interrupts, not 2 or 3",
        "HISI0213:00: hisilicon,ccl-id is missing",
        "HISI0214:00: hisilicon,scl-id is not an integer up to 255",
        "HISI0214:01: hisilicon,ccl-id is not an integer up to 255",
        "HISI0244:00: hisilicon,scl-id is missing",
        "HISI0233:00: hisilicon,ch-id is missing",
        "HISI0234:00: hisilicon,sub-id is missing",
    ] {
        assert_eq!(lab.log(line).len(), 1, "{line}: {:?}", lab.log("HISI"));
    }
    assert!(list(DEVICES).iter().all(|name| !name.starts_with("hisi")));
    assert!(!guest::system::read("/proc/iomem")
        .lines()
        .any(|row| row.starts_with("  ") && row.contains("HISI")));
}
