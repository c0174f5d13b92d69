// SPDX-License-Identifier: GPL-2.0

//! What `metctl report` says of recordings as people make them.

use crate::assert_near;
use guest::{
    met::{record, set},
    report::Report,
    system::{read, shell, sleep_ms, suspend, try_shell, write},
    trace::TOP,
    Lab, Tracer,
};

const ACCESSES: &str = "dsu_0/l3d_cache";
const RATE: u64 = 100_000_000;

fn steady_board() -> Lab {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    set("dsu", "l3d_cache");
    lab
}

/// Hides the kernel's symbols, on which each run of trace-cmd spends seconds of emulation.
struct NoSymbols;

impl NoSymbols {
    fn new() -> Self {
        shell("mount --bind /dev/null /proc/kallsyms");
        Self
    }
}

impl Drop for NoSymbols {
    fn drop(&mut self) {
        shell("umount /proc/kallsyms");
    }
}

fn report(tracer: &Tracer) -> Report {
    Report::of(&tracer.path("trace"))
}

/// The lengths of the holes on `dsu_0`, in milliseconds.
fn holes(report: &Report) -> Vec<i64> {
    let holes = report.list("holes").iter();
    holes
        .filter(|hole| hole["pmu"] == "dsu_0")
        .map(|hole| (hole["seconds"].as_f64().unwrap() * 1e3).round() as i64)
        .collect()
}

#[test]
fn the_time_between_two_runs_and_a_pause_are_holes() {
    let (_lab, top) = (steady_board(), Tracer::top());
    for switch in ["/sys/kernel/met/run".into(), top.path("tracing_on")] {
        record(|| {
            sleep_ms(50);
            write(&switch, 0);
            sleep_ms(2000);
            write(&switch, 1);
            sleep_ms(50);
        });
        let report = report(&top);
        report.assert_rate(ACCESSES, RATE);
        assert!(
            report.is_incomplete() && holes(&report).len() == 1,
            "{report}"
        );
        assert_near(holes(&report)[0], 2000, 2);
    }
}

#[test]
fn a_pause_that_costs_one_line_is_seen() {
    let (lab, top) = (Lab::new(), Tracer::top());
    set("dsu", "l3d_cache");
    set("sample_rate", 10);
    record(|| {
        sleep_ms(300);
        write(top.path("tracing_on"), 0);
        lab.pmu("dsu_0").inject(0x2b, 5);
        set("flush", 1);
        write(top.path("tracing_on"), 1);
        sleep_ms(300);
    });
    assert_eq!(holes(&report(&top)).len(), 1);
}

#[test]
fn filters_leave_holes_and_true_rates() {
    let (_lab, top) = (steady_board(), Tracer::top());
    let work = "for round in 1 2 3; do for ((i = 0; i < 1000; i++)); do :; done; sleep 0.2; done";
    shell(&format!(
        "cd /tmp; taskset 1 trace-cmd record -e met -F bash -c '{work}'"
    ));
    let by_task = Report::of("/tmp/trace.dat");

    write(top.path("events/met/mp_dsu/filter"), "common_pid != 0");
    record(|| _ = shell(&format!("taskset 1 bash -c '{work}'")));
    write(top.path("events/met/mp_dsu/filter"), 0);
    for report in [by_task, report(&top)] {
        report.assert_rate(ACCESSES, RATE);
        let long = holes(&report).into_iter().filter(|&length| length > 150);
        assert!(long.count() >= 2, "{report}");
    }
}

#[test]
fn a_suspend_draws_no_peak() {
    let _lab = steady_board();
    let tracks = Tracer::instance("tracks");
    set("sample_rate", 100);
    tracks.enable("met_tracks", true);
    record(|| {
        sleep_ms(100);
        suspend("s2idle");
        sleep_ms(100);
    });
    let report = report(&Tracer::top());
    report.assert_rate(ACCESSES, RATE);
    assert!(
        report.total(ACCESSES) > RATE && !report.is_incomplete(),
        "{report}"
    );
    let rates = tracks.read().track(ACCESSES);
    assert!(rates.len() > 15);
    (rates.into_iter()).for_each(|rate| assert_near(rate, RATE as i64, 5));
}

