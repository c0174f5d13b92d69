// SPDX-License-Identifier: GPL-2.0

//! `metctl record` as a command: its file, its signals, and what it records beside counters.

use crate::assert_near;
use guest::{
    recorder::metctl_record,
    report::Report,
    system::{armed_timers, read, shell, try_shell},
    trace::{Trace, TOP},
    Lab, Tracer,
};
use std::{os::unix::process::CommandExt, process::Command};

const ACCESSES: &str = "dsu_0/l3d_cache";
const FILE: &str = "/tmp/met.trace";
const RATE: u64 = 100_000_000;

#[test]
fn the_file_says_what_was_recorded_and_goes_through_a_pipe() {
    let _lab = Lab::new();
    let arguments = "-e dsu/event=0x2a,name=misses/,cycles -C 1,3 -o - sh -c 'echo hello; board inject dsu_1 0x2a 5'";
    let messages = shell(&format!("metctl record {arguments} | cat >/out/pipe.met"));
    assert!(messages.starts_with("hello\n"), "{messages}");
    let report = Report::of("/out/pipe.met");
    assert_eq!(report.total("dsu_1/misses"), 5);
    let mut names: Vec<_> = report
        .list("counters")
        .iter()
        .map(|it| it["name"].as_str().unwrap())
        .collect();
    names.sort();
    assert_eq!(
        names,
        [
            "cpu1/cpu_cycles",
            "cpu3/cpu_cycles",
            "dsu_0/misses",
            "dsu_1/misses"
        ]
    );

    let info = &report.0["recording"];
    assert_eq!(info["command"][0], "sh");
    assert_eq!(info["kernel"], read("/proc/sys/kernel/osrelease"));
    assert_eq!(info["board"], "linux,dummy-virt");
    assert!(info["cpus"][3]["midr"].as_str().unwrap().starts_with("0x"));
    assert_eq!(
        [&info["events"][1]["pmu"], &info["events"][1]["event"]],
        ["dsu_1", "l3d_cache_refill"]
    );
}

#[test]
fn after_a_kill_or_a_full_disk_all_but_the_last_second_opens() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    metctl_record("-e dsu/l3d_cache/ sh -c 'sleep 3; kill -KILL $PPID'");
    assert_eq!(armed_timers(), 0);
    shell("mkdir /tmp/small; mount -t tmpfs -o size=64k none /tmp/small");
    let messages = metctl_record("-e dsu/l3d_cache/ -o small/full sh -c 'sleep 5; echo ended'");
    assert!(
        messages.ends_with("No space left on device (os error 28)\nended\nstatus 1\n"),
        "{messages}"
    );
    for (file, min_seconds) in [(FILE, 2.0), ("/tmp/small/full", 1.5)] {
        let report = Report::of(file);
        report.assert_rate(ACCESSES, RATE);
        assert!(report.0["seconds"].as_f64() > Some(min_seconds), "{report}");
        assert!(
            report.is_incomplete() && report.says("cut short"),
            "{report}"
        );
    }
    shell("umount /tmp/small");
}

#[test]
fn signals_and_a_closed_pipe_are_treated_as_by_perf_stat() {
    let _lab = Lab::new();
    let nohup = "trap '' HUP; metctl record -o /tmp/h -e cycles sh -c 'kill -HUP $$ $PPID; sleep 0.1; echo lived'";
    assert!(shell(nohup).starts_with("lived"));

    // As a terminal does, this signals the whole group.
    let count = "trap 'echo got' INT; kill -INT 0; for i in 1 2 3 4 5; do sleep 0.05; done; exit 7";
    let mut group = Command::new("metctl");
    group.args(["record", "-o", FILE, "-e", "cycles", "sh", "-c", count]);
    let output = group.process_group(0).output().unwrap();
    assert_eq!(
        (&output.stdout[..], output.status.code()),
        (&b"got\n"[..], Some(7))
    );

    let messages = shell(
        "cd /tmp; metctl record -e cycles & sleep 0.2; kill -INT $!; wait $!; echo status $?",
    );
    assert!(
        messages.ends_with("nothing lost\nstatus 130\n") && !Report::of(FILE).is_incomplete(),
        "{messages}"
    );

    for (command, status) in [("sh -c 'sleep 2; exit 3'", 3), ("sleep 2", 1), ("", 1)] {
        let piped = format!("metctl record -o - -e cycles {command} | head -c 100 >/dev/null; echo status $PIPESTATUS");
        let messages = shell(&piped);
        assert!(
            messages.ends_with(&format!("Broken pipe (os error 32)\nstatus {status}\n")),
            "{messages}"
        );
    }
}

#[test]
fn a_command_that_cannot_start_costs_no_file() {
    let _lab = Lab::new();
    shell("mkdir /tmp/kept; cd /tmp/kept; echo precious >real; ln -s real latest");
    for _ in 0..2 {
        assert!(metctl_record("-o kept/latest -e cycles slep 1").ends_with("status 127\n"));
    }
    assert_eq!(
        shell("cd /tmp/kept; ls -A; cat real"),
        "latest\nreal\nprecious\n"
    );
    metctl_record("-o kept/latest -e cycles true");
    assert_eq!(
        shell("cd /tmp/kept; readlink latest; cat real.old"),
        "real\nprecious\n"
    );
    assert!(!Report::of("/tmp/kept/latest").is_incomplete());
}

