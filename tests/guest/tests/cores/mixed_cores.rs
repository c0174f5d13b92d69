// SPDX-License-Identifier: GPL-2.0

//! A Cortex-A7 and a Cortex-A15, each with a shared interrupt.

use crate::*;
use guest::{model::DEVICES, ring::Sampler, system::read};

#[test]
fn each_kind_counts_and_samples_on_its_own_cpus_also_if_offline_at_load() {
    set_online([1], false);
    let _board = Board::new();
    set_online([1], true);

    let samplers = [("a7", "0"), ("a15", "1")].map(|(kind, cpus)| {
        let file = |name| read(format!("{DEVICES}/armv7_cortex_{kind}/{name}"));
        assert_eq!(file("cpus"), cpus);
        Sampler::open(attr(file("type").parse().unwrap(), [EXACT, 0, 0]), 100).unwrap()
    });
    occur(250);
    pin_to_cpu(1);
    occur(420);
    let outcome = samplers.map(|sampler| (sampler.event.count(), sampler.periods().len()));
    assert_eq!(outcome, [(250, 2), (420, 4)]);
    assert!([0, 1].iter().all(|&cpu| open_on(cpu, cycles()).count() > 0));
}
