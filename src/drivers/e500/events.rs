// SPDX-License-Identifier: GPL-2.0

//! The events that have names. The cores' reference manuals list the other codes.

use super::counters::Model;
use crate::counting::{Cache::*, Generic, Operation::*};

pub(crate) const NAMED: &[(&str, u32)] = &[
    ("cpu_cycles", 1),
    ("instructions", 2),
    ("branch_instructions", 12),
    ("branch_misses", 15),
];

const COMMON: &[(Generic, u32)] = &[
    (Generic::CYCLES, 1),
    (Generic::INSTRUCTIONS, 2),
    (Generic::BRANCHES, 12),
    (Generic::BRANCH_MISSES, 15),
    (Generic::accesses(L1Data, Read), 27),
    (Generic::accesses(L1Data, Write), 28),
    (Generic::accesses(L1Data, Prefetch), 29),
    (Generic::accesses(L1Instruction, Read), 2),
    (Generic::accesses(DataTlb, Read), 26),
    (Generic::misses(DataTlb, Read), 66),
    (Generic::accesses(Branch, Read), 12),
    (Generic::misses(Branch, Read), 15),
];

const E500: &[(Generic, u32)] = &[
    (Generic::CACHE_MISSES, 41),
    (Generic::FRONTEND_STALLS, 18),
    (Generic::BACKEND_STALLS, 19),
    (Generic::misses(L1Instruction, Read), 60),
];

const E6500: &[(Generic, u32)] = &[
    (Generic::CACHE_MISSES, 221),
    (Generic::misses(L1Data, Read), 222),
    (Generic::misses(L1Data, Write), 223),
    (Generic::misses(L1Instruction, Read), 254),
    (Generic::accesses(L1Instruction, Prefetch), 37),
];

pub(crate) fn generic(model: Model) -> &'static [&'static [(Generic, u32)]] {
    match model {
        Model::E500 | Model::E500mc => &[E500, COMMON],
        Model::E6500 => &[E6500, COMMON],
    }
}
