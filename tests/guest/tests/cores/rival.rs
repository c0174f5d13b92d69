// SPDX-License-Identifier: GPL-2.0

//! A kernel whose built-in driver has the PMU.

use crate::*;
use guest::{model::DEVICES, system::list};

#[test]
fn the_module_stays_out_and_says_how_to_take_over() {
    let before = list(DEVICES);
    let board = Board::new();
    // The other boards boot with just these.
    let initcall = if IS_E500 {
        "init_e500_pmu"
    } else {
        "armv7_pmu_driver_init"
    };
    assert_eq!(
        board
            .log
            .containing(&format!("boot with initcall_blacklist={initcall}"))
            .len(),
        1
    );
    assert_eq!(list(DEVICES), before);

    guest::met::set("cpu", EXACT);
    let trace = guest::met::record(|| occur(42)).of("mp_cpu");
    assert!([0, 1]
        .iter()
        .all(|&cpu| trace.0.iter().any(|record| record.cpu == cpu)));
    // The e500's C driver never writes a register, and so counts nothing.
    assert!(IS_E500 || trace.sums() == [42]);
}
