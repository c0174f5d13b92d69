// SPDX-License-Identifier: GPL-2.0

//! DSUs that firmware describes, and yet may not let the kernel write to.

use guest::{
    attr::Flag,
    met,
    system::{set_online, shell, sleep_ms, suspend},
    Driver, Event, Lab, Pmu,
};
use models::control::Command;

const WARNING: &str = "if the machine dies now";

fn dsus(lab: &Lab) -> [&Pmu; 2] {
    [lab.pmu("dsu_0"), lab.pmu("dsu_1")]
}

fn locked() -> Lab {
    let lab = Lab::idle();
    dsus(&lab).iter().for_each(|dsu| dsu.lock(true));
    lab
}

fn open_disabled(pmu: &Pmu, event: u64) -> Event {
    Event::try_with(pmu, [event, 0, 0], None, |attr| {
        attr.set(Flag::Disabled, true)
    })
    .unwrap()
}

#[test]
fn locked_dsus_survive_all_but_counting_on_them() {
    let lab = locked();
    lab.pmu("dsu_1").ask(Command::Soil);
    lab.load(Driver::Met);
    let doctor = shell("metctl doctor");
    assert!(
        doctor.contains("still crash at the first count"),
        "{doctor}"
    );
    assert!(shell("metctl list dsu").contains("l3d_cache_refill"));
    shell("perf list; metctl record -o /tmp/ddr -e ddr/reads/ -- true");
    met::set("dsu", "cycles,l3d_cache");

    lab.power_down_in_idle();
    sleep_ms(100);
    for cpus in [0..1, 2..4] {
        set_online(cpus.clone(), false);
        set_online(cpus, true);
    }
    suspend("deep");
    lab.unload();

    assert_eq!(dsus(&lab).map(|dsu| dsu.ask(Command::Writes)), [0, 0]);
    assert_eq!(lab.log(WARNING), [""; 0]);
}

#[test]
fn the_first_write_follows_a_log_line_and_reaches_only_the_dsu_that_counts() {
    let lab = locked();
    lab.load(Driver::Met);
    let dsu = lab.pmu("dsu_1");
    let events = [0x2b, 0x2a].map(|event| open_disabled(dsu, event));
    let lines = lab.log(WARNING);
    assert!(lines.len() == 1 && lines[0].contains("dsu_1"), "{lines:?}");

    dsu.lock(false);
    assert!(events.iter().all(|event| event.enable(true)));
    dsu.inject(0x2b, 7);
    dsu.inject(0x2a, 8);
    assert_eq!(events.each_ref().map(Event::count), [7, 8]);
    drop(Event::open(dsu, 0x2c));
    assert_eq!(lab.log(WARNING), lines);
}

#[test]
fn a_first_event_can_wait_for_its_cluster() {
    let lab = locked();
    lab.load(Driver::Met);
    let dsu = lab.pmu("dsu_1");
    set_online([2, 3], false);
    let event = Event::open(dsu, 0x2b);
    dsu.lock(false);
    set_online([3], true);
    dsu.inject(0x2b, 9);
    assert_eq!((event.count(), lab.log(WARNING).len()), (9, 1));
}
