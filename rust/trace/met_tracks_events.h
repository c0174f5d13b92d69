/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM met_tracks

#if !defined(MET_TRACKS_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define MET_TRACKS_EVENTS_H

#include <linux/tracepoint.h>

#include "met_text.h"

/*
 * Perfetto knows the event's name and text from text traces, and the field names from its
 * own recorder. A constant scope keeps it from making one track per interrupted thread.
 */
TRACE_EVENT_FN(tracing_mark_write,
	TP_PROTO(const char *name, size_t len, s64 value),
	TP_ARGS(name, len, value),
	TP_STRUCT__entry(
		MET_TEXT(track_name, len)
		__field(int, scope_met)
		__field(s64, counter_value)
	),
	TP_fast_assign(
		MET_ASSIGN_TEXT(track_name, name, len);
		__entry->scope_met = 0;
		__entry->counter_value = value;
	),
	TP_printk("C|%d|%s|%lld", __entry->scope_met, __get_str(track_name),
		  __entry->counter_value),
	add_listener, remove_listener
);

#endif /* MET_TRACKS_EVENTS_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE met_tracks_events
#include <trace/define_trace.h>
