// SPDX-License-Identifier: GPL-2.0

//! Reads and analyses seeded mutations of valid recordings, none of which may panic or hang.
//!
//! `FUZZ_COUNT` sets the number of mutations, and `FUZZ_SEED` the first seed.

mod corpus;
mod mutation;

use anyhow::Result;
use fastrand::Rng;
use met_analysis::{analyze, AnalysisOptions, Grouping};
use met_model::{CounterRegistry, Record, RecordFilter, RecordSink};
use met_trace::{DecodeOptions, Recording};
use std::{
    collections::HashSet,
    io,
    panic::{self, AssertUnwindSafe},
    sync::mpsc,
    thread,
    time::Duration,
};

const DEFAULT_COUNT: u64 = 900;

/// An input that takes longer than this counts as a hang. Most take about 2 ms.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Asserts that each record agrees with the registry.
struct ConsistencyCheck;

impl RecordSink for ConsistencyCheck {
    fn get_filter(&self) -> RecordFilter {
        RecordFilter {
            tasks: true,
            tracepoints: true,
        }
    }

    fn handle_record(&mut self, record: Record<'_>, registry: &CounterRegistry) -> Result<()> {
        match record {
            Record::Reading(reading) => {
                let group = &registry.groups[reading.group];
                assert_eq!(reading.values.len(), group.counters.len());
                assert!(group
                    .counters
                    .iter()
                    .all(|&id| registry.counters[id].context == group.context));
            }
            Record::LostData(lost) => {
                assert!(lost.context < registry.contexts.len() && lost.time.start <= lost.time.end);
            }
            Record::Suspend(time) => assert!(!time.is_empty()),
            _ => {}
        }
        Ok(())
    }
}

/// Passes `input` to the readers and the analysis. Returns whether the reader accepted it.
fn process_input(input: &[u8], random: &mut Rng) -> bool {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let Ok(recording) = Recording::open(file.path()) else {
        return false;
    };
    _ = met_trace::write_text(&recording, io::sink());
    let Ok(contents) =
        met_trace::read(&recording, &DecodeOptions::default(), &mut ConsistencyCheck)
    else {
        return false;
    };
    let counters = &contents.registry.counters;
    let names: HashSet<_> = counters.iter().map(|counter| &counter.name).collect();
    assert_eq!(names.len(), counters.len(), "counter names are not unique");

    let mut generate_time =
        |max_us| (random.u8(..4) == 0).then(|| Duration::from_micros(random.u64(..max_us)));
    let options = AnalysisOptions {
        from: generate_time(5_000),
        to: generate_time(50_000),
        grouping: [None, Some(Grouping::Task), Some(Grouping::Process)][random.usize(..3)],
        ..AnalysisOptions::default()
    };
    _ = analyze(&recording, &options);
    true
}

#[test]
fn mutated_recordings_cause_no_panic_or_hang() {
    let read_variable = |name| {
        std::env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().unwrap())
    };
    let first_seed = read_variable("FUZZ_SEED").unwrap_or(0);
    let count = read_variable("FUZZ_COUNT").unwrap_or(DEFAULT_COUNT);
    let seeds = first_seed..first_seed + count;

    let (sender, receiver) = mpsc::channel();
    let worker_seeds = seeds.clone();
    thread::spawn(move || {
        let corpus = corpus::build_corpus();
        for input in &corpus {
            assert!(
                process_input(input, &mut Rng::with_seed(0)),
                "an unmutated input was refused"
            );
        }
        for seed in worker_seeds {
            let mut random = Rng::with_seed(seed);
            let input =
                mutation::mutate_recording(&corpus[random.usize(..corpus.len())], &mut random);
            let result =
                panic::catch_unwind(AssertUnwindSafe(|| process_input(&input, &mut random)));
            _ = sender.send(result.ok());
        }
    });

    let (mut accepted_count, mut failed_seeds) = (0, Vec::new());
    for seed in seeds {
        match receiver.recv_timeout(TIMEOUT) {
            Ok(Some(is_accepted)) => accepted_count += u64::from(is_accepted),
            Ok(None) => failed_seeds.push(seed),
            Err(error) => panic!("seed {seed} gave no result: {error}"),
        }
    }
    assert!(
        failed_seeds.is_empty(),
        "these seeds panicked: {failed_seeds:?}"
    );
    assert!(
        accepted_count >= count / 4,
        "the reader accepted only {accepted_count} of {count} inputs"
    );
}
