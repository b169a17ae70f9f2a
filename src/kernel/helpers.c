// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's macros and inline functions, which Rust cannot call. bindgen reads this file.
 */

#include <linux/async.h>
#include <linux/audit.h>
#include <linux/btf.h>
#include <linux/crc32.h>
#include <linux/error-injection.h>
#include <linux/execmem.h>
#include <linux/fdtable.h>
#include <linux/fs_struct.h>
#include <linux/ftrace.h>
#include <linux/kmemleak.h>
#include <linux/kprobes.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/module_symbol.h>
#include <linux/nsproxy.h>
#include <linux/rsloader.h>
#include <linux/seccomp.h>
#include <linux/static_call.h>
#include <linux/tracepoint.h>
#include <linux/vmalloc.h>
#include <linux/xz.h>
#include <linux/zlib.h>
#include <linux/zstd.h>
#include <asm/cacheflush.h>
#include <asm/syscall.h>
#include <crypto/sha2.h>
#include <rsloader/services.h>
#include <trace/events/module.h>
#include <uapi/linux/module.h>

#include "kernel/module/internal.h"
#if defined(CONFIG_DYNAMIC_FTRACE) && !defined(__BINDGEN__)
#include "kernel/trace/trace.h"
#endif
#include "generated_private.h"
#include "series.h"

#ifdef CONFIG_ARM64
#include "arch/arm64.h"
#else
#include "arch/x86_64.h"
#endif

#ifdef __BINDGEN__
const unsigned int RSLOADER_LOAD_COMMAND = RSLOADER_IOC_LOAD;
const unsigned int RSLOADER_LOAD_IN_TURN_COMMAND = RSLOADER_IOC_LOAD_IN_TURN;
const unsigned int RSLOADER_SWEEP_COMMAND = RSLOADER_IOC_SWEEP;
const unsigned int RSLOADER_KEEP_COMMAND = RSLOADER_IOC_KEEP;
const size_t RSLOADER_MODULE_AREA_SIZE = MODULES_END - MODULES_VADDR;
/* Charge the caller's cgroup. Fail, and leave the OOM killer alone, when a file asks for too much. */
const gfp_t RSLOADER_GFP_BULK = GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
#else
/* A trampoline for each unexported function. See unexported/mod.rs. */
#include "generated_unexported.h"

/* See client/calls.rs. */
extern const struct rsloader_services rsloader_services;
EXPORT_SYMBOL(rsloader_services);
#endif

/* The caller holds btf_module_mutex. btf_get_module_btf() is static in Linux 7.2. */
const u8 *rsloader_module_btf(struct list_head *btf_modules, const struct module *module,
			      size_t *size)
{
	struct btf_module *entry;

	list_for_each_entry(entry, btf_modules, list) {
		if (entry->module == module) {
			*size = entry->btf->data_size;
			return entry->btf->data;
		}
	}
	return NULL;
}

bool rsloader_was_live(const struct module *module)
{
	/* Only a module whose init has succeeded is announced to udev. */
	return module->mkobj.kobj.state_add_uevent_sent;
}

int rsloader_watch_gets(void (*probe)(void *, struct module *, unsigned long), void *data)
{
	return register_trace_module_get(probe, data);
}

void rsloader_unwatch_gets(void (*probe)(void *, struct module *, unsigned long), void *data)
{
	unregister_trace_module_get(probe, data);
	tracepoint_synchronize_unregister();
}

bool rsloader_should_stop(void)
{
	cond_resched();
	return fatal_signal_pending(current);
}

bool rsloader_in_execve(void)
{
	return current->in_execve;
}

/* A thread of io_uring's ends with 0 whatever has become of its process, as does one that execve ends. */
int rsloader_exit_code(void)
{
	if (current->signal->flags & SIGNAL_GROUP_EXIT)
		return current->signal->group_exit_code;
	return current->flags & PF_SIGNALED ? SIGKILL : current->exit_code;
}

bool rsloader_shares_files(void)
{
	return current->files && atomic_read(&current->files->count) > 1;
}

bool rsloader_ratelimit(void)
{
	static DEFINE_RATELIMIT_STATE(state, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST);

	return ___ratelimit(&state, KBUILD_MODNAME);
}

/* Wakes a new kernel thread, and waits until it has exited, for whatever reason. */
void rsloader_run_kthread(struct task_struct *thread)
{
	struct completion *exited = thread->vfork_done;

	wake_up_process(thread);
	wait_for_completion_state(exited, TASK_IDLE);
}

/* Those of @task, or those of the first process if it has none of its own. */
void rsloader_get_fs_paths(struct task_struct *task, struct path *root, struct path *pwd)
{
	struct fs_struct *fs = task->fs && task->fs != init_task.fs ? task->fs : first_fs();

	get_fs_root(fs, root);
	get_fs_pwd(fs, pwd);
}

void rsloader_get_nsproxy(struct nsproxy *namespaces)
{
	get_nsproxy(namespaces);
}

void rsloader_adopt_cred(const struct cred *cred)
{
	put_cred(override_creds(get_cred(cred)));
}

/* Opens @path from the root of the first process: a kernel thread may have none of its own. */
struct file *rsloader_open_path(const char *path)
{
	struct path root __free(path_put) = {};

