/* SPDX-License-Identifier: GPL-2.0 */
/* What Rust sees of C: the kernel's own declarations, and those of helpers/ and trace/. */

#ifndef MET_BINDINGS_H
#define MET_BINDINGS_H

#include <linux/cpu_pm.h>
#include <linux/interrupt.h>
#include <linux/mod_devicetable.h>
#include <linux/perf_event.h>
#include <linux/platform_device.h>
#include <linux/sched/clock.h>
#include <linux/sched/isolation.h>
#include <linux/trace_events.h>
#include <trace/events/sched.h>

/* watch.c: an integer that C changes and Rust wants to hear about. */
struct met_watch {
	struct mutex lock;
	unsigned int value;
	void (*changed)(const void *data, unsigned int value);
	const void *data;
};

#define MET_DEFINE_WATCH(name, initial) \
	struct met_watch name = { .lock = __MUTEX_INITIALIZER(name.lock), .value = initial }

void met_watch_set(struct met_watch *watch, unsigned int value);
int met_watch_attach(struct met_watch *watch, void (*changed)(const void *, unsigned int),
		     const void *data);
void met_watch_detach(struct met_watch *watch);
unsigned int met_watch_get(struct met_watch *watch);

/* params.c */
extern struct met_watch met_poll_period_sec;
extern bool met_dsu_writable;
extern char *met_dsu_cpus;

/* trace/ */
enum met_sample_event {
	MET_MP_DSU,
	MET_MP_DDR,
	MET_MP_CPU,
	MET_MP_PMU,
};

/* The fields that met_header and met_interval have in common. */
struct met_line_facts {
	s64 since_ns;
	u64 line;
	s64 end_ns;
	u64 interval_ns;
	u32 skipped;
};

extern struct met_watch met_listeners;
extern struct met_watch met_tracks_listeners;
extern atomic_t met_tracers_changes;

int met_tracers_reg(struct trace_event_call *call, enum trace_reg type, void *data);
void met_tracers_detach(void);
int met_trace_listen(struct met_watch *listeners, const struct trace_event_call *call);
int met_trace_permit(struct trace_event_call *call, struct perf_event *event);
void met_trace_restrict(void);
void met_tracks_restrict(void);
bool met_trace_enabled_at_top(void);
int met_trace_expand_top(void);
size_t met_trace_no_audience(void);
void met_trace_sample(enum met_sample_event event, const char *text, size_t len, size_t *audience);
size_t met_trace_header(const char *text, size_t len, const struct met_line_facts *facts,
			bool after);
size_t met_trace_interval(const struct met_line_facts *facts);
void met_trace_gap(const char *origin, size_t len, const char *reason);
void met_trace_track(const char *name, size_t len, s64 value);

/* cpu.c */
typedef int (*met_hotplug_t)(unsigned int cpu, struct hlist_node *node);

unsigned long met_irqs_disable(void);
void met_irqs_restore(unsigned long flags);
void met_synchronize_irqs_off(void);
unsigned int met_this_cpu(void);
unsigned int met_nr_cpu_ids(void);
int met_call_on_cpu(int cpu, void (*function)(void *), void *data);
bool met_cpu_online(unsigned int cpu);
bool met_cpu_isolated(unsigned int cpu);
void met_cpus_read_lock(void);
void met_cpus_read_unlock(void);
int met_hotplug_setup(bool online, const char *name, met_hotplug_t up, met_hotplug_t down);
void met_hotplug_remove(int state);
int met_hotplug_add_instance(int state, struct hlist_node *node);
void met_hotplug_remove_instance(int state, struct hlist_node *node);
int met_cpu_pm_register(struct notifier_block *block);
void met_cpu_pm_unregister(struct notifier_block *block);

/* irq.c */
struct met_irq_handler {
	bool (*handle)(const void *data);
	const void *data;
};

int met_irq_request(unsigned int irq, const char *name, struct met_irq_handler *handler);
int met_irq_set_cpu(unsigned int irq, unsigned int cpu);

/* misc.c */
bool met_caller_is_root(void);
u64 met_mul_div(u64 value, u64 multiplier, u64 divisor);
bool met_module_get(void);
void met_module_put(void);
void met_warn_no_register(size_t offset);

/* miscdev.c. Addresses in user space are plain numbers, and sizes fit an int. */
struct met_file_operations {
	int (*open)(const void *data, void **file);
	int (*read)(void *file, unsigned long to, size_t size, bool may_block);
	int (*write)(void *file, unsigned long from, size_t size);
	void (*release)(void *file);
};

