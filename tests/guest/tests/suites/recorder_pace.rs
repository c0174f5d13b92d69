// SPDX-License-Identifier: GPL-2.0

//! `metctl record` at length and at speed, on a board with one CPU.

use crate::assert_near;
use guest::{
    report::Report,
    system::{read, shell},
    trace::Trace,
    Lab,
};

/// Records while `work` is done and accesses happen, and requires every count.
fn record_all(rate: u32, seconds: u32, work: &str) -> String {
    let lab = Lab::new();
    let work = format!("board rate dsu_0 0x2b 123456789; {work}; board rate dsu_0 0x2b 0");
    let said = shell(&format!(
        "cd /tmp; metctl record --rate {rate} -e dsu/l3d_cache/ sh -c '{work}'"
    ));
    let report = Report::of("/tmp/met.trace");
    assert_eq!(
        report.total("dsu_0/l3d_cache"),
        lab.pmu("dsu_0").total(0x2b)
    );
    assert!(report.counter("dsu_0/l3d_cache")["samples"].as_u64() >= Some((rate * seconds).into()));
    assert!(
        said.ends_with("nothing lost\n") && !report.is_incomplete(),
        "{said}{report}"
    );
    // The kernel itself can keep interrupts off for longer than two of the shortest periods.
    assert!(
        report.0["skipped_ticks"].as_u64() <= Some((rate / 2000).into())
            && !said.contains("keep up"),
        "{said}"
    );
    said
}

#[test]
fn ten_seconds_at_100_khz_lose_nothing() {
    record_all(100_000, 10, "sleep 10");
}

#[test]
fn ten_minutes_take_no_more_memory_than_one() {
    let show = "grep RssAnon /proc/$PPID/status; grep SUnreclaim /proc/meminfo";
    let said = record_all(1000, 600, &format!("sleep 60; {show}; sleep 540; {show}"));
    let sizes = said
        .lines()
        .take(4)
        .map(|line| line.split_whitespace().nth(1).unwrap());
    let sizes: Vec<i64> = sizes.map(|kilobytes| kilobytes.parse().unwrap()).collect();
    assert!(
        sizes[2] - sizes[0] < 64 && sizes[3] - sizes[1] < 512,
        "{said}"
    );
}

#[test]
fn with_sched_a_task_has_the_instructions_that_perf_counts() {
    let _lab = Lab::new();
    let rival = "sh -c \"while :; do :; done\"";
    // perf leaves out the million instructions of the exec and the exit.
    let task = "bash -c \"for ((i = 0; i < 20000; i++)); do :; done\"";
    let work = format!("{rival} & perf stat -x, -o counted -e instructions {task}; kill $!");
    shell(&format!(
        "cd /tmp; metctl record --rate 1 --sched -e instructions sh -c '{work}'"
    ));

    let (mut own, mut since_switch, mut switches) = (0, 0, 0);
    for record in Trace::parse(&shell("metctl report --text /tmp/met.trace")).0 {
        if record.event == "mp_pmu" {
            since_switch += record.values()[0].unwrap();
        } else if record.event == "sched_switch" {
            if record.get("prev_comm") == "bash" {
                (own, switches) = (own + since_switch, switches + 1);
            }
            since_switch = 0;
        }
    }
    let counted = read("/tmp/counted");
    let counted = counted.lines().last().unwrap().split(',').next().unwrap();
    assert_near(own, counted.parse().unwrap(), 1);
    assert!(switches > 5, "{switches}");
}
