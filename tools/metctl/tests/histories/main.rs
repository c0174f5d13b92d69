// SPDX-License-Identifier: GPL-2.0

//! Random histories of a board, through the module's own sampler logic and `metctl report`.
//!
//! `HISTORY_SEED` selects a single history. Otherwise `HISTORIES` sets their number.

#[clippy::msrv = "1.85"]
#[path = "../../../../src/met"]
#[allow(dead_code, unused_imports, reason = "the rest of the module uses more")]
mod met {
    pub(crate) mod pace;
    pub(crate) mod stream;
}
#[clippy::msrv = "1.85"]
#[path = "../../../../src/text.rs"]
#[allow(dead_code, reason = "the rest of the module uses more")]
mod text;

#[allow(dead_code, reason = "this board has only resets")]
mod counting {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Loss {
        Reset,
        Saturated,
        Offline,
    }
}

mod board;
mod rust;
mod stalls;

use board::{get_rate, Board, EVENTS};
use fastrand::Rng;
use rust::{Clock, Kernel, Tracer, KERNEL};
use serde_json::Value;
use std::{collections::BTreeMap, process::Command, thread};

const THREAD_COUNT: usize = 2;

const PERIODS_NS: [i64; 5] = [20_000, 100_000, 1_000_000, 20_000_000, 100_000_000];

fn generate_tracer(random: &mut Rng) -> Tracer {
    let generate_ratio = |random: &mut Rng| {
        if random.u8(..6) == 0 {
            random.f64()
        } else {
            0.0
        }
    };
    Tracer {
        clock: [Clock::Local, Clock::Local, Clock::Boot, Clock::Counter][random.usize(..4)],
        is_enabled: random.u8(..3) > 0,
        has_intervals: random.u8(..6) > 0,
        is_paused: false,
        untraced_task_ratio: generate_ratio(random),
        filtered_ratio: generate_ratio(random),
        pending_loss_count: 0,
        lost_counts: BTreeMap::new(),
        lines: Vec::new(),
    }
}

fn generate_events(random: &mut Rng, min_count: usize) -> Vec<&'static str> {
    let mut events = EVENTS.to_vec();
    random.shuffle(&mut events);
    events.truncate(random.usize(min_count..=3));
    events
}

/// Runs the history of `seed`, and returns the kernel with the lines of its tracers.
fn simulate_history(seed: u64) -> Kernel {
    let mut random = Rng::with_seed(seed);
    KERNEL.set(Kernel {
        random: random.fork(),
        time_ns: 5_000_000_000,
        stall_probability: [0.0, 0.0, 0.003][random.usize(..3)],
        tracers: vec![generate_tracer(&mut random), generate_tracer(&mut random)],
        ..Kernel::default()
    });
    let mut board = Board::new(PERIODS_NS[random.usize(..5)]);
    board.select("dsu", &generate_events(&mut random, 1));
    for _ in 0..random.usize(1..16) {
        let (tracer, pmu) = (random.usize(..2), ["dsu_0", "dsu_1"][random.usize(..2)]);
        match random.u8(..14) {
            0 | 1 => board.select("dsu", &generate_events(&mut random, 0)),
            2 => board.select("x", &generate_events(&mut random, 0)),
            3 => board.set_period(PERIODS_NS[random.usize(..5)]),
            4 => board.move_pmu(pmu),
            5 => board.flush(random.bool()),
            6 if random.bool() => board.reset_pmu(pmu),
            step => KERNEL.with_borrow_mut(|kernel| {
                let tracer = &mut kernel.tracers[tracer];
                match step {
                    7 | 8 => tracer.is_paused ^= true,
                    9 => {
                        tracer.is_enabled ^= true;
                        kernel.tracer_change_count += 1;
                    }
                    10 => tracer.pending_loss_count = random.u32(1..40),
                    11 => {
                        let duration_ns = random.i64(1..3_000_000_000);
                        kernel.time_ns += duration_ns;
                        kernel.suspended_ns += duration_ns;
                    }
                    _ => {}
                }
            }),
        }
        let period_ns = board.get_period_ns();
        let latency_ns = [0, period_ns / 100, period_ns / 8, 3 * period_ns][random.usize(..4)];
        let period_count = [1, 3, 30][random.usize(..3)];
        board.run(random.i64(0..period_count * period_ns), latency_ns);
    }
    if random.bool() {
        board.flush(true);
    }
    KERNEL.take()
}

/// Returns whether `rate`, in events per second, is within 5% of that of the counter `name`.
fn is_correct_rate(rate: f64, name: &str) -> bool {
    (rate / (get_rate(name) as f64 * 1e9) - 1.0).abs() < 0.05
}

