// SPDX-License-Identifier: GPL-2.0

//! The `met_tracks` system.

use crate::assert_near;
use guest::{
    met::set,
    system::{read, set_online, shell, sleep_ms, write},
    Lab, Tracer,
};

#[test]
fn tracks_carry_rates_and_gaps() {
    let lab = Lab::new();
    let (pmu, tracer) = (lab.pmu("dsu_1"), Tracer::top());
    pmu.set_rate(0x2b, 250_000_000);
    set("dsu", "l3d_cache,l3d_cache_wb/label=evictions");
    set("cpu", "1:cpu_cycles");
    tracer.enable("met_tracks", true);
    sleep_ms(20);
    pmu.reset();
    // Neither a change of rate nor a move draws a spike.
    set("sample_rate", 200);
    set_online([2], false);
    sleep_ms(20);

    let trace = tracer.read();
    let rates = trace.track("dsu_1/l3d_cache");
    assert!(rates.len() >= 20);
    rates
        .into_iter()
        .for_each(|rate| assert_near(rate, 250_000_000, 1));
    assert!(
        trace.track("dsu_1/evictions").iter().all(|&rate| rate == 0)
            && !trace.track("cpu1/cpu_cycles").is_empty()
    );
    assert_eq!(
        (trace.track("dsu_1/gap"), trace.track("dsu_0/gap")),
        (vec![1, 0], vec![])
    );
}

#[test]
fn a_trigger_stops_the_trace_at_a_threshold() {
    let lab = Lab::new();
    let (pmu, tracer) = (lab.pmu("ddr_0"), Tracer::top());
    let trigger = tracer.path("events/met_tracks/tracing_mark_write/trigger");
    pmu.set_rate(101, 10_000_000);
    pmu.set_rate(100, 900_000_000);
    set("ddr", "reads,writes");
    // A line is stamped a little after its reading, which a long period makes negligible.
    set("sample_rate", 100);
    tracer.enable("met_tracks", true);
    write(
        &trigger,
        r#"traceoff if track_name == "ddr_0/reads" && counter_value > 50000000"#,
    );

    sleep_ms(500);
    let before = read(tracer.path("tracing_on"));
    pmu.inject(101, 10_000_000);
    sleep_ms(50);
    write(&trigger, "!traceoff");

    assert_eq!([before, read(tracer.path("tracing_on"))], ["1", "0"]);
    let trace = tracer.read();
    let (last, mut rates) = (trace.0.last().unwrap(), trace.track("ddr_0/reads"));
    assert!(last.text.starts_with("C|0|ddr_0/reads|"), "{last:?}");
    // The burst on top of the steady rate. Its tick may be late, and the rate is then lower.
    let lines = trace.filter(|record| record.text.starts_with("C|0|ddr_0/reads|"));
    let interval = last.seconds - lines.0[lines.count() - 2].seconds;
    assert_near(rates.pop().unwrap(), (1e7 + 1e7 / interval) as i64, 3);
    assert!(
        rates.len() >= 40 && rates.iter().all(|&rate| rate < 20_000_000),
        "{rates:?}"
    );
}

/// The `perfetto` suite gives these recordings to Perfetto's trace processor.
#[test]
fn recordings_with_scheduler_events_are_made() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, 120_000_000);
    lab.pmu("ddr_1").set_rate(101, 18_000_000);
    set("dsu", "l3d_cache");
    set("ddr", "reads");
    shell("cd /tmp; trace-cmd record -e met_tracks -e sched_switch sleep 0.1 && trace-cmd report -N > /out/trace-cmd.txt");

    let tracer = Tracer::instance("perfetto");
    ["met_tracks", "sched/sched_switch"]
        .iter()
        .for_each(|events| tracer.enable(events, true));
    shell(&format!(
        "sleep 0.1; echo 0 > {}; cat {} > /out/tracefs.txt",
        tracer.path("tracing_on"),
        tracer.path("trace")
    ));
    for file in ["/out/trace-cmd.txt", "/out/tracefs.txt"] {
        assert!(read(file).matches("C|0|ddr_1/reads|").count() >= 100);
    }
}
