// SPDX-License-Identifier: GPL-2.0

//! Memory bandwidth through the kernel's own drivers.

use guest::{
    figures::Figures,
    system::{read, shell},
    Driver, Lab,
};

fn lab() -> Lab {
    let lab = Lab::with(Driver::Upstream);
    lab.load(Driver::Met);
    lab
}

#[test]
fn the_overview_has_each_memory_pmus_bandwidth() {
    let lab = lab();
    shell("board busy");
    // A burst has 32 bytes, and what the other two count has 16.
    lab.pmu("rockchip_ddr").set_rate(7, 19_000_000);
    let report = Figures::record("sleep 0.5");
    for (name, truth) in [
        ("rockchip_ddr/ddr_read_bandwidth", 46.0 * 32.0),
        ("rockchip_ddr/ddr_write_bandwidth", 12.0 * 32.0),
        ("rockchip_ddr/ddr_bandwidth", 58.0 * 32.0),
        ("ddr_bandwidth.ch0", 12.0 * 32.0),
        ("ddr_bandwidth.ch1", 12.0 * 32.0),
        ("ddr_bandwidth.ch2", 22.0 * 32.0),
        ("ddr_bandwidth.ch3", 12.0 * 32.0),
        ("imx8_ddr0/ddr_read_bandwidth", 72.0 * 16.0),
        ("imx8_ddr0/ddr_write_bandwidth", 24.0 * 16.0),
        ("imx8_ddr0/ddr_bandwidth", 96.0 * 16.0),
        ("meson_ddr_bw/ddr_bandwidth", 96.0 * 16.0),
    ] {
        report.item("metrics", name).assert("mean", truth, 1.0);
    }
}

#[test]
fn perfs_own_metric_agrees_with_its_file_and_with_the_built_in_one() {
    let _lab = lab();
    let (metric, work) = (
        "imx8mm_ddr_read.all",
        "taskset 1 board inject imx8_ddr0 0x2a 640000",
    );
    shell(&format!(
        "perf stat -a -x';' -o /tmp/stat -M {metric} {work}"
    ));
    let stat = read("/tmp/stat");
    let row = stat.lines().find(|row| row.contains(metric)).expect(&stat);
    let kilobytes: f64 = row.rsplit(';').nth(1).unwrap().parse().expect(row);

    let file = "/lab/perf-freescale-imx8mm-sys-metrics.json";
    let report = Figures::record(&format!("--metric-file {file} -M {metric} {work}"));
    report
        .item("metrics", metric)
        .assert("mean", kilobytes, 0.01);
    let bandwidth = kilobytes * 1024.0 / 1e6 / report.number("seconds");
    report
        .item("metrics", "ddr_read_bandwidth")
        .assert("mean", bandwidth, 0.5);
}
