// SPDX-License-Identifier: GPL-2.0

//! What needs a boot of its own: the first use of ftrace, and what leaves a mark on the kernel.

use guest::{
    lab::try_rmmod,
    met::{record, set},
    system::{read, sleep_ms, write},
    Driver, Lab, Tracer,
};

#[test]
fn run_keeps_all_its_samples() {
    let lab = Lab::new();
    assert!(read(Tracer::top().path("buffer_size_kb")).contains("expanded"));
    set("dsu", "l3d_cache");
    set("run", 1);
    lab.pmu("dsu_0").inject(0x2b, 7);
    sleep_ms(10_000);
    set("run", 0);
    let samples = Tracer::top().read().samples("dsu_0");
    assert_eq!((samples.sums(), samples.count() / 100), (vec![7], 100));
}

/// The kernel never frees such a trigger, which the debug kernels would call a leak.
#[test]
fn unloading_with_a_trigger_left_is_clean() {
    let lab = Lab::new();
    set("ddr", "reads");
    for event in ["met_tracks/tracing_mark_write", "met/mp_ddr"] {
        write(
            Tracer::top().path(&format!("events/{event}/trigger")),
            "traceoff",
        );
    }
    set("ddr", "");
    assert_eq!(try_rmmod("met"), Ok(()));
    lab.load(Driver::Met);
    write(Tracer::top().path("tracing_on"), 1);
    set("ddr", "reads");
    assert!(record(|| sleep_ms(10)).of("mp_ddr").count() >= 20);
}
