// SPDX-License-Identifier: GPL-2.0

//! The sampler and `metctl record` on PMUs whose drivers have awkward habits.

use crate::assert_near;
use guest::{
    met::{record, set},
    recorder::Background,
    report::Report,
    system::{on_cpu, set_online, shell, sleep_ms, write},
    trace::{Record, Trace},
    Driver, Lab, Pmu, Tracer,
};
use models::{socs::CLOCK, Soc};
use std::collections::BTreeMap;

/// Has each check run as a test on each PMU.
macro_rules! on_each_pmu {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            on_each_pmu!(@ $check: rockchip Dfi, imx8 Imx8, amlogic Meson, tad Tad);
        }
    )*};
    (@ $check:ident: $($test:ident $soc:ident),*) => {$(
        #[test]
        fn $test() {
            super::$check(&super::Bench::new(models::Soc::$soc));
        }
    )*};
}

on_each_pmu!(
    selections_change_without_harm_to_other_columns,
    the_sampler_follows_hotplug,
    another_user_of_perf_causes_no_wrong_value,
    a_recording_is_exact_through_hotplug,
    a_recording_is_exact_while_the_tree_changes_its_selection,
    a_long_recording_of_what_fits_is_no_estimate,
);

/// One PMU, which is the device `soc`.
struct Bench {
    lab: Lab,
    pmu: Pmu,
    events: Vec<u64>,
}

impl Bench {
    fn new(soc: Soc) -> Self {
        let lab = Lab::with(Driver::Upstream);
        lab.load(Driver::Met);
        set("new_device", format!("soc {}", soc.name()));
        let pmu = lab.pmu(soc.name()).clone();
        let events = pmu.kind().events();
        Self { lab, pmu, events }
    }

    fn select(&self, events: &[u64]) {
        let items = events.iter().map(|&event| self.pmu.terms(event, '/'));
        set("soc", Vec::from_iter(items).join(","));
    }

    /// Makes each event happen a different number of times, and returns those in perf's units.
    ///
    /// On the PMU's own CPU this cannot fall between a driver's reading and clearing of a counter.
    fn burst(&self, size: u64) -> BTreeMap<u64, u64> {
        let (pmu, events) = (&self.pmu, &self.events);
        let inject = |&event: &u64| {
            pmu.inject(event, size + event);
            (event, (size + event) * pmu.weight(event))
        };
        on_cpu(pmu.home(), || events.iter().map(inject).collect())
    }

    /// Takes the PMU's CPU offline and brings it back.
    fn evict(&self) {
        let home = self.pmu.home();
        sleep_ms(5);
        set_online([home], false);
        sleep_ms(20);
        set_online([home], true);
        sleep_ms(20);
        assert_ne!(self.pmu.home(), home);
    }

    /// The sum of each column, none of whose values may be greater.
    fn sums(&self, trace: &Trace) -> Vec<u64> {
        let samples = trace.samples(&self.pmu.spec.name);
        let sums = samples.sums();
        for line in &samples.0 {
            let is_part = |(value, &sum): (&Option<u64>, &u64)| value.unwrap_or(0) <= sum;
            assert!(line.values().iter().zip(&sums).all(is_part), "{line:?}");
        }
        sums
    }

    /// Runs `metctl record` on those groups of events while `work` goes on.
    fn recording(&self, rate: u32, groups: &[&[u64]], work: impl FnOnce()) -> Report {
        let group = |events: &&[u64]| {
            let names = Vec::from_iter(events.iter().map(|&event| self.pmu.perf_event(event)));
            match &names[..] {
                [name] => name.clone(),
                names => format!("{{{}}}", names.join(",")),
            }
        };
        let events = Vec::from_iter(groups.iter().map(group)).join(",");
        let recording = Background::start("socs.trace", &format!("--rate {rate} -e {events}"));
        work();
        recording.finish().0
    }

    fn counter(&self, event: u64) -> String {
        format!("{}/e{event}", self.pmu.spec.name)
    }

    #[track_caller]
    fn assert_totals(&self, report: &Report, events: &[u64]) {
        let totals = events
            .iter()
            .map(|&event| report.total(&self.counter(event)));
        assert_eq!(Vec::from_iter(totals), self.truth(events), "{report}");
    }

