// SPDX-License-Identifier: GPL-2.0
/* Module parameters. Those declared in Rust do not appear in sysfs. */

#include <linux/moduleparam.h>

MET_DEFINE_WATCH(met_poll_period_sec, 100);

static int set_poll_period(const char *text, const struct kernel_param *param)
{
	unsigned int seconds;
	int ret;

	ret = kstrtouint(text, 10, &seconds);
	if (ret)
		return ret;
	if (!seconds)
		return -EINVAL;

	met_watch_set(&met_poll_period_sec, seconds);
	return 0;
}

static const struct kernel_param_ops poll_period_ops = {
	.set = set_poll_period,
	.get = param_get_uint,
};
module_param_cb(poll_period_sec, &poll_period_ops, &met_poll_period_sec.value, 0644);
MODULE_PARM_DESC(poll_period_sec, "Longest time between overflow polls (default 100)");

bool met_dsu_writable;
module_param_named(dsu_writable, met_dsu_writable, bool, 0444);
MODULE_PARM_DESC(dsu_writable,
		 "Declare that firmware allows writes to the DSUs. If it does not, counting on one crashes the machine");

char *met_dsu_cpus;
module_param_named(dsu_cpus, met_dsu_cpus, charp, 0444);
MODULE_PARM_DESC(dsu_cpus,
		 "CPU list of each DSU that firmware does not describe, such as 0-3:4-7. Crashes the machine unless firmware allows DSU access");