int met_misc_register(const struct met_file_operations *operations, const void *data);
void met_misc_deregister(void);
bool met_copy_to_user(unsigned long to, const u8 *from, size_t size);
bool met_copy_from_user(u8 *to, unsigned long from, size_t size);
int met_sleep_interruptible(unsigned int ms);

/* perf.c */
int met_perf_pmu_register(struct pmu *pmu, struct platform_device *parent,
			  bool (*excludes_cpu)(struct pmu *, int),
			  int (*accepts_event)(struct perf_event *));
bool met_perf_config(struct perf_event *event, u64 *config);
bool met_perf_is_sampling(struct perf_event *event);
u64 met_perf_count(struct perf_event *event);
void met_perf_count_add(struct perf_event *event, u64 delta);
struct perf_event *met_perf_create_pinned(struct pmu *pmu, u32 type, const u64 *config, u8 exclude,
					  unsigned int cpu);
int met_perf_allow_cpu(void);
bool met_perfmon_capable(void);

/* perf_private.c */
struct met_disabled_event {
	u64 id, time_enabled;
};

bool met_perf_has_events(struct pmu *pmu, unsigned int cpu);
void met_perf_join_group(struct perf_event *event);
bool met_perf_is_referenced(struct pmu *pmu);
void met_perf_pmu_unregister(struct pmu *pmu);
size_t met_perf_list_disabled(struct pmu *pmu, int cpu, struct met_disabled_event *list,
			      size_t room);
void met_perf_restore_disabled(struct pmu *pmu, struct met_disabled_event *list, size_t count);
u64 met_perf_read_here(struct perf_event *event);
int met_perf_event_cpu(struct perf_event *event);
u64 met_perf_company(struct pmu *pmu, struct perf_event *event);
u64 met_perf_generation(struct pmu *pmu, struct perf_event *event);
int met_perf_watch_bus(struct subsys_interface *interface);
struct pmu *met_perf_pmu_of(struct device *dev);
bool met_perf_pmu_is_usable(struct pmu *pmu);
void met_perf_release_late(struct pmu *pmu, struct perf_event *event);
bool met_perf_hosts_software(struct pmu *host);

/* platform.c */
struct met_platform_driver {
	struct platform_driver raw;
};

struct met_resource {
	u64 start, size;
};

int met_platform_register(struct met_platform_driver *driver, const char *name,
			  const struct of_device_id *of, const struct acpi_device_id *acpi,
			  int (*probe)(struct platform_device *));
void met_platform_unregister(struct met_platform_driver *driver);
struct met_platform_driver *met_platform_driver_of(struct platform_device *pdev);
int met_platform_on_unbind(struct platform_device *pdev, void (*release)(void *), void *data);
void met_platform_for_each(void (*visit)(struct platform_device *, void *), void *data);
bool met_of_machine_is_compatible(const char *compatible);
void met_device_get(struct platform_device *pdev);
void met_device_put(struct platform_device *pdev);
const char *met_device_name(struct platform_device *pdev);
void met_device_log_error(struct platform_device *pdev, const char *text);
int met_device_compatible(struct platform_device *pdev, const char *name);
bool met_device_has_acpi_id(struct platform_device *pdev, const char *name);
bool met_device_has_property(struct platform_device *pdev, const char *name);
int met_device_read_u32(struct platform_device *pdev, const char *name, u32 *value);
bool met_device_memory(struct platform_device *pdev, unsigned int index, struct met_resource *out);
bool met_device_serves_cpu(struct platform_device *pdev, unsigned int cpu);
int met_device_acpi_uid(struct platform_device *pdev, u64 *uid);
bool met_device_holder(struct platform_device *pdev, char *name, size_t size, bool *is_module);

/* mmio.c */
void __iomem *met_mmio_map(const struct met_resource *resource, size_t size, const char *name);
void met_mmio_unmap(const struct met_resource *resource, void __iomem *base);
u32 met_readl_relaxed(void __iomem *address);
u64 met_readq_relaxed(void __iomem *address);
void met_writel_relaxed(u32 value, void __iomem *address);
void met_writeq_relaxed(u64 value, void __iomem *address);

