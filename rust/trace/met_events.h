/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM met

#if !defined(MET_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define MET_EVENTS_H

#include <linux/tracepoint.h>

#include "met_text.h"

/*
 * An event's fields are assigned once for each tracer that is not paused and wants this task.
 * The audience counts those in its low byte, and has a sum of their identities above that.
 */
#define MET_AUDIENCE_ID(id) ((size_t)(id) << 8)
#define MET_JOIN(audience) (*(audience) += MET_AUDIENCE_ID(__data) + 1)

#define MET_FACTS				\
	__field(u64, since_ns)			\
	__field(u64, line)			\
	__field(u64, end_ns)			\
	__field(u64, interval_ns)		\
	__field(u32, skipped)

#define MET_ASSIGN_FACTS(facts) do {			\
	__entry->since_ns = (facts)->since_ns;		\
	__entry->line = (facts)->line;			\
	__entry->end_ns = (facts)->end_ns;		\
	__entry->interval_ns = (facts)->interval_ns;	\
	__entry->skipped = (facts)->skipped;		\
} while (0)

/* Samples are text, because trace-cmd cannot run a print helper of ours. */
DECLARE_EVENT_CLASS(met_sample,
	TP_PROTO(const char *text, size_t len, size_t *audience),
	TP_ARGS(text, len, audience),
	TP_STRUCT__entry(MET_TEXT(values, len)),
	TP_fast_assign(
		MET_JOIN(audience);
		MET_ASSIGN_TEXT(values, text, len);
	),
	TP_printk("%s", __get_str(values))
);

#undef MET_SAMPLE_EVENT
#define MET_SAMPLE_EVENT(name)							\
	DEFINE_EVENT_FN(met_sample, name,					\
			TP_PROTO(const char *text, size_t len, size_t *audience),	\
			TP_ARGS(text, len, audience),				\
			add_listener, remove_listener)

MET_SAMPLE_EVENT(mp_dsu);
MET_SAMPLE_EVENT(mp_ddr);
MET_SAMPLE_EVENT(mp_cpu);
MET_SAMPLE_EVENT(mp_pmu);

TRACE_EVENT_FN(met_gap,
	TP_PROTO(const char *origin, size_t len, const char *reason),
	TP_ARGS(origin, len, reason),
	TP_STRUCT__entry(
		MET_TEXT(origin, len)
		MET_TEXT(reason, strlen(reason))
	),
	TP_fast_assign(
		MET_ASSIGN_TEXT(origin, origin, len);
		MET_ASSIGN_TEXT(reason, reason, strlen(reason));
	),
	TP_printk("%s reason=%s", __get_str(origin), __get_str(reason)),
	add_listener, remove_listener
);

TRACE_EVENT_FN(met_interval,
	TP_PROTO(const struct met_line_facts *facts, size_t *audience),
	TP_ARGS(facts, audience),
	TP_STRUCT__entry(MET_FACTS),
	TP_fast_assign(
		MET_JOIN(audience);
		MET_ASSIGN_FACTS(facts);
	),
	TP_printk("since_ns=%llu line=%llu end_ns=%llu interval_ns=%llu skipped=%u",
		  __entry->since_ns, __entry->line, __entry->end_ns, __entry->interval_ns,
		  __entry->skipped),
	add_listener, remove_listener
);

TRACE_EVENT_FN(met_header,
	TP_PROTO(const char *text, size_t len, const struct met_line_facts *facts, bool after,
		 size_t *audience),
	TP_ARGS(text, len, facts, after, audience),
	TP_STRUCT__entry(
		MET_TEXT(columns, len)
		MET_FACTS
		__field(u32, after)
	),
	TP_fast_assign(
		MET_JOIN(audience);
		MET_ASSIGN_TEXT(columns, text, len);
		MET_ASSIGN_FACTS(facts);
		__entry->after = after;
	),
	TP_printk("%s since_ns=%llu line=%llu end_ns=%llu interval_ns=%llu skipped=%u after=%u",
		  __get_str(columns), __entry->since_ns, __entry->line, __entry->end_ns,
		  __entry->interval_ns, __entry->skipped, __entry->after),
	add_listener, remove_listener
);

#endif /* MET_EVENTS_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE met_events
#include <trace/define_trace.h>
