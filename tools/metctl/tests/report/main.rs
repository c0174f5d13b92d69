// SPDX-License-Identifier: GPL-2.0

//! `metctl report`, through its command line.

mod binary;
mod builder;
mod diff;
mod metrics;
mod multiplexing;
mod perfetto;
mod phases;
mod reference;
mod scale;
mod table;
mod tasks;
mod version_1;
mod version_2;

use serde_json::{json, Value};
use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    process::{Command, Stdio},
};

const HEADER: &str = "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=l3d_cache,l3d_cache_refill codes=0x2b,0x2a";

/// Lines as tracefs prints them, a millisecond apart.
fn format_trace(events: &[&str]) -> String {
    let line = |(index, event)| {
        format!("          <idle>-0       [000] d.h2.    10.{index:03}000: {event}\n")
    };
    events.iter().enumerate().map(line).collect()
}

fn make_plain_trace() -> String {
    format_trace(&[
        HEADER,
        "mp_dsu: 3e8,64",
        "mp_dsu: bb8,12c",
        "mp_dsu: 7d0,c8",
    ])
}

/// A trace with a gap, and then lost events.
fn make_lossy_trace() -> String {
    let gap = "met_gap: device=dsu pmu=dsu_0 cpu=0 reason=reset";
    format_trace(&[
        HEADER,
        "mp_dsu: 3e8,64",
        "mp_dsu: -,-",
        gap,
        "mp_dsu: 3e8,64",
    ]) + "CPU:0 [LOST 900 EVENTS]\n"
        + &format_trace(&["mp_dsu: 3e8,64"]).replace(" 10.", " 11.")
}

/// The output, or the error, of a report on `recording`; and the file `out`, if one was written.
fn run_report(recording: impl AsRef<[u8]>, options: &[&str]) -> (Result<String, String>, String) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("met.trace"), recording).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_metctl"))
        .current_dir(&directory)
        .arg("report")
        .args(options)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let result = if output.status.success() {
        Ok(text(output.stdout))
    } else {
        Err(text(output.stderr))
    };
    (
        result,
        fs::read_to_string(directory.path().join("out")).unwrap_or_default(),
    )
}

fn get_json_report(recording: impl AsRef<[u8]>, options: &[&str]) -> Value {
    serde_json::from_str(
        &run_report(recording, &[&["--json"], options].concat())
            .0
            .unwrap(),
    )
    .unwrap()
}

fn list_totals(report: &Value) -> Vec<(&str, u64)> {
    let counters = report["counters"].as_array().unwrap();
    counters
        .iter()
        .map(|counter| {
            (
                counter["name"].as_str().unwrap(),
                counter["total"].as_u64().unwrap(),
            )
        })
        .collect()
}

/// Returns the element of the JSON array `list` that has `name`.
#[track_caller]
fn find_named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let item = list
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name);
    item.unwrap_or_else(|| panic!("no {name} in {list}"))
}

/// Requires a line of `text` that equals `row`, apart from the width of its spaces.
#[track_caller]
fn assert_has_row(text: &str, row: &str) {
    let has_row = text
        .lines()
        .any(|line| line.split_whitespace().eq(row.split(' ')));
    assert!(has_row, "no row '{row}' in:\n{text}");
}

const PLAIN_TOTALS: [(&str, u64); 2] = [("dsu_0/l3d_cache", 6000), ("dsu_0/l3d_cache_refill", 600)];

#[test]
fn totals_rates_and_the_miss_ratio() {
    let report = get_json_report(make_plain_trace(), &[]);
    let first = json!({"name": "dsu_0/l3d_cache", "total": 6000, "samples": 3, "missing": 0, "mean_rate": 2e6, "peak_rate": 3e6});
    assert_eq!(report["counters"][0], first);
    assert_eq!(
        report["derived"],
        json!([{"name": "dsu_0 L3 miss ratio", "value": 10.0, "unit": "%"}])
    );

    let text = run_report(make_plain_trace(), &[]).0.unwrap();
    assert_has_row(&text, "dsu_0/l3d_cache 6000 2.00 M 3.00 M 3 0");
}

