// SPDX-License-Identifier: GPL-2.0

//! The events that QEMU's cores lack. Each is a fixed share of their cycles or instructions.

/// For each thousand instructions.
const OF_INSTRUCTIONS: [(u16, u64); 9] = [
    (0x01, 3),    // L1I_CACHE_REFILL
    (0x03, 40),   // L1D_CACHE_REFILL
    (0x10, 9),    // BR_MIS_PRED
    (0x17, 20),   // L2D_CACHE_REFILL
    (0x22, 6),    // BR_MIS_PRED_RETIRED
    (0x2a, 5),    // L3D_CACHE_REFILL
    (0x2b, 25),   // L3D_CACHE
    (0x3a, 1200), // OP_RETIRED
    (0x3b, 1500), // OP_SPEC
];

/// For each thousand cycles, which have five issue slots each.
const OF_CYCLES: [(u16, u64); 5] = [
    (0x23, 70),   // STALL_FRONTEND
    (0x24, 250),  // STALL_BACKEND
    (0x3d, 1500), // STALL_SLOT_BACKEND
    (0x3e, 500),  // STALL_SLOT_FRONTEND
    (0x3f, 2000), // STALL_SLOT
];

/// How often `event` has happened since boot: never, if it is none of these.
pub fn count(event: u16, cycles: u64, instructions: u64) -> u64 {
    let share = |shares: &[(u16, u64)], whole: u64| {
        let (_, per_thousand) = shares.iter().find(|it| it.0 == event)?;
        Some(whole * per_thousand / 1000)
    };
    share(&OF_INSTRUCTIONS, instructions)
        .or(share(&OF_CYCLES, cycles))
        .unwrap_or(0)
}
