// SPDX-License-Identifier: GPL-2.0

//! What sets Odyssey and CN20K apart from CN10K.

use guest::{situations::count, Event, Lab};

#[test]
fn each_variant_takes_just_its_own_codes() {
    let lab = Lab::new();
    for (name, has, lacks) in [
        ("ddr_0", 55, [36, 56, 62]),
        ("ddr_1", 61, [36, 62, 64]),
        ("ddr_2", 63, [35, 51, 57]),
    ] {
        let pmu = lab.pmu(name);
        assert_eq!(count(pmu, has, || pmu.inject(has, 3)).counted, 3);
        assert_eq!(
            lacks.map(|code| Event::try_open(pmu, code, None).err()),
            [Some(libc::ENOENT); 3]
        );
    }
}

#[test]
fn the_newer_variants_start_a_counter_without_halting_the_others() {
    let lab = Lab::new();
    for pmu in [lab.pmu("ddr_1"), lab.pmu("ddr_2")] {
        let outcome = count(pmu, 1, || {
            pmu.set_rate(1, 1_000_000_000);
            (2..20).for_each(|event| drop(Event::open(pmu, event)));
            pmu.set_rate(1, 0);
        });
        assert_eq!(outcome.counted, outcome.truth);
    }
}

#[test]
fn cn20k_forgets_its_second_configuration_register() {
    let lab = Lab::new();
    let pmu = lab.pmu("ddr_2");
    drop(Event::open(pmu, 62));
    assert_eq!(count(pmu, 1, || pmu.inject(62, 5)).counted, 0);
}
