// SPDX-License-Identifier: GPL-2.0

//! A board with 64 CPUs and eight DDR channels.

use guest::{
    figures::Figures,
    system::{cpu_count, read},
    Lab,
};

#[test]
fn the_overview_covers_every_cpu_and_channel() {
    let lab = Lab::new();
    assert_eq!(
        (cpu_count(), &*read("/sys/devices/system/cpu/online")),
        (64, "0-63")
    );
    lab.pmu("ddr_7").set_rate(101, 12_500_000);
    let report = Figures::record("--rate 50 --bytes-per-event 64 taskset -c 63 sleep 0.1");
    report.assert_steady(&[("ddr_7/ddr_bandwidth", 800.0), ("ddr_bandwidth", 800.0)]);
    for cpu in 0..64 {
        let instructions = report.item("counters", &format!("cpu{cpu}/inst_retired"));
        assert!(instructions.number("total") > 0.0, "CPU {cpu}");
    }
    report
        .item("metrics", "cpu63/l3_miss_ratio")
        .assert("mean", 20.0, 1.0);
}
