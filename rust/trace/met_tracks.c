// SPDX-License-Identifier: GPL-2.0
/* The `met_tracks` trace system. */

#include "../bindings.h"

static int add_listener(void);
static void remove_listener(void);

#define trace_event_reg met_tracers_reg
#define CREATE_TRACE_POINTS
#include "met_tracks_events.h"

MET_DEFINE_WATCH(met_tracks_listeners, 0);

void met_tracks_restrict(void)
{
	event_tracing_mark_write.perf_perm = met_trace_permit;
}

static int add_listener(void)
{
	return met_trace_listen(&met_tracks_listeners, &event_tracing_mark_write);
}

static void remove_listener(void)
{
	met_watch_set(&met_tracks_listeners, met_tracks_listeners.value - 1);
}

void met_trace_track(const char *name, size_t len, s64 value)
{
	trace_tracing_mark_write(name, len, value);
}
