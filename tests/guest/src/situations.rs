// SPDX-License-Identifier: GPL-2.0

//! Situations in which counts are easily lost. The tests require this module to be exact in
//! them, on every kind of PMU, and `make compare` shows it beside the C drivers.

use crate::{
    system::{self, cpu_count, set_online, sleep_ms},
    Event, Lab, Pmu,
};
use models::{control::Command, Kind};

/// What really happened, and what a user's event counted.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    pub truth: u64,
    pub counted: u64,
}

/// Counts `event` while `work` makes it happen.
pub fn count(pmu: &Pmu, event: u64, work: impl FnOnce()) -> Outcome {
    let (before, counter) = (pmu.total(event), Event::open(pmu, event));
    work();
    Outcome {
        truth: pmu.total(event).wrapping_sub(before),
        counted: counter.count(),
    }
}

/// Sets `poll_period_sec` of whichever drivers are loaded to its least.
fn poll_often() {
    for module in ["met", "marvell_cn10k_ddr_pmu"] {
        let _ = system::try_write(
            format!("/sys/module/{module}/parameters/poll_period_sec"),
            "1",
        );
    }
}

/// Makes `event` fill its counter two and a half times, or a 64-bit one most of the way.
pub fn overflow(pmu: &Pmu, event: u64) {
    poll_often();
    let width = pmu.kind().width();
    for _ in 0..if width == 64 { 3 } else { 10 } {
        pmu.inject(event, (1 << (width - 2)) + 12_345);
        sleep_ms(if width == 32 { 300 } else { 1100 });
    }
}

pub fn ordinary(_: &Lab, pmu: &Pmu) -> Outcome {
    count(pmu, pmu.event(), || pmu.inject(pmu.event(), 1_000_000))
}

pub fn other_users_come_and_go(_: &Lab, pmu: &Pmu) -> Outcome {
    let events = pmu.kind().events();
    count(pmu, events[0], || {
        pmu.inject(events[0], 500);
        let other = Event::open(pmu, events[1]);
        pmu.inject(events[0], 500);
        other.enable(false);
        pmu.inject(events[0], 500);
        other.enable(true);
        pmu.inject(events[0], 500);
        drop(other);
        pmu.inject(events[0], 500);
    })
}

/// Events go on all the time, so any moment in which the counter stands still shows.
pub fn other_users_come_and_go_under_load(_: &Lab, pmu: &Pmu) -> Outcome {
    let event = steady_event(pmu);
    count(pmu, event, || {
        pmu.set_rate(event, 1_000_000_000);
        (0..100).for_each(|_| drop(Event::open(pmu, pmu.kind().events()[1])));
        pmu.set_rate(event, 0);
    })
}

/// An event whose counter need never stop. CN10K has to halt its programmable ones.
pub fn steady_event(pmu: &Pmu) -> u64 {
    if matches!(pmu.kind(), Kind::Marvell(_)) {
        DDR_READS
    } else {
        pmu.event()
    }
}

pub const DDR_READS: u64 = 101;

pub fn second_user_of_the_same_event(_: &Lab, pmu: &Pmu) -> Outcome {
    let event = steady_event(pmu);
    count(pmu, event, || {
        pmu.inject(event, 1000);
        let second = Event::open(pmu, event);
        pmu.inject(event, 1000);
        drop(second);
        pmu.inject(event, 1000);
    })
}

/// The outcome is that of the user who fares worst, before perf's scaling.
pub fn twenty_users_of_the_same_event(_: &Lab, pmu: &Pmu) -> Outcome {
    let users: Vec<Event> = (0..20).map(|_| Event::open(pmu, pmu.event())).collect();
    for _ in 0..100 {
        pmu.inject(pmu.event(), 1000);
        sleep_ms(1);
    }
    Outcome {
        truth: 100_000,
        counted: users.iter().map(Event::count).min().unwrap(),
    }
}

pub fn counter_overflows(_: &Lab, pmu: &Pmu) -> Outcome {
    poll_often();
    count(pmu, pmu.event(), || overflow(pmu, pmu.event()))
}

pub fn fixed_counter_wraps(_: &Lab, pmu: &Pmu) -> Outcome {
    poll_often();
    count(pmu, steady_event(pmu), || overflow(pmu, steady_event(pmu)))
}

pub fn interrupt_never_comes(lab: &Lab, pmu: &Pmu) -> Outcome {
    pmu.mute_interrupt(true);
    let outcome = counter_overflows(lab, pmu);
    pmu.mute_interrupt(false);
    outcome
}

pub fn top_rate(_: &Lab, pmu: &Pmu) -> Outcome {
    count(pmu, pmu.event(), || {
        pmu.set_rate(pmu.event(), pmu.kind().top_rate());
        sleep_ms(2000);
        pmu.set_rate(pmu.event(), 0);
    })
}

/// Needs a PMU that another CPU can serve.
pub fn home_cpu_leaves(_: &Lab, pmu: &Pmu) -> Outcome {
    let (event, home) = (pmu.event(), pmu.home());
    count(pmu, event, || {
        pmu.set_rate(event, 1_000_000_000);
        set_online([home], false);
        assert_ne!(pmu.home(), home);
        set_online([home], true);
        pmu.set_rate(event, 0);
    })
}

/// Needs a PMU that does not have all the CPUs.
pub fn all_its_cpus_leave_and_return(_: &Lab, pmu: &Pmu) -> Outcome {
    assert!(pmu.spec.cpus.len() < cpu_count() as usize);
    count(pmu, pmu.event(), || {
        pmu.inject(pmu.event(), 1000);
        set_online(pmu.spec.cpus.clone(), false);
        sleep_ms(50);
        set_online(pmu.spec.cpus.clone(), true);
        pmu.inject(pmu.event(), 1000);
    })
}

pub fn cluster_powers_down_in_idle(lab: &Lab, pmu: &Pmu) -> Outcome {
    lab.power_down_in_idle();
    let losses = pmu.ask(Command::PowerLosses);
    let outcome = count(pmu, pmu.event(), || {
        for _ in 0..20 {
            pmu.inject_awake(pmu.event(), 1000);
            sleep_ms(30);
        }
    });
    assert!(
        pmu.ask(Command::PowerLosses) >= losses + 10,
        "the cluster hardly powered down"
    );
    outcome
}

pub fn suspend_to_ram(_: &Lab, pmu: &Pmu) -> Outcome {
    let losses = pmu.ask(Command::PowerLosses);
    let outcome = count(pmu, pmu.event(), || {
        pmu.inject(pmu.event(), 1000);
        system::suspend("deep");
        pmu.inject(pmu.event(), 1000);
    });
    assert!(
        pmu.ask(Command::PowerLosses) > losses,
        "the board kept its power"
    );
    outcome
}

/// The first events are read before the reset, and the second come after a poll.
pub fn reset_without_warning(_: &Lab, pmu: &Pmu) -> Outcome {
    poll_often();
    let counter = Event::open(pmu, pmu.event());
    pmu.inject(pmu.event(), 1000);
    assert_eq!(counter.count(), 1000);
    pmu.reset();
    sleep_ms(1100);
    pmu.inject(pmu.event(), 1000);
    Outcome {
        truth: 2000,
        counted: counter.count(),
    }
}