/* sync.c */
void met_global_lock(void);
void met_global_unlock(void);
void met_raw_spin_lock_init(raw_spinlock_t *lock, const char *name, void *key);
void met_raw_spin_lock(raw_spinlock_t *lock);
bool met_raw_spin_lock_unless_nested(raw_spinlock_t *lock);
void met_raw_spin_unlock(raw_spinlock_t *lock);

/* sysfs.c */
void met_attribute_init(struct attribute *attr, const char *name, umode_t mode, void *key);
int met_sysfs_create_file(struct kobject *directory, struct kobj_attribute *file,
			  ssize_t (*show)(struct kobject *, struct kobj_attribute *, char *),
			  ssize_t (*store)(struct kobject *, struct kobj_attribute *, const char *,
					   size_t));
void met_sysfs_remove_file(struct kobject *directory, struct kobj_attribute *file);
void met_device_attribute_set_show(struct device_attribute *file,
				   ssize_t (*show)(struct device *, struct device_attribute *,
						   char *));
void met_group_set_files(struct attribute_group *group, struct attribute **files);
struct attribute *met_group_file(const struct attribute_group *group, int index);
bool met_group_shows(const struct attribute_group *group, struct device *dev, int index);
ssize_t met_device_attribute_show(struct device *dev, struct attribute *attr, char *page);
char *met_page_alloc(void);
void met_page_free(char *page);

/* tasks.c */
struct met_task {
	int pid, tgid, prio;
	u8 comm[16];
};

void met_describe_current_task(struct met_task *to);

struct met_observer_operations {
	void (*switching)(const void *data, const struct met_task *tasks, unsigned int state);
	void (*waking)(const void *data, const struct met_task *tasks, unsigned int cpu);
	void (*executing)(const void *data, const struct met_task *task);
	void (*marking)(const void *data, const struct met_task *task, const u8 *text, size_t len);
};

struct met_observer *met_observer_attach(const struct met_observer_operations *operations,
					 const void *data);
void met_observer_detach(struct met_observer *observer);

/* time.c */
struct met_timer {
	struct hrtimer hrtimer;
	/* Keeps arming apart from the end of the callback. Both have interrupts off. */
	arch_spinlock_t lock;
	/* Returns the time of the next expiry, or a negative number for none. */
	s64 (*expire)(struct met_timer *timer, s64 due);
};

void met_timer_init(struct met_timer *timer, s64 (*expire)(struct met_timer *, s64));
void met_timer_arm(struct met_timer *timer, s64 due);
void met_timer_disarm(struct met_timer *timer);
void met_timer_destroy(struct met_timer *timer);
void met_work_init(struct delayed_work *work, void (*function)(struct work_struct *));
void met_work_schedule(struct delayed_work *work, unsigned int ms);
void met_sleep_us(unsigned int us);
void met_work_stop(struct delayed_work *work);
void met_sleep_ms(unsigned int ms);

/* cores.c */
bool met_perf_can_sample(void);
void met_perf_sample(struct perf_event *event, u64 period);
void met_perf_end_interrupt(u64 start);
u64 met_perf_sample_period(struct perf_event *event);
u64 met_perf_replace_last_period(struct perf_event *event, u64 period);
s64 met_perf_period_left(struct perf_event *event);
void met_perf_set_period_left(struct perf_event *event, s64 left);
bool met_private_irq_serves(struct platform_device *pdev, unsigned int cpu);
int met_private_irq_request(struct platform_device *pdev, const char *name,
			    const struct met_irq_handler *handler, void __percpu **cookie);
bool met_private_irq_switch(unsigned int irq, unsigned int cpu, bool on);
void met_private_irq_free(unsigned int irq, void __percpu *cookie);
int met_device_irq_cpu(struct platform_device *pdev, unsigned int index);
int met_pmc_reserve(const struct met_irq_handler *handler);
void met_pmc_release(void);

#ifdef __BINDGEN__
/* Macros that bindgen cannot evaluate. */
const int met_PERF_EV_CAP_SOFTWARE = PERF_EV_CAP_SOFTWARE;
const int met_PERF_EV_CAP_READ_ACTIVE_PKG = PERF_EV_CAP_READ_ACTIVE_PKG;
const size_t met_PAGE_SIZE = PAGE_SIZE;
const size_t met_CPUMASK_BITS = BITS_PER_TYPE(struct cpumask);
/* The union that starts hw_perf_event, which the perf core leaves to a hardware PMU. */
const size_t met_PERF_DRIVER_ROOM = offsetof(struct hw_perf_event, target);
#endif

#endif /* MET_BINDINGS_H */
