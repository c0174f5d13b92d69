// SPDX-License-Identifier: GPL-2.0

//! The whole cost of a sample: how much longer a workload takes for each one.

use crate::{
    recording::{groups, perf_record},
    row, RUNS,
};
use guest::{
    met::{codes, set, stat},
    system::{read, shell, write},
    Driver, Lab, Tracer,
};
use std::sync::OnceLock;

/// Two workloads for 1 kHz, so that what a tool does once drops out of their difference.
const ITERATIONS: [u64; 2] = [10_000_000, 170_000_000];

pub const DDR_EVENTS: [u64; 10] = [1, 2, 3, 4, 5, 6, 7, 8, 100, 101];

/// The samples a second of this run.
pub fn rate() -> u64 {
    std::env::var("RATE").map_or(1000, |rate| rate.parse().unwrap())
}

pub fn dsu_events(lab: &Lab) -> Vec<u64> {
    lab.pmu("dsu_0").kind().events()[..6].to_vec()
}

/// A board where every sampled event happens, for values of realistic length.
pub fn busy_lab(drivers: &[Driver]) -> Lab {
    let lab = Lab::idle();
    drivers.iter().for_each(|&driver| lab.load(driver));
    for pmu in &lab.pmus {
        let events = if pmu.is_dsu() {
            dsu_events(&lab)
        } else {
            DDR_EVENTS.into()
        };
        events
            .iter()
            .for_each(|&event| pmu.set_rate(event, 50_000_000));
    }
    write("/proc/sys/kernel/perf_cpu_time_max_percent", 0);
    write(Tracer::top().path("buffer_size_kb"), 16384);
    lab
}

pub fn elapsed(command: &str) -> f64 {
    let output = shell(&format!("cd /tmp; {command}"));
    output
        .lines()
        .find_map(|line| line.strip_prefix("elapsed ")?.parse().ok())
        .expect(&output)
}

/// `sample` runs a command while sampling, and returns its time and the number of samples.
fn cost(sample: impl Fn(&str) -> (f64, u64)) -> f64 {
    static ALONE: OnceLock<[f64; 2]> = OnceLock::new();
    let commands =
        ITERATIONS.map(|iterations| format!("bench work {}", iterations * 1000 / rate()));
    let least = |command| (0..RUNS).map(|_| elapsed(command)).fold(f64::MAX, f64::min);
    let alone = ALONE.get_or_init(|| [least(&commands[0]), least(&commands[1])]);
    let [short, long] = [0, 1].map(|index| {
        let (sampled, samples) = (0..RUNS)
            .map(|_| sample(&commands[index]))
            .min_by(|one, other| one.0.total_cmp(&other.0))
            .unwrap();
        (sampled - alone[index], samples as f64)
    });
    (long.0 - short.0) / (long.1 - short.1)
}

pub fn count(command: &str) -> u64 {
    shell(&format!("cd /tmp; {command}"))
        .trim()
        .parse()
        .unwrap()
}

/// A tick of the selected devices, of which `device` has that many streams, into the trace buffer.
fn ours(system: &str, device: &str, streams: u64) -> f64 {
    cost(|command| {
        Tracer::top().clear();
        Tracer::top().enable(system, true);
        let time = elapsed(command);
        Tracer::top().enable(system, false);
        (time, stat(device, "samples") / streams)
    })
}

pub fn perf_events(pmu: &str, events: &[u64]) -> String {
    events
        .iter()
        .map(|event| format!("{pmu}/event={event}/"))
        .collect::<Vec<_>>()
        .join(",")
}

fn met_technique(lab: &Lab, rate: u64) -> f64 {
    let parameters = format!(
        "type={} rate={rate} events={}",
        lab.pmu("dsu_0").perf_type(),
        codes(&dsu_events(lab))
    );
    cost(|command| {
        Tracer::top().clear();
        let time = elapsed(&format!(
            "insmod /lab/met_technique.ko {parameters} && {command}; rmmod met_technique"
        ));
        (
            time,
            read(Tracer::top().path("trace")).matches("mp_dsu").count() as u64,
        )
    })
}

