// SPDX-License-Identifier: GPL-2.0
/*
 * All that touches state which the perf core keeps for itself, each piece with the reason why
 * nothing that it exports will do.
 */

#include <linux/bsearch.h>
#include <linux/delay.h>
#include <linux/poison.h>
#include <linux/sort.h>

/*
 * A PMU's context on a CPU comes in three forms. Its references tell when the PMU can be
 * unregistered, so a kernel with a fourth is refused by the probes.
 */
#if defined(HAVE_PMU_OWN_CONTEXT)

static struct perf_cpu_context *cpu_part(struct pmu *pmu, int cpu)
{
	return per_cpu_ptr(pmu->pmu_cpu_context, cpu);
}

/* The first reference is the context's own. */
#define is_referenced(part)	(refcount_read(&(part)->ctx.refcount) > 1)
#define context_of(part)	(&(part)->ctx)
#define events_in(part)		READ_ONCE((part)->ctx.nr_events)
#define host_of(event)		((event)->ctx->pmu)

#else

static struct perf_cpu_pmu_context *cpu_part(struct pmu *pmu, int cpu)
{
#if defined(HAVE_EMBEDDED_PMU_CONTEXT)
	return per_cpu_ptr(pmu->cpu_pmu_context, cpu);
#elif defined(HAVE_DETACHED_PMU_CONTEXT)
	return *per_cpu_ptr(pmu->cpu_pmu_context, cpu);
#endif
}

#ifdef HAVE_EMBEDDED_PMU_CONTEXT
/* It lives as long as the PMU and counts only events. The last one unlinks it. */
#define is_referenced(part)	(READ_ONCE((part)->epc.ctx) != NULL)
#else
/* It can outlive the PMU, which therefore holds a reference too. */
#define is_referenced(part)	(atomic_read(&(part)->epc.refcount) > 1)
#endif
#define context_of(part)	READ_ONCE((part)->epc.ctx)
#define events_in(part)		READ_ONCE((part)->epc.nr_events)
#define host_of(event)		((event)->pmu_ctx->pmu)

#endif

/*
 * A software event that joins a group moves into the context of the group's PMU, and stays there
 * after the group has gone. It holds no reference to that PMU's module, no callback tells of it,
 * and perf_pmu_unregister() frees the context under it. These two find it.
 */
bool met_perf_has_events(struct pmu *pmu, unsigned int cpu)
{
	return cpu < nr_cpu_ids && cpu_possible(cpu) && events_in(cpu_part(pmu, cpu));
}

/* Includes the events that are being opened or closed, and those of a CPU that went offline. */
bool met_perf_is_referenced(struct pmu *pmu)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		if (is_referenced(cpu_part(pmu, cpu)))
			return true;
	}
	return false;
}

/* The timer that rotates events outlives the last one, and older kernels free it while armed. */
void met_perf_pmu_unregister(struct pmu *pmu)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&cpu_part(pmu, cpu)->hrtimer);
	perf_pmu_unregister(pmu);
}

/*
 * Moving a group to another CPU makes it pass for all software again, if its leader is software.
 * For the next member, older kernels then move it into the context that it is in, and lock that
 * twice. This is for event_init(), where the leader's context is locked.
 */
void met_perf_join_group(struct perf_event *event)
{
#ifdef HAVE_PMU_OWN_CONTEXT
	struct perf_event *leader = event->group_leader;

	if (leader != event && host_of(leader) == event->pmu)
		leader->group_caps &= ~PERF_EV_CAP_SOFTWARE;
#endif
}

/*
 * perf_pmu_migrate_context() enables the events that it moves. These two note which are disabled
 * beforehand, and disable each again as it arrives, before it is scheduled or anyone can look.
 * A cgroup's event is left out, since the core keeps a count of those that are enabled.
 */
static int compare_ids(const void *one, const void *other)
{
	const struct met_disabled_event *a = one, *b = other;

	return (a->id > b->id) - (a->id < b->id);
}

static bool is_hosted_in_state(struct perf_event *event, struct pmu *pmu, int state)
{
#ifdef CONFIG_CGROUP_PERF
	if (event->cgrp)
		return false;
#endif
	return host_of(event) == pmu && event->state == state;
}

/* Returns how many there are. They are in @list if that is no more than @room. */
size_t met_perf_list_disabled(struct pmu *pmu, int cpu, struct met_disabled_event *list,
			      size_t room)
{
	struct perf_event_context *ctx = context_of(cpu_part(pmu, cpu));
	struct perf_event *event;
	size_t count = 0;

	if (!ctx)
		return 0;

	mutex_lock(&ctx->mutex);
	list_for_each_entry(event, &ctx->event_list, event_entry) {
		if (is_hosted_in_state(event, pmu, PERF_EVENT_STATE_OFF) && count++ < room)
			list[count - 1] = (struct met_disabled_event){
				event->id, event->total_time_enabled
			};
	}
	sort(list, min(count, room), sizeof(*list), compare_ids, NULL);
	mutex_unlock(&ctx->mutex);
	return count;
}

