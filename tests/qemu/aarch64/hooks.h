/* SPDX-License-Identifier: GPL-2.0 */
/* The hooks that scripts/stages/qemu.sh puts into QEMU. */

#ifndef MET_LAB_H
#define MET_LAB_H

#include "target/arm/cpu-qom.h"

/* Sees each PSCI call first, and returns whether that has dealt with it. */
bool met_lab_psci(ARMCPU *caller, const uint64_t *param);

/* Two CPUs in the first cluster of die 0, and each later one in a cluster of its own on die 1. */
#define MET_LAB_AFFINITY(cpu) ((cpu) < 2 ? (cpu) : 1 << 16 | ((cpu) - 2) << 8)

/* What tests/models/src/cores.rs adds to QEMU's count of an event. */
uint64_t met_core_count(uint16_t event, uint64_t cycles, uint64_t instructions);

#define MET_LAB_CORE_COUNT(event)						\
	met_core_count((event).number, cycles_get_count(env),			\
		       icount_enabled() ? icount_get_raw() : 0)

/* Lists one of those events on a core that is new enough for top-down analysis. */
#define MET_LAB_CORE_EVENT(number)						\
	{ number, pmuv3p4_events_supported, zero_event_get_count, zero_event_ns_per }

#define MET_LAB_SLOTS 5

extern uint64_t met_lab_barriers;

/* Makes the instruction that is being translated count as a barrier. */
#define MET_LAB_COUNT_BARRIER() do {						\
	TCGv_i64 count = tcg_temp_new_i64();					\
										\
	tcg_gen_ld_i64(count, tcg_constant_ptr(&met_lab_barriers), 0);		\
	tcg_gen_addi_i64(count, count, 1);					\
	tcg_gen_st_i64(count, tcg_constant_ptr(&met_lab_barriers), 0);		\
} while (0)

#endif /* MET_LAB_H */
