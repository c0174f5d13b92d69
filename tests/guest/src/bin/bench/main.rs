// SPDX-License-Identifier: GPL-2.0

//! The measurements of `make bench`, on a board with one CPU where a nanosecond is an instruction.

mod operations;
mod recording;
mod sampling;

use std::time::Instant;

/// How often each measurement is repeated. The least cost counts.
const RUNS: usize = 3;

/// Prints a cost, and its ratio to a peer's with the most that this may be.
fn row(case: &str, cost: f64, peer: Option<(&str, f64, Option<f64>)>) {
    let comparison = peer.map_or(String::new(), |(peer, theirs, target)| {
        let ratio = cost / theirs;
        let verdict = |target| {
            format!(
                "{target:6.2}  {}",
                if ratio <= target { "met" } else { "MISSED" }
            )
        };
        format!(
            "  {peer:<16}{theirs:8.0}{ratio:7.3}{}",
            target.map_or(String::new(), verdict)
        )
    });
    println!("{case:<50}{cost:8.0}{comparison}");
}

/// A fixed number of instructions. Prints how long they took.
fn work(iterations: u64) {
    let start = Instant::now();
    (0..iterations).for_each(|count| _ = std::hint::black_box(count));
    println!("elapsed {}", start.elapsed().as_nanos());
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["work", iterations] => work(iterations.parse().unwrap()),
        ["heading"] => println!(
            "{:<50}{:>8}  {:<16}{:>8}{:>7}{:>7}",
            "Instructions per sample or call", "met", "peer", "cost", "ratio", "goal"
        ),
        ["peers"] => sampling::against_peers(),
        ["records"] => recording::against_perf(),
        ["rotation"] => recording::c_driver_and_rotation(),
        ["top"] => recording::top(),
        ["others"] => sampling::other_interfaces(),
        ["counters"] => sampling::by_counters(),
        ["channels"] => sampling::by_channels(),
        ["operations"] => operations::against_c_drivers(true),
        ["reads"] => operations::against_c_drivers(false),
        ["figures"] => {
            sampling::figures();
            operations::figures();
        }
        ["control"] => operations::control_paths(),
        _ => panic!("see scripts/commands/bench.sh"),
    }
}
