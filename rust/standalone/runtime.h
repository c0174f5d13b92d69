/* SPDX-License-Identifier: GPL-2.0 */

void *met_runtime_alloc(size_t size);
void met_runtime_free(void *memory);
struct mutex *met_runtime_mutex_new(const char *name, struct lock_class_key *key);
void met_runtime_mutex_lock(struct mutex *mutex);
void met_runtime_mutex_unlock(struct mutex *mutex);
void met_runtime_print(unsigned char level, const char *text, int length);
void __noreturn met_runtime_bug(void);

/* Defined by module!. */
int met_runtime_init(void);
void met_runtime_exit(void);
