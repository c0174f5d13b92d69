// SPDX-License-Identifier: GPL-2.0

//! The real counting code and drivers against the models, through seeded random operations.

use crate::{
    counting::{Bank, Group, Hardware, Loss, Request, Share, View},
    drivers::{
        dsu,
        hisilicon::{self, ddrc, hha, l3c},
        marvell,
    },
    rust::{mmio::Registers, sysreg::VendorRegisters, Model},
};
use fastrand::Rng;
use models::{
    catalog::{Hisi, Marvell},
    hisilicon::BANK_STRIDE,
    Kind, Unit,
};

/// For each of the thirteen kinds of PMU, which makes over a million.
const OPERATIONS: usize = 80_000;

struct User {
    event: u64,
    request: Request,
    share: Share,
    /// With the bank's changes when it was made.
    view: Option<(View, u64)>,
    /// Whether the user wants to count, and whether it has been given a counter.
    enabled: bool,
    running: bool,
    counted: u64,
    truth: u64,
}

struct World<H> {
    model: Model,
    kind: Kind,
    bank: Bank<H>,
    events: Vec<u64>,
    users: Vec<User>,
    random: Rng,
    /// How much has happened since the last poll. Hardware at its top rate stays below half a lap.
    unpolled: u64,
}

impl<H: Hardware> World<H> {
    /// Does what the perf core does at any change: deletes every event, and adds them in order
    /// until one fails.
    fn reschedule(&mut self, change: impl FnOnce(&mut Self), between: impl FnOnce(&mut Self)) {
        for user in &mut self.users {
            user.counted = user
                .counted
                .wrapping_add(self.bank.release(&mut user.share));
        }
        change(self);

        let mut group = Group::default();
        let mut has_room = true;
        let stays: Vec<bool> = (self.users.iter())
            .map(|user| {
                has_room &= !user.enabled || group.admit(user.request);
                has_room && user.enabled
            })
            .collect();
        // What happens now is counted just for those who ran before and will run again.
        self.users
            .iter_mut()
            .zip(&stays)
            .for_each(|(user, stays)| user.running &= stays);
        between(self);

        has_room = true;
        for (user, stays) in self
            .users
            .iter_mut()
            .zip(stays)
            .filter(|(user, _)| user.enabled)
        {
            has_room = has_room && self.bank.claim(&user.request, &mut user.share);
            user.running = has_room;
            assert_eq!(
                user.running, stays,
                "a claim and the trial of a group disagree"
            );
        }
        self.bank.commit();
    }

    fn happen(&mut self) {
        let half_lap = 1u64 << (self.kind.width().min(52) - 1);
        let count = self.random.u64(..half_lap) >> self.random.u32(..24).saturating_sub(12);
        if self.unpolled + count >= half_lap {
            self.poll();
        }
        self.unpolled += count;
        self.inject(count);
    }

    fn inject(&mut self, count: u64) {
        let event = self.events[self.random.usize(..self.events.len())];
        self.model.borrow_mut().inject(event, count);
        for user in self
            .users
            .iter_mut()
            .filter(|user| user.running && user.event == event)
        {
            user.truth = user.truth.wrapping_add(count);
        }
    }

    fn poll(&mut self) {
        self.bank.poll();
        self.unpolled = 0;
        assert_eq!(self.model.borrow().interrupts(), 0);
    }

    fn open(&mut self) {
        let event = self.events[self.random.usize(..self.events.len())];
        let request = self.bank.hardware().request(&[event, 0, 0]).unwrap();
        let user = User {
            event,
            request,
            share: Share::default(),
            view: None,
            enabled: true,
            running: false,
            counted: 0,
            truth: 0,
        };
        self.users
            .insert(self.random.usize(..=self.users.len()), user);
    }

    fn step(&mut self) {
        let (losses, chosen) = (
            self.bank.losses().0,
            self.random.usize(..self.users.len().max(1)),
        );
        let mut may_lose = false;
        match self.random.u8(..32) {
            0..=2 if self.users.len() < 3 * self.kind.counters() => {
                self.reschedule(Self::open, Self::happen)
            }
            0..=4 if chosen < self.users.len() => {
                self.reschedule(|world| _ = world.users.remove(chosen), Self::happen)
            }
            5..=6 if chosen < self.users.len() => {
                self.reschedule(|world| world.users[chosen].enabled ^= true, Self::happen)
            }
            7..=8 => self.reschedule(|world| world.users.rotate_left(chosen), Self::happen),
            // A move to another CPU, with batches in between.
            9 => {
                self.bank.hold(true);
                self.reschedule(
                    |world| world.bank.commit(),
                    |world| {
                        world.happen();
                        world.bank.commit();
                    },
                );
                self.bank.hold(false);
                self.bank.commit();
            }
            10 => self.poll(),
            // A whole lap at once, which only an overflow flag can show.
            11 if self.kind.width() < 64 && !matches!(self.kind, Kind::Marvell(_)) => {
                self.poll();
                self.inject(1 << self.kind.width());
                self.poll();
            }
            12 => {
                self.bank.refresh_all();
                self.model.borrow_mut().lose_power();
                self.bank.resume();
            }
            13 => {
                may_lose = true;
                self.bank.power_down();
                self.model.borrow_mut().device().soil();
                self.bank.power_up(self.random.bool());
            }
            14 => {
                may_lose = true;
                self.bank.refresh_all();
                let was_counting = self.bank.is_counting();
                self.model.borrow_mut().reset();
                self.poll();
                assert_eq!(
                    self.bank.losses().0,
                    losses + u64::from(was_counting),
                    "a reset went unreported"
                );
                assert!(!was_counting || self.bank.losses().1 == Loss::Reset);
            }
            _ => self.happen(),
        }
        assert!(
            may_lose || self.bank.losses().0 == losses,
            "a loss was reported where there was none"
        );
    }