/// Compares the report on the last `kept_count` lines of a tracer with the ground truth.
/// Returns whether the recording was complete.
fn check_report(tracer: &Tracer, kept_count: usize, has_stalls: bool) -> Result<bool, String> {
    let (written_count, lines) = (
        tracer.lines.len(),
        &tracer.lines[tracer.lines.len() - kept_count..],
    );
    let text: String = lines.iter().flat_map(|(line, _)| [line, "\n"]).collect();
    let text =
        format!("# entries-in-buffer/entries-written: {kept_count}/{written_count}   #P:2\n{text}");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &text).unwrap();
    let mut metctl = Command::new(env!("CARGO_BIN_EXE_metctl"));
    let output = metctl
        .args(["report", "--json"])
        .arg(file.path())
        .output()
        .unwrap();
    let (report, error) = (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    );
    let ensure = |condition: bool, message: &str| match condition {
        true => Ok(()),
        false => Err(format!("{message}\n{text}{report}{error}")),
    };

    let (mut totals, mut line_numbers) = (BTreeMap::<&str, u64>::new(), BTreeMap::new());
    let mut lacks_counts = false;
    for expected in lines.iter().filter_map(|(_, expected)| expected.as_ref()) {
        let (stream_name, number) = (&expected.stream_name, expected.line_number);
        lacks_counts |=
            (line_numbers.insert(stream_name, number)).is_some_and(|last| last + 1 != number);
        for (name, count) in &expected.counts {
            *totals.entry(name).or_default() += count.unwrap_or(0);
            lacks_counts |= count.is_none();
        }
    }
    if totals.is_empty() {
        return ensure(
            error.contains("it has no samples"),
            "the error has the wrong cause",
        )
        .map(|()| false);
    }
    ensure(output.status.success(), "metctl report failed")?;
    let json: Value = serde_json::from_str(&report).unwrap();
    let is_complete = !lacks_counts
        && kept_count == written_count
        && !text.contains("LOST")
        && tracer.lost_counts.is_empty()
        && (tracer.filtered_ratio, tracer.untraced_task_ratio) == (0.0, 0.0)
        && !text.contains("met_gap");
    let is_marked = json["incomplete"] == true
        || (tracer.filtered_ratio > 0.0 && report.contains("samples that an event filter dropped"));
    ensure(is_marked || !lacks_counts, "a loss is not marked")?;
    // A stall among the last lines looks like lost data, since no line number follows.
    ensure(
        json["incomplete"] == false || !is_complete || has_stalls,
        "a complete recording is marked",
    )?;

    // With either warning, the reader cannot know which counter a count belongs to.
    let (is_unconfirmed, has_unnamed) = (
        report.contains("No header follows"),
        report.contains("/column"),
    );
    let (mut reported, mut sum) = (BTreeMap::<&str, u64>::new(), 0);
    for counter in json["counters"].as_array().unwrap() {
        let (name, total) = (
            counter["name"].as_str().unwrap(),
            counter["total"].as_u64().unwrap(),
        );
        sum += total;
        if name.contains("/column") || is_unconfirmed {
            continue;
        }
        *reported.entry(name.split('@').next().unwrap()).or_default() += total;
        // Without seconds, the interval of a line that a filter dropped looks like the next one's.
        if tracer.clock == Clock::Counter && tracer.filtered_ratio > 0.0 && is_marked {
            continue;
        }
        let rates = ["mean_rate", "peak_rate"].map(|key| counter[key].as_f64());
        ensure(
            rates
                .iter()
                .flatten()
                .all(|&rate| is_correct_rate(rate, name)),
            &format!("a rate of {name} is wrong"),
        )?;
        ensure(
            rates[0].is_some() || !is_complete || counter["samples"].as_u64() < Some(8),
            "a complete recording has no mean rate",
        )?;
    }
    ensure(
        sum == totals.values().sum::<u64>(),
        "counts are lost or duplicated",
    )?;
    ensure(
        is_unconfirmed || has_unnamed || reported == totals,
        "a total is wrong",
    )?;
    Ok(is_complete)
}

/// Checks the history of `seed`, and returns how many of its recordings were complete.
fn check_history(seed: u64) -> u64 {
    let kernel = simulate_history(seed);
    for (name, rate) in kernel
        .tracks
        .iter()
        .filter(|(name, _)| !name.ends_with("gap"))
    {
        assert!(
            is_correct_rate(*rate as f64, name),
            "seed {seed}: the track {name} has the rate {rate}"
        );
    }
    let mut complete_count = 0;
    for (index, tracer) in kernel.tracers.iter().enumerate() {
        let (mut random, line_count) = (Rng::with_seed(seed + index as u64), tracer.lines.len());
        let kept_count = random.usize(..=4 * line_count).min(line_count);
        let result = check_report(tracer, kept_count, kernel.stall_probability > 0.0);
        complete_count += u64::from(result.unwrap_or_else(|error| panic!("seed {seed}: {error}")));
    }
    complete_count
}

#[test]
fn every_value_is_correct_or_marked() {
    let read_variable = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    let seeds = match read_variable("HISTORY_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..read_variable("HISTORIES").unwrap_or(2000),
    };
    let complete_count: u64 = thread::scope(|scope| {
        let threads: [_; THREAD_COUNT] = std::array::from_fn(|index| {
            let seeds = seeds.clone().skip(index).step_by(THREAD_COUNT);
            scope.spawn(|| seeds.map(check_history).sum::<u64>())
        });
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    assert!(
        complete_count >= (seeds.end - seeds.start) / 4,
        "only {complete_count} recordings were complete"
    );
}
