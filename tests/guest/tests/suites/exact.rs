// SPDX-License-Identifier: GPL-2.0

//! A count is exact, or the user is told that it is not: on every kind of PMU.

use crate::assert_exact;
use guest::{
    met,
    situations::{self, overflow},
    system::{interrupt_count, on_cpu, set_online, sleep_ms},
    Driver, Event, Lab, Pmu,
};
use models::control::Command;

/// The PMUs that stay reachable when their home CPU leaves.
fn movable(lab: &Lab) -> Vec<&Pmu> {
    lab.kinds()
        .into_iter()
        .filter(|pmu| !pmu.is_dsu() || pmu.spec.cpus.len() > 1)
        .collect()
}

macro_rules! exact_on_every_kind {
    ($($situation:ident),*) => {$(
        #[test]
        fn $situation() {
            let lab = Lab::new();
            assert_exact(&lab, lab.kinds(), situations::$situation);
        }
    )*};
}

exact_on_every_kind!(
    other_users_come_and_go,
    other_users_come_and_go_under_load,
    second_user_of_the_same_event,
    twenty_users_of_the_same_event,
    counter_overflows,
    fixed_counter_wraps,
    interrupt_never_comes,
    top_rate
);

#[test]
fn home_cpu_leaves() {
    let lab = Lab::new();
    assert_exact(&lab, movable(&lab), situations::home_cpu_leaves);
}

#[test]
fn users_of_one_event_share_a_counter_and_always_run() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let users: Vec<_> = (0..20).map(|_| Event::open(pmu, pmu.event())).collect();
        sleep_ms(50);
        assert_eq!(pmu.ask(Command::ActiveCounters), 1);
        assert!(users
            .iter()
            .map(Event::read)
            .all(|reading| reading.running == reading.enabled));
    }
}

#[test]
fn survivors_stay_exact_through_random_comings_and_goings() {
    let lab = Lab::new();
    let mut random = fastrand::Rng::with_seed(1);
    for pmu in lab.kinds() {
        let events = &pmu.kind().events()[..pmu.kind().counters()];
        // Each user, its event, whether it is enabled, and what it should have counted.
        let mut users: Vec<(Event, u64, bool, u64)> = Vec::new();
        for _ in 0..300 {
            let (event, chosen) = (
                events[random.usize(..events.len())],
                random.usize(..users.len() + 1),
            );
            match (random.u8(..5), users.get_mut(chosen)) {
                (0, Some(_)) => drop(users.swap_remove(chosen)),
                (1, Some((user, _, enabled, _))) => {
                    *enabled = !*enabled;
                    assert!(user.enable(*enabled));
                }
                (2, _) => users.push((Event::pinned(pmu, event), event, true, 0)),
                (3, _) => users.push((Event::open(pmu, event), event, true, 0)),
                _ => sleep_ms(1),
            }
            let count = random.u64(..1 << 24);
            pmu.inject(event, count);
            users
                .iter_mut()
                .filter(|user| user.1 == event && user.2)
                .for_each(|user| user.3 += count);
            users.truncate(12);
            assert!(users
                .iter()
                .all(|(user, _, _, expected)| user.count() == *expected));
        }
    }
}

#[test]
fn the_sampler_and_pinned_events_stay_exact_while_others_multiplex() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let events = pmu.kind().events();
        let (pinned, before) = (Event::pinned(pmu, events[1]), pmu.total(events[0]));
        let _others: Vec<_> = events
            .iter()
            .map(|&event| Event::open(pmu, event))
            .collect();
        let trace = met::record_on(pmu, &events[..1], || {
            // From the home CPU, where nothing happens in the middle of a rotation.
            on_cpu(pmu.home(), || {
                for _ in 0..100 {
                    pmu.inject(events[0], 1000);
                    pmu.inject(events[1], 1000);
                    sleep_ms(1);
                }
            })
        });
        assert_eq!(
            trace.samples(&pmu.spec.name).sums(),
            [pmu.total(events[0]) - before]
        );
        assert_eq!(pinned.count(), 100_000);
    }
}

#[test]
fn sampled_values_are_not_cut_to_32_bits() {
    let lab = Lab::new();
    met::set("sample_rate", 0);
    for pmu in lab.kinds() {
        let before = pmu.total(pmu.event());
        let trace = met::record_on(pmu, &[pmu.event()], || overflow(pmu, pmu.event()));
        let samples = trace.samples(&pmu.spec.name);
        assert_eq!(
            samples.0[0].values(),
            [Some(pmu.total(pmu.event()) - before)],
            "{}",
            pmu.spec.name
        );
    }
}

