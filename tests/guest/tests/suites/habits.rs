// SPDX-License-Identifier: GPL-2.0

//! Drivers whose events disturb each other, and siblings that differ.

use guest::{
    assert_near,
    attr::Flag,
    lab::{try_insmod, try_rmmod},
    met::{get, record, refused, set},
    model::DEVICES,
    perf::attr,
    recorder::Device,
    report::Report,
    system::{read, sleep_ms, write},
    trace::{Trace, TOP},
    Event, Lab,
};

/// Of event 1. The others' are its multiples.
const RATE: u64 = 100_000_000;

/// Like Marvell's TAD, Amlogic's, i.MX6's and Alibaba's driver.
const HABITS: [&str; 4] = [
    "zeroes=1",
    "zeroes=1 sets=1 halts=1",
    "halts=1",
    "halts=1 resets=1",
];

fn with_quirky_pmus(habits: &str, work: impl FnOnce()) {
    try_insmod("quirky_pmu", habits).unwrap();
    set("new_device", "q =quirky_0");
    work();
    set("delete_device", "q");
    try_rmmod("quirky_pmu").unwrap();
}

fn outsider(is_pinned: bool) -> Event {
    let number = read(format!("{DEVICES}/quirky_0/type")).parse().unwrap();
    let mut attr = attr(number, [4, 0, 0]).with(Flag::Disabled);
    attr.set(Flag::Pinned, is_pinned);
    let event = Event::open_raw(attr, -1, 0, None).unwrap();
    assert!(event.enable(true));
    event
}

/// Requires the true mean and peak of events 1 and 2, and returns the report.
fn true_report(habits: &str) -> Report {
    let report = Report::of_output(&format!("cat {TOP}/trace"));
    for event in [1, 2] {
        let name = format!("quirky_0/{event}");
        let mean = report.counter(&name)["mean_rate"].as_f64().unwrap();
        assert!(
            (mean / (event * RATE) as f64 - 1.0).abs() < 0.005,
            "{habits}: {report}"
        );
        report.assert_rate(&name, event * RATE);
    }
    report
}

#[test]
fn our_own_changes_keep_the_other_columns_right() {
    let _lab = Lab::new();
    for habits in HABITS {
        with_quirky_pmus(habits, || {
            set("q", "1,2");
            let trace = record(|| {
                for selection in ["1,2,3", "2,1", "4,1,2", "1,2"] {
                    sleep_ms(50);
                    set("q", selection);
                }
                let other = Device::started(&["add quirky_0 2,4"]);
                sleep_ms(50);
                drop(other);
                sleep_ms(50);
            });
            assert!(!trace.of("mp_pmu").has_missing_values(), "{habits}");
            assert!(!true_report(habits).is_incomplete(), "{habits}");
        });
    }
}

#[test]
fn what_others_disturb_is_a_gap_and_counts_again() {
    let _lab = Lab::new();
    for habits in HABITS {
        for is_pinned in [false, true] {
            with_quirky_pmus(habits, || {
                set("q", "1,2");
                let trace = record(|| {
                    sleep_ms(50);
                    let theirs = outsider(is_pinned);
                    sleep_ms(50);
                    drop(theirs);
                    sleep_ms(50);
                    drop(outsider(is_pinned));
                    sleep_ms(50);
                });
                let gaps = trace.gaps("quirky_0");
                assert!(!gaps.is_empty(), "{habits}");
                assert!(gaps.iter().all(|reason| reason == "reset"), "{gaps:?}");
                assert_near(true_report(habits).total("quirky_0/1"), 18_500_000, 10);
            });
        }
    }
}

#[test]
fn a_driver_without_such_habits_has_no_gap_beside_others() {
    let _lab = Lab::new();
    with_quirky_pmus("", || {
        set("q", "1,2");
        record(|| {
            for is_pinned in [false, true] {
                let theirs = outsider(is_pinned);
                sleep_ms(20);
                drop(theirs);
                sleep_ms(20);
            }
        });
        assert!(!true_report("").is_incomplete());
    });
}

#[test]
fn one_wrong_reading_is_passed_over_and_a_step_backwards_is_a_gap() {
    let _lab = Lab::new();
    let disturb = |parameter: &str, by: i64| -> Trace {
        record(|| {
            sleep_ms(50);
            write(format!("/sys/module/quirky_pmu/parameters/{parameter}"), by);
            sleep_ms(50);
        })
    };
    with_quirky_pmus("", || {
        set("q", "1,2");
        for by in [1 << 32, -1_000_000] {
            disturb("glitch", by);
            assert!(!true_report("").is_incomplete());
        }
        assert_eq!(disturb("shift", -1_000_000).gaps("quirky_0"), ["reset"]);
        assert!(true_report("").is_incomplete());
    });
}

#[test]
fn a_sibling_that_refuses_an_event_does_without_it() {
    let _lab = Lab::new();
    with_quirky_pmus("", || {
        set("pmu/q/perf_type", "quirky");
        set("q", "3,1");
        let left_out = "left out: quirky_1: '3' is not an event that it can count";
        assert!(get("last_error").starts_with(&format!("q: {left_out}")));
        record(|| sleep_ms(20));
        assert_eq!(get("last_error"), "ok");
        let report = Report::of_output(&format!("cat {TOP}/trace"));
        for (name, event) in [("quirky_0/3", 3), ("quirky_0/1", 1), ("quirky_1/1", 1)] {
            report.assert_rate(name, event * RATE);
        }
        assert_eq!(report.list("counters").len(), 3, "{report}");

        let said = Device::started(&["add quirky 3,1"]).text();
        for part in [left_out, "events=3,1 ", "events=1 "] {
            assert!(said.contains(part), "{said}");
        }

        // Alone, it has no sibling to take the event.
        assert_eq!(refused("pmu/q/perf_type", "=quirky_1").0, libc::EINVAL);
        assert!(refused("pmu/q/perf_type", "=quirky")
            .1
            .contains("is a family"));
        set("q", "1");
        set("pmu/q/perf_type", "=QUIRKY_1");
        let trace = record(|| sleep_ms(5)).of("mp_pmu");
        assert!(trace.count() > 0 && trace.samples("quirky_1").count() == trace.count());
    });
}
