// SPDX-License-Identifier: GPL-2.0

//! What is particular to ARMv7, with QEMU's own PMU as a Cortex-A15's.

use crate::*;
use guest::{
    met,
    model::DEVICES,
    ring::Sampler,
    system::{list, on_cpu, read, shell, sleep_ms},
};

pub const DIV64: u64 = 1 << 8;

#[test]
fn further_cycles_events_go_on_event_counters() {
    let _board = Board::new();
    let counts = count_together(Some(1), &[cycles(), raw(0xff), raw(0x11)], || {
        sleep_ms(10_000)
    });
    assert!(
        counts[0] > 2 << 32 && counts.iter().all(|&count| count == counts[0]),
        "{counts:?}"
    );
}

#[test]
fn div64_counts_in_cycles_and_moves_another_event_aside() {
    let _board = Board::new();
    let counts = count_together(Some(1), &[cycles(), raw(0x11 | DIV64)], || {
        sleep_ms(300_000)
    });
    assert!(
        counts[0] > 64 << 32 && counts[1] % 64 == 0 && counts[0].abs_diff(counts[1]) < 64,
        "{counts:?}"
    );
    assert_eq!(
        group(None, &[raw(0xff | DIV64); 2]).err(),
        Some(libc::EINVAL)
    );
    assert_eq!(refusal(raw(0x08 | DIV64)), Some(libc::ENOENT));
}

#[test]
fn counts_and_periods_survive_a_power_down_in_idle() {
    let _board = Board::new();
    // QEMU returns from the firmware's call, which Linux counts as a rejection.
    let naps = || {
        read("/sys/devices/system/cpu/cpu0/cpuidle/state1/rejected")
            .parse::<u64>()
            .unwrap()
    };
    let (counter, sampler) = (
        open_on(0, raw(EXACT)),
        Sampler::map(open_on(0, raw(EXACT).sampling(100))),
    );
    let before = naps();
    allow_power_down(true);
    for _ in 0..50 {
        occur(31);
        sleep_ms(20);
    }
    assert!(naps() - before >= 40);
    assert_eq!((counter.count(), sampler.periods().len()), (1550, 15));
}

#[test]
fn a_cpu_counts_and_samples_again_when_it_returns() {
    let _board = Board::new();
    met::set("cpu", EXACT);
    let trace = met::record(|| {
        for _ in 0..2 {
            set_online([1], false);
            set_online([1], true);
            sleep_ms(20);
            let periods = on_cpu(1, || {
                let sampler = Sampler::open(raw(EXACT), 100).unwrap();
                occur(250);
                sampler.periods()
            });
            assert_eq!(periods, [100; 2]);
        }
    });
    assert_eq!(
        trace.of("mp_cpu").filter(|record| record.cpu == 1).sums(),
        [500]
    );
}

#[test]
fn sysfs_is_as_upstream_has_it_but_for_div64() {
    let _board = Board::new();
    let pmu = format!("{DEVICES}/armv7_cortex_a15");
    assert_eq!(list(format!("{pmu}/events")).len(), 30);
    let files = [
        "cpus",
        "format/event",
        "format/div64",
        "events/inst_retired",
    ];
    assert_eq!(
        files.map(|file| read(format!("{pmu}/{file}"))),
        ["0-1", "config:0-7", "config:8", "event=0x08"]
    );
}

#[test]
fn perf_record_follows_a_task_from_cpu_to_cpu() {
    let _board = Board::new();
    shell("perf record --sample-cpu -B -N -o /tmp/perf.data sh -c 'taskset 1 core-work; taskset 2 core-work'");
    for cpu in 0..2 {
        let report = shell(&format!(
            "perf report -i /tmp/perf.data --stdio --sort symbol -C {cpu}"
        ));
        let busiest = report.lines().find(|row| row.contains("[.]"));
        assert!(
            busiest.expect(&report).contains("three_quarters"),
            "{report}"
        );
    }
}
