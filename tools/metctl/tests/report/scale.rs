// SPDX-License-Identifier: GPL-2.0

//! Large machines, and many tasks.

use crate::{
    assert_has_row,
    builder::{RecordingBuilder, CORE_EVENTS, L3_EVENTS, MS},
    find_named, get_json_report, run_report,
    table::Table,
};

fn build_server(cpu_count: u64, events: &[&str], tick_count: u64) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    for cpu in 0..cpu_count {
        let stream = builder.add_stream(&format!("cpu{cpu}"), events, "");
        let counts = Vec::from_iter((1..=events.len() as u64).map(|column| column * (1000 + cpu)));
        builder.add_steady_samples(stream, 0..tick_count, &counts);
    }
    builder
}

#[test]
fn a_recording_can_have_64_events_on_each_of_512_cpus() {
    let names = Vec::from_iter((2..64).map(|index| format!("event_{index}")));
    let events = Vec::from_iter(
        CORE_EVENTS
            .into_iter()
            .chain(names.iter().map(String::as_str)),
    );
    let recording = build_server(512, &events, 3).encode();
    let table = Table::from_report(&recording, "");
    assert_eq!(table.rows.len(), 512 * 64);
    table.assert_row("cpu511/event_63", &[("total", 3.0 * 64.0 * 1511.0)]);

    let text = run_report(recording, &[]).0.unwrap();
    let cycle_count: u64 = (1000..1512).map(|count| 3 * count).sum();
    assert_has_row(&text, "ipc 2.00 2.00");
    assert_has_row(
        &text,
        &format!("cpu/cpu_cycles {cycle_count} 642.8 M 642.8 M 1536 0"),
    );
    assert!(text.lines().count() < 80, "{text}");
}

#[test]
fn top_down_on_64_cpus_fits_one_screen() {
    let events = [
        "cpu_cycles",
        "stall_slot_frontend",
        "stall_slot_backend",
        "stall_slot",
        "op_spec",
        "op_retired",
        "br_mis_pred",
    ];
    let mut builder = build_server(64, &events, 5);
    builder.metadata["pmus"] = serde_json::json!([{"name": "core", "slots": 8}]);
    let text = run_report(builder.encode(), &[]).0.unwrap();
    assert!(
        text.lines().count() <= 24 && text.contains("backend_bound") && !text.contains("cpu63"),
        "{text}"
    );
    let text = run_report(builder.encode(), &["--per-cpu"]).0.unwrap();
    assert!(text.find("\nbackend_bound").unwrap() < text.find("\ncpu0/").unwrap());
    assert!(text.contains("\ncpu63/backend_bound"), "{text}");
}

#[test]
fn the_busiest_task_is_listed_after_many_short_ones() {
    let mut builder = build_server(128, &[CORE_EVENTS, L3_EVENTS].concat(), 50);
    for tid in 100..1200 {
        let next = if tid == 1199 {
            ("heavy", 99_999)
        } else {
            ("sh", tid + 1)
        };
        builder.add_switch((tid - 99) * MS / 1100, 0, ("sh", tid), next);
    }
    let report = get_json_report(builder.encode(), &["--by", "task"]);
    let heavy = find_named(&report["tasks"], "heavy-99999");
    assert_eq!(
        (&heavy["seconds"], &heavy["events"][0]["total"]),
        (&0.049.into(), &49_000.into())
    );
    assert_eq!(report["running"][0]["task"], "heavy-99999");
}
