// SPDX-License-Identifier: GPL-2.0
/*
 * The tracers that have our events enabled. A tracepoint's own callbacks tell only of the first
 * and the last, so the events' classes have met_tracers_reg() in place of trace_event_reg().
 */

#include "../bindings.h"

struct tracer {
	struct list_head link;
	struct trace_event_file *file;
};

static LIST_HEAD(tracers);
static DEFINE_MUTEX(tracers_lock);
static bool closed;

/* Moves on when a tracer comes. All of perf's users look alike in an audience. */
atomic_t met_tracers_changes;

static int attach(struct trace_event_file *file)
{
	struct tracer *tracer;
	int ret;

	if (closed)
		return -ENODEV;
	tracer = kmalloc(sizeof(*tracer), GFP_KERNEL);
	if (!tracer)
		return -ENOMEM;
	ret = trace_event_reg(file->event_call, TRACE_REG_REGISTER, file);
	if (ret) {
		kfree(tracer);
		return ret;
	}
	tracer->file = file;
	list_add(&tracer->link, &tracers);
	atomic_inc(&met_tracers_changes);
	return 0;
}

/* Detaches @file if it is still attached, or with NULL all. */
static void detach(struct trace_event_file *file)
{
	struct tracer *tracer, *next;

	list_for_each_entry_safe(tracer, next, &tracers, link) {
		if (file && tracer->file != file)
			continue;
		trace_event_reg(tracer->file->event_call, TRACE_REG_UNREGISTER, tracer->file);
		list_del(&tracer->link);
		kfree(tracer);
	}
}

int met_tracers_reg(struct trace_event_call *call, enum trace_reg type, void *data)
{
	int ret = 0;

	if (type == TRACE_REG_PERF_ADD)
		atomic_inc(&met_tracers_changes);
	if (type != TRACE_REG_REGISTER && type != TRACE_REG_UNREGISTER)
		return trace_event_reg(call, type, data);

	mutex_lock(&tracers_lock);
	if (type == TRACE_REG_REGISTER)
		ret = attach(data);
	else
		detach(data);
	mutex_unlock(&tracers_lock);
	return ret;
}

/* As a module goes, the kernel disables its events, but leaves those that a trigger holds. */
void met_tracers_detach(void)
{
	mutex_lock(&tracers_lock);
	closed = true;
	detach(NULL);
	mutex_unlock(&tracers_lock);
}
