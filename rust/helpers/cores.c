// SPDX-License-Identifier: GPL-2.0
/* The helpers that only core PMUs need. */

#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/irq_work.h>

#include <asm/irq_regs.h>

#if defined(EXPORTS_PERF_EVENT_OVERFLOW) && defined(EXPORTS_PERF_SAMPLE_EVENT_TOOK)
#define MET_CAN_SAMPLE 1
#else
#define MET_CAN_SAMPLE 0
#endif

bool met_perf_can_sample(void)
{
	return MET_CAN_SAMPLE;
}

void met_perf_sample(struct perf_event *event, u64 period)
{
	struct pt_regs *regs = get_irq_regs();
	struct perf_sample_data data;

	perf_sample_data_init(&data, 0, period);
	if (MET_CAN_SAMPLE && regs)
		perf_event_overflow(event, &data, regs);
}

void met_perf_end_interrupt(u64 start)
{
	/* Readers would otherwise be woken only at the next tick. */
	if (!arch_irq_work_has_interrupt())
		irq_work_run();
	if (MET_CAN_SAMPLE)
		perf_sample_event_took(sched_clock() - start);
}

u64 met_perf_sample_period(struct perf_event *event)
{
	return event->hw.sample_period;
}

u64 met_perf_replace_last_period(struct perf_event *event, u64 period)
{
	swap(event->hw.last_period, period);
	return period;
}

s64 met_perf_period_left(struct perf_event *event)
{
	return local64_read(&event->hw.period_left);
}

void met_perf_set_period_left(struct perf_event *event, s64 left)
{
	local64_set(&event->hw.period_left, left);
}

#ifdef CONFIG_ARM
/* The CPUs of the device's first interrupt, or NULL unless each has that one for itself. */
static const struct cpumask *private_irq_cpus(struct platform_device *pdev, int *irq)
{
	const struct cpumask *cpus;

	*irq = platform_get_irq_affinity(pdev, 0, &cpus);
	return *irq > 0 && irq_is_percpu_devid(*irq) ? cpus : NULL;
}

bool met_private_irq_serves(struct platform_device *pdev, unsigned int cpu)
{
	int irq;
	const struct cpumask *cpus = private_irq_cpus(pdev, &irq);

	return cpus && cpu < nr_cpu_ids && cpumask_test_cpu(cpu, cpus);
}

/* Returns the number of the interrupt. */
int met_private_irq_request(struct platform_device *pdev, const char *name,
			    const struct met_irq_handler *handler, void __percpu **cookie)
{
	struct met_irq_handler __percpu *slots;
	const struct cpumask *cpus;
	int cpu, irq, ret;

	cpus = private_irq_cpus(pdev, &irq);
	if (!cpus)
		return -EINVAL;
	slots = alloc_percpu(struct met_irq_handler);
	if (!slots)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		*per_cpu_ptr(slots, cpu) = *handler;

	ret = request_percpu_irq_affinity(irq, met_irq_handle, name, cpus, slots);
	if (ret)
		free_percpu(slots);
	*cookie = slots;
	return ret ?: irq;
}

static void enable_here(void *irq)
{
	/* This keeps the trigger that firmware gave. */
	enable_percpu_irq(*(unsigned int *)irq, IRQ_TYPE_NONE);
}

static void disable_here(void *irq)
{
	disable_percpu_irq(*(unsigned int *)irq);
}

/* Returns false if @cpu is offline. */
bool met_private_irq_switch(unsigned int irq, unsigned int cpu, bool on)
{
	return !smp_call_function_single(cpu, on ? enable_here : disable_here, &irq, 1);
}

void met_private_irq_free(unsigned int irq, void __percpu *cookie)
{
	free_percpu_irq(irq, cookie);
	free_percpu(cookie);
}

/* The CPU of the device's @index'th shared interrupt. They are in order unless it says more. */
int met_device_irq_cpu(struct platform_device *pdev, unsigned int index)
{
	if (!of_property_present(pdev->dev.of_node, "interrupt-affinity"))
		return index;

	struct device_node *cpu __free(device_node) =
		of_parse_phandle(pdev->dev.of_node, "interrupt-affinity", index);

	return cpu ? of_cpu_node_to_id(cpu) : -EINVAL;
}
#endif

#ifdef CONFIG_PPC
#include <asm/pmc.h>

static const struct met_irq_handler *pmc_handler;

static void on_pmc_interrupt(struct pt_regs *regs)
{
	/* Pairs with met_pmc_reserve(). */
	const struct met_irq_handler *handler = smp_load_acquire(&pmc_handler);
	struct pt_regs *outer = set_irq_regs(regs);

	if (handler)
		handler->handle(handler->data);
	set_irq_regs(outer);
}

int met_pmc_reserve(const struct met_irq_handler *handler)
{
	int ret = reserve_pmc_hardware(on_pmc_interrupt);

	if (!ret)
		/* Pairs with on_pmc_interrupt(). */
		smp_store_release(&pmc_handler, handler);
	return ret;
}

void met_pmc_release(void)
{
	WRITE_ONCE(pmc_handler, NULL);
	/* An interrupt handler holds up a grace period. */
	synchronize_rcu_expedited();
	release_pmc_hardware();
}
#endif
