// SPDX-License-Identifier: GPL-2.0
/* What the stand-in for the kernel crate needs of C. Its Rust declarations are in runtime.rs. */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "runtime.h"

static_assert(sizeof(struct lock_class_key) <= 2 * sizeof(u64), "LockClassKey is too small");

void *met_runtime_alloc(size_t size)
{
	return kvmalloc(size, GFP_KERNEL);
}

void met_runtime_free(void *memory)
{
	kvfree(memory);
}

struct mutex *met_runtime_mutex_new(const char *name, struct lock_class_key *key)
{
	struct mutex *mutex = kmalloc(sizeof(*mutex), GFP_KERNEL);

	if (mutex)
		__mutex_init(mutex, name, key);
	return mutex;
}

void met_runtime_mutex_lock(struct mutex *mutex)
{
	mutex_lock(mutex);
}

void met_runtime_mutex_unlock(struct mutex *mutex)
{
	mutex_unlock(mutex);
}

void met_runtime_print(unsigned char level, const char *text, int length)
{
	/* The level is read from the formatted text. */
	printk("%c%c" KBUILD_MODNAME ": %.*s", KERN_SOH_ASCII, '0' + level, length, text);
}

void __noreturn met_runtime_bug(void)
{
	BUG();
}

static int __init met_init(void)
{
	return met_runtime_init();
}
module_init(met_init);

static void __exit met_exit(void)
{
	met_runtime_exit();
}
module_exit(met_exit);