	get_fs_root(first_fs(), &root);
	return file_open_root(&root, path, O_RDONLY | O_LARGEFILE | O_NONBLOCK | O_NOCTTY, 0);
}

bool rsloader_may_read(const struct file *file)
{
	return file->f_mode & FMODE_READ;
}

bool rsloader_is_readable_pipe(const struct file *file)
{
	return rsloader_may_read(file) && S_ISFIFO(file_inode(file)->i_mode);
}

/* The size of a regular file, or else a negative number. */
loff_t rsloader_regular_size(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) ? i_size_read(file_inode(file)) : -1;
}

void rsloader_aim(struct static_call_key *key, void *trampoline, void *function)
{
	__static_call_update(key, trampoline, function);
}

/* Whether one of the tracing @instances has filters for modules that are not loaded. */
bool rsloader_filters_wait(struct list_head *instances)
{
#if defined(CONFIG_DYNAMIC_FTRACE) && !defined(__BINDGEN__)
	struct trace_array *instance;

	list_for_each_entry(instance, instances, list)
		if (!list_empty(&instance->mod_trace) || !list_empty(&instance->mod_notrace))
			return true;
#endif
	return false;
}

void rsloader_flush_icache(unsigned long start, unsigned long end)
{
	flush_icache_range(start, end);
}

unsigned int rsloader_online_cpus(void)
{
	return num_online_cpus();
}

unsigned long rsloader_total_pages(void)
{
	return totalram_pages();
}

bool rsloader_pages_are_zeroed(void)
{
	return want_init_on_alloc(GFP_KERNEL);
}

void *rsloader_page_address(const struct page *page)
{
	return page_address(page);
}

/* Frees the addresses of @area, and returns the first. */
unsigned long rsloader_release_area(struct vm_struct *area)
{
	unsigned long start = (unsigned long)area->addr;

	free_vm_area(area);
	return start;
}

unsigned long rsloader_data_protection(void)
{
	return pgprot_val(PAGE_KERNEL);
}

void *rsloader_map_pages(struct page **pages, unsigned int count)
{
	return vmap(pages, count, VM_MAP, PAGE_KERNEL);
}

void *rsloader_percpu_ptr(void __percpu *variable, unsigned int cpu)
{
	return cpu < nr_cpu_ids && cpu_possible(cpu) ? per_cpu_ptr(variable, cpu) : NULL;
}

void rsloader_not_a_leak(const void *memory)
{
	kmemleak_not_leak(memory);
}

void rsloader_list_add_rcu(struct list_head *entry, struct list_head *head)
{
	list_add_rcu(entry, head);
}

void rsloader_list_del_rcu(struct list_head *entry)
{
	list_del_rcu(entry);
}

/* Adds @entry to the list at @head, which @work empties. */
void rsloader_llist_queue(struct llist_node *entry, struct llist_head *head, struct work_struct *work)
{
	if (llist_add(entry, head))
		schedule_work(work);
}

/* A work whose allocations are charged to the cgroup of the task that starts it. */
struct rsloader_work {
	struct work_struct work;
	struct mem_cgroup *memcg;
	void (*function)(struct rsloader_work *own);
};

static void perform(struct work_struct *work)
{
	struct rsloader_work *own = container_of(work, struct rsloader_work, work);
	struct mem_cgroup *former = set_active_memcg(own->memcg);

	own->function(own);
	set_active_memcg(former);
}

void rsloader_start_work(struct rsloader_work *own, void (*function)(struct rsloader_work *))
{
	own->memcg = get_mem_cgroup_from_mm(current->mm);
	own->function = function;
	INIT_WORK(&own->work, perform);
	queue_work(system_dfl_wq, &own->work);
}

void rsloader_finish_work(struct rsloader_work *own)
{
	flush_work(&own->work);
	mem_cgroup_put(own->memcg);
}

void rsloader_wake_up_all(struct wait_queue_head *queue)
{
	wake_up_all(queue);
}

/* @is_over may take a mutex: an extra round of the loop does no harm. */
long rsloader_wait(struct wait_queue_head *queue, bool (*is_over)(void *), void *data,
		   bool interruptible, long timeout)
{
	unsigned int state = interruptible ? TASK_INTERRUPTIBLE : TASK_KILLABLE;

	/* A wait without end must not keep the machine from suspending. */
	if (!interruptible && timeout == MAX_SCHEDULE_TIMEOUT)
		state |= TASK_FREEZABLE;

	return ___wait_event(*queue, ___wait_cond_timeout(({
		sched_annotate_sleep();
		is_over(data);
	})), state, 0, timeout, __ret = schedule_timeout(__ret));
}

int rsloader_notifier_errno(int verdict)
{
	return notifier_to_errno(verdict);
}

void rsloader_publish_kallsyms(struct module *module, struct mod_kallsyms *kallsyms)
{
	rcu_assign_pointer(module->kallsyms, kallsyms);
}

/* Calls @fire in the way that a tracepoint's probes expect, if any is attached. */
void rsloader_trace(struct tracepoint *tracepoint, void (*fire)(struct module *),
		    struct module *module)
{
	if (static_key_enabled(&tracepoint->key)) {
		guard(srcu_fast_notrace)(&tracepoint_srcu);
		fire(module);
	}
}
