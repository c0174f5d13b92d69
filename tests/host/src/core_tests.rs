// SPDX-License-Identifier: GPL-2.0

//! The core PMUs' bank and drivers under random use, against the truth.

use crate::{
    counting::{CoreBank, CoreHardware, CoreRequest, Countdown, Excluded, Set, Trial, User, Users},
    drivers::{armv7, e500},
    fit_tests::can_place,
    rust::{cp15, pmr},
};
use fastrand::Rng;
use std::{cell::Cell, rc::Rc};

/// A driver with its model.
trait Core: CoreHardware + Clone {
    /// The codes to choose from, each with the event that it counts.
    fn events(&self) -> &[(u64, u32)];
    fn occur(&self, event: u32, count: u64, in_user_mode: bool);
    fn interrupts(&self) -> bool;
    fn lose_power(&self) {}
}

impl Core for armv7::counters::Counters {
    fn events(&self) -> &[(u64, u32)] {
        &[(0xff, 0x11), (0x11, 0x11), (0x111, 0x11), (8, 8), (4, 4)]
    }

    fn occur(&self, event: u32, count: u64, in_user_mode: bool) {
        let mut model = self.registers.0.borrow_mut();
        model.in_user_mode = in_user_mode;
        model.occur(event, count);
    }

    fn interrupts(&self) -> bool {
        self.registers.0.borrow().interrupts()
    }

    fn lose_power(&self) {
        self.registers.0.take();
    }
}

impl Core for e500::counters::Counters {
    fn events(&self) -> &[(u64, u32)] {
        match self.model {
            e500::counters::Model::E500 => &[(1, 1), (127, 127), (76, 76), (81 | (5 << 32), 81)],
            e500::counters::Model::E500mc => {
                &[(1, 1), (255, 255), (76, 76), (77 | (0x13f << 32), 77)]
            }
            e500::counters::Model::E6500 => &[(1, 1), (511, 511), (76, 76)],
        }
    }

    fn occur(&self, event: u32, count: u64, in_user_mode: bool) {
        let mut model = self.registers.0.borrow_mut();
        model.in_user_mode = in_user_mode;
        model.occur(event, count, 1000);
        model.in_user_mode = false;
    }

    fn interrupts(&self) -> bool {
        self.registers.0.borrow().interrupts()
    }
}

struct Event {
    request: CoreRequest,
    event: u32,
    excluded: Excluded,
    period: u64,
    countdown: Cell<Countdown>,
    count: Cell<u64>,
    counter: Cell<Option<usize>>,
    is_stopped: Cell<bool>,
    truth: Cell<u64>,
    /// How many periods had ended when it last took a sample.
    sampled: Cell<u64>,
}

impl User for Event {
    fn request(&self) -> &CoreRequest {
        &self.request
    }

    fn add_to_count(&self, count: u64) {
        self.count.set(self.count.get() + count);
    }

    fn period(&self) -> u64 {
        self.period
    }

    fn begin_period(&self) -> u64 {
        self.period
    }

    fn countdown(&self) -> Countdown {
        self.countdown.get()
    }

    fn set_countdown(&self, countdown: Countdown) {
        self.countdown.set(countdown);
    }
}

impl Users for Vec<Event> {
    type User = Event;

    fn user(&self, counter: usize) -> Option<&Event> {
        self.iter()
            .find(|event| event.counter.get() == Some(counter))
    }

    fn move_user(&self, from: usize, to: usize) {
        assert!(self.user(to).is_none());
        self.user(from).unwrap().counter.set(Some(to));
    }
}

fn random_event(core: &impl Core, random: &mut Rng) -> Event {
    let (code, event) = core.events()[random.usize(..core.events().len())];
    let excluded = Excluded {
        user: random.u8(..4) == 0,
        kernel: random.u8(..4) == 0,
        hypervisor: random.bool(),
    };
    Event {
        request: core
            .request(&[code, 0, 0], excluded, core.counters())
            .unwrap(),
        event,
        excluded,
        period: [0, random.u64(1..1 << 36) >> random.u8(..36)][random.usize(..2)],
        countdown: Cell::default(),
        count: Cell::default(),
        counter: Cell::default(),
        is_stopped: Cell::default(),
        truth: Cell::default(),
        sampled: Cell::default(),
    }
}

/// Returns how many samples were taken.
fn serve<H: Core>(core: &H, bank: &CoreBank<H>, events: &Vec<Event>) -> u64 {
    let samples = Cell::new(0);
    if core.interrupts() {
        bank.interrupt(events, |event, period| {
            let ended = event.count.get() / period;
            assert!(ended > event.sampled.replace(ended), "a sample came early");
            samples.set(samples.get() + 1);
        });
    }
    assert!(!core.interrupts(), "the interrupt stays raised");
    samples.get()
}

