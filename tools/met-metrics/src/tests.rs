// SPDX-License-Identifier: GPL-2.0

//! Binding and evaluation. `metctl`'s tests cover the built-in metrics and the operators.

use crate::{Expr, Metric, Request};
use met_model::{Counter, Metadata, Scope};
use serde_json::{json, Value};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// Counters of one second, with their counts.
#[derive(Default)]
struct Fixture {
    counters: Vec<Counter>,
    counts: Vec<f64>,
    metadata: Metadata,
}

fn make_entry(name: &str, formula: &str) -> Value {
    json!({"MetricName": name, "MetricExpr": formula})
}

fn load_files(files: &[Value]) -> Request {
    let write_file = |entries: &Value| {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, entries.to_string()).unwrap();
        file
    };
    let files: Vec<_> = files.iter().map(write_file).collect();
    let paths: Vec<_> = files.iter().map(|file| file.path().into()).collect();
    Request::new(&[], &paths, Vec::new()).unwrap()
}

impl Fixture {
    /// Each counter has its scope, its event, its code and its count.
    fn new(counters: &[(&str, &str, Option<u64>, f64)]) -> Self {
        let mut fixture = Self::default();
        for &(scope, event, code, count) in counters {
            let pmu = if scope.starts_with("cpu") {
                "armv8_pmuv3_0"
            } else {
                scope
            };
            let counter = Counter::new(Scope::parse(scope), pmu, event, event);
            fixture.counters.push(Counter { code, ..counter });
            fixture.counts.push(count);
        }
        fixture
    }

    fn with_dsu() -> Self {
        Self::new(&[
            ("dsu_0", "l3d_cache", Some(0x2b), 100.0),
            ("dsu_0", "l3d_cache_refill", Some(0x2a), 45.0),
        ])
    }

    fn bind(&self, request: &Request) -> Vec<Metric> {
        request
            .build_catalog(&self.metadata)
            .unwrap()
            .bind(&self.counters, &self.metadata)
    }

    fn evaluate(&self, request: &Request, name: &str) -> Option<f64> {
        let metric = self
            .bind(request)
            .into_iter()
            .find(|metric| metric.name == name)?;
        Some(
            metric
                .expr
                .evaluate(1.0, metric.is_core, &|id| self.counts[id]),
        )
    }

    fn format_dropped_metrics(&self, request: &Request) -> Vec<String> {
        let catalog = request.build_catalog(&self.metadata).unwrap();
        catalog.format_dropped_metrics(&self.bind(request), &self.counters, &self.metadata)
    }
}

#[test]
fn a_formula_takes_every_spelling_of_a_recorded_event() {
    let fixture = Fixture::new(&[
        ("hisi_sccl1_ddrc0", "flux_rd", Some(1), 2.0),
        ("dsu_0", "l3d_cache_refill", Some(0x2a), 3.0),
        ("dsu_1", "l3d_cache_refill", Some(0x2a), 5.0),
        ("imx8_ddr0", "read", Some(0x35), 6.0),
        ("cpu0", "cpu_cycles:u", None, 7.0),
        ("cpu0", "cpu_cycles:h", None, 11.0),
        ("cpu0", "cpu_cycles:H", None, 13.0),
        ("cpu0", "inst_retired:uk", None, 17.0),
        ("cpu0", "branch-misses", None, 19.0),
        ("cpu0", "l1-dcache-load-misses", None, 23.0),
        ("cpu0", "l3d_cache_refill", Some(0x2a), 29.0),
        ("cpu1", "branch-misses", None, 31.0),
    ]);
    for (formula, expected) in [
        ("dsu@event=0x2a@", 8.0),
        (r"dsu@event\=0x2a@", 8.0),
        ("2*arm_dsu@r2a@", 16.0),
        ("d??_[!0]@config=42@", 5.0),
        ("ds*@event=l3d_cache_refill,name=x@", 8.0),
        ("3*hisi_sccl*_ddrc*@flux_rd@", 6.0),
        (r"hisi\*ddrc?@flux_rd@", 2.0),
        ("hisi_sccl_ddrc@FLUX_RD@", 2.0),
        ("read", 6.0),
        ("r2a", 29.0),
        ("4:0x2a", 29.0),
        ("cycles:u", 7.0),
        ("r11:u", 7.0),
        ("cpu@cpu-cycles@u", 7.0),
        ("cycles:H - cycles:h", 2.0),
        ("instructions:ku-cpu-cycles:u", 10.0),
        ("branch-misses", 50.0),
        ("branch-misses@cpu=1@", 31.0),
        ("L1-dcache-load-misses-1", 22.0),
        (r"l1d\-read\-miss", 23.0),
    ] {
        let request = load_files(&[make_entry("m", formula)]);
        assert_eq!(fixture.evaluate(&request, "m"), Some(expected), "{formula}");
    }
}

