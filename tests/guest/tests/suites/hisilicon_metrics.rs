// SPDX-License-Identifier: GPL-2.0

//! The overview on each version of HiSilicon's PMUs.

use guest::{figures::Figures, Lab};

#[test]
fn each_version_has_its_miss_ratio_and_its_bandwidth() {
    let (lab, mut truths) = (Lab::new(), Vec::new());
    for pmu in &lab.pmus {
        let (name, events) = (pmu.name(), pmu.listed_events());
        let set = |rates: &[(&str, u64)]| {
            let code = |name: &str| events.iter().find(|it| it.0 == name).map(|it| it.1);
            let codes: Option<Vec<_>> = rates.iter().map(|it| Some((code(it.0)?, it.1))).collect();
            (codes.iter().flatten()).for_each(|&(code, rate)| pmu.set_rate(code, rate * 1_000_000));
            codes.is_some()
        };
        if set(&[("flux_rd", 30), ("flux_wr", 10)]) {
            truths.push((format!("{name}/ddr_bandwidth"), 1280.0));
            truths.push((format!("{name}/ddr_read_bandwidth"), 960.0));
        } else if set(&[("l3c_ref", 50), ("l3c_hit", 40)]) {
            truths.push((format!("{name}/l3_miss_ratio"), 20.0));
            truths.push((format!("{name}/l3_hit_ratio"), 80.0));
        } else if set(&[
            ("rd_cpipe", 30),
            ("wr_cpipe", 10),
            ("rd_hit_cpipe", 25),
            ("wr_hit_cpipe", 5),
        ]) || set(&[
            ("rd_spipe", 30),
            ("wr_spipe", 10),
            ("rd_hit_spipe", 25),
            ("wr_hit_spipe", 5),
        ]) {
            truths.push((format!("{name}/l3_miss_ratio"), 25.0));
        } else {
            assert!(name.contains("hha"), "{name} has no metric");
        }
    }
    let channels = truths.iter().filter(|it| it.0.ends_with("/ddr_bandwidth"));
    truths.push(("ddr_bandwidth".into(), channels.map(|it| it.1).sum()));

    let report = Figures::record("--bytes-per-event 32 sleep 0.1");
    for (name, truth) in truths {
        report.assert_steady(&[(&name, truth)]);
    }
}
