// SPDX-License-Identifier: GPL-2.0

use super::*;

fn is_same_event(left: &str, right: &str, pmu: &str) -> bool {
    let [left, right] = [left, right].map(|text| {
        let spec = EventSpec::parse_formula_name(text).unwrap();
        (
            spec.to_key(pmu, pmu.starts_with("armv")).fields,
            spec.modifiers.to_filters(),
        )
    });
    left == right
}

#[test]
fn spellings_of_one_event_have_one_key() {
    for (left, right, pmu) in [
        ("cycles", "CPU_CYCLES", "armv8_pmuv3"),
        ("cpu@cpu-cycles@ku", "r11:uk", "armv8_pmuv3"),
        ("4:0x3f", "stall_slot:ukh", "armv8_pmuv3"),
        (
            "instructions/cpu=1,name=x/",
            "armv8*/event=8/",
            "armv8_pmuv3",
        ),
        ("branch-instructions", "branches", "armv8_pmuv3"),
        ("L1-dcache-load-misses", "l1d-read-miss", "armv8_pmuv3"),
        ("ddr/reads/", "ddr_ddr_reads", "mrvl_ddr_pmu_87e1c0000000"),
        ("imx8mm_ddr.read_cycles", "read-cycles", "imx8_ddr0"),
        ("dsu@event=l3d_cache@", "l3d_cache", "arm_dsu_0"),
        (
            "mesh/bynodeid,miss,nodeid=8,x=0/",
            "miss,nodeid=0x8,bynodeid=0x1",
            "mesh_0",
        ),
    ] {
        assert!(is_same_event(left, right, pmu), "{left} and {right}");
    }
}

#[test]
fn different_events_have_different_keys() {
    for (left, right, pmu) in [
        ("cycles:h", "cycles:H", "armv8_pmuv3"),
        ("cycles:u", "cycles", "armv8_pmuv3"),
        ("loads.any", "stores.any", "armv8_pmuv3"),
        ("cycles", "cpu_cycles", "dsu_0"),
        ("dsu_1@l3d_cache@", "l3d_cache", "dsu_10"),
        ("miss,nodeid=8", "miss", "mesh_0"),
    ] {
        assert!(!is_same_event(left, right, pmu), "{left} and {right}");
    }
}

#[test]
fn a_pmu_pattern_selects_its_instances() {
    for (pattern, pmu, expected) in [
        ("dsu", "arm_dsu_0", true),
        ("arm_dsu_1", "dsu_1", true),
        ("d??_[!0]", "dsu_1", true),
        ("d??_[!0]", "dsu_0", false),
        ("hisi_sccl,ddrc", "hisi_sccl3_ddrc0_1", true),
        ("hisi_sccl_l3c", "hisi_sccl1_l3c3", true),
        ("hisi_sccl3_l3c", "hisi_sccl1_l3c3", false),
        ("hisi_sccl1_l3c1", "hisi_sccl1_l3c10", false),
        ("l3c_0", "uncore_l3c_0", true),
        ("ddr", "rockchip_ddr", false),
        ("cpu", "dsu_0", false),
    ] {
        assert_eq!(
            matches_pmu(pattern, pmu, false),
            expected,
            "{pattern} and {pmu}"
        );
    }
}

#[test]
fn a_recorded_event_keeps_its_text() {
    for text in ["", "cycles:ppp", "a/b=1/c=2", "my misses, 100%", "'"] {
        assert_eq!(EventSpec::from(text).to_string(), text);
    }
}

#[test]
fn a_weak_member_makes_its_group_weak() {
    let events = parse_event_lists(&["{a:W,b},{c,d}".into()]).unwrap();
    let is_weak = events.iter().map(|(_, group)| group.unwrap().is_weak);
    assert_eq!(Vec::from_iter(is_weak), [true, true, false, false]);
}
