// SPDX-License-Identifier: GPL-2.0

//! Text, CSV and JSON have the same values and marks for random recordings.

use super::scenario::Scenario;
use crate::{get_json_report, run_report, table::Table};
use serde_json::Value;

fn list_items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn get_marks(item: &Value) -> String {
    let marks = [("incomplete", '?'), ("coverage", '~')].into_iter();
    marks
        .filter(|(key, _)| item.get(key).is_some())
        .map(|(_, mark)| mark)
        .collect()
}

/// Requires that the CSV for `options` has exactly the JSON's `list` of each of `groups`.
fn assert_csv_equals_json(
    recording: &[u8],
    options: &str,
    groups: &[Value],
    (list, keys): (&str, &[&str]),
) {
    let table = Table::from_report(recording, options);
    let items: Vec<_> = groups
        .iter()
        .flat_map(|group| list_items(&group[list]))
        .collect();
    assert_eq!(table.rows.len(), items.len(), "{options}");
    for &key in keys {
        for (cell, item) in table.get_column(key).into_iter().zip(&items) {
            let (actual, expected) = (cell.parse::<f64>().ok(), item[key].as_f64());
            let is_equal = actual.zip(expected).map_or(actual == expected, |(a, b)| {
                (a - b).abs() <= 1e-12 * b.abs()
            });
            assert!(
                is_equal,
                "{options}: {key} is {cell} in CSV, but JSON has {item}"
            );
        }
    }
}

#[test]
fn text_csv_and_json_agree() {
    for seed in 2..22 {
        let recording = Scenario::new(seed).builder.encode();
        let report = get_json_report(&recording, &["--by", "task"]);
        for (options, groups) in [
            ("", std::slice::from_ref(&report)),
            ("--by phase", list_items(&report["phases"])),
            ("--by task", list_items(&report["tasks"])),
        ] {
            assert_csv_equals_json(
                &recording,
                options,
                groups,
                ("counters", &["total", "mean_rate", "peak_rate"]),
            );
            assert_csv_equals_json(
                &recording,
                &format!("{options} --metrics"),
                groups,
                ("metrics", &["mean", "peak"]),
            );
        }

        let text = run_report(&recording, &["--per-cpu"]).0.unwrap();
        assert!(
            text.lines().all(|line| line.chars().count() <= 100),
            "{text}"
        );
        let counters = list_items(&report["counters"])
            .iter()
            .chain(list_items(&report["events"]));
        let counters = counters.map(|item| (item, item["total"].to_string()));
        let metrics = list_items(&report["metrics"])
            .iter()
            .filter(|item| item["mean"].as_f64() > Some(0.1));
        for (item, value) in counters
            .chain(metrics.map(|item| (item, format!("{:.2}", item["mean"].as_f64().unwrap()))))
        {
            let cells = [item["name"].as_str().unwrap(), &(get_marks(item) + &value)];
            let has_row = text
                .lines()
                .any(|line| line.split_whitespace().take(2).eq(cells));
            assert!(has_row, "seed {seed}: no {cells:?} in {text}");
        }
    }
}
