// SPDX-License-Identifier: GPL-2.0
/* Lets user mode write PMSWINC on ARMv7, so that a test can make an event happen exactly. */

#include <linux/cpuhotplug.h>
#include <linux/module.h>

static int allow(unsigned int cpu)
{
	asm volatile("mcr p15, 0, %0, c9, c14, 0" : : "r" (1));
	return 0;
}

static int __init start(void)
{
	return min(0, cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "user_increments", allow, NULL));
}
module_init(start);

MODULE_DESCRIPTION("User access to the core PMU, for tests");
MODULE_LICENSE("GPL");
