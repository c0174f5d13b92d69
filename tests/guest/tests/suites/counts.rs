// SPDX-License-Identifier: GPL-2.0

//! Ordinary counting, on every kind of PMU.

use crate::assert_near;
use guest::{
    met,
    perf::{attr, cpu_clock, reading_group},
    system::{list, read, sleep_ms},
    Driver, Event, Lab, Pmu,
};
use models::{control::Command, Kind};
use std::collections::BTreeMap;

/// Counts each listed event while it and its neighbours in the list happen.
fn count_listed_events(pmu: &Pmu) -> BTreeMap<String, (u64, u64)> {
    let events = pmu.listed_events();
    let count = |(index, (name, code)): (usize, &(String, u64))| {
        let (counter, before) = (Event::open(pmu, *code), pmu.total(*code));
        for (_, other) in &events[index.saturating_sub(2)..events.len().min(index + 3)] {
            pmu.inject(*other, 1000 + other);
        }
        (name.clone(), (counter.count(), pmu.total(*code) - before))
    };
    events.iter().enumerate().map(count).collect()
}

/// The files that tell perf about a PMU.
fn listing(pmu: &Pmu) -> BTreeMap<String, String> {
    let within = |directory: &'static str| {
        list(pmu.path(directory))
            .into_iter()
            .map(move |name| format!("{directory}/{name}"))
    };
    let top = ["cpumask", "associated_cpus", "identifier"]
        .into_iter()
        .filter(|name| pmu.path(name).exists());
    let files = within("events")
        .chain(within("format"))
        .chain(top.map(String::from));
    files
        .map(|file| (read(pmu.path(&file)), file))
        .map(|(text, file)| (file, text))
        .collect()
}

#[test]
fn every_listed_event_counts_exactly() {
    let lab = Lab::new();
    for pmu in &lab.pmus {
        let counts = count_listed_events(pmu);
        assert!(counts.len() >= 3);
        for (name, (counted, truth)) in counts {
            assert_eq!(counted, truth, "{}/{name}", pmu.spec.name);
        }
    }
}

#[test]
fn the_c_drivers_list_and_count_the_same() {
    let lab = Lab::with(Driver::Upstream);
    // The C driver insists on an interrupt of its own.
    let is_shared = |pmu: &Pmu| {
        lab.pmus
            .iter()
            .filter(|other| other.spec.interrupt == pmu.spec.interrupt)
            .count()
            > 1
    };
    let pmus: Vec<_> = lab
        .pmus
        .iter()
        .filter(|pmu| !pmu.is_dsu() || (pmu.spec.interrupt.is_some() && !is_shared(pmu)))
        .collect();
    let theirs: Vec<_> = pmus
        .iter()
        .map(|pmu| (listing(pmu), count_listed_events(pmu)))
        .collect();
    lab.unload();
    lab.load(Driver::Met);

    assert!(!pmus.is_empty());
    for (pmu, (mut their_files, their_counts)) in pmus.into_iter().zip(theirs) {
        let (mut files, counts) = (listing(pmu), count_listed_events(pmu));
        let is_addition = |file: &String, text: &String| match pmu.kind() {
            Kind::Dsu { .. } => {
                file.starts_with("events/")
                    && text.len() > 8
                    && u64::from_str_radix(&text[8..], 16).unwrap() >= 0x40
            }
            Kind::Marvell(_) => ["events/reads", "events/writes"].contains(&file.as_str()),
            Kind::Hisi(_) | Kind::Soc(_) => false,
        };
        files.retain(|file, text| !is_addition(file, text));
        if let Kind::Marvell(_) = pmu.kind() {
            // Its C driver stays on whichever CPU loaded it.
            their_files.insert("cpumask".into(), "0".into());
        }
        assert_eq!(files, their_files, "{}", pmu.spec.name);

        for (name, (counted, truth)) in their_counts {
            assert_eq!(
                counted, truth,
                "the C driver and the model disagree on {}/{name}",
                pmu.spec.name
            );
            // This module's extra names change what happens around an event, but not the rule.
            assert_eq!(counts[&name].0, counts[&name].1);
        }
    }
}