    /// Reading a counter also extends it, so half of the checks leave most users unread.
    fn check(&mut self) {
        self.bank.verify();
        let only = self
            .random
            .bool()
            .then(|| self.random.usize(..self.users.len().max(1)));
        for (_, user) in self
            .users
            .iter_mut()
            .enumerate()
            .filter(|&(index, _)| only.is_none_or(|only| only == index))
        {
            let changes = self.bank.changes();
            if user.view.is_none_or(|(_, made)| made != changes) {
                let view = self.bank.view(&user.share, user.counted);
                user.view = view.map(|view| (view, changes));
            }
            assert_eq!(user.view.is_some(), user.running);
            if let Some((view, _)) = user.view.filter(|_| self.random.bool()) {
                assert_eq!(self.bank.read_view(view), user.truth);
                continue;
            } else if user.running {
                user.counted = user.counted.wrapping_add(self.bank.take(&mut user.share));
            }
            assert_eq!(
                user.counted, user.truth,
                "{:?}, event {:#x}",
                self.kind, user.event
            );
        }
        assert_eq!(self.model.borrow().violations, [""; 0]);
    }
}

fn exercise<H: Hardware>(kind: Kind, fixed_events: &[u64], connect: impl FnOnce(Model) -> H) {
    let model = Model::new(Unit::new(kind).into());
    let mut bank = Bank::new(connect(model.clone()));
    model.borrow_mut().locked = H::WRITES_CAN_TRAP;
    bank.power_up(true);
    bank.poll();
    bank.power_down();
    bank.power_up(true);
    model.borrow_mut().locked = false;
    let first = bank.hardware().request(&[kind.events()[0], 0, 0]).unwrap();
    assert_eq!(bank.confirm(&mut bank.reserve(first)), H::WRITES_CAN_TRAP);

    let half_lap_ns = (1u128 << (kind.width() - 1)) * 1_000_000_000 / u128::from(kind.top_rate());
    assert!(u128::from(bank.hardware().poll_interval_ns()) <= half_lap_ns);

    let events = [&kind.events(), fixed_events].concat();
    let mut world = World {
        model,
        kind,
        bank,
        events,
        users: Vec::new(),
        random: Rng::with_seed(7),
        unpolled: 0,
    };
    let mut counted_anything = false;
    for _ in 0..OPERATIONS {
        world.step();
        world.check();
        counted_anything |= world
            .users
            .iter()
            .any(|user| user.counted > 1 << kind.width().min(50));
    }
    assert!(counted_anything);
}

#[test]
fn dsu() {
    for kind in [Kind::DSU, Kind::DSU_120] {
        exercise(kind, &[0x11], |model| {
            dsu::counters::Counters::new(VendorRegisters::new(model))
        });
    }
}

#[test]
fn marvell() {
    use marvell::counters::{Counters, Model};
    for (variant, driver) in [
        (Marvell::Cn10k, Model::Cn10k),
        (Marvell::Odyssey, Model::Odyssey),
        (Marvell::Cn20k, Model::Cn20k),
    ] {
        exercise(Kind::Marvell(variant), &[100, 101], |model| {
            Counters::new(Registers(model, 0), driver)
        });
    }
}

#[test]
fn hisilicon() {
    for (kind, version) in [
        (Hisi::L3c(1), &l3c::V1),
        (Hisi::L3c(2), &l3c::V2),
        (Hisi::L3c(3), &l3c::V3),
        (Hisi::Hha(1), &hha::V1),
        (Hisi::Hha(2), &hha::V2),
        (Hisi::Ddrc(1), &ddrc::V1),
        (Hisi::Ddrc(2), &ddrc::V2),
        (Hisi::Ddrc(3), &ddrc::V3),
    ] {
        // A bank has the same place in a config and in a model's event.
        let in_other_banks: Vec<u64> = (1..kind.banks() as u64)
            .flat_map(|bank| [bank << 16, (bank << 16) | 1])
            .collect();
        exercise(Kind::Hisi(kind), &in_other_banks, |model| {
            let bank = |index| {
                (index < kind.banks()).then(|| Registers(model.clone(), index as u64 * BANK_STRIDE))
            };
            hisilicon::counters::Counters::new(version, std::array::from_fn(bank))
        });
    }
}
