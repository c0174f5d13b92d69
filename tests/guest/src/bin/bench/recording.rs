// SPDX-License-Identifier: GPL-2.0

//! The recorders that users type, from the counter to the file.

use crate::{
    row,
    sampling::{busy_lab, count, dsu_events, elapsed, perf_events, rate, DDR_EVENTS},
    RUNS,
};
use guest::{
    met::{codes, set, stat},
    model::command,
    report::Report,
    system::shell,
    Driver, Lab,
};
use models::control::Command;
use std::{collections::BTreeMap, sync::Mutex};

const TRACE_CMD: &str = "trace-cmd record --compression none -e met";

const PERF_SAMPLES: &str =
    "perf report --stats | sed -n 's/.*SAMPLE events: *\\([0-9]*\\).*/\\1/p' | sed -n 1p";

/// Two tasks that switch to each other.
const PING_PONG: &str = "perf bench sched pipe -l";

/// The iterations of two workloads at 1 kHz, where they last about 0.2 and 1.1 seconds.
/// At higher rates they have three times as many ticks.
const ITERATIONS: [u64; 2] = [40_000_000, 240_000_000];

/// All that the board runs for a command, from the shell's fork on. The least of a few runs counts.
fn instructions(line: &str) -> f64 {
    let so_far = || command(Command::Instructions, 0, 0, 0);
    let run = |_| {
        shell("rm -f /tmp/*.dat* /tmp/met.trace*");
        let before = so_far();
        shell(&format!("cd /tmp; {line}"));
        (so_far() - before) as f64
    };
    (0..RUNS).map(run).fold(f64::MAX, f64::min)
}

/// What `recorder` adds to a workload for each of the `units` that it records, in instructions and
/// in bytes of `file`. What it does once drops out between the two workloads.
fn measure(
    recorder: &str,
    file: &str,
    workloads: [String; 2],
    units: impl Fn(usize) -> u64,
) -> [f64; 2] {
    static ALONE: Mutex<BTreeMap<String, f64>> = Mutex::new(BTreeMap::new());
    let [short, long] = [0, 1].map(|index| {
        let work = &workloads[index];
        let alone = *ALONE
            .lock()
            .unwrap()
            .entry(work.clone())
            .or_insert_with(|| instructions(work));
        let added = instructions(&format!("{recorder} {work}")) - alone;
        [
            added,
            count(&format!("wc -c <{file}")) as f64,
            units(index) as f64,
        ]
    });
    [0, 1].map(|at| (long[at] - short[at]) / (long[2] - short[2]))
}

/// `ticks` tells how many a recording has.
fn per_tick(recorder: &str, file: &str, ticks: impl Fn() -> u64) -> [f64; 2] {
    let lengths = ITERATIONS.map(|count| count * 1000 / (rate() / 3).max(1000));
    measure(
        recorder,
        file,
        lengths.map(|it| format!("bench work {it}")),
        |_| ticks(),
    )
}

/// The events of the DSU, and of as many DDR channels, as a group for each PMU.
pub fn groups(lab: &Lab, channels: usize) -> Vec<String> {
    let groups = lab
        .pmus
        .iter()
        .take(1 + channels)
        .map(|pmu| match pmu.is_dsu() {
            true => perf_events(&pmu.name(), &dsu_events(lab)),
            false => perf_events(&pmu.name(), &DDR_EVENTS),
        });
    groups.collect()
}

/// With its cheapest flags, and a group that the clock leads for each PMU.
fn perf_command(groups: &[String], has_sched: bool) -> String {
    let period = 1_000_000_000 / rate();
    let mut command = "perf record -q -o perf.data -B -N --synth=no -a".to_owned();
    for group in groups {
        command += &format!(" -e '{{cpu-clock/period={period}/,{group}}}:S'");
    }
    if has_sched {
        command += " -e '{sched:sched_switch,cycles,instructions}:S' -e sched:sched_waking";
    }
    command
}

pub fn perf_record(groups: &[String]) -> [f64; 2] {
    per_tick(&perf_command(groups, false), "perf.data", || {
        count(PERF_SAMPLES) / groups.len() as u64
    })
}

fn metctl_command(groups: &[String], has_sched: bool) -> String {
    let events = groups.join(",");
    let sched = if has_sched {
        ",cycles,instructions --sched"
    } else {
        ""
    };
    format!("metctl record --rate {} -e {events}{sched}", rate())
}

fn recorded_ticks() -> u64 {
    let seconds = Report::of("/tmp/met.trace").0["seconds"].as_f64();
    (seconds.unwrap() * rate() as f64) as u64
}

fn metctl_record(groups: &[String]) -> [f64; 2] {
    per_tick(&metctl_command(groups, false), "met.trace", recorded_ticks)
}

fn trace_cmd_record() -> [f64; 2] {
    per_tick(TRACE_CMD, "trace.dat", || stat("dsu", "samples"))
}

