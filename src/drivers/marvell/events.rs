// SPDX-License-Identifier: GPL-2.0

//! The events of Marvell's DDR controllers by name.

/// Those of every variant.
pub(super) const COMMON: &[(&str, u32)] = &[
    ("ddr_hif_rd_or_wr_access", 1),
    ("ddr_hif_wr_access", 2),
    ("ddr_hif_rd_access", 3),
    ("ddr_hif_rmw_access", 4),
    ("ddr_hif_pri_rdaccess", 5),
    ("ddr_rd_bypass_access", 6),
    ("ddr_act_bypass_access", 7),
    ("ddr_hpri_sched_rd_crit_access", 10),
    ("ddr_lpri_sched_rd_crit_access", 11),
    ("ddr_wr_trxn_crit_access", 12),
    ("ddr_cam_active_access", 13),
    ("ddr_cam_rd_or_wr_access", 14),
    ("ddr_cam_rd_active_access", 15),
    ("ddr_cam_read", 16),
    ("ddr_cam_write", 17),
    ("ddr_cam_mwr", 18),
    ("ddr_precharge", 19),
    ("ddr_precharge_for_rdwr", 20),
    ("ddr_precharge_for_other", 21),
    ("ddr_rdwr_transitions", 22),
    ("ddr_write_combine", 23),
    ("ddr_war_hazard", 24),
    ("ddr_raw_hazard", 25),
    ("ddr_waw_hazard", 26),
    ("ddr_enter_selfref", 27),
    ("ddr_enter_powerdown", 31),
    ("ddr_refresh", 39),
    ("ddr_crit_ref", 40),
    ("ddr_spec_ref", 41),
    ("ddr_load_mode", 42),
    ("ddr_ddr_writes", 100),
    ("ddr_ddr_reads", 101),
    ("writes", 100),
    ("reads", 101),
];

/// Those that CN20K lacks or has renumbered.
pub(super) const CN10K_AND_ODYSSEY: &[(&str, u32)] = &[
    ("ddr_enter_mpsm", 35),
    ("ddr_zqcl", 43),
    ("ddr_cam_wr_access", 44),
    ("ddr_bsm_alloc", 47),
    ("ddr_bsm_starvation", 48),
    ("ddr_win_limit_reached_rd", 49),
    ("ddr_win_limit_reached_wr", 50),
    ("ddr_dqsosc_mpc", 51),
    ("ddr_dqsosc_mrr", 52),
    ("ddr_tcr_mrr", 53),
    ("ddr_zqstart", 54),
    ("ddr_zqlatch", 55),
];

/// The rest of CN10K. Its `dif` for `dfi` is the established spelling.
pub(super) const CN10K: &[(&str, u32)] = &[
    ("ddr_dif_wr_data_access", 8),
    ("ddr_dif_rd_data_access", 9),
    ("ddr_hpr_req_with_nocredit", 45),
    ("ddr_lpr_req_with_nocredit", 46),
];

/// Those that CN10K lacks or spells differently.
pub(super) const ODYSSEY_AND_CN20K: &[(&str, u32)] = &[
    ("ddr_dfi_wr_data_access", 8),
    ("ddr_dfi_rd_data_access", 9),
    ("ddr_dfi_cycles", 45),
];

/// The rest of Odyssey.
pub(super) const ODYSSEY: &[(&str, u32)] = &[
    ("ddr_retry_fifo_full", 46),
    ("ddr_dfi_parity_poison", 56),
    ("ddr_wr_crc_error", 57),
    ("ddr_capar_error", 58),
    ("ddr_rd_crc_error", 59),
    ("ddr_rd_uc_ecc_error", 60),
    ("ddr_dfi_cmd_is_retry", 61),
];

/// The rest of CN20K.
pub(super) const CN20K: &[(&str, u32)] = &[
    ("ddr_cas_ws", 36),
    ("ddr_cas_ws_off", 37),
    ("ddr_cas_wck_sus", 38),
    ("ddr_rfm", 43),
    ("ddr_enter_dsm", 44),
    ("ddr_win_limit_reached_rd", 46),
    ("ddr_win_limit_reached_wr", 47),
    ("ddr_dqsosc_mpc", 48),
    ("ddr_dqsosc_mrr", 49),
    ("ddr_tcr_mrr", 50),
    ("ddr_write32", 58),
    ("ddr_write16", 59),
    ("ddr_read32", 60),
    ("ddr_read16", 61),
    ("ddr_zqlatch", 62),
    ("ddr_zqstart", 63),
];
