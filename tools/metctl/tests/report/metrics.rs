// SPDX-License-Identifier: GPL-2.0

//! Metrics: the built-in ones, and those of a file.

use crate::{builder::RecordingBuilder, format_trace, get_json_report, run_report, table::Table};
use serde_json::{json, Value};
use tempfile::NamedTempFile;

fn write_metric_file(text: impl AsRef<[u8]>) -> (NamedTempFile, String) {
    let file = NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, text).unwrap();
    let path = file.path().to_str().unwrap().into();
    (file, path)
}

/// Returns a recording of 10 ms, in which each event has its count in every millisecond.
fn make_steady_recording(scopes: &[(&str, &[(&str, u64)])]) -> RecordingBuilder {
    let mut builder = RecordingBuilder::new();
    for (scope, events) in scopes {
        let (events, counts): (Vec<_>, Vec<_>) = events.iter().copied().unzip();
        let stream = builder.add_stream(scope, &events, "");
        builder.add_steady_samples(stream, 0..10, &counts);
    }
    builder
}

/// The lab's cores count only a few of these events.
#[test]
fn a_cores_metrics_follow_their_definitions() {
    let events = [
        ("cpu_cycles", 1000),
        ("inst_retired", 2000),
        ("l1d_cache_refill", 40),
        ("l1i_cache_refill", 30),
        ("l2d_cache_refill", 20),
        ("l3d_cache_refill", 10),
        ("l3d_cache", 80),
        ("br_mis_pred", 6),
        ("stall_frontend", 150),
        ("stall_backend", 250),
        ("stall_slot_frontend", 500),
        ("stall_slot_backend", 2000),
        ("stall_slot", 2500),
        ("op_spec", 2500),
        ("op_retired", 2000),
    ];
    let mut builder = make_steady_recording(&[
        ("cpu0", &events),
        ("cpu1", &[("cpu_cycles", 3000), ("inst_retired", 1000)]),
    ]);
    assert!(!Table::from_report(builder.encode(), "--metrics")
        .get_column("metric")
        .contains(&"retiring"));
    builder.metadata["pmus"] = json!([{"name": "core", "slots": 5}]);
    for form in builder.encode_binary_and_text() {
        Table::from_report(form, "--metrics").assert_means(&[
            ("cpu0/ipc", 2.0),
            ("ipc", 0.75),
            ("l1d_mpki", 20.0),
            ("l1i_mpki", 15.0),
            ("l2_mpki", 10.0),
            ("l3_mpki", 5.0),
            ("l3_miss_ratio", 12.5),
            ("branch_mpki", 3.0),
            ("frontend_stall_ratio", 15.0),
            ("backend_stall_ratio", 25.0),
            ("frontend_bound", 10.0),
            ("bad_speculation", 10.0),
            ("retiring", 40.0),
            ("backend_bound", 40.0),
        ]);
    }
}

#[test]
fn metrics_use_the_event_and_not_its_label() {
    let dsu = [
        ("l3d_cache_refill=l3d_cache", 400),
        ("my misses, 100%=l3d_cache_refill", 100),
    ];
    let core = [
        ("c=cpu_cycles:u", 100),
        ("i=inst_retired:u", 300),
        ("cpu_cycles", 700),
    ];
    for form in
        make_steady_recording(&[("arm_dsu_0", &dsu), ("cpu0", &core)]).encode_binary_and_text()
    {
        Table::from_report(&form, "").assert_row("arm_dsu_0/my misses, 100%", &[("total", 1000.0)]);
        let table = Table::from_report(form, "--metrics");
        assert_eq!(table.titles, ["metric", "mean", "peak", "unit"]);
        assert_eq!(
            table.get_column("metric"),
            [
                "l3_miss_ratio",
                "arm_dsu_0/l3_miss_ratio",
                "ipc:u",
                "cpu0/ipc:u"
            ]
        );
        table.assert_means(&[("l3_miss_ratio", 25.0), ("ipc:u", 3.0)]);
    }

    let header = "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=l3d_cache,all codes=0x2a,0x2b";
    Table::from_report(format_trace(&[header, "mp_dsu: 10,40"]), "--metrics")
        .assert_means(&[("l3_miss_ratio", 25.0)]);
}

