// SPDX-License-Identifier: GPL-2.0

//! metctl on a board with two little cores, a big one and a bigger one, with a PMU for each core type.

use crate::spelling::{assert_same_as_perf, counters, run_record};
use guest::{assert_near, report::Report, Lab};

#[test]
fn core_events_mean_what_they_mean_to_perf() {
    let _lab = Lab::new();
    assert_same_as_perf(&[
        "cpu-cycles,instructions:u",
        "inst_retired",
        "armv8_cortex_a55/cycles/,armv8_cortex_x1/inst_retired/",
        "armv8_cortex_a*/r8/",
        "instructions/cpu=armv8_cortex_a76/",
        "instructions/cpu=1-2/",
    ]);
}

/// perf takes the first core type alone.
#[test]
fn a_raw_code_is_for_every_core_type() {
    let _lab = Lab::new();
    run_record("-e r11 true").unwrap();
    assert_eq!(
        counters(),
        [0, 1, 2, 3].map(|cpu| format!("cpu{cpu}/cpu_cycles"))
    );
}

#[test]
fn every_cpu_is_counted_whatever_its_pmu_is_called() {
    let _lab = Lab::new();
    let spin = "sh -c 'i=0; while [ $((i += 1)) -lt 9999 ]; do :; done'";
    let work = [0, 1, 2, 3].map(|cpu| format!("taskset -c {cpu} {spin}\n"));
    std::fs::write("/tmp/work", work.concat()).unwrap();
    run_record("-e cycles,cpu/instructions/ sh work").unwrap();
    let names = |cpu| ["cpu_cycles", "inst_retired"].map(|event| format!("cpu{cpu}/{event}"));
    assert_eq!(counters(), [0, 1, 2, 3].map(names).concat());

    // A cycle of the emulated core is a nanosecond, unless it sleeps.
    let report = Report::of("/tmp/met.trace");
    for cpu in 0..4 {
        let rate = &report.counter(&format!("cpu{cpu}/cpu_cycles"))["peak_rate"];
        assert_near(rate.as_f64().unwrap() as i64, 1_000_000_000, 2);
        let instructions = report.total(&format!("cpu{cpu}/inst_retired"));
        assert!(instructions > 10_000_000, "{report}");
    }
}

#[test]
fn chosen_cpus_need_not_have_every_core_type() {
    let _lab = Lab::new();
    run_record("-e cycles --cpu 1,3 true").unwrap();
    assert_eq!(counters(), ["cpu1/cpu_cycles", "cpu3/cpu_cycles"]);
    for (arguments, cause) in [
        (
            "-e armv8_cortex_x1/cycles/ --cpu 0-2",
            "has no PMU on the CPUs",
        ),
        ("-e cycles --cpu 3-9", "a CPU that does not exist"),
    ] {
        let messages = run_record(&format!("{arguments} true")).unwrap_err();
        assert!(messages.contains(cause), "{messages}");
    }
}
