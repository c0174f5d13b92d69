// SPDX-License-Identifier: GPL-2.0

//! Version 2 of the text format, whose headers number the sample lines.

use crate::{get_json_report, perfetto::Trace};
use serde_json::json;

/// Formats `lines`, each a timestamp and an event, for a stream at 1 kHz. An event that is a number
/// is replaced by the header of the sample line with that number.
fn format_trace(lines: &[(&str, &str)]) -> String {
    let format_line = |&(time, event): &(&str, &str)| {
        let event = event.parse().map_or(event.into(), |line: u64| {
            format!(
                "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=a codes=0x1 \
                version=2 owner=dsu_0 prefixed=0 since_ns=9999840000 line={line} end_ns={} \
                interval_ns=1000000 skipped=0 after=0",
                9_999_000_000 + line * 1_000_000
            )
        });
        format!("<idle>-0 [000] d.h2. {time}: {event}\n")
    };
    lines.iter().map(format_line).collect()
}

/// A tracer enables its events one by one, so a tick can find only the sample event enabled.
#[test]
fn a_short_line_before_the_first_header_has_its_name() {
    let recording = format_trace(&[
        ("10.000000", "mp_dsu: a0"),
        ("10.001000", "2"),
        ("10.001001", "mp_dsu: 3e8"),
        ("10.002000", "mp_dsu: 3e8"),
    ]);
    let report = get_json_report(recording, &[]);
    assert_eq!(
        (&report["counters"], &report["incomplete"]),
        (
            &json!([{"name": "dsu_0/a", "total": 2160, "samples": 3, "missing": 0, "mean_rate": 1e6, "peak_rate": 1e6}]),
            &json!(false)
        )
    );
}

/// `trace-cmd report --align-ts` starts at 0, which is inside the first sample's interval.
#[test]
fn an_interval_can_start_before_the_timestamp_0() {
    let recording = format_trace(&[
        ("0.000030", "2"),
        ("0.000030", "mp_dsu: 3e8"),
        ("0.001030", "mp_dsu: 3e8"),
        ("0.002030", "mp_dsu: 3e8"),
    ]);
    let counter = &get_json_report(recording, &[])["counters"][0];
    assert_eq!(
        json!([counter["total"], counter["mean_rate"], counter["peak_rate"]]),
        json!([3000, 1e6, 1e6])
    );
}

#[test]
fn missing_line_numbers_are_lost_data() {
    let recording = format_trace(&[
        ("10.001000", "2"),
        ("10.001000", "mp_dsu: 3e8"),
        ("10.050000", "51"),
        ("10.050000", "mp_dsu: 3e8"),
    ]);
    let gap_track = Trace::export(&recording, &[]).list_values("dsu_0/a gap");
    assert_eq!(gap_track, [(10_001_000_000, 1.0), (10_049_000_000, 0.0)]);
    let report = get_json_report(recording, &[]);
    assert_eq!(
        report["holes"],
        json!([{"time": 10.001, "seconds": 0.048, "pmu": "dsu_0"}])
    );
    assert_eq!(report["counters"][0]["incomplete"], "lost_data");
}