#[test]
fn a_total_peaks_when_its_channels_do_together() {
    let mut builder = RecordingBuilder::new();
    let [stream_2, stream_10] =
        ["ddr_2", "ddr_10"].map(|pmu| builder.add_stream(pmu, &["reads", "ddr_ddr_writes"], ""));
    for tick in 0..3000 {
        let spike = |spike_tick, height| if tick == spike_tick { height } else { 1000 };
        builder.add_steady_samples(stream_10, tick..tick + 1, &[spike(1500, 9000), 0]);
        builder.add_steady_samples(stream_2, tick..tick + 1, &[spike(1501, 7000), 500]);
    }
    let notes = &get_json_report(builder.encode(), &[])["notes"];
    assert!(
        notes.to_string().contains("give the size of one operation"),
        "{notes}"
    );
    assert!(!Table::from_report(builder.encode(), "--metrics")
        .get_column("unit")
        .contains(&"MB/s"));

    builder.metadata["sizes"] = json!([[null, 64]]);
    for form in builder.encode_binary_and_text() {
        let table = Table::from_report(&form, "--metrics -M ddr_bandwidth");
        assert_eq!(
            table.get_column("metric"),
            [
                "ddr_bandwidth",
                "ddr_2/ddr_bandwidth",
                "ddr_10/ddr_bandwidth"
            ]
        );
        table.assert_row(
            "ddr_bandwidth",
            &[("peak", 672.0), ("mean", 0.064 * (2500.0 + 14.0 / 3.0))],
        );
        table.assert_row("ddr_2/ddr_bandwidth", &[("peak", 480.0)]);
        let table = Table::from_report(form, "--metrics --bytes-per-event ddr_2/writes=16");
        table.assert_means(&[("ddr_write_bandwidth", 8.0)]);
    }
}

#[test]
fn the_size_of_an_imx8s_cycle_depends_on_its_soc() {
    let mut builder =
        make_steady_recording(&[("imx8_ddr0", &[("read-cycles", 1000), ("write-cycles", 500)])]);
    for (soc, bandwidth) in [("i.MX8MQ", 24.0), ("i.MX8MN", 12.0)] {
        builder.metadata["pmus"] = json!([{"name": "imx8_ddr0", "identifier": soc}]);
        Table::from_report(builder.encode(), "--metrics")
            .assert_means(&[("ddr_bandwidth", bandwidth)]);
    }
    builder.metadata["pmus"] = json!([{"name": "imx8_ddr0", "identifier": "i.MX8DXL"}]);
    assert!(Table::from_report(builder.encode(), "--metrics")
        .rows
        .is_empty());
}

#[test]
fn a_files_formulas_mean_what_they_do_in_perf() {
    let mut builder = make_steady_recording(&[
        ("dsu_0", &[("l3d_cache", 60), ("x=flux-rd,tt_req=0x4", 7)]),
        ("dsu_1", &[("l3d_cache", 20)]),
        ("cpu0", &[("inst_retired", 400), ("cpu_cycles", 100)]),
    ]);
    builder.metadata["pmus"] = json!([{"name": "core", "slots": 5}]);
    let cases = [
        ("L3D_CACHE", 800.0),
        ("l3d_cache / duration_time / 1e3", 80.0),
        ("l3d_cache / source_count(l3d_cache)", 400.0),
        ("dsu_1@l3d_cache@ - 2 - 3 * -4", 210.0),
        (r"dsu@flux\-rd\,tt_req\=4@", 70.0),
        ("l3d_cache / instructions", 0.2),
        (r"instructions / cpu\-cycles * #slots", 20.0),
        (
            "min(cycles, 7) + max(1, .5) + d_ratio(cycles, 0) + cycles % 300",
            108.0,
        ),
        ("cycles if cycles > 5 & 1 < 2 else 0", 1000.0),
        ("1 if cycles < 5 | 0 ^ 0 else 2 if 0 else 3", 3.0),
        ("absent if has_event(absent) else cycles", 1000.0),
        (
            "cycles * (strcmp_cpuid_str(0x410fd490) + 2 * strcmp_cpuid_str(0x410fd493))",
            1000.0,
        ),
        ("2 * ipc + m0 * 0 * cycles", 8.0),
    ];
    let entry =
        |(index, (formula, _))| json!({"MetricName": format!("m{index}"), "MetricExpr": formula});
    let mut entries: Vec<Value> = cases.into_iter().enumerate().map(entry).collect();
    entries.push(json!({"MetricName": "kb", "MetricExpr": "l3d_cache", "ScaleUnit": "2.5e-1KB", "Unit": "arm_dsu"}));
    entries.push(json!({"ArchStdEvent": "retiring", "MetricExpr": "100 * cycles / instructions"}));
    let text = serde_json::to_string_pretty(&entries).unwrap();
    let (_file, path) = write_metric_file(format!("\u{feff}{}", text.replace('\n', "\r\n")));

    let table = Table::from_report(builder.encode(), &format!("--metrics --metric-file {path}"));
    for (index, (_, mean)) in cases.into_iter().enumerate() {
        table.assert_means(&[(&format!("m{index}"), mean)]);
    }
    for row in [
        ["dsu_0/kb", "150.0", "", "KB"],
        ["retiring", "25.0", "25.0", "%"],
    ] {
        assert!(
            table.rows.contains(&row.map(String::from).into()),
            "{:?}",
            table.rows
        );
    }
}

