// SPDX-License-Identifier: GPL-2.0

//! Nothing that a user does takes the kernel down, or gets past its permissions.

use guest::{
    lab::try_rmmod,
    met::{self, get, record, set, ROOT},
    perf::{attr, cpu_clock, reading_group, tracepoint},
    system::{as_nobody, list, read, set_online, sleep_ms, try_write, write},
    Event, Lab,
};
use models::control::Command;

#[test]
fn the_drivers_cannot_be_unbound() {
    let _lab = Lab::new();
    for (driver, device) in [("met-dsu", "dsu-pmu-0"), ("met-ddr", "ddr-pmu")] {
        let files = list(format!("/sys/bus/platform/drivers/{driver}"));
        assert!(
            files.iter().any(|file| file.ends_with(device)) && !files.contains(&"unbind".into()),
            "{files:?}"
        );
    }
}

#[test]
fn rmmod_is_refused_while_counting_or_sampling() {
    let lab = Lab::new();
    let counter = Event::open(lab.pmu("ddr_0"), 1);
    assert_eq!(try_rmmod("met"), Err(libc::EAGAIN));
    drop(counter);
    set("dsu", "cycles");
    record(|| assert_eq!(try_rmmod("met"), Err(libc::EAGAIN)));
    assert_eq!(try_rmmod("met"), Ok(()));
}

#[test]
fn rmmod_is_refused_while_a_software_event_outlives_its_group() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_1");
    let leader = Event::open_raw(cpu_clock(), -1, 2, None).unwrap();
    drop(Event::try_open(pmu, 0x2b, Some(&leader)).unwrap());
    assert_eq!(try_rmmod("met"), Err(libc::EAGAIN));
    set_online([2, 3], false);
    assert_eq!(try_rmmod("met"), Err(libc::EAGAIN));
    set_online([2, 3], true);
    drop(leader);

    let leader = Event::open(pmu, 0x2b);
    let member = Event::open_raw(cpu_clock(), -1, pmu.home() as i32, Some(&leader)).unwrap();
    drop(leader);
    assert_eq!(try_rmmod("met"), Err(libc::EAGAIN));
    drop(member);
    // Most kernels do not tell that it has gone, so the module looks every 5 ms.
    if !read("/proc/sys/kernel/osrelease").starts_with("7.3.") {
        sleep_ms(20);
    }
    assert_eq!(try_rmmod("met"), Ok(()));
}

#[test]
fn rmmod_with_its_trace_events_enabled_is_clean() {
    let _lab = Lab::new();
    guest::Tracer::top().enable("met", true);
    guest::Tracer::top().enable("met_tracks", true);
    assert_eq!(try_rmmod("met"), Ok(()));
}

#[test]
fn a_tracepoint_can_lead_a_group_that_it_fires_inside_of() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_0");
    set("ddr", "reads");
    // The first fires under the PMU's lock when the poll timer is armed, the second in a tick.
    for name in ["timer/hrtimer_start", "timer/hrtimer_cancel", "met/mp_ddr"] {
        let leader = Event::open_raw(reading_group(tracepoint(name), 1), -1, 0, None).unwrap();
        let _member = Event::try_open(pmu, 1, Some(&leader)).unwrap();
        write("/sys/module/met/parameters/poll_period_sec", 7);
        pmu.inject(1, 5);
        sleep_ms(10);
        let counts = leader.group_counts();
        assert!(counts[0] > 0 && counts[1] == 5, "{name}: {counts:?}");
    }
}

#[test]
fn unprivileged_users_change_nothing_and_count_nothing() {
    let lab = Lab::new();
    let pmu = lab.pmu("dsu_0");
    set("dsu", "l3d_cache");
    record(|| {});
    let (perf_type, tracepoints) = (
        pmu.perf_type(),
        [
            "met/mp_dsu",
            "met/met_header",
            "met_tracks/tracing_mark_write",
        ]
        .map(tracepoint),
    );
    let paranoia = read("/proc/sys/kernel/perf_event_paranoid");
    write("/proc/sys/kernel/perf_event_paranoid", 1);

    as_nobody(|| {
        let top = list(ROOT).into_iter().filter(|file| file != "pmu");
        for file in top.chain(
            list(format!("{ROOT}/pmu/dsu"))
                .into_iter()
                .map(|file| format!("pmu/dsu/{file}")),
        ) {
            assert_eq!(
                try_write(format!("{ROOT}/{file}"), "1"),
                Err(libc::EACCES),
                "{file}"
            );
        }
        assert_eq!(
            try_write("/sys/module/met/parameters/poll_period_sec", "1"),
            Err(libc::EACCES)
        );
        assert!(get("pmu/dsu/header").ends_with("0x2b"));

        assert_eq!(
            Event::open_raw(attr(perf_type, [0x2b, 0, 0]), -1, 0, None).err(),
            Some(libc::EACCES)
        );
        for attr in tracepoints {
            assert_eq!(Event::open_raw(attr, 0, -1, None).err(), Some(libc::EACCES));
        }
    });
    write("/proc/sys/kernel/perf_event_paranoid", paranoia);

    assert_eq!(pmu.ask(Command::ActiveCounters), 0);
    // Their reading of the header has not made the next argu start afresh.
    set("pmu/dsu/argu", "cycles");
    assert_eq!(met::get("dsu"), "l3d_cache,cycles");
}
