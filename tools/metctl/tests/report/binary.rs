// SPDX-License-Identifier: GPL-2.0

//! The files of `metctl record`.

use crate::{get_json_report, list_totals, perfetto::Trace, run_report};

/// From the lab's board, with 1000 and then 77 accesses, in two rounds, between markers.
const VERSION_3: &[u8] = include_bytes!("../version-3/record.met");

/// The same with `--sched` and the instructions of CPU 0. The command exits with status 3.
const VERSION_4: &[u8] = include_bytes!("../version-4/record.met");

const ACCESSES: (&str, u64) = ("dsu_0/l3d_cache", 1077);

#[test]
fn a_recording_of_version_3_opens_whole_and_as_text() {
    let text = run_report(VERSION_3, &["--text"]).0.unwrap();
    for recording in [VERSION_3, text.as_bytes()] {
        let report = get_json_report(recording, &[]);
        assert_eq!(list_totals(&report), [ACCESSES]);
        assert_eq!(report["incomplete"], false);
        let trace = Trace::export(recording, &[]);
        assert!(trace.has_slice("phase") && trace.has_instant("sched_process_exec"));
        assert_ne!(trace.count_switches(), 0);
    }
    assert_eq!(run_report(&text, &["--text"]).0.unwrap(), text);
}

#[test]
fn a_recording_of_version_4_has_its_tasks_and_exit_status_also_as_text() {
    let text = run_report(VERSION_4, &["--text"]).0.unwrap();
    for recording in [VERSION_4, text.as_bytes()] {
        let report = get_json_report(recording, &[]);
        assert_eq!(
            list_totals(&report),
            [ACCESSES, ("cpu0/inst_retired", 6_083_299)]
        );
        assert_eq!(report["incomplete"], false);
        assert_eq!(report["phases"][0]["name"], "phase");
        assert!(run_report(recording, &[])
            .0
            .unwrap()
            .contains("exited with status 3"));

        // Task 130 execs, and task 127 is a thread of process 124.
        for (by, name, total) in [
            ("task", "sh-130", 210_130),
            ("task", "board-130", 936_907),
            ("task", "metctl-127", 612_250),
            ("process", "metctl-124", 612_250),
        ] {
            let csv = run_report(recording, &["--by", by, "--csv"]).0.unwrap();
            assert!(
                csv.contains(&format!("\n{name},cpu0/inst_retired,{total},")),
                "{name}: {csv}"
            );
        }
    }
    assert_eq!(run_report(&text, &["--text"]).0.unwrap(), text);
}

#[test]
fn a_truncated_file_or_a_changed_byte_is_always_reported() {
    for recording in [VERSION_3, VERSION_4] {
        let (mut random, mut partial_count) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..100 {
            let (mut changed, offset) = (recording.to_vec(), random.usize(8..recording.len()));
            changed[offset] ^= random.u8(1..);
            for damaged in [&changed, &recording[..offset]] {
                if let Err(error) = run_report(damaged, &["--json"]).0 {
                    assert!(error.contains("cut short or damaged"), "{offset}: {error}");
                    continue;
                }
                let report = get_json_report(damaged, &[]);
                assert_eq!(report["incomplete"], true, "{offset}");
                let accesses = list_totals(&report)
                    .into_iter()
                    .find(|(name, _)| *name == ACCESSES.0);
                let total = accesses.map_or(0, |(_, total)| total);
                assert!([0, 1000, 1077].contains(&total), "{offset}");
                partial_count += 1;
            }
        }
        assert!(partial_count > 20);
    }
}

#[test]
fn a_file_that_is_concatenated_with_itself_is_marked() {
    for recording in [VERSION_3, VERSION_4] {
        let report = get_json_report(recording.repeat(2), &[]);
        assert_eq!(
            (list_totals(&report)[0].1, &report["incomplete"]),
            (2154, &true.into())
        );
    }
}
