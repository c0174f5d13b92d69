// SPDX-License-Identifier: GPL-2.0
/* An interrupt controller that cannot choose a CPU, as on single-core SoCs. It feeds the GIC. */

#include <linux/irq.h>
#include <linux/irqdomain.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_irq.h>

static struct irq_chip chip = {
	.name = "plain",
	.irq_mask = irq_chip_mask_parent,
	.irq_unmask = irq_chip_unmask_parent,
	.irq_eoi = irq_chip_eoi_parent,
	.irq_set_type = irq_chip_set_type_parent,
};

/* An interrupt has the same three cells as on the GIC. */
static int translate(struct irq_domain *domain, struct irq_fwspec *spec, unsigned long *line,
		     unsigned int *type)
{
	*line = spec->param[1];
	*type = spec->param[2];
	return 0;
}

static int allocate(struct irq_domain *domain, unsigned int irq, unsigned int count, void *data)
{
	struct irq_fwspec spec = *(struct irq_fwspec *)data;

	spec.fwnode = domain->parent->fwnode;
	irq_domain_set_hwirq_and_chip(domain, irq, spec.param[1], &chip, NULL);
	return irq_domain_alloc_irqs_parent(domain, irq, count, &spec);
}

static const struct irq_domain_ops operations = {
	.translate = translate, .alloc = allocate, .free = irq_domain_free_irqs_common,
};

static int __init start(void)
{
	struct device_node *node = of_find_node_by_path("/plain-intc");
	struct irq_domain *gic = node ? irq_find_host(of_irq_find_parent(node)) : NULL;

	if (!gic)
		return -ENODEV;
	return irq_domain_create_hierarchy(gic, 0, 0, of_fwnode_handle(node), &operations, NULL) ?
		0 : -ENOMEM;
}
module_init(start);

MODULE_DESCRIPTION("An interrupt controller without affinity, for tests");
MODULE_LICENSE("GPL");
