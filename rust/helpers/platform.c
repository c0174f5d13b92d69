// SPDX-License-Identifier: GPL-2.0

#include <linux/acpi.h>
#include <linux/of.h>
#include <linux/property.h>

int met_platform_register(struct met_platform_driver *driver, const char *name,
			  const struct of_device_id *of, const struct acpi_device_id *acpi,
			  int (*probe)(struct platform_device *))
{
	driver->raw.probe = probe;
	driver->raw.driver.name = name;
	driver->raw.driver.of_match_table = of;
	driver->raw.driver.acpi_match_table = acpi;
	driver->raw.driver.suppress_bind_attrs = true;
	driver->raw.driver.probe_type = PROBE_FORCE_SYNCHRONOUS;
	return platform_driver_register(&driver->raw);
}

void met_platform_unregister(struct met_platform_driver *driver)
{
	platform_driver_unregister(&driver->raw);
}

struct met_platform_driver *met_platform_driver_of(struct platform_device *pdev)
{
	return container_of(pdev->dev.driver, struct met_platform_driver, raw.driver);
}

/* Has @release called when the driver lets go of the device, or at once on failure. */
int met_platform_on_unbind(struct platform_device *pdev, void (*release)(void *), void *data)
{
	return devm_add_action_or_reset(&pdev->dev, release, data);
}

struct platform_visitor {
	void (*visit)(struct platform_device *pdev, void *data);
	void *data;
};

static int visit_platform_device(struct device *dev, void *data)
{
	struct platform_visitor *visitor = data;

	visitor->visit(to_platform_device(dev), visitor->data);
	return 0;
}

void met_platform_for_each(void (*visit)(struct platform_device *, void *), void *data)
{
	struct platform_visitor visitor = { visit, data };

	bus_for_each_dev(&platform_bus_type, NULL, &visitor, visit_platform_device);
}

bool met_of_machine_is_compatible(const char *compatible)
{
	return of_machine_is_compatible(compatible);
}

void met_device_get(struct platform_device *pdev)
{
	get_device(&pdev->dev);
}

void met_device_put(struct platform_device *pdev)
{
	put_device(&pdev->dev);
}

const char *met_device_name(struct platform_device *pdev)
{
	return dev_name(&pdev->dev);
}

void met_device_log_error(struct platform_device *pdev, const char *text)
{
	dev_err(&pdev->dev, "%s\n", text);
}

/* The place of @name in the device's "compatible", or a negative number. */
int met_device_compatible(struct platform_device *pdev, const char *name)
{
	if (dev_of_node(&pdev->dev))
		return of_property_match_string(pdev->dev.of_node, "compatible", name);
	return has_acpi_companion(&pdev->dev) ?
		device_property_match_string(&pdev->dev, "compatible", name) : -ENODEV;
}

bool met_device_has_acpi_id(struct platform_device *pdev, const char *name)
{
	struct acpi_device_id table[2] = {};

	strscpy((char *)table[0].id, name, sizeof(table[0].id));
	return acpi_match_device(table, &pdev->dev);
}

bool met_device_has_property(struct platform_device *pdev, const char *name)
{
	return device_property_present(&pdev->dev, name);
}

int met_device_read_u32(struct platform_device *pdev, const char *name, u32 *value)
{
	return device_property_read_u32(&pdev->dev, name, value);
}

bool met_device_memory(struct platform_device *pdev, unsigned int index, struct met_resource *out)
{
	struct resource *resource = platform_get_resource(pdev, IORESOURCE_MEM, index);

	if (resource)
		*out = (struct met_resource){ resource->start, resource_size(resource) };
	return resource;
}

/* The device tree lists a device's CPUs; ACPI puts them in the same container. */
bool met_device_serves_cpu(struct platform_device *pdev, unsigned int cpu)
{
	struct device_node *node;
	bool found = false;
	int i;

#ifdef CONFIG_ACPI
	struct device *cpu_dev = get_cpu_device(cpu);

	if (has_acpi_companion(&pdev->dev) && cpu_dev && has_acpi_companion(cpu_dev))
		return ACPI_COMPANION(&pdev->dev)->dev.parent ==
		       ACPI_COMPANION(cpu_dev)->dev.parent;
#endif
	for (i = 0; !found && (node = of_parse_phandle(dev_of_node(&pdev->dev), "cpus", i)); i++) {
		found = of_cpu_node_to_id(node) == cpu;
		of_node_put(node);
	}
	return found;
}

int met_device_acpi_uid(struct platform_device *pdev, u64 *uid)
{
#ifdef CONFIG_ACPI
	struct acpi_device *adev = ACPI_COMPANION(&pdev->dev);

	if (adev && acpi_device_uid(adev))
		return kstrtou64(acpi_device_uid(adev), 0, uid);
#endif
	return -ENODATA;
}

/* Names the module, or else the built-in driver, that holds @pdev, unless that is this module. */
bool met_device_holder(struct platform_device *pdev, char *name, size_t size, bool *is_module)
{
	const struct device_driver *driver;
	bool is_held;

	device_lock(&pdev->dev);
	driver = pdev->dev.driver;
	is_held = driver && driver->owner != THIS_MODULE;
	if (is_held) {
		*is_module = driver->owner;
		strscpy(name, *is_module ? driver->owner->name : driver->name, size);
	}
	device_unlock(&pdev->dev);
	return is_held;
}
