// SPDX-License-Identifier: GPL-2.0
/*
 * Two PMUs with the fields and the watchpoint of Arm's CMN, an alias and a field in config3.
 * The second has fewer nodes. Every event counts how often it is read.
 */

#include <linux/module.h>
#include <linux/perf_event.h>

static struct pmu meshes[2];

static int event_init(struct perf_event *event)
{
	u16 node = event->attr.config >> 32;

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	return node < (event->pmu == meshes ? 64 : 16) ? 0 : -EINVAL;
}

static int add(struct perf_event *event, int flags)
{
	return 0;
}

static void ignore(struct perf_event *event, int flags)
{
}

static void count_read(struct perf_event *event)
{
	local64_inc(&event->count);
}

#define TEXT(_name, _text)							\
	(&((struct perf_pmu_events_attr[]) {{					\
		.attr = __ATTR(_name, 0444, perf_event_sysfs_show, NULL),	\
		.event_str = _text,						\
	}})[0].attr.attr)

static struct attribute *formats[] = {
	TEXT(type, "config:0-15"),
	TEXT(eventid, "config:16-26"),
	TEXT(wp_combine, "config:27-30"),
	TEXT(bynodeid, "config:31"),
	TEXT(nodeid, "config:32-47"),
	TEXT(wp_dev_sel, "config:48-50"),
	TEXT(wp_chn_sel, "config:51-55"),
	TEXT(wp_grp, "config:56-57"),
	TEXT(wp_exclusive, "config:58"),
	TEXT(wp_val, "config1:0-63"),
	TEXT(wp_mask, "config2:0-63"),
	TEXT(split, "config3:0-3,60-63"),
	NULL
};

static struct attribute *events[] = {
	TEXT(hnf_cache_miss, "type=0x5,eventid=0x1"),
	TEXT(watchpoint_up,
	     "type=0x7770,eventid=0x0,wp_dev_sel=?,wp_chn_sel=?,wp_grp=?,wp_val=?,wp_mask=?"),
	NULL
};

static struct attribute *alias[] = { TEXT(alias, "far_mesh"), NULL };

static const struct attribute_group format_group = { .name = "format", .attrs = formats };
static const struct attribute_group events_group = { .name = "events", .attrs = events };
static const struct attribute_group alias_group = { .attrs = alias };
static const struct attribute_group *groups[][4] = {
	{ &format_group, &events_group },
	{ &format_group, &events_group, &alias_group },
};

static int add_mesh(int index, const char *name)
{
	meshes[index] = (struct pmu) {
		.module = THIS_MODULE, .task_ctx_nr = perf_invalid_context,
		.capabilities = PERF_PMU_CAP_NO_EXCLUDE, .attr_groups = groups[index],
		.event_init = event_init, .add = add, .del = ignore, .start = ignore,
		.stop = ignore, .read = count_read,
	};
	return perf_pmu_register(&meshes[index], name, -1);
}

static int __init start(void)
{
	int error = add_mesh(0, "mesh_0");

	if (error)
		return error;
	error = add_mesh(1, "mesh_1");
	if (error)
		perf_pmu_unregister(&meshes[0]);
	return error;
}
module_init(start);

static void __exit stop(void)
{
	perf_pmu_unregister(&meshes[1]);
	perf_pmu_unregister(&meshes[0]);
}
module_exit(stop);

MODULE_DESCRIPTION("Test fixture: PMUs with many fields");
MODULE_LICENSE("GPL");
