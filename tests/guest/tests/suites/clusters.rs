// SPDX-License-Identifier: GPL-2.0

//! PMUs that belong to some of the CPUs.

use crate::assert_exact;
use guest::{
    met, situations,
    system::{cpu_count, read, set_online, sleep_ms},
    Driver, Event, Lab, Pmu,
};

fn local(lab: &Lab) -> impl Iterator<Item = &Pmu> {
    lab.pmus
        .iter()
        .filter(|pmu| pmu.spec.cpus.len() < cpu_count() as usize)
}

#[test]
fn counting_goes_on_after_all_their_cpus_have_been_away() {
    let lab = Lab::new();
    assert_exact(&lab, local(&lab), situations::all_its_cpus_leave_and_return);
}

#[test]
fn the_home_is_one_of_their_cpus_whenever_one_is_online() {
    let lab = Lab::new();
    for pmu in local(&lab) {
        let cpus = pmu.spec.cpus.clone();
        let list = if cpus.len() == 1 {
            cpus.start.to_string()
        } else {
            format!("{}-{}", cpus.start, cpus.end - 1)
        };
        assert_eq!(read(pmu.path("associated_cpus")), list);
        assert!(cpus.contains(&pmu.home()));

        set_online(cpus.clone(), false);
        assert!(!cpus.contains(&pmu.home()));
        set_online([cpus.end - 1], true);
        assert_eq!(pmu.home(), cpus.end - 1);
        set_online(cpus, true);
    }
}

#[test]
fn an_absence_shows_in_running_time_and_trace_just_where_counting_stops() {
    let lab = Lab::new();
    for pmu in local(&lab) {
        let (event, name) = (pmu.event(), &pmu.spec.name);
        let counters = [Event::open(pmu, event), Event::pinned(pmu, event)];
        let trace = met::record_on(pmu, &[event], || {
            pmu.inject(event, 0x100);
            set_online(pmu.spec.cpus.clone(), false);
            sleep_ms(300);
            set_online(pmu.spec.cpus.clone(), true);
            pmu.inject(event, 0x20);
            sleep_ms(5);
        });

        // Only a DSU is out of other CPUs' reach.
        assert_eq!(trace.gaps(name), &["offline"][..pmu.is_dsu().into()]);
        assert_eq!(trace.samples(name).has_missing_values(), pmu.is_dsu());
        assert_eq!(trace.samples(name).sums(), [0x120]);
        for reading in counters.iter().map(Event::read) {
            assert_eq!(reading.count, 0x120);
            assert_eq!(
                reading.enabled - reading.running >= 300_000_000,
                pmu.is_dsu(),
                "{reading:?}"
            );
        }
    }
}

#[test]
fn cpus_that_were_offline_at_load_are_picked_up() {
    let lab = Lab::idle();
    set_online([2, 3], false);
    lab.load(Driver::Met);
    let late = local(&lab).find(|pmu| pmu.spec.cpus.start == 2).unwrap();

    let trace = met::record_on(late, &[late.event()], || {
        set_online([2, 3], true);
        late.inject(late.event(), 42);
    });
    assert_eq!(
        trace
            .samples(&late.spec.name)
            .filter(|record| record.pmu().is_some())
            .sums(),
        [42]
    );
    assert_eq!(late.home(), 2);
    assert!(late.listed_events().len() >= 3);
    assert_exact(&lab, &lab.pmus, situations::ordinary);
}
