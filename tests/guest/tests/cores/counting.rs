// SPDX-License-Identifier: GPL-2.0

//! Counting, on every core PMU.

use crate::*;
use guest::{
    assert_near,
    attr::CACHE,
    met,
    perf::{cpu_clock, tracepoint},
    system::{on_cpu, sleep_ms, spin},
    Tracer,
};
use std::thread;

/// How many counters can take any event.
const ROOM: usize = if IS_E500 { 4 } else { 6 };

#[test]
fn each_task_and_each_cpu_gets_just_its_own_events() {
    let _board = Board::new();
    let cpus = [0, 1].map(|cpu| open_on(cpu, raw(EXACT)));
    let work = |step: u64| {
        let event = open(raw(EXACT));
        for round in 0..200 {
            pin_to_cpu(round / 25 % 2);
            occur(step);
            thread::yield_now();
        }
        event.count()
    };
    let counts = thread::scope(|scope| {
        [1, 10, 100]
            .map(|step| scope.spawn(move || work(step)))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(counts, [200, 2000, 20_000]);
    assert_eq!(cpus.map(|event| event.count()), [11_100; 2]);
}

#[test]
fn children_inherit_an_event_and_a_disabled_one_counts_nothing() {
    let _board = Board::new();
    let event = open(raw(EXACT).with(Flag::Inherit));
    occur(5);
    on_cpu(1, || occur(70));
    event.enable(false);
    occur(1000);
    event.enable(true);
    occur(300);
    assert_eq!(event.count(), 375);
}

#[test]
fn user_and_kernel_mode_can_be_left_out() {
    let _board = Board::new();
    let modes = |all: Attr| {
        [
            all,
            all.with(Flag::ExcludeKernel),
            all.with(Flag::ExcludeUser),
        ]
    };
    assert_eq!(
        count_together(None, &modes(raw(EXACT)), || occur(1234)),
        [1234, 1234, 0]
    );

    for event in [instructions(), cycles()] {
        let work = || {
            spin(5_000_000);
            (0..1000).for_each(|_| thread::yield_now());
        };
        let [all, user, kernel] = count_together(None, &modes(event), work)[..] else {
            unreachable!()
        };
        assert_near(user, 10_000_000, 1);
        assert!(
            kernel > 100_000 && user + kernel == all,
            "{user} + {kernel} of {all}"
        );
    }
}

#[test]
fn nothing_is_lost_at_a_wrap() {
    let _board = Board::new();
    let event = open_on(1, cycles());
    sleep_ms(20_000);
    // A cycle takes a nanosecond here.
    let reading = event.read();
    assert!(
        reading.count > 4 << 32 && reading.count.abs_diff(reading.running) < 10_000,
        "{reading:?}"
    );
}

#[test]
fn a_group_that_can_never_run_is_refused_even_with_members_disabled() {
    let _board = Board::new();
    assert_eq!(
        count_together(None, &[raw(EXACT); ROOM], || occur(9)),
        [9; ROOM]
    );
    let too_many = [raw(EXACT).with(Flag::Disabled); ROOM + 1];
    assert_eq!(group(None, &too_many).err(), Some(libc::EINVAL));
}

#[test]
fn more_events_than_counters_take_turns() {
    let _board = Board::new();
    let events: Vec<_> = (0..2 * ROOM).map(|_| open(instructions())).collect();
    spin(200_000_000);
    for event in events {
        let reading = event.read();
        assert_near(reading.running * 2, reading.enabled as i64, 20);
        assert_near(reading.count, reading.running as i64, 1);
    }
}

#[test]
fn what_the_hardware_lacks_is_refused() {
    let _board = Board::new();
    let (reference_cycles, node_reads) = (attr(HARDWARE, [9, 0, 0]), attr(CACHE, [6, 0, 0]));
    assert_eq!(refusal(reference_cycles), Some(libc::ENOENT));
    assert_eq!(refusal(node_reads), Some(libc::ENOENT));
    assert_eq!(refusal(attr(CACHE, [0; 3])), None);
    assert_eq!(refusal(raw(1 << 20)), Some(libc::EINVAL));
    assert_eq!(refusal(attr(RAW, [EXACT, 1, 0])), Some(libc::EINVAL));
    assert_eq!(
        refusal(cycles().with(Flag::ExcludeIdle)),
        Some(libc::EOPNOTSUPP)
    );
}

#[test]
fn the_cpu_device_samples_each_cpu() {
    let _board = Board::new();
    assert_eq!(met::get("devices"), "pmu/cpu:1");
    met::set("cpu", format!("{EXACT},0xff"));
    Tracer::top().enable("met_tracks", true);
    let trace = met::record(|| {
        occur(111);
        on_cpu(1, || occur(222));
        sleep_ms(50);
    });
    for (cpu, expected) in [(0, 111), (1, 222)] {
        let sums = trace.of("mp_cpu").filter(|record| record.cpu == cpu).sums();
        assert_eq!(sums[0], expected);
        assert!(sums[1] >= 50_000_000, "{sums:?}");
    }
    assert_eq!(trace.of("met_header").0[0].get("period_ns"), "1000000");
    assert_near(trace.track("cpu1/0xff")[20], 1_000_000_000, 1);
    assert!(met::stat("cpu", "samples") >= 100 && met::get("pmu/cpu/help").contains("cpu_cycles"));
    assert!(met::get("pmu/cpu/header").contains("met_cpu_header_v2: 1,"));
    assert_eq!(met::refused("cpu", "99999999999").0, libc::EINVAL);
}

#[test]
fn the_sampler_counts_generic_instructions_in_user_mode() {
    let _board = Board::new();
    met::set("cpu", "hardware=1/exclude=kh");
    let trace = met::record(|| spin(10_000_000));
    let sums = trace.of("mp_cpu").filter(|record| record.cpu == 0).sums();
    assert_near(sums[0], 20_000_000, 1);
}

#[test]
fn rmmod_is_refused_while_counting_and_waits_for_the_rest_of_a_group() {
    let page_faults = attr(guest::attr::SOFTWARE, [2, 0, 0]);
    for software in [cpu_clock(), page_faults, tracepoint("sched/sched_switch")] {
        for (ours, has_task_gone) in [(0, false), (1, true)] {
            let board = Board::new();
            let mut members = [software; 2];
            members[ours] = raw(EXACT);
            let open = || group(None, &members).unwrap();
            let mut events = if has_task_gone {
                on_cpu(0, open)
            } else {
                open()
            };
            assert_eq!(try_rmmod("met"), Err(libc::EAGAIN));

            events.remove(ours);
            let rmmod = thread::spawn(|| try_rmmod("met"));
            sleep_ms(1000);
            assert!(!rmmod.is_finished() && board.log.containing("waiting until").len() == 1);
            events.pop();
            assert_eq!(rmmod.join().unwrap(), Ok(()));
        }
    }
}
