// SPDX-License-Identifier: GPL-2.0

#include <linux/delay.h>

#define TIMER_MODE HRTIMER_MODE_ABS_PINNED_HARD

static enum hrtimer_restart met_timer_expire(struct hrtimer *hrtimer)
{
	struct met_timer *timer = container_of(hrtimer, struct met_timer, hrtimer);
	s64 next = timer->expire(timer, hrtimer_get_expires(hrtimer));

	if (next < 0)
		return HRTIMER_NORESTART;

	/* If another CPU has armed it meanwhile, it is in a queue that is sorted by this time. */
	arch_spin_lock(&timer->lock);
	if (!hrtimer_is_queued(hrtimer))
		hrtimer_set_expires(hrtimer, next);
	arch_spin_unlock(&timer->lock);
	return HRTIMER_RESTART;
}

void met_timer_init(struct met_timer *timer, s64 (*expire)(struct met_timer *, s64))
{
	timer->lock = (arch_spinlock_t)__ARCH_SPIN_LOCK_UNLOCKED;
	timer->expire = expire;
#ifdef HAVE_HRTIMER_SETUP
	hrtimer_setup(&timer->hrtimer, met_timer_expire, CLOCK_MONOTONIC, TIMER_MODE);
#else
	hrtimer_init(&timer->hrtimer, CLOCK_MONOTONIC, TIMER_MODE);
	timer->hrtimer.function = met_timer_expire;
#endif
}

void met_timer_arm(struct met_timer *timer, s64 due)
{
	lockdep_assert_irqs_disabled();
	arch_spin_lock(&timer->lock);
	hrtimer_start(&timer->hrtimer, due, TIMER_MODE);
	arch_spin_unlock(&timer->lock);
}

void met_timer_disarm(struct met_timer *timer)
{
	hrtimer_try_to_cancel(&timer->hrtimer);
}

/* Also takes a timer that is still zeroed. */
void met_timer_destroy(struct met_timer *timer)
{
	if (timer->expire)
		hrtimer_cancel(&timer->hrtimer);
}

void met_work_init(struct delayed_work *work, void (*function)(struct work_struct *))
{
	BUILD_BUG_ON(offsetof(struct delayed_work, work));
	INIT_DELAYED_WORK(work, function);
}

void met_work_schedule(struct delayed_work *work, unsigned int ms)
{
	if (ms)
		queue_delayed_work(system_freezable_wq, work, msecs_to_jiffies(ms));
	else
		mod_delayed_work(system_freezable_wq, work, 0);
}

/* Keeps a last run from scheduling another. Also takes work that is still zeroed. */
void met_work_stop(struct delayed_work *work)
{
	if (work->work.func)
		cancel_delayed_work_sync(work);
}

void met_sleep_ms(unsigned int ms)
{
	msleep(ms);
}

void met_sleep_us(unsigned int us)
{
	fsleep(us);
}
