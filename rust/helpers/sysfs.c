// SPDX-License-Identifier: GPL-2.0

#include <linux/gfp.h>
#include <linux/sysfs.h>

void met_attribute_init(struct attribute *attr, const char *name, umode_t mode, void *key)
{
	attr->name = name;
	attr->mode = mode;
#ifdef CONFIG_DEBUG_LOCK_ALLOC
	attr->key = key;
#endif
}

int met_sysfs_create_file(struct kobject *directory, struct kobj_attribute *file,
			  ssize_t (*show)(struct kobject *, struct kobj_attribute *, char *),
			  ssize_t (*store)(struct kobject *, struct kobj_attribute *, const char *,
					   size_t))
{
	BUILD_BUG_ON(offsetof(struct kobj_attribute, attr));
	file->show = show;
	file->store = store;
	return sysfs_create_file(directory, &file->attr);
}

void met_sysfs_remove_file(struct kobject *directory, struct kobj_attribute *file)
{
	sysfs_remove_file(directory, &file->attr);
}

void met_device_attribute_set_show(struct device_attribute *file,
				   ssize_t (*show)(struct device *, struct device_attribute *,
						   char *))
{
	BUILD_BUG_ON(offsetof(struct device_attribute, attr));
	file->show = show;
}

void met_group_set_files(struct attribute_group *group, struct attribute **files)
{
	group->attrs = files;
}

/* The @index'th file of @group, which has no NULL before it. */
struct attribute *met_group_file(const struct attribute_group *group, int index)
{
	return group->attrs ? group->attrs[index] : NULL;
}

bool met_group_shows(const struct attribute_group *group, struct device *dev, int index)
{
	struct attribute *file = group->attrs[index];

	if (group->is_visible)
		return group->is_visible(&dev->kobj, file, index) & 0400;
#ifdef HAVE_IS_VISIBLE_CONST
	if (group->is_visible_const)
		return group->is_visible_const(&dev->kobj, file, index) & 0400;
#endif
	return file->mode & 0400;
}

ssize_t met_device_attribute_show(struct device *dev, struct attribute *attr, char *page)
{
	struct device_attribute *file = container_of(attr, struct device_attribute, attr);

	if (file->show)
		return file->show(dev, file, page);
#ifdef HAVE_SHOW_CONST
	if (file->show_const)
		return file->show_const(dev, file, page);
#endif
	return -EIO;
}

char *met_page_alloc(void)
{
	return (char *)get_zeroed_page(GFP_KERNEL);
}

void met_page_free(char *page)
{
	free_page((unsigned long)page);
}