#[test]
fn sampling_follows_the_home_cpu() {
    let lab = Lab::new();
    for pmu in movable(&lab) {
        let (event, home, before) = (pmu.event(), pmu.home(), pmu.total(pmu.event()));
        let mut new_home = home;
        let trace = met::record_on(pmu, &[event], || {
            pmu.set_rate(event, 1_000_000_000);
            sleep_ms(10);
            set_online([home], false);
            new_home = pmu.home();
            sleep_ms(10);
            set_online([home], true);
            pmu.set_rate(event, 0);
        });

        let samples = trace.samples(&pmu.spec.name);
        assert_eq!(
            samples.sums(),
            [pmu.total(event) - before],
            "{}",
            pmu.spec.name
        );
        assert_eq!(trace.gaps(&pmu.spec.name), [""; 0]);
        for cpu in [home, new_home] {
            assert!(samples.filter(|record| record.cpu == cpu).count() >= 9);
        }
    }
}

#[test]
fn a_disabled_event_stays_disabled_through_hotplug() {
    let lab = Lab::new();
    for pmu in lab.kinds() {
        let (disabled, enabled) = (Event::open(pmu, pmu.event()), Event::open(pmu, pmu.event()));
        pmu.inject(pmu.event(), 5);
        disabled.enable(false);
        let before = disabled.read();

        let home = pmu.home();
        set_online([home], false);
        set_online([home], true);
        pmu.inject(pmu.event(), 100);
        assert_eq!((disabled.read(), enabled.count()), (before, 105));

        disabled.enable(true);
        pmu.inject(pmu.event(), 1000);
        assert_eq!(disabled.count(), 1005);
    }
}

#[test]
fn a_disabled_group_can_be_read_while_it_moves() {
    let lab = Lab::new();
    let pmu = lab.kinds()[0];
    let (home, event) = (pmu.home(), pmu.event());
    let clock = guest::perf::cpu_clock().with(guest::attr::Flag::Disabled);
    let leader = Event::open_raw(clock, -1, home as i32, None).unwrap();
    let member = Event::try_open(pmu, event, Some(&leader)).unwrap();
    let before = member.read();

    std::thread::scope(|scope| {
        let mover = scope.spawn(|| set_online([home], false));
        while !mover.is_finished() {
            assert_eq!((member.read(), leader.count()), (before, 0));
            sleep_ms(1);
        }
    });
    set_online([home], true);
    // Left to itself, Linux 6.1 would deadlock here.
    let latecomer = Event::try_open(pmu, event, Some(&leader)).unwrap();
    pmu.inject(event, 7);
    leader.enable(true);
    pmu.inject(event, 30);
    assert_eq!((member.count(), latecomer.count()), (30, 30));
}

#[test]
fn a_reset_without_warning_is_reported_and_survived() {
    let lab = Lab::new();
    assert_exact(&lab, lab.kinds(), situations::reset_without_warning);
    for pmu in lab.kinds() {
        assert!(!lab
            .log(&format!(
                "{}: counts are missing: the hardware was reset",
                pmu.spec.name
            ))
            .is_empty());
        let trace = met::record_on(pmu, &[pmu.event()], || {
            pmu.inject(pmu.event(), 0x1111);
            sleep_ms(10);
            pmu.reset();
            sleep_ms(10);
            pmu.inject(pmu.event(), 0x2222);
        });
        let samples = trace.samples(&pmu.spec.name);
        assert_eq!(samples.sums(), [0x3333]);
        assert_eq!(
            samples.filter(|record| record.values() == [None]).count(),
            1
        );
        assert_eq!(trace.gaps(&pmu.spec.name), ["reset"]);
        assert_eq!(met::stat(met::device_of(pmu), "gaps"), 1);
        // Lets the log's rate limit recover.
        sleep_ms(5000);
    }
}

#[test]
fn state_left_by_firmware_is_harmless() {
    let lab = Lab::idle();
    lab.pmus.iter().for_each(|pmu| _ = pmu.ask(Command::Soil));
    lab.load(Driver::Met);
    assert!(lab.pmus.iter().all(|pmu| match pmu.is_dsu() {
        true => pmu.ask(Command::Writes) == 0,
        false => pmu.ask(Command::ActiveCounters) == 0,
    }));
    let drivers = ["met-dsu", "met-l3c", "met-hha", "met-ddrc"];
    let interrupts = || drivers.map(interrupt_count).iter().sum::<u64>();
    let before = interrupts();
    assert_exact(&lab, &lab.pmus, situations::ordinary);
    sleep_ms(100);
    assert!(lab
        .pmus
        .iter()
        .all(|pmu| pmu.ask(Command::ActiveCounters) == 0));
    // A counter that was left nearly full wraps once.
    assert!(interrupts() - before <= lab.pmus.len() as u64);
}
