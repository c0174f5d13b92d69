// SPDX-License-Identifier: GPL-2.0

//! The events of each core.
//!
//! Where a core counts a cache's reads and writes only together, that is its generic read event,
//! and it has no write event.

use super::counters::CYCLES;
use crate::counting::{Cache::*, Generic, Operation::*};

const VERSION_1: &[(&str, u32)] = &[
    ("sw_incr", 0x00),
    ("l1i_cache_refill", 0x01),
    ("l1i_tlb_refill", 0x02),
    ("l1d_cache_refill", 0x03),
    ("l1d_cache", 0x04),
    ("l1d_tlb_refill", 0x05),
    ("ld_retired", 0x06),
    ("st_retired", 0x07),
    ("inst_retired", 0x08),
    ("exc_taken", 0x09),
    ("exc_return", 0x0a),
    ("cid_write_retired", 0x0b),
    ("pc_write_retired", 0x0c),
    ("br_immed_retired", 0x0d),
    ("br_return_retired", 0x0e),
    ("unaligned_ldst_retired", 0x0f),
    ("br_mis_pred", 0x10),
    ("cpu_cycles", 0x11),
    ("br_pred", 0x12),
];

const VERSION_2: &[(&str, u32)] = &[
    ("mem_access", 0x13),
    ("l1i_cache", 0x14),
    ("l1d_cache_wb", 0x15),
    ("l2d_cache", 0x16),
    ("l2d_cache_refill", 0x17),
    ("l2d_cache_wb", 0x18),
    ("bus_access", 0x19),
    ("memory_error", 0x1a),
    ("inst_spec", 0x1b),
    ("ttbr_write_retired", 0x1c),
    ("bus_cycles", 0x1d),
];

type Table = &'static [(Generic, u32)];

/// What holds unless a core's own table, which comes first, says otherwise.
const COMMON: Table = &[
    (Generic::CYCLES, CYCLES),
    (Generic::INSTRUCTIONS, 0x08),
    (Generic::CACHE_REFERENCES, 0x04),
    (Generic::CACHE_MISSES, 0x03),
    (Generic::BRANCHES, 0x0c),
    (Generic::BRANCH_MISSES, 0x10),
    (Generic::accesses(L1Data, Read), 0x04),
    (Generic::misses(L1Data, Read), 0x03),
    (Generic::misses(L1Instruction, Read), 0x01),
    (Generic::misses(DataTlb, Read), 0x05),
    (Generic::misses(InstructionTlb, Read), 0x02),
    (Generic::accesses(Branch, Read), 0x12),
    (Generic::misses(Branch, Read), 0x10),
];

const COMMON_2: Table = &[
    (Generic::BUS_CYCLES, 0x1d),
    (Generic::accesses(L1Instruction, Read), 0x14),
    (Generic::accesses(LastLevel, Read), 0x16),
    (Generic::misses(LastLevel, Read), 0x17),
];

const A5_ONLY: Table = &[
    (Generic::accesses(L1Instruction, Read), 0x14),
    (Generic::accesses(L1Data, Prefetch), 0xc2),
    (Generic::misses(L1Data, Prefetch), 0xc3),
];

const A8_ONLY: Table = &[
    (Generic::FRONTEND_STALLS, 0x56),
    (Generic::accesses(L1Instruction, Read), 0x50),
    (Generic::accesses(LastLevel, Read), 0x43),
    (Generic::misses(LastLevel, Read), 0x44),
];

const A9_ONLY: Table = &[
    (Generic::INSTRUCTIONS, 0x68),
    (Generic::FRONTEND_STALLS, 0x60),
    (Generic::BACKEND_STALLS, 0x66),
];

const A12_AND_A15: Table = &[
    (Generic::BRANCHES, 0x76),
    (Generic::accesses(L1Data, Read), 0x40),
    (Generic::accesses(L1Data, Write), 0x41),
    (Generic::accesses(LastLevel, Read), 0x50),
    (Generic::accesses(LastLevel, Write), 0x51),
];

const A12_ONLY: Table = &[(Generic::misses(DataTlb, Prefetch), 0xe7)];

const A15_ONLY: Table = &[
    (Generic::misses(L1Data, Read), 0x42),
    (Generic::misses(L1Data, Write), 0x43),
    (Generic::misses(LastLevel, Read), 0x52),
    (Generic::misses(LastLevel, Write), 0x53),
    (Generic::misses(DataTlb, Read), 0x4c),
    (Generic::misses(DataTlb, Write), 0x4d),
];

/// One kind of core.
pub(crate) struct Model {
    pub(crate) name: &'static str,
    /// PMUv2 adds events, and filters by mode.
    pub(crate) is_version_2: bool,
    pub(crate) generic: &'static [Table],
}

impl Model {
    const fn new(name: &'static str, version: u8, generic: &'static [Table]) -> Self {
        Self {
            name,
            is_version_2: version == 2,
            generic,
        }
    }

    pub(crate) fn events(&self) -> &'static [&'static [(&'static str, u32)]] {
        match self.is_version_2 {
            true => &[VERSION_1, VERSION_2],
            false => &[VERSION_1],
        }
    }
}

pub(crate) const A5: Model = Model::new("armv7_cortex_a5", 1, &[A5_ONLY, COMMON]);
pub(crate) const A7: Model = Model::new("armv7_cortex_a7", 2, &[COMMON_2, COMMON]);
pub(crate) const A8: Model = Model::new("armv7_cortex_a8", 1, &[A8_ONLY, COMMON]);
pub(crate) const A9: Model = Model::new("armv7_cortex_a9", 1, &[A9_ONLY, COMMON]);
pub(crate) const A12: Model = Model::new(
    "armv7_cortex_a12",
    2,
    &[A12_ONLY, A12_AND_A15, COMMON_2, COMMON],
);
pub(crate) const A15: Model = Model::new(
    "armv7_cortex_a15",
    2,
    &[A15_ONLY, A12_AND_A15, COMMON_2, COMMON],
);
pub(crate) const A17: Model = Model::new("armv7_cortex_a17", 2, A12.generic);