    fn truth(&self, events: &[u64]) -> Vec<u64> {
        let truth = |&event: &u64| self.pmu.total(event) * self.pmu.weight(event);
        events.iter().map(truth).collect()
    }

    /// Gives each event a steady rate of its own.
    fn flow(&self) {
        (self.events.iter()).for_each(|&event| self.pmu.set_rate(event, rate_of(event)));
    }

    /// Requires each event's steady rate, and returns the coverage of those that are estimates.
    #[track_caller]
    fn assert_steady(&self, report: &Report, events: &[u64]) -> Vec<Option<f64>> {
        let seconds = report.0["seconds"].as_f64().unwrap();
        let check = |&event: &u64| {
            let counter = report.counter(&self.counter(event));
            let rate = (rate_of(event) * self.pmu.weight(event)) as f64;
            for (key, truth) in [
                ("mean_rate", rate),
                ("peak_rate", rate),
                ("total", rate * seconds),
            ] {
                let share = counter[key].as_f64().unwrap() / truth;
                assert!(
                    (0.98..=1.02).contains(&share),
                    "{key} is {share} of the truth: {counter}"
                );
            }
            counter["coverage"].as_f64()
        };
        events.iter().map(check).collect()
    }
}

fn rate_of(event: u64) -> u64 {
    400_000_000 + 1_700_000 * event
}

fn singly(events: &[u64]) -> Vec<&[u64]> {
    events.chunks(1).collect()
}

/// Goes through selections, no two of which have as many columns unless they are the same.
fn assert_exact_through(bench: &Bench, selections: &[&[u64]]) {
    let mut truth = BTreeMap::<usize, Vec<u64>>::new();
    bench.select(selections[0]);
    let trace = record(|| {
        // A counter that was restarted can stand below its last reading, or above.
        for (&selection, size) in selections
            .iter()
            .zip([9000, 10, 70_000].into_iter().cycle())
        {
            bench.select(selection);
            let sums = truth
                .entry(selection.len())
                .or_insert(vec![0; selection.len()]);
            for pause in [150, 0] {
                let counts = bench.burst(size);
                (sums.iter_mut().zip(selection)).for_each(|(sum, event)| *sum += counts[event]);
                sleep_ms(pause);
            }
        }
    });
    for (columns, sums) in truth {
        let lines = trace
            .of("mp_pmu")
            .filter(|line| line.values().len() == columns);
        assert_eq!(bench.sums(&lines), sums, "{:?}", trace.of("met_gap"));
    }
}

fn selections_change_without_harm_to_other_columns(bench: &Bench) {
    let [a, b, c, ..] = bench.events[..] else {
        unreachable!()
    };
    assert_exact_through(
        bench,
        &[
            &[a, b],
            &[c, a, b],
            &[b],
            &[a, b],
            &[b],
            &[c, a, b],
            &[a, b],
        ],
    );
}

#[test]
fn dropping_the_cycles_that_pace_an_imx8_leaves_the_others_counting() {
    let mut bench = Bench::new(Soc::Imx8);
    let event = bench.events[0];
    bench.pmu.set_rate(CLOCK, 0);
    bench.events.push(CLOCK);
    assert_exact_through(&bench, &[&[CLOCK, event], &[event], &[CLOCK, event]]);
}

fn the_sampler_follows_hotplug(bench: &Bench) {
    let events = &bench.events[..2];
    // The order of loading decides whether the driver or the sampler hears of a CPU first.
    for drivers in [
        [Driver::Upstream, Driver::Met],
        [Driver::Met, Driver::Upstream],
    ] {
        bench.lab.unload();
        drivers
            .into_iter()
            .for_each(|driver| bench.lab.load(driver));
        set("new_device", format!("soc {}", bench.pmu.spec.name));
        bench.select(events);
        let before = bench.truth(events);
        let trace = record(|| {
            for size in [9000, 10, 70_000] {
                bench.burst(size);
                bench.evict();
            }
            bench.burst(500);
        });
        let truth = bench
            .truth(events)
            .into_iter()
            .zip(before)
            .map(|(now, before)| now - before);
        assert_eq!(bench.sums(&trace), Vec::from_iter(truth), "{drivers:?}");
    }
}

