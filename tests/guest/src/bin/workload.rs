// SPDX-License-Identifier: GPL-2.0

//! The demo's program. The models see no memory accesses, so it tells them what it would cause.

use guest::{model, system::pin_to_cpu};
use models::Kind;
use std::{
    fs::File,
    hint::black_box,
    io::Write,
    process::ExitCode,
    thread,
    time::{Duration, Instant},
};

const USAGE: &str = "usage: workload [--spike | --slow]
  --spike   writes a checkpoint for 5 ms in the last phase
  --slow    misses the L3 cache more often, as after a bad change";

const STEP: Duration = Duration::from_millis(1);

/// In millions a second.
#[derive(Clone, Copy)]
struct Traffic {
    accesses: f64,
    misses: f64,
    writebacks: f64,
}

struct Phase {
    name: &'static str,
    thread: &'static str,
    steps: u32,
    traffic: Traffic,
}

const fn traffic(accesses: f64, misses: f64, writebacks: f64) -> Traffic {
    Traffic {
        accesses,
        misses,
        writebacks,
    }
}

const PHASES: [Phase; 3] = [
    Phase {
        name: "parse",
        thread: "parser",
        steps: 90,
        traffic: traffic(90.0, 11.0, 6.0),
    },
    Phase {
        name: "join",
        thread: "hash-join",
        steps: 130,
        traffic: traffic(150.0, 108.0, 30.0),
    },
    Phase {
        name: "score",
        thread: "scorer",
        steps: 110,
        traffic: traffic(120.0, 3.0, 1.0),
    },
];

const REST: Traffic = traffic(1.0, 0.05, 0.02);
const CHECKPOINT: Traffic = traffic(120.0, 3.0, 250.0);

/// Sets the rates of the first DSU, and shares its traffic among the memory channels.
fn cause(pmus: &[guest::Pmu], traffic: Traffic) {
    let hertz = |millions: f64| (millions * 1e6) as u64;
    if let Some(dsu) = pmus.iter().find(|pmu| pmu.is_dsu()) {
        dsu.set_rate(0x2b, hertz(traffic.accesses));
        dsu.set_rate(0x2a, hertz(traffic.misses));
    }
    let channels = || (pmus.iter()).filter(|pmu| matches!(pmu.kind(), Kind::Marvell(_)));
    let share = 1.0 / channels().count() as f64;
    for channel in channels() {
        channel.set_rate(101, hertz(share * traffic.misses));
        channel.set_rate(100, hertz(share * traffic.writebacks));
    }
}

fn mark(text: &str) {
    // Without a recording, the kernel may refuse it.
    let marker = File::options()
        .write(true)
        .open("/sys/kernel/tracing/trace_marker");
    _ = marker.and_then(|mut marker| marker.write_all(text.as_bytes()));
}

fn run(phase: &Phase, misses: f64, has_spike: bool) {
    let (pmus, mut random) = (model::pmus(), fastrand::Rng::with_seed(phase.steps.into()));
    let mut vary = |rate: f64| rate * (0.95 + 0.1 * random.f64());
    // A sample at a phase's edge is shared by time, so it should have no other phase's counts.
    cause(&pmus, REST);
    thread::sleep(STEP);
    mark(&format!("B|{}|{}", std::process::id(), phase.name));
    let start = Instant::now();
    for step in 0..phase.steps {
        let usual = traffic(
            vary(phase.traffic.accesses),
            vary(phase.traffic.misses * misses),
            vary(phase.traffic.writebacks),
        );
        let is_spike = has_spike && (50..55).contains(&step);
        cause(&pmus, if is_spike { CHECKPOINT } else { usual });
        while start.elapsed() < STEP * (step + 1) {
            (0..2000).for_each(|round| _ = black_box(round));
        }
    }
    mark(&format!("E|{}", std::process::id()));
    cause(&pmus, REST);
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (misses, has_spike) = match arguments.join(" ").as_str() {
        "" => (1.0, false),
        "--spike" => (1.0, true),
        "--slow" => (1.2, false),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    for (index, phase) in PHASES.iter().enumerate() {
        let work = move || {
            pin_to_cpu(index as u32 % model::spec().cpus.min(2));
            run(phase, misses, has_spike && index == PHASES.len() - 1);
        };
        let named = thread::Builder::new().name(phase.thread.into());
        named.spawn(work).unwrap().join().unwrap();
    }
    ExitCode::SUCCESS
}
