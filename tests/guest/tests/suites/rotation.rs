// SPDX-License-Identifier: GPL-2.0

//! Recordings with more events than counters.

use guest::{
    assert_near,
    lab::try_insmod,
    met::codes,
    recorder::{Background, Device},
    report::Report,
    system::{set_online, sleep_ms},
    Driver, Event, Lab, Pmu,
};

/// Gives each of the first `count` events a rate of its own. Returns metctl's option for them.
fn steady_events(pmu: &Pmu, count: usize) -> String {
    let events = rates(pmu, count).map(|(event, rate)| {
        pmu.set_rate(event, rate);
        format!("{}/event={event:#x},name=e{event}/", pmu.name())
    });
    format!("-e {}", events.collect::<Vec<_>>().join(","))
}

fn rates(pmu: &Pmu, count: usize) -> impl Iterator<Item = (u64, u64)> {
    let events = pmu.kind().events()[..count].to_vec();
    events.into_iter().zip((1..).map(|it| it * 10_000_000))
}

/// Requires true figures that are estimates, and returns the sum of their coverages.
#[track_caller]
fn assert_estimates(report: &Report, pmu: &Pmu, count: usize) -> f64 {
    let seconds = report.0["seconds"].as_f64().unwrap();
    let coverages = rates(pmu, count).map(|(event, rate)| {
        let name = format!("{}/e{event}", pmu.name());
        report.assert_rate(&name, rate);
        assert_near(report.total(&name), (rate as f64 * seconds) as i64, 2);
        let coverage = report.counter(&name)["coverage"].as_f64();
        coverage.unwrap_or_else(|| panic!("{name} is no estimate in {report}"))
    });
    coverages.sum()
}

#[test]
fn steady_rates_come_within_two_percent_under_either_driver() {
    for driver in [Driver::Met, Driver::Upstream] {
        let lab = Lab::with(driver);
        if driver == Driver::Upstream {
            lab.load(Driver::Met);
        }
        for (pmu, count) in [("dsu_1", 7), ("dsu_1", 12), ("ddr_0", 16)] {
            let pmu = lab.pmu(pmu);
            let recorder = Background::start("turns", &steady_events(pmu, count));
            sleep_ms(400);
            let (report, _) = recorder.finish();
            let used = assert_estimates(&report, pmu, count) / pmu.kind().counters() as f64;
            assert!((0.9..=1.0).contains(&used), "{used}: {report}");
            assert!(!report.is_incomplete(), "{report}");
        }
    }
}

#[test]
fn turns_go_on_through_hotplug_and_leave_pinned_events_alone() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_1");
    let events = pmu.kind().events();
    let theirs = [events[10], events[11]].map(|event| Event::pinned(pmu, event));
    let recorder = Background::start("turns", &steady_events(pmu, 5));
    for is_online in [false, true] {
        sleep_ms(200);
        set_online([2], is_online);
    }
    pmu.inject(events[10], 77);
    sleep_ms(200);
    let (report, _) = recorder.finish();
    assert!(assert_estimates(&report, pmu, 5) <= 4.0, "{report}");
    assert_eq!(theirs[0].count(), 77);
}

/// The columns of each stream that `text` describes, and whether it is a turn.
fn streams(text: &str) -> Vec<(Vec<&str>, bool)> {
    let descriptions = text.split(" events=").skip(1);
    let streams = descriptions.map(|it| {
        let (labels, rest) = it.split_once(" codes=").unwrap();
        let rest = rest.trim_start_matches(|it: char| it.is_ascii_hexdigit() || "x,".contains(it));
        (labels.split(',').collect(), rest.starts_with(" turns="))
    });
    streams.collect()
}

#[test]
fn groups_stay_together_and_what_fits_is_not_rotated() {
    let lab = Lab::new();
    let groups = ["0x60,0x61,0x62,0x63", "0x60,0x64,0x65,0x66", "0x2a,0x2b"];
    let [first, second, third] = groups.map(|it| format!("add dsu_0 {{{it}}}"));
    let fitting = format!(
        "add dsu_1 cycles,{}",
        codes(&lab.pmu("dsu_1").kind().events()[..6])
    );
    let device = Device::started(&[&first, &second, &third, &fitting]);
    sleep_ms(100);
    let text = device.text();

    let (turns, whole): (Vec<_>, Vec<_>) = streams(&text).into_iter().partition(|it| it.1);
    assert!(
        matches!(&whole[..], [(columns, _)] if columns.len() == 7),
        "{whole:?}"
    );
    let mut seen = [0; 3];
    for (columns, _) in &turns {
        let is_there = |group: &str| group.split(',').all(|it| columns.contains(&it));
        (0..3).for_each(|index| seen[index] += usize::from(is_there(groups[index])));
        for column in columns {
            let mut its_groups = groups.iter().filter(|group| group.contains(column));
            assert!(its_groups.any(|group| is_there(group)), "{columns:?}");
        }
    }
    assert!(seen.iter().all(|&count| count >= 4), "{turns:?}");
}

#[test]
fn more_events_than_columns_take_turns_on_a_pmu_with_no_limit() {
    let _lab = Lab::new();
    try_insmod("removable_pmu", "").unwrap();
    let events = codes(&Vec::from_iter(1..=40));
    let device = Device::started(&[&format!("add removable {events}")]);
    sleep_ms(30);
    let text = device.text();
    let turns = streams(&text);
    assert!(turns
        .iter()
        .all(|(columns, is_turn)| columns.len() == 32 && *is_turn));
    assert_eq!(
        [turns[0].0[0], turns[1].0[0], turns[1].0[8]],
        ["0x1", "0x21", "0x1"]
    );
}
