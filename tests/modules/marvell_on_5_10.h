/* SPDX-License-Identifier: GPL-2.0 */
/* What Linux 6.1's Marvell driver needs to build on 5.10, which has none. */

#include <linux/cpuhotplug.h>
#include <linux/perf_event.h>

/* The lab has no Cavium hardware. */
#define CPUHP_AP_PERF_ARM_MARVELL_CN10K_DDR_ONLINE CPUHP_AP_PERF_ARM_CAVIUM_TX2_UNCORE_ONLINE

#define PMU_EVENT_ATTR_ID(file, show, code) \
	(&(struct perf_pmu_events_attr){ .attr = __ATTR(file, 0444, show, NULL), .id = code }.attr.attr)
