// SPDX-License-Identifier: GPL-2.0
/* A PMU that claims to write an AUX trace, of which the emulated board has none. */

#include <linux/module.h>
#include <linux/perf_event.h>

static int event_init(struct perf_event *event)
{
	return -ENOENT;
}

static void *setup_aux(struct perf_event *event, void **pages, int nr_pages, bool overwrite)
{
	return NULL;
}

static struct pmu pmu = {
	.task_ctx_nr = perf_invalid_context, .event_init = event_init, .setup_aux = setup_aux,
};

static int __init start(void)
{
	return perf_pmu_register(&pmu, "aux_pmu", -1);
}
module_init(start);

static void __exit stop(void)
{
	perf_pmu_unregister(&pmu);
}
module_exit(stop);

MODULE_DESCRIPTION("Test fixture: a PMU that is no plain counter");
MODULE_LICENSE("GPL");
