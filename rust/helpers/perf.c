// SPDX-License-Identifier: GPL-2.0
/* What perf offers to any driver. */

#include <linux/capability.h>

static_assert(offsetof(struct hw_perf_event, config) == 0, "drivers have no room in an event");

/* Older kernels ask about an event, and take the answer in the opposite sense. */
int met_perf_pmu_register(struct pmu *pmu, struct platform_device *parent,
			  bool (*excludes_cpu)(struct pmu *, int),
			  int (*accepts_event)(struct perf_event *))
{
	struct device *dev = parent ? &parent->dev : NULL;
	int ret;

	pmu->module = THIS_MODULE;
#ifdef HAVE_PMU_FILTER
	pmu->filter = excludes_cpu;
#else
	pmu->filter_match = accepts_event;
#endif
#ifdef HAVE_PMU_PARENT
	pmu->parent = dev;
	ret = perf_pmu_register(pmu, pmu->name, -1);
#else
	/* User space tells from its place in sysfs which hardware a PMU is for. */
	ret = perf_pmu_register(pmu, pmu->name, -1);
	if (!ret && dev && device_move(pmu->dev, dev, DPM_ORDER_NONE))
		dev_warn(dev, "%s is not listed as this device's\n", pmu->name);
#endif
	return ret;
}

/* Gets the first three words of the event's config, and returns whether the later ones are zero. */
bool met_perf_config(struct perf_event *event, u64 *config)
{
	u64 later = 0;

	config[0] = event->attr.config;
	config[1] = event->attr.config1;
	config[2] = event->attr.config2;
#ifdef HAVE_CONFIG3
	later |= event->attr.config3;
#endif
#ifdef HAVE_CONFIG4
	later |= event->attr.config4;
#endif
	return !later;
}

bool met_perf_is_sampling(struct perf_event *event)
{
	return is_sampling_event(event);
}

u64 met_perf_count(struct perf_event *event)
{
	return local64_read(&event->count);
}

void met_perf_count_add(struct perf_event *event, u64 delta)
{
	local64_add(delta, &event->count);
}

/* Opens a disabled event. If @pmu is given, no other may take it. */
struct perf_event *met_perf_create_pinned(struct pmu *pmu, u32 type, const u64 *config, u8 exclude,
					  unsigned int cpu)
{
	struct perf_event_attr attr = {
		.type = type, .size = sizeof(attr), .pinned = 1, .disabled = 1,
		.config = config[0], .config1 = config[1], .config2 = config[2],
		.exclude_user = exclude, .exclude_kernel = exclude >> 1,
		.exclude_hv = exclude >> 2, .exclude_idle = exclude >> 3,
		.exclude_guest = exclude >> 4, .exclude_host = exclude >> 5,
	};
	struct perf_event *event;

#ifdef HAVE_CONFIG3
	attr.config3 = config[3];
#else
	if (config[3])
		return ERR_PTR(-EINVAL);
#endif
	event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
	if (IS_ERR(event) || !pmu || event->pmu == pmu)
		return event;
	perf_event_release_kernel(event);
	return ERR_PTR(-ENOENT);
}

/* Whether the caller may count system-wide. Few kernels let a module see perf_event_paranoid. */
int met_perf_allow_cpu(void)
{
#ifdef EXPORTS_PERF_ALLOW_CPU
	return perf_allow_cpu();
#else
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

bool met_perfmon_capable(void)
{
	return perfmon_capable();
}
