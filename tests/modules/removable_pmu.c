// SPDX-License-Identifier: GPL-2.0
/*
 * A PMU that can be unregistered while it has events, as on a device that is unplugged.
 * Its one event counts how often it is read. It warns if it is used after it has gone.
 */

#include <linux/module.h>
#include <linux/perf_event.h>

static struct pmu pmu;
static bool present;

static int event_init(struct perf_event *event)
{
	return event->attr.type == event->pmu->type ? 0 : -ENOENT;
}

static int add(struct perf_event *event, int flags)
{
	return 0;
}

static void ignore(struct perf_event *event, int flags)
{
	WARN_ON(!READ_ONCE(present));
}

static void count_read(struct perf_event *event)
{
	WARN_ON(!READ_ONCE(present));
	local64_inc(&event->count);
}

PMU_EVENT_ATTR_STRING(reads, reads_attr, "config=1");
PMU_EVENT_ATTR_STRING(reads.scale, scale_attr, "0.5");
PMU_EVENT_ATTR_STRING(reads.unit, unit_attr, "pages");

static struct attribute *events[] = {
	&reads_attr.attr.attr, &scale_attr.attr.attr, &unit_attr.attr.attr, NULL
};
static const struct attribute_group events_group = { .name = "events", .attrs = events };
static const struct attribute_group *groups[] = { &events_group, NULL };

static int make_present(bool wanted)
{
	if (wanted == present)
		return 0;
	if (!wanted)
		perf_pmu_unregister(&pmu);
	WRITE_ONCE(present, wanted);
	if (!wanted)
		return 0;

	pmu = (struct pmu) {
		.module = THIS_MODULE, .task_ctx_nr = perf_invalid_context, .attr_groups = groups,
		.event_init = event_init, .add = add, .del = ignore, .start = ignore,
		.stop = ignore, .read = count_read,
	};
	return perf_pmu_register(&pmu, "removable", -1);
}

static int set_present(const char *text, const struct kernel_param *param)
{
	return make_present(text[0] == '1');
}
module_param_call(present, set_present, param_get_bool, &present, 0644);

static int __init start(void)
{
	return make_present(true);
}
module_init(start);

static void __exit stop(void)
{
	make_present(false);
}
module_exit(stop);

MODULE_DESCRIPTION("Test fixture: a PMU that comes and goes");
MODULE_LICENSE("GPL");