/// With the wake-up that goes with it, and the ticks meanwhile.
fn switch_cost(recorder: &str, file: &str) -> f64 {
    let loops = [500, 2500];
    measure(
        recorder,
        file,
        loops.map(|it| format!("{PING_PONG} {it}")),
        |index| 2 * loops[index],
    )[0]
}

pub fn against_perf() {
    let lab = busy_lab(&[Driver::Upstream]);
    let channels = lab.pmus.len() - 1;
    let cases = match channels {
        1 => vec![(0, "6 DSU".into(), 0.5), (1, "6 DSU + 10 DDR".into(), 0.3)],
        _ => vec![(channels, format!("6 DSU + {channels} x 10 DDR"), 0.3)],
    };
    let theirs = cases.iter().map(|case| perf_record(&groups(&lab, case.0)));
    let theirs: Vec<_> = theirs.collect();
    let their_switch = switch_cost(&perf_command(&groups(&lab, channels), true), "perf.data");
    drop(lab);

    let lab = busy_lab(&[Driver::Met]);
    let kilohertz = rate() / 1000;
    let peer = |cost, goal| Some(("perf record", cost, goal));
    set("sample_rate", rate());
    for ((channels, name, goal), [instructions, bytes]) in cases.into_iter().zip(theirs) {
        let ours = metctl_record(&groups(&lab, channels));
        row(
            &format!("metctl record, {name}, {kilohertz} kHz"),
            ours[0],
            peer(instructions, Some(goal)),
        );
        row("  bytes", ours[1], peer(bytes, Some(0.15)));

        set("dsu", codes(&dsu_events(&lab)));
        set("ddr", codes(&DDR_EVENTS[..10 * channels.min(1)]));
        let ours = trace_cmd_record();
        row("  trace-cmd record", ours[0], peer(instructions, None));
        row("    bytes", ours[1], peer(bytes, None));
    }
    set("cpu", "0xff,inst_retired");
    let recorder = format!("{TRACE_CMD} -e sched_switch -e sched_waking");
    let ours = switch_cost(&recorder, "trace.dat");
    row(
        "  a switch, by trace-cmd with no counts",
        ours,
        peer(their_switch, None),
    );
    let ours = switch_cost(&metctl_command(&groups(&lab, channels), true), "met.trace");
    row(
        "  a switch, with --sched",
        ours,
        peer(their_switch, Some(1.0)),
    );
}

/// On the C drivers, and with twice as many events as counters, which perf multiplexes.
pub fn c_driver_and_rotation() {
    let halves = |lab: &Lab| {
        let pmu = lab.pmu("dsu_0");
        let events = &pmu.kind().events()[..12];
        (events.iter()).for_each(|&event| pmu.set_rate(event, 50_000_000));
        let halves = events.chunks(6).map(|half| perf_events(&pmu.name(), half));
        halves.collect::<Vec<_>>()
    };
    let lab = busy_lab(&[Driver::Upstream]);
    let plain = [0, 1].map(|channels| perf_record(&groups(&lab, channels))[0]);
    let samples = || count(PERF_SAMPLES);
    let multiplexed = per_tick(&perf_command(&halves(&lab), false), "perf.data", samples)[0];
    lab.load(Driver::Met);
    let peer = |cost, goal| Some(("perf record", cost, goal));
    for (channels, name) in ["6 DSU", "6 DSU + 10 DDR"].into_iter().enumerate() {
        let ours = metctl_record(&groups(&lab, channels))[0];
        let case = format!("metctl record, {name}, on C drivers");
        row(&case, ours, peer(plain[channels], Some(0.6)));
    }

    let rotation = |lab: &Lab, case: &str| {
        let command = metctl_command(&halves(lab), false);
        // Turns have their final length by the end of the shorter one.
        let workloads = [1_000_000_000u64, 1_400_000_000].map(|it| format!("bench work {it}"));
        let ours = measure(&command, "met.trace", workloads, |_| recorded_ticks())[0];
        row(case, ours, peer(multiplexed, None));
    };
    rotation(&lab, "  12 DSU events in turns");
    drop(lab);
    rotation(&busy_lab(&[Driver::Met]), "  the same on met's driver");
}

/// With the drawing, on the board's second serial port.
pub fn top() {
    let lab = busy_lab(&[Driver::Met]);
    let events = groups(&lab, 1).join(",");
    let terminal = "/dev/ttyAMA1";
    let top = format!("setsid -c metctl top -e {events} <>{terminal} >&0 &");
    let work = |before: &str| {
        elapsed(&format!(
            "{before} sleep 1; bench work 500000000; kill $! 2>&-; wait"
        ))
    };
    let (watched, alone) = (work(&top), work(""));
    let case = format!(
        "metctl top, 6 DSU + {} x 10 DDR, each second",
        lab.pmus.len() - 1
    );
    row(&case, (watched - alone) * 1e9 / watched, None);
}
