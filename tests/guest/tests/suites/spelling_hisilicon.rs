// SPDX-License-Identifier: GPL-2.0

//! Event syntax for PMUs whose names have two numbers, and whose events have filters.

use crate::spelling::{assert_same_as_perf, with_c_drivers};
use guest::Lab;

#[test]
fn hisilicons_events_mean_what_they_mean_to_perf_under_either_driver() {
    for load in [Lab::new, with_c_drivers] {
        let _lab = load();
        assert_same_as_perf(&[
            "hisi_sccl*_ddrc*/flux_rd/",
            "hisi_sccl1_ddrc/flux_wr/",
            "hisi_sccl1_l3c0/config=0x02,tt_req=0x4/",
            "hisi_sccl?_hha?/rx_ops_num/",
        ]);
    }
}