#[test]
fn an_invalid_metric_is_refused_with_the_cause() {
    let recording = make_steady_recording(&[("dsu_0", &[("l3d_cache", 1)])]).encode();
    let make_file = |formula: &str| json!([{"MetricName": "m", "MetricExpr": formula}]).to_string();
    for (text, message) in [
        (
            make_file("l3d_cache +"),
            "the metric 'm': invalid MetricExpr: unexpected end of formula",
        ),
        (make_file("(l3d_cache"), "expected ')'"),
        (make_file("l3d_cache $ 2"), "unexpected '$'"),
        (make_file("sqrt(l3d_cache)"), "there is no function 'sqrt'"),
        (make_file(&"(".repeat(100_000)), "more than 1000 tokens"),
        (make_file("l3d_cache + m + m"), "does not refer to itself"),
        (
            make_file("l3d_cach"),
            "the metric 'm' needs the event 'l3d_cach'",
        ),
        (make_file("l3d_cache / #slots"), "needs #slots"),
        (r#"[{"MetricName": "m"}]"#.into(), "'m' has no MetricExpr"),
        (r#"[{"name": "m"}]"#.into(), "the file has no MetricExpr"),
        ("[{]".into(), "line 1 column 3"),
    ] {
        let (_file, path) = write_metric_file(text);
        let error = run_report(&recording, &["-M", &path]).0.unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    let error = |name| run_report(&recording, &["-M", name]).0.unwrap_err();
    assert!(error("ipx").contains("there is no metric 'ipx'"));
    assert!(error("L3_miss_ratio").contains("needs the event 'l3d_cache_refill'"));
}

#[test]
fn a_report_names_the_metrics_of_a_file_that_it_drops() {
    let header = "met_header: device=dsu pmu=dsu_0 cpu=0 period_ns=1000000 events=l3d_cache,l3d_cache_refill codes=0x2b,0x2a";
    let recording = format_trace(&[header, "mp_dsu: 40,10"]);
    let entries = json!([
        {"MetricName": "by_code", "MetricExpr": "100 * dsu@event=0x2a@ / l3d_cache"},
        {"MetricName": "l3_miss_ratio", "MetricExpr": "100 * l3d_cache_lmiss_rd / l3d_cache"},
        {"MetricName": "l3_hit_percent", "MetricExpr": "100 - l3_miss_ratio"},
        {"MetricName": "other_pmu", "MetricExpr": "l3d_cache", "Unit": "dus"},
    ]);
    let (_file, path) = write_metric_file(entries.to_string());
    let table = Table::from_report(&recording, &format!("--metrics --metric-file {path}"));
    table.assert_means(&[("by_code", 25.0)]);
    assert!(!table.get_column("metric").contains(&"l3_hit_percent"));

    let notes = get_json_report(&recording, &["--metric-file", &path])["notes"].to_string();
    for expected in [
        "'l3_hit_percent' was dropped: it needs the event 'l3d_cache_lmiss_rd'",
        "'other_pmu' was dropped: it needs a PMU that matches Unit 'dus'",
    ] {
        assert!(notes.contains(expected), "{notes}");
    }
}
