// SPDX-License-Identifier: GPL-2.0
/*
 * The benchmark's stand-in for MediaTek's MET, written from a description of its technique:
 * a pinned hrtimer reads each perf event singly, cuts the delta to 32 bits, formats the line
 * with snprintf and writes it with trace_puts. It samples from load until unload.
 */

#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/trace_printk.h>

#define MAX_EVENTS 16

static unsigned int type, rate = 1000, nr_events, events[MAX_EVENTS];
module_param(type, uint, 0);
module_param(rate, uint, 0);
module_param_array(events, uint, &nr_events, 0);

static struct perf_event *counters[MAX_EVENTS];
static u64 previous[MAX_EVENTS];
static struct hrtimer timer;

static u64 read_counter(struct perf_event *event)
{
	guard(irqsave)();

	if (event->oncpu == smp_processor_id())
		event->pmu->read(event);
	return local64_read(&event->count);
}

static enum hrtimer_restart tick(struct hrtimer *unused)
{
	/* One snprintf for the line, with the tail of this as its format. */
	static const char format[] = ",%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x,%x\n";
	char line[16 + 9 * MAX_EVENTS] = "mp_dsu: ";
	u32 d[MAX_EVENTS];
	int length;

	for (int i = 0; i < nr_events; i++) {
		u64 count = read_counter(counters[i]);

		d[i] = count - previous[i];
		previous[i] = count;
	}
	length = snprintf(line + 8, sizeof(line) - 8, format + 3 * (MAX_EVENTS - nr_events) + 1,
			  d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7], d[8], d[9], d[10], d[11],
			  d[12], d[13], d[14], d[15]);
	if (length > 0)
		__trace_puts(_THIS_IP_, line);

	hrtimer_forward_now(&timer, NSEC_PER_SEC / rate);
	return HRTIMER_RESTART;
}

static void release_counters(void)
{
	for (int i = 0; i < nr_events && !IS_ERR_OR_NULL(counters[i]); i++)
		perf_event_release_kernel(counters[i]);
}

static int __init start(void)
{
	if (!rate || !nr_events)
		return -EINVAL;

	for (int i = 0; i < nr_events; i++) {
		struct perf_event_attr attr = {
			.type = type, .size = sizeof(attr), .config = events[i], .pinned = 1,
		};

		counters[i] = perf_event_create_kernel_counter(&attr, 0, NULL, NULL, NULL);
		if (IS_ERR(counters[i])) {
			release_counters();
			return PTR_ERR(counters[i]);
		}
	}
	hrtimer_setup(&timer, tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(&timer, NSEC_PER_SEC / rate, HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}
module_init(start);

static void __exit stop(void)
{
	hrtimer_cancel(&timer);
	release_counters();
}
module_exit(stop);

MODULE_DESCRIPTION("Benchmark baseline: the sampling technique of MediaTek's MET");
MODULE_LICENSE("GPL");