#[test]
fn a_reference_means_the_metric_in_the_same_file() {
    let files = [
        json!([
            make_entry("part", "l3d_cache"),
            make_entry("first", "part"),
            make_entry("shared", "l3d_cache + 1")
        ]),
        json!([
            make_entry("part", "l3d_cache_refill"),
            make_entry("second", "part"),
            make_entry("borrowed", "shared")
        ]),
        json!([
            make_entry("l3_miss_ratio", "absent"),
            make_entry("hit_percent", "100 - l3_miss_ratio")
        ]),
    ];
    let assert_references = |fixture: &Fixture, request: &Request| {
        let values = ["first", "second", "borrowed", "hit_percent"]
            .map(|name| fixture.evaluate(request, name));
        assert_eq!(values, [Some(100.0), Some(45.0), Some(101.0), None]);
        assert_eq!(
            fixture.format_dropped_metrics(request),
            [
                "The metric 'l3_miss_ratio' was dropped: it needs the event 'absent'. \
                 The built-in metric of that name is used instead.",
                "The metric 'hit_percent' was dropped: it needs the event 'absent'."
            ]
        );
    };
    let mut fixture = Fixture::with_dsu();
    assert_references(&fixture, &load_files(&files));

    fixture.metadata.metrics = load_files(&files).get_entries_json();
    assert_references(&fixture, &Request::default());
    let later_request = load_files(&[make_entry("part", "2 * l3d_cache")]);
    assert_references(&fixture, &later_request);
    assert_eq!(fixture.evaluate(&later_request, "part"), Some(200.0));
}

#[test]
fn a_dropped_metric_is_named_with_the_cause() {
    let fixture = Fixture::with_dsu();
    assert!(fixture
        .format_dropped_metrics(&Request::default())
        .is_empty());
    for (entry, expected) in [
        (make_entry("m", "l3d_cach"), "the event 'l3d_cach'."),
        (
            make_entry("m", "l3d_cache:D"),
            "but the modifier 'D' is not supported",
        ),
        (
            make_entry("m", "dsu@l3d_cache@z"),
            "'z', which is not a modifier",
        ),
        (make_entry("m", "l3d_cache / #slots"), "#slots"),
        (make_entry("m", "bytes(l3d_cache)"), "--bytes-per-event"),
        (make_entry("m", "m + l3d_cache"), "does not refer to itself"),
        (make_entry("m", "1 + 2"), "an event in its formula"),
        (
            json!({"MetricName": "m", "MetricExpr": "l3d_cache", "Unit": "dus"}),
            "Unit 'dus'",
        ),
        (
            json!({"MetricName": "m", "MetricExpr": "l3d_cache", "Compat": "v2"}),
            "Compat 'v2'",
        ),
    ] {
        let sentences = fixture.format_dropped_metrics(&load_files(&[entry]));
        assert!(
            matches!(&sentences[..], [sentence] if sentence.contains(expected)),
            "{sentences:?}"
        );
    }

    let entries = (0..1000).map(|index| make_entry(&format!("m{index}"), "absent"));
    let sentences = fixture.format_dropped_metrics(&load_files(&[entries.collect()]));
    assert_eq!(sentences.len(), 9);
    assert!(sentences[8].contains("m23 and 976 more"), "{sentences:?}");
}

/// Returns 990 metrics, each of which is the next one followed by `suffix`.
fn make_chain(suffix: &str) -> Request {
    let entries =
        (0..989).map(|index| make_entry(&format!("m{index}"), &format!("m{}{suffix}", index + 1)));
    load_files(&[entries.chain([make_entry("m989", "l3d_cache")]).collect()])
}

