// SPDX-License-Identifier: GPL-2.0

//! The DSU's events by name.

/// The architected events. The hardware says which of them it has.
pub(super) const COMMON: &[(&str, u32)] = &[
    ("cycles", 0x11),
    ("bus_access", 0x19),
    ("memory_error", 0x1a),
    ("bus_cycles", 0x1d),
    ("l3d_cache_allocate", 0x29),
    ("l3d_cache_refill", 0x2a),
    ("l3d_cache", 0x2b),
    ("l3d_cache_wb", 0x2c),
];

/// The others in Arm's manuals. Not every DSU has all of them.
pub(super) const IMPLEMENTATION_DEFINED: &[(&str, u32)] = &[
    ("bus_access_rd", 0x60),
    ("bus_access_wr", 0x61),
    ("bus_access_shared", 0x62),
    ("bus_access_not_shared", 0x63),
    ("bus_access_normal", 0x64),
    ("bus_access_periph", 0x65),
    ("l3d_cache_rd", 0xa0),
    ("l3d_cache_wr", 0xa1),
    ("l3d_cache_refill_rd", 0xa2),
    ("l3d_cache_refill_wr", 0xa3),
    ("scu_snp_access", 0xc0),
    ("scu_snp_evict", 0xc1),
    ("scu_snp_no_cpu_snp", 0xc2),
    ("scu_hzd_address", 0xd0),
    ("scu_bib_access", 0xf3),
    ("scu_back_invalidate", 0xf4),
    ("scu_bib_ecc", 0xf5),
    ("acp_access", 0x119),
    ("acp_cycles", 0x11d),
    ("acp_access_rd", 0x160),
    ("acp_access_wr", 0x161),
    ("pp_access", 0x219),
    ("pp_cycles", 0x21d),
    ("pp_access_rd", 0x260),
    ("pp_access_wr", 0x261),
    ("scu_pftch_cpu_access", 0x500),
    ("scu_pftch_cpu_miss", 0x501),
    ("scu_pftch_cpu_hit", 0x502),
    ("scu_pftch_cpu_match", 0x503),
    ("scu_pftch_cpu_kill", 0x504),
    ("scu_stash_icn_access", 0x510),
    ("scu_stash_icn_miss", 0x511),
    ("scu_stash_icn_hit", 0x512),
    ("scu_stash_icn_match", 0x513),
    ("scu_stash_icn_kill", 0x514),
    ("scu_stash_icn_dropped", 0x515),
    ("scu_stash_acp_access", 0x520),
    ("scu_stash_acp_miss", 0x521),
    ("scu_stash_acp_hit", 0x522),
];
