// SPDX-License-Identifier: GPL-2.0

#include <linux/interrupt.h>
#include <linux/irq.h>

static irqreturn_t met_irq_handle(int irq, void *cookie)
{
	struct met_irq_handler *handler = cookie;

	return IRQ_RETVAL(handler->handle(handler->data));
}

/* The interrupt starts out disabled. */
int met_irq_request(unsigned int irq, const char *name, struct met_irq_handler *handler)
{
	unsigned long flags = IRQF_NOBALANCING | IRQF_NO_THREAD;

#ifdef IRQF_NO_AUTOEN
	flags |= IRQF_NO_AUTOEN;
#else
	irq_set_status_flags(irq, IRQ_NOAUTOEN);
#endif
	return request_irq(irq, met_irq_handle, flags, name, handler);
}

static int met_irq_set_affinity(unsigned int irq, unsigned int cpu)
{
#ifdef EXPORTS_IRQ_SET_AFFINITY
	return irq_set_affinity(irq, cpumask_of(cpu));
#else
	/* Setting a hint sets the affinity too, but does not tell whether that worked. */
	int ret = irq_set_affinity_hint(irq, cpumask_of(cpu));

	irq_set_affinity_hint(irq, NULL);
	if (!ret && !cpumask_equal(irq_get_affinity_mask(irq), cpumask_of(cpu)))
		ret = -EINVAL;
	return ret;
#endif
}

int met_irq_set_cpu(unsigned int irq, unsigned int cpu)
{
	/* It can go nowhere else, and neither the kernel nor the controller need offer a choice. */
	return num_possible_cpus() == 1 ? 0 : met_irq_set_affinity(irq, cpu);
}