pub fn against_peers() {
    let rate = rate();
    let lab = busy_lab(&[Driver::Upstream]);
    let groups = groups(&lab, 1);
    let [record_dsu, record_both] = [1, 2].map(|count| perf_record(&groups[..count])[0]);
    let technique = met_technique(&lab, rate);
    lab.load(Driver::Met);
    set("sample_rate", rate);
    set("dsu", codes(&dsu_events(&lab)));
    let foreign = ours("met", "dsu", 1);
    drop(lab);

    let lab = busy_lab(&[Driver::Met]);
    set("sample_rate", rate);
    set("dsu", codes(&dsu_events(&lab)));
    let dsu = ours("met", "dsu", 1);
    set("ddr", codes(&DDR_EVENTS));
    for (case, cost, peer, theirs, goal) in [
        (
            "6 DSU + 10 DDR",
            ours("met", "dsu", 1),
            "perf record",
            record_both,
            0.5,
        ),
        ("6 DSU", dsu, "perf record", record_dsu, 0.8),
        ("6 DSU", dsu, "MET's technique", technique, 0.5),
        (
            "6 DSU by the C driver",
            foreign,
            "perf record",
            record_dsu,
            0.9,
        ),
    ] {
        let case = format!("Into ftrace, {case}, {} kHz", rate / 1000);
        row(&case, cost, Some((peer, theirs, Some(goal))));
    }
}

fn bytes_per_sample(device: &str) -> f64 {
    let stats = read(Tracer::top().path("per_cpu/cpu0/stats"));
    let bytes: f64 = stats
        .lines()
        .find_map(|line| line.strip_prefix("bytes: ")?.parse().ok())
        .unwrap();
    bytes / stat(device, "samples") as f64
}

pub fn other_interfaces() {
    let lab = busy_lab(&[Driver::Met]);
    set("dsu", codes(&dsu_events(&lab)));
    for system in ["met", "met_tracks"] {
        let cost = ours(system, "dsu", 1);
        row(
            &format!(
                "6 DSU counters as {system} ({:.0} bytes)",
                bytes_per_sample("dsu")
            ),
            cost,
            None,
        );
    }
    // The timer ticks for a device that is hardly ever due.
    set("pmu/dsu/polling_ms", 3_600_000);
    let bare = cost(|command| {
        Tracer::top().enable("met", true);
        let time = elapsed(command);
        Tracer::top().enable("met", false);
        (time, time as u64 / 1_000_000)
    });
    row("A tick that samples nothing", bare, None);

    set("dsu", "");
    set("cpu", "0xff,inst_retired");
    let cost = ours("met", "cpu", 1);
    row(
        &format!(
            "2 core counters as mp_cpu ({:.0} bytes)",
            bytes_per_sample("cpu")
        ),
        cost,
        None,
    );
}

pub fn by_counters() {
    let _lab = busy_lab(&[Driver::Met]);
    for counters in [1, 4, 7] {
        set("ddr", codes(&DDR_EVENTS[..counters]));
        row(
            &format!("{counters} DDR counters"),
            ours("met", "ddr", 1),
            None,
        );
    }
}

pub fn by_channels() {
    let lab = busy_lab(&[Driver::Met]);
    let channels = lab.pmus.len() as u64 - 1;
    set("ddr", codes(&DDR_EVENTS));
    row(
        &format!("10 DDR counters on each of {channels} channels"),
        ours("met", "ddr", channels),
        None,
    );
}

/// For comparing two builds of the module.
pub fn figures() {
    for (drivers, case) in [
        (&[Driver::Met][..], "6 DSU counters"),
        (&[Driver::Upstream, Driver::Met], "6 DSU by the C driver"),
    ] {
        let lab = busy_lab(drivers);
        set("dsu", codes(&dsu_events(&lab)));
        println!("figure {case}: {:.0}", ours("met", "dsu", 1));
        if drivers.len() == 1 {
            set("ddr", codes(&DDR_EVENTS));
            println!("figure 6 DSU + 10 DDR: {:.0}", ours("met", "dsu", 1));
        }
    }
}
