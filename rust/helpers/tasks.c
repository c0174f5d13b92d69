// SPDX-License-Identifier: GPL-2.0

#include <linux/jhash.h>
#include <linux/trace.h>
#include <trace/events/task.h>

struct met_observer {
	struct met_observer_operations operations;
	const void *data;
	struct tracepoint *on_switch, *on_waking, *on_rename;
	struct trace_export export;
	/* What tells the CPU's last marker from the next. */
	u64 __percpu *last_marker;
};

static void describe_task(struct met_task *to, struct task_struct *task)
{
	to->pid = task->pid;
	to->tgid = task->tgid;
	to->prio = task->prio;
	memcpy(to->comm, task->comm, sizeof(to->comm));
}

void met_describe_current_task(struct met_task *to)
{
	describe_task(to, current);
}

/* A task can still sleep after it has become a zombie. Only its last switch has TASK_DEAD. */
static bool is_sleeping_in_exit(struct task_struct *task)
{
#ifdef HAVE_PRIVATE_TASK_STATE
	return task->exit_state && READ_ONCE(task->__state) != TASK_DEAD;
#else
	return task->exit_state && READ_ONCE(task->state) != TASK_DEAD;
#endif
}

#ifdef HAVE_SWITCH_PREV_STATE
static void probe_switch(void *data, bool preempt, struct task_struct *prev,
			 struct task_struct *next, unsigned int prev_state)
{
	char state = task_index_to_char(__task_state_index(prev_state, prev->exit_state));
#else
static void probe_switch(void *data, bool preempt, struct task_struct *prev,
			 struct task_struct *next)
{
	char state = task_state_to_char(prev);
#endif
	struct met_observer *observer = data;
	struct met_task tasks[2];

	if (is_sleeping_in_exit(prev))
		state = 'D';
	describe_task(&tasks[0], prev);
	describe_task(&tasks[1], next);
	observer->operations.switching(observer->data, tasks, preempt ? '+' : state);
}

static void probe_waking(void *data, struct task_struct *task)
{
	struct met_observer *observer = data;
	struct met_task tasks[2];

	describe_task(&tasks[0], current);
	describe_task(&tasks[1], task);
	observer->operations.waking(observer->data, tasks, task_cpu(task));
}

/*
 * exec renames the task long before sched_process_exec fires, and can sleep in between. This
 * tracepoint fires before the name changes, so no context switch has the new name before it.
 */
static void probe_rename(void *data, struct task_struct *task, const char *comm)
{
	struct met_observer *observer = data;
	struct met_task renamed;

	if (task != current || !task->in_execve)
		return;
	describe_task(&renamed, task);
	memset(renamed.comm, 0, sizeof(renamed.comm));
	memcpy(renamed.comm, comm, strnlen(comm, sizeof(renamed.comm) - 1));
	observer->operations.executing(observer->data, &renamed);
}

/* One write is exported for each instance that has asked for copies, with preemption off. */
static bool is_copy(struct met_observer *observer, const char *text, size_t len)
{
#ifdef CONFIG_TASK_XACCT
	u64 marker = current->ioac.syscw << 32 | jhash(text, len, current->pid);

	return this_cpu_xchg(*observer->last_marker, marker) == marker;
#else
	return false;
#endif
}

static void export_marker(struct trace_export *export, const void *entry, unsigned int size)
{
	struct met_observer *observer = container_of(export, struct met_observer, export);
	/* As struct print_entry, which is private. */
	const struct { struct trace_entry head; unsigned long ip; char text[]; } *print = entry;
	size_t len = strnlen(print->text, size - sizeof(*print));
	struct met_task task;

	describe_task(&task, current);
	if (!is_copy(observer, print->text, len))
		observer->operations.marking(observer->data, &task, (u8 *)print->text, len);
}

static void attach_to(struct tracepoint *tracepoint, void *data)
{
	struct met_observer *observer = data;

	if (!strcmp(tracepoint->name, "sched_switch") &&
	    !tracepoint_probe_register(tracepoint, probe_switch, observer))
		observer->on_switch = tracepoint;
	if (!strcmp(tracepoint->name, "sched_waking") &&
	    !tracepoint_probe_register(tracepoint, probe_waking, observer))
		observer->on_waking = tracepoint;
	if (observer->operations.executing && !strcmp(tracepoint->name, "task_rename") &&
	    !tracepoint_probe_register(tracepoint, probe_rename, observer))
		observer->on_rename = tracepoint;
}

/* Attaches those of @operations that are there. Waking and executing need switching. */
struct met_observer *met_observer_attach(const struct met_observer_operations *operations,
					 const void *data)
{
	struct met_observer *observer = kzalloc(sizeof(*observer), GFP_KERNEL);

	check_trace_callback_type_sched_switch(probe_switch);
	check_trace_callback_type_sched_waking(probe_waking);
	check_trace_callback_type_task_rename(probe_rename);
	if (!observer)
		return NULL;
	observer->operations = *operations;
	observer->data = data;

	if (operations->switching) {
		for_each_kernel_tracepoint(attach_to, observer);
		if (!observer->on_switch || !observer->on_waking)
			goto fail;
		if (operations->executing && !observer->on_rename)
			goto fail;
	}
	if (operations->marking) {
		observer->last_marker = alloc_percpu(u64);
		if (!observer->last_marker)
			goto fail;
		observer->export.write = export_marker;
		observer->export.flags = TRACE_EXPORT_MARKER;
		register_ftrace_export(&observer->export);
	}
	return observer;

fail:
	met_observer_detach(observer);
	return NULL;
}

void met_observer_detach(struct met_observer *observer)
{
	if (observer->on_switch)
		tracepoint_probe_unregister(observer->on_switch, probe_switch, observer);
	if (observer->on_waking)
		tracepoint_probe_unregister(observer->on_waking, probe_waking, observer);
	if (observer->on_rename)
		tracepoint_probe_unregister(observer->on_rename, probe_rename, observer);
	if (observer->export.write)
		unregister_ftrace_export(&observer->export);
	/* Exports run with preemption off. */
	if (observer->operations.switching)
		tracepoint_synchronize_unregister();
	synchronize_rcu_expedited();
	free_percpu(observer->last_marker);
	kfree(observer);
}
