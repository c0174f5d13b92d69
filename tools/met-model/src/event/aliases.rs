// SPDX-License-Identifier: GPL-2.0

//! The different names of the same PMU or event. perf's generic names are in `generic`.

use super::GenericEvent;

/// This module's name for a PMU family, and the upstream C driver's.
pub(super) const PMU_ALIASES: [[&str; 2]; 2] = [["dsu", "arm_dsu"], ["ddr", "mrvl_ddr_pmu"]];

/// This module's short name for an event, and the upstream C driver's name.
const EVENT_ALIASES: [[&str; 2]; 2] = [["reads", "ddr_ddr_reads"], ["writes", "ddr_ddr_writes"]];

/// The Arm architecture's common events in the order of their codes, from 0x00 to 0x3f.
const ARM_COMMON_EVENTS: &str = "\
    sw_incr l1i_cache_refill l1i_tlb_refill l1d_cache_refill \
    l1d_cache l1d_tlb_refill ld_retired st_retired \
    inst_retired exc_taken exc_return cid_write_retired \
    pc_write_retired br_immed_retired br_return_retired unaligned_ldst_retired \
    br_mis_pred cpu_cycles br_pred mem_access \
    l1i_cache l1d_cache_wb l2d_cache l2d_cache_refill \
    l2d_cache_wb bus_access memory_error inst_spec \
    ttbr_write_retired bus_cycles chain l1d_cache_allocate \
    l2d_cache_allocate br_retired br_mis_pred_retired stall_frontend \
    stall_backend l1d_tlb l1i_tlb l2i_cache \
    l2i_cache_refill l3d_cache_allocate l3d_cache_refill l3d_cache \
    l3d_cache_wb l2d_tlb_refill l2i_tlb_refill l2d_tlb \
    l2i_tlb remote_access ll_cache ll_cache_miss \
    dtlb_walk itlb_walk ll_cache_rd ll_cache_miss_rd \
    remote_access_rd l1d_cache_lmiss_rd op_retired op_spec \
    stall stall_slot_backend stall_slot_frontend stall_slot";

/// Returns the name of `code` on the core PMU `pmu`, if the architecture defines it.
pub(super) fn find_architected_name(pmu: &str, code: u64) -> Option<&'static str> {
    let index = usize::try_from(code)
        .ok()
        .filter(|_| pmu.starts_with("armv"))?;
    ARM_COMMON_EVENTS.split(' ').nth(index)
}

/// Returns the upstream driver's name for the event that this module calls `short_name`.
pub fn find_upstream_event_name(short_name: &str) -> Option<&'static str> {
    let mut aliases = EVENT_ALIASES.into_iter();
    aliases.find_map(|[short, upstream]| (short == short_name).then_some(upstream))
}

/// Returns the form of `name` that all its aliases share, on a core PMU or on an uncore PMU.
pub fn normalize_event_name(name: &str, is_core: bool) -> String {
    let name = name.to_lowercase();
    if is_core {
        return match GenericEvent::find(&name) {
            Some((GenericEvent::Cache(config), _)) => format!("cache:{config:#x}"),
            Some((_, report_name)) => report_name.replace('-', "_"),
            None => name.replace('-', "_"),
        };
    }
    // perf's tables put the SoC before an uncore event, as in `imx8mm_ddr.read_cycles`.
    let name = name.rsplit('.').next().unwrap_or(&name).replace('-', "_");
    let alias = EVENT_ALIASES.iter().find(|[_, upstream]| *upstream == name);
    alias.map_or(name, |[short, _]| short.to_string())
}

/// Replaces an upstream family name at the start of `pmu` with this module's.
pub(super) fn normalize_pmu_name(pmu: &str) -> String {
    let mut aliases = PMU_ALIASES.iter();
    aliases
        .find_map(|[short, upstream]| Some([short, pmu.strip_prefix(upstream)?].concat()))
        .unwrap_or_else(|| pmu.into())
}
