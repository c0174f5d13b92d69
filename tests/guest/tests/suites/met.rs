// SPDX-License-Identifier: GPL-2.0

//! The tree and the sampler.

use crate::assert_near;
use guest::{
    met::{get, record, refused, set, stat},
    perf::tracepoint,
    system::{armed_timers, list, shell, sleep_ms, write},
    trace::Trace,
    Event, Lab, Tracer,
};
use models::control::Command;

fn is_sampling(lab: &Lab) -> bool {
    lab.pmu("dsu_0").ask(Command::ActiveCounters) > 0
}

#[test]
fn the_tree_starts_out_as_documented() {
    let lab = Lab::new();
    assert_eq!(
        get("devices"),
        "pmu/dsu:1\npmu/ddr:1\npmu/l3c:1\npmu/hha:1\npmu/ddrc:1\npmu/cpu:1"
    );
    assert_eq!(
        list("/sys/kernel/met/pmu/dsu"),
        [
            "argu",
            "header",
            "help",
            "mode",
            "perf_type",
            "polling_ms",
            "stats"
        ]
    );
    let files = [
        "run",
        "sample_rate",
        "ver",
        "last_error",
        "dsu",
        "pmu/dsu/argu",
        "pmu/dsu/mode",
        "pmu/dsu/polling_ms",
        "pmu/dsu/header",
    ];
    assert_eq!(
        files.map(get),
        [
            "-1",
            "1000",
            env!("CARGO_PKG_VERSION"),
            "ok",
            "",
            "0",
            "0",
            "0",
            ""
        ]
    );
    assert_eq!(get("pmu/dsu/stats"), "samples=0 missed=0 gaps=0 active=0");
    assert_eq!(
        [get("pmu/ddr/perf_type"), get("pmu/hha/perf_type")],
        [lab.pmu("ddr_0").perf_type().to_string(), "-1".into()]
    );

    for (device, event, counters) in [("dsu", "l3d_cache 0x2b", 7), ("ddr", "reads 0x65", 10)] {
        let help = get(&format!("pmu/{device}/help"));
        assert!(
            help.starts_with(&format!("  --{device}=EVENT"))
                && help.contains(&format!("    {event}\n")),
            "{help}"
        );
        assert!(help.ends_with(&format!("counters: {counters}")), "{help}");
    }
}

#[test]
fn a_met_style_run_works_twice_in_a_row() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    for (first, second) in [(0x2a, 0x2b), (0x19, 0x11)] {
        Tracer::top().clear();
        set("pmu/dsu/argu", format!("{first:#x}"));
        set("pmu/dsu/argu", format!("{second:#x},{first}"));
        set("pmu/dsu/mode", 1);
        set("sample_rate", 500);
        set("run", 1);
        pmu.inject(first, 11);
        sleep_ms(100);
        pmu.inject(second, 22);
        assert_eq!([get("run"), get("pmu/dsu/argu")], ["1", "0"]);
        set("run", 0);

        let header = format!("# mp_dsu: pmu_value1, ...\nmet-info [000] 0.0: met_dsu_pmu_header: DSU,{first:#x},{second:#x}");
        assert_eq!([get("run"), get("pmu/dsu/header")], ["0", &header]);
        let samples = Tracer::top().read().samples("dsu_0");
        assert_eq!(samples.sums(), [11, 22]);
        assert_near(samples.count(), 55, 20);
        assert!(stat("dsu", "samples") >= 2 * samples.count() as u64 - 2 && !is_sampling(&lab));

        set("run", -1);
        assert_eq!(
            [get("run"), get("dsu"), get("pmu/dsu/mode")],
            ["-1", "", "0"]
        );
    }
}

#[test]
fn argu_starts_afresh_only_after_a_stopped_runs_header_was_read() {
    let _lab = Lab::new();
    set("pmu/dsu/argu", "0x2a");
    get("pmu/dsu/header");
    set("pmu/dsu/argu", "0x2b");
    record(|| assert!(get("pmu/dsu/header").ends_with("0x2a,0x2b") && get("run") == "1"));
    set("pmu/dsu/argu", "0x2c");
    assert_eq!(get("dsu"), "0x2a,0x2b,0x2c");

    record(|| {});
    get("pmu/dsu/header");
    refused("pmu/dsu/argu", "nonsense");
    assert_eq!([get("pmu/dsu/argu"), get("dsu")], ["-1", "0x2a,0x2b,0x2c"]);
    set("pmu/dsu/argu", "0x19");
    set("pmu/dsu/argu", "0x11");
    assert_eq!([get("pmu/dsu/argu"), get("dsu")], ["0", "0x19,0x11"]);
}