#[test]
fn every_form_of_the_same_trace_gives_the_same_report() {
    let others = "            bash-77      [001] d..2.    10.001500: sched_switch: prev_comm=mp_dsu: prev_pid=77 ==> next_pid=0\n => schedule\n";
    let forms = [
        make_plain_trace().replace('\n', "\r\n"),
        format!("\u{feff}# tracer: nop\n#\n\n{}\n\n", make_plain_trace()),
        make_plain_trace().replace(" d.h2.", ""),
        make_plain_trace().replace("[000]", "(-------) [000]"),
        make_plain_trace().replace("000: ", "000000: "),
        make_plain_trace()
            .lines()
            .flat_map(|line| [line.trim(), "\n"])
            .collect(),
        format!(
            "cpus=2\n{}",
            make_plain_trace()
                .replace("mp_dsu: ", "mp_dsu:               ")
                .replace("          <idle>", "inst:     <idle>")
        ),
        make_plain_trace().replace("          <idle>", "  [0] 1.0: a: [b"),
        make_plain_trace().replace("3e8,64\n", &format!("3E8, 64\n{others}")),
        make_plain_trace().replace("l3d_cache,l3d_cache_refill ", "0x2b,event=42 "),
        // perf script
        make_plain_trace()
            .replace(
                "          <idle>-0       [000] d.h2.",
                "         swapper       0 [000]",
            )
            .replace("000: ", "000: met:"),
        // trace-cmd report -l, and --ts-diff
        make_plain_trace().replace(
            "          <idle>-0       [000] d.h2.",
            "  <idle>-0       0d.h2.",
        ),
        make_plain_trace().replace("000: mp", "000: (+1000)  mp"),
        // trace-cmd report -R
        make_plain_trace()
            .replace("met_header: ", "met_header:  columns=")
            .replace("mp_dsu: ", "mp_dsu:  values="),
    ];
    for form in forms {
        assert_eq!(
            get_json_report(&form, &[]),
            get_json_report(make_plain_trace(), &[]),
            "{form}"
        );
    }
}

#[test]
fn a_header_may_come_late_and_a_wrapped_buffer_is_reported() {
    let wrapped = format!(
        "# entries-in-buffer/entries-written: 4/104   #P:2\n{}",
        format_trace(&[
            "mp_dsu: 3e8,64",
            "mp_dsu: bb8,12c",
            HEADER,
            "mp_dsu: 7d0,c8"
        ])
    );
    let report = get_json_report(wrapped, &[]);
    assert_eq!(
        (list_totals(&report), &report["lost_events"]),
        (PLAIN_TOTALS.into(), &json!(100))
    );
}

#[test]
fn a_line_that_may_be_truncated_is_skipped_with_a_warning() {
    let complete = format!(
        "{}          <idle>-0       [000] d.h2.    10.004000: mp_dsu: 1234,5678",
        make_plain_trace()
    );
    for removed_length in 1..50 {
        let report = get_json_report(&complete[..complete.len() - removed_length], &[]);
        assert_eq!(list_totals(&report), PLAIN_TOTALS);
        assert!(report["notes"][0]
            .as_str()
            .unwrap()
            .starts_with("Line 5 has no end"));
    }
}

#[test]
fn gaps_and_lost_events_are_shown_and_do_not_dilute_the_rates() {
    let recording = make_lossy_trace();
    let report = get_json_report(&recording, &[]);
    assert_eq!(
        report["counters"][0],
        json!({"name": "dsu_0/l3d_cache", "total": 3000, "samples": 4, "missing": 1, "mean_rate": 1e6, "peak_rate": 1e6, "incomplete": "gap"})
    );
    assert_eq!(
        (&report["gaps"], &report["lost_events"]),
        (
            &json!([{"time": 10.003, "pmu": "dsu_0", "reason": "reset"}]),
            &json!(900)
        )
    );

    let text = run_report(&recording, &[]).0.unwrap();
    assert!(
        text.contains("Gap at 10.003000 s on dsu_0: reset\nThe trace buffer lost 900 events"),
        "{text}"
    );
    assert_has_row(&text, "dsu_0/l3d_cache ?3000 ?1.00 M ?1.00 M 4 1");
    assert!(run_report(&recording, &["--csv", "--samples"])
        .0
        .unwrap()
        .contains("\n10.002,dsu_0/l3d_cache,,\n"));
}

