// SPDX-License-Identifier: GPL-2.0

//! The board without a description, and the manual's sample overlay on top.

use crate::assert_exact;
use guest::{lab::try_insmod, situations, Driver, Lab};

#[test]
fn the_sample_overlay_describes_a_dsu() {
    let lab = Lab::idle();
    assert_eq!(try_insmod("met", "dsu_cpus=0-1"), Err(libc::EINVAL));
    assert_eq!(lab.log("firmware describes the DSUs").len(), 1);
    lab.load(Driver::Met);
    assert_exact(&lab, [lab.pmu("dsu_0")], situations::top_rate);
}
