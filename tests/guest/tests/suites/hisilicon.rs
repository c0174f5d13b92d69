// SPDX-License-Identifier: GPL-2.0

//! HiSilicon's filters and banks.

use crate::{assert_near, perf::perf_stat};
use guest::{
    met::{record, set},
    system::{interrupt_count, sleep_ms},
    Driver, Event, Lab, Pmu,
};
use models::hisilicon::Origin;

const L3C_V2: &str = "hisi_sccl1_l3c0";
const L3C_V3: &str = "hisi_sccl1_l3c1_2";
const HHA_V2: &str = "hisi_sccl1_hha1";

const CODE: u64 = 2;

/// Each filter, an origin that passes it, and one that does not.
fn filters() -> Vec<(&'static str, [u64; 3], Origin, Origin)> {
    let none = Origin::default();
    let core = |core| Origin { core, ..none };
    let request = |request_type| Origin {
        request_type,
        ..none
    };
    let source = |data_source| Origin {
        data_source,
        ..none
    };
    let id = |source_id| Origin { source_id, ..none };
    let remote = Origin {
        from_other_socket: true,
        ..none
    };
    vec![
        (L3C_V2, [CODE, 0, 0x0a00], core(9), core(8)),
        (L3C_V2, [CODE, 0x02, 0], core(1), core(0)),
        (L3C_V2, [CODE, 4 << 8, 0], request(4), request(5)),
        (L3C_V2, [CODE, 0xe << 11, 0], source(0xe), source(0xf)),
        (L3C_V2, [CODE, 1 << 16, 0], remote, none),
        (
            L3C_V3,
            [CODE | (1 << 16), 0, 0],
            Origin { bank: 1, ..none },
            none,
        ),
        (
            L3C_V3,
            [CODE | (2 << 16), 5 << 8, 4],
            Origin {
                bank: 2,
                core: 2,
                ..request(5)
            },
            Origin {
                bank: 2,
                ..request(5)
            },
        ),
        (HHA_V2, [CODE, 0x123, 0], id(0x123), id(0x122)),
        (HHA_V2, [CODE, 0x123 | (3 << 11), 0], id(0x120), id(0x127)),
        (
            HHA_V2,
            [CODE, 1 << 22, 0],
            Origin {
                is_tagged: true,
                ..none
            },
            none,
        ),
        (HHA_V2, [CODE, 1 << 23, 0], remote, none),
    ]
}

fn open(pmu: &Pmu, config: [u64; 3], leader: Option<&Event>) -> Result<Event, i32> {
    Event::try_with(pmu, config, leader, |_| {})
}

#[test]
fn filters_count_what_they_do_with_the_c_drivers_and_leave_nothing_behind() {
    for driver in [Driver::Upstream, Driver::Met] {
        let lab = Lab::with(driver);
        for (name, config, passing, blocked) in filters() {
            let pmu = lab.pmu(name);
            for (config, expected) in [
                (config, 100),
                (
                    [config[0], 0, 0],
                    if passing.bank == blocked.bank {
                        111
                    } else {
                        100
                    },
                ),
            ] {
                let counter = open(pmu, config, None).unwrap();
                pmu.inject(passing.event(CODE), 100);
                pmu.inject(blocked.event(CODE), 11);
                assert_eq!(counter.count(), expected, "{driver:?}: {name}: {config:x?}");
            }
        }
    }
}

#[test]
fn events_with_conflicting_filters_take_turns_and_cannot_be_grouped() {
    let lab = Lab::new();
    let pmu = lab.pmu(L3C_V2);
    (0..2).for_each(|core| {
        pmu.set_rate(
            Origin {
                core,
                ..Origin::default()
            }
            .event(CODE),
            1_000_000_000 << core,
        )
    });
    // The config of each event, and how many events it sees in a nanosecond.
    let events = [([CODE, 0, 1], 1), ([CODE, 0, 2], 2), ([CODE, 0, 0], 3)]
        .map(|(config, rate)| (open(pmu, config, None).unwrap(), rate));
    sleep_ms(2000);
    for (event, rate) in &events {
        let reading = event.read();
        assert_near(reading.running, reading.enabled as i64 / 3, 10);
        assert_near(reading.count, reading.running as i64 * rate, 5);
    }

    assert_eq!(
        open(pmu, [3, 0, 2], Some(&events[0].0)).err(),
        Some(libc::EINVAL)
    );
    assert!(
        open(pmu, [3, 1, 0], Some(&events[0].0)).is_ok(),
        "the same cores, in the older field"
    );
    assert!(
        open(pmu, [3, 7 << 11, 1], Some(&events[0].0)).is_ok(),
        "each counter has its own data source"
    );
}

#[test]
fn each_bank_has_its_own_counters_filters_and_interrupt() {
    let lab = Lab::new();
    let pmu = lab.pmu(L3C_V3);
    let mut events = Vec::new();
    for bank in 0..3 {
        for code in 0..8 {
            let leader = events.first();
            events.push(open(pmu, [code | (bank << 16), 0, 1 << bank], leader).unwrap());
        }
        assert_eq!(
            open(pmu, [8 | (bank << 16), 0, 1 << bank], events.first()).err(),
            Some(libc::EINVAL)
        );
    }

    let (event, before) = (
        Origin {
            bank: 2,
            core: 2,
            ..Origin::default()
        }
        .event(7),
        interrupt_count("met-l3c"),
    );
    for _ in 0..3 {
        pmu.inject(event, u64::MAX / 2);
        sleep_ms(1);
        assert_eq!(events[23].count(), pmu.total(event));
    }
    assert!(events[..23].iter().all(|event| event.count() == 0));
    assert_eq!(interrupt_count("met-l3c"), before + 1);
}

#[test]
fn what_the_hardware_lacks_or_would_ignore_is_refused() {
    let lab = Lab::new();
    for (name, config, errno) in [
        ("hisi_sccl0_l3c0", [0x5a, 0, 0], libc::ENOENT),
        ("hisi_sccl0_l3c0", [0, 1, 0], libc::EINVAL),
        ("hisi_sccl0_ddrc0", [8, 0, 0], libc::ENOENT),
        (L3C_V2, [1 << 16, 0, 0], libc::EINVAL),
        (L3C_V2, [0, 1, 1], libc::ENOENT),
        (L3C_V3, [3 << 16, 0, 0], libc::ENOENT),
        (HHA_V2, [0, 1 << 11, 0], libc::ENOENT),
    ] {
        assert_eq!(
            open(lab.pmu(name), config, None).err(),
            Some(errno),
            "{name}: {config:x?}"
        );
    }
}

#[test]
fn perf_and_the_sampler_take_names_and_filters() {
    let lab = Lab::new();
    let event = Origin {
        core: 1,
        ..Origin::default()
    }
    .event(0x48);
    let work = format!("board inject {L3C_V2} {event} 50; board inject {L3C_V2} 0x48 7");
    assert_eq!(
        perf_stat(&format!("{L3C_V2}/l3c_hit,tt_core=2/"), &work),
        ["50"]
    );

    set("ddrc", "flux_rd");
    let trace = record(|| {
        lab.pmu("hisi_sccl0_ddrc0").inject(1, 4);
        lab.pmu("hisi_sccl1_ddrc2_1").inject(0x84, 5);
    });
    assert_eq!(
        ["hisi_sccl0_ddrc0", "hisi_sccl1_ddrc2_1"]
            .map(|name| trace.of("mp_pmu").samples(name).sums()),
        [[4], [5]]
    );
}
