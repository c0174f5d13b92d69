// SPDX-License-Identifier: GPL-2.0

//! A Cortex-A9, whose PMUv1 has no filters, beside a node that has no interrupt.

use crate::*;
use guest::{
    met,
    model::DEVICES,
    system::{list, spin},
};

#[test]
fn it_counts_but_cannot_leave_out_a_mode() {
    let board = Board::new();
    assert_eq!(count_together(None, &[raw(EXACT)], || occur(77)), [77]);
    assert_eq!(
        refusal(cycles().with(Flag::ExcludeKernel)),
        Some(libc::EINVAL)
    );
    assert_eq!(list(format!("{DEVICES}/armv7_cortex_a9/events")).len(), 19);
    assert_eq!(
        board
            .log
            .containing("unwired-pmu: 'interrupts' has none")
            .len(),
        1
    );
}

/// QEMU counts instructions by the usual code, which an A9 lacks, and nothing by the A9's.
#[test]
fn the_sampler_leaves_the_code_for_instructions_to_the_driver() {
    let _board = Board::new();
    met::set("cpu", "hardware=0,hardware=1,0x08");
    let trace = met::record(|| spin(1_000_000));
    let sums = trace.of("mp_cpu").filter(|record| record.cpu == 0).sums();
    assert!(
        sums[0] > 2_000_000 && sums[1] == 0 && sums[2] > 2_000_000,
        "{sums:?}"
    );
}