#[test]
fn sampling_runs_just_while_there_is_a_selection_and_a_listener() {
    let lab = Lab::new();
    let instance = Tracer::instance("other");
    instance.enable("met/mp_dsu", true);
    assert!(!is_sampling(&lab));
    set("dsu", "l3d_cache");
    assert!(is_sampling(&lab));
    set("pmu/dsu/mode", 0);
    assert!(!is_sampling(&lab) && get("dsu") == "l3d_cache" && get("pmu/dsu/header").is_empty());
    set("pmu/dsu/mode", 1);

    let through_perf = Event::open_raw(tracepoint("met/mp_dsu"), -1, 0, None).unwrap();
    instance.enable("met/mp_dsu", false);
    sleep_ms(20);
    assert!(is_sampling(&lab) && through_perf.count() >= 19);
    drop(through_perf);
    sleep_ms(200);
    assert!(!is_sampling(&lab) && armed_timers() == 0);
}

#[test]
fn one_timer_serves_all_devices_of_a_cpu() {
    let _lab = Lab::new();
    set("dsu", "l3d_cache");
    set("ddr", "reads");
    // A poll timer for each of four PMUs, and a sampling timer on CPUs 0 and 2.
    record(|| assert_eq!(armed_timers(), 4 + 2));
}

#[test]
fn perf_record_can_be_the_tracer() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, 0x1000 * 1000);
    set("dsu", "l3d_cache");
    let script = shell("cd /tmp; perf record -q -o perf.data -a -e met:mp_dsu -e met:met_header sleep 0.05 && perf script");
    assert!(
        script.matches("met:mp_dsu: dsu_0: ").count() >= 50 && script.contains("events=l3d_cache"),
        "{script}"
    );
}

#[test]
fn a_recording_names_its_columns_first_after_changes_and_every_second() {
    let _lab = Lab::new();
    set("ddr", "reads,0x64");
    let report =
        shell("cd /tmp; trace-cmd record -e met sleep 0.01 >/dev/null 2>&1 && trace-cmd report");
    assert_eq!(
        Trace::parse(&report).0[0]
            .text
            .split(" since_ns=")
            .next()
            .unwrap(),
        "device=ddr pmu=ddr_0 cpu=0 period_ns=1000000 events=reads,0x64 codes=0x65,0x64 \
         version=2 owner=ddr_0 prefixed=1"
    );

    let trace = record(|| {
        sleep_ms(2500);
        set("sample_rate", 100);
        sleep_ms(50);
        set("ddr", "writes");
        sleep_ms(50);
    });
    let mut lines = trace.filter(|record| record.text.contains("ddr_0"));
    assert_eq!(lines.0[0].event, "met_header");
    // Headers are disabled last, so one can still announce a line that is not recorded.
    let last = lines.0.iter().rposition(|record| record.event == "mp_ddr");
    lines.0.truncate(last.unwrap());
    let headers = lines.filter(|record| record.get("after") == "0");
    let described: Vec<_> = headers
        .0
        .iter()
        .map(|header| (header.get("period_ns"), header.get("events")))
        .collect();
    let first = ("1000000", "reads,0x64");
    let (repeats, changes) = described.split_at(described.len() - 2);
    // A slow kernel also ticks between the events that `run` enables, each of which asks anew.
    assert!(
        (3..12).contains(&repeats.len()) && repeats.iter().all(|&header| header == first),
        "{headers:?}"
    );
    assert!(headers
        .0
        .windows(2)
        .all(|pair| pair[1].seconds - pair[0].seconds < 1.01));
    assert_eq!(
        changes,
        [("10000000", "reads,0x64"), ("10000000", "writes")]
    );
}

#[test]
fn all_pmus_sample_at_the_multiples_of_the_period() {
    let _lab = Lab::new();
    let tracer = Tracer::instance("monotonic");
    write(tracer.path("trace_clock"), "mono");
    set("sample_rate", 20);
    set("dsu", "l3d_cache");
    tracer.enable("met", true);
    sleep_ms(17);
    set("ddr", "reads");
    sleep_ms(500);
    for pmu in ["dsu_0", "dsu_1", "ddr_0", "ddr_1"] {
        let lines = tracer.read().samples(pmu).0;
        let is_on_time = lines.iter().all(|line| line.seconds % 0.05 < 0.002);
        assert!(lines.len() >= 9 && is_on_time, "{lines:?}");
    }
}

