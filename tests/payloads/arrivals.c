// SPDX-License-Identifier: GPL-2.0
/*
 * Counts the arrivals at kernel functions, with kprobes, and tells how each came.
 * Write a function's name to /sys/kernel/debug/arrivals, and read the counts there.
 *
 * A kernel built with retpolines makes every indirect call or jump through a
 * register, so on arrival that register still holds the function's address.
 * An address may also be left in a register by chance: an arrival whose return
 * address follows a direct call of the function is direct all the same.
 */
#include <linux/debugfs.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include <asm/text-patching.h>

#define MAX_WATCHES 256

struct watch {
	struct kprobe probe;
	char name[128];
	atomic_t direct, indirect;
	unsigned long indirect_caller;
};

static struct watch watches[MAX_WATCHES];
static unsigned int watch_count;
static struct dentry *entry;

#ifdef CONFIG_X86_64
/* A probe sits after the function's ENDBR, where it has one. */
static bool is_entry(const struct watch *watch, unsigned long address)
{
	return (unsigned long)watch->probe.addr - address <= ENDBR_INSN_SIZE;
}

/* Where the instruction at `address` leads if it is a direct branch with `opcode`, or 0. */
static unsigned long branch_target(unsigned long address, u8 opcode)
{
	struct { u8 opcode; s32 distance; } __packed branch;

	if (copy_from_kernel_nofault(&branch, (void *)address, sizeof(branch)) ||
	    branch.opcode != opcode)
		return 0;
	return address + sizeof(branch) + branch.distance;
}

static bool is_in_a_register(const struct watch *watch, const struct pt_regs *regs)
{
	const unsigned long values[] = {
		regs->ax, regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp, regs->r8,
		regs->r9, regs->r10, regs->r11, regs->r12, regs->r13, regs->r14, regs->r15,
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		if (is_entry(watch, values[i]))
			return true;
	return false;
}

/* Where an indirect arrival returns to, or 0 for a direct one. */
static unsigned long indirect_caller(const struct watch *watch, const struct pt_regs *regs)
{
	unsigned long caller = *(unsigned long *)regs->sp;
	unsigned long called = branch_target(caller - CALL_INSN_SIZE, CALL_INSN_OPCODE);

	if (!is_in_a_register(watch, regs) || is_entry(watch, called) ||
	    is_entry(watch, branch_target(called, JMP32_INSN_OPCODE)))
		return 0;
	return caller;
}
#else
/* Nothing depends on how a function is reached, so every arrival counts as direct. */
static unsigned long indirect_caller(const struct watch *watch, const struct pt_regs *regs)
{
	return 0;
}
#endif

static int on_arrival(struct kprobe *probe, struct pt_regs *regs)
{
	struct watch *watch = container_of(probe, struct watch, probe);
	unsigned long caller = indirect_caller(watch, regs);

	if (!caller) {
		atomic_inc(&watch->direct);
	} else {
		atomic_inc(&watch->indirect);
		watch->indirect_caller = caller;
	}
	return 0;
}

static ssize_t watch_write(struct file *file, const char __user *name, size_t size, loff_t *at)
{
	struct watch *watch = &watches[watch_count];
	int error;

	if (watch_count == MAX_WATCHES || size >= sizeof(watch->name))
		return -ENOSPC;
	*watch = (struct watch){ .probe = { .symbol_name = watch->name, .pre_handler = on_arrival } };
	if (copy_from_user(watch->name, name, size))
		return -EFAULT;
	error = register_kprobe(&watch->probe);
	if (error)
		return error;
	watch_count++;
	return size;
}

static int watch_show(struct seq_file *file, void *unused)
{
	for (struct watch *watch = watches; watch < watches + watch_count; watch++)
		seq_printf(file, "%s %d %d %pS\n", watch->name, atomic_read(&watch->direct),
			   atomic_read(&watch->indirect), (void *)watch->indirect_caller);
	return 0;
}
DEFINE_SHOW_STORE_ATTRIBUTE(watch);

/* The control: one function, reached in each of the four ways. */
static noinline void arrivals_target(void)
{
	barrier();
}

static void (*volatile pointer)(void) = arrivals_target;

static noinline void jump_directly(void)
{
	arrivals_target();
}

static noinline void jump_indirectly(void)
{
	pointer();
}

static int control_set(const char *way, const struct kernel_param *param)
{
	if (sysfs_streq(way, "call"))
		arrivals_target();
	else if (sysfs_streq(way, "jump"))
		jump_directly();
	else if (sysfs_streq(way, "indirect-call"))
		pointer();
	else if (sysfs_streq(way, "indirect-jump"))
		jump_indirectly();
	else
		return -EINVAL;
	return 0;
}

static const struct kernel_param_ops control_ops = { .set = control_set };
module_param_cb(control, &control_ops, NULL, 0200);

static int __init arrivals_init(void)
{
	entry = debugfs_create_file("arrivals", 0600, NULL, NULL, &watch_fops);
	return PTR_ERR_OR_ZERO(entry);
}
module_init(arrivals_init);

static void __exit arrivals_exit(void)
{
	static struct kprobe *probes[MAX_WATCHES];

	debugfs_remove(entry);
	for (unsigned int i = 0; i < watch_count; i++)
		probes[i] = &watches[i].probe;
	unregister_kprobes(probes, watch_count);
}
module_exit(arrivals_exit);

MODULE_DESCRIPTION("Tells direct arrivals at a function from indirect ones");
MODULE_LICENSE("GPL");