#[test]
fn two_devices_on_one_pmu_stay_apart() {
    let lab = Lab::new();
    set("dsu", "l3d_cache");
    set("new_device", "second dsu_0");
    set("second", "l3d_cache");
    record(|| lab.pmu("dsu_0").inject(0x2b, 1000));
    let both = report(&Tracer::top());
    let mut counters = both.list("counters").iter();
    let second =
        counters.find_map(|it| it["name"].as_str().filter(|it| it.contains("0/l3d_cache@")));
    assert_eq!(
        [ACCESSES, second.unwrap()].map(|name| both.total(name)),
        [1000, 1000]
    );

    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    lab.pmu("dsu_0").set_rate(0x2a, RATE / 10);
    set("second", "l3d_cache_refill");
    record(|| sleep_ms(200));
    let both = report(&Tracer::top());
    both.assert_rate("dsu_0/l3d_cache_refill", RATE / 10);
    let ratio = both.list("derived")[0]["value"].as_f64().unwrap();
    assert!((ratio - 10.0).abs() < 0.1, "{both}");
}

#[test]
fn a_wrapped_buffer_keeps_counts_under_their_own_names() {
    let (_lab, small) = (steady_board(), Tracer::instance("small"));
    write(small.path("buffer_size_kb"), 16);
    small.enable("met", true);
    sleep_ms(950);
    set("dsu", "l3d_cache_refill");
    sleep_ms(100);
    small.enable("met", false);
    let report = report(&small);
    report.assert_rate(ACCESSES, RATE);
    assert!(report.total("dsu_0/l3d_cache_refill") == 0 && report.is_incomplete());
}

#[test]
fn beside_another_tracer_a_short_run_has_its_header_and_just_its_own_counts() {
    let lab = Lab::new();
    set("dsu", "l3d_cache");
    set("sample_rate", 10);
    Tracer::instance("other").enable("met", true);
    sleep_ms(150);
    lab.pmu("dsu_0").inject(0x2b, 1000);
    record(|| lab.pmu("dsu_0").inject(0x2b, 7));
    let own = report(&Tracer::top());
    assert!(own.total(ACCESSES) == 7 && !own.is_incomplete(), "{own}");

    set("sample_rate", 1000);
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    for command in [
        "trace-cmd record -e met sleep 0.01 >/dev/null 2>&1 && cat trace.dat",
        "perf record -q -a -e 'met:*' sleep 0.01 && perf script",
    ] {
        Report::of_output(command).assert_rate(ACCESSES, RATE);
    }
}

#[test]
fn markers_and_task_names_stay_text() {
    let (lab, top) = (Lab::new(), Tracer::top());
    set("dsu", "l3d_cache");
    let sample = |time| format!("saw\n  x-1 [000] ..... {time}: mp_dsu: dsu_0: ffff\n");
    for text in [
        "step 1\nnow mp_dsu: starts\n".into(),
        sample("1.0"),
        sample("99999.000000"),
    ] {
        record(|| {
            lab.pmu("dsu_0").inject(0x2b, 7);
            write(top.path("trace_marker"), &text);
            shell("printf '1 [0] 1:mp_dsu:' >/proc/$$/comm; echo 1 >/sys/kernel/met/flush; sleep 0.01");
        });
        let report = report(&top);
        assert!(
            report.total(ACCESSES) == 7 && !report.is_incomplete(),
            "{report}"
        );
    }
}

#[test]
fn every_clock_gives_the_same_rates() {
    let _quick = NoSymbols::new();
    let _lab = steady_board();
    for clock in read(format!("{TOP}/trace_clock")).split(' ') {
        let clock = clock.trim_matches(['[', ']']);
        let tracer = Tracer::instance(clock);
        write(tracer.path("trace_clock"), clock);
        tracer.enable("met", true);
        sleep_ms(50);
        tracer.enable("met", false);
        shell(&format!(
            "cd /tmp; trace-cmd record -C {clock} -e met sleep 0.05"
        ));
        for report in [report(&tracer), Report::of("/tmp/trace.dat")] {
            report.assert_rate(ACCESSES, RATE);
            let seconds = report.0["seconds"].as_f64().unwrap();
            let counted = report.total(ACCESSES) as f64 / RATE as f64;
            assert!(
                (seconds - counted).abs() < 0.005 && !report.is_incomplete(),
                "{clock}: {report}"
            );
        }
    }
}