#[test]
fn columns_follow_their_headers_across_changes_instances_and_cpus() {
    let header = |device, pmu, cpu, events| {
        format!("met_header: device={device} pmu={pmu} cpu={cpu} period_ns=1000000 events={events} codes={events}")
    };
    let on_cpu_0 = [
        &header("ddr", "ddr_0", 0, "a,b"),
        &header("ddr", "ddr_1", 0, "a,b"),
        "mp_ddr: ddr_1: 1,2",
        "mp_ddr: ddr_0: 3,4",
        &header("ddr", "ddr_0", 0, "b"),
        "mp_ddr: ddr_0: 5",
    ];
    let on_cpu_1 = [
        &header("ddr", "ddr_1", 1, "a,b"),
        "mp_ddr: ddr_1: ffffffffff,0",
        &header("cpu", "armv8_pmuv3", 1, "0xff"),
        "mp_cpu: 9",
    ];
    let report = get_json_report(
        format_trace(&on_cpu_0)
            + &format_trace(&on_cpu_1)
                .replace("[000]", "[001]")
                .replace(" 10.", " 11."),
        &[],
    );
    assert_eq!(
        list_totals(&report),
        [
            ("ddr_0/a", 3),
            ("ddr_0/b", 9),
            ("ddr_1/a", 1 << 40),
            ("ddr_1/b", 2),
            ("cpu1/cpu_cycles", 9)
        ]
    );
}

#[test]
fn bandwidth_needs_a_scale_or_an_event_size() {
    let recording = "# metctl-scale: rockchip_ddr/bytes 1e-6 MB\n".to_owned()
        + &format_trace(&["met_header: device=ddr pmu=ddr_0 cpu=0 period_ns=1000000 events=reads,writes codes=0x65,0x64", "mp_ddr: 3e8,1f4"])
        + &format_trace(&["met_header: device=x pmu=rockchip_ddr cpu=0 period_ns=1000000 events=bytes codes=0x1", "mp_pmu: rockchip_ddr: 7d0"]);
    let list_derived = |options: &[&str]| {
        let report = get_json_report(&recording, options);
        let format_item = |item: &Value| {
            format!(
                "{} {:.1} {}",
                item["name"].as_str().unwrap(),
                item["value"].as_f64().unwrap(),
                item["unit"].as_str().unwrap()
            )
        };
        report["derived"]
            .as_array()
            .unwrap()
            .iter()
            .map(format_item)
            .collect::<Vec<_>>()
    };
    assert_eq!(list_derived(&[]), ["rockchip_ddr/bytes 2.0 MB/s"]);
    assert_eq!(
        list_derived(&["--bytes-per-event", "64", "--bytes-per-event", "writes=32"]),
        [
            "ddr_0/reads bandwidth 64.0 MB/s",
            "ddr_0/writes bandwidth 16.0 MB/s",
            "rockchip_ddr/bytes 2.0 MB/s",
            "DDR bandwidth 80.0 MB/s"
        ]
    );
    assert!(run_report(&recording, &["--bytes-per-event", "raeds=64"])
        .0
        .unwrap_err()
        .contains("no 'raeds'"));
}

#[test]
fn an_unreadable_input_is_refused_with_its_line_and_cause() {
    let utf16: Vec<u8> = make_plain_trace()
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (recording, message) in [
        (
            make_plain_trace().replace("bb8", "b8g").into_bytes(),
            "line 3: 'b8g' is not a hexadecimal count",
        ),
        (
            make_plain_trace().replace("bb8,", "").into_bytes(),
            "line 3: the sample has 1 values where",
        ),
        (
            make_plain_trace()
                .replace("codes=", "version=3 codes=")
                .into_bytes(),
            "line 1: it has version 3 of the format",
        ),
        (
            make_plain_trace().replace(" pmu=dsu_0", "").into_bytes(),
            "line 1: the met_header lacks 'pmu='",
        ),
        (
            b"mp_dsu: 1,2\n".to_vec(),
            "line 1: this sample has no '[CPU]'",
        ),
        (
            b"# notes\ntime,count\n1,2\n".to_vec(),
            "line 2: 'time,count' is not ftrace text",
        ),
        (utf16, "is not ftrace text in UTF-8"),
        (vec![b'x'; 3 << 20], "line 1: it is longer than"),
        (
            format_trace(&["sched_waking: comm=sh"]).into_bytes(),
            "it has no samples",
        ),
        (Vec::new(), "it has no samples"),
    ] {
        let error = run_report(recording, &[]).0.unwrap_err();
        assert!(
            error.starts_with("metctl: met.trace: ") && error.contains(message),
            "{error}"
        );
    }
    assert!(run_report(make_plain_trace(), &["--html", "./met.trace"])
        .0
        .unwrap_err()
        .contains("is the recording itself"));
}

