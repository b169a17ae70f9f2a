// SPDX-License-Identifier: GPL-2.0
/*
 * Shows what a loader has made of a module just before its init runs.
 *
 * In debugfs, under witness/:
 *   arm     write 0 to watch the next load; write 1 to copy its memory and refuse it
 *   seen    struct sighting, then each region's bytes if the load was refused
 *   ftrace  address and flags of each ftrace record of every module
 */
#include <linux/debugfs.h>
#include <linux/ftrace.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/moduleloader.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#define CAPACITY SZ_32M

struct span {
	u64 base, size;
};

struct sighting {
	struct span regions[MOD_MEM_NUM_TYPES];
	struct span percpu;
	struct span veneers[2];
	u64 module_size;
	u8 module[sizeof(struct module)];
} __packed;

static struct debugfs_blob_wrapper seen;
static bool refuse;
static unsigned long kernel_start, kernel_end;

static typeof(&flush_module_init_free_work) flush_init_free;
static typeof(&ftrace_rec_iter_start) first_record;
static typeof(&ftrace_rec_iter_next) next_record;
static typeof(&ftrace_rec_iter_record) record_at;

#ifdef CONFIG_ARM64
/* Only the stock loader keeps this account of the room, which ends where ftrace's begins. */
static struct span take_room(struct mod_plt_sec *account, const struct plt_entry *end)
{
	size_t count = account->plt_shndx ? account->plt_max_entries + 1 : 0;

	*account = (struct mod_plt_sec){};
	return (struct span){ (u64)(end - count), count * sizeof(*end) };
}
#endif

static void describe(struct sighting *sighting, const struct module *mod)
{
	static struct module copy;

	copy = *mod;
	for_each_mod_mem_type(type) {
		sighting->regions[type].base = (u64)mod->mem[type].base;
		sighting->regions[type].size = mod->mem[type].size;
		/* The tree's shape depends on the addresses of all other modules. */
		memset(copy.mem[type].mtn.node.node, 0, sizeof(copy.mem[type].mtn.node.node));
	}
	/* So do the neighbours in these lists. */
	memset(&copy.list, 0, sizeof(copy.list));
	memset(&copy.bug_list, 0, sizeof(copy.bug_list));

#ifdef CONFIG_ARM64
	sighting->veneers[0] = take_room(&copy.arch.core, mod->arch.ftrace_trampolines);
	sighting->veneers[1] = take_room(&copy.arch.init, mod->arch.init_ftrace_trampolines);
#endif

	sighting->percpu.base = (__force u64)mod->percpu;
	sighting->percpu.size = mod->percpu_size;
	sighting->module_size = sizeof(copy);
	memcpy(sighting->module, &copy, sizeof(copy));
}

static int watch(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *mod = data;

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	describe(seen.data, mod);
	seen.size = sizeof(struct sighting);
	if (!refuse)
		return NOTIFY_OK;

	for_each_mod_mem_type(type) {
		const struct module_memory *region = &mod->mem[type];

		if (region->size > CAPACITY - seen.size)
			return notifier_from_errno(-EFBIG);
		memcpy(seen.data + seen.size, region->base, region->size);
		seen.size += region->size;
	}
	return notifier_from_errno(-ECANCELED);
}

/* Last in the chain, so that jump labels and static calls have been patched. */
static struct notifier_block watcher = { .notifier_call = watch, .priority = INT_MIN };

static int arm(void *unused, u64 value)
{
	seen.size = 0;
	refuse = value;
	if (refuse) {
		/* With nothing waiting to be freed, two loads in a row get the same addresses. */
		flush_init_free();
		vm_unmap_aliases();
	}
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(arm_fops, NULL, arm, "%llu\n");

/* available_filter_functions lists these, but takes quadratic time to name them. */
static int records_show(struct seq_file *file, void *unused)
{
	for (struct ftrace_rec_iter *at = first_record(); at; at = next_record(at)) {
		const struct dyn_ftrace *record = record_at(at);
		u64 entry[] = { record->ip, record->flags };

		if (record->ip < kernel_start || record->ip >= kernel_end)
			seq_write(file, entry, sizeof(entry));
	}
	return 0;
}

static int records_open(struct inode *inode, struct file *file)
{
	return single_open_size(file, records_show, NULL, SZ_8M);
}

static const struct file_operations records_fops = {
	.open = records_open,
	.read = seq_read,
	.release = single_release,
};

/* The corpus guest is always emulated, so IBT does not mind a call through the result. */
static void *unexported(const char *name)
{
	struct kprobe probe = { .symbol_name = name };

	if (register_kprobe(&probe))
		return NULL;
	unregister_kprobe(&probe);
	return probe.addr;
}

static int __init witness_init(void)
{
	typeof(&kallsyms_lookup_name) address_of = unexported("kallsyms_lookup_name");
	struct dentry *folder;

	flush_init_free = unexported("flush_module_init_free_work");
	first_record = unexported("ftrace_rec_iter_start");
	next_record = unexported("ftrace_rec_iter_next");
	record_at = unexported("ftrace_rec_iter_record");
	if (!flush_init_free || !first_record || !next_record || !record_at || !address_of)
		return -ENOENT;
	kernel_start = address_of("_stext");
	kernel_end = address_of("_end");

	seen.data = vzalloc(CAPACITY);
	if (!seen.data)
		return -ENOMEM;

	folder = debugfs_create_dir("witness", NULL);
	debugfs_create_file_unsafe("arm", 0200, folder, NULL, &arm_fops);
	debugfs_create_blob("seen", 0400, folder, &seen);
	debugfs_create_file("ftrace", 0400, folder, NULL, &records_fops);
	return register_module_notifier(&watcher);
}
module_init(witness_init);

MODULE_DESCRIPTION("Records modules as their loader hands them to the kernel");
MODULE_LICENSE("GPL");
