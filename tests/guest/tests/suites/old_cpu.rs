// SPDX-License-Identifier: GPL-2.0

//! A board whose CPU has no DSU.

use guest::{lab::try_insmod, Lab};

#[test]
fn opting_in_is_refused() {
    let lab = Lab::idle();
    assert_eq!(try_insmod("met", "dsu_cpus=0"), Err(libc::EINVAL));
    assert_eq!(lab.log("has no DSU").len(), 1);
}