#[test]
fn names_stay_text() {
    let recording = make_plain_trace()
        .replace("pmu=dsu_0", "pmu==SUM(A1)")
        .replace("l3d_cache,", "</script><b>\x1b[2J\"|x,");
    let (table, page) = run_report(&recording, &["--csv", "--html", "out"]);
    assert_eq!(
        table.unwrap().lines().nth(1),
        Some("\"'=SUM(A1)/</script><b>\u{fffd}[2J\"\"|x\",6000,2000000.0,3000000.0,3,0")
    );
    // The browser's tests see that it is shown.
    assert!(!page.contains("</script><b>") && page.matches("</script>").count() == 2);
}

fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(text: &str) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(text.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest)
}

#[test]
fn a_recording_may_be_compressed_concatenated_and_piped() {
    // The late header and the table of samples each take another pass.
    let text = format_trace(&["mp_dsu: 3e8,64", "mp_dsu: bb8,12c", HEADER]);
    let (start, end) = text.split_at(100);
    let expected = run_report(&text, &["--csv", "--samples"]).0.unwrap();
    assert!(
        expected.ends_with("10.001,dsu_0/l3d_cache_refill,300,300000.0\n"),
        "{expected}"
    );

    let concatenate = |compress: fn(&str) -> Vec<u8>| [compress(start), compress(end)].concat();
    for bytes in [
        text.clone().into_bytes(),
        concatenate(compress_gzip),
        concatenate(compress_zstd),
    ] {
        assert_eq!(
            run_report(&bytes, &["--csv", "--samples"]).0.unwrap(),
            expected
        );
        for file in ["-", "/proc/self/fd/0"] {
            let mut child = Command::new(env!("CARGO_BIN_EXE_metctl"))
                .args(["report", "--csv", "--samples", file])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap();
            child.stdin.take().unwrap().write_all(&bytes).unwrap();
            assert_eq!(
                child.wait_with_output().unwrap().stdout,
                expected.as_bytes()
            );
        }
    }
}

#[test]
fn a_truncated_compressed_recording_opens_as_incomplete() {
    let lines = [&[HEADER][..], &["mp_dsu: 3e8,64"; 900]].concat();
    let (start, end) = (
        format_trace(&lines),
        format_trace(&lines).replace(" 10.", " 11."),
    );
    for compress in [compress_gzip, compress_zstd] {
        let bytes = [compress(&start), compress(&end)].concat();
        let report = get_json_report(&bytes[..bytes.len() - 200], &[]);
        let total = list_totals(&report)[0].1;
        assert!(
            (900_000..1_800_000).contains(&total) && report["incomplete"] == true,
            "{report}"
        );
    }
}

#[test]
fn options_that_would_be_ignored_are_refused() {
    for options in [
        "--json --samples",
        "--json --wide",
        "--json --metrics",
        "--csv --fill",
        "--json --html -",
        "--html - --perfetto -",
    ] {
        let (result, _) = run_report(make_plain_trace(), &Vec::from_iter(options.split(' ')));
        assert!(result.is_err(), "{options}");
    }
    let html = run_report(make_plain_trace(), &["--html", "-"]).0.unwrap();
    assert_eq!(html, run_report(make_plain_trace(), &["--html", "out"]).1);
}

/// A parser that tries each bracket against the rest of the line takes minutes for these.
#[test]
fn a_line_of_brackets_is_refused() {
    for piece in ["[", "[0]", "[0] 1.0"] {
        let line = piece.repeat(900_000 / piece.len()) + "\n";
        assert!(run_report(line, &[])
            .0
            .unwrap_err()
            .contains("is not ftrace text"));
    }
}
