// SPDX-License-Identifier: GPL-2.0
/*
 * Watched integers. They change from before the module's init until after its exit,
 * so they are static and work with no watcher attached.
 */

/* Callers serialize their own updates. */
void met_watch_set(struct met_watch *watch, unsigned int value)
{
	mutex_lock(&watch->lock);
	WRITE_ONCE(watch->value, value);
	if (watch->changed)
		watch->changed(watch->data, value);
	mutex_unlock(&watch->lock);
}

unsigned int met_watch_get(struct met_watch *watch)
{
	return READ_ONCE(watch->value);
}

int met_watch_attach(struct met_watch *watch, void (*changed)(const void *, unsigned int),
		     const void *data)
{
	int ret = -EBUSY;

	mutex_lock(&watch->lock);
	if (!watch->changed) {
		watch->changed = changed;
		watch->data = data;
		changed(data, watch->value);
		ret = 0;
	}
	mutex_unlock(&watch->lock);
	return ret;
}

void met_watch_detach(struct met_watch *watch)
{
	mutex_lock(&watch->lock);
	watch->changed = NULL;
	mutex_unlock(&watch->lock);
}