#[test]
fn selection_and_rate_change_without_losing_a_count() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    set("dsu", "l3d_cache");
    let trace = record(|| {
        pmu.set_rate(0x2b, 1_000_000_000);
        for (round, selection) in ["l3d_cache,cycles", "0x2b,0x2a,0x19", "l3d_cache"]
            .into_iter()
            .enumerate()
        {
            sleep_ms(5);
            set("dsu", selection);
            set("sample_rate", 300 + 1000 * round);
        }
        pmu.set_rate(0x2b, 0);
    });
    assert_eq!(trace.samples("dsu_0").sums()[0], pmu.total(0x2b));
    assert_eq!(
        (
            trace.of("met_gap").count(),
            pmu.ask(Command::ActiveCounters)
        ),
        (0, 0)
    );
}

#[test]
fn flush_samples_for_every_tracer_and_a_rate_of_zero_never_does() {
    let lab = Lab::new();
    let (pmu, other) = (lab.pmu("dsu_1"), Tracer::instance("other"));
    set("sample_rate", 0);
    set("dsu", "l3d_cache,l3d_cache_wb");
    other.enable("met", true);
    let trace = record(|| {
        pmu.inject(0x2b, 0x1a2b);
        sleep_ms(100);
        set("flush", 1);
        pmu.inject(0x2c, 0x3f);
    });
    // What was counted before the run goes to the other tracer alone.
    for (trace, first) in [(trace, 1), (other.read(), 0)] {
        let lines: Vec<_> = trace
            .samples("dsu_1")
            .0
            .into_iter()
            .map(|record| record.text)
            .collect();
        assert_eq!(
            lines,
            ["dsu_1: 0,0", "dsu_1: 1a2b,0", "dsu_1: 0,3f"][first..]
        );
    }
}

#[test]
fn polling_ms_slows_one_device_down() {
    let _lab = Lab::new();
    set("sample_rate", 400);
    set("dsu", "cycles");
    set("ddr", "reads");
    // ceil(11 * 400 / 1000) is every fifth tick.
    set("pmu/ddr/polling_ms", 11);
    let trace = record(|| sleep_ms(2000));
    assert_near(trace.of("mp_dsu").samples("dsu_0").count(), 800, 5);
    assert_near(trace.of("mp_ddr").samples("ddr_0").count(), 160, 5);
}

#[test]
fn the_sampler_displaces_flexible_events() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    let (events, flexible) = (pmu.kind().events(), Event::open(pmu, 0x500));
    let trace = guest::met::record_on(pmu, &events[..6], || sleep_ms(100));
    let reading = flexible.read();
    assert!(
        reading.enabled - reading.running >= 100_000_000
            && !trace.samples("dsu_0").has_missing_values()
    );
}

#[test]
fn without_a_counter_run_fails_and_a_recording_says_why() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    assert_eq!(
        refused("run", "1"),
        (libc::EINVAL, "no device has a selection and mode 1".into())
    );

    let pinned: Vec<_> = pmu.kind().events()[..6]
        .iter()
        .map(|&event| Event::pinned(pmu, event))
        .collect();
    set("dsu", "cycles,0x500");
    let (errno, cause) = refused("run", "1");
    assert_eq!(
        (errno, cause.as_str()),
        (
            libc::EBUSY,
            "dsu: dsu_0: '0x500' finds no counter free beside the other events"
        )
    );
    assert_eq!(
        (get("run"), lab.pmu("dsu_1").ask(Command::ActiveCounters)),
        ("-1".into(), 0)
    );
    assert_eq!(
        guest::system::read(Tracer::top().path("events/met/enable")),
        "0"
    );

    Tracer::top().enable("met", true);
    pmu.inject(0x11, 5);
    sleep_ms(20);
    drop(pinned);
    sleep_ms(1500);
    pmu.inject(0x500, 9);
    sleep_ms(5);
    let trace = Tracer::top().read();
    assert_eq!(
        (trace.gaps("dsu_0"), trace.samples("dsu_0").sums()),
        (vec!["no_counter".into()], vec![5, 9])
    );
    assert!(trace
        .samples("dsu_0")
        .0
        .iter()
        .all(|record| record.values().len() == 2 && record.values()[0].is_some()));
    assert_eq!(stat("dsu", "gaps"), 1);
}

#[test]
fn run_notices_when_something_else_disables_its_events() {
    let lab = Lab::new();
    set("dsu", "cycles");
    for (round, has_company) in [(1, false), (2, true)] {
        if has_company {
            Tracer::instance("other").enable("met", true);
        }
        set("run", 1);
        std::fs::write(Tracer::top().path("set_event"), "sched_switch\n").unwrap();
        assert_eq!((get("run"), is_sampling(&lab)), ("0".into(), has_company));
        assert_eq!(
            lab.log("something else disabled the trace events").len(),
            round
        );
        write(Tracer::top().path("events/enable"), 0);
    }
}
