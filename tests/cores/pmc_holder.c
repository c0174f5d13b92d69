// SPDX-License-Identifier: GPL-2.0
/* Another user of a powerpc core's counters, which has them reserved while it is loaded. */

#include <linux/module.h>

#include <asm/pmc.h>

static int __init start(void)
{
	return reserve_pmc_hardware(NULL);
}
module_init(start);

static void __exit stop(void)
{
	release_pmc_hardware();
}
module_exit(stop);

MODULE_DESCRIPTION("Reserves the core PMU, for tests");
MODULE_LICENSE("GPL");
