// SPDX-License-Identifier: GPL-2.0

//! Random mixes of all that can happen to a recording, on a board whose events have steady rates.

use fastrand::Rng;
use guest::{
    met::set,
    report::Report,
    system::{is_online, set_online, sleep_ms, suspend, write},
    Lab, Tracer,
};

const SEEDS: u64 = 12;
const STEPS: usize = 25;

const EVENTS: [(&str, u64); 3] = [
    ("l3d_cache", 0x2b),
    ("l3d_cache_refill", 0x2a),
    ("l3d_cache_wb", 0x2c),
];

/// No two are within a fifth of each other.
fn rate(name: &str) -> u64 {
    let (pmu, event) = name.split('@').next().unwrap().split_once('/').unwrap();
    let index = EVENTS.iter().position(|known| known.0 == event).unwrap();
    (100_000_000 << index) * if pmu == "dsu_0" { 2 } else { 3 }
}

fn selection(random: &mut Rng, least: usize) -> String {
    let mut names = EVENTS.map(|(name, _)| name);
    random.shuffle(&mut names);
    names[..random.usize(least..=3)].join(",")
}

fn step(random: &mut Rng, tracers: &[Tracer]) {
    let tracer = &tracers[random.usize(..tracers.len())];
    match random.u8(..13) {
        0 => set("dsu", selection(random, 0)),
        1 => set("x", selection(random, 0)),
        2 => set("sample_rate", [0, 50, 1000, 5000][random.usize(..4)]),
        3 => set("pmu/x/polling_ms", random.u8(..4)),
        4 => set("flush", 1),
        5 | 6 => write(tracer.path("tracing_on"), u8::from(random.u8(..3) > 0)),
        7 => tracer.enable("met", random.u8(..3) > 0),
        8 => {
            let filter = ["0", r#"values ~ "*[0-7]""#][random.usize(..2)];
            write(tracer.path("events/met/mp_dsu/filter"), filter);
        }
        9 => {
            let pids = ["", "1", "0"][random.usize(..3)];
            std::fs::write(tracer.path("set_event_pid"), pids).unwrap();
        }
        10 | 11 => {
            // One CPU of each cluster stays, so that its counters go on.
            let cpu = random.u32(2..4);
            set_online([5 - cpu], true);
            set_online([cpu], !is_online(cpu));
        }
        _ if random.bool() => suspend("s2idle"),
        _ => {}
    }
    sleep_ms([0, 3, 40][random.usize(..3)]);
}

fn check(report: &Report, whole: &Report) {
    for counter in report.list("counters") {
        let name = counter["name"].as_str().unwrap();
        let is_named = !name.contains("/column") && !report.says("No header follows");
        if is_named && !counter["mean_rate"].is_null() {
            report.assert_rate(name, rate(name));
        }
        assert!(is_named || report.is_incomplete(), "{report}");
    }
    assert!(report.0["seconds"].as_f64() <= whole.0["seconds"].as_f64().map(|all| all + 0.01));
}

/// The numbers of one stream's lines in `whole`, as far as `part` has them, must leave none out.
fn lacks_lines(part: &Tracer, whole: &Tracer) -> bool {
    let (part, whole) = (part.read(), whole.read());
    let streams = ["mp_dsu", "mp_pmu"].into_iter();
    let mut streams = streams.flat_map(|event| [(event, "dsu_0"), (event, "dsu_1")]);
    streams.any(|(event, pmu)| {
        let (part, whole) = (
            part.of(event).samples(pmu).0,
            whole.of(event).samples(pmu).0,
        );
        let (Some(first), Some(last)) = (part.first(), part.last()) else {
            return false;
        };
        let between = first.seconds + 2e-5..last.seconds - 2e-5;
        let count = |lines: &[guest::trace::Record]| {
            let lines = lines.iter();
            lines.filter(|line| between.contains(&line.seconds)).count()
        };
        count(&part) < count(&whole)
    })
}

#[test]
fn every_figure_is_true_or_marked() {
    let (mut marked, mut unmarked) = (0, 0);
    for seed in 0..SEEDS {
        println!("history {seed}");
        let (lab, random) = (Lab::new(), &mut Rng::with_seed(seed));
        let whole = Tracer::instance("whole");
        let tracers = ["a", "b", "c"].map(Tracer::instance);
        write(tracers[0].path("buffer_size_kb"), 8);
        set("new_device", "x dsu_0");
        set("dsu", selection(random, 1));
        for pmu in ["dsu_0", "dsu_1"] {
            for (event, code) in EVENTS {
                lab.pmu(pmu).set_rate(code, rate(&format!("{pmu}/{event}")));
            }
        }

        whole.enable("met", true);
        tracers.iter().for_each(|tracer| tracer.enable("met", true));
        sleep_ms(5);
        (0..STEPS).for_each(|_| step(random, &tracers));
        tracers
            .iter()
            .for_each(|tracer| tracer.enable("met", false));
        whole.enable("met", false);

        let truth = Report::of(&whole.path("trace"));
        check(&truth, &truth);
        assert!(!truth.says("No header"), "{truth}");
        for tracer in &tracers {
            let (report, lines) = (Report::of(&tracer.path("trace")), tracer.read());
            check(&report, &truth);
            let totals = report.list("counters").iter();
            let lines = lines.filter(|line| line.event.starts_with("mp_"));
            assert_eq!(
                totals.map(|it| it["total"].as_u64().unwrap()).sum::<u64>(),
                lines.sums().iter().sum::<u64>()
            );
            assert!(
                report.is_incomplete() || !lacks_lines(tracer, &whole),
                "{report}"
            );
            *(if report.is_incomplete() {
                &mut marked
            } else {
                &mut unmarked
            }) += 1;
        }
    }
    assert!(
        marked > 0 && unmarked > 0,
        "{marked} marked, {unmarked} not"
    );
}
