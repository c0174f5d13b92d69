// SPDX-License-Identifier: GPL-2.0
/* The `met` trace system. A module can define trace events only in C. */

#include "../bindings.h"

static int add_listener(void);
static void remove_listener(void);

#define trace_event_reg met_tracers_reg
#define CREATE_TRACE_POINTS
#include "met_events.h"

MET_DEFINE_WATCH(met_listeners, 0);

/* Enabling an event starts system-wide counting, so it takes the right to do that. */
int met_trace_permit(struct trace_event_call *call, struct perf_event *event)
{
	return event->parent ? 0 : met_perf_allow_cpu();
}

/* TRACE_EVENT_PERF_PERM() would do this from an initcall, which a module cannot have. */
void met_trace_restrict(void)
{
	event_mp_dsu.perf_perm = met_trace_permit;
	event_mp_ddr.perf_perm = met_trace_permit;
	event_mp_cpu.perf_perm = met_trace_permit;
	event_mp_pmu.perf_perm = met_trace_permit;
	event_met_gap.perf_perm = met_trace_permit;
	event_met_interval.perf_perm = met_trace_permit;
	event_met_header.perf_perm = met_trace_permit;
}

/* Counts a listener. Until @call, its system's last event, is restricted, the check is here. */
int met_trace_listen(struct met_watch *listeners, const struct trace_event_call *call)
{
	int ret = call->perf_perm ? 0 : met_perf_allow_cpu();

	if (!ret)
		met_watch_set(listeners, listeners->value + 1);
	return ret;
}

static int add_listener(void)
{
	return met_trace_listen(&met_listeners, &event_met_header);
}

static void remove_listener(void)
{
	met_watch_set(&met_listeners, met_listeners.value - 1);
}

bool met_trace_enabled_at_top(void)
{
	struct trace_event_file *file = trace_get_event_file(NULL, "met", "met_header");
	bool enabled;

	if (IS_ERR(file))
		return false;
	enabled = file->flags & EVENT_FILE_FL_ENABLED;
	trace_put_event_file(file);
	return enabled;
}

/*
 * The top-level buffer has two pages until someone enables an event through tracefs, which gives
 * it its default size. No export does that, or leads to the buffer, but a reservation that is
 * too large to succeed names it.
 */
int met_trace_expand_top(void)
{
	struct trace_event_file *file = trace_get_event_file(NULL, "met", "met_gap");
	struct trace_event_buffer place = {};
	int ret = 0;

	if (IS_ERR(file))
		return PTR_ERR(file);
	preempt_disable();
	trace_event_buffer_reserve(&place, file, SZ_1G);
	preempt_enable();
	if (place.buffer && ring_buffer_size(place.buffer, raw_smp_processor_id()) <= 2 * PAGE_SIZE)
		ret = ring_buffer_resize(place.buffer, 1408 * SZ_1K, RING_BUFFER_ALL_CPUS);
	trace_put_event_file(file);
	return ret;
}

size_t met_trace_no_audience(void)
{
	return MET_AUDIENCE_ID(atomic_read(&met_tracers_changes));
}

/* Takes the caller's room for the audience, which spares the hot path a stack guard. */
void met_trace_sample(enum met_sample_event event, const char *text, size_t len, size_t *audience)
{
	*audience = met_trace_no_audience();
	switch (event) {
	case MET_MP_DSU:
		trace_mp_dsu(text, len, audience);
		break;
	case MET_MP_DDR:
		trace_mp_ddr(text, len, audience);
		break;
	case MET_MP_CPU:
		trace_mp_cpu(text, len, audience);
		break;
	case MET_MP_PMU:
		trace_mp_pmu(text, len, audience);
		break;
	}
}

/* These two return the audience. */
size_t met_trace_header(const char *text, size_t len, const struct met_line_facts *facts,
			bool after)
{
	size_t audience = 0;

	trace_met_header(text, len, facts, after, &audience);
	return audience;
}

size_t met_trace_interval(const struct met_line_facts *facts)
{
	size_t audience = 0;

	trace_met_interval(facts, &audience);
	return audience;
}

void met_trace_gap(const char *origin, size_t len, const char *reason)
{
	trace_met_gap(origin, len, reason);
}
