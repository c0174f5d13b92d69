// SPDX-License-Identifier: GPL-2.0

//! `top` on readings that the tests make up.

use super::{gauges::Gauges, screen::draw_screen};
use met_model::{
    Counter, CounterRegistry, Gap, GroupId, Metadata, Reading, Record, RecordSink, Scope,
};
use ratatui::{backend::TestBackend, Terminal};

const PERIOD_NS: u64 = 1_000_000;

#[derive(Default)]
struct FakeSession {
    registry: CounterRegistry,
    gauges: Gauges,
    now_ns: u64,
}

impl FakeSession {
    /// Adds `events` to a new context of `scope`, and returns a group for each set of their indices.
    fn add_groups<const N: usize>(
        &mut self,
        scope: &str,
        events: &[&str],
        sets: [&[usize]; N],
    ) -> [GroupId; N] {
        let context = self.registry.add_context(Scope::parse(scope));
        let first_id = self.registry.counters.len();
        for event in events {
            let counter = Counter::new(Scope::parse(scope), scope, event, event);
            self.registry.add_counter(context, counter).unwrap();
        }
        sets.map(|set| {
            self.registry.add_group(
                context,
                set.iter().map(|index| first_id + index).collect(),
                N > 1,
            )
        })
    }

    fn send_record(&mut self, record: Record<'_>) {
        self.gauges
            .monitor
            .handle_record(record, &self.registry)
            .unwrap();
    }

    fn send_readings(&mut self, readings: &[(GroupId, [u64; 2])]) {
        for &(group, counts) in readings {
            self.now_ns += PERIOD_NS;
            self.send_record(Record::Reading(Reading {
                group,
                end_ns: self.now_ns,
                time_enabled_ns: Some(PERIOD_NS),
                time_running_ns: None,
                rotation_ns: 0,
                period_ns: Some(PERIOD_NS),
                values: &counts.map(Some),
            }));
        }
        self.gauges.refresh(&self.registry).unwrap();
    }

    fn get_miss_ratio_after(&mut self, readings: &[(GroupId, [u64; 2])]) -> Option<f64> {
        self.send_readings(readings);
        Some(self.gauges.monitor.get_value("l3_miss_ratio")?.number)
    }

    fn draw_text(&self, is_utf8: bool) -> String {
        let mut terminal = Terminal::new(TestBackend::new(80, 24)).unwrap();
        terminal
            .draw(|frame| draw_screen(frame, &self.gauges, &mut 0, is_utf8))
            .unwrap();
        terminal.backend().to_string()
    }
}

#[test]
fn a_ratio_uses_only_readings_that_scheduled_its_events_together() {
    let mut session = FakeSession::default();
    let [both, one] = session.add_groups(
        "dsu_0",
        &["l3d_cache", "l3d_cache_refill", "bus_access"],
        [&[0, 1], &[1, 2]],
    );
    let (with_accesses, without_accesses) = ((both, [40, 10]), (one, [1000, 1]));
    assert_eq!(
        session.get_miss_ratio_after(&[with_accesses, without_accesses]),
        Some(25.0)
    );
    assert_eq!(
        session.get_miss_ratio_after(&[without_accesses]),
        Some(25.0)
    );
    session.send_record(Record::Gap(Gap {
        time_ns: session.now_ns,
        scope: &Scope::parse("dsu_0"),
        reason: "reset",
    }));
    assert_eq!(session.get_miss_ratio_after(&[]), None);
    assert_eq!(session.get_miss_ratio_after(&[without_accesses]), None);
    assert_eq!(
        session.get_miss_ratio_after(&[(both, [40, 20])]),
        Some(50.0)
    );
}

#[test]
fn a_server_fits_a_small_terminal() {
    let (mut session, mut readings) = (FakeSession::default(), Vec::new());
    session.send_record(Record::Metadata(&Metadata {
        sizes: vec![(None, 64)],
        ..Metadata::default()
    }));
    for (kind, scope_count, events, counts) in [
        ("dsu_", 8, ["l3d_cache", "l3d_cache_refill"], [400, 100]),
        ("ddr_", 12, ["reads", "writes"], [200_000, 50_000]),
        ("cpu", 64, ["cpu_cycles", "inst_retired"], [100, 175]),
    ] {
        for number in 0..scope_count {
            let [group] = session.add_groups(&format!("{kind}{number}"), &events, [&[0, 1]]);
            readings.push((group, counts));
        }
    }
    session.send_readings(&readings);

    let screen = session.draw_text(true);
    for text in [
        "192000.00",
        "dsu_7 25.00",
        "ddr_11 16000.00",
        "63:1.75",
        "█",
    ] {
        assert!(screen.contains(text), "{text}: {screen}");
    }
    let screen = session.draw_text(false);
    assert!(screen.is_ascii() && screen.contains('#'), "{screen}");
}
