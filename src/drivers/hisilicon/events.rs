// SPDX-License-Identifier: GPL-2.0

//! The events of HiSilicon's uncore PMUs by name.

pub(super) const L3C_V1: &[(&str, u32)] = &[
    ("rd_cpipe", 0x00),
    ("wr_cpipe", 0x01),
    ("rd_hit_cpipe", 0x02),
    ("wr_hit_cpipe", 0x03),
    ("victim_num", 0x04),
    ("rd_spipe", 0x20),
    ("wr_spipe", 0x21),
    ("rd_hit_spipe", 0x22),
    ("wr_hit_spipe", 0x23),
    ("back_invalid", 0x29),
    ("retry_cpu", 0x40),
    ("retry_ring", 0x41),
    ("prefetch_drop", 0x42),
];

pub(super) const L3C_V2: &[(&str, u32)] = &[
    ("l3c_hit", 0x48),
    ("cycles", 0x7f),
    ("l3c_ref", 0xb8),
    ("dat_access", 0xb9),
];

pub(super) const L3C_V3: &[(&str, u32)] = &[
    ("rd_spipe", 0x18),
    ("rd_hit_spipe", 0x19),
    ("wr_spipe", 0x1a),
    ("wr_hit_spipe", 0x1b),
    ("io_rd_spipe", 0x1c),
    ("io_rd_hit_spipe", 0x1d),
    ("io_wr_spipe", 0x1e),
    ("io_wr_hit_spipe", 0x1f),
    ("cycles", 0x7f),
    ("l3c_ref", 0xbc),
    ("l3c2ring", 0xbd),
];

pub(super) const HHA_V1: &[(&str, u32)] = &[
    ("rx_ops_num", 0x00),
    ("rx_outer", 0x01),
    ("rx_sccl", 0x02),
    ("rx_ccix", 0x03),
    ("rx_wbi", 0x04),
    ("rx_wbip", 0x05),
    ("rx_wtistash", 0x11),
    ("rd_ddr_64b", 0x1c),
    ("wr_ddr_64b", 0x1d),
    ("rd_ddr_128b", 0x1e),
    ("wr_ddr_128b", 0x1f),
    ("spill_num", 0x20),
    ("spill_success", 0x21),
    ("bi_num", 0x23),
    ("mediated_num", 0x32),
    ("tx_snp_num", 0x33),
    ("tx_snp_outer", 0x34),
    ("tx_snp_ccix", 0x35),
    ("rx_snprspdata", 0x38),
    ("rx_snprsp_outer", 0x3c),
    ("sdir-lookup", 0x40),
    ("edir-lookup", 0x41),
    ("sdir-hit", 0x42),
    ("edir-hit", 0x43),
    ("sdir-home-migrate", 0x4c),
    ("edir-home-migrate", 0x4d),
];

pub(super) const HHA_V2: &[(&str, u32)] = &[
    ("rx_ops_num", 0x00),
    ("rx_outer", 0x01),
    ("rx_sccl", 0x02),
    ("hha_retry", 0x2e),
    ("cycles", 0x55),
];

pub(super) const DDRC_V1: &[(&str, u32)] = &[
    ("flux_wr", 0x00),
    ("flux_rd", 0x01),
    ("flux_wcmd", 0x02),
    ("flux_rcmd", 0x03),
    ("pre_cmd", 0x04),
    ("act_cmd", 0x05),
    ("rnk_chg", 0x06),
    ("rw_chg", 0x07),
];

pub(super) const DDRC_V2: &[(&str, u32)] =
    &[("cycles", 0x00), ("flux_wr", 0x83), ("flux_rd", 0x84)];
