// SPDX-License-Identifier: GPL-2.0

#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/spinlock.h>

static DEFINE_MUTEX(global_mutex);

void met_global_lock(void)
{
	mutex_lock(&global_mutex);
}

void met_global_unlock(void)
{
	mutex_unlock(&global_mutex);
}

/* How many of the module's raw spinlocks this CPU holds or waits for. */
static DEFINE_PER_CPU(unsigned int, lock_depth);

void met_raw_spin_lock_init(raw_spinlock_t *lock, const char *name, void *key)
{
	raw_spin_lock_init(lock);
	lockdep_set_class_and_name(lock, key, name);
}

void met_raw_spin_lock(raw_spinlock_t *lock)
{
	lockdep_assert_irqs_disabled();
	__this_cpu_inc(lock_depth);
	raw_spin_lock(lock);
}

bool met_raw_spin_lock_unless_nested(raw_spinlock_t *lock)
{
	lockdep_assert_irqs_disabled();
	if (likely(__this_cpu_inc_return(lock_depth) == 1)) {
		raw_spin_lock(lock);
		return true;
	}
	if (raw_spin_trylock(lock))
		return true;
	__this_cpu_dec(lock_depth);
	return false;
}

void met_raw_spin_unlock(raw_spinlock_t *lock)
{
	raw_spin_unlock(lock);
	__this_cpu_dec(lock_depth);
}
