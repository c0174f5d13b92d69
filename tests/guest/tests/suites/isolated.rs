// SPDX-License-Identifier: GPL-2.0

//! A board whose CPU 2 is isolated. It shares `dsu_1` with CPU 3.

use guest::{
    report::Report,
    system::{read, set_online, shell},
    Lab,
};

/// How many timer interrupts CPU 2 takes during a recording.
fn interrupts(arguments: &str) -> u64 {
    let so_far = || -> u64 {
        let table = read("/proc/interrupts");
        let row = table.lines().find(|row| row.ends_with("arch_timer"));
        row.unwrap()
            .split_whitespace()
            .nth(3)
            .unwrap()
            .parse()
            .unwrap()
    };
    let before = so_far();
    shell(&format!("cd /tmp; metctl record {arguments} sleep 1"));
    so_far() - before
}

#[test]
fn it_is_left_asleep_unless_it_is_asked_for_or_alone() {
    let lab = Lab::new();
    assert!(interrupts("-e dsu/l3d_cache/,ddr/reads/,cycles --sched") < 20);
    assert_eq!(
        Report::of("/tmp/met.trace").list("counters").len(),
        2 + 2 + 3
    );
    assert!(interrupts("-e cycles --cpu 2") >= 1000);

    for (is_online, home) in [(false, 2), (true, 3)] {
        set_online([3], is_online);
        assert_eq!(lab.pmu("dsu_1").home(), home);
    }
}