#[test]
fn a_full_group_counts_together_and_a_larger_one_is_refused() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let events = pmu.kind().events();
        let (fitting, rest) = events.split_at(pmu.kind().counters());
        let group = Event::group(pmu, fitting);
        fitting
            .iter()
            .for_each(|&event| pmu.inject(event, 10 + event));
        assert_eq!(
            group[0].group_counts(),
            fitting.iter().map(|event| 10 + event).collect::<Vec<_>>()
        );

        assert!(
            Event::try_open(pmu, fitting[0], Some(&group[0])).is_ok(),
            "a repeated event needs no counter"
        );
        for &event in rest {
            assert_eq!(
                Event::try_open(pmu, event, Some(&group[0])).err(),
                Some(libc::EINVAL)
            );
        }
    }
}

#[test]
fn a_software_event_can_lead_a_group() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let leader = Event::open_raw(
            reading_group(cpu_clock(), 1_000_000),
            -1,
            pmu.home() as i32,
            None,
        )
        .unwrap();
        let _member = Event::try_open(pmu, pmu.event(), Some(&leader)).unwrap();
        pmu.inject(pmu.event(), 77);
        sleep_ms(5);
        assert_eq!(leader.group_counts()[1], 77);
    }
}

#[test]
fn multiplexed_events_report_their_share_of_the_time() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let events = pmu.kind().events();
        events
            .iter()
            .for_each(|&event| pmu.set_rate(event, 1_000_000_000));
        let counters: Vec<_> = events
            .iter()
            .map(|&event| Event::open(pmu, event))
            .collect();
        sleep_ms(4000);
        for reading in counters.iter().map(Event::read) {
            assert_near(
                reading.running,
                (reading.enabled as usize * pmu.kind().counters() / events.len()) as i64,
                10,
            );
            // One event a nanosecond, so perf's scaling comes out right.
            assert_near(reading.count, reading.running as i64, 5);
        }
        events.iter().for_each(|&event| pmu.set_rate(event, 0));
    }
}

#[test]
fn what_cannot_be_counted_is_refused_at_open() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let (event, home) = (pmu.event(), pmu.home() as i32);
        let refusal = |config, adjust: fn(&mut guest::attr::Attr)| {
            Event::try_with(pmu, config, None, adjust).err()
        };
        assert_eq!(
            refusal([event, 0, 0], |attr| attr.sample_period = 1000),
            Some(libc::EOPNOTSUPP)
        );
        assert_eq!(
            refusal([event, 0, 0], |attr| attr
                .set(guest::attr::Flag::ExcludeUser, true)),
            Some(libc::EINVAL)
        );
        for config in [
            [event | (1 << 40), 0, 0],
            [event, 1 << 40, 0],
            [event, 0, 1 << 40],
        ] {
            assert_eq!(refusal(config, |_| {}), Some(libc::EINVAL));
        }
        for cpu in [-1, home] {
            assert_eq!(
                Event::open_raw(attr(pmu.perf_type(), [event, 0, 0]), 0, cpu, None).err(),
                Some(libc::EINVAL)
            );
        }

        let other = lab
            .pmus
            .iter()
            .find(|other| other.index != pmu.index)
            .unwrap();
        let foreign = Event::open(other, other.event());
        assert_eq!(
            Event::try_open(pmu, event, Some(&foreign)).err(),
            Some(libc::EINVAL)
        );
    }
}

#[test]
fn trace_columns_sum_to_the_truth_beside_perf() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let events = &pmu.kind().events()[..3];
        let (before, counter) = (
            events
                .iter()
                .map(|&event| pmu.total(event))
                .collect::<Vec<_>>(),
            Event::open(pmu, events[0]),
        );
        let trace = met::record_on(pmu, events, || {
            events
                .iter()
                .for_each(|&event| pmu.set_rate(event, 7_654_321 * (event + 1)));
            sleep_ms(50);
            events.iter().for_each(|&event| pmu.set_rate(event, 0));
        });

        let truth: Vec<_> = events
            .iter()
            .zip(before)
            .map(|(&event, before)| pmu.total(event) - before)
            .collect();
        let samples = trace.samples(&pmu.spec.name);
        assert_eq!(
            (samples.sums(), counter.count()),
            (truth.clone(), truth[0]),
            "{}",
            pmu.spec.name
        );
        assert!(samples.count() >= 50 && !samples.has_missing_values());
    }
}

#[test]
fn unloading_turns_the_counters_off() {
    let lab = Lab::new();
    for pmu in &lab.pmus {
        let _counter = Event::open(pmu, pmu.event());
        assert_eq!(pmu.ask(Command::ActiveCounters), 1);
    }
    lab.unload();
    assert!(lab
        .pmus
        .iter()
        .all(|pmu| pmu.ask(Command::ActiveCounters) == 0));
}
