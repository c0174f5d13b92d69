// SPDX-License-Identifier: GPL-2.0

//! Version 1 of the text format, and MET's logs.

use crate::*;

#[test]
fn a_met_log_is_named_by_its_trailing_headers() {
    let log = format_trace(&["mp_dsu: 3e8,64", "mp_cpu: 10,20", "print: mp_dsu: 1388,1f4"])
        + "# mp_dsu: pmu_value1, ...\nmet-info [000] 0.0: met_dsu_pmu_header: DSU,0x2b,0x2a\n\
           met-info [000] 0.0: met_cpu_cache_line_size: 64\nmet-info [000] 0.0: met_cpu_header_v2: 0,0x8,0xff\n";
    let expected = [
        ("dsu/l3d_cache", 6000),
        ("dsu/l3d_cache_refill", 600),
        ("cpu0/inst_retired", 16),
        ("cpu0/cpu_cycles", 32),
    ];
    assert_eq!(list_totals(&get_json_report(log, &[])), expected);
}

#[test]
fn version_1_marks_lost_data_and_ambiguous_input() {
    let one_run = format_trace(&[HEADER, "mp_dsu: 3e8,64", "mp_dsu: 3e8,64", "mp_dsu: 3e8,64"]);
    let summarize = |report: &Value| {
        let counter = &report["counters"][0];
        json!([
            counter["total"],
            counter["mean_rate"],
            counter["peak_rate"],
            report["incomplete"]
        ])
    };

    let two_runs = get_json_report(one_run.clone() + &one_run.replace(" 10.", " 11."), &[]);
    assert_eq!(summarize(&two_runs), json!([6000, 1e6, 1e6, true]));
    assert_eq!(
        two_runs["holes"],
        json!([{"time": 10.003, "seconds": 0.997, "pmu": "dsu_0"}])
    );

    let lines = one_run
        .lines()
        .map(|line| format!("      {line}\nlab:  {line}\n"));
    let two_buffers = lines.collect::<String>();
    assert_eq!(
        summarize(&get_json_report(&two_buffers, &[])),
        json!([3000, 1e6, 1e6, false])
    );
    let with_fuller_buffer =
        two_buffers + "lab:  " + &format_trace(&["mp_dsu: 3e8,64"]).replace(".000", ".004");
    assert_eq!(
        summarize(&get_json_report(with_fuller_buffer, &[])),
        json!([4000, 1e6, 1e6, false])
    );

    let ticks = one_run.replace("    10.00", "        1000");
    for recording in [ticks, one_run.replace("    10.00", "15167540")] {
        assert_eq!(
            summarize(&get_json_report(recording, &[])),
            json!([3000, 1e6, 1e6, true])
        );
    }
    assert_eq!(
        summarize(&get_json_report(one_run.repeat(2), &[])),
        json!([6000, 1e6, 1e6, true])
    );
}

/// The files come from the lab's board, with the module and the metctl of that release.
#[test]
fn recordings_of_version_1_keep_their_totals() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/version-1");
    for name in ["record", "run", "trace-cmd", "met-script"] {
        let read_file =
            |extension| fs::read_to_string(format!("{directory}/{name}.{extension}")).unwrap();
        let report = get_json_report(read_file("txt"), &[]);
        let rows = list_totals(&report).into_iter();
        let rows: BTreeSet<_> = rows
            .map(|(name, total)| format!("{name},{total}"))
            .collect();
        let expected = read_file("totals").lines().map(String::from).collect();
        assert_eq!(rows, expected, "{name}");
    }
}

#[test]
fn older_met_headers_name_the_core_columns() {
    let columns = "0x8:INST_RETIRED,0xff:CPU_CYCLES";
    for (header, event) in [
        (format!("met_cpu_header: {columns}"), "mp_cpu: 1f4,3e8"),
        (
            format!("met_cpu_header_v2: CPU-1=0x1:X;CPU-0={columns};"),
            "mp_cpu_v2: 1f4,3e8",
        ),
    ] {
        let report = get_json_report(
            format!(
                "met-info [000] 0.0: {header}\n{}",
                format_trace(&[event; 3])
            ),
            &[],
        );
        assert_eq!(
            list_totals(&report),
            [("cpu0/inst_retired", 1500), ("cpu0/cpu_cycles", 3000)]
        );
        assert_eq!(report["derived"][0]["value"], 0.5);
    }
}
