// SPDX-License-Identifier: GPL-2.0

//! `metctl report` on unusual, truncated and very wide text recordings.

use serde_json::Value;
use std::{io::Write, process::Command};

const HEADER: &str = "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 \
                      events=l3d_cache,l3d_cache_refill codes=0x2b,0x2a";

fn format_line(cpu: usize, time_ms: usize, event: &str) -> String {
    let (seconds, milliseconds) = (10 + time_ms / 1000, time_ms % 1000);
    format!("            main-500     [{cpu:03}] d.h2. {seconds:5}.{milliseconds:03}000: {event}\n")
}

/// Returns a recording of `sample_count` samples at 1 kHz, each with 1000 accesses.
fn format_samples(sample_count: usize) -> String {
    let samples = (1..=sample_count)
        .map(|index| format_line(0, index, &format!("mp_dsu: 3e8,{:x}", index * index % 997)));
    format_line(0, 1, HEADER) + &String::from_iter(samples)
}

/// Runs `metctl report` with `option`. Returns its standard output, or its error message.
fn run_report(recording: impl AsRef<[u8]>, option: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, recording).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_metctl"));
    command
        .arg("report")
        .arg(file.path())
        .args(option.split_whitespace());
    let output = command.output().unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn read_json(recording: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(&run_report(recording, "--json").unwrap()).unwrap()
}

fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn compress_zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

/// Asserts that `recording` is incomplete, and that its `--text` gives the same report.
fn assert_text_stays_incomplete(recording: &[u8]) {
    let original = read_json(recording);
    assert_eq!(original["incomplete"], true, "{original}");
    assert!(original["notes"]
        .as_array()
        .is_some_and(|notes| !notes.is_empty()));
    let text = run_report(recording, "--text").unwrap();
    for converted in [
        read_json(&text),
        read_json(run_report(&text, "--text").unwrap()),
    ] {
        for key in ["incomplete", "notes"] {
            assert_eq!(converted[key], original[key], "{key}");
        }
        assert_eq!(
            converted["counters"][0]["total"],
            original["counters"][0]["total"]
        );
    }
}

#[test]
fn symbol_offsets_and_addresses_do_not_change_the_report() {
    let format_log = |suffix: &str| {
        let events = [
            (0, "met_dsu_pmu_header", "DSU,0x2b,0x2a"),
            (1, "mp_dsu", "3e8,64"),
            (1, "tracing_mark_write", "B|500|solve"),
            (2, "mp_dsu", "3e8,320"),
            (2, "tracing_mark_write", "E|500"),
            (3, "mp_dsu", "3e8,64"),
        ];
        String::from_iter(events.map(|(time_ms, name, text)| {
            format_line(0, time_ms, &format!("{name}{suffix}: {text}"))
        }))
    };
    let expected = read_json(format_log(""));
    assert_eq!(expected["phases"][0]["name"], "solve");
    for suffix in [
        "+0x74/0x1d0",
        " <ffff8000801c3f44>",
        "+0x74/0x1d0 <ffff8000801c3f44>",
        "+0x4c/0x90 [met]",
        ".isra.0+0x4c/0x90 [met] <ffff8000801c3f44>",
        ".constprop.0",
    ] {
        assert_eq!(read_json(format_log(suffix)), expected, "{suffix}");
    }
}

#[test]
fn unknown_sample_events_are_named() {
    let unknown = format_line(0, 3, "ms_emi: 1f,2e,3d") + &format_line(0, 3, "mp_2p: 1,2");
    let report = read_json(format_samples(3) + &unknown);
    assert!(
        report["notes"]
            .to_string()
            .contains("skipped them: mp_2p, ms_emi."),
        "{report}"
    );
    assert_eq!(report["incomplete"], false);

    let error = run_report(unknown, "").unwrap_err();
    assert!(
        error.contains("no samples") && error.contains("ms_emi"),
        "{error}"
    );

    let many = (0..1000).map(|index| format_line(0, 3, &format!("ms_{index}: 1")));
    let report = read_json(format_samples(3) + &String::from_iter(many));
    assert!(report["notes"].to_string().len() < 400, "{report}");
}