#[test]
fn a_long_chain_of_references_needs_little_time_and_stack() {
    let bind_chains = || {
        let fixture = Fixture::with_dsu();
        assert_eq!(fixture.evaluate(&make_chain(""), "m0"), Some(100.0));
        assert_eq!(fixture.evaluate(&make_chain(" + 1"), "m0"), Some(1089.0));
    };
    let start = Instant::now();
    let thread = std::thread::Builder::new().stack_size(128 << 10);
    thread.spawn(bind_chains).unwrap().join().unwrap();
    assert!(
        start.elapsed() < Duration::from_secs(3),
        "{:?}",
        start.elapsed()
    );
}

#[test]
fn a_metric_that_expands_past_the_limit_is_named() {
    let (fixture, request) = (Fixture::with_dsu(), make_chain(" + l3d_cache"));
    assert_eq!(fixture.evaluate(&request, "m980"), Some(1000.0));
    assert!(
        fixture.format_dropped_metrics(&request)[0].contains("at most 1000 operands and operators")
    );
}

#[test]
fn binding_is_fast_for_512_cpus_with_64_events() {
    let mut fixture = Fixture::default();
    for (cpu, code) in (0..512).flat_map(|cpu| (0..64).map(move |code| (cpu, code))) {
        let event = format!("event={code:#x}");
        fixture.counters.push(Counter::new(
            Scope::Cpu(cpu),
            "armv8_pmuv3_0",
            &event,
            &event,
        ));
    }
    let start = Instant::now();
    let metrics = fixture.bind(&Request::default());
    assert!(
        start.elapsed() < Duration::from_secs(2),
        "{:?}",
        start.elapsed()
    );
    let ipc: Vec<_> = metrics
        .iter()
        .filter(|metric| metric.base_name == "ipc")
        .collect();
    assert_eq!((ipc.len(), ipc[0].list_counters().len()), (513, 1024));
}

#[test]
fn both_evaluators_agree() {
    const NAN: f64 = f64::NAN;
    let fixture = Fixture::new(&[
        ("cpu0", "a", None, 0.0),
        ("cpu1", "a", None, 0.0),
        ("cpu0", "b", None, 0.0),
        ("cpu1", "b", None, 0.0),
    ]);
    let rates = [
        [1.0, 0.0, NAN, NAN, 7.5],
        [2.0, 0.0, 3.0, NAN, 0.0],
        [4.0, 1.0, 0.0, 2.0, NAN],
    ];
    let operators = "+ - * / % < > & | ^"
        .split(' ')
        .map(|operator| format!("a {operator} b"));
    let calls = [
        "min(a, b)",
        "max(a, b)",
        "d_ratio(a, b)",
        "b if a else 3",
        "a / duration_time",
    ];
    for formula in operators.chain(calls.map(String::from)) {
        let expr = fixture
            .bind(&load_files(&[make_entry("m", &formula)]))
            .remove(0)
            .expr;
        for skips_missing in [false, true] {
            let actual = expr.evaluate_steps(5, skips_missing, &|id| Some(&rates.get(id)?[..]));
            let expected = (0..5).map(|step| {
                expr.evaluate(1.0, skips_missing, &|id| {
                    rates.get(id).map_or(NAN, |rates| rates[step])
                })
            });
            assert_eq!(
                format!("{actual:?}"),
                format!("{:?}", Vec::from_iter(expected)),
                "{formula}"
            );
        }
    }
}

#[test]
fn the_divisor_is_the_first_that_reads_a_counter() {
    for (formula, expected) in [
        ("l3d_cache / duration_time", None),
        ("(1 - l3d_cache_refill / l3d_cache) / 2", Some(vec![0])),
        ("d_ratio(1 / l3d_cache, l3d_cache_refill)", Some(vec![1])),
    ] {
        let metric = Fixture::with_dsu()
            .bind(&load_files(&[make_entry("m", formula)]))
            .remove(0);
        assert_eq!(
            metric.expr.find_divisor().map(Expr::list_counters),
            expected,
            "{formula}"
        );
    }
}
