// SPDX-License-Identifier: GPL-2.0

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/smp.h>

/*
 * Where the kernel counts who has interrupts off, join the count. Otherwise the end of someone
 * else's section could turn them on in the middle of ours.
 */
unsigned long met_irqs_disable(void)
{
	unsigned long flags = 0;

#ifdef HAVE_COUNTED_IRQ_DISABLE
	local_interrupt_disable();
#else
	local_irq_save(flags);
#endif
	return flags;
}

void met_irqs_restore(unsigned long flags)
{
#ifdef HAVE_COUNTED_IRQ_DISABLE
	local_interrupt_enable();
#else
	local_irq_restore(flags);
#endif
}

/* Waits for all code that has interrupts off. */
void met_synchronize_irqs_off(void)
{
	synchronize_rcu_expedited();
}

unsigned int met_this_cpu(void)
{
	return smp_processor_id();
}

unsigned int met_nr_cpu_ids(void)
{
	return nr_cpu_ids;
}

int met_call_on_cpu(int cpu, void (*function)(void *), void *data)
{
	return smp_call_function_single(cpu, function, data, 1);
}

bool met_cpu_online(unsigned int cpu)
{
	return cpu < nr_cpu_ids && cpu_online(cpu);
}

bool met_cpu_isolated(unsigned int cpu)
{
	bool keeps_house;

	rcu_read_lock();
#ifdef HAVE_HK_TYPE
	keeps_house = housekeeping_cpu(cpu, HK_TYPE_DOMAIN) && housekeeping_cpu(cpu, HK_TYPE_TICK);
#else
	keeps_house = housekeeping_cpu(cpu, HK_FLAG_DOMAIN) && housekeeping_cpu(cpu, HK_FLAG_TICK);
#endif
	rcu_read_unlock();
	return !keeps_house;
}

void met_cpus_read_lock(void)
{
	cpus_read_lock();
}

void met_cpus_read_unlock(void)
{
	cpus_read_unlock();
}

int met_hotplug_setup(bool online, const char *name, met_hotplug_t up, met_hotplug_t down)
{
	return cpuhp_setup_state_multi(online ? CPUHP_AP_ONLINE_DYN : CPUHP_BP_PREPARE_DYN, name,
				       up, down);
}

void met_hotplug_remove(int state)
{
	cpuhp_remove_multi_state(state);
}

int met_hotplug_add_instance(int state, struct hlist_node *node)
{
	return cpuhp_state_add_instance(state, node);
}

void met_hotplug_remove_instance(int state, struct hlist_node *node)
{
	cpuhp_state_remove_instance_nocalls(state, node);
}

int met_cpu_pm_register(struct notifier_block *block)
{
	return cpu_pm_register_notifier(block);
}

/* The chain is walked under RCU, and not every kernel waits for that. */
void met_cpu_pm_unregister(struct notifier_block *block)
{
	cpu_pm_unregister_notifier(block);
	synchronize_rcu();
}
