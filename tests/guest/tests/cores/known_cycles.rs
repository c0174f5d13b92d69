// SPDX-License-Identifier: GPL-2.0

//! ARMv7's figures for work whose cycles are known. They need a kernel that adds few of its own.

use crate::{armv7::DIV64, *};
use guest::{
    assert_near,
    ring::Sampler,
    system::{shell, spin},
};

#[test]
fn div64_samples_and_counts_in_cycles() {
    let _board = Board::new();
    let sampler = Sampler::open(raw(0x11 | DIV64), 1_000_001).unwrap();
    spin(25_200_000);
    assert_eq!(sampler.periods(), [1_000_001; 50]);
    drop(sampler);

    let stat = shell("perf stat -x, -e armv7_cortex_a15/cpu_cycles,div64/ core-work");
    assert_near(
        stat.split(',').next().unwrap().parse::<i64>().unwrap(),
        100_000_000,
        5,
    );
}

#[test]
fn perf_report_finds_the_known_proportion() {
    let _board = Board::new();
    for options in ["", "-e cycles:u -c 100003"] {
        shell(&format!(
            "perf record -B -N -o /tmp/perf.data {options} core-work"
        ));
        let report = shell("perf report -i /tmp/perf.data --stdio --sort symbol -F period,symbol");
        let share = |name: &str| {
            let row = report
                .lines()
                .find(|row| row.contains(name))
                .expect(&report);
            row.split_whitespace()
                .next()
                .unwrap()
                .parse::<i64>()
                .unwrap()
        };
        assert_near(share("three_quarters"), 75_000_000, 3);
        assert_near(share("one_quarter"), 25_000_000, 5);
    }
}
