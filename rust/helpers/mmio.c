// SPDX-License-Identifier: GPL-2.0

#include <linux/io.h>
#include <linux/ioport.h>

/* Claims all of @resource, and maps its first @size bytes. */
void __iomem *met_mmio_map(const struct met_resource *resource, size_t size, const char *name)
{
	void __iomem *base;

	if (!request_mem_region(resource->start, resource->size, name))
		return IOMEM_ERR_PTR(-EBUSY);
	base = ioremap(resource->start, size);
	if (!base)
		release_mem_region(resource->start, resource->size);
	return base ?: IOMEM_ERR_PTR(-ENOMEM);
}

void met_mmio_unmap(const struct met_resource *resource, void __iomem *base)
{
	iounmap(base);
	release_mem_region(resource->start, resource->size);
}

#ifdef MET_UNCORE
u32 met_readl_relaxed(void __iomem *address)
{
	return readl_relaxed(address);
}

u64 met_readq_relaxed(void __iomem *address)
{
	return readq_relaxed(address);
}

void met_writel_relaxed(u32 value, void __iomem *address)
{
	writel_relaxed(value, address);
}

void met_writeq_relaxed(u64 value, void __iomem *address)
{
	writeq_relaxed(value, address);
}
#endif
