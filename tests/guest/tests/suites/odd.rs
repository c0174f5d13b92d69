// SPDX-License-Identifier: GPL-2.0

//! A board with a DSU-120 that has no interrupt, two DSUs that share one, and mixed cores.

use crate::{assert_exact, assert_near};
use guest::{
    met::{get, record, set},
    situations,
    system::{read, shell, sleep_ms},
    Event, Lab,
};

#[test]
fn an_event_that_the_dsu_does_not_report_is_hidden_and_refused() {
    let lab = Lab::new();
    let (reduced, full) = (lab.pmu("dsu_0"), lab.pmu("dsu_1"));
    assert!(
        !reduced.path("events/memory_error").exists() && full.path("events/memory_error").exists()
    );
    assert_eq!(
        Event::try_open(reduced, 0x1a, None).err(),
        Some(libc::ENOENT)
    );
}

#[test]
fn without_a_cycle_counter_cycles_take_an_event_counter() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    let group = Event::group(pmu, &[0x11, 0x19, 0x1d, 0x29, 0x2a, 0x2b]);
    pmu.inject(0x11, 1 << 40);
    assert_eq!(group[0].group_counts(), [1 << 40, 0, 0, 0, 0, 0]);
    assert_eq!(
        Event::try_open(pmu, 0x2c, Some(&group[0])).err(),
        Some(libc::EINVAL)
    );
}

#[test]
fn clusters_that_share_an_interrupt_are_polled() {
    let lab = Lab::new();
    assert!(!read("/proc/interrupts").contains("met-dsu"));
    let _other = Event::open(lab.pmu("dsu_1"), 0x2a);
    lab.pmu("dsu_1").set_rate(0x2a, 20_000_000_000);
    assert_exact(
        &lab,
        [lab.pmu("dsu_1"), lab.pmu("dsu_2")],
        situations::top_rate,
    );
}

#[test]
fn the_cpu_device_spans_both_core_types() {
    let _lab = Lab::new();
    set("cpu", "0xff,inst_retired");
    let trace = record(|| sleep_ms(200));
    for (cpu, core) in (0..).zip(["a55", "a55", "a76", "a76"]) {
        let here = trace.filter(|record| record.cpu == cpu);
        assert_eq!(
            here.of("met_header").0[0].get("pmu"),
            format!("armv8_cortex_{core}")
        );
        assert_near(here.of("mp_cpu").count(), 205, 15);
        assert!(here.of("mp_cpu").sums().iter().all(|&sum| sum > 0));
    }
    assert_eq!(get("pmu/cpu/header").lines().count(), 5);
}

#[test]
fn events_that_were_opened_before_the_first_write_use_what_it_reveals() {
    let lab = Lab::new();
    let counts = shell(
        "perf stat -a -x, -e dsu_0/cycles/,dsu_0/l3d_cache/ -- \
         sh -c 'board inject dsu_0 0x11 5000000000; board inject dsu_0 0x2b 6000000000' 2>&1 | cut -d, -f1",
    );
    assert_eq!(counts, "5000000000\n6000000000\n");
    assert!(lab.pmu("dsu_0").path("events/l3d_cache_wb").exists());
}
