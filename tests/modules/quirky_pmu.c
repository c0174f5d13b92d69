// SPDX-License-Identifier: GPL-2.0
/*
 * Two PMUs of four counters, with the habits that real drivers have. Event N happens N times in
 * ten nanoseconds. Both take only events that are opened disabled, and the second refuses event 3.
 */

#include <linux/module.h>
#include <linux/perf_event.h>

#define COUNTERS 4

static bool zeroes, sets, halts, resets;
module_param(zeroes, bool, 0);
MODULE_PARM_DESC(zeroes, "Starting an event zeroes the hardware under all");
module_param(sets, bool, 0);
MODULE_PARM_DESC(sets, "A read sets the count to the hardware's");
module_param(halts, bool, 0);
MODULE_PARM_DESC(halts, "Stopping an event halts all, until one is started");
module_param(resets, bool, 0);
MODULE_PARM_DESC(resets, "Opening an event resets counters of 32 bits under all");

static long glitch, shift;
module_param(glitch, long, 0644);
MODULE_PARM_DESC(glitch, "What the next read alone is off by");
module_param(shift, long, 0644);
MODULE_PARM_DESC(shift, "What all reads are off by");

static struct unit {
	struct pmu pmu;
	u64 zeroed, halted;
	int used;
} units[2];

static struct unit *unit_of(struct perf_event *event)
{
	return container_of(event->pmu, struct unit, pmu);
}

static u64 hardware(struct perf_event *event)
{
	struct unit *unit = unit_of(event);

	return ((unit->halted ?: ktime_get_ns()) - unit->zeroed) / 10 * event->attr.config + shift;
}

static int event_init(struct perf_event *event)
{
	struct unit *unit = unit_of(event);

	if (event->attr.type != event->pmu->type)
		return -ENOENT;
	if (!event->attr.disabled || (unit == &units[1] && event->attr.config == 3))
		return -EINVAL;
	if (resets)
		unit->zeroed = unit->halted ?: ktime_get_ns();
	event->cpu = 0;
	return 0;
}

static void update(struct perf_event *event)
{
	u64 now = hardware(event) + xchg(&glitch, 0);
	u64 delta = now - local64_xchg(&event->hw.prev_count, now);

	if (sets)
		local64_set(&event->count, now);
	else
		local64_add(resets ? (u32)delta : delta, &event->count);
}

static void start(struct perf_event *event, int flags)
{
	struct unit *unit = unit_of(event);

	if (unit->halted)
		unit->zeroed += ktime_get_ns() - unit->halted;
	unit->halted = 0;
	local64_set(&event->hw.prev_count, hardware(event));
	if (zeroes)
		unit->zeroed = ktime_get_ns();
}

static void stop(struct perf_event *event, int flags)
{
	update(event);
	if (halts && !unit_of(event)->halted)
		unit_of(event)->halted = ktime_get_ns();
}

static int add(struct perf_event *event, int flags)
{
	if (unit_of(event)->used == COUNTERS)
		return -EAGAIN;
	unit_of(event)->used++;
	start(event, flags);
	return 0;
}

static void del(struct perf_event *event, int flags)
{
	stop(event, flags);
	unit_of(event)->used--;
}

static int __init load(void)
{
	static const char * const names[] = { "quirky_0", "quirky_1" };
	int index, error = 0;

	for (index = 0; index < 2 && !error; index++) {
		units[index].zeroed = ktime_get_ns();
		units[index].pmu = (struct pmu) {
			.module = THIS_MODULE, .task_ctx_nr = perf_invalid_context,
			.event_init = event_init, .add = add, .del = del, .start = start,
			.stop = stop, .read = update,
		};
		error = perf_pmu_register(&units[index].pmu, names[index], -1);
	}
	if (error && index == 2)
		perf_pmu_unregister(&units[0].pmu);
	return error;
}
module_init(load);

static void __exit unload(void)
{
	perf_pmu_unregister(&units[1].pmu);
	perf_pmu_unregister(&units[0].pmu);
}
module_exit(unload);

MODULE_DESCRIPTION("Test fixture: PMUs whose events disturb each other");
MODULE_LICENSE("GPL");