#[test]
fn a_truncated_compressed_file_is_read_and_marked() {
    const SAMPLE_COUNT: usize = 10_000;
    let text = format_samples(SAMPLE_COUNT);
    for bytes in [
        compress_gzip(text.as_bytes()),
        compress_zstd(text.as_bytes()),
    ] {
        assert_eq!(read_json(&bytes)["incomplete"], false);
        let with_partial_header = [&bytes[..], &bytes[..5]].concat();
        for (truncated, min_sample_count) in [
            (&bytes[..bytes.len() / 2], SAMPLE_COUNT / 4),
            (&bytes[..bytes.len() - 2], SAMPLE_COUNT / 2),
            (&with_partial_header, SAMPLE_COUNT),
        ] {
            let report = read_json(truncated);
            let counter = &report["counters"][0];
            let sample_count = counter["samples"].as_u64().unwrap();
            assert!(sample_count >= min_sample_count as u64, "{report}");
            assert_eq!(counter["total"], 1000 * sample_count);
            assert!(
                report["notes"].to_string().contains("cut short"),
                "{report}"
            );
            assert_text_stays_incomplete(truncated);
        }
        let error = run_report(&bytes[..10], "").unwrap_err();
        assert!(
            error.contains("cut off inside its first compressed block"),
            "{error}"
        );
    }
}

#[test]
fn a_compressed_file_with_a_wrong_checksum_is_refused() {
    let mut bytes = compress_gzip(format_samples(3).as_bytes());
    let checksum_index = bytes.len() - 8;
    bytes[checksum_index] ^= 1;
    let error = run_report(bytes, "").unwrap_err();
    assert!(error.contains("cannot decompress it as gzip"), "{error}");
}

#[test]
fn the_text_of_an_incomplete_recording_is_incomplete() {
    let text = format_samples(5);
    let with_marker = text.clone() + &format_line(0, 5, "tracing_mark_write: B|500|a") + "  main";
    let binary = include_bytes!("version-3/record.met");
    let mut damaged = binary.to_vec();
    damaged[binary.len() - 20] ^= 1;
    for recording in [
        &text.as_bytes()[..text.len() - 2],
        with_marker.as_bytes(),
        format!("CPU:0 [LOST 7 EVENTS]\n{text}").as_bytes(),
        &binary[..binary.len() - 3],
        &damaged,
    ] {
        assert_text_stays_incomplete(recording);
    }
}

/// Returns two samples of 64 events from each of `cpu_count` CPUs.
fn format_wide_recording(cpu_count: usize, version: u32) -> String {
    let events = Vec::from_iter((0..64).map(|index| format!("e{index}"))).join(",");
    let sample = format!("mp_cpu: {}", ["a"; 64].join(","));
    let mut text = String::new();
    for cpu in 0..cpu_count {
        let header = format!(
            "met_header: device=cpu pmu=armv8_pmuv3 cpu={cpu} period_ns=1000000 events={events} \
             version={version} owner=cpu{cpu} prefixed=0 since_ns=10000000000 line=1 \
             end_ns=10001000000 interval_ns=1000000 skipped=0 after=0"
        );
        text.extend([format_line(cpu, 1, &header), format_line(cpu, 1, &sample)]);
    }
    text.extend((0..cpu_count).map(|cpu| format_line(cpu, 2, &sample)));
    text
}

#[test]
fn a_recording_can_have_64_events_on_512_cpus() {
    for version in [1, 2] {
        let csv = run_report(format_wide_recording(512, version), "--csv").unwrap();
        assert_eq!(
            csv.lines()
                .filter(|row| row.contains(",20,10000.0,"))
                .count(),
            512 * 64
        );
    }
}

#[test]
fn a_recording_past_a_limit_is_refused() {
    let cpu_count = met_model::MAX_COUNTERS / 64 + 1;
    let error = run_report(format_wide_recording(cpu_count, 2), "").unwrap_err();
    assert!(error.contains("more than 65536 counters"), "{error}");
    let error = run_report(format_line(8192, 0, "mp_cpu: 1"), "").unwrap_err();
    assert!(error.contains("CPU numbers must be below 8192"), "{error}");
}