fn exercise<H: Core>(core: &H, seed: u64) {
    let (bank, mut random) = (CoreBank::new(core.clone()), Rng::with_seed(seed));
    let mut events: Vec<_> = (0..9).map(|_| random_event(core, &mut random)).collect();
    let (mut samples, mut moves) = (0, 0);
    bank.wake(&events);

    for _ in 0..100_000 {
        let index = random.usize(..events.len());
        let chosen = &events[index];
        // The overflow that this may cause stays pending through the operation below.
        // Multiples of 64 leave nothing in the divider.
        let (count, in_user_mode) = (
            (random.u64(1..1 << 24) >> random.u8(..24)).max(1) * 64,
            random.bool(),
        );
        core.occur(chosen.event, count, in_user_mode);
        let sees = |event: &&Event| {
            let is_excluded =
                [event.excluded.kernel, event.excluded.user][usize::from(in_user_mode)];
            event.event == chosen.event
                && event.counter.get().is_some()
                && !event.is_stopped.get()
                && !is_excluded
        };
        events
            .iter()
            .filter(sees)
            .for_each(|event| event.truth.set(event.truth.get() + count));

        match (random.u8(..8), chosen.counter.get()) {
            (0 | 1, None) => {
                let places = || {
                    events
                        .iter()
                        .map(|event| event.counter.get())
                        .collect::<Vec<_>>()
                };
                let added = events.iter().filter(|event| event.counter.get().is_some());
                let wanted: Vec<_> = added
                    .chain([chosen])
                    .map(|event| event.request.counters)
                    .collect();
                let before = places();
                bank.freeze();
                let counter = bank.claim(&chosen.request, &events);
                assert_eq!(counter.is_some(), can_place(&wanted, Set::EMPTY));
                moves += u32::from(places() != before);
                if let Some(counter) = counter {
                    assert!(
                        events.user(counter).is_none() && chosen.request.counters.contains(counter)
                    );
                    chosen.counter.set(Some(counter));
                    chosen.is_stopped.set(false);
                    bank.start(counter, chosen);
                }
                bank.unfreeze();
            }
            (0, Some(counter)) => {
                bank.freeze();
                bank.release(counter, chosen);
                chosen.counter.set(None);
                bank.unfreeze();
            }
            (1, Some(counter)) => match chosen.is_stopped.replace(!chosen.is_stopped.get()) {
                true => bank.start(counter, chosen),
                false => bank.stop(counter, chosen),
            },
            (2, None) => events[index] = random_event(core, &mut random),
            (3, Some(_)) if random.u8(..20) == 0 => {
                bank.sleep(&events);
                core.lose_power();
                bank.wake(&events);
            }
            _ => {}
        }
        samples += serve(core, &bank, &events);

        // Seldom, so that a counter also does whole laps unread.
        for event in events.iter().filter(|_| random.u8(..30) == 0) {
            if let Some(counter) = event.counter.get() {
                bank.read(counter, event);
            }
            assert_eq!(event.count.get(), event.truth.get());
            if event.period > 0 && event.countdown.get().0 > 0 {
                assert_eq!(
                    event.sampled.get(),
                    event.truth.get() / event.period,
                    "a sample is missing"
                );
                assert_eq!(
                    (event.truth.get() + event.countdown.get().0 as u64) % event.period,
                    0
                );
            }
        }
    }
    let has_constraints = core.counters() != Set::span(0, 6);
    assert!(
        samples > 5000 && (moves > 50) == has_constraints,
        "{samples} samples, {moves} moves"
    );
}

#[test]
fn armv7_counts_and_samples_exactly() {
    let core = armv7::counters::Counters {
        registers: cp15::MonitorRegisters::default(),
        has_filters: true,
        is_secure: false,
    };
    exercise(&core, 1);
}

#[test]
fn each_e500_counts_and_samples_exactly_and_refuses_the_codes_that_it_lacks() {
    for (version, first_lacking) in [(0x8021, 128), (0x8023, 256), (0x8040, 1 << 32)] {
        let core = e500::counters::Counters {
            registers: pmr::MonitorRegisters(Rc::new(models::e500::Monitor::new(version).into())),
            model: e500::counters::Model::of(version).unwrap(),
        };
        exercise(&core, version.into());
        assert!(core
            .request(&[first_lacking, 0, 0], Excluded::default(), core.counters())
            .is_none());
    }
}

#[test]
fn a_trial_admits_a_group_just_if_some_placement_exists() {
    let mut random = Rng::with_seed(5);
    let mut verdicts = [0; 2];
    for _ in 0..5000 {
        // Up to three disjoint sets, and that of all counters.
        let size = random.usize(1..7);
        let parts: Vec<_> = (0..size).map(|_| random.usize(..4)).collect();
        let set = |part| {
            (0..size)
                .filter(|&counter| part == 3 || parts[counter] == part)
                .collect()
        };
        let (mut trial, mut members) = (Trial::default(), Vec::new());
        for _ in 0..8 {
            members.push(set(random.usize(..6).min(3)));
            let fits = can_place(&members, Set::EMPTY);
            assert_eq!(trial.admit(members[members.len() - 1]), fits);
            verdicts[usize::from(fits)] += 1;
            members.truncate(members.len() - usize::from(!fits));
        }
    }
    assert!(verdicts.iter().all(|&count| count > 5000));
}