#[test]
fn every_form_of_output_gives_the_same_figures() {
    let _quick = NoSymbols::new();
    let (_lab, tracer) = (steady_board(), Tracer::instance("forms"));
    tracer.enable("met", true);
    shell("cd /tmp; trace-cmd record -e met -e sched_switch sleep 0.05");
    tracer.enable("met", false);

    let mut forms = Vec::new();
    for option in [
        "",
        "-N",
        "-t",
        "-l",
        "-R",
        "-r met",
        "--ts-diff",
        "--align-ts",
        "-w",
        "--boundary",
    ] {
        forms.push((
            "/tmp/trace.dat".into(),
            format!("trace-cmd report {option} 2>/dev/null"),
        ));
    }
    let (trace, options) = (tracer.path("trace"), tracer.path("trace_options"));
    for option in ["latency-format", "record-tgid", "fields", "irq-info"] {
        if read(&options).contains(option) {
            let show = format!("echo {option} >{options}; cat {trace}; echo no{option} >{options}");
            forms.push((trace.clone(), show));
        }
    }
    forms.push((trace.clone(), format!("gzip <{trace}")));
    for (file, command) in forms {
        let form = Report::of_output(&command);
        form.assert_rate(ACCESSES, RATE);
        let figures = (form.total(ACCESSES), form.is_incomplete());
        assert_eq!(
            figures,
            (Report::of(&file).total(ACCESSES), false),
            "{command}: {form}"
        );
    }
}

#[test]
fn a_trace_dat_with_two_buffers_counts_once_and_a_faulty_one_says_why() {
    let _lab = steady_board();
    shell("cd /tmp; trace-cmd record -e met -B second -e met sleep 0.2");
    let report = Report::of("/tmp/trace.dat");
    report.assert_rate(ACCESSES, RATE);
    assert_near(report.total(ACCESSES), RATE as i64 / 5, 10);
    assert!(report.says("Several buffers"), "{report}");

    let cut =
        "head -c $(($(wc -c <trace.dat) * 99 / 100)) trace.dat >cut.dat; metctl report cut.dat";
    let empty = "echo >/sys/kernel/met/dsu; trace-cmd record -e met true; metctl report trace.dat";
    for (command, cause) in [(cut, "it is cut off"), (empty, "it has no samples")] {
        let error = try_shell(&format!("cd /tmp; {command}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_trace_of_tracks_gives_rates_and_estimates() {
    let (lab, tracer) = (steady_board(), Tracer::instance("tracks"));
    tracer.enable("met_tracks", true);
    sleep_ms(50);
    write(tracer.path("tracing_on"), 0);
    sleep_ms(500);
    write(tracer.path("tracing_on"), 1);
    sleep_ms(50);
    let steady = report(&tracer);
    steady.assert_rate(ACCESSES, RATE);
    assert!(
        steady.says("estimates") && holes(&steady).len() == 1,
        "{steady}"
    );

    for rate in [11 * RATE, RATE] {
        lab.pmu("dsu_0").set_rate(0x2b, rate);
        sleep_ms(10);
    }
    let peak = report(&tracer).counter(ACCESSES)["peak_rate"].as_f64();
    assert_near(peak.unwrap() as i64, 1_100_000_000, 5);
}

/// The `metctl` suite gives the result to Perfetto's trace processor.
#[test]
fn markers_are_exported() {
    let _lab = steady_board();
    let mark = format!(
        "echo \"B|$$|phase\" >{TOP}/trace_marker; sleep 0.02; echo \"E|$$\" >{TOP}/trace_marker"
    );
    shell(&format!("cd /tmp; trace-cmd record -e met sh -c '{mark}'"));
    shell("metctl report /tmp/trace.dat --perfetto /out/markers.pftrace");
    // A slice's begin event ends with its name: field 23 of TrackEvent, with a length of 5.
    let name_field = b"\xba\x01\x05phase";
    let trace = std::fs::read("/out/markers.pftrace").unwrap();
    let begin_events = trace.array_windows().filter(|&bytes| bytes == name_field);
    assert_eq!(begin_events.count(), 1);
}

#[test]
fn a_run_is_whole_wherever_in_a_period_it_starts_and_stops() {
    let _lab = Lab::new();
    set("dsu", "l3d_cache");
    // At this rate a tick falls between the enabling of any two events.
    set("sample_rate", 50_000);
    for _ in 0..20 {
        let trace = record(|| sleep_ms(1));
        assert_eq!(trace.0[0].event, "met_header");
        let report = report(&Tracer::top());
        assert!(!report.is_incomplete(), "{report}");
    }
}
