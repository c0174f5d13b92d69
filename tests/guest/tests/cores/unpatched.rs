// SPDX-License-Identifier: GPL-2.0

//! A kernel that does not export what sampling needs.

use crate::*;
use guest::{ring::Sampler, system::try_shell};

#[test]
fn sampling_is_refused_and_the_log_says_why() {
    let board = Board::new();
    assert_eq!(Sampler::open(cycles(), 1000).err(), Some(libc::EOPNOTSUPP));
    assert_eq!(
        board
            .log
            .containing("lacks export-perf-overflow.patch")
            .len(),
        1
    );
    let error = try_shell("perf record -e instructions -o /tmp/perf.data true").unwrap_err();
    assert!(error.contains("doesn't support sampling"), "{error}");
}