#[test]
fn a_script_without_an_interpreter_line_and_a_tracepoint_glob_work_as_in_perf() {
    let _lab = Lab::new();
    shell("cd /tmp; echo 'echo $1; env true; exit 5' >plain-script; chmod +x plain-script");
    let messages = metctl_record("-e cycles --trace 'sched:sched_process_*' ./plain-script 'a b'");
    assert!(
        messages.starts_with("a b\n") && messages.ends_with("status 5\n"),
        "{messages}"
    );
    let text = shell("metctl report --text /tmp/met.trace");
    for event in ["sched_process_exec: ", "sched_process_exit: "] {
        assert!(text.contains(event), "{text}");
    }
    assert!(!text.contains("sched_switch: "), "{text}");
    assert!(metctl_record("-e cycles --trace 'sched:none*' true")
        .contains("there is no tracepoint 'sched:none*'"));
}

#[test]
fn markers_and_tracepoints_share_the_clock_whatever_other_tracers_do() {
    let (_lab, other) = (Lab::new(), Tracer::instance("other"));
    let _ = std::fs::write(other.path("options/copy_trace_marker"), "1");
    // As trace-cmd and other tools leave it.
    Tracer::top().clear();
    shell(&format!(
        "cd {TOP}; echo 0 >tracing_on; echo counter >trace_clock; echo raw >trace_options"
    ));
    let make_marker_command = |text: &str| format!("printf \"{text}\" >{TOP}/trace_marker");
    let work = [
        make_marker_command("B|1|phase"),
        "sleep 0.01; board inject dsu_0 0x2b 0x777; sleep 0.01".into(),
        make_marker_command("E|1"),
        make_marker_command("E|1"),
        make_marker_command("x\\n   <idle>-0       [000] ..... 1.0: mp_pmu: dsu_0: 5"),
    ];
    let messages = metctl_record(&format!(
        "-e dsu/l3d_cache/ --trace sched:sched_process_exec sh -c '{}'",
        work.join("; ")
    ));
    assert!(messages.starts_with("metctl: wrote"), "{messages}");
    assert_eq!(read(format!("{TOP}/tracing_on")), "0");
    shell(&format!(
        "cd {TOP}; echo 1 >tracing_on; echo noraw >trace_options"
    ));

    let trace = Trace::parse(&shell("metctl report --text /tmp/met.trace"));
    assert!(trace
        .0
        .windows(2)
        .all(|pair| pair[0].seconds <= pair[1].seconds + 1e-5));
    let is_relevant =
        |text: &str| text.contains('|') || text.contains("/board") || text == "dsu_0: 777";
    let timeline = trace
        .filter(|record| is_relevant(&record.text))
        .0
        .into_iter();
    let timeline: Vec<_> = timeline
        .map(|it| it.text.split(" pid=").next().unwrap().to_owned())
        .collect();
    assert_eq!(
        timeline,
        [
            "B|1|phase",
            "filename=/lab/board",
            "dsu_0: 777",
            "E|1",
            "E|1"
        ]
    );
    assert_eq!(
        Report::of_output("metctl report --text /tmp/met.trace").total(ACCESSES),
        0x777
    );
    assert!(metctl_record("-e cycles --trace sched:none true")
        .contains("there is no tracepoint 'sched:none'"));
}

#[test]
fn the_flight_recorder_keeps_what_led_up_to_a_spike() {
    let lab = Lab::new();
    lab.pmu("dsu_0").set_rate(0x2b, RATE);
    let work = "sh -c 'sleep 3; board inject dsu_0 0x2b 1000000; sleep 2; echo finished'";
    let options = "-e dsu/l3d_cache/ --last 1 --after 0.25 --stop-when";
    let messages = metctl_record(&format!("{options} 'l3d_cache>0.5G' {work}"));
    assert!(
        messages.contains("holds for dsu_0/l3d_cache")
            && messages.ends_with("lost\nfinished\nstatus 0\n"),
        "{messages}"
    );

    let report = Report::of(FILE);
    assert_near(report.total(ACCESSES), 101_000_000, 1);
    assert!(!report.is_incomplete(), "{report}");
    let table = shell("metctl report --csv --samples /tmp/met.trace | grep dsu_0");
    let spike = table
        .lines()
        .position(|row| row.split(',').nth(2).unwrap().len() == 7);
    assert_near(spike.unwrap(), 750, 1);

    let messages = metctl_record("-e dsu/l3d_cache/ --stop-when 'dsu_1/l3d_cache<1k'");
    assert!(
        messages.contains("holds for dsu_1/l3d_cache") && messages.ends_with("status 0\n"),
        "{messages}"
    );
    let typo = try_shell(&format!(
        "cd /tmp; metctl record {options} 'l3_cache>1' echo ran"
    ));
    assert_eq!(
        typo.unwrap_err(),
        "metctl: --stop-when: 'l3_cache' is not among the counters and metrics of this recording\n"
    );
}