fn another_user_of_perf_causes_no_wrong_value(bench: &Bench) {
    let (own, other) = (bench.events[0], bench.events[1]);
    bench.flow();
    bench.select(&[own]);
    write(Tracer::top().path("trace_clock"), "mono");
    let trace = record(|| {
        for modifier in ["", "D"] {
            sleep_ms(230);
            let event = bench.pmu.perf_event(other);
            shell(&format!("perf stat -a -e {event}{modifier} -- sleep 0.23"));
        }
        sleep_ms(1500);
    });

    let lines = trace.samples(&bench.pmu.spec.name).0;
    // A CPU can stall at any time, so a reading is only known to lie between its tick and its line.
    let tick = |line: &Record| (line.seconds * 1e3).floor() / 1e3;
    let readings = Vec::from_iter(
        lines
            .windows(2)
            .map(|pair| tick(&pair[1]).min(tick(&pair[0]) + 1e-3)..pair[1].seconds),
    );
    let rate = (rate_of(own) * bench.pmu.weight(own)) as f64;
    let mut measured = 0;
    for (times, pair) in readings
        .windows(2)
        .zip(lines[1..lines.len() - 1].windows(2))
    {
        let truth = times[1].start - times[0].end - 1e-5..times[1].end - times[0].start + 1e-5;
        match pair[1].values()[0] {
            Some(count) => {
                assert!(truth.contains(&(count as f64 / rate)), "{pair:?}");
                measured += 1;
            }
            None => assert_ne!(trace.gaps(&bench.pmu.spec.name), [""; 0]),
        }
    }
    assert!(measured > 2300, "{measured} of {}", lines.len());
}

fn a_recording_is_exact_through_hotplug(bench: &Bench) {
    let events = &bench.events[..3];
    let report = bench.recording(1000, &singly(events), || {
        for size in [9000, 10, 70_000] {
            bench.burst(size);
            bench.evict();
        }
        bench.burst(500);
    });
    bench.assert_totals(&report, events);
}

fn a_recording_is_exact_while_the_tree_changes_its_selection(bench: &Bench) {
    let [a, b, c, ..] = bench.events[..] else {
        unreachable!()
    };
    let report = bench.recording(1000, &[&[a], &[b]], || {
        bench.burst(300);
        assert_exact_through(bench, &[&[c], &[a, c], &[c], &[c, b, a]]);
        sleep_ms(5);
        bench.burst(20);
    });
    bench.assert_totals(&report, &[a, b]);
}

/// Long enough for 32 bits to wrap.
fn a_long_recording_of_what_fits_is_no_estimate(bench: &Bench) {
    let events = &bench.events[..bench.pmu.kind().counters()];
    bench.flow();
    let report = bench.recording(50, &singly(events), || sleep_ms(11_000));
    assert_eq!(
        bench.assert_steady(&report, events),
        vec![None; events.len()]
    );
}

/// The other two drivers have a counter for every event.
const ROTATING: [Soc; 2] = [Soc::Imx8, Soc::Tad];

#[test]
fn twice_as_many_events_as_counters_take_turns_through_hotplug() {
    for soc in ROTATING {
        let bench = Bench::new(soc);
        bench.flow();
        for evictions in [0, 2] {
            let report = bench.recording(1000, &singly(&bench.events), || {
                for _ in 0..evictions {
                    sleep_ms(300);
                    bench.evict();
                }
                sleep_ms(2000);
            });
            for coverage in bench.assert_steady(&report, &bench.events) {
                assert_near((coverage.unwrap() * 1000.0) as i64, 500, 10);
            }
        }
    }
}

#[test]
fn a_group_takes_its_turns_together() {
    for soc in ROTATING {
        let bench = Bench::new(soc);
        // No two of these fit side by side.
        let size = bench.pmu.kind().counters() / 2 + 1;
        let groups = Vec::from_iter(bench.events.chunks_exact(size));
        bench.flow();
        let report = bench.recording(1000, &groups, || sleep_ms(2000));
        for group in &groups {
            let coverage = bench.assert_steady(&report, group);
            assert_eq!(coverage, vec![coverage[0]; size]);
            assert_near(
                (coverage[0].unwrap() * 1000.0) as i64,
                1000 / groups.len() as i64,
                10,
            );
        }
    }
}
