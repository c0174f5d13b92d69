// SPDX-License-Identifier: GPL-2.0

#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/uaccess.h>

/* Those of the one device that can be registered. */
static struct met_file_operations misc_operations;
static const void *misc_data;

static int met_misc_open(struct inode *inode, struct file *file)
{
	return misc_operations.open(misc_data, &file->private_data) ?: stream_open(inode, file);
}

static ssize_t met_misc_read(struct file *file, char __user *to, size_t size, loff_t *offset)
{
	return misc_operations.read(file->private_data, (unsigned long)to,
				    min_t(size_t, size, MAX_RW_COUNT), !(file->f_flags & O_NONBLOCK));
}

static ssize_t met_misc_write(struct file *file, const char __user *from, size_t size,
			      loff_t *offset)
{
	return misc_operations.write(file->private_data, (unsigned long)from,
				     min_t(size_t, size, MAX_RW_COUNT));
}

static int met_misc_release(struct inode *inode, struct file *file)
{
	misc_operations.release(file->private_data);
	return 0;
}

static const struct file_operations misc_fops = {
	.owner = THIS_MODULE,
	.open = met_misc_open,
	.read = met_misc_read,
	.write = met_misc_write,
	.release = met_misc_release,
};

static struct miscdevice misc_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = KBUILD_MODNAME,
	.fops = &misc_fops,
	/* Who may open it is for open() to say. */
	.mode = 0666,
};

/* Works only once, since open files go on using the operations. */
int met_misc_register(const struct met_file_operations *operations, const void *data)
{
	if (cmpxchg(&misc_data, NULL, data))
		return -EBUSY;
	misc_operations = *operations;
	return misc_register(&misc_device);
}

/* Waits for open(), which runs under the same lock. */
void met_misc_deregister(void)
{
	misc_deregister(&misc_device);
}

bool met_copy_to_user(unsigned long to, const u8 *from, size_t size)
{
	return !copy_to_user((void __user *)to, from, size);
}

bool met_copy_from_user(u8 *to, unsigned long from, size_t size)
{
	return !copy_from_user(to, (const void __user *)from, size);
}

int met_sleep_interruptible(unsigned int ms)
{
	return msleep_interruptible(ms) ? -ERESTARTSYS : 0;
}