/* For pmu_disable(). An event whose time has moved on was enabled by its user after the listing. */
void met_perf_restore_disabled(struct pmu *pmu, struct met_disabled_event *list, size_t count)
{
	struct perf_event_context *ctx = context_of(cpu_part(pmu, smp_processor_id()));
	struct met_disabled_event key, *found;
	struct perf_event *event;

	if (!ctx)
		return;

	lockdep_assert_held(&ctx->lock);
	list_for_each_entry(event, &ctx->event_list, event_entry) {
		key.id = event->id;
		found = bsearch(&key, list, count, sizeof(key), compare_ids);
		if (!found)
			continue;
		if (is_hosted_in_state(event, pmu, PERF_EVENT_STATE_INACTIVE) &&
		    event->total_time_enabled == found->time_enabled)
			WRITE_ONCE(event->state, PERF_EVENT_STATE_OFF);
		found->time_enabled = U64_MAX;
	}
}

/*
 * perf_event_read_local() is not exported, and perf_event_read_value() sleeps. An event is
 * scheduled in and out only by the CPU that @oncpu names, so if that is this one, it stays active
 * and keeps its PMU while interrupts are off. On another CPU this gives U64_MAX.
 */
u64 met_perf_read_here(struct perf_event *event)
{
	if (READ_ONCE(event->oncpu) != smp_processor_id())
		return U64_MAX;
	event->pmu->read(event);
	return local64_read(&event->count);
}

/* Nothing tells a kernel counter's owner that it was moved, or lost its counter or its CPU. */
int met_perf_event_cpu(struct perf_event *event)
{
	return READ_ONCE(event->state) >= PERF_EVENT_STATE_INACTIVE ? READ_ONCE(event->cpu) : -1;
}

#define company_in(part)	(READ_ONCE((part)->active_oncpu) + (events_in(part) << 16))

/*
 * Nor does anything tell it that the event was stopped and started, or that others came and went
 * on its PMU. Then this number changes.
 */
u64 met_perf_company(struct pmu *pmu, struct perf_event *event)
{
	int cpu = READ_ONCE(event->oncpu);
	u64 others;

	if (cpu < 0)
		return 0;
	others = company_in(cpu_part(pmu, cpu));
	/* A torn value only makes for one change too many. */
	return data_race(event->tstamp) + (others << 32);
}

/* This one also changes for an event that has come and gone, but on any PMU. */
u64 met_perf_generation(struct pmu *pmu, struct perf_event *event)
{
	int cpu = READ_ONCE(event->oncpu);
	struct perf_event_context *ctx = cpu < 0 ? NULL : context_of(cpu_part(pmu, cpu));

	/* Likewise. */
	return ctx ? data_race(ctx->generation) : 0;
}

/* The bus of PMUs is not exported, but the device of the software PMU is on it. */
int met_perf_watch_bus(struct subsys_interface *interface)
{
	static const u64 dummy[4] = { PERF_COUNT_SW_DUMMY };
	struct perf_event *event;

	/* Not under the hotplug lock, which creating and releasing such an event take. */
	event = met_perf_create_pinned(NULL, PERF_TYPE_SOFTWARE, dummy, 0, raw_smp_processor_id());
	if (IS_ERR(event))
		return PTR_ERR(event);
	interface->subsys = event->pmu->dev->bus;
	perf_event_release_kernel(event);
	return subsys_interface_register(interface);
}

struct pmu *met_perf_pmu_of(struct device *dev)
{
	return dev_get_drvdata(dev);
}

/*
 * A PMU's device comes before the PMU can take events, which on older kernels would crash. They
 * also leave its events alone when it is unregistered, and free what those use. The one notice of
 * that is the removal of the device, two grace periods after the PMU has left the list of all.
 */
bool met_perf_pmu_is_usable(struct pmu *pmu)
{
	int ms;

	for (ms = 0; ms < 100 && !READ_ONCE(pmu->entry.prev); ms++)
		fsleep(USEC_PER_MSEC);
	return READ_ONCE(pmu->entry.prev) && READ_ONCE(pmu->entry.prev) != LIST_POISON2;
}

/* Releases an event of @pmu while its device is removed, by when one part is freed already. */
void met_perf_release_late(struct pmu *pmu, struct perf_event *event)
{
#ifdef HAVE_PMU_DISABLE_COUNT
	static DEFINE_PER_CPU(int, spare_disable_count);

	/* The list of PMUs is locked meanwhile, so no other needs the spare. */
	pmu->pmu_disable_count = &spare_disable_count;
#endif
	perf_event_release_kernel(event);
}

#ifdef MET_CORES
/* An event that is being freed counts too, since its context can no longer be looked at. */
static bool has_event_in(struct pmu *pmu, const struct pmu *host)
{
	struct perf_event_pmu_context *context;
	struct perf_event *event;

	guard(spinlock)(&pmu->events_lock);
	list_for_each_entry(event, &pmu->events, pmu_list) {
		if (!atomic_long_read(&event->refcount))
			return true;
		context = READ_ONCE(event->pmu_ctx);
		if (context && context->pmu == host)
			return true;
	}
	return false;
}

/*
 * A core PMU has contexts in tasks too, which only the software PMUs' own lists lead to. The list
 * of PMUs runs from the newest to "software", which is registered before any other.
 */
bool met_perf_hosts_software(struct pmu *host)
{
	struct pmu *pmu = host;

	guard(rcu)();
	do {
		pmu = list_entry_rcu(pmu->entry.next, struct pmu, entry);
		if (pmu->task_ctx_nr == perf_sw_context && has_event_in(pmu, host))
			return true;
	} while (pmu->type != PERF_TYPE_SOFTWARE);
	return false;
}
#endif
